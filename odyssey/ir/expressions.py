"""Symbols and expressions. Symbols are equal by identity, expressions by structure."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto

from odyssey.diagnostics import Position
from odyssey.ir.types import INTEGER, TYPELESS, Type


class Role(Enum):
    VARIABLE = auto()
    TEMPORARY = auto()  # a variable of ours: it gives way when names clash
    CONSTANT = auto()  # a PARAMETER
    PROCEDURE = auto()  # external, or a dummy procedure
    INTRINSIC = auto()  # passed as an argument, under its specific name
    VIEW = auto()  # an array whose bounds and storage come from the tape


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Symbol:
    """A named thing. Its routine says whether it is a dummy and with what it shares storage.

    The name is upper case, and for all but external procedures only a wish: the emitter makes
    names unique, so a pass may create symbols, or move them between routines, freely.
    """

    name: str
    type: Type
    shape: tuple[Range, ...] = ()
    role: Role = Role.VARIABLE
    value: Expr | None = None  # of a constant
    position: Position | None = None
    is_derivative: bool = False  # then the arithmetic on it is ours, and may be reordered

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Const:
    """A literal. `text` is the user's spelling, and is empty for a constant of ours.

    The value of a real literal is rounded to its type. A typeless one has only its text.
    """

    value: int | float | complex | bool | str
    type: Type
    text: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Ref:
    """A symbol and an access path. With no subscripts, an array is meant whole."""

    symbol: Symbol
    subscripts: tuple[Expr, ...] = ()
    substring: Range | None = None

    @property
    def type(self) -> Type:
        return self.symbol.type


@dataclass(frozen=True, slots=True)
class Op:
    """An operator or intrinsic function, under its generic name in `operations.py`."""

    name: str
    args: tuple[Expr, ...]
    type: Type
    _hash: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # Partial derivatives share subtrees; hashing them anew would take quadratic time.
        object.__setattr__(self, "_hash", hash((self.name, self.args)))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[object, ...]:
        return Op, (self.name, self.args, self.type)  # a hash does not outlive its process


@dataclass(frozen=True, slots=True)
class Range:
    """Array bounds, a substring, or a section. No upper bound means `*`, or "to the end"."""

    lower: Expr
    upper: Expr | None
    type = INTEGER


@dataclass(frozen=True, slots=True)
class ImpliedDo:
    """In I/O lists and DATA statements."""

    items: tuple[Expr, ...]
    counter: Ref
    start: Expr
    stop: Expr
    step: Expr
    type = TYPELESS


@dataclass(frozen=True, slots=True)
class Apply:
    """A function reference inside an implied DO. Any other is a `Call` statement."""

    function: Symbol
    args: tuple[Expr, ...]

    @property
    def type(self) -> Type:
        return self.function.type


@dataclass(frozen=True, slots=True)
class Format:
    """A FORMAT statement's list, parentheses included; or `*` as a format or a unit."""

    text: str
    type = TYPELESS


@dataclass(frozen=True, slots=True)
class Namelist:
    name: str
    members: tuple[Ref, ...]
    type = TYPELESS


Expr = Const | Ref | Op | Range | ImpliedDo | Apply | Format | Namelist
