"""Gather the units of one output, under global names that no other output or user's name has."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from hashlib import sha256
from itertools import count
from typing import NamedTuple

from odyssey.analysis.callgraph import callees
from odyssey.ir import (
    Apply,
    BlockData,
    Call,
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
    Purpose.DATA: "DATA",
    Purpose.EQUIVALENCE: "",
    Purpose.MODULE: "",
    Purpose.SHADOW: "",
    Purpose.SOLVER: "SOLVE",
}


class Linkage(NamedTuple):
    """The global names in a unit."""

    name: GlobalName
    callees: tuple[GlobalName, ...]
    blocks: tuple[GlobalName, ...]


def linkage_of(unit: Routine | BlockData) -> Linkage:
    called = dict.fromkeys(callees(unit)) if isinstance(unit, Routine) else ()
    return Linkage(unit.name, tuple(called), tuple(common.name for common in unit.commons))


def needed(
    derived: Iterable[Linkage], heads: Sequence[GlobalName], program: Program
) -> list[Linkage]:
    """The heads, and the derived routines and private copies that they reach."""
    known = {linkage.name: linkage for linkage in derived}
    reached = {head: known[head] for head in heads}
    for caller in (pending := list(reached.values())):
        for name in caller.callees:
            is_ours = name in known or (name in program and program[name].copy_of)
            if is_ours and name not in reached and not has_purpose(name, Purpose.STUB):
                reached[name] = known.get(name) or linkage_of(program[name])
                pending.append(reached[name])
    return list(reached.values())


class Spellings(NamedTuple):
    """Of those of a unit's global names that are ours."""

    routines: dict[GlobalName, str]
    blocks: dict[GlobalName, str]


def spellings(
    units: Sequence[Linkage], heads: Sequence[str], taken: Collection[str]
) -> list[Spellings]:
    spell, ours = _Names(heads, taken).qualified, {unit.name for unit in units}
    return [
        Spellings(
            {name: spell(name) for name in (unit.name, *unit.callees) if name in ours},
            {name: spell(name) for name in unit.blocks if type(name) is OwnName},
        )
        for unit in units
    ]


class _Names:
    """Spells our names, and those of private copies."""

    def __init__(self, heads: Sequence[str], taken: Collection[str]) -> None:
        self.heads = heads
        self._taken = {*heads, *taken}
        self.qualified = cache(self._qualified)

    def _words(self, name: GlobalName) -> list[str]:
        if isinstance(name, str):
            return [name]
        word = f"{_WORDS.get(name.purpose, name.purpose.name)}{name.detail}"
        if name.purpose in (Purpose.VARIANT, Purpose.SAVED):
            word = "" if name.detail == 1 else str(name.detail)
        return [*self._words(name.base), word]

    def _qualified(self, name: GlobalName) -> str:
        if name in self.heads:
            return root_of(name)
        wish = "_".join([self.heads[0], *filter(None, self._words(name))])
        if len(wish) > _LONGEST_NAME - 4:
            wish = f"{wish[:48]}_{sha256(wish.encode()).hexdigest()[:8].upper()}"
        choices = (wish + "X" * extra for extra in count())
        self._taken.add(chosen := next(choice for choice in choices if choice not in self._taken))
        return chosen


def linked(unit: Routine | BlockData, names: Spellings) -> Routine | BlockData:
    commons = tuple(replace(c, name=names.blocks.get(c.name, c.name)) for c in unit.commons)
    unit = replace(unit, name=names.routines[unit.name], commons=commons)
    return _with_callees(unit, names.routines) if isinstance(unit, Routine) else unit


def _with_callees(routine: Routine, ours: Mapping[GlobalName, str]) -> Routine:
    def spelt(symbol: Symbol) -> Symbol:
        name = symbol.global_name
        if has_purpose(name, Purpose.STUB) or (
            has_purpose(name, Purpose.CASE) and name not in ours
        ):
            return procedure(root_of(name), symbol.type)
        is_ours = name in ours and symbol not in routine.dummies
        return replace(symbol, name=ours[name], origin=Maker.USER) if is_ours else symbol

    def applied(expr: Expr) -> Expr:
        return Apply(spelt(expr.function), expr.args) if type(expr) is Apply else expr

    def calling(statement: Statement) -> list[Statement]:
        if type(statement) is Call:
            return [replace(statement, callee=spelt(statement.callee))]
        return [rewrite(statement, applied) if type(statement) is Io else statement]

    return replace(routine, body=transform(routine.body, calling))
