"""The values of constant expressions."""

import math
import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from odyssey.ir.expressions import Const, Expr, Op, Ref, Symbol
from odyssey.ir.types import Base

Value = int | float | complex | bool | str


_EXACT = (Base.INTEGER, Base.LOGICAL)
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
    "MERGE": lambda chosen, otherwise, condition: chosen if condition else otherwise,
    "MOD": lambda left, right: left - _quotient(left, right) // 1 * right,
    "ISHFT": lambda bits, shift: bits << shift if bits >= 0 <= shift < _WIDEST else None,
}


def constant_value(expr: Expr, roughly: bool = False) -> Value | None:
    """The value of a literal or PARAMETER, or of integer or logical arithmetic on them.

    Real arithmetic is left to the compiler, whose rounding is the one that counts, unless it is
    enough to know the value `roughly`.
    """
    if type(expr) is Const:
        return None if expr.type.base is Base.TYPELESS else expr.value
    if type(expr) is Ref and expr.symbol.value and not (expr.subscripts or expr.path):
        return _of_parameter(expr.symbol, roughly)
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


@lru_cache(1 << 14)  # each may use the last twice, which would double the work at every step
def _of_parameter(symbol: Symbol, roughly: bool) -> Value | None:
    assert symbol.value
    given, own = symbol.value.type.base, symbol.type.base
    is_kept = given is own or (roughly and given < own)
    return constant_value(symbol.value, roughly) if is_kept else None


def integer_value(expr: Expr | None) -> int | None:
    if type(expr) is Ref and not (expr.subscripts or expr.path):  # the commonest case
        value = expr.symbol.value and _of_parameter(expr.symbol, False)
    else:
        value = expr and constant_value(expr)
    return value if type(value) is int else None


@lru_cache(1 << 16)  # every pass over a routine with large COMMON blocks asks again
def element_count(symbol: Symbol) -> int | None:
    """How many elements a variable has, where its bounds are constant."""
    count = 1
    for bounds in symbol.shape:
        lower, upper = integer_value(bounds.lower), integer_value(bounds.upper)
        if lower is None or upper is None:
            return None
        count *= max(0, upper - lower + 1)
    return count
