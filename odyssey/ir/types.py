"""Fortran's intrinsic types."""

from dataclasses import field
from enum import IntEnum

from odyssey.immutable import immutable


class Base(IntEnum):
    """The numeric ones are in the order in which arithmetic promotes them."""

    INTEGER = 1
    REAL = 2
    COMPLEX = 3
    LOGICAL = 4
    CHARACTER = 5
    TYPELESS = 6  # Hollerith and BOZ constants, formats, subroutines


@immutable(slots=True)
class Type:
    """`kind` is gfortran's: the bytes of a value, or of each part of a complex one.

    The spelling is kept so that compiler flags which promote types treat the original and the
    generated code alike. Our own INTEGER and LOGICAL have kind 4 here, and whatever is the default
    when compiled. Where that is 8, a user's INTEGER*4 `is_below_default`, and so differs from ours.
    """

    base: Base
    kind: int
    spelling: str = field(compare=False)
    length: int | None = None  # of a CHARACTER; None when it is assumed or not constant
    is_below_default: bool = False
    is_differentiable: bool = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "is_differentiable", self.base in (Base.REAL, Base.COMPLEX))

    @property
    def size(self) -> int:
        """Bytes of storage."""
        if self.base is Base.CHARACTER:
            return self.length or 0
        return (16 if self.kind == 10 else self.kind) * (2 if self.base is Base.COMPLEX else 1)


INTEGER = Type(Base.INTEGER, 4, "INTEGER")
BYTE = Type(Base.INTEGER, 1, "INTEGER*1")
LONG = Type(Base.INTEGER, 8, "INTEGER*8")
REAL = Type(Base.REAL, 4, "REAL")
DOUBLE = Type(Base.REAL, 8, "DOUBLE PRECISION")
LOGICAL = Type(Base.LOGICAL, 4, "LOGICAL")
TYPELESS = Type(Base.TYPELESS, 0, "")

_COMPLEX_OF = {"REAL": "COMPLEX", "DOUBLE PRECISION": "DOUBLE COMPLEX"}
_REAL_OF = {whole: part for part, whole in _COMPLEX_OF.items()}


def character(length: int | None) -> Type:
    return Type(Base.CHARACTER, 1, "CHARACTER", length)


def is_default_integer(type: Type) -> bool:
    return type == INTEGER or type.spelling == INTEGER.spelling


def complex_of(part: Type) -> Type:
    if part.base is Base.COMPLEX:
        return part
    return Type(Base.COMPLEX, part.kind, _COMPLEX_OF.get(part.spelling, f"COMPLEX*{2 * part.kind}"))


def real_of(whole: Type) -> Type:
    if whole.base is Base.REAL:
        return whole
    return Type(Base.REAL, whole.kind, _REAL_OF.get(whole.spelling, f"REAL*{whole.kind}"))


def promoted(left: Type, right: Type) -> Type:
    """The type in which arithmetic on the two is done."""
    if left.base is not right.base and Base.INTEGER in (left.base, right.base):
        return right if left.base is Base.INTEGER else left
    is_wider = right.kind > left.kind or (right.kind == left.kind and left.is_below_default)
    wider = right if is_wider else left
    return complex_of(wider) if Base.COMPLEX in (left.base, right.base) else wider
