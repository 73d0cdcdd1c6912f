"""Why a test failed: in general words at once, and at a line after a search."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from odyssey.check.bench import Vector
from odyssey.check.child import RunFailure
from odyssey.check.deadline import Deadline, OutOfTime
from odyssey.check.results import Results
from odyssey.check.trace import Trace
from odyssey.check.trial import Runs, Trial
from odyssey.diagnostics import Diagnostic, SourceError

Search = Callable[[], Diagnostic | None]

_UNLOCATED = {
    "nan": "there is a NaN or an infinity in the values",
    "nan-derivative": "there is a NaN or an infinity in the tangent",
    "wrong-tangent": "the tangent and the differences disagree",
    "wrong-cotangent": "the tangent and the cotangent disagree",
    "no-differences": "the original fails, or gives a NaN, however small a step from the point",
    "missed-slope": (
        "differences at wide steps agree on a slope that the tangent lacks. A value that passes "
        "through an integer, a FORMAT or a choice of branches does this"
    ),
    "unsettled": (
        "the differences change from each step to the next, so they cannot judge the tangent. A "
        "chaotic run does this: check a shorter one"
    ),
    "unlike-model": (
        "the derivative of the model is not that of the program. Either a solver stops far from "
        "its answer, or what --passive, --fixed-point or --linear-solve says is not so. Check "
        "without them to test the differentiation alone"
    ),
    "rounding": "the derivative is right in quadruple precision, but rounding leaves no digit",
    "second-call": (
        "a second call gives other derivatives or values. A solver that starts from the last "
        "call's answer does this: it takes no step, and only its steps depend on the inputs"
    ),
}


def unlocated(code: str) -> Diagnostic:
    return Diagnostic("error", code, _UNLOCATED[code])


def searching(
    trial: Trial,
    runs: Runs,
    direction: Vector,
    find: Callable[..., Diagnostic | None],
    *arguments: object,
) -> Search:
    """A search by one of the functions of `locate`, to be made later."""

    def search() -> Diagnostic | None:
        with suppress(SourceError, RunFailure):
            return find(Trace(trial.builder, runs.bench, runs.widened), direction, *arguments)
        return None

    return search


def locate_cause(results: Results, deadline: Deadline) -> None:
    """Make the search of the first failure. A suspect fails if a branch explains it."""
    if (test := results.failure) is None or test.search is None:
        return
    try:
        cause = deadline.run(test.search)
    except OutOfTime:
        results.given_up.append("The search for the statement was given up: give more --timeout.")
        return
    is_sure = test is not results.suspect
    if cause and (is_sure or cause.code in ("skipped-steps", "branch-dependence")):
        results.record(replace(test, cause=cause))
