"""The types that gfortran gives to declarations and literals."""

import math
import re
import struct
from functools import cache, lru_cache

from odyssey.frontend.options import GFORTRAN, Dialect
from odyssey.frontend.syntax.nodes import invalid
from odyssey.ir import LONG, TYPELESS, Base, Const, Expr, Op, Type
from odyssey.ir.types import BYTE, character, complex_of, promoted

_KINDS = {
    Base.INTEGER: (1, 2, 4, 8, 16),
    Base.LOGICAL: (1, 2, 4, 8, 16),
    Base.REAL: (4, 8, 10, 16),
    Base.COMPLEX: (4, 8, 10, 16),
    Base.CHARACTER: (1,),
}
_ESCAPED = dict(zip("abfnrtv0\\", "\a\b\f\n\r\t\v\0\\", strict=True))
_ESCAPE = re.compile(r"\\(?:([abfnrtv0\\])|(?:x|u00|U000000)([0-9A-Fa-f]{2}))")


@cache
def default_type(keyword: str, dialect: Dialect) -> Type:
    if keyword == "BYTE":
        return BYTE
    if keyword == "CHARACTER":
        return character(1)
    base, kind = {
        "INTEGER": (Base.INTEGER, dialect.integer),
        "LOGICAL": (Base.LOGICAL, dialect.integer),
        "REAL": (Base.REAL, dialect.real),
        "COMPLEX": (Base.COMPLEX, dialect.real),
        "DOUBLE PRECISION": (Base.REAL, dialect.double),
        "DOUBLE COMPLEX": (Base.COMPLEX, dialect.double),
    }[keyword]
    return Type(base, kind, keyword)


@cache
def of_kind(base: Base, kind: float, dialect: Dialect = GFORTRAN) -> Type:
    """It is spelt with the kind that was asked for, though a flag may give it another."""
    if kind not in _KINDS[base]:
        raise invalid(f"{base.name} has no kind {kind}")
    if base is Base.CHARACTER:
        return character(1)
    spelling = f"{base.name}*{int(kind) * (2 if base is Base.COMPLEX else 1)}"
    if base in (Base.REAL, Base.COMPLEX):
        return Type(base, {4: dialect.real4, 8: dialect.real8}.get(int(kind), int(kind)), spelling)
    if base is Base.INTEGER and kind == 4:
        kind = dialect.integer4
    return Type(base, int(kind), spelling, is_below_default=kind == 4 < dialect.integer)


@lru_cache(maxsize=1 << 12)
def number(text: str, kind: int | None, dialect: Dialect) -> Const:
    """An unsigned literal, given its digits and the value of its `_KIND`, if it has one."""
    spelled = f"{text}_{kind}" if kind else text
    if text.isdecimal():
        if len(digits := text.lstrip("0") or "0") > 39:
            raise invalid("an integer is too large for its type")
        type = default_type("INTEGER", dialect)
        if kind:
            type = of_kind(Base.INTEGER, kind, dialect)
        elif type.kind == 4 and int(digits) > 2**31:
            type = LONG
        if int(digits) > 2 ** (8 * type.kind - 1):
            raise invalid(f"{text} is too large for {type.spelling}")
        return Const(int(digits), type, spelled)
    if kind or "Q" in text:
        type = of_kind(Base.REAL, kind or 16, dialect)
    else:
        type = default_type("DOUBLE PRECISION" if "D" in text else "REAL", dialect)
    value = rounded(float(re.sub("[DQ]", "E", text)), type)
    if math.isinf(value) and type.kind <= 8:
        raise invalid(f"{text} is too large for {type.spelling}")
    return Const(value, type, spelled)


def complex_number(real: Expr, imaginary: Expr, dialect: Dialect) -> Expr:
    part = promoted(real.type, imaginary.type)
    type = complex_of(part if part.base is Base.REAL else default_type("REAL", dialect))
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


def string(text: str, has_escapes: bool = False) -> Const:
    value = text[1:-1].replace(text[0] * 2, text[0])
    if has_escapes:
        value = _ESCAPE.sub(lambda found: _ESCAPED.get(found[1]) or chr(int(found[2], 16)), value)
    return Const(value, character(len(value)), text)


def hollerith(text: str) -> Const:
    """From the form `H_'xxx'`, in which lines hold them."""
    value = str(string(text.removeprefix("H_")).value)
    return typeless(f"{len(value)}H{value}")


def typeless(text: str) -> Const:
    return Const(text, TYPELESS, text)
