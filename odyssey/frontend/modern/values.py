"""What an expression stands for. An array is a function from subscripts to its elements."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from odyssey.frontend.modern.records import (
    ADDRESS,
    DataType,
    Declared,
    Field,
    Record,
    element_slots,
)
from odyssey.frontend.modern.storage import (
    Cell,
    InPlane,
    Region,
    Subscripts,
    clamped,
    dense_strides,
    displaced,
    length_of,
    product,
    simplified,
)
from odyssey.frontend.syntax.scoping_units import ScopingUnit
from odyssey.immutable import immutable
from odyssey.ir import INTEGER, TYPELESS, Expr, Range, Ref, Symbol
from odyssey.ir.build import ONE, TRUE, ZERO, add, compare, number, sub

if TYPE_CHECKING:
    from odyssey.frontend.modern.names import Names


@immutable()
class Descriptor:
    """Of an allocatable or a pointer."""

    declared: Declared
    cell: Cell
    region: Region
    present: Expr = TRUE

    def __getitem__(self, field: Field) -> Ref:
        return self.cell.part(field).ref(INTEGER)

    @property
    def is_set(self) -> Expr:
        return compare(self[ADDRESS], ".GT.", ZERO)


@immutable()
class Variable:
    """A designator. `cell` takes subscripts within its `bounds`."""

    type: DataType
    bounds: tuple[Range, ...]
    cell: Callable[[Subscripts], Cell]
    tag: Expr | None = None  # its dynamic type, if it is polymorphic
    substring: Range | None = None
    is_contiguous: bool = True
    is_definable: bool = True
    has_ordered_bounds: bool = False  # no upper bound is more than one below the lower
    descriptor: Descriptor | None = None  # if it is the whole of an allocatable or a pointer
    present: Expr = TRUE

    @property
    def first(self) -> Cell:
        return self.cell(tuple(bounds.lower for bounds in self.bounds))

    def element(self, subscripts: Subscripts) -> Variable:
        cell = self.cell(subscripts)
        return replace(self, bounds=(), cell=lambda _: cell, descriptor=None, is_contiguous=True)


@immutable()
class Computed:
    """An array that is worked out element by element. `at` counts from 1."""

    type: DataType
    extents: Subscripts
    at: Callable[[Subscripts], Value]
    alike: frozenset[Subscripts] = frozenset()  # other spellings of its extents
    bounds: tuple[Range, ...] = ()  # of a named constant


@immutable()
class Table:
    """A constant array."""

    name: str
    bounds: tuple[Range, ...]
    type: DataType
    items: tuple[Expr, ...]


@immutable()
class Procedure:
    """One that has a `unit` and no `host` is external; the unit may be only an interface."""

    name: str
    unit: ScopingUnit | None = None
    host: Names | None = None
    interface: Names | None = None  # that declares the dummies of an external one
    symbol: Symbol | None = None  # of a dummy, an intrinsic, or one from a module without source


@immutable()
class ProcedurePointer:
    declared: Declared
    number: Ref  # of the procedure, or 0
    cell: Cell
    parent: Variable | None = None
    present: Expr = TRUE


class Null(NamedTuple):
    """The value of NULL()."""


Value = Expr | Variable | Computed | Procedure | ProcedurePointer | Null


def type_of(value: Value) -> DataType:
    return TYPELESS if isinstance(value, Procedure | ProcedurePointer | Null) else value.type


def extents(value: Value) -> Subscripts:
    """One may be negative, where there are no elements."""
    if isinstance(value, Variable):
        return tuple(map(length_of, value.bounds))
    return value.extents if isinstance(value, Computed) else ()


def shape(value: Value) -> Subscripts:
    is_ordered = isinstance(value, Variable) and value.has_ordered_bounds
    return extents(value) if is_ordered else tuple(map(clamped, extents(value)))


def size(value: Value) -> Expr:
    return product(shape(value))


def rank(value: Value) -> int:
    return len(value.bounds if isinstance(value, Variable) else extents(value))


def from_one(lengths: Subscripts) -> tuple[Range, ...]:
    return tuple(Range(ONE, length) for length in lengths)


def bounds_of(value: Value) -> tuple[Range, ...]:
    own = value.bounds if isinstance(value, Variable | Computed) else ()
    return own or from_one(extents(value))


def shifted(indices: Subscripts, bounds: tuple[Range, ...]) -> Subscripts:
    """The subscripts of the element that is so far along each dimension, counting from 1."""
    pairs = zip(indices, bounds, strict=True)
    return tuple(k if b.lower == ONE else simplified(add(k, sub(b.lower, ONE))) for k, b in pairs)


def counted(subscripts: Subscripts, bounds: tuple[Range, ...]) -> Subscripts:
    """The inverse of `shifted`."""
    pairs = zip(subscripts, bounds, strict=True)
    return tuple(simplified(add(sub(index, each.lower), ONE)) for index, each in pairs)


def rebased(variable: Variable, bounds: tuple[Range, ...]) -> Variable:
    """The same elements under other bounds."""

    def cell(subscripts: Subscripts) -> Cell:
        return variable.cell(shifted(counted(subscripts, bounds), variable.bounds))

    return replace(variable, bounds=bounds, cell=cell, descriptor=None)


def in_plane(
    type: DataType, bounds: tuple[Range, ...], start: InPlane, strides: Subscripts | None = None
) -> Variable:
    steps = dense_strides(bounds, element_slots(type)) if strides is None else strides

    def cell(subscripts: Subscripts) -> Cell:
        return replace(start, address=displaced(start.address, subscripts, bounds, steps))

    return Variable(type, bounds, cell, is_contiguous=strides is None or not bounds)


def strides_of(variable: Variable) -> Subscripts:
    """Of one that lies in a plane."""

    def address(steps: int, along: int) -> Expr:
        at = (add(b.lower, number(steps * (k == along))) for k, b in enumerate(variable.bounds))
        cell = variable.cell(tuple(at))
        assert isinstance(cell, InPlane)
        return cell.address

    return tuple(simplified(sub(address(1, k), address(0, k))) for k in range(rank(variable)))


def tag_of(value: Value) -> Expr:
    if isinstance(value, Variable) and value.tag:
        return value.tag
    type = type_of(value)
    return number(type.tag) if isinstance(type, Record) else ZERO
