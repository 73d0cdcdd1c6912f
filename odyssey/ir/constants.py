"""The values of constant expressions."""

import math
import operator
import struct
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any

from odyssey.ir.expressions import Const, Expr, Op, Range, Ref, Symbol
from odyssey.ir.types import Base

Value = int | float | complex | bool | str


_EXACT = (Base.INTEGER, Base.LOGICAL)
_FORMATS = {4: "<f", 8: "<d"}  # of `struct`, for each kind of real
_LARGEST = {4: 3.4e38, 8: 1.79e308}
_ELEMENTARY = (
    *("SQRT", "EXP", "LOG", "LOG10", "SIN", "COS", "TAN", "ASIN", "ACOS", "ATAN", "ATAN2"),
    *("SINH", "COSH", "TANH", "ASINH", "ACOSH", "ATANH", "GAMMA", "ERF", "ERFC", "HYPOT"),
)
_LONGEST_TEXT = 10_000
_WIDEST = 128  # bits; what overflows every kind of integer has no value


def _quotient(left: Any, right: Any) -> Any:
    if isinstance(left, int) and isinstance(right, int):
        return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
    return left / right


def _power(base: Any, exponent: Any) -> Any:
    return base**exponent if abs(exponent) <= 1024 else math.pow(base, exponent)


_EVALUATE: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "**": _power,
    "neg": operator.neg,
    "paren": lambda value: value,
    "convert": lambda value: value,
    ".LT.": operator.lt,
    ".LE.": operator.le,
    ".GT.": operator.gt,
    ".GE.": operator.ge,
    ".EQ.": operator.eq,
    ".NE.": operator.ne,
    ".NOT.": operator.not_,
    ".AND.": operator.and_,
    ".OR.": operator.or_,
    "ABS": abs,
    "MAX": max,
    "MIN": min,
    "MODULO": operator.mod,
    "SIGN": lambda size, sign: abs(size) * int(math.copysign(1, sign)),
    "DIM": lambda left, right: max(left - right, 0),
    "IAND": operator.and_,
    "IOR": operator.or_,
    "IEOR": operator.xor,
    "MERGE": lambda chosen, otherwise, condition: chosen if condition else otherwise,
    "MOD": lambda left, right: left - _quotient(left, right) // 1 * right,
    "ISHFT": lambda bits, shift: bits << shift if bits >= 0 <= shift < _WIDEST else None,
    **{name: getattr(math, name.lower()) for name in _ELEMENTARY},
}
_OF_REALS: dict[str, Callable[..., Any]] = {
    **{name: _EVALUATE[name] for name in ("+", "-", "*", "neg", "paren", "convert")},
    **{name: _EVALUATE[name] for name in ("ABS", "MAX", "MIN")},
    "/": operator.truediv,
    "SQRT": math.sqrt,
}
_TO_INTEGER: dict[str, Callable[[Fraction], int]] = {
    "convert": math.trunc,
    "FLOOR": math.floor,
    "CEILING": math.ceil,
    "NINT": lambda value: math.trunc(value + Fraction(-1 if value < 0 else 1, 2)),
}
_OF_TEXT: dict[str, Callable[..., int]] = {
    "ICHAR": ord,
    "IACHAR": ord,
    "LEN": len,
    "LEN_TRIM": lambda text: len(text.rstrip(" ")),
    "INDEX": lambda text, part: text.find(part) + 1,
}


def constant_value(expr: Expr, roughly: bool = False) -> Value | None:
    """The value of a literal or PARAMETER, or of integer or logical arithmetic on them.

    A real result is left to the compiler, whose rounding is the one that counts, unless it is
    enough to know the value `roughly`.
    """
    if type(expr) is Const:
        return None if expr.type.base is Base.TYPELESS else expr.value
    if type(expr) is Ref and expr.symbol.value and not (expr.subscripts or expr.path):
        return _of_parameter(expr.symbol, roughly)
    if type(expr) is Op and expr.type.base is Base.INTEGER and expr.args:
        given = expr.args[0].type.base
        if given is Base.REAL and expr.name in _TO_INTEGER and not roughly:
            return _to_integer(expr.name, expr.args[0])
        if given is Base.CHARACTER and expr.name in _OF_TEXT:
            return _of_text(expr)
    if type(expr) is not Op or expr.name not in _EVALUATE:
        return None
    is_exact = roughly or expr.name in ("neg", "paren")
    values = []
    for arg in expr.args:
        if not (is_exact or (expr.type.base in _EXACT and arg.type.base in _EXACT)):
            return None
        values.append(constant_value(arg, roughly))
        if values[-1] is None:
            return None
    try:
        result: Value | None = _EVALUATE[expr.name](*values)
    except (ArithmeticError, TypeError, ValueError):
        return None
    if type(result) is int or (type(result) is float and expr.type.base is Base.INTEGER):
        return int(result) if abs(result) < 2**_WIDEST else None
    return result


