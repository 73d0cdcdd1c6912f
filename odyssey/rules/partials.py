"""The one table of partial derivatives.

A rule multiplies a `weight` by the partial derivative of an operation in one of its arguments.
Where a partial is infinite or undefined at a finite value, it counts as zero.
"""

from collections.abc import Callable
from dataclasses import dataclass

from odyssey.ir import Base, Const, Expr, Op, Type
from odyssey.ir.build import (
    ONE,
    TRUE,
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
from odyssey.ir.types import LOGICAL, complex_of

TWO = number(2)
_FINITE = SIMPLE - {"MERGE"} | {"SQRT", "SIN", "COS", "TANH"}


@dataclass(frozen=True)
class Partial:
    """Zero unless `when` holds. Selecting, unlike multiplying by zero, stops an infinity."""

    value: Expr
    when: Expr = TRUE


def _constant(value: float, like: Expr) -> Expr:
    return number(value, like.type)


def _square(x: Expr) -> Expr:
    return power(x, TWO)


def _is_positive(x: Expr, or_zero: bool = False) -> bool:
    """Whether its form shows it."""
    match bare(x):
        case Op("+", (a, b)):
            return all(_is_positive(term, True) for term in (a, b)) and (
                or_zero or _is_positive(a) or _is_positive(b)
            )
        case Op("**", (_, Const(2))) | Op("ABS"):
            return or_zero and x.type.base is not Base.COMPLEX
        case Op("*", (a, b)) if a == b:
            return or_zero and x.type.base is not Base.COMPLEX
        case Op("SQRT" | "convert", (a,)) if x.type.is_differentiable:
            return _is_positive(a, or_zero)
    value = constant_value(x)
    return isinstance(value, int | float) and value > 0


def _only_if(when: Expr, weight: Expr, operand: Expr) -> Partial:
    """A factor of one or zero vectorises, but would not stop an infinity in the operand."""
    if _is_finite(operand):
        return Partial(mul(_switch(when, operand), weight))
    return Partial(weight, when)


def _switch(when: Expr, like: Expr) -> Expr:
    match when:
        case Op(".AND.", (a, b)):  # as a branch, it would keep a loop from vectorising
            return mul(_switch(a, like), _switch(b, like))
        case Op(".NOT.", (a,)):
            return sub(_constant(1, like), _switch(a, like))
    return select(when, _constant(1, like), _constant(0, like))


def _is_divided(product: Expr, by: Expr) -> bool:
    match product:
        case Op("/", (a, b)):
            return b == by or _is_divided(a, by)
        case Op("*" | "neg", factors):
            return any(_is_divided(factor, by) for factor in factors)
    return False


def _is_finite(x: Expr) -> bool:
    """Whether its form shows it, for finite variables."""
    match x:
        case Op("/", (a, b)):
            return _is_finite(a) and _is_positive(b)
        case Op("**", (a, b)):
            return _is_finite(a) and (integer_value(b) or 0) > 0
        case Op(name, args):
            return name in _FINITE and all(map(_is_finite, args))
    return True


def _over(weight: Expr, size: Expr) -> Expr:
    """The weight over a size that is never negative, or zero where the size is.

    It never divides by zero, so it neither traps nor keeps a loop from vectorising.
    """
    if size.type.base is Base.COMPLEX:
        return select(compare(size, ".NE.", number(0)), div(weight, size), number(0))
    if _is_positive(size):
        return div(weight, size)
    if _is_divided(weight, size):  # so the program itself needs it to be positive
        return mul(weight, div(_constant(1, size), size))
    guarded = mul(_switch(compare(size, ".GT.", number(0)), size), weight)
    return div(guarded, function("MAX", size, function("TINY", _constant(1, size))))


def _root_of_product(a: Expr, b: Expr) -> Expr:
    return function("SQRT", mul(a, b))


def _gaussian(x: Expr) -> Expr:
    """The slope of ERF; 2/SQRT(pi) is spelt so that it is exact in every precision."""
    quarter_pi = function("ATAN", _constant(1, x))
    return div(function("EXP", neg(_square(x))), function("SQRT", quarter_pi))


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


# Functions of one argument: the weight, the argument and the value give the new weight.
_UNARY: dict[str, Callable[[Expr, Expr, Expr], Expr]] = {
    "paren": lambda w, x, y: w,
    "convert": lambda w, x, y: w,
    "neg": lambda w, x, y: neg(w),
    "ABS": lambda w, x, y: mul(w, _sign(x)),
    "SQRT": lambda w, x, y: _over(mul(w, _constant(0.5, y)), y),
    "EXP": lambda w, x, y: mul(w, y),
    "LOG": lambda w, x, y: div(w, x),
    "LOG10": lambda w, x, y: div(w, mul(x, function("LOG", _constant(10, x)))),
    "SIN": lambda w, x, y: mul(w, function("COS", x)),
    "COS": lambda w, x, y: neg(mul(w, function("SIN", x))),
    "TAN": lambda w, x, y: mul(w, add(ONE, _square(y))),
    "ASIN": lambda w, x, y: _over(w, _root_of_product(sub(ONE, x), add(ONE, x))),
    "ACOS": lambda w, x, y: neg(_over(w, _root_of_product(sub(ONE, x), add(ONE, x)))),
    "ATAN": lambda w, x, y: div(w, add(ONE, _square(x))),
    "SINH": lambda w, x, y: mul(w, function("COSH", x)),
    "COSH": lambda w, x, y: mul(w, function("SINH", x)),
    "TANH": lambda w, x, y: mul(w, sub(ONE, _square(y))),
    "ASINH": lambda w, x, y: div(w, function("COSH", y)),
    "ACOSH": lambda w, x, y: _over(w, function("SINH", y)),
    "ATANH": lambda w, x, y: div(w, mul(sub(ONE, x), add(ONE, x))),
    "SIND": lambda w, x, y: mul(mul(w, _degree(x)), function("COSD", x)),
    "COSD": lambda w, x, y: neg(mul(mul(w, _degree(x)), function("SIND", x))),
    "TAND": lambda w, x, y: _UNARY["TAN"](mul(w, _degree(x)), x, y),
    "ASIND": lambda w, x, y: _UNARY["ASIN"](div(w, _degree(x)), x, y),
    "ACOSD": lambda w, x, y: _UNARY["ACOS"](div(w, _degree(x)), x, y),
    "ATAND": lambda w, x, y: _UNARY["ATAN"](div(w, _degree(x)), x, y),
    "GAMMA": lambda w, x, y: mul(mul(w, y), _digamma(x)),
    "LOG_GAMMA": lambda w, x, y: mul(w, _digamma(x)),
    "ERF": lambda w, x, y: mul(w, _gaussian(x)),
    "ERFC": lambda w, x, y: neg(mul(w, _gaussian(x))),
}


def _imaginary_unit(like: Type) -> Expr:
    return Const(1j, complex_of(like))


def partial(op: Op, index: int, weight: Expr) -> Partial | None:
    """None if the operation has no rule.

    For a real function of a complex argument, the derivative is the real part of the product.
    """
    is_first = index == 0
    if op.args[0].type.base is Base.COMPLEX and op.name in ("ABS", "AIMAG"):
        z = op.args[0]
        if op.name == "AIMAG":
            return Partial(neg(mul(weight, _imaginary_unit(z.type))))
        return Partial(mul(_over(weight, op), function("CONJG", z)))
    if op.name in _UNARY:
        return Partial(_UNARY[op.name](weight, bare(op.args[0]), op))
    if op.name == "**":
        return _power_partial(op, is_first, weight)
    if op.name in ("MAX", "MIN"):
        return _only_if(_is_chosen(op, index), weight, op.args[index])
    if len(op.args) < 2:
        return None
    # Converted first, so that X/3. is not given the slope 1/3. in single precision.
    a, b = (convert(bare(arg), op.type) for arg in op.args[:2])
    match op.name:
        case "+" | "NEAREST" | "unchanged":
            return Partial(weight)
        case "BESSEL_JN" | "BESSEL_YN":
            return Partial(mul(weight, _bessel(op)))
        case "-":
            return Partial(weight if is_first else neg(weight))
        case "*":
            return Partial(mul(weight, b if is_first else a))
        case "/" if constant_value(b, roughly=True) == 0:  # the compiler would refuse 1/0
            return Partial(_constant(0, op))
        case "/":
            scaled = mul(weight, div(_constant(1, b), b))  # one division serves every partial
            return Partial(scaled if is_first else neg(mul(scaled, op)))
        case "ATAN2":
            scaled = _over(weight, add(_square(a), _square(b)))
            return Partial(mul(scaled, b if is_first else neg(a)))
        case "HYPOT":
            return Partial(mul(_over(weight, op), a if is_first else b))
        case "MOD" | "MODULO":
            return Partial(weight if is_first else mul(weight, div(sub(op, a), b)))
        case "SIGN":
            return Partial(mul(mul(weight, _sign(a)), function("SIGN", _constant(1, a), b)))
        case "DIM":
            return _only_if(
                compare(a, ".GE.", b), weight if is_first else neg(weight), op.args[index]
            )
        case "MERGE":
            return Partial(weight, op.args[2] if is_first else negation(op.args[2]))
        case "SCALE":
            return Partial(mul(weight, function("SCALE", _constant(1, a), op.args[1])))
        case "CMPLX":
            return Partial(weight if is_first else mul(weight, _imaginary_unit(op.type)))
    return None


def _power_partial(op: Op, in_base: bool, weight: Expr) -> Partial:
    base, exponent = convert(bare(op.args[0]), op.type), bare(op.args[1])
    known = constant_value(exponent)
    if isinstance(known, int | float) and known % 1 == 0 and abs(known) < 2**24:
        exponent = number(known)
    zero = number(0)
    if not in_base:
        fixed = constant_value(base, roughly=True)
        is_negative = op.type.base is Base.REAL and isinstance(fixed, int | float) and fixed < 0
        if fixed == 0 or is_negative:
            return Partial(_constant(0, op))  # the compiler would refuse its logarithm
        if op.type.base is Base.COMPLEX:
            return Partial(mul(mul(weight, op), function("LOG", base)), compare(base, ".NE.", zero))
        if not _is_positive(base):  # where it has no logarithm, it counts as one
            base = function("MAX", base, _switch(compare(base, ".LE.", zero), op))
        return Partial(mul(mul(weight, op), function("LOG", base)))
    if exponent.type.base is Base.INTEGER:
        slope = mul(mul(weight, convert(exponent, op.type)), power(base, sub(exponent, ONE)))
        return Partial(slope, TRUE if known is not None else compare(exponent, ".NE.", zero))
    # The value over the base spares a second power.
    scaled = mul(convert(exponent, op.type), op)
    if _is_positive(base):
        return Partial(mul(weight, div(scaled, base)))
    at_zero = _switch(compare(base, ".EQ.", zero), op)  # then the value, zero, is divided by one
    is_linear = _switch(compare(exponent, ".EQ.", ONE), op) if known is None else zero
    return Partial(mul(weight, add(div(scaled, add(base, at_zero)), mul(at_zero, is_linear))))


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
