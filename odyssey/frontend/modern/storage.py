"""Where a value lies: in named variables of the IR, in a plane, or in the user's own variable."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from odyssey.diagnostics import Position
from odyssey.frontend.modern.records import Declared, Field
from odyssey.immutable import immutable
from odyssey.ir import INTEGER, TYPELESS, Component, Expr, Maker, Op, Range, Ref, Symbol, Type
from odyssey.ir.affine import affine, as_expression
from odyssey.ir.build import ONE, ZERO, add, function, mul, number, sub
from odyssey.ir.constants import integer_value
from odyssey.ir.expressions import Plane
from odyssey.ir.names import OwnName

Subscripts = tuple[Expr, ...]
Path = tuple[Field, ...]


def simplified(index: Expr) -> Expr:
    return as_expression(affine(index))


def length_of(bounds: Range) -> Expr:
    """How many elements the bounds hold, or less than none if they are out of order."""
    return simplified(add(sub(bounds.upper or bounds.lower, bounds.lower), ONE))


def clamped(count: Expr) -> Expr:
    if (known := integer_value(count)) is not None:
        return number(max(known, 0))
    is_clamped = type(count) is Op and count.name == "MAX" and count.args[-1] == ZERO
    return count if is_clamped else function("MAX", count, ZERO)


def product(factors: Sequence[Expr]) -> Expr:
    return simplified(reduce(mul, [ONE, *factors]))


def dense_strides(bounds: Sequence[Range], slots: int = 1) -> Subscripts:
    lengths = [length_of(each) for each in bounds]
    return tuple(product([number(slots), *lengths[:k]]) for k in range(len(bounds)))


def displaced(start: Expr, at: Subscripts, bounds: Sequence[Range], strides: Subscripts) -> Expr:
    steps = zip(at, bounds, strides, strict=True)
    parts = (mul(simplified(sub(index, each.lower)), stride) for index, each, stride in steps)
    return simplified(reduce(add, parts, start))


@dataclass(eq=False)
class Region:
    """An address space, for objects that may be bound to one descriptor.

    It has a plane for each intrinsic type, and a *book* in which the allocator keeps its lists.
    """

    name: str
    block: OwnName  # of COMMON, which holds `top`
    top: Symbol
    merged: Region | None = None  # into which
    has_pointers: bool = False
    is_strided: bool = False  # some pointer into it has gaps between its elements
    is_kept: bool = False  # it holds data of a SAVE variable
    has_one_owner: bool = False  # an allocatable variable of which there is never a second copy
    planes: dict[Type | None, Symbol] = field(default_factory=dict)

    @property
    def whole(self) -> Region:
        """That which it is a part of by now."""
        return self.merged.whole if self.merged else self

    @property
    def is_one_block(self) -> bool:
        """Then it needs no allocator, and the analyses see an array that starts with its plane."""
        return self.has_one_owner and not self.whole.has_pointers

    def plane(self, type: Type) -> Symbol:
        return self._array(type, f"{self.whole.name}_HEAP", Plane(self.whole.block))

    @property
    def book(self) -> Symbol:
        whole = self.whole
        return self._array(None, f"{whole.name}_BOOK", Plane(whole.block, True, whole.is_kept))

    def _array(self, type: Type | None, name: str, purpose: Plane) -> Symbol:
        planes = self.whole.planes
        if type not in planes or planes[type].origin != purpose:
            planes[type] = Symbol(name, type or INTEGER, (Range(ZERO, None),), origin=purpose)
        return planes[type]


@dataclass(eq=False)
class Root:
    """A variable, as one symbol for each path to a component of intrinsic type."""

    name: str
    shape: tuple[Range, ...]
    on_creation: Callable[[Symbol, Path], None]
    key: Hashable = None  # its declaration, if it may move to a plane
    declared: Declared | None = None
    position: Position | None = None
    length: Expr | None = None
    lowers: Subscripts = ()  # of its shape, as statements know them
    is_global: bool = False
    symbols: dict[Path, Symbol] = field(default_factory=dict)

    def symbol(self, path: Path, type: Type) -> Symbol:
        if path not in self.symbols:
            name = "%".join([self.name, *(part.name for part in path)])
            shape = (*(bounds for part in reversed(path) for bounds in part.bounds), *self.shape)
            origin = Maker.USER if self.declared else Maker.ODYSSEY
            self.symbols[path] = made = Symbol(
                name, type, shape, position=self.position, origin=origin, length=self.length
            )
            self.on_creation(made, path)
        return self.symbols[path]


@immutable()
class Named:
    root: Root
    subscripts: Subscripts = ()  # the innermost component's come first
    path: Path = ()

    def part(self, field: Field, subscripts: Subscripts = ()) -> Named:
        return Named(self.root, subscripts + self.subscripts, (*self.path, field))

    def ref(self, type: Type) -> Ref:
        return Ref(self.root.symbol(self.path, type), self.subscripts)

    def start(self, type: Type) -> Ref:
        """As an actual argument that starts a sequence."""
        inner = (bounds.lower for part in reversed(self.path) for bounds in part.bounds)
        lowers = (*inner, *self.root.lowers)
        is_first = [*map(affine, lowers)] == [*map(affine, self.subscripts)]
        return Ref(self.ref(type).symbol) if is_first else self.ref(type)


@immutable()
class InPlane:
    region: Region
    address: Expr
    owner: Hashable = None  # the allocatable that it is a part of, if that is known

    def part(self, field: Field, subscripts: Subscripts = ()) -> InPlane:
        subscripts = subscripts or tuple(bounds.lower for bounds in field.bounds)
        start, strides = add(self.address, number(field.offset)), dense_strides(field.bounds)
        strides = tuple(mul(number(field.slots), stride) for stride in strides)
        return replace(self, address=displaced(start, subscripts, field.bounds, strides))

    def ref(self, type: Type) -> Ref:
        return Ref(self.region.plane(type), (self.address,))

    def start(self, type: Type) -> Ref:
        return self.ref(type)


@immutable()
class Outside:
    """In the caller's own variable, which only the derived head's outer routine can name."""

    designator: Ref

    def part(self, field: Field, subscripts: Subscripts = ()) -> Outside:
        type = field.declared.type if field.declared else None
        name = Symbol(field.name, type if isinstance(type, Type) else TYPELESS)
        path = (*self.designator.path, Component(name, subscripts))
        return Outside(replace(self.designator, path=path))

    def element(self, subscripts: Subscripts) -> Outside:
        *before, last = self.designator.path or (None,)
        if not isinstance(last, Component):
            return Outside(replace(self.designator, subscripts=subscripts))
        path = (*filter(None, before), replace(last, subscripts=subscripts))
        return Outside(replace(self.designator, path=path))

    def ref(self, type: Type) -> Ref:
        return self.designator

    def start(self, type: Type) -> Ref:
        return self.designator


Cell = Named | InPlane | Outside
