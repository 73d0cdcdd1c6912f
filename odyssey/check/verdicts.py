"""The four tests: of the values, the tangent, the dot product and a second call."""

import math
from dataclasses import replace

import numpy as np

from odyssey import progress
from odyssey.check import locate
from odyssey.check.agreement import (
    STEPS,
    Difference,
    differences,
    error,
    errors,
    is_finite,
    plateau,
    settles,
    taylor_order,
)
from odyssey.check.bench import Outcome, Vector
from odyssey.check.causes import Search, searching, unlocated
from odyssey.check.child import RunFailure
from odyssey.check.elements import Elements
from odyssey.check.groups import joined
from odyssey.check.results import Results, Verdict
from odyssey.check.trial import MODEL_TOLERANCE, NO_DIGITS, Runs, Trial
from odyssey.diagnostics import Diagnostic
from odyssey.native.compiled_modes import COPY, ORIGINAL

FEW_STEPS = STEPS[-3::2]  # enough in quadruple precision, which is slow


def not_finite(trial: Trial) -> Verdict | None:
    """A failure if the values or the tangent are not finite, which makes the tests pointless."""
    in_values = not is_finite(trial.outputs)
    if not in_values and is_finite(trial.declared.tangent.derivatives):
        return None
    name, code = ("values", "nan") if in_values else ("tangent", "nan-derivative")
    search = searching(trial, trial.declared, trial.direction, locate.first_nan, in_values)
    return Verdict(name, math.inf, "not finite", unlocated(code), search)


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
    progress.report(f"Taking differences in {runs.precision} precision")
    bench = runs.bench.for_steps(trial.seconds) if runs is trial.declared else runs.bench
    usable = [step for step in steps if step > 10 * bench.epsilon]
    found = differences(bench, usable, trial.direction, runs.tangent, trial.floors)
    results.error_curves[runs.precision] = [
        (difference.step, difference.error) for difference in found
    ]
    return found


def _model_tolerance(trial: Trial) -> float:
    return max(MODEL_TOLERANCE, trial.loose)


def far_off(trial: Trial, results: Results) -> Verdict | None:
    """A failure if no step comes near the tangent. It spares a build in quadruple precision."""
    found = _differences(trial, trial.declared, STEPS, results)
    gap = min((difference.error for difference in found), default=math.inf)
    is_near = gap <= _model_tolerance(trial)
    return None if is_near else Verdict("tangent", gap, "", unlocated("wrong-tangent"))


def tangent(trial: Trial, results: Results, all_steps: bool) -> Verdict:
    runs, tolerance = trial.declared, trial.loose
    found = as_declared = _differences(trial, runs, STEPS, results)
    best = min(found, key=lambda difference: difference.error, default=None)
    if quadruple := trial.quadruple:
        finer = _differences(trial, quadruple, STEPS if all_steps else FEW_STEPS, results)
        # Smaller steps can do worse, as where a value is rounded by passing through a FORMAT.
        if finer and (not best or finer[-1].error <= max(quadruple.tolerance, 100 * best.error)):
            runs, tolerance, found, best = quadruple, quadruple.tolerance, finer, finer[-1]
    if best is None:
        return Verdict("tangent", math.inf, "", unlocated("no-differences"))
    order = results.taylor_order = taylor_order(found)
    gap = error(best.central, trial.declared.tangent.derivatives, trial.floors)
    test = Verdict("tangent", gap, f"differences in {runs.precision} precision")
    is_off = best.error > tolerance and (order or 0) < 1.5
    if trial.is_of_model and as_declared and (is_off or runs is trial.declared):
        return _of_model(trial, as_declared, results)
    if is_off:
        at = min(found, key=lambda d: abs(math.log(d.step / math.cbrt(runs.bench.epsilon))))
        least, is_smooth = min(at.error, 1) / 1000, at.spread < at.error / 10
        arguments = at.step, least, is_smooth
        search = searching(trial, runs, trial.direction, locate.first_departure, *arguments)
        if any(settles(curve, trial.floors) for curve in (as_declared, found)):
            return replace(test, cause=unlocated("wrong-tangent"), search=search)
        return replace(test, cause=unlocated("unsettled"), search=_without_blame(search))
    _note_other_slope(trial, as_declared, results)
    return _with_rounding(trial, test, "tangent")


def _without_blame(search: Search) -> Search:
    """Differences that do not settle cannot show a tangent to be wrong."""
    return lambda: cause if (cause := search()) and cause.code != "wrong-tangent" else None


