"""The four tests."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from odyssey.check import place
from odyssey.check.agreement import (
    Difference,
    differences,
    error,
    errors,
    is_finite,
    plateau,
    settles,
    taylor_order,
)
from odyssey.check.bench import Outcome
from odyssey.check.child import Failure
from odyssey.check.results import Results, Test
from odyssey.check.trace import Trace
from odyssey.check.trial import NO_DIGITS, Runs, Trial
from odyssey.diagnostics import Diagnostic, SourceError
from odyssey.native.modes import ORIGINAL

STEPS = tuple(10.0**-k for k in range(1, 12))  # relative to the point
FEW_STEPS = STEPS[-3::2]  # enough in quadruple precision, which is slow

_UNPLACED = {
    "nan": "there is a NaN or an infinity in the values",
    "nan-derivative": "there is a NaN or an infinity in the tangent",
    "wrong-tangent": "the tangent and the differences disagree",
    "wrong-cotangent": "the tangent and the cotangent disagree",
    "no-differences": "the original fails, or gives a NaN, however small a step from the point",
    "unsettled": (
        "the differences change from each step to the next, so they cannot judge the tangent. A "
        "chaotic run does this: check a shorter one"
    ),
    "rounding": "the derivative is right in quadruple precision, but rounding leaves no digit",
    "second-call": (
        "a second call gives other derivatives or values. A solver that starts from the last "
        "call's answer does this: it takes no step, and only its steps depend on the inputs"
    ),
}


def _unplaced(code: str) -> Diagnostic:
    return Diagnostic("error", code, _UNPLACED[code])


def _placed(
    trial: Trial, runs: Runs, search: Callable[..., Diagnostic | None], *arguments: object
) -> Diagnostic | None:
    with suppress(SourceError, Failure):
        return search(Trace(trial.builder, runs.bench, runs.widened), trial.direction, *arguments)
    return None


def _loose(trial: Trial) -> float:
    """What differences can show with no higher precision."""
    return math.cbrt(trial.native.bench.epsilon)


def not_finite(trial: Trial) -> Test | None:
    """The failure that makes the four tests pointless."""
    in_values = not is_finite(trial.outputs)
    if not in_values and is_finite(trial.native.tangent.derivatives):
        return None
    name, code = ("values", "nan") if in_values else ("tangent", "nan-derivative")
    cause = _placed(trial, trial.native, place.first_nan, in_values) or _unplaced(code)
    return Test(name, math.inf, "not finite", cause)


def _value_error(original: Outcome, *derived: Outcome) -> tuple[float, str]:
    """The largest, and the variable that has it. Work arrays may well hold NaNs."""
    wanted, *found = (
        {symbol: np.nan_to_num(array) for symbol, array in outcome.values.items()}
        for outcome in (original, *derived)
    )
    return max((gap, s.name) for values in found for s, gap in errors(values, wanted).items())


def values(trial: Trial) -> Test:
    gap, name = _value_error(trial.original, trial.native.tangent, trial.native.cotangent)
    if gap <= trial.native.tolerance:
        return Test("values", gap)
    message = f"the generated code leaves {name} with another value than the original does"
    advice = (
        "Look for a variable that is read before it is set, a SAVE that the setup fills, or "
        "random numbers with no fixed seed."
    )
    return Test("values", gap, "", Diagnostic("error", "values-differ", message, None, advice))


def _sweep(
    trial: Trial, runs: Runs, steps: tuple[float, ...], results: Results
) -> list[Difference]:
    bench = runs.bench
    if runs is trial.native:  # a long step may well keep an iteration from ending
        bench = replace(bench, seconds=min(bench.seconds, 5 + 20 * trial.seconds))
    usable = [step for step in steps if step > 10 * bench.epsilon]
    found = differences(bench, usable, trial.direction, runs.tangent, trial.floors)
    results.sweeps[runs.precision] = [(difference.step, difference.error) for difference in found]
    return found


def tangent(trial: Trial, results: Results, whole_sweep: bool) -> Test:
    runs, tolerance = trial.native, _loose(trial)
    found = swept = _sweep(trial, runs, STEPS, results)
    best = min(found, key=lambda difference: difference.error, default=None)
    if quadruple := trial.quadruple:
        finer = _sweep(trial, quadruple, STEPS if whole_sweep else FEW_STEPS, results)
        # It may yet be the coarser: where a value passes through a FORMAT, say.
        if finer and (not best or finer[-1].error <= max(quadruple.tolerance, 100 * best.error)):
            runs, tolerance, found, best = quadruple, quadruple.tolerance, finer, finer[-1]
    if best is None:
        return Test("tangent", math.inf, "", _unplaced("no-differences"))
    order = results.taylor_order = taylor_order(found)
    gap = error(best.central, trial.native.tangent.derivatives, trial.floors)
    test = Test("tangent", gap, f"differences in {runs.precision} precision")
    if best.error > tolerance and (order or 0) < 1.5:
        at = min(found, key=lambda d: abs(math.log(d.step / math.cbrt(runs.bench.epsilon))))
        least, is_smooth = min(at.error, 1) / 1000, at.spread < at.error / 10
        cause = _placed(trial, runs, place.first_departure, at.step, least, is_smooth)
        cause = cause or _unplaced("wrong-tangent")
        is_judged = any(settles(sweep, trial.floors) for sweep in (swept, found))
        if cause.code == "wrong-tangent" and not is_judged:
            cause = _unplaced("unsettled")
        return replace(test, cause=cause)
    return _missed_slope(trial, swept, results) or _with_rounding(trial, test, "tangent")


def _missed_slope(trial: Trial, swept: list[Difference], results: Results) -> Test | None:
    """A step within a solver's tolerance does not move it, so the least steps can mislead."""
    other = plateau(swept, 10 * _loose(trial), trial.floors)
    if other is None:
        return None
    cause = _placed(trial, trial.native, place.first_departure, other.step, math.inf, True)
    if cause and cause.code in ("skipped-steps", "branch-dependence"):
        return Test("tangent", other.error, f"differences at step {other.step:g}", cause)
    results.notes.append(
        f"From a step of {other.step:g} up, differences agree on another slope. Does a value pass "
        "through an integer or a FORMAT? The derivative does not."
    )
    return None