def is_undefined(op: Op) -> bool:
    """Whether its operands are constants for which it has no value, so that compilers refuse it."""
    if op.name not in _EVALUATE or any(constant_value(a, roughly=True) is None for a in op.args):
        return False
    if (value := constant_value(op, roughly=True)) is None:
        return True
    if op.type.base is Base.INTEGER:
        return type(value) is int and value.bit_length() >= 8 * op.type.size
    largest = _LARGEST.get(op.type.size, math.inf)
    return op.type.base is Base.REAL and not (
        isinstance(value, int | float) and abs(value) < largest
    )


@lru_cache(1 << 14)  # each may use the last twice, which would double the work at every step
def _of_parameter(symbol: Symbol, roughly: bool) -> Value | None:
    assert symbol.value
    given, own = symbol.value.type.base, symbol.type.base
    if (given, own) == (Base.REAL, Base.INTEGER):
        return _to_integer("convert", symbol.value)
    is_kept = given is own or (roughly and given < own)
    return constant_value(symbol.value, roughly) if is_kept else None


def _to_integer(name: str, real: Expr) -> int | None:
    """As in `PARAMETER (N = WIDTH/STEP + 0.5)`."""
    value = _rounded(real)
    return None if value is None or abs(value) >= 2**_WIDEST else _TO_INTEGER[name](value)


@lru_cache(1 << 12)
def _rounded(expr: Expr) -> Fraction | None:
    """As a compiler works it out: each operation exactly, and then rounded to its type."""
    if expr.type.base is Base.INTEGER:
        return None if (whole := integer_value(expr)) is None else Fraction(whole)
    if expr.type.base is not Base.REAL or expr.type.kind not in _FORMATS:
        return None
    try:
        exact = _exact(expr)
        return None if exact is None else _in_format(exact, expr.type.kind)
    except (ArithmeticError, ValueError):
        return None


def _exact(expr: Expr) -> Fraction | None:
    match expr:
        case Const(float(value)):
            return Fraction(value)
        case Ref(symbol, (), ()) if symbol.value:
            return _rounded(symbol.value)
        case Op("**", (base, exponent)):
            number, power = _rounded(base), integer_value(exponent)
            return None if number is None or power is None or abs(power) > 64 else number**power
        case Op(name, args) if name in _OF_REALS:
            values = [_rounded(arg) for arg in args]
            converted = [_in_format(v, expr.type.kind) for v in values if v is not None]
            return Fraction(_OF_REALS[name](*converted)) if None not in values else None
    return None


def _in_format(value: Fraction, kind: int) -> Fraction:
    return Fraction(struct.unpack(_FORMATS[kind], struct.pack(_FORMATS[kind], float(value)))[0])


def _of_text(call: Op) -> int | None:
    texts = [text_value(arg) for arg in call.args]
    try:
        return None if None in texts else _OF_TEXT[call.name](*texts)
    except TypeError:  # a further argument, or a string of the wrong length
        return None


@lru_cache(1 << 12)
def text_value(expr: Expr) -> str | None:
    length = expr.type.length
    if length is None or length > _LONGEST_TEXT:
        return None
    match expr:
        case Const(str(text)):
            return text
        case Ref(symbol, (), ()) if (
            symbol.value and (given := text_value(symbol.value)) is not None
        ):
            return given.ljust(length)[:length]
        case Op("//" | "paren", args) if None not in (parts := [*map(text_value, args)]):
            return "".join(map(str, parts))
    return None


def integer_value(expr: Expr | None) -> int | None:
    if type(expr) is Ref and not (expr.subscripts or expr.path):  # the commonest case
        value = expr.symbol.value and _of_parameter(expr.symbol, False)
    else:
        value = expr and constant_value(expr)
    return value if type(value) is int else None


@lru_cache(1 << 16)  # every pass over a routine with large COMMON blocks asks again
def element_count(symbol: Symbol) -> int | None:
    """How many elements a variable has, where its bounds are constant."""
    return _count(symbol.shape) if symbol.shape else 1


@lru_cache(1 << 8)  # arrays that are declared together are often alike
def _count(shape: tuple[Range, ...]) -> int | None:
    count = 1
    for bounds in shape:
        lower, upper = integer_value(bounds.lower), integer_value(bounds.upper)
        if lower is None or upper is None:
            return None
        count *= max(0, upper - lower + 1)
    return count
