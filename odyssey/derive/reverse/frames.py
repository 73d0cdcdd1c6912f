"""What a segment puts on the tape, and how its backward sweep gets it back."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from odyssey.diagnostics import Position
from odyssey.ir import (
    Assign,
    Base,
    Body,
    Expr,
    Pop,
    Push,
    Range,
    Ref,
    Reserve,
    Retrieve,
    Role,
    Statement,
    Symbol,
    Type,
)
from odyssey.ir.build import ONE, ZERO, compare, select, temporary
from odyssey.ir.types import BYTE


def view(name: str, type: Type, rank: int) -> Symbol:
    return Symbol(f"{name}_KEPT", type, (Range(ONE, None),) * rank, Role.VIEW)


class ScalarPool:
    """The backward sweep's own scalars. Segments that are not nested share them."""

    def __init__(self) -> None:
        self._spare: dict[tuple[str, Type], list[Ref]] = defaultdict(list)

    def take(self, name: str, type: Type) -> Ref:
        spare = self._spare[name, type]
        return spare.pop() if spare else temporary(name, type)

    def give_back(self, taken: list[Ref]) -> None:
        for variable in reversed(taken):
            self._spare[variable.symbol.name, variable.type].append(variable)


@dataclass
class Slots:
    """Tape reserved once for a counted loop: an array for each value, a slot for each trip."""

    forward: Ref  # the index in each sweep
    backward: Ref
    views: list[Symbol] = field(default_factory=list)

    def reserved(self, bounds: Range, position: Position) -> Body:
        return tuple(Reserve(view, (bounds,), position) for view in self.views)

    def retrieved(self, bounds: Range, position: Position) -> Body:
        return tuple(Retrieve(view, (bounds,), position) for view in reversed(self.views))


class Frame:
    """Values are pushed together after a segment's last active statement, or have slots."""

    def __init__(
        self, variables: ScalarPool, is_taped: bool, slots: Slots | None, position: Position
    ) -> None:
        self.variables, self.is_taped, self.slots = variables, is_taped, slots
        self.position = position
        self.before: dict[int, list[Statement]] = defaultdict(list)  # in the forward sweep
        self.first = 0  # the segment's first active statement
        self.restore: list[Statement] = []  # opens the backward sweep
        self.pushed: list[tuple[Expr, Ref]] = []
        self.taken: list[Ref] = []

    def variable(self, name: str, type: Type) -> Ref:
        self.taken.append(self.variables.take(name, type))
        return self.taken[-1]

    def held(self, name: str, source: Expr, index: int) -> Ref:
        """A variable of the forward sweep, with the source's value from before that statement."""
        variable = temporary(name, source.type)
        self.before[index].append(Assign(variable, source, self.position))
        return variable

    def keep(self, name: str, source: Expr, index: int, lasts: bool) -> Ref:
        """Where the backward sweep finds the source, which `lasts` if it stays to the end."""
        if not self.is_taped:
            return self.held(name, source, index)
        variable = self.variable(name, source.type)
        if self.slots:
            is_test = source.type.base is Base.LOGICAL  # loops over LOGICAL*1 do not vectorise
            self.slots.views.append(kept := view(name, BYTE if is_test else source.type, 1))
            into, back = (Ref(kept, (slot,)) for slot in (self.slots.forward, self.slots.backward))
            stored = select(source, ONE, ZERO) if is_test else source
            fetched = compare(back, ".NE.", ZERO) if is_test else back
            self.before[index].append(Assign(into, stored, self.position))
            self.restore.append(Assign(variable, fetched, self.position))
        else:
            self.pushed.append((source if lasts else self.held(name, source, index), variable))
        return variable

    def count(self, trips: Ref, index: int) -> Ref:
        """Keep the trips of the loop at that statement."""
        return self.keep("TRIPS", trips, index + 1, lasts=True) if self.is_taped else trips

    def close(self, forward: list[Body], backward: list[Body]) -> tuple[Body, Body]:
        """The two sweeps, given those of each statement."""
        self.variables.give_back(self.taken)
        ahead = _joined((*self.before[index], *piece) for index, piece in enumerate([*forward, ()]))
        back = (*self.restore, *_joined(reversed(backward)))
        if not self.pushed:
            return ahead, back
        sources, variables = zip(*self.pushed, strict=True)
        return (*ahead, Push(sources, self.position)), (Pop(variables, self.position), *back)


def _joined(pieces: Iterable[Body]) -> Body:
    return tuple([statement for piece in pieces for statement in piece])