def _of_model(trial: Trial, as_declared: list[Difference], results: Results) -> Verdict:
    """Small steps show the slope of the iterations, which is not wanted, so any step may agree."""
    best = min(as_declared, key=lambda difference: difference.error)
    test = Verdict("tangent", best.error, f"the model's: differences at step {best.step:g}")
    results.taylor_order = None
    if best.error > _model_tolerance(trial):
        return replace(test, cause=unlocated("unlike-model"))
    wider = [difference for difference in as_declared if difference.step > best.step]
    _note_other_slope(trial, wider, results)
    return test


def _note_other_slope(trial: Trial, as_declared: list[Difference], results: Results) -> None:
    """Look for another slope at larger steps, since a solver ignores steps within its tolerance."""
    least = max(10 * trial.loose, MODEL_TOLERANCE * trial.is_of_model)
    if other := plateau(as_declared, least, trial.floors):
        search = _for_a_branch(trial, trial.declared, trial.direction, other.step)
        detail = f"differences at step {other.step:g}"
        results.suspect = Verdict(
            "tangent", other.error, detail, unlocated("wrong-tangent"), search
        )


def _for_a_branch(trial: Trial, runs: Runs, direction: Vector, step: float) -> Search:
    """For the first branch that the step changes."""
    return searching(trial, runs, direction, locate.first_departure, step, math.inf, True)


def tangent_by_element(trial: Trial, elements: Elements, results: Results) -> Verdict | None:
    """A failure, if the test that passed for whole variables fails for some element."""
    if (found := elements.of_tangent()) is None:
        return None
    runs, direction = elements.runs, found.direction
    test = Verdict("tangent", found.error, found.entry, unlocated("wrong-tangent"))
    if found.kind == "singular":
        search = _for_a_branch(trial, runs, direction, found.step)
        results.suspect = results.suspect or replace(test, search=search)
        return None
    if found.kind == "lost" and trial.lost_derivatives:
        results.reason = trial.lost_derivatives[0]
        return replace(test, cause=replace(results.reason, severity="error"))
    if found.kind == "wrong" and trial.is_of_model:
        return replace(test, cause=unlocated("unlike-model"))
    code = "missed-slope" if found.kind == "lost" else "wrong-tangent"
    arguments = found.step, found.error / 1000, True, code
    search = searching(trial, runs, direction, locate.first_departure, *arguments)
    return replace(test, cause=unlocated(code), search=search)


def dot_product_by_element(trial: Trial, elements: Elements) -> Verdict | None:
    """Modes that converge each on its own need not agree on their small elements."""
    if trial.is_iterative or (found := elements.of_cotangent()) is None:
        return None
    runs = elements.runs
    search = searching(trial, runs, found.direction, locate.first_break, runs.tolerance)
    return Verdict("dot product", found.error, found.entry, unlocated("wrong-cotangent"), search)


def _with_rounding(trial: Trial, test: Verdict, mode: str) -> Verdict:
    """Add the effect of rounding to a test that passed in the highest precision available."""
    lost = trial.rounding()
    if min(test.error, max(lost.values(), default=0)) > trial.declared.tolerance:
        test = replace(test, detail="rounding: it holds in quadruple precision")
    return replace(test, cause=unlocated("rounding")) if lost.get(mode, 0) > NO_DIGITS else test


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
        return test if is_near else replace(test, cause=unlocated("unlike-model"))
    search = searching(trial, runs, trial.direction, locate.first_break, runs.tolerance)
    return replace(test, cause=unlocated("wrong-cotangent"), search=search)


def _changed_elements(trial: Trial, again: Outcome) -> list[float]:
    """The worst error of a slope by its own size, if that leaves it no digit."""
    first, second = joined(trial.declared.tangent.derivatives), joined(again.derivatives)
    floors = trial.declared.bench.epsilon**0.5 * abs(joined(trial.outputs))
    gaps = abs(first - second) / np.max([abs(first), abs(second), floors], axis=0)
    return [float(gaps[gaps > NO_DIGITS].max(initial=0))]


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
        gaps += [] if trial.is_iterative else _changed_elements(trial, forward)
    else:
        gaps.append(trial.dot_product(forward, backward))
        detail = "the original keeps state"
    tolerance = _model_tolerance(trial) if trial.is_iterative else trial.loose
    cause = unlocated("second-call") if max(gaps) > tolerance else None
    return Verdict("second call", max(gaps), detail, cause)
