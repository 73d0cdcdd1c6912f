"""What lies beside a variable of COMMON or an EQUIVALENCE class, in any routine."""

from collections.abc import Collection
from functools import cache

from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Cell
from odyssey.ir import Const, Symbol, Type
from odyssey.ir.storage_layout import Area, Place

# Elements: little is lost by taking so few for one array. A size that is spelt out is more often
# passed on purpose than one that has a name.
_SHORT, _SHORT_IF_LITERAL = 256, 1024
_TINY = 32


class Neighbours:
    def __init__(self, analyses: Analyses, inputs: Collection[Symbol]) -> None:
        self.storage = analyses.storage
        self.cells: dict[Area, list[Cell]] = {}
        for cell in self.storage.cells:
            self.cells.setdefault(cell.place.area, []).append(cell)
        written = (summary.writes for summary in analyses.effects.summaries.values())
        self.changing = set(map(self.storage.location, inputs)).union(*written)
        # By place, since each routine has its own symbols for a block.
        self._onwards, self._run = cache(self._find_onwards), cache(self._find_run)
        self._matters = cache(self._find_matters)

    def onwards(self, variable: Symbol) -> list[Cell]:
        """Its own cell and those after it."""
        return self._onwards(self.storage.places[variable], 1)

    def _find_onwards(self, place: Place, sign: int) -> list[Cell]:
        """With a sign of -1, backwards."""
        if sign > 0:
            return [cell for cell in self.cells[place.area] if cell.place.end > place.start]
        return [cell for cell in self.cells[place.area][::-1] if cell.place.start < place.end]

    def rest(self, variable: Symbol) -> Place:
        place = self.storage.places[variable]
        return place._replace(end=self.cells[place.area][-1].place.end)

    def around(self, variable: Symbol) -> Place:
        """What lies before it too, in whole elements."""
        rest = self.rest(variable)
        first = self.cells[rest.area][0].place.start
        return rest._replace(start=first + (rest.start - first) % variable.type.size)

    def matters(self, variable: Symbol) -> bool:
        """Storage that is constant has no derivative to spoil."""
        return self._matters(self.storage.places[variable], 1)

    def _find_matters(self, place: Place, sign: int) -> bool:
        return not place.is_common or not self.changing.isdisjoint(self._onwards(place, sign))

    def run(self, variable: Symbol, sign: int) -> Place | None:
        """The variable and the neighbours of its type on one side, if it has any that matter."""
        return self._run(self.storage.places[variable], variable.type, sign)

    def _find_run(self, place: Place, type: Type, sign: int) -> Place | None:
        run = place
        for cell in self._onwards(place, sign):
            is_aligned = (cell.place.start - place.start) % type.size == 0
            if not is_aligned or all(member.type != type for member in cell.members):
                break
            run = (
                run._replace(end=cell.place.end)
                if sign > 0
                else run._replace(start=cell.place.start)
            )
        return run if run != place and self._matters(place, sign) else None

    def tiny_run(self, variable: Symbol, sign: int) -> Place | None:
        return self._run_within(variable, sign, _TINY)

    def short_run(self, variable: Symbol, sign: int) -> Place | None:
        is_literal = all(type(bounds.upper) is Const for bounds in variable.shape)
        return self._run_within(variable, sign, _SHORT_IF_LITERAL if is_literal else _SHORT)

    def _run_within(self, variable: Symbol, sign: int, elements: int) -> Place | None:
        """OpenMP allows no EQUIVALENCE in THREADPRIVATE storage, so that is never made one."""
        if self.storage.location(variable) in self.storage.threadprivate:
            return None
        run = self.run(variable, sign)
        return run if run and run.end - run.start <= elements * variable.type.size else None


def joined(one: Place, other: Place) -> Place:
    return Place(one.area, min(one.start, other.start), max(one.end, other.end))
