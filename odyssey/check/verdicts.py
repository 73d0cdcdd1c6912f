"""The four tests: of the values, the tangent, the dot product and a second call."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from odyssey.check import locate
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
from odyssey.check.child import RunFailure
from odyssey.check.results import Results, Verdict
from odyssey.check.trace import Trace
from odyssey.check.trial import NO_DIGITS, Runs, Trial
from odyssey.diagnostics import Diagnostic, SourceError
from odyssey.native.compiled_modes import COPY, ORIGINAL

STEPS = tuple(10.0**-k for k in range(1, 12))  # relative to the point
FEW_STEPS = STEPS[-3::2]  # enough in quadruple precision, which is slow
MODEL_TOLERANCE = 1e-3  # a program is only as near to its model as its solvers' tolerances

_UNLOCATED = {
    "nan": "there is a NaN or an infinity in the values",
    "nan-derivative": "there is a NaN or an infinity in the tangent",
    "wrong-tangent": "the tangent and the differences disagree",
    "wrong-cotangent": "the tangent and the cotangent disagree",
    "no-differences": "the original fails, or gives a NaN, however small a step from the point",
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


def _unlocated(code: str) -> Diagnostic:
    return Diagnostic("error", code, _UNLOCATED[code])


def _located(
    trial: Trial, runs: Runs, search: Callable[..., Diagnostic | None], *arguments: object
) -> Diagnostic | None:
    if trial.locates:
        with suppress(SourceError, RunFailure):
            trace = Trace(trial.builder, runs.bench, runs.widened)
            return search(trace, trial.direction, *arguments)
    return None


def _loose(trial: Trial) -> float:
    """The tolerance for finite differences in the program's own precision."""
    return math.cbrt(trial.declared.bench.epsilon)


def not_finite(trial: Trial) -> Verdict | None:
    """A failure if the values or the tangent are not finite, which makes the tests pointless."""
    in_values = not is_finite(trial.outputs)
    if not in_values and is_finite(trial.declared.tangent.derivatives):
        return None
    name, code = ("values", "nan") if in_values else ("tangent", "nan-derivative")
    cause = _located(trial, trial.declared, locate.first_nan, in_values) or _unlocated(code)
    return Verdict(name, math.inf, "not finite", cause)


def _value_error(original: Outcome, *derived: Outcome) -> tuple[float, str]:
    """The largest error in a value, and its variable. NaNs count as zero: work arrays have them."""
    wanted, *found = (
        {symbol: np.nan_to_num(array) for symbol, array in outcome.values.items()}
        for outcome in (original, *derived)
    )
    return max((gap, s.name) for values in found for s, gap in errors(values, wanted).items())


def values(trial: Trial) -> Verdict:
    gap, name = _value_error(trial.original, trial.declared.tangent, trial.declared.cotangent)
    if gap <= trial.declared.tolerance:
        return Verdict("values", gap)
    message = f"the generated code leaves {name} with another value than the original does"
    advice = (
        "Look for a variable that is read before it is set, a SAVE that the setup fills, or "
        "random numbers with no fixed seed."
    )
    return Verdict("values", gap, "", Diagnostic("error", "values-differ", message, None, advice))


def _differences(
    trial: Trial, runs: Runs, steps: tuple[float, ...], results: Results
) -> list[Difference]:
    bench = runs.bench
    if runs is trial.declared:  # a long step may well keep an iteration from ending
        bench = replace(bench, seconds=min(bench.seconds, 5 + 20 * trial.seconds))
    usable = [step for step in steps if step > 10 * bench.epsilon]
    found = differences(bench, usable, trial.direction, runs.tangent, trial.floors)
    results.error_curves[runs.precision] = [
        (difference.step, difference.error) for difference in found
    ]
    return found


def _model_tolerance(trial: Trial) -> float:
    return max(MODEL_TOLERANCE, _loose(trial))


def far_off(trial: Trial, results: Results) -> Verdict | None:
    """A failure if no step comes near the tangent. It spares a build in quadruple precision."""
    found = _differences(trial, trial.declared, STEPS, results)
    gap = min((difference.error for difference in found), default=math.inf)
    is_near = gap <= _model_tolerance(trial)
    return None if is_near else Verdict("tangent", gap, "", _unlocated("wrong-tangent"))


