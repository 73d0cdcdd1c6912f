"""The constants that an integer expression is known to be, by way of the calls that lead to it."""

from collections.abc import Callable
from functools import cache

from odyssey.analysis.effects import Effects
from odyssey.analysis.sections.integers import Integers
from odyssey.analysis.sections.polynomials import Parameter, Polynomial
from odyssey.analysis.sections.workspace import GiveUpError
from odyssey.ir import Call, Expr, Routine, Statement
from odyssey.ir.traverse import calls

_MOST_VALUES = 64  # that are followed upwards from one routine


class Constants:
    def __init__(self, effects: Effects, walk: Callable[[Routine], Integers]) -> None:
        self._effects, self._walk = effects, walk
        self._callers = cache(self._find_callers)
        self._known: dict[Routine, dict[Polynomial, set[int]]] = {}

    def at(self, routine: Routine, statement: Statement, expr: Expr) -> set[int]:
        try:
            walk = self._walk(routine)
            return self._of(routine, walk.value(walk.site(statement), expr))
        except GiveUpError:
            return set()

    def _of(self, routine: Routine, value: Polynomial) -> set[int]:
        if value.constant is not None:
            return {value.constant}
        known = self._known.setdefault(routine, {})
        is_on_entry = all(type(atom) is Parameter and not atom.tick for atom in value.terms)
        if is_on_entry and value not in known and len(known) < _MOST_VALUES:
            found = known[value] = set()
            for caller, call in self._callers(routine):
                walk = self._walk(caller)
                if passed := walk.in_caller(walk.site(call), value):
                    found |= self._of(caller, passed)
        return known.get(value, set())

    def _find_callers(self, routine: Routine) -> list[tuple[Routine, Call]]:
        """Not recursive ones, whose arguments would be followed past the test that ends them."""
        callers = map(self._effects.program.__getitem__, self._effects.graph.pred[routine.name])
        return [
            (caller, call)
            for caller in callers
            for call in calls(caller.body)
            if self._effects.callee(call) is routine and not caller.recursive
        ]
