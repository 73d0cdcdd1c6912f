"""The one table of partial derivatives.

A rule gives the partial derivative of an operation in one of its arguments, as factors. Each is in
range if the operation's operands and value are, though their product may not be.
Where a partial is infinite or undefined at a finite value, it counts as zero.
"""

from collections.abc import Callable

from odyssey.immutable import immutable
from odyssey.ir import INTEGER, Base, Const, Expr, Op, Type
from odyssey.ir.build import (
    ONE,
    TRUE,
    ZERO,
    add,
    bare,
    compare,
    convert,
    div,
    function,
    mul,
    neg,
    negation,
    number,
    power,
    select,
    sub,
)
from odyssey.ir.constants import constant_value, integer_value
from odyssey.ir.operations import SIMPLE
from odyssey.ir.types import LOGICAL, complex_of, real_of
from odyssey.rules.products import product, widened

TWO, MINUS = number(2), number(-1)
_FINITE = SIMPLE - {"MERGE"} | {"SQRT", "SIN", "COS", "TANH"}


@immutable()
class Partial:
    """Zero unless `when` holds. Selecting, unlike multiplying by zero, stops an infinity."""

    factors: tuple[Expr, ...] = ()  # a cotangent meets them in this order, a tangent in reverse
    when: Expr = TRUE
    is_relative: bool = False  # the last factor is about one over the argument


def _of(*factors: Expr) -> Partial:
    return Partial(factors)


def _relative(*factors: Expr) -> Partial:
    return Partial(factors, is_relative=True)


def reciprocal(x: Expr) -> Expr:
    return div(_constant(1, x), x)


def _constant(value: float, like: Expr) -> Expr:
    return number(value, like.type)


def _square(x: Expr) -> Expr:
    return power(x, TWO)


def is_positive(x: Expr, or_zero: bool = False) -> bool:
    """Whether its form shows it."""
    match bare(x):
        case Op("+", (a, b)):
            return all(is_positive(term, True) for term in (a, b)) and (
                or_zero or is_positive(a) or is_positive(b)
            )
        case Op("**", (_, Const(2))) | Op("ABS"):
            return or_zero and x.type.base is not Base.COMPLEX
        case Op("*", (a, b)) if a == b:
            return or_zero and x.type.base is not Base.COMPLEX
        case Op("SQRT" | "convert", (a,)) if x.type.is_differentiable:
            return is_positive(a, or_zero)
    value = constant_value(x)
    return isinstance(value, int | float) and value > 0


def _only_if(when: Expr, sign: Expr, operand: Expr) -> Partial:
    """A factor of one or zero vectorises, but would not stop an infinity in the operand."""
    return _of(sign, _switch(when, operand)) if _is_finite(operand) else Partial((sign,), when)


def _switch(when: Expr, like: Expr) -> Expr:
    match when:
        case Op(".AND.", (a, b)):  # as a branch, it would keep a loop from vectorising
            return mul(_switch(a, like), _switch(b, like))
        case Op(".NOT.", (a,)):
            return sub(_constant(1, like), _switch(a, like))
    return select(when, _constant(1, like), _constant(0, like))


def _is_finite(x: Expr) -> bool:
    """Whether its form shows it, for finite variables."""
    match x:
        case Op("/", (a, b)):
            return _is_finite(a) and is_positive(b)
        case Op("**", (a, b)):
            return _is_finite(a) and (integer_value(b) or 0) > 0
        case Op(name, args):
            return name in _FINITE and all(map(_is_finite, args))
    return True


def _over(size: Expr, above: Expr = ONE) -> Expr:
    """A quotient by a size that is never negative, or zero where the size is.

    It never divides by zero, so it neither traps nor keeps a loop from vectorising.
    """
    above = mul(_constant(1, size), above)
    if size.type.base is Base.COMPLEX:
        return select(compare(size, ".NE.", ZERO), div(above, size), ZERO)
    if is_positive(size):
        return div(above, size)
    guarded = mul(_switch(compare(size, ".GT.", ZERO), size), above)
    return div(guarded, function("MAX", size, function("TINY", _constant(1, size))))


def _gaussian(x: Expr) -> Expr:
    """The slope of ERF; 2/SQRT(pi) is spelt so that it is exact in every precision."""
    x = widened(x)
    near = function("MAX", function("MIN", x, _constant(200, x)), _constant(-200, x))
    quarter_pi = function("ATAN", _constant(1, x))
    return div(function("EXP", neg(_square(near))), function("SQRT", quarter_pi))


