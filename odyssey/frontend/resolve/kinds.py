"""The types that gfortran gives to declarations and literals."""

import math
import re
import struct
from functools import cache, lru_cache

from odyssey.frontend.syntax.nodes import invalid
from odyssey.ir import INTEGER, LOGICAL, LONG, TYPELESS, Base, Const, Expr, Op, Type
from odyssey.ir.types import character, complex_of, promoted

_KINDS = {
    Base.INTEGER: (1, 2, 4, 8, 16),
    Base.LOGICAL: (1, 2, 4, 8, 16),
    Base.REAL: (4, 8, 10, 16),
    Base.COMPLEX: (4, 8, 10, 16),
    Base.CHARACTER: (1,),
}


@cache
def default_type(keyword: str, real8: bool) -> Type:
    """With `real8`, kinds are those of -fdefault-real-8, which widens DOUBLE PRECISION too."""
    single = 8 if real8 else 4
    return {
        "INTEGER": INTEGER,
        "LOGICAL": LOGICAL,
        "BYTE": of_kind(Base.INTEGER, 1),
        "CHARACTER": character(1),
        "REAL": Type(Base.REAL, single, keyword),
        "COMPLEX": Type(Base.COMPLEX, single, keyword),
        "DOUBLE PRECISION": Type(Base.REAL, 2 * single, keyword),
        "DOUBLE COMPLEX": Type(Base.COMPLEX, 2 * single, keyword),
    }[keyword]


@cache
def of_kind(base: Base, kind: float) -> Type:
    if kind not in _KINDS[base]:
        raise invalid(f"{base.name} has no kind {kind}")
    if base is Base.CHARACTER:
        return character(1)
    return Type(base, int(kind), f"{base.name}*{int(kind) * (2 if base is Base.COMPLEX else 1)}")


@lru_cache(maxsize=1 << 12)
def number(text: str, kind: int | None, real8: bool) -> Const:
    """An unsigned literal, given its digits and the value of its `_KIND`, if it has one."""
    spelled = f"{text}_{kind}" if kind else text
    if text.isdecimal():
        if len(digits := text.lstrip("0") or "0") > 39:
            raise invalid("an integer is too large for its type")
        type = of_kind(Base.INTEGER, kind) if kind else INTEGER if int(digits) <= 2**31 else LONG
        if int(digits) > 2 ** (8 * type.kind - 1):
            raise invalid(f"{text} is too large for {type.spelling}")
        return Const(int(digits), type, spelled)
    if kind or "Q" in text:
        type = of_kind(Base.REAL, kind or 16)
    else:
        type = default_type("DOUBLE PRECISION" if "D" in text else "REAL", real8)
    value = rounded(float(re.sub("[DQ]", "E", text)), type)
    if math.isinf(value) and type.kind <= 8:
        raise invalid(f"{text} is too large for {type.spelling}")
    return Const(value, type, spelled)


def complex_number(real: Expr, imaginary: Expr, real8: bool) -> Expr:
    part = promoted(real.type, imaginary.type)
    type = complex_of(part if part.base is Base.REAL else default_type("REAL", real8))
    match _signed(real), _signed(imaginary):
        case (x, first), (y, second):
            return Const(complex(rounded(x, type), rounded(y, type)), type, f"({first},{second})")
    return Op("CMPLX", (real, imaginary), type)


def _signed(expr: Expr) -> tuple[float, str] | None:
    match expr:
        case Const(int(value) | float(value), _, text) if text:
            return value, text
        case Op("neg", (Const(int(value) | float(value), _, text),)) if text:
            return -value, f"-{text}"
    return None


def rounded(value: float, type: Type) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0]) if type.kind == 4 else value


def string(text: str) -> Const:
    value = text[1:-1].replace(text[0] * 2, text[0])
    return Const(value, character(len(value)), text)


def hollerith(text: str) -> Const:
    """From the form `H_'xxx'`, in which lines hold them."""
    value = str(string(text.removeprefix("H_")).value)
    return typeless(f"{len(value)}H{value}")


def typeless(text: str) -> Const:
    return Const(text, TYPELESS, text)
