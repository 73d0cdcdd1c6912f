"""Arrays of intervals, rounded outwards. Callers silence NumPy's floating-point warnings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any  # a NumPy array or scalar
Axes = tuple[int, ...]

EPSILON = 2.0**-52  # twice the largest relative error of a rounding
TINY = 1e-300  # more than any sum of errors from underflow


def up(x: Array) -> Array:
    """A number above anything that rounds to x. A NaN gives infinity."""
    return np.fmin(np.nextafter(x, np.inf), np.inf)


def down(x: Array) -> Array:
    return np.fmax(np.nextafter(x, -np.inf), -np.inf)


def _sum_up(a: Array, b: Array) -> Array:
    """Knuth's two-sum says which way the sum was rounded, so an exact one stays exact."""
    total = a + b
    part = total - a
    return np.where((a - (total - part)) + (b - part) <= 0, total, up(total))


def contract(weights: Array, x: Array, axes: Axes) -> Array:
    """The sum of `weights * x` over axes that are kept with length 1, as a product of matrices.

    The axes of `weights` are the first of x, and it has its full length along those summed.
    """
    weights = weights.reshape(weights.shape + (1,) * (x.ndim - weights.ndim))
    shape = [1 if a in axes else n for a, n in enumerate(np.broadcast(weights, x).shape)]
    left, right, result = (
        [axis for axis, length in enumerate(lengths) if length != 1]
        for lengths in (weights.shape, x.shape, shape)
    )
    total = np.einsum(weights.squeeze(), left, x.squeeze(), right, result, optimize=True)
    return total.reshape(shape)


def _size(x: Array) -> Array:
    """At least |x|, and such that products of sizes do not underflow."""
    return np.where(x == 0, 0, np.maximum(abs(x), 1e-140))


@dataclass(frozen=True, slots=True)
class Interval:
    low: Array
    high: Array

    @staticmethod
    def point(x: Array) -> Interval:
        x = np.asarray(x, float)
        return Interval(np.fmax(x, -np.inf), np.fmin(x, np.inf))

    @staticmethod
    def of(box: Interval) -> Interval:
        return box

    @property
    def box(self) -> Interval:
        return self

    @property
    def magnitude(self) -> Array:
        return np.maximum(-self.low, self.high)

    @property
    def holds_zero(self) -> Array:
        return (self.low <= 0) & (self.high >= 0)

    def map(self, rearrange: Callable[[Array], Array]) -> Interval:
        return Interval(rearrange(self.low), rearrange(self.high))

    def __getitem__(self, index: Any) -> Interval:
        return Interval(self.low[index], self.high[index])

    @staticmethod
    def concatenate(parts: Sequence[Interval]) -> Interval:
        lows, highs = [part.low for part in parts], [part.high for part in parts]
        return Interval(np.concatenate(lows), np.concatenate(highs))

    def __neg__(self) -> Interval:
        return Interval(-self.high, -self.low)

    def __add__(self, other: Interval) -> Interval:
        return Interval(-_sum_up(-self.low, -other.low), _sum_up(self.high, other.high))

    def __sub__(self, other: Interval) -> Interval:
        return self + -other

    def __mul__(self, other: Interval) -> Interval:
        """Keeps a sign that is certain. An infinite end is never reached, so 0 times it is 0."""
        a, b, c, d = self.low, self.high, other.low, other.high
        ac, ad, bc, bd = a * c, a * d, b * c, b * d
        low = down(np.fmin(np.fmin(ac, ad), np.fmin(bc, bd)))
        high = up(np.fmax(np.fmax(ac, ad), np.fmax(bc, bd)))
        a, b, c, d = a < 0, b > 0, c < 0, d > 0
        return Interval(
            np.where(a & d | b & c, low, np.maximum(low, 0)),
            np.where(a & c | b & d, high, np.minimum(high, 0)),
        )

    def reciprocal(self) -> Interval:
        positive, negative = (self.low >= 0) & (self.high > 0), (self.high <= 0) & (self.low < 0)
        least, most = np.maximum(down(1 / self.magnitude), 0), up(1 / self.absolute().low)
        return Interval(np.where(positive, least, -most), np.where(negative, -least, most))

    def absolute(self) -> Interval:
        return Interval(abs(np.maximum(np.maximum(self.low, -self.high), 0)), abs(self.magnitude))

    def dot(self, weights: Array, axes: Axes) -> Interval:
        slack = EPSILON * (2 + np.prod([weights.shape[axis] for axis in axes]))

        def highest(above: Array, below: Array) -> Array:
            parts = (np.maximum(weights, 0), above), (np.minimum(weights, 0), below)
            total = sum(contract(w, x, axes) for w, x in parts)
            error = slack * sum(contract(_size(w), _size(x), axes) for w, x in parts)
            return _sum_up(total, error)

        return Interval(-highest(-self.low, -self.high), highest(self.high, self.low))

    def join(self, other: Interval) -> Interval:
        return Interval(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def narrowed(self, box: Interval) -> Interval:
        """The intersection. If it is empty, no input leads here, and any point will do."""
        low = np.minimum(np.maximum(self.low, box.low), self.high)
        return Interval(low, np.maximum(np.minimum(self.high, box.high), low))

    def stored(self) -> Interval:
        return self


def where(condition: Array, chosen: Interval, otherwise: Interval) -> Interval:
    return Interval(
        np.where(condition, chosen.low, otherwise.low),
        np.where(condition, chosen.high, otherwise.high),
    )


def holds(difference: Interval, relation: str) -> tuple[Array, Array]:
    """Whether `difference relation 0` holds surely, and whether it may."""
    low, high = difference.low, difference.high
    match relation:
        case ".GT.":
            return low > 0, high > 0
        case ".GE.":
            return low >= 0, high >= 0
        case ".LT.":
            return high < 0, low < 0
        case ".LE.":
            return high <= 0, low <= 0
        case ".EQ.":
            return (low == 0) & (high == 0), difference.holds_zero
    return ~difference.holds_zero, (low != 0) | (high != 0)


WHOLE = Interval(np.float64(-np.inf), np.float64(np.inf))