def _with_rounding(trial: Trial, test: Test, mode: str) -> Test:
    """For a test that the mathematics passes."""
    lost = trial.rounding()
    if min(test.error, max(lost.values(), default=0)) > trial.native.tolerance:
        test = replace(test, detail="rounding: it holds in quadruple precision")
    return replace(test, cause=_unplaced("rounding")) if lost.get(mode, 0) > NO_DIGITS else test


def dot_product(trial: Trial) -> Test:
    test = Test("dot product", trial.dot_product(trial.native.tangent, trial.native.cotangent))
    runs = trial.quadruple or trial.native
    if trial.dot_product(runs.tangent, runs.cotangent) <= runs.tolerance:
        return _with_rounding(trial, test, "cotangent")
    cause = _placed(trial, runs, place.first_break, runs.tolerance)
    return replace(test, cause=cause or _unplaced("wrong-cotangent"))


def second_call(trial: Trial, results: Results) -> Test | None:
    """The derivatives are the same again; or, where the original's values are not, consistent."""
    first = trial.native
    try:
        original = first.bench.run(ORIGINAL, calls=2)
    except Failure as failure:
        results.notes.append(f"The original cannot be called twice: {failure}.")
        return None
    forward = first.bench.run("tangent", trial.direction, calls=2)
    backward = first.bench.run("cotangent", trial.weights, calls=2)
    gaps, detail = [_value_error(original, forward, backward)[0]], ""
    if error(trial.outputs, original.values) <= first.tolerance:
        gaps.append(error(forward.derivatives, first.tangent.derivatives, trial.floors))
        gaps.append(trial.gradient_error(backward, first.cotangent))
    else:
        gaps.append(trial.dot_product(forward, backward))
        detail = "the original keeps state"
    cause = _unplaced("second-call") if max(gaps) > _loose(trial) else None
    return Test("second call", max(gaps), detail, cause)