def _arcsine(x: Expr) -> tuple[Expr, ...]:
    below, above = sub(ONE, x), add(ONE, x)
    squares = (below, above) if x.type.base is Base.COMPLEX else (mul(below, above),)
    return tuple(_over(function("SQRT", square)) for square in squares)


def _arctangent(x: Expr) -> tuple[Expr, ...]:
    if x.type.base is Base.COMPLEX:
        return _area_tangent(mul(_imaginary_unit(x.type), x))
    scale = _scale(function("ABS", x), _constant(1, x))
    return div(scale, add(_square(scale), _square(mul(x, scale)))), scale


def _area_tangent(x: Expr) -> tuple[Expr, ...]:
    if x.type.base is Base.COMPLEX:
        return reciprocal(sub(ONE, x)), reciprocal(add(ONE, x))
    return (reciprocal(mul(sub(ONE, x), add(ONE, x))),)


def _angle(a: Expr, b: Expr, other: Expr) -> Partial:
    """Of ATAN2(A,B): `other` over the sum of their squares."""
    scale = _scale(function("ABS", a), function("ABS", b), function("TINY", _constant(1, a)))
    a, b, other = (mul(widened(side), scale) for side in (a, b, other))
    return _of(_over(add(_square(a), _square(b))), other, scale)


def _scale(*sizes: Expr) -> Expr:
    """One over the largest, to keep squares in range. It cancels, so it needs no derivative."""
    return reciprocal(Op("passive", (function("MAX", *sizes),), sizes[0].type))


def _tangent(x: Expr, y: Expr) -> Expr:
    if x.type.base is Base.COMPLEX:
        return _hyperbolic_tangent(*(mul(_imaginary_unit(x.type), z) for z in (x, y)))
    return add(ONE, _square(y))


def _hyperbolic_tangent(x: Expr, y: Expr) -> Expr:
    """Not 1-Y**2, which has no digits left where Y is near one."""
    if x.type.base is not Base.COMPLEX:
        return _square(reciprocal(function("COSH", widened(x))))
    side = _sign(convert(x, real_of(x.type)))  # one over an infinite complex COSH is a NaN
    decay = function("EXP", mul(mul(number(-2), side), widened(x)))
    return mul(decay, _square(add(ONE, mul(side, y))))


def _degree(like: Expr) -> Expr:
    return div(function("ATAN", _constant(1, like)), _constant(45, like))


def _bessel(op: Op) -> Expr:
    """The slope, from the orders on either side. Fortran has no order -1."""
    order, x = op.args
    above = Op(op.name, (add(order, ONE), x), op.type)
    if constant_value(order) == 0:
        return neg(above)
    return mul(_constant(0.5, x), sub(Op(op.name, (sub(order, ONE), x), op.type), above))


def _digamma(x: Expr) -> Expr:
    """Good to double precision: reflection, ten steps of the recurrence, and Stirling's series."""
    one, half = _constant(1, x), _constant(0.5, x)
    z = function("MAX", x, sub(one, x))
    far = add(z, _constant(10, x))
    series: Expr = number(0)
    for divisor in 12, -32760 / 691, 132, -240, 252, -120, 12:
        series = div(add(_constant(1 / divisor, x), series), _square(far))
    value = sub(sub(function("LOG", far), div(half, far)), series)
    for step in range(10):
        value = sub(value, div(one, add(z, _constant(step, x))))
    pi = mul(_constant(4, x), function("ATAN", one))
    reflection = div(pi, function("TAN", mul(pi, x)))
    return sub(value, select(compare(x, ".LT.", half), reflection, number(0)))


def _sign(x: Expr) -> Expr:
    return select(compare(x, ".GE.", number(0)), _constant(1, x), _constant(-1, x))


