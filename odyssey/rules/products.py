"""A derivative times the factors of a partial derivative, in a way that stays in range."""

from collections.abc import Sequence
from functools import reduce

from odyssey.ir import DOUBLE, LOGICAL, Expr, Op, Type
from odyssey.ir.build import (
    ONE,
    ZERO,
    bare,
    both,
    compare,
    convert,
    div,
    function,
    is_number,
    mul,
    neg,
    negated,
    number,
    select,
)
from odyssey.ir.constants import constant_value
from odyssey.ir.types import promoted, real_of


def wide_type(type: Type) -> Type:
    """Double precision in place of single. It holds any product of eight singles."""
    return promoted(type, DOUBLE) if type.is_differentiable else type


def widened(expr: Expr) -> Expr:
    return convert(expr, wide_type(expr.type))


def unsigned(factors: Sequence[Expr]) -> tuple[bool, tuple[Expr, ...]]:
    """Whether their signs make a minus, and the factors without signs and without ones."""
    positives = [negated(factor) for factor in factors]
    sizes = (positive or factor for positive, factor in zip(positives, factors, strict=True))
    return sum(map(bool, positives)) % 2 == 1, tuple(f for f in sizes if not is_number(f, 1))


def product(factors: Sequence[Expr], derivative: Expr, is_guarded: bool = False) -> Expr:
    """The last factor meets the derivative first. A guarded product is zero if any of them is."""
    is_negative, factors = unsigned((*factors,))
    if is_guarded and any(constant_value(f, roughly=True) is None for f in factors):
        if any(is_number(factor, 0) for factor in factors):
            return ZERO
        result = reduce(promoted, (factor.type for factor in factors), derivative.type)
        if (positive := negated(derivative)) is not None:
            is_negative, derivative = not is_negative, positive
        derivative = Op("guarded", tuple(map(bare, (*factors, derivative))), result)
    else:
        derivative = reduce(_times, reversed(factors), derivative)
    return neg(derivative) if is_negative else derivative


def _times(derivative: Expr, factor: Expr) -> Expr:
    match factor:
        case Op("/", (one, divisor)) if is_number(one, 1):
            return div(convert(derivative, promoted(factor.type, derivative.type)), divisor)
    return mul(factor, derivative)


def spelt_out(guarded: Op) -> Expr:
    """In Fortran's own operations."""
    *factors, derivative = guarded.args
    plain = reduce(lambda inner, factor: mul(factor, inner), reversed(guarded.args))
    zeros = [
        compare(arg, ".EQ.", ZERO)
        for arg in dict.fromkeys(guarded.args)
        if not constant_value(arg, roughly=True)
    ]
    if len(factors) > 1:  # a derivative overflows a little before its value does
        size = Op("ABS", (derivative,), real_of(derivative.type))
        is_infinite = compare(size, ".GT.", function("HUGE", number(1, size.type)))
        zeros.append(both(is_infinite, compare(reduce(mul, factors, ONE), ".EQ.", ZERO)))
    return select(reduce(lambda a, b: Op(".OR.", (a, b), LOGICAL), zeros), ZERO, plain)


def repeated_arguments(op: Op) -> tuple[Expr, ...]:
    """Twice if they are printed more than once, so that they are worth a name."""
    return op.args * 2 if op.name == "guarded" else op.args
