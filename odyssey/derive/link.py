"""Gather the units of one output, under global names that no other output or user's name has."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from hashlib import sha256
from itertools import count

from odyssey.analysis.callgraph import callees
from odyssey.ir import (
    Apply,
    BlockData,
    Call,
    Common,
    Expr,
    GlobalName,
    Io,
    Maker,
    OwnName,
    Program,
    Purpose,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.build import procedure
from odyssey.ir.names import has_purpose, root_of
from odyssey.ir.traverse import rewrite, transform

_LONGEST_NAME = 63
_WORDS = {
    Purpose.FORWARD: "FW",
    Purpose.BACKWARD: "BW",
    Purpose.TANGENT: "TL",
    Purpose.STUB: "RULE",
    Purpose.DATA: "DATA_DATA",
    Purpose.EQUIVALENCE: "",
    Purpose.SHADOW: "",
}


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
            if has_purpose(callee, Purpose.STUB):
                continue
            if callee not in routines and callee in program and program[callee].copy_of:
                routines[callee] = program[callee]
            if callee in routines and callee not in reached:
                reached.append(callee)
    linked = [_renamed(routines[name], routines, names) for name in reached]
    data = (
        replace(unit, name=names.qualified(unit.name), commons=names.blocks(unit.commons))
        for unit in block_data
    )
    return [*linked, *data]


class _Names:
    """Spells our names, and those of private copies."""

    def __init__(self, heads: Sequence[GlobalName], taken: Collection[str]) -> None:
        self.heads = heads
        self._taken = {*heads, *taken}
        self._variants: dict[GlobalName, list[OwnName]] = {}
        self.qualified = cache(self._qualified)

    def _words(self, name: GlobalName) -> list[str]:
        if isinstance(name, str):
            return [name]
        word = f"{_WORDS.get(name.purpose, name.purpose.name)}{name.detail}"
        if name.purpose is Purpose.VARIANT and isinstance(name.base, str):
            seen = self._variants.setdefault(name.base, [])
            seen += [name] * (name not in seen)
            word = str(seen.index(name) + 1) if seen.index(name) else ""
        elif name.purpose in (Purpose.VARIANT, Purpose.SAVED):
            word = "" if name == OwnName(name.base, Purpose.SAVED, 1) else str(name.detail)
        return [*self._words(name.base), word]

    def _qualified(self, name: GlobalName) -> str:
        wish = "_".join([root_of(self.heads[0]), *filter(None, self._words(name))])
        if len(wish) > _LONGEST_NAME - 4:
            wish = f"{wish[:48]}_{sha256(wish.encode()).hexdigest()[:8].upper()}"
        choices = (wish + "X" * extra for extra in count())
        self._taken.add(chosen := next(choice for choice in choices if choice not in self._taken))
        return chosen

    def blocks(self, commons: tuple[Common, ...]) -> tuple[Common, ...]:
        return tuple(
            replace(common, name=self.qualified(common.name))
            if type(common.name) is OwnName
            else common
            for common in commons
        )


def _renamed(routine: Routine, ours: Collection[GlobalName], names: _Names) -> Routine:
    def spelt(symbol: Symbol) -> Symbol:
        name = symbol.global_name
        if has_purpose(name, Purpose.STUB):
            return procedure(root_of(name), symbol.type)
        is_ours = name in ours and symbol not in routine.dummies
        return replace(symbol, name=names.qualified(name), origin=Maker.USER) if is_ours else symbol

    def applied(expr: Expr) -> Expr:
        return Apply(spelt(expr.function), expr.args) if type(expr) is Apply else expr

    def calling(statement: Statement) -> list[Statement]:
        if type(statement) is Call:
            return [replace(statement, callee=spelt(statement.callee))]
        return [rewrite(statement, applied) if type(statement) is Io else statement]

    name = routine.name if routine.name in names.heads else names.qualified(routine.name)
    body = transform(routine.body, calling)
    return replace(routine, name=name, body=body, commons=names.blocks(routine.commons))
