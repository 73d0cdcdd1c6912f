"""Symbols and expressions. Symbols are equal by identity, expressions by structure."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import field, replace
from enum import Enum, auto

from odyssey.diagnostics import Position
from odyssey.immutable import immutable
from odyssey.ir.names import GlobalName, OwnName
from odyssey.ir.types import INTEGER, TYPELESS, Type


class Role(Enum):
    VARIABLE = auto()
    CONSTANT = auto()  # a PARAMETER
    PROCEDURE = auto()  # external, or a dummy procedure
    INTRINSIC = auto()  # a procedure that needs no source: the compiler's, or the run-time module's
    VIEW = auto()  # an array whose bounds and storage come from the tape


class Maker(Enum):
    USER = auto()
    ODYSSEY = auto()  # a pass; its symbols give way when names clash
    RUNTIME = auto()  # the run-time module
    MPI = auto()  # the MPI library, which alone knows the value of such a constant
    THREADS = auto()  # the run-time module for threads
    MESSAGES = auto()  # the run-time module for MPI
    OPENMP = auto()  # OpenMP's library


class Sync(Enum):
    """The origin of a callee that stands for an OpenMP directive. See `threads.py`."""

    PARALLEL = auto()  # until the region is outlined: its size, then its private variables
    END_PARALLEL = auto()  # only of `on_each_thread`
    BARRIER = auto()
    FENCE = auto()  # a barrier that only a backward sweep needs
    CRITICAL = auto()  # its arguments are the name, and whether it takes turns
    END_CRITICAL = auto()
    ATOMIC = auto()  # up to its end, each update of a variable is atomic
    END_ATOMIC = auto()
    TURN = auto()  # the order in which threads pass these is kept for the backward sweep
    FLUSH = auto()
    SUM = auto()  # up to its end, a critical section that only a backward sweep needs
    END_SUM = auto()


@immutable(slots=True)
class Derivative:
    """The origin of a derivative. The arithmetic on one is ours, and may be reordered."""

    primal: Symbol | None = None  # None for an intermediate result


@immutable(slots=True)
class TangentValue:
    """The origin of a tangent that is differentiated in turn, and so is an ordinary value."""

    primal: Symbol | None


@immutable(slots=True)
class CopyOf:
    """The origin of a variable that takes another's place, or holds its value."""

    original: Symbol


@immutable(slots=True)
class Plane:
    """The origin of a long array that holds what is allocated, or the allocator's book for one."""

    top: OwnName  # the COMMON block whose one integer is no less than any subscript used so far
    is_book: bool = False
    is_kept: bool = False  # some of its blocks last from one call of the head to the next


@immutable(slots=True)
class Used:
    """The origin of a name that a USE statement gives."""

    module: str
    name: str
    is_hidden: bool = False  # so it comes from the replacement for the module's file


@immutable(slots=True)
class Outer:
    """The origin of a variable of an outer routine, with what else its declaration says."""

    attributes: tuple[str, ...] = ()
    record: Symbol | None = None  # the name of its derived type
    is_class: bool = False
    is_open: bool = False  # its shape is assumed or deferred


# An `OwnName` is that of a routine of ours.
Origin = Maker | CopyOf | Derivative | TangentValue | Sync | OwnName | Plane | Used | Outer


@immutable(eq=False, slots=True)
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
    origin: Origin = Maker.USER
    length: Expr | None = None  # of a string, if it is worked out on entry; its type then has none

    @property
    def extents(self) -> tuple[Expr, ...]:
        """All that its declaration works out on entry: its bounds, and its length."""
        return (*self.shape, self.length) if self.length else self.shape

    @property
    def is_derivative(self) -> bool:
        return type(self.origin) is Derivative

    @property
    def is_temporary(self) -> bool:
        """Whether it is a variable of ours."""
        return self.role is Role.VARIABLE and self.origin is not Maker.USER

    @property
    def is_user_variable(self) -> bool:
        return self.role is Role.VARIABLE and self.origin is Maker.USER

    @property
    def global_name(self) -> GlobalName:
        """Of the routine that a procedure stands for."""
        return self.origin if type(self.origin) is OwnName else self.name

    def lineage(self) -> Iterator[Symbol]:
        """Itself, what it is a copy or a derivative of, and so on."""
        yield self
        match self.origin:
            case CopyOf(Symbol() as source) | Derivative(Symbol() as source):
                yield from source.lineage()

    def as_temporary(self) -> Symbol:
        """A new variable of ours that is like this one."""
        origin = CopyOf(self) if self.origin is Maker.USER else self.origin
        return replace(self, role=Role.VARIABLE, origin=origin)

    def __repr__(self) -> str:
        return self.name


