"""Passive data, computed as Fortran computes it: in its own type, rounded at each step."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from odyssey.bounding.elementary import FUNCTIONS
from odyssey.bounding.interval import Array
from odyssey.diagnostics import SourceError
from odyssey.ir import Base, Op, Type
from odyssey.ir.operations import RELATIONS
from odyssey.ir.types import promoted


def unsupported(what: str) -> SourceError:
    """An error without a position; the caller of the interpreter adds that."""
    return SourceError("unsupported", f"bounds cannot be carried through {what}")


@cache
def dtype(type: Type) -> np.dtype[Any]:
    match type.base:
        case Base.LOGICAL:
            return np.dtype(bool)
        case Base.CHARACTER:
            return np.dtype(object)
        case Base.TYPELESS:
            raise unsupported("a Hollerith or BOZ constant")
        case _ if type.kind > 8:
            raise unsupported(f"the type {type.spelling}")
    return np.dtype(f"{'ifc'[type.base - Base.INTEGER]}{type.size}")


def convert(value: Array, type: Type) -> Array:
    array = np.asarray(value, object if type.base is Base.CHARACTER else None)
    if array.dtype.kind == "c" and type.base is not Base.COMPLEX:
        array = array.real
    return array.astype(dtype(type), copy=False)


def _quotient(a: Array, b: Array) -> Array:
    if a.dtype.kind != "i":
        return a / b
    if not np.all(b):
        raise SourceError("bad-run", "an integer is divided by zero")
    return (a - np.fmod(a, b)) // b


def _power(a: Array, b: Array) -> Array:
    if a.dtype.kind == "i":
        return np.where((b < 0) & (abs(a) != 1), 0, a ** abs(b))
    return a**b


def _nearest(x: Array) -> Array:
    whole = np.trunc(x)
    return whole + np.trunc(2 * (x - whole))


# The rounding functions, which are monotone and piecewise constant.
STEPS: dict[str, Callable[[Array], Array]] = {
    "AINT": np.trunc,
    "ANINT": _nearest,
    "NINT": _nearest,
    "FLOOR": np.floor,
    "CEILING": np.ceil,
}

_ON_NUMBERS: dict[str, Callable[..., Array]] = {
    **{name: entry[0] for name, entry in FUNCTIONS.items()},
    **STEPS,
    **dict.fromkeys(("paren", "convert"), lambda x: x),
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "**": _power,
    "neg": operator.neg,
    ".LT.": operator.lt,
    ".LE.": operator.le,
    ".GT.": operator.gt,
    ".GE.": operator.ge,
    ".EQ.": operator.eq,
    ".NE.": operator.ne,
    ".EQV.": operator.eq,
    ".NEQV.": operator.ne,
    **dict.fromkeys((".NOT.", "NOT"), operator.invert),
    **dict.fromkeys((".AND.", "IAND"), operator.and_),
    **dict.fromkeys((".OR.", "IOR"), operator.or_),
    "IEOR": operator.xor,
    "BTEST": lambda bits, bit: bits >> bit & 1,
    "ABS": abs,
    "AIMAG": np.imag,
    "ATAN2": np.arctan2,
    "CMPLX": lambda real, imaginary: real + 1j * imaginary,
    "CONJG": np.conj,
    "DIM": lambda a, b: np.maximum(a - b, 0),
    "EXPONENT": lambda x: np.frexp(x)[1],
    "GAMMA": np.vectorize(math.gamma, [float]),
    "HYPOT": np.hypot,
    "ISNAN": np.isnan,
    "LOG_GAMMA": np.vectorize(math.lgamma, [float]),
    "MAX": lambda *values: reduce(np.maximum, values),
    "MIN": lambda *values: reduce(np.minimum, values),
    "MERGE": lambda a, b, condition: np.where(condition, a, b),
    "MOD": np.fmod,
    "MODULO": np.mod,
    "SCALE": np.ldexp,
    "SIGN": lambda a, b: np.where(np.signbit(b), -abs(a), abs(a)),
    **dict.fromkeys(("CHAR", "ACHAR"), lambda code: chr(code.item())),
}

_ON_STRINGS: dict[str, Callable[..., object]] = {
    "paren": str,
    "//": operator.add,
    "LEN": len,
    "LEN_TRIM": lambda text: len(text.rstrip(" ")),
    "TRIM": lambda text: text.rstrip(" "),
    "INDEX": lambda text, part, back=False: (text.rfind if back else text.find)(part) + 1,
    **dict.fromkeys(("ICHAR", "IACHAR"), lambda text: ord(text[0])),
}
_LEXICAL = {"LLT": ".LT.", "LLE": ".LE.", "LGT": ".GT.", "LGE": ".GE."}

# Functions of the argument's type, not of its value.
INQUIRIES: dict[str, Callable[[Any], object]] = {
    "EPSILON": lambda kind: np.finfo(kind).eps,
    "TINY": lambda kind: np.finfo(kind).tiny,
    "HUGE": lambda kind: np.iinfo(kind).max if kind.kind == "i" else np.finfo(kind).max,
    "RADIX": lambda kind: 2,
    "DIGITS": lambda kind: 8 * kind.itemsize - 1 if kind.kind == "i" else np.finfo(kind).nmant + 1,
    "MINEXPONENT": lambda kind: np.finfo(kind).minexp + 1,
    "MAXEXPONENT": lambda kind: np.finfo(kind).maxexp,
}


def compute(op: Op, args: Sequence[Array]) -> Array:
    name = _LEXICAL.get(op.name, op.name)
    if op.args[0].type.base is Base.CHARACTER:
        strings = [arg.item() for arg in args]
        if name in RELATIONS:
            length = max(map(len, strings))
            return np.asarray(_ON_NUMBERS[name](*(text.ljust(length) for text in strings)))
        if name in _ON_STRINGS:
            return convert(_ON_STRINGS[name](*strings), op.type)
    if name not in _ON_NUMBERS:
        raise unsupported(name)
    if name in ("+", "-", "*", "/", "**", *RELATIONS) and args[0].dtype != args[1].dtype:
        common = promoted(op.args[0].type, op.args[1].type)
        args = [convert(arg, common) for arg in args]
    try:
        return convert(_ON_NUMBERS[name](*args), op.type)
    except (ValueError, OverflowError):
        raise SourceError("bad-run", f"{name} has no value for its argument") from None