# Functions of one argument: the argument and the value give the partial.
_UNARY: dict[str, Callable[[Expr, Expr], Partial]] = {
    "paren": lambda x, y: _of(),
    "convert": lambda x, y: _of(),
    "neg": lambda x, y: _of(MINUS),
    "ABS": lambda x, y: _of(_sign(x)),
    "SQRT": lambda x, y: _of(_constant(0.5, y), _over(y)),
    "EXP": lambda x, y: _of(y),
    "LOG": lambda x, y: _relative(reciprocal(x)),
    "LOG10": lambda x, y: _relative(reciprocal(function("LOG", _constant(10, x))), reciprocal(x)),
    "SIN": lambda x, y: _of(function("COS", x)),
    "COS": lambda x, y: _of(MINUS, function("SIN", x)),
    "TAN": lambda x, y: _of(_tangent(x, y)),
    "ASIN": lambda x, y: _of(*_arcsine(x)),
    "ACOS": lambda x, y: _of(MINUS, *_arcsine(x)),
    "ATAN": lambda x, y: _of(*_arctangent(x)),
    "SINH": lambda x, y: _of(function("COSH", x)),
    "COSH": lambda x, y: _of(function("SINH", x)),
    "TANH": lambda x, y: _of(_hyperbolic_tangent(x, y)),
    "ASINH": lambda x, y: _of(reciprocal(function("COSH", y))),
    "ACOSH": lambda x, y: _of(_over(function("SINH", y))),
    "ATANH": lambda x, y: _of(*_area_tangent(x)),
    "SIND": lambda x, y: _of(_degree(x), function("COSD", x)),
    "COSD": lambda x, y: _of(MINUS, _degree(x), function("SIND", x)),
    "TAND": lambda x, y: _of(_degree(x), _tangent(x, y)),
    "ASIND": lambda x, y: _of(reciprocal(_degree(x)), *_arcsine(x)),
    "ACOSD": lambda x, y: _of(MINUS, reciprocal(_degree(x)), *_arcsine(x)),
    "ATAND": lambda x, y: _of(reciprocal(_degree(x)), *_arctangent(x)),
    "GAMMA": lambda x, y: _of(y, _digamma(x)),
    "LOG_GAMMA": lambda x, y: _of(_digamma(x)),
    "ERF": lambda x, y: _of(_gaussian(x)),
    "ERFC": lambda x, y: _of(MINUS, _gaussian(x)),
}


def _imaginary_unit(like: Type) -> Expr:
    return Const(1j, complex_of(like))


def partial(
    op: Op, index: int, *, is_divisor: bool = False, is_derived_again: bool = False
) -> Partial | None:
    """None if the operation has no rule.

    For a real function of a complex argument, the derivative is the real part of the product.
    The program itself needs a divisor not to be zero, which spares a test.
    """
    if op.args[0].type.base is Base.COMPLEX and op.name in ("ABS", "AIMAG"):
        z = op.args[0]
        if op.name == "AIMAG":
            return _of(MINUS, _imaginary_unit(z.type))
        return _of(_over(op, widened(function("CONJG", z))))
    if op.name == "SQRT" and is_divisor:
        return _of(_constant(0.5, op), reciprocal(op))
    if op.name in _UNARY:
        return _UNARY[op.name](bare(op.args[0]), op)
    if op.name == "**":
        return _in_base(op, is_derived_again) if index == 0 else _in_exponent(op)
    if op.name in ("MAX", "MIN"):
        return _only_if(_is_chosen(op, index), ONE, op.args[index])
    if op.name == "guarded":
        outer, inner = op.args[:index], op.args[index + 1 :]
        return (
            _of(*outer, product(inner[:-1], inner[-1], is_guarded=True)) if inner else _of(*outer)
        )
    return _binary(op, index) if len(op.args) > 1 else None


def _binary(op: Op, index: int) -> Partial | None:
    is_first = index == 0
    # Converted first, so that X/3. is not given the slope 1/3. in single precision.
    a, b = (convert(bare(arg), op.type) for arg in op.args[:2])
    match op.name:
        case "+" | "NEAREST" | "unchanged":
            return _of()
        case "BESSEL_JN" | "BESSEL_YN":
            return _of(_bessel(op))
        case "-":
            return _of(ONE if is_first else MINUS)
        case "*":
            return _of(b if is_first else a)
        case "/" if constant_value(b, roughly=True) == 0:  # the compiler would refuse 1/0
            return _of(ZERO)
        case "/":  # one division serves every partial
            return _of(reciprocal(b)) if is_first else _relative(op, MINUS, reciprocal(b))
        case "ATAN2":
            return _angle(a, b, b if is_first else neg(a))
        case "HYPOT":
            return _of(_over(op, widened(a if is_first else b)))
        case "MOD" | "MODULO":
            return _of(ONE if is_first else div(widened(sub(op, a)), b))
        case "SIGN":
            return _of(_sign(a), function("SIGN", _constant(1, a), b))
        case "DIM":
            return _only_if(compare(a, ".GE.", b), ONE if is_first else MINUS, op.args[index])
        case "MERGE":
            return Partial((), op.args[2] if is_first else negation(op.args[2]))
        case "SCALE":
            half = div(op.args[1], TWO)
            halves = half, sub(op.args[1], half)
            return _of(*(function("SCALE", _constant(1, a), part) for part in halves))
        case "CMPLX":
            return _of(ONE if is_first else _imaginary_unit(op.type))
    return None


