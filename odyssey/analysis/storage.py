"""Which variables share storage, through COMMON and EQUIVALENCE."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from odyssey.diagnostics import SourceError
from odyssey.ir import Base, Ref, Routine, Symbol
from odyssey.ir.constants import element_count, integer_value


@dataclass(frozen=True, slots=True)
class Place:
    """A range of bytes in a COMMON block, named by a string, or in a local EQUIVALENCE class."""

    area: str | Symbol
    start: int
    end: int

    def overlaps(self, other: "Place") -> bool:
        return self.area == other.area and self.start < other.end and other.start < self.end


@dataclass(frozen=True, slots=True, eq=False)
class Cell:
    """A run of shared storage that no variable of any routine straddles."""

    place: Place
    members: tuple[Symbol, ...]

    @property
    def name(self) -> str:
        area, first = self.place.area, self.members[0].name
        return f"/{area}/{first}" if isinstance(area, str) else first


# The unit of whole-variable analysis. Two different locations never overlap, unless they are
# bound to overlapping arguments.
Location = Symbol | Cell


def is_global(location: Location) -> bool:
    return isinstance(location, Cell) and isinstance(location.place.area, str)


def _size(symbol: Symbol) -> int:
    count = element_count(symbol)
    if count is None:
        message = f"the size of {symbol.name}, which shares storage, is not a known constant"
        raise SourceError("unsupported", message, symbol.position)
    return count * symbol.type.size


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
    first = integer_value(ref.substring.lower) if ref.substring else 1
    return None if first is None else offset + first - 1


def layout(routine: Routine) -> dict[Symbol, Place]:
    """Where the routine's shared variables lie. Members are aligned, as gfortran aligns them."""
    starts: dict[Symbol, tuple[str | Symbol, int]] = {}
    for common in routine.commons:
        offset = 0
        for member in common.members:
            alignment = member.type.size // (2 if member.type.base is Base.COMPLEX else 1)
            offset += 0 if member.type.base is Base.CHARACTER else -offset % alignment
            starts[member] = common.name, offset
            offset += _size(member)
    pending = list(routine.equivalences)
    while pending:
        group = next((g for g in pending if any(ref.symbol in starts for ref in g)), pending[0])
        pending.remove(group)
        anchor = next((ref for ref in group if ref.symbol in starts), group[0])
        area, start = starts.setdefault(anchor.symbol, (anchor.symbol, 0))
        for ref in group:
            starts.setdefault(ref.symbol, (area, start + _start(anchor) - _start(ref)))
    return {s: Place(area, start, start + _size(s)) for s, (area, start) in starts.items()}


def _start(ref: Ref) -> int:
    offset = byte_offset(ref)
    if offset is None:
        message = f"the subscripts of {ref.symbol.name} in EQUIVALENCE are not known constants"
        raise SourceError("unsupported", message, ref.symbol.position)
    return offset


class Storage:
    """The locations of a program's variables."""

    def __init__(self, routines: Iterable[Routine]) -> None:
        self.places: dict[Symbol, Place] = {}
        for routine in routines:
            self.places |= layout(routine)
        areas: dict[str | Symbol, list[Symbol]] = defaultdict(list)
        for symbol, place in self.places.items():
            areas[place.area].append(symbol)
        self.cells = [cell for members in areas.values() for cell in self._cut(members)]
        self._cell_of = {member: cell for cell in self.cells for member in cell.members}

    def _cut(self, members: list[Symbol]) -> Iterable[Cell]:
        runs: list[list[Symbol]] = []
        ends: list[int] = []
        for member in sorted(members, key=lambda member: self.places[member].start):
            place = self.places[member]
            if not ends or place.start >= ends[-1]:
                runs.append([])
                ends.append(place.end)
            runs[-1].append(member)
            ends[-1] = max(ends[-1], place.end)
        for run, end in zip(runs, ends, strict=True):
            first = self.places[run[0]]
            yield Cell(Place(first.area, first.start, end), tuple(run))

    def location(self, symbol: Symbol) -> Location:
        return self._cell_of.get(symbol, symbol)

    def fills(self, symbol: Symbol) -> bool:
        """Whether the variable is the whole of its location."""
        cell = self._cell_of.get(symbol)
        return cell is None or cell.place == self.places[symbol]

    def may_overlap(self, first: Symbol, second: Symbol) -> bool:
        if first in self.places and second in self.places:
            return self.places[first].overlaps(self.places[second])
        return first is second
