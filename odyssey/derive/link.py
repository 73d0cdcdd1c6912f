"""Gather the units of one output, under global names that no other output or user's name has."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from hashlib import sha256
from itertools import count

from odyssey.analysis.callgraph import callees
from odyssey.ir import (
    RULE,
    Apply,
    BlockData,
    Call,
    Common,
    Expr,
    Io,
    Program,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.traverse import rewrite, transform

_LONGEST_NAME = 63


def link(
    derived: Sequence[Routine],
    program: Program,
    block_data: Sequence[BlockData],
    taken: Collection[str],
    heads: int = 1,
) -> list[Routine | BlockData]:
    """The derived heads come first. The private copies that are called follow the rest."""
    routines = {routine.name: routine for routine in derived}
    reached = [head.name for head in derived[:heads]]
    names = _Names(tuple(reached), taken)
    for name in reached:
        for callee in callees(routines[name]):
            if callee.endswith(RULE):
                continue
            if callee not in routines and callee in program and program[callee].copy_of:
                routines[callee] = program[callee]
            if callee in routines and callee not in reached:
                reached.append(callee)
    linked = [_renamed(routines[name], routines, names) for name in reached]
    data = (
        replace(unit, name=names.qualified(f"{unit.name}#DATA"), commons=names.blocks(unit.commons))
        for unit in block_data
    )
    return [*linked, *data]


class _Names:
    """Our names hold a `#` or `%` between their parts, or are the names of private copies."""

    def __init__(self, heads: Sequence[str], taken: Collection[str]) -> None:
        self.heads = heads
        self._taken = {*heads, *taken}
        self._stems: dict[str, list[str]] = {}
        self.qualified = cache(self._qualified)

    def _qualified(self, name: str) -> str:
        parts = [part for part in name.replace("%", "#").split("#") if part]
        if len(parts) > 1 and parts[1].isdigit():  # a variant: only the second on shows a number
            seen = self._stems.setdefault(parts[0], [])
            seen += [parts[1]] * (parts[1] not in seen)
            parts[1:2] = [str(seen.index(parts[1]) + 1)] * (parts[1] != seen[0])
        wish = "_".join([self.heads[0], *parts])
        if len(wish) > _LONGEST_NAME - 4:
            wish = f"{wish[:48]}_{sha256(wish.encode()).hexdigest()[:8].upper()}"
        choices = (wish + "X" * extra for extra in count())
        self._taken.add(chosen := next(choice for choice in choices if choice not in self._taken))
        return chosen

    def blocks(self, commons: tuple[Common, ...]) -> tuple[Common, ...]:
        return tuple(
            replace(common, name=self.qualified(common.name)) if "%" in common.name else common
            for common in commons
        )


def _renamed(routine: Routine, ours: Collection[str], names: _Names) -> Routine:
    def procedure(symbol: Symbol) -> Symbol:
        if symbol.name.endswith(RULE):
            return replace(symbol, name=symbol.name.removesuffix(RULE))
        is_ours = symbol.name in ours and symbol not in routine.dummies
        return replace(symbol, name=names.qualified(symbol.name)) if is_ours else symbol

    def applied(expr: Expr) -> Expr:
        return Apply(procedure(expr.function), expr.args) if type(expr) is Apply else expr

    def calling(statement: Statement) -> list[Statement]:
        if type(statement) is Call:
            return [replace(statement, callee=procedure(statement.callee))]
        return [rewrite(statement, applied) if type(statement) is Io else statement]

    name = routine.name if routine.name in names.heads else names.qualified(routine.name)
    body = transform(routine.body, calling)
    return replace(routine, name=name, body=body, commons=names.blocks(routine.commons))
