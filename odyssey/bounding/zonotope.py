"""Arrays of affine forms in shared noise symbols, each with an interval that bounds it too."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from odyssey.bounding.interval import EPSILON, TINY, Array, Axes, Interval, contract, down, up

# Limits on a stored array. Past these, the smallest generators are added to the error, which loses
# only their correlation.
MOST_SYMBOLS = 1024
MOST_GENERATORS = 1 << 23

_batches = itertools.count()  # numbers each batch of new symbols; only the order matters


@dataclass(frozen=True, slots=True)
class Zonotope:
    """At each input there are values in [-1, 1] of the symbols, the same for every zonotope, at
    which the number is within `error` of the centre plus the generators times the symbols."""

    centre: Array
    generators: Array  # with a last axis for the symbols
    symbols: Array  # ascending
    error: Array
    radius: Array  # at least the error plus the sizes of the generators
    box: Interval

    @staticmethod
    def of(box: Interval) -> Zonotope:
        centre, radius = _centred(box)
        return Zonotope(centre, np.zeros((*centre.shape, 0)), np.zeros(0, int), radius, radius, box)

    @property
    def _size(self) -> Array:
        return abs(self.centre) + self.radius

    def map(self, rearrange: Callable[[Array], Array]) -> Zonotope:
        parts = self.centre, self.generators, self.error, self.radius
        centre, generators, error, radius = map(rearrange, parts)
        return Zonotope(centre, generators, self.symbols, error, radius, self.box.map(rearrange))

    @staticmethod
    def concatenate(parts: Sequence[Zonotope]) -> Zonotope:
        symbols, generators = _aligned(*parts)
        return Zonotope(
            np.concatenate([part.centre for part in parts]),
            np.concatenate(generators),
            symbols,
            np.concatenate([part.error for part in parts]),
            np.concatenate([part.radius for part in parts]),
            Interval.concatenate([part.box for part in parts]),
        )

    def __neg__(self) -> Zonotope:
        return replace(self, centre=-self.centre, generators=-self.generators, box=-self.box)

    def __add__(self, other: Zonotope) -> Zonotope:
        symbols, (g, h) = _aligned(self, other)
        error = self.error + other.error + 2 * EPSILON * (self._size + other._size)
        return _form(self.centre + other.centre, g + h, symbols, error, self.box + other.box)

    def __mul__(self, other: Zonotope) -> Zonotope:
        if other.symbols.size > self.symbols.size:
            return other * self
        a, b = self.centre, other.centre
        centre, symbols = a * b, self.symbols
        error = abs(a) * other.error + abs(b) * self.error + self.radius * other.radius
        if other.symbols.size:
            symbols, (g, h) = _aligned(self, other)
            generators = b[..., None] * g + a[..., None] * h
            # The square of a symbol lies in [0, 1], and not in [-1, 1].
            centre = centre + np.vecdot(g, h) / 2
            error = error - np.vecdot(abs(g), abs(h)) / 2
        else:
            generators = b[..., None] * self.generators
        error = error + (symbols.size + 8) * EPSILON * self._size * other._size
        return _form(centre, generators, symbols, error, self.box * other.box)

    def dot(self, weights: Array, axes: Axes) -> Zonotope:
        slack = EPSILON * (4 + np.prod([weights.shape[axis] for axis in axes]))
        centre, generators = (contract(weights, x, axes) for x in (self.centre, self.generators))
        error = contract(abs(weights), self.error + slack * self._size + TINY, axes)
        return _form(centre, generators, self.symbols, error, self.box.dot(weights, axes))

    def join(self, other: Zonotope) -> Zonotope:
        """Halfway between the two forms, with an error that reaches both."""
        symbols, (g, h) = _aligned(self, other)
        gap = abs(self.centre - other.centre) + abs(g - h).sum(-1)
        error = gap / 2 + np.maximum(self.error, other.error)
        error = error + (symbols.size + 8) * EPSILON * (self._size + other._size)
        centre = (self.centre + other.centre) / 2
        return _form(centre, (g + h) / 2, symbols, error, self.box.join(other.box))

    def narrowed(self, box: Interval) -> Zonotope:
        return _form(self.centre, self.generators, self.symbols, self.error, self.box.narrowed(box))

    def stored(self) -> Zonotope:
        """Errors become new symbols, so that they can cancel between the uses of a variable."""
        shape, count = self.centre.shape, self.centre.size
        room = min(MOST_SYMBOLS, MOST_GENERATORS // max(count, 1))
        generators, symbols, error = self.generators, self.symbols, self.error
        if symbols.size > room:
            sizes = abs(generators).reshape(count, -1)
            kept = np.zeros(symbols.size, bool)
            kept[np.argsort(-sizes.sum(0), kind="stable")[: 3 * room // 4]] = True
            lost = (sizes @ ~kept).reshape(shape)
            error = (error + lost) * (1 + (symbols.size + 4) * EPSILON)
            generators, symbols = generators[..., kept], symbols[kept]
        # Errors that are mere rounding are not worth a symbol.
        named = np.flatnonzero(self.error > 1e-7 * self.radius + 1e-12 * self._size + 1e-200)
        if 0 < named.size <= room:
            error, new = error.flatten(), np.zeros((count, named.size))
            new[named, np.arange(named.size)], error[named] = error[named], 0
            generators = np.concatenate([generators, new.reshape(*shape, -1)], -1)
            symbols = np.append(symbols, next(_batches) * MOST_SYMBOLS + np.arange(named.size))
        if symbols is self.symbols:
            return self
        return _form(self.centre, generators, symbols, error.reshape(shape), self.box)


def _centred(box: Interval) -> tuple[Array, Array]:
    centre = box.low / 2 + box.high / 2
    centre = np.where(np.isfinite(centre), centre, 0)
    return centre, np.maximum(box.high - centre, centre - box.low) * (1 + 2 * EPSILON)


def _form(
    centre: Array, generators: Array, symbols: Array, error: Array, box: Interval
) -> Zonotope:
    """A zonotope in which the affine form and the box have each been tightened by the other."""
    error = error * (1 + 4 * EPSILON) + TINY
    radius = (abs(generators).sum(-1) + error) * (1 + (symbols.size + 2) * EPSILON)
    box = box.narrowed(Interval(down(centre - radius), up(centre + radius)))
    middle, reach = _centred(box)
    is_useful = (error < reach) & np.isfinite(centre + radius)
    if is_useful.all():
        return Zonotope(centre, generators, symbols, error, radius, box)
    if not is_useful.any():
        return Zonotope.of(box)
    generators = np.where(is_useful[..., None], generators, 0)
    error, radius = np.where(is_useful, error, reach), np.where(is_useful, radius, reach)
    return Zonotope(np.where(is_useful, centre, middle), generators, symbols, error, radius, box)


def _aligned(*forms: Zonotope) -> tuple[Array, list[Array]]:
    """All their symbols, and the generators of each for those."""
    symbols = max((form.symbols for form in forms), key=len)
    if others := [f.symbols for f in forms if f.symbols is not symbols and f.symbols.size]:
        merged = np.sort(np.concatenate([symbols, *others]), kind="stable")
        symbols = merged[np.append(True, merged[1:] != merged[:-1])]

    def spread(form: Zonotope) -> Array:
        if form.symbols.size == symbols.size:
            return form.generators
        generators = np.zeros((*form.centre.shape, symbols.size))
        generators[..., np.searchsorted(symbols, form.symbols)] = form.generators
        return generators

    return symbols, list(map(spread, forms))
