"""Where in memory the variables of a running routine are."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np

from odyssey.analysis.storage import Cell, Location, Storage
from odyssey.bounding.concrete import dtype, unsupported
from odyssey.bounding.interval import Array
from odyssey.bounding.lanes import Sequential
from odyssey.bounding.memory import Area
from odyssey.diagnostics import SourceError
from odyssey.ir import Base, Expr, Role, Routine, Symbol
from odyssey.ir.arrays import in_declaration
from odyssey.ir.constants import element_count
from odyssey.ir.expressions import plane_of
from odyssey.ir.traverse import symbols, walk
from odyssey.ir.types import character

_PLANE = 1 << 17  # elements that can be allocated


@dataclass(frozen=True, slots=True)
class Address:
    """An element of an area, or a different one in each lane. A string adds its characters."""

    area: Area
    index: Array
    characters: range | None = None


@dataclass(frozen=True, slots=True)
class Variable:
    first: Address
    dimensions: tuple[tuple[Array, Array], ...] = ()  # the lower bound and the stride of each
    size: int = 1

    def element(self, subscripts: Sequence[Array]) -> Address:
        index = self.first.index
        for subscript, (lower, stride) in zip(subscripts, self.dimensions, strict=False):
            index = index + (subscript - lower) * stride
        index, area = np.asarray(index), self.first.area
        low, high = (index.min(), index.max()) if index.ndim else (int(index),) * 2
        if low < 0 or high >= area.size:
            raise SourceError("bad-run", f"a subscript is outside the array {area.name}")
        return Address(area, index, self.first.characters)

    def elements(self) -> Address:
        return Address(self.first.area, self.first.index + np.arange(self.size))


def variables_of(routine: Routine) -> list[Symbol]:
    """The variables that it uses, scalars first, as the bounds of arrays may need them."""
    used = [s for statement in walk(routine.body) for s in symbols(statement)]
    used += [s for array in dict.fromkeys(used) for s in in_declaration(array)]
    found = [s for s in dict.fromkeys(used) if s.role is Role.VARIABLE]
    return sorted(found, key=lambda symbol: bool(symbol.shape))


def declare(symbol: Symbol, first: Address | None, integer: Callable[[Expr], Array]) -> Variable:
    """The variable as declared, starting at `first`, or else in an area of its own."""
    dimensions, size = [], np.int64(1)
    for bounds in symbol.shape:
        lower = integer(bounds.lower)
        dimensions.append((lower, size))
        size = size * np.maximum(integer(bounds.upper) - lower + 1, 0) if bounds.upper else size
    count = int(size.max())
    mine = symbol.type
    if symbol.length:
        if (length := integer(symbol.length)).ndim:
            raise Sequential
        mine = character(max(0, int(length)))
    first = first or start_of(Area(symbol.name, mine, count))
    theirs = first.area.type
    if (mine.base, mine.kind) != (theirs.base, theirs.kind):
        raise unsupported(f"{symbol.name}, which is {mine.spelling} but is given {theirs.spelling}")
    if first.characters is not None and mine.length is not None:
        if mine.length > len(first.characters) or (symbol.shape and mine != theirs):
            raise unsupported(f"{symbol.name}, which is given strings of another length")
        first = Address(first.area, first.index, first.characters[: mine.length])
    return Variable(first, tuple(dimensions), count)


def start_of(area: Area, index: int = 0) -> Address:
    length = area.type.length
    return Address(area, np.asarray(index), None if length is None else range(length))


class Statics:
    """The storage that outlasts a call: COMMON, SAVE and EQUIVALENCE."""

    def __init__(
        self, routines: Sequence[Routine], blocks: Mapping[str, Array], unset: Set[Symbol]
    ) -> None:
        """COMMON starts with the bytes in `blocks`, or else as zero, except for the `unset`."""
        self._storage, self._blocks = Storage(routines), blocks
        self._areas: dict[Location, Area] = {
            symbol: Area(symbol.name, symbol.type, element_count(symbol) or 0, starts_zero=True)
            for routine in routines
            for symbol in routine.saved
        }
        for cell in self._storage.cells:
            first, width = cell.members[0], cell.members[0].type.size or 1
            if all(
                m.type == first.type and self._offset(m, cell) % width == 0 for m in cell.members
            ):
                size = (cell.place.end - cell.place.start) // width
                starts_zero = unset.isdisjoint(cell.members)
                self._areas[cell] = Area(first.name, first.type, size, starts_zero)

    def _offset(self, symbol: Symbol, cell: Cell) -> int:
        return self._storage.places[symbol].start - cell.place.start

    def address(self, symbol: Symbol) -> Address | None:
        location = self._storage.location(symbol)
        if (plane := plane_of(symbol)) and symbol not in self._areas:
            self._areas[symbol] = Area(symbol.name, symbol.type, _PLANE, plane.is_book)
        area = self._areas.get(location)
        if not isinstance(location, Cell):
            return start_of(area) if area else None
        if area is None:
            raise unsupported(f"{symbol.name}, which shares storage with another type")
        return start_of(area, self._offset(symbol, location) // symbol.type.size)

    def contents(self, variable: Location) -> Array:
        """A variable's starting values from the blocks, or one zero if its block was not given."""
        place = variable.place if isinstance(variable, Cell) else self._storage.places[variable]
        type = self._areas[variable].type if isinstance(variable, Cell) else variable.type
        if not place.is_common or str(place.area) not in self._blocks:
            return np.zeros(1, int)
        raw = self._blocks[str(place.area)][place.start : place.end]
        if type.base is Base.CHARACTER:
            return np.strings.decode(raw.view(f"S{type.size}"), "latin-1")
        return raw.view(f"i{type.size}" if type.base is Base.LOGICAL else dtype(type))

    def known(self) -> Iterator[tuple[Area, Array]]:
        for cell, area in self._areas.items():
            if (
                isinstance(cell, Cell)
                and str(cell.place.area) in self._blocks
                and area.type.kind <= 8
            ):
                yield area, self.contents(cell)
