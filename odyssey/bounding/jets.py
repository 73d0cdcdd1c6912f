"""Numbers with all their derivatives up to some order, over any domain.

A jet stands for an array of numbers, its lanes, which broadcast as NumPy's arrays do.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations, combinations_with_replacement
from typing import Any, Protocol, Self

import numpy as np

from odyssey.bounding.interval import Array, Axes, Interval


class Domain(Protocol):
    """An array of sets of reals. Each result holds all that the exact operation can give."""

    @staticmethod
    def of(box: Interval) -> Any: ...
    @staticmethod
    def concatenate(parts: Sequence[Any]) -> Any: ...
    @property
    def box(self) -> Interval: ...
    def __neg__(self) -> Self: ...
    def __add__(self, other: Self) -> Self: ...
    def __mul__(self, other: Self) -> Self: ...
    def join(self, other: Self) -> Self: ...

    def map(self, rearrange: Callable[[Array], Array]) -> Self:
        """Index or reshape. `rearrange` leaves alone any last axis that is the domain's own."""

    def dot(self, weights: Array, axes: Axes) -> Self:
        """As `interval.contract`."""

    def narrowed(self, box: Interval) -> Self:
        """The same numbers, tightened by the knowledge that they are in the box."""

    def stored(self) -> Self:
        """The same numbers, in the form that is best for a variable that is read many times."""


@cache
def monomials(directions: int, order: int) -> dict[tuple[int, ...], int]:
    """The distinct derivatives of one order, and the index of each."""
    found = combinations_with_replacement(range(directions), order)
    return {monomial: index for index, monomial in enumerate(found)}


@cache
def _splits(directions: int, order: int, spared: int) -> list[tuple[int, int, Array, Array]]:
    """Leibniz's rule: the ways to share out the differentiations between two factors.

    Each is a count, the first factor's order, and the indices of the two factors' derivatives.
    The second factor always takes the first `spared` differentiations.
    """
    ways: Counter[tuple[int, tuple[int, ...], tuple[int, ...]]] = Counter()
    for size in range(order - spared + 1):
        for chosen in combinations(range(spared, order), size):
            rest = [i for i in range(order) if i not in chosen]
            left, right = (
                tuple(
                    monomials(directions, len(part))[tuple(monomial[i] for i in part)]
                    for monomial in monomials(directions, order)
                )
                for part in (chosen, rest)
            )
            ways[size, left, right] += 1
    return [(count, size, np.array(a), np.array(b)) for (size, a, b), count in ways.items()]


def _leibniz(first: Jet, second: Jet, order: int, spared: int = 0) -> Domain:
    def pick(term: Domain, indices: Array) -> Domain:
        *lanes, count = term.box.low.shape
        if count in (1, indices.size):  # the value, or the derivatives of this very order
            return term
        return term.map(lambda a: a.take(indices, len(lanes)))

    products = []
    for count, size, left, right in _splits(second.directions, order, spared):
        product = pick(first.terms[size], left) * pick(second.terms[order - size], right)
        products.append(product if count == 1 else product * product.of(Interval.point([count])))
    total: Domain = reduce(operator.add, products)
    return total


@dataclass(frozen=True, slots=True, eq=False)
class Jet:
    terms: tuple[Domain, ...]  # by order, from the value; the last axis is for the monomials

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.terms[0].box.low.shape[:-1])

    @property
    def directions(self) -> int:
        return int(self.terms[1].box.low.shape[-1]) if len(self.terms) > 1 else 0

    @property
    def box(self) -> Interval:
        """The bounds of the value."""
        return self.terms[0].box[..., 0]

    def _each(self, change: Callable[..., Domain], *others: Jet) -> Jet:
        return Jet(tuple(map(change, self.terms, *(other.terms for other in others))))

    def reshape(self, shape: tuple[int, ...]) -> Jet:
        rank = len(self.shape)
        return self._each(lambda term: term.map(lambda a: a.reshape(shape + a.shape[rank:])))

    def take(self, lanes: Array) -> Jet:
        """The lanes with these numbers, counted in C's order."""
        flat = self.reshape((math.prod(self.shape),))
        return flat._each(lambda term: term.map(lambda a: a[lanes]))

    def __neg__(self) -> Jet:
        return self._each(operator.neg)

    def __add__(self, other: Jet) -> Jet:
        return self._each(operator.add, other)

    def __mul__(self, other: Jet) -> Jet:
        return Jet(tuple(_leibniz(self, other, order) for order in range(len(self.terms))))

    def scaled(self, factor: Interval) -> Jet:
        constant = self.terms[0].of(factor[..., None])
        return self._each(lambda term: term * constant)

    def dot(self, weights: Array, axes: Axes) -> Jet:
        """The sum over some axes of the weights times the lanes."""
        padded = self.reshape((1,) * (weights.ndim - len(self.shape)) + self.shape)
        return padded._each(lambda term: term.dot(weights, axes))

    def join(self, other: Jet) -> Jet:
        return self._each(lambda mine, theirs: mine.join(theirs), other)

    def narrowed(self, box: Interval) -> Jet:
        return Jet((self.terms[0].narrowed(box[..., None]), *self.terms[1:]))

    def stored(self) -> Jet:
        return self._each(lambda term: term.stored())

    def line(self, slope: Array, offset: Interval) -> Domain:
        """The value times a slope, plus an offset."""
        value = self.terms[0]
        factor: Domain = value.of(Interval.point(slope)[..., None])
        shift: Domain = value.of(offset[..., None])
        return value * factor + shift

    def composed(self, derivatives: Sequence[Domain]) -> Jet:
        """f of this, from f and its derivatives at the value: f(x)' is f'(x) x', and so on."""
        jet = Jet((derivatives[-1],))
        for value in reversed(derivatives[:-1]):
            orders = range(1, len(jet.terms) + 1)
            jet = Jet((value, *(_leibniz(jet, self, order, spared=1) for order in orders)))
        return jet


Quantity = Jet | Array  # an array is passive: the same at every input


@dataclass(frozen=True)
class JetSpace:
    """The domain, the number of directions and the order that all jets of one run share."""

    domain: type[Domain]
    directions: int
    order: int

    def constant(self, box: Interval) -> Jet:
        """A value somewhere in the box, whose derivatives are zero."""
        counts = (len(monomials(self.directions, k)) for k in range(1, self.order + 1))
        zeros = (Interval.point(np.zeros((*np.shape(box.low), count))) for count in counts)
        return Jet(tuple(map(self.domain.of, (box.map(np.asarray)[..., None], *zeros))))

    def inputs(self, box: Interval, chosen: Sequence[int]) -> Jet:
        """A lane for each input. Those chosen are the directions."""
        value, *derivatives = self.constant(box).terms
        if derivatives:
            seeds = np.arange(box.low.size)[:, None] == np.array(chosen, int)
            derivatives[0] = self.domain.of(Interval.point(seeds))
        return Jet((value.stored(), *derivatives))

    def jet(self, value: Quantity) -> Jet:
        return value if isinstance(value, Jet) else self.constant(Interval.point(value))

    def concatenate(self, parts: Sequence[Jet]) -> Jet:
        by_order = zip(*(part.terms for part in parts), strict=True)
        return Jet(tuple(map(self.domain.concatenate, by_order)))


def box_of(value: Quantity) -> Interval:
    return value.box if isinstance(value, Jet) else Interval.point(value)
