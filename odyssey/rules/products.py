"""A derivative times the factors of a partial derivative, in a way that stays in range."""

from collections.abc import Sequence
from functools import reduce

from odyssey.ir import DOUBLE, LOGICAL, Base, Expr, Op, Type
from odyssey.ir.build import (
    ZERO,
    bare,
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
    sub,
)
from odyssey.ir.constants import constant_value
from odyssey.ir.types import promoted, real_of

_EIGHT_BYTES = Type(Base.REAL, 8, "REAL*8")
_MOST_MASKED = 4  # operands; the text grows with their square


def wide_type(type: Type) -> Type:
    """Double precision in place of single. It holds any product of eight singles."""
    if not type.is_differentiable or type.kind > 4:
        return type
    # Beside a REAL*4, compiler flags may have made DOUBLE PRECISION quadruple.
    return promoted(type, DOUBLE if real_of(type).spelling == "REAL" else _EIGHT_BYTES)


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
    """Each operand counts as zero if another is. Unlike a test of the product, that vectorises."""
    args = guarded.args
    zeros = {a: compare(a, ".EQ.", ZERO) for a in args if not constant_value(a, roughly=True)}
    if len(zeros) > _MOST_MASKED:
        return _zero_if([*zeros.values(), *_outrun(args)], _nested(args))
    tests = [[zeros[b] for b in zeros if b != a] if a in zeros else [] for a in args]
    tests[-1][:0] = _outrun(args)
    return _nested([*map(_zero_if, tests, args)])


def _outrun(args: Sequence[Expr]) -> list[Expr]:
    """A test that the derivative has overflowed, as it does a little before its value, and that
    the factors are together too small to hold."""
    if len(args) < 3:
        return []
    slope, size = (Op("ABS", (x,), real_of(x.type)) for x in (_nested(args[:-1]), args[-1]))
    room = sub(function("HUGE", number(1, size.type)), size)
    return [compare(Op("MAX", (slope, room), promoted(slope.type, room.type)), ".LE.", ZERO)]


def _nested(factors: Sequence[Expr]) -> Expr:
    return reduce(lambda inner, factor: mul(factor, inner), reversed(factors))


def _zero_if(tests: Sequence[Expr], value: Expr) -> Expr:
    if not tests:
        return value
    return select(reduce(lambda a, b: Op(".OR.", (a, b), LOGICAL), tests), ZERO, value)


def repeated_arguments(op: Op) -> tuple[Expr, ...]:
    """Twice if they are printed more than once, so that they are worth a name."""
    return op.args * 2 if op.name == "guarded" else op.args
