"""Finds the statement at which a check first goes wrong."""

from bisect import bisect_left

import numpy as np

from odyssey.check.agreement import dot_product_error, scaled
from odyssey.check.bench import Bench, Vector
from odyssey.check.trace import Occurrence, Trace, Window
from odyssey.diagnostics import Diagnostic
from odyssey.native.loading import Array

_REPORT = "This is a fault of Odyssey's, or the program breaks a rule that a warning names."
_CAUSES = {
    "nan": (
        "this makes the first NaN or infinity",
        "Check at a point where the program is defined: give it with --set, --inputs or --setup.",
    ),
    "nan-derivative": (
        "this makes the first NaN or infinity in the tangent",
        "Its value is finite and its derivative is not. If an infinity goes unused, give "
        "--strong-zeros. If not, check at another point.",
    ),
    "kink": (
        "the point is on a kink: its two sides take different branches here",
        "The function has no derivative at this point, and the generated code gives the slope of "
        "one side. That is not a wrong derivative; check at a point nearby.",
    ),
    "skipped-steps": (
        "the point takes one branch here, and points on both sides of it take the other",
        "So the derivative misses what that other branch does. A solver that starts at its answer "
        "does this: it takes no step, and only its steps depend on the inputs. Start it elsewhere, "
        "or if it is Newton's method, make it always take one step.",
    ),
    "branch-dependence": (
        "the result follows the inputs through which branch is taken here",
        "A branch has no derivative, so the tangent misses that slope. Bisection does this, and so "
        "does stepping up to an event. End with an interpolation or a step of Newton's method.",
    ),
    "missed-slope": (
        "differences at wide steps first have a slope here that the tangent lacks",
        "A value that is used here has passed through an integer or a FORMAT, and its derivative "
        "has not. Keep that value in a real variable.",
    ),
    "wrong-tangent": ("the tangent first leaves the differences here", _REPORT),
    "wrong-cotangent": (
        "the dot product first breaks here",
        f"If the program makes an infinity that it does not use, give --strong-zeros. {_REPORT}",
    ),
}


def _diagnostic(code: str, occurrence: Occurrence | None) -> Diagnostic | None:
    if occurrence is None:
        return None
    message, advice = _CAUSES[code]
    probe, callers = occurrence.probe, occurrence.callers
    message += (
        f", in call {occurrence.call} of {probe.routine}" if callers else f", in {probe.routine}"
    )
    message += f", made at {callers[-1].position}" if callers else ""
    message += "" if occurrence.rank is None else f", on rank {occurrence.rank}"
    chain = (*(caller.routine for caller in callers), probe.routine)
    return Diagnostic("error", code, message, probe.position, advice, chain)


def _first(flags: Array) -> int | None:
    return int(flags.argmax()) if flags.any() else None


def first_nan(trace: Trace, direction: Vector, in_values: bool) -> Diagnostic | None:
    def look(bench: Bench) -> tuple[Window, int | None]:
        run = bench.run("tangent", direction)
        window = trace.window(run)
        watched = window.values((run.values if in_values else run.derivatives)[trace.records])
        return window, _first(~np.isfinite(watched))

    return _diagnostic("nan" if in_values else "nan-derivative", trace.search(look))


def first_departure(
    trace: Trace,
    direction: Vector,
    step: float,
    least: float,
    is_smooth: bool,
    if_off: str = "wrong-tangent",
) -> Diagnostic | None:
    """Where the tangent is first off by more than `least`, or a shifted run takes another branch.

    `is_smooth` says that the outputs have one slope on both sides, so that kinks on the way there
    are harmless. `if_off` is the code for a tangent that is off.
    """
    code, records = "", trace.records

    def look(bench: Bench) -> tuple[Window, int | None]:
        nonlocal code
        at, up, down = (
            bench.run("tangent", direction, scaled(h, direction)) for h in (0, step, -step)
        )
        window = trace.window(at)
        path, path_up, path_down = (window.probes(run.values[records]) for run in (at, up, down))
        size, slope = abs(window.values(at.values[records])), window.values(at.derivatives[records])
        forward, backward = (
            window.values(high.minus(low, records)) / step for high, low in ((up, at), (at, down))
        )
        scale, spread = np.maximum(abs(forward), abs(backward)), abs(forward - backward)
        noise = 100 * bench.epsilon * size / step
        bend = 1000 * step * (1 + size)  # more than a smooth function is likely to show
        gap = abs((forward + backward) / 2 - slope)
        parted = (path != path_up) | (path != path_down)
        found = {
            "parted": _first(parted),
            if_off: _first(gap > 10 * spread + noise + bend * step + least * scale),
            "kink": None if is_smooth else _first(spread > noise + bend + scale / 1000),
        }
        index, code = min(((i, c) for c, i in found.items() if i is not None), default=(None, ""))
        if index is not None and parted[index]:
            is_alone = path_up[index] == path_down[index]
            code = "kink" if not is_smooth else "skipped-steps" if is_alone else "branch-dependence"
        return window, index

    occurrence = trace.search(look)
    return _diagnostic(code, occurrence)


def first_break(trace: Trace, direction: Vector, tolerance: float) -> Diagnostic | None:
    """Where the dot product first fails, with the values recorded so far taken as the outputs."""
    records = trace.records

    def look(bench: Bench) -> tuple[Window, int | None]:
        run = bench.run("tangent", direction)
        window, slopes = trace.window(run), {records: np.nan_to_num(run.derivatives[records])}
        weights = np.random.default_rng(0).uniform(0.5, 1.5, len(window.path))
        weights *= window.values(slopes[records]) != 0

        def breaks(last: int) -> bool:
            seeds = {records: window.seeds(weights[: last + 1])}
            cotangent = bench.run("cotangent", seeds).derivatives
            return dot_product_error(direction, slopes, seeds, cotangent) > tolerance

        count = int(np.count_nonzero(window.path))
        return window, bisect_left(range(count), True, key=breaks) if breaks(count - 1) else None

    return _diagnostic("wrong-cotangent", trace.search(look))