def plane_of(symbol: Symbol) -> Plane | None:
    """For a plane, a copy of one, and the tangent of one."""
    origin = symbol.origin
    if isinstance(origin, TangentValue) and origin.primal:
        return plane_of(origin.primal)
    return origin if isinstance(origin, Plane) else None


def primal_of(symbol: Symbol) -> Symbol:
    """The variable that it is the derivative of, or else itself."""
    return (type(symbol.origin) is Derivative and symbol.origin.primal) or symbol


@immutable(slots=True)
class Const:
    """A literal. `text` is the user's spelling, and is empty for a constant of ours.

    The value of a real literal is rounded to its type. A typeless one has only its text.
    """

    value: int | float | complex | bool | str
    type: Type
    text: str = field(default="", compare=False)

    def __hash__(self) -> int:
        return hash(self.value)


@immutable(slots=True)
class Component:
    """A step into a derived type, `%FIELD(SUBSCRIPTS)`."""

    field: Symbol
    subscripts: tuple[Expr, ...] = ()


@immutable(slots=True)
class Substring:
    """A step into a string. It can only be the last."""

    bounds: Range


Step = Component | Substring


@immutable(slots=True)
class Ref:
    """A variable, its subscripts, and a path into that element.

    With no subscripts, an array is meant whole. With a path, only a part of the element is.
    """

    symbol: Symbol
    subscripts: tuple[Expr, ...] = ()
    path: tuple[Step, ...] = ()

    def __hash__(self) -> int:
        return hash((self.symbol, self.subscripts))

    @property
    def type(self) -> Type:
        for step in reversed(self.path) if self.path else ():
            if isinstance(step, Component):
                return step.field.type
        return self.symbol.type

    @property
    def substring(self) -> Range | None:
        last = self.path[-1] if self.path else None
        return last.bounds if isinstance(last, Substring) else None


@immutable(slots=True)
class Op:
    """An operator or intrinsic function, under its generic name in `operations.py`."""

    name: str
    args: tuple[Expr, ...]
    type: Type
    _hash: int = field(default=0, init=False, repr=False, compare=False)

    def __hash__(self) -> int:
        # Partial derivatives share subtrees; hashing them anew would take quadratic time.
        if not self._hash:
            object.__setattr__(self, "_hash", hash((self.name, self.args)))
        return self._hash

    def __reduce__(self) -> tuple[object, ...]:
        return Op, (self.name, self.args, self.type)  # a hash does not outlive its process


@immutable(slots=True)
class Range:
    """Array bounds, a substring, or a section. No upper bound means `*`, or "to the end"."""

    lower: Expr
    upper: Expr | None
    type = INTEGER


@immutable(slots=True)
class ImpliedDo:
    """In I/O lists and DATA statements."""

    items: tuple[Expr, ...]
    counter: Ref
    start: Expr
    stop: Expr
    step: Expr
    type = TYPELESS


@immutable(slots=True)
class Apply:
    """A function reference inside an implied DO. Any other is a `Call` statement."""

    function: Symbol
    args: tuple[Expr, ...]

    @property
    def type(self) -> Type:
        return self.function.type


@immutable(slots=True)
class Format:
    """A FORMAT statement's list, parentheses included; or `*` as a format or a unit."""

    text: str
    type = TYPELESS


@immutable(slots=True)
class Namelist:
    name: str
    members: tuple[Ref, ...]
    type = TYPELESS


Expr = Const | Ref | Op | Range | ImpliedDo | Apply | Format | Namelist
