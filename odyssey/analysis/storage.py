"""Which variables share storage, through COMMON and EQUIVALENCE."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from odyssey.immutable import immutable
from odyssey.ir import Base, Routine, Symbol
from odyssey.ir.names import root_of
from odyssey.ir.storage_layout import Area, Place, layout


@immutable(eq=False, slots=True)
class Cell:
    """A run of shared storage that no variable of any routine straddles."""

    place: Place
    members: tuple[Symbol, ...]

    def __repr__(self) -> str:
        return f"{self.place.area}@{self.place.start}"

    @property
    def name(self) -> str:
        area, first = self.place.area, self.members[0].name
        return first if isinstance(area, Symbol) else f"/{root_of(area)}/{first}"


# The unit of whole-variable analysis. Two different locations never overlap, unless they are
# bound to overlapping arguments.
Location = Symbol | Cell


Locations = frozenset[Location]
NOTHING: Locations = frozenset()


def is_global(location: Location) -> bool:
    return type(location) is Cell and type(location.place.area) is not Symbol


def members(location: Location) -> tuple[Symbol, ...]:
    return location.members if isinstance(location, Cell) else (location,)


def is_integer_scalar(symbol: Symbol) -> bool:
    return symbol.type.base is Base.INTEGER and not symbol.shape


class Storage:
    """The locations of a program's variables."""

    def __init__(self, routines: Iterable[Routine]) -> None:
        self.places: dict[Symbol, Place] = {}
        own: set[Area] = set()
        for routine in routines:
            self.places |= layout(routine)
            own.update(common.name for common in routine.commons if common.is_threadprivate)
        areas: dict[Area, list[Symbol]] = defaultdict(list)
        for symbol, place in self.places.items():
            areas[place.area].append(symbol)
        self.cells = [cell for area in areas.values() for cell in self._cut(area)]
        self.threadprivate: Locations = frozenset(c for c in self.cells if c.place.area in own)
        self.at = {cell.place: cell for cell in self.cells}
        self._cell_of = {member: cell for cell in self.cells for member in cell.members}

    @cached_property
    def user_common(self) -> Locations:
        """The blocks that a routine without source could declare."""
        return frozenset(cell for cell in self.cells if type(cell.place.area) is str)

    @cached_property
    def integers(self) -> Locations:
        """The cells that some routine takes for an integer scalar."""
        return frozenset(cell for cell in self.cells if any(map(is_integer_scalar, cell.members)))

    def _cut(self, area: list[Symbol]) -> Iterable[Cell]:
        runs: list[list[Symbol]] = []
        ends: list[int] = []
        for member in sorted(area, key=lambda member: self.places[member].start):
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
        """Whether the variable is the whole of its location, which holds all threads' copies."""
        cell = self._cell_of.get(symbol)
        return cell is None or (
            cell.place == self.places[symbol] and cell not in self.threadprivate
        )

    def may_overlap(self, first: Symbol, second: Symbol) -> bool:
        if first in self.places and second in self.places:
            return self.places[first].overlaps(self.places[second])
        return first is second
