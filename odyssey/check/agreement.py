"""How far two results agree: values, a tangent and differences, a tangent and a cotangent."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from odyssey.check.bench import NOTHING, Bench, Outcome, Vector
from odyssey.check.child import RunFailure
from odyssey.ir import Symbol
from odyssey.native.compiled_modes import ORIGINAL
from odyssey.native.loading import Array

STEPS = tuple(10.0**-k for k in range(1, 12))  # relative to the point


def largest(*arrays: Array) -> float:
    """The largest magnitude. A NaN counts as infinite."""
    return max(
        float(np.nan_to_num(np.abs(a).max(initial=0), nan=np.inf, posinf=np.inf)) for a in arrays
    )


def ratio(part: float, whole: float) -> float:
    return math.inf if part == math.inf else part / whole if part else 0.0


def errors(first: Vector, second: Vector, floors: Vector = NOTHING) -> dict[Symbol, float]:
    """For each variable, the largest gap over the largest element, or over the floor if larger."""
    return {
        symbol: ratio(
            largest(a - second[symbol]), largest(a, second[symbol], floors.get(symbol, a))
        )
        for symbol, a in first.items()
    }


def error(first: Vector, second: Vector, floors: Vector = NOTHING) -> float:
    return max(errors(first, second, floors).values(), default=0.0)


def is_finite(vector: Vector) -> bool:
    return all(np.isfinite(array).all() for array in vector.values())


def scaled(factor: float, vector: Vector) -> Vector:
    return {symbol: factor * array for symbol, array in vector.items()}


def dot_product_error(
    direction: Vector,
    tangent: Vector,
    weights: Vector,
    cotangent: Vector,
    floor: float = 0,
    slack: float = 0,
) -> float:
    """The gap between w.(J v) and (J' w).v, less the slack, over the size of their terms."""
    left = np.concatenate([weights[symbol] * tangent[symbol] for symbol in weights])
    right = np.concatenate([direction[symbol] * cotangent[symbol] for symbol in direction])
    size = max(floor, largest(abs(left).sum(), abs(right).sum()))
    return ratio(max(0, largest(left.sum() - right.sum()) - slack), size)


@dataclass(frozen=True)
class Difference:
    """Finite differences of the original at one step size, compared with the tangent."""

    step: float
    central: Vector
    bend: Vector  # the forward difference less the backward one, in magnitude
    error: float  # between the central difference and the tangent
    spread: float  # between the forward and the backward difference
    remainder: float  # of the first-order Taylor series; 0 if it is lost in rounding


def differences(
    bench: Bench, steps: Iterable[float], direction: Vector, tangent: Outcome, floors: Vector
) -> list[Difference]:
    """The differences at each step size, except where the program fails or gives a NaN."""
    found, slopes = [], tangent.derivatives
    for step in steps:
        try:
            up, down = (bench.run(ORIGINAL, shift=scaled(h, direction)) for h in (step, -step))
        except RunFailure:
            continue
        forward = {symbol: up.minus(tangent, symbol) / step for symbol in slopes}
        backward = {symbol: tangent.minus(down, symbol) / step for symbol in slopes}
        central = {symbol: up.minus(down, symbol) / (2 * step) for symbol in slopes}
        remainder = 0.0
        for symbol, slope in slopes.items():
            left = step * largest(forward[symbol] - slope, backward[symbol] - slope)
            # Slopes are held as doubles, whatever the arithmetic.
            noise = bench.epsilon * largest(up.values[symbol]) + math.ulp(step * largest(slope))
            noise += step * bench.epsilon**0.5 * largest(floors[symbol])
            if left > 1000 * noise:
                remainder = max(remainder, left / (largest(slope, floors[symbol]) or 1))
        if is_finite(central):
            spread = error(forward, backward, {s: abs(slopes[s]) + floors[s] for s in slopes})
            bend = {symbol: abs(forward[symbol] - backward[symbol]) for symbol in slopes}
            gap = error(central, slopes, floors)
            found.append(Difference(step, central, bend, gap, spread, remainder))
    return found


def taylor_order(found: Sequence[Difference]) -> float | None:
    """The order of the Taylor remainder: 2 or more for a right derivative, 1 for a wrong one.

    It is measured at the two smallest steps whose remainder is not lost in rounding.
    """
    shown = sorted((d.step, d.remainder) for d in found if d.remainder)[:2]
    if len(shown) < 2:
        return None
    (small, less), (large, more) = shown
    return math.log(more / less) / math.log(large / small)


def settles(found: Sequence[Difference], floors: Vector) -> bool:
    """Whether two steps agree with each other far better than with the tangent."""
    return any(error(a.central, b.central, floors) < b.error / 10 for a, b in pairwise(found))


def plateau(found: Sequence[Difference], least: float, floors: Vector) -> Difference | None:
    """The smallest step at which the differences have settled on a slope unlike the tangent's.

    It does not count if a wider step agrees with the tangent: a FORMAT hides small steps.
    """
    for larger, smaller in reversed(list(pairwise(found))):
        if any(d.step > smaller.step and 10 * d.error < smaller.error for d in found):
            continue
        doubt = max(smaller.spread, error(larger.central, smaller.central, floors))
        if smaller.error > max(10 * doubt, least) and any(map(np.any, smaller.central.values())):
            return smaller
    return None