def _in_exponent(op: Op) -> Partial:
    base = convert(bare(op.args[0]), op.type)
    fixed = constant_value(base, roughly=True)
    is_negative = op.type.base is Base.REAL and isinstance(fixed, int | float) and fixed < 0
    if fixed == 0 or is_negative:
        return _of(ZERO)  # the compiler would refuse its logarithm
    if op.type.base is Base.COMPLEX:
        return Partial((op, function("LOG", base)), compare(base, ".NE.", ZERO))
    if not is_positive(base):  # where it has no logarithm, it counts as one
        base = function("MAX", base, _switch(compare(base, ".LE.", ZERO), op))
    return _of(op, function("LOG", base))


def _in_base(op: Op, is_derived_again: bool) -> Partial:
    """X**(P-1) lies between 1/X and the value if P is positive, and can be out of range if not."""
    base, exponent = convert(bare(op.args[0]), op.type), bare(op.args[1])
    known = constant_value(exponent)
    if isinstance(known, int | float) and known % 1 == 0 and abs(known) < 2**24:
        exponent = number(known)
    times = convert(exponent, op.type)
    if exponent.type.base is Base.INTEGER:
        if (whole := integer_value(exponent)) is None:
            lower = power(base, sub(exponent, select(compare(exponent, ".GT.", ZERO), ONE, ZERO)))
            return _of(lower, div(times, select(compare(exponent, ".LT.", ZERO), base, ONE)))
        if whole < 0:
            return _relative(op, times, reciprocal(base))
        return _of(times, power(base, number(max(whole - 1, 0))))
    # The value over the base spares a second power.
    value, divisor = (op, base) if is_positive(base) else _at_zero(op, base, is_derived_again)
    rough = constant_value(exponent, roughly=True)
    if isinstance(rough, int | float) and rough > 0:
        return _of(times, div(value, divisor))
    return _relative(value, div(times, divisor))


def _at_zero(op: Op, base: Expr, is_derived_again: bool) -> tuple[Expr, Expr]:
    """In place of a power and its base, two whose quotient is also right where the base is zero."""
    exponent, is_zero = bare(op.args[1]), compare(base, ".EQ.", ZERO)
    if constant_value(exponent) is not None:  # and it is no whole number
        return op, add(base, _switch(is_zero, op))
    if is_derived_again:  # only a whole exponent has a derivative there, of some order
        whole = convert(exponent, INTEGER)
        lower = power(base, function("MAX", sub(whole, ONE), ZERO))
        limit = select(compare(exponent, ".EQ.", whole), lower, ZERO)
        return select(is_zero, limit, op), select(is_zero, ONE, base)
    is_linear = _switch(compare(exponent, ".EQ.", ONE), op)
    return add(op, mul(_switch(is_zero, op), is_linear)), add(base, _switch(is_zero, op))


def _is_chosen(op: Op, index: int) -> Expr:
    """At a tie, MAX follows its first argument and MIN its last."""
    args = [convert(bare(arg), op.type) for arg in op.args]

    def best(group: list[Expr]) -> Expr:
        return group[0] if len(group) == 1 else function(op.name, *group)

    relation = ".GE." if op.name == "MAX" else ".LT."
    tests = []
    if index > 0:
        tests.append(negation(compare(best(args[:index]), relation, args[index])))
    if index < len(args) - 1:
        tests.append(compare(args[index], relation, best(args[index + 1 :])))
    return tests[0] if len(tests) == 1 else Op(".AND.", tuple(tests), LOGICAL)
