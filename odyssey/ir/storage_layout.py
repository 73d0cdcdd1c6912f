"""Where the variables of COMMON and EQUIVALENCE lie, as gfortran lays them out."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from odyssey.diagnostics import SourceError
from odyssey.ir.build import ONE, number, temporary
from odyssey.ir.constants import element_count, integer_value
from odyssey.ir.expressions import Component, Expr, Maker, Range, Ref, Symbol
from odyssey.ir.names import GlobalName
from odyssey.ir.statements import BlockData, Common, Routine
from odyssey.ir.traverse import map_operands
from odyssey.ir.types import BYTE, Base, Type

Area = GlobalName | Symbol  # a COMMON block, or a local EQUIVALENCE class by one of its members


class Place(NamedTuple):
    """A range of bytes of shared storage. Equal places are the same storage in any routine."""

    area: Area
    start: int
    end: int

    @property
    def is_common(self) -> bool:
        return type(self.area) is not Symbol

    def overlaps(self, other: "Place") -> bool:
        return self.area == other.area and self.start < other.end and other.start < self.end


def byte_offset(ref: Ref) -> int | None:
    """How far into its variable a reference with constant subscripts starts."""
    offset, stride = 0, ref.type.size
    for subscript, bounds in zip(ref.subscripts, ref.symbol.shape, strict=False):
        index, lower = integer_value(subscript), integer_value(bounds.lower)
        if index is None or lower is None or stride < 0:
            return None
        offset += (index - lower) * stride
        upper = integer_value(bounds.upper)
        stride = -1 if upper is None else stride * (upper - lower + 1)
    if any(type(step) is Component for step in ref.path):
        return None
    first = integer_value(ref.substring.lower) if ref.substring else 1
    return None if first is None else offset + first - 1


def layout(unit: Routine | BlockData) -> Mapping[Symbol, Place]:
    return _layout(unit.commons, unit.equivalences)


@lru_cache(512)  # most passes leave a routine's declarations as they are
def _layout(
    commons: tuple[Common, ...], equivalences: tuple[tuple[Ref, ...], ...]
) -> Mapping[Symbol, Place]:
    groups: dict[Symbol, list[tuple[Ref, ...]]] = {}
    for group in equivalences:
        for ref in group:
            groups.setdefault(ref.symbol, []).append(group)
    places: dict[Symbol, Place] = {}

    def class_of(first: Symbol) -> dict[Symbol, int]:
        """The variables that are equivalenced to it, and how far after it each starts."""
        starts, pending = {first: 0}, [first]
        for symbol in pending:
            for group in groups.get(symbol, ()):
                anchor = next(ref for ref in group if ref.symbol is symbol)
                for ref in (ref for ref in group if ref.symbol not in starts):
                    starts[ref.symbol] = starts[symbol] + _start(anchor) - _start(ref)
                    pending.append(ref.symbol)
        return starts

    def put(starts: dict[Symbol, int], area: Area, offset: int) -> None:
        for symbol, start in starts.items():
            places.setdefault(symbol, Place(area, offset + start, offset + start + _size(symbol)))

    for common in commons:
        offset = 0
        for member in common.members:
            if member in groups:
                starts = class_of(member)
                put(starts, common.name, offset + _padding(starts, offset, common.alignment))
            else:
                offset += -offset % _alignment(member, common.alignment)
                places[member] = Place(common.name, offset, offset + _size(member))
            offset = places[member].end
    for symbol in groups:
        if symbol not in places:
            put(class_of(symbol), symbol, 0)
    return places


def alignment_of(type: Type) -> int:
    if type.base is Base.CHARACTER:
        return 1
    return type.size // (2 if type.base is Base.COMPLEX else 1)


def _alignment(symbol: Symbol, most: int | None) -> int:
    return min(alignment_of(symbol.type), most) if most else alignment_of(symbol.type)


def _padding(starts: dict[Symbol, int], offset: int, most: int | None) -> int:
    """gfortran pads for each misaligned variable, even if that for another has aligned it."""
    padding = 0
    for symbol in sorted(starts, key=lambda s: (starts[s], len(starts) > 1 and _size(s))):
        alignment = _alignment(symbol, most)
        if (offset + starts[symbol]) % alignment:
            padding += alignment - (offset + starts[symbol] + padding) % alignment
    return padding


def _size(symbol: Symbol) -> int:
    count = element_count(symbol) or element_count(_with_nominal_bounds(symbol))
    if count is None:
        message = f"the size of {symbol.name}, which shares storage, is not a known constant"
        raise SourceError("unsupported", message, symbol.position)
    return count * symbol.type.size


def _with_nominal_bounds(symbol: Symbol) -> Symbol:
    """Any value will do for MPI_STATUS_SIZE and its like, in a block that is declared alike."""

    def nominal(expr: Expr) -> Expr:
        if type(expr) is not Ref:
            return map_operands(expr, nominal)
        value = expr.symbol.value
        return nominal(value) if value else number(8) if expr.symbol.origin is Maker.MPI else expr

    return replace(symbol, shape=tuple(map_operands(bounds, nominal) for bounds in symbol.shape))


def _start(ref: Ref) -> int:
    offset = byte_offset(ref)
    if offset is None:
        message = f"the subscripts of {ref.symbol.name} in EQUIVALENCE are not known constants"
        raise SourceError("unsupported", message, ref.symbol.position)
    return offset


def padded(common: Common, places: Mapping[Symbol, Place]) -> Common:
    """With its gaps filled, so that it lies the same whatever is equivalenced to it."""
    members, end = [], 0
    for member in common.members:
        if gap := places[member].start - end:
            members.append(temporary("GAP", BYTE, (Range(ONE, number(gap)),)).symbol)
        members.append(member)
        end = places[member].end
    return replace(common, members=tuple(members))


def overlaid(routine: Routine, anchor: Symbol, type: Type, end: int) -> tuple[Routine, Symbol]:
    """The routine with a new array over shared storage, from a variable on to byte `end`."""
    places = layout(routine)
    place = places[anchor]
    if any(common.is_threadprivate and common.name == place.area for common in routine.commons):
        message = f"{anchor.name} is THREADPRIVATE, and must be one array with what lies after it"
        advice = "Stay within its bounds, and do not pass it to a routine that has its block."
        raise SourceError("unsupported", message, anchor.position or routine.position, advice)
    count = number(max(1, (end - place.start) // type.size))
    flat = temporary(f"{anchor.name}_ALL", type, (Range(ONE, count),))
    commons = tuple(padded(c, places) if c.name == place.area else c for c in routine.commons)
    equivalences = (*routine.equivalences, (Ref(anchor), flat))
    return replace(routine, commons=commons, equivalences=equivalences), flat.symbol
