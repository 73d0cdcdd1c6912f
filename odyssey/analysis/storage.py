"""Which variables share storage, through COMMON and EQUIVALENCE."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from odyssey.ir import Routine, Symbol
from odyssey.ir.storage_layout import Area, Place, layout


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
    return isinstance(location, Cell) and location.place.is_common


class Storage:
    """The locations of a program's variables."""

    def __init__(self, routines: Iterable[Routine]) -> None:
        self.places: dict[Symbol, Place] = {}
        for routine in routines:
            self.places |= layout(routine)
        areas: dict[Area, list[Symbol]] = defaultdict(list)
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
