"""Derived types, and what a declaration says of an entity."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from odyssey.diagnostics import Position, SourceError
from odyssey.frontend.syntax.nodes import Node, NodeKind
from odyssey.frontend.syntax.scoping_units import TypeDefinition
from odyssey.ir import INTEGER, Base, Range, Type
from odyssey.ir.build import extent
from odyssey.ir.constants import integer_value
from odyssey.ir.types import character

if TYPE_CHECKING:
    from odyssey.frontend.modern.names import Names

LONGEST_TEXT = 4096  # of a string whose length is known only at run time
UNLIMITED = "CLASS(*)"  # an attribute of a dummy, which takes its type from each call


@dataclass(eq=False)
class Declared:
    """A variable, dummy argument or component."""

    name: str
    type: DataType
    scope: Names
    position: Position | None = None
    bounds: tuple[Node, ...] = ()
    attributes: frozenset[str] = frozenset()
    initial: Node | None = None
    is_polymorphic: bool = False
    length: Node | None = None  # of a string, where it is neither a constant nor `*`
    interface: str | None = None  # of a procedure; empty where it has none
    passed: str | None = None  # of a procedure component, as in a `Binding`

    @property
    def rank(self) -> int:
        return len(self.bounds)

    @property
    def is_procedure(self) -> bool:
        return self.interface is not None

    @property
    def is_pointer(self) -> bool:
        return "POINTER" in self.attributes

    @property
    def is_dynamic(self) -> bool:
        """Whether it has a descriptor."""
        return "ALLOCATABLE" in self.attributes or (self.is_pointer and not self.is_procedure)

    @property
    def is_text(self) -> bool:
        """Whether it is a string that carries its length with it."""
        return self.length is not None and (self.is_dynamic or "RESULT" in self.attributes)

    @property
    def has_assumed_shape(self) -> bool:
        last = self.bounds[-1] if self.bounds and not self.is_dynamic else None
        return bool(last and last.kind is NodeKind.RANGE and last.args[1].kind is NodeKind.OMITTED)

    def as_type(self, type: DataType) -> Declared:
        """Of a CLASS(*) dummy."""
        return replace(self, type=type, is_polymorphic=isinstance(type, Record))

    @property
    def is_plain(self) -> bool:
        """Whether Fortran 77 could pass it."""
        is_special = self.is_pointer or self.is_dynamic or self.is_text or self.has_assumed_shape
        is_array_result = "RESULT" in self.attributes and self.rank
        return isinstance(self.type, Type) and not (
            is_special or is_array_result or self.attributes & {"OPTIONAL", "VALUE", UNLIMITED}
        )


@dataclass(eq=False)
class Field:
    """A component as it is stored. Each scalar takes one *slot* of a plane."""

    name: str
    offset: int
    slots: int = 1  # of one element
    bounds: tuple[Range, ...] = ()
    declared: Declared | None = None  # None in a descriptor

    @property
    def end(self) -> int:
        counts = (max(0, integer_value(extent(bounds)) or 0) for bounds in self.bounds)
        return self.offset + self.slots * prod(counts)


class Axis(NamedTuple):
    lower: Field
    upper: Field
    stride: Field


# A descriptor. An address of 0 means that nothing is allocated or associated.
ADDRESS, TAG = Field("AT", 0), Field("TYPE", 1)
LENGTH, TEXT = Field("LEN", 1), Field("TEXT", 0)
TEXT_TYPE = character(LONGEST_TEXT)


@cache
def axis(index: int) -> Axis:
    names = enumerate(("LOW", "HIGH", "STEP"), 2 + 3 * index)
    return Axis(*(Field(f"{name}{index + 1}", offset) for offset, name in names))


def descriptor_slots(rank: int) -> int:
    return 2 + 3 * rank


@dataclass(eq=False)
class Record:
    """A derived type. An extension starts with its parent's fields."""

    definition: TypeDefinition
    scope: Names
    tag: int  # stands for it as a dynamic type
    parent: Record | None = None
    fields: dict[str, Field] = field(default_factory=dict)
    extensions: list[Record] = field(default_factory=list)
    refusals: list[SourceError] = field(default_factory=list)  # of components that are left out

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def slots(self) -> int:
        return max((part.end for part in self.fields.values()), default=1)

    def is_same(self, other: Record) -> bool:
        """A SEQUENCE or BIND(C) type may be defined again, as an included file does."""
        return self is other or (bool(self._layout) and self._layout == other._layout)

    @property
    def _layout(self) -> list[object]:
        if self.definition.attributes.keys().isdisjoint({"SEQUENCE", "BIND"}):
            return []
        parts = (
            (
                d.name,
                d.type if isinstance(d.type, Type) else d.type.name,
                d.is_dynamic,
                d.rank,
                f.end,
            )
            for f, d in self.components()
        )
        return [self.name, *parts]

    def lineage(self) -> Iterator[Record]:
        yield self
        yield from self.parent.lineage() if self.parent else ()

    def family(self) -> Iterator[Record]:
        """Itself, and its extensions at any depth."""
        yield self
        for extension in self.extensions:
            yield from extension.family()

    def concrete(self) -> list[Record]:
        """The dynamic types that it can have."""
        return [r for r in self.family() if "ABSTRACT" not in r.definition.attributes]

    def components(self) -> Iterator[tuple[Field, Declared]]:
        return ((part, part.declared) for part in self.fields.values() if part.declared)


DataType = Type | Record
PROCEDURE_NUMBER = INTEGER  # what a procedure pointer holds


def element_slots(type: DataType) -> int:
    """The same for all of a hierarchy, so that any of its types can stand in an array."""
    if isinstance(type, Type):
        return 1
    *_, root = type.lineage()
    return max(record.slots for record in root.family())


def reachable(type: DataType, through_pointers: bool = False) -> list[Declared]:
    """The components of a type and of its extensions, at any depth."""
    found: list[Declared] = []
    pending = [type] if isinstance(type, Record) else []
    for record in pending:
        for _, part in (c for member in record.family() for c in member.components()):
            found += [part] * (part not in found)
            is_followed = through_pointers or not part.is_pointer
            if isinstance(part.type, Record) and part.type not in pending and is_followed:
                pending.append(part.type)
    return found


def has_base(type: DataType, *bases: Base) -> bool:
    return isinstance(type, Type) and type.base in bases
