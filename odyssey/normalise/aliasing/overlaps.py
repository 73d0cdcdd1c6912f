"""Which arguments of each call overlap, and the tests that tell where that depends on sizes."""

from collections.abc import Iterable

from odyssey.analysis.aliasing import Clash, actual
from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.analysis.sections import Overlap
from odyssey.ir import Call, Expr, Routine, Symbol
from odyssey.ir.traverse import calls
from odyssey.rules.linalg.stubs import is_library

_Verdicts = dict[tuple[Routine, Call, Clash], Overlap]
_Tests = dict[tuple[Routine, Call, tuple[Clash, ...]], Expr | None]


class Overlaps:
    """Each answer is worked out once, unless `survey_overlaps` has given it."""

    def __init__(self, analyses: Analyses, verdicts: _Verdicts, tests: _Tests) -> None:
        self._analyses, self._verdicts, self._tests = analyses, verdicts, tests

    def of(self, routine: Routine, call: Call, clash: Clash) -> Overlap:
        if (key := (routine, call, clash)) not in self._verdicts:
            self._verdicts[key] = self._analyses.aliasing.of(*key)
        return self._verdicts[key]

    def doubts(
        self, routine: Routine, call: Call, callee: Routine, clashes: Iterable[Clash]
    ) -> list[tuple[Clash, ...]]:
        """For each array, the clashes between pieces of it that may or may not overlap."""
        found: dict[Symbol, list[Clash]] = {}
        for clash in clashes:
            pair = of_arrays(callee, clash) or ()
            arrays = {actual(call, index).symbol for index in pair}
            if len(arrays) == 1 and self.of(routine, call, clash) is Overlap.MAY:
                found.setdefault(arrays.pop(), []).append(clash)
        return [*map(tuple, found.values())]

    def test(self, routine: Routine, call: Call, doubts: tuple[Clash, ...]) -> Expr | None:
        """It holds whenever the pieces in one of these meet. None if it would always hold."""
        if (key := (routine, call, doubts)) not in self._tests:
            pairs = [(c.first, c.second) for c in doubts if isinstance(c.second, int)]
            self._tests[key] = self._analyses.sections.meeting(routine, call, pairs)
        return self._tests[key]


def survey_overlaps(analyses: Analyses, may_test: bool) -> tuple[_Verdicts, _Tests]:
    """The answers about the calls as they stand before any is merged."""
    verdicts, tests = _Verdicts(), _Tests()
    overlaps, location = Overlaps(analyses, verdicts, tests), analyses.storage.location
    for routine in analyses.program.values():
        for call in calls(routine.body):
            if callee := separable(call, analyses.effects):
                clashes = [*analyses.aliasing.candidates(call, callee, location)]
                for clash in clashes:
                    overlaps.of(routine, call, clash)
                for doubts in overlaps.doubts(routine, call, callee, clashes) if may_test else ():
                    overlaps.test(routine, call, doubts)
    return verdicts, tests


def separable(call: Call, effects: Effects) -> Routine | None:
    """Its callee, if that may be cloned."""
    callee = effects.callee(call)
    return None if not callee or callee.rule or is_library(callee, effects.program) else callee


def of_arrays(callee: Routine, clash: Clash) -> tuple[int, int] | None:
    """The two arguments, if both are arrays in the callee."""
    if not isinstance(clash.second, int):
        return None
    pair = clash.first, clash.second
    return pair if all(callee.dummies[k].shape for k in pair) else None
