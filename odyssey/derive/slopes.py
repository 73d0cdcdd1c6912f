"""Partial derivatives as lists of factors, multiplied out only where that stays in range.

A derivative meets the factors one at a time. What lies between two of them is then a derivative of
a part of the user's expression, whose size follows from that part's own.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from odyssey.immutable import immutable
from odyssey.ir import Base, Const, Expr, Op, Ref, Type
from odyssey.ir.build import TRUE, ZERO, add, bare, is_number, mul, neg, negated, number, select
from odyssey.ir.constants import constant_value
from odyssey.rules.partials import Partial
from odyssey.rules.products import widened


@immutable()
class Slope:
    scale: Expr  # the product of the factors that are near one, or zero, by their form
    factors: tuple[Expr, ...] = ()  # the others, from the target inwards, without signs
    is_relative: bool = False  # the last of them is about one over what the slope is taken in
    is_guarded: bool = False  # a factor that may be zero must stay in sight

    @property
    def is_unit(self) -> bool:
        return not self.factors and is_number(_unsigned(self.scale), 1)

    def unsigned(self) -> Slope:
        return replace(self, scale=_unsigned(self.scale))

    def times(self, partial: Partial) -> Slope:
        slope = self
        for place, factor in enumerate(partial.factors, 1):
            slope = slope._with(factor, partial.is_relative and place == len(partial.factors))
        return slope

    def through(self, inner: Slope) -> Slope:
        return self.times(Partial((inner.scale, *inner.factors), is_relative=inner.is_relative))

    def _with(self, factor: Expr, is_relative: bool) -> Slope:
        scale, factors, is_guarded = self.scale, self.factors, self.is_guarded
        if (positive := negated(factor)) is not None:
            scale, factor = neg(scale), positive
        if _size(factor) is not None and self._can_scale(total := mul(scale, factor)):
            return Slope(total, factors, self.is_relative, is_guarded)
        if self.is_relative and not is_relative:  # U's slope in X, over U, is about one over X
            return Slope(
                scale, (*factors[:-1], mul(widened(factors[-1]), factor)), True, is_guarded
            )
        return Slope(scale, (*factors, factor), is_relative, is_guarded)

    def _can_scale(self, scale: Expr) -> bool:
        if self.is_guarded and constant_value(scale, roughly=True) is None:
            return False
        size, most = _size(scale), 2**scale.type.kind
        return size is not None and (size == 0 or 1 / most <= size <= most)

    def scaled(self) -> tuple[Expr, ...]:
        """The factors of a `Term`. A quotient is left as it is, where it can be, to be shared."""
        if not self.factors:
            return () if is_number(self.scale, 1) else (self.scale,)
        places = (k for k, f in enumerate(self.factors) if type(f) is not Op or f.name != "/")
        at, factors = next(places, 0), self.factors
        return (*factors[:at], mul(self.scale, factors[at]), *factors[at + 1 :])

    def selected(self, when: Expr) -> Slope:
        """Zero unless `when` holds, whatever its factors are then."""
        if when == TRUE or is_number(self.scale, 0):
            return self
        scale, factors = self.scale, self.factors
        if constant_value(scale, roughly=True) is None or not factors:
            factors = self.unsigned().scaled() or (_unsigned(scale),)
            scale = number(1 if negated(scale) is None else -1, scale.type)
        return Slope(scale, tuple(select(when, f, ZERO) for f in factors), False, self.is_guarded)

    def plus(self, other: Slope, variable: Ref) -> Slope | None:
        """Two slopes in one variable as one, if they differ in one factor or as Horner's do."""
        if self.factors == other.factors:
            return replace(self, scale=_sum(self.scale, other.scale))
        if self.is_guarded:
            return None
        shared = Counter(self.factors) & Counter(other.factors)
        (kept, own, place), (_, others, _) = self._split(shared), other._split(shared)
        if any(len(rest) - rest.count(variable) > 1 for rest in (own, others)):
            return None
        total = _sum(_multiplied(self.scale, own), _multiplied(other.scale, others))
        factors = (*kept[:place], total, *kept[place:])
        return Slope(number(1, self.scale.type)).times(Partial(factors))

    def _split(self, shared: Counter[Expr]) -> tuple[list[Expr], list[Expr], int]:
        """The shared factors, the rest, and how many come before the last of the rest."""
        left, kept, rest, place = shared.copy(), list[Expr](), list[Expr](), len(self.factors)
        for factor in self.factors:
            left[factor] -= 1
            (kept if left[factor] >= 0 else rest).append(factor)
            place = place if left[factor] >= 0 else len(kept)
        return kept, rest, place


def _size(factor: Expr) -> float | None:
    """Roughly, if its form shows it."""
    match factor:
        case Op("COS" | "LOG", _, Type(Base.REAL)) | Op("SIGN", (Const(1), _)):
            return 1
        case Op("MERGE", (Const(1), Const(0 | -1), _)):
            return 1
        case Op("neg", (a,)):
            return _size(a)
        case Op("*" | "+" | "-" as name, (a, b)):
            if (first := _size(a)) is None or (second := _size(b)) is None:
                return None
            return first * second if name == "*" else first + second
    value = constant_value(factor, roughly=True)
    return abs(value) if isinstance(value, int | float | complex) else None


def _multiplied(scale: Expr, factors: Iterable[Expr]) -> Expr:
    for factor in reversed([*factors]):
        scale = mul(scale, factor)
    return scale


def _unsigned(slope: Expr) -> Expr:
    return negated(slope) or slope


def _sum(first: Expr, second: Expr) -> Expr:
    """With a factor that they share taken out."""
    if bare(first) == bare(second):
        return mul(number(2, first.type), first)
    if neg(first) == second:
        return ZERO
    if (positive := negated(first)) is not None:
        return neg(_sum(positive, neg(second)))
    sign = neg if negated(second) is not None else bare
    match first, _unsigned(second):
        case Op("*", (a, b)), Op("*", (c, d)) if a.type == b.type == c.type == d.type:
            if b == d or a == c:
                return mul(_sum(a, sign(c)), b) if b == d else mul(a, _sum(b, sign(d)))
    return add(first, second)
