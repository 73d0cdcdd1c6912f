"""The fixed point over routines and their calling contexts."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from odyssey.ir import Routine

Result = TypeVar("Result")
Answer = TypeVar("Answer")
Bits = int  # a set of locations

# A routine has a context for each pattern of its arguments, and layers of calls can multiply them.
# Past the first of these numbers all its scalars count as active, and past the second its arrays.
_MOST_EXACT, _MOST_PATTERNS = 16, 48


class Solver(Generic[Result]):
    """Solves each routine once for each key, on the union of the states that it is asked with.

    Keys tell patterns of dummies apart; what callers pass in COMMON is merged.
    """

    def __init__(self) -> None:
        self._states: dict[Hashable, Bits] = {}
        self._results: dict[Hashable, Result] = {}
        self._patterns: dict[Routine, set[Bits]] = defaultdict(set)
        self._solvers: dict[Hashable, Callable[[Bits], Result]] = {}
        self._relied_on: dict[Hashable, dict[Hashable, Result]] = {}  # the answers each was given
        self._open: list[dict[Hashable, Result]] = [{}]  # the same, for those being solved
        self._fresh: set[Hashable] = set()  # looked at in this round
        self._has_solved = False

    def ask(
        self, key: Hashable, state: Bits, solve: Callable[[Bits], Result], least: Result
    ) -> Result:
        known = self._states.get(key)
        self._results.setdefault(key, least)
        self._solvers[key], self._states[key] = solve, state | (known or 0)
        if self._states[key] != known:
            self._solve(key)
        else:
            self._refresh(key)
        self._open[-1].setdefault(key, self._results[key])
        return self._results[key]

    def _solve(self, key: Hashable) -> None:
        self._fresh.add(key)
        self._has_solved = True
        self._open.append({})
        self._results[key] = self._solvers[key](self._states[key])
        self._relied_on[key] = self._open.pop()

    def _refresh(self, key: Hashable) -> None:
        """Solve again if a callee's answer has grown since it was given."""
        if key in self._fresh:
            return
        self._fresh.add(key)
        for callee in self._relied_on[key]:
            self._refresh(callee)
        if any(self._results[callee] != given for callee, given in self._relied_on[key].items()):
            self._solve(key)

    def settle(self, from_head: Callable[[], Answer]) -> Answer:
        """Go round until nothing needs solving again."""
        while True:
            self._has_solved, self._fresh = False, set()
            answer = from_head()
            if not self._has_solved:
                return answer

    def admitted(self, routine: Routine, pattern: Bits, scalars: Bits, arrays: Bits) -> Bits:
        """The pattern itself, or a wider one if the routine has too many."""
        known = self._patterns[routine]
        for limit, more in (_MOST_EXACT, scalars), (_MOST_PATTERNS, arrays):
            if pattern and pattern not in known and len(known) >= limit and not routine.rule:
                pattern |= more
        known.add(pattern)
        return pattern
