"""What can be known of a routine's variables without looking at any other routine."""

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache

from odyssey.analysis.accesses import accesses
from odyssey.analysis.storage import Location, Storage
from odyssey.diagnostics import Position
from odyssey.ir import (
    Assign,
    Body,
    Common,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.traverse import bodies, calls_in


def changed_by(statement: Statement) -> list[Symbol]:
    """The variables that it assigns or passes. A call may change `Locals.static` too."""
    found = accesses(statement)
    return [ref.symbol for ref in found.writes + found.passed]


class Locals:
    """Which variables only this call of the routine can see, and which share storage."""

    def __init__(self, routine: Routine) -> None:
        self._routine = routine
        self.static = {*routine.saved}.union(*(common.members for common in routine.commons))
        self.static.update(ref.symbol for group in routine.equivalences for ref in group)
        self.static.update(routine.formals if routine.threads.synchronises else ())
        self.outlasting = self.static | set(routine.formals)

    @cached_property
    def location(self) -> Callable[[Symbol], Location]:
        return _overlapping(self._routine.commons, self._routine.equivalences).location

    def is_local(self, symbol: Symbol) -> bool:
        """Whether only this call of the routine sees it, and under no other name."""
        return symbol not in self.outlasting and symbol.role is not Role.VIEW

    def written(self, body: Iterable[Statement]) -> set[Location]:
        """All that the statements may change, with those nested in them."""
        found, has_call = _changed_in(tuple(body))
        places = set(map(self.location, found))
        return places | self._static_places if has_call else places

    @cached_property
    def _static_places(self) -> set[Location]:
        return set(map(self.location, self.static))


@lru_cache(1 << 8)  # each loop of a nest is asked about, and then the one inside it
def _changed_in(body: Body) -> tuple[set[Symbol], bool]:
    """The variables that it assigns or passes, and whether it has a call."""
    found: set[Symbol] = set()
    has_call = False
    for statement in body:
        found.update(changed_by(statement))
        if type(statement) is not Assign:
            has_call = has_call or bool(calls_in(statement))
            for inner, inner_has_call in map(_changed_in, bodies(statement)):
                found |= inner
                has_call |= inner_has_call
    return found, has_call


@lru_cache(1)
def _overlapping(commons: tuple[Common, ...], equivalences: tuple[tuple[Ref, ...], ...]) -> Storage:
    """Within one routine only EQUIVALENCE makes variables overlap, so other blocks are left out."""
    shared = {ref.symbol for group in equivalences for ref in group}
    blocks = tuple(common for common in commons if not shared.isdisjoint(common.members))
    return Storage(
        [Routine("", (), (), Position("", 0), commons=blocks, equivalences=equivalences)]
    )
