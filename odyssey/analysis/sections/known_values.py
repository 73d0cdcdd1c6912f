"""What an integer expression is known to be, by way of the calls that lead to it."""

from collections.abc import Callable
from enum import IntEnum, auto
from functools import cache

from odyssey.analysis.effects import Effects
from odyssey.analysis.sections.integers import Integers
from odyssey.analysis.sections.polynomials import (
    Parameter,
    Polynomial,
    is_never_positive,
    seems_positive,
)
from odyssey.analysis.sections.sets import ORDINARY
from odyssey.analysis.sections.workspace import GiveUpError
from odyssey.ir import Call, Expr, Routine, Statement
from odyssey.ir.traverse import all_calls

_MOST_VALUES = 64  # that are followed upwards from one routine


class Positive(IntEnum):
    NEVER = auto()  # proved, for every chain of calls
    UNKNOWN = auto()
    PLAUSIBLE = auto()  # it is if all sizes are tiny, or if all are ordinary, as 9-N and N-9 are
    LIKELY = auto()  # for some chain it is a positive constant, or `seems_positive`


class Constants:
    def __init__(self, effects: Effects, walk: Callable[[Routine], Integers]) -> None:
        self._effects, self._walk = effects, walk
        self._callers = cache(self._find_callers)
        self._known: dict[Routine, dict[Polynomial, set[Polynomial]]] = {}

    def at(self, routine: Routine, statement: Statement, expr: Expr) -> set[int]:
        """Constants that it is in some iteration and for some chain of calls."""
        return {v.offset for v in self._greatest(routine, statement, expr) if not v.terms}

    def positive_at(self, routine: Routine, statement: Statement, expr: Expr) -> Positive:
        return max(map(_judged, self._greatest(routine, statement, expr)), default=Positive.UNKNOWN)

    def positive(self, routine: Routine, value: Polynomial) -> Positive:
        return max(map(_judged, self._outermost(routine, value)))

    def _greatest(self, routine: Routine, statement: Statement, expr: Expr) -> set[Polynomial]:
        try:
            walk = self._walk(routine)
            site = walk.site(statement)
            return self._outermost(routine, walk.greatest(site, walk.value(site, expr)))
        except GiveUpError:
            return set()

    def _outermost(self, routine: Routine, value: Polynomial) -> set[Polynomial]:
        """For each chain of calls, its greatest value in terms of the last caller to know it."""
        known = self._known.setdefault(routine, {})
        is_on_entry = all(type(atom) is Parameter and not atom.tick for atom in value.terms)
        if value.terms and is_on_entry and value not in known and len(known) < _MOST_VALUES:
            known[value] = {value}  # for a cycle of calls
            parts = [self._passed(caller, call, value) for caller, call in self._callers(routine)]
            known[value] = set().union(*parts) or {value}
        return known.get(value, {value})

    def _passed(self, caller: Routine, call: Call, value: Polynomial) -> set[Polynomial]:
        if caller.recursive:  # its arguments would be followed past the test that ends it
            return {value}
        try:
            walk = self._walk(caller)
            passed = walk.in_caller(site := walk.site(call), value)
        except GiveUpError:
            return {value}
        return self._outermost(caller, walk.greatest(site, passed)) if passed else {value}

    def _find_callers(self, routine: Routine) -> list[tuple[Routine, Call]]:
        program, graph = self._effects.program, self._effects.graph
        callers = map(program.__getitem__, graph.predecessors(routine.name))
        return [
            (caller, call)
            for caller in callers
            for call in all_calls(caller)
            if self._effects.callee(call) is routine
        ]


def _judged(value: Polynomial) -> Positive:
    if is_never_positive(value):
        return Positive.NEVER
    if seems_positive(value):
        return Positive.LIKELY
    slope = sum(value.terms.values())
    is_plausible = any(slope * size + value.offset > 0 for size in (1, ORDINARY))
    return Positive.PLAUSIBLE if is_plausible else Positive.UNKNOWN
