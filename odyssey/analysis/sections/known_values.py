"""The constants that an integer expression is known to be, by way of the calls that lead to it."""

from functools import cache

from odyssey.analysis.sections.elements import Summaries
from odyssey.analysis.sections.integers import GiveUpError, Value, tick_of
from odyssey.ir import Call, Expr, Routine, Statement
from odyssey.ir.traverse import calls

_MOST_VALUES = 64  # that are followed upwards from one routine


class Constants:
    def __init__(self, summaries: Summaries) -> None:
        self._walk, self._effects = summaries.walk, summaries.effects
        self._callers = cache(self._find_callers)
        self._known: dict[Routine, dict[Value, set[int]]] = {}

    def at(self, routine: Routine, statement: Statement, expr: Expr) -> set[int]:
        try:
            walk = self._walk(routine)
            return self._of(routine, walk.value(walk.site(statement), expr))
        except (GiveUpError, RecursionError):
            return set()

    def _of(self, routine: Routine, value: Value) -> set[int]:
        if value.constant is not None:
            return {value.constant}
        known = self._known.setdefault(routine, {})
        is_on_entry = not any("(" in term or tick_of(term) for term, _ in value.terms if term)
        if is_on_entry and value not in known and len(known) < _MOST_VALUES:
            found = known[value] = set()
            for caller, call in self._callers(routine):
                walk, total = self._walk(caller), Value(())
                for term, n in value.terms:
                    total += (walk.passed(walk.site(call), term) if term else Value.of(1)) * n
                found |= self._of(caller, total)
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
