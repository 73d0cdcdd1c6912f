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
    "MOD": lambda left, right: left - _quotient(left, right) // 1 * right,
    "ISHFT": lambda bits, shift: bits << shift if bits >= 0 <= shift else None,
}


def constant_value(expr: Expr, roughly: bool = False) -> Value | None:
    """The value of a literal or PARAMETER, or of integer or logical arithmetic on them.

    Real arithmetic is left to the compiler, whose rounding is the one that counts, unless it is
    enough to know the value `roughly`.
    """
    if type(expr) is Const:
        return None if expr.type.base is Base.TYPELESS else expr.value
    if type(expr) is Ref and (value := expr.symbol.value) and not (expr.subscripts or expr.path):
        is_widened = roughly and value.type.base < expr.type.base
        is_kept = is_widened or value.type.base is expr.type.base
        return constant_value(value, roughly) if is_kept else None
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
        result = _EVALUATE[expr.name](*values)
    except (ArithmeticError, TypeError, ValueError):
        return None
    return int(result) if type(result) is float and expr.type.base is Base.INTEGER else result


def integer_value(expr: Expr | None) -> int | None:
    if type(expr) is Ref and not (expr.subscripts or expr.path):  # the commonest case
        return None if expr.symbol.value is None else _of_parameter(expr.symbol)
    value = expr and constant_value(expr)
    return value if type(value) is int else None


@lru_cache(1 << 12)
def _of_parameter(symbol: Symbol) -> int | None:
    value = constant_value(Ref(symbol))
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