def tangent(trial: Trial, results: Results, all_steps: bool) -> Verdict:
    runs, tolerance = trial.declared, _loose(trial)
    found = as_declared = _differences(trial, runs, STEPS, results)
    best = min(found, key=lambda difference: difference.error, default=None)
    if quadruple := trial.quadruple:
        finer = _differences(trial, quadruple, STEPS if all_steps else FEW_STEPS, results)
        # Smaller steps can do worse, as where a value is rounded by passing through a FORMAT.
        if finer and (not best or finer[-1].error <= max(quadruple.tolerance, 100 * best.error)):
            runs, tolerance, found, best = quadruple, quadruple.tolerance, finer, finer[-1]
    if best is None:
        return Verdict("tangent", math.inf, "", _unlocated("no-differences"))
    order = results.taylor_order = taylor_order(found)
    gap = error(best.central, trial.declared.tangent.derivatives, trial.floors)
    test = Verdict("tangent", gap, f"differences in {runs.precision} precision")
    is_off = best.error > tolerance and (order or 0) < 1.5
    if trial.is_of_model and as_declared and (is_off or runs is trial.declared):
        return _of_model(trial, as_declared, results)
    if is_off:
        at = min(found, key=lambda d: abs(math.log(d.step / math.cbrt(runs.bench.epsilon))))
        least, is_smooth = min(at.error, 1) / 1000, at.spread < at.error / 10
        cause = _located(trial, runs, locate.first_departure, at.step, least, is_smooth)
        cause = cause or _unlocated("wrong-tangent")
        is_judged = any(settles(curve, trial.floors) for curve in (as_declared, found))
        if cause.code == "wrong-tangent" and not is_judged:
            cause = _unlocated("unsettled")
        return replace(test, cause=cause)
    return _missed_slope(trial, as_declared, results) or _with_rounding(trial, test, "tangent")


def _of_model(trial: Trial, as_declared: list[Difference], results: Results) -> Verdict:
    """Small steps show the slope of the iterations, which is not wanted, so any step may agree."""
    best = min(as_declared, key=lambda difference: difference.error)
    test = Verdict("tangent", best.error, f"the model's: differences at step {best.step:g}")
    results.taylor_order = None
    if best.error > _model_tolerance(trial):
        return replace(test, cause=_unlocated("unlike-model"))
    wider = [difference for difference in as_declared if difference.step > best.step]
    return _missed_slope(trial, wider, results) or test


def _missed_slope(trial: Trial, as_declared: list[Difference], results: Results) -> Verdict | None:
    """Look for another slope at larger steps, since a solver ignores steps within its tolerance."""
    least = max(10 * _loose(trial), MODEL_TOLERANCE * trial.is_of_model)
    other = plateau(as_declared, least, trial.floors)
    if other is None:
        return None
    test = Verdict("tangent", other.error, f"differences at step {other.step:g}")
    cause = _located(trial, trial.declared, locate.first_departure, other.step, math.inf, True)
    if cause and cause.code in ("skipped-steps", "branch-dependence"):
        return replace(test, cause=cause)
    results.suspect = replace(test, cause=_unlocated("wrong-tangent"))
    results.notes.append(
        f"From a step of {other.step:g} up, differences agree on another slope. Does a value pass "
        "through an integer or a FORMAT? The derivative does not."
    )
    return None


def _with_rounding(trial: Trial, test: Verdict, mode: str) -> Verdict:
    """Add the effect of rounding to a test that passed in the highest precision available."""
    lost = trial.rounding()
    if min(test.error, max(lost.values(), default=0)) > trial.declared.tolerance:
        test = replace(test, detail="rounding: it holds in quadruple precision")
    return replace(test, cause=_unlocated("rounding")) if lost.get(mode, 0) > NO_DIGITS else test


def dot_product(trial: Trial) -> Verdict:
    test = Verdict(
        "dot product", trial.dot_product(trial.declared.tangent, trial.declared.cotangent)
    )
    runs = trial.quadruple or trial.declared
    if trial.dot_product(runs.tangent, runs.cotangent) <= runs.tolerance:
        return _with_rounding(trial, test, "cotangent")
    if trial.is_iterative:
        test = replace(test, detail="each mode has converged on its own")
        is_near = test.error <= _model_tolerance(trial)
        return test if is_near else replace(test, cause=_unlocated("unlike-model"))
    cause = _located(trial, runs, locate.first_break, runs.tolerance)
    return replace(test, cause=cause or _unlocated("wrong-cotangent"))


def second_call(trial: Trial, results: Results) -> Verdict | None:
    """A second call must repeat the derivatives or, if state is kept, pass the dot product."""
    first = trial.declared
    try:
        original = first.bench.run(ORIGINAL, calls=2)
        is_kept = error(trial.outputs, original.values) > first.tolerance
        if is_kept and COPY in first.bench.library.numbers:  # --fresh keeps less
            original = first.bench.run(COPY, calls=2)
    except RunFailure as failure:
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
    tolerance = _model_tolerance(trial) if trial.is_iterative else _loose(trial)
    cause = _unlocated("second-call") if max(gaps) > tolerance else None
    return Verdict("second call", max(gaps), detail, cause)
