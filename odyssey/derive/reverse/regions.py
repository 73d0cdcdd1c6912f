"""Code that is reversed in one piece, and what is overwritten before its backward sweep runs."""

from dataclasses import dataclass, field
from functools import cached_property

from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import NOTHING, Location, Locations, is_global, members
from odyssey.derive.transpose import active_statements
from odyssey.immutable import immutable
from odyssey.ir import (
    Body,
    Call,
    Expr,
    GlobalName,
    Range,
    Ref,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.threads import MIRRORED
from odyssey.ir.traverse import calls


@immutable()
class Version:
    """An array that the calls in a loop only read: it is copied once, for them all."""

    loop: Statement
    array: Symbol
    bounds: tuple[Range, ...]


@immutable()
class Rerun:
    """Both sweeps of an iteration, on its own copies of the user's scalars in `entry`."""

    entry: dict[Symbol, Symbol]
    body: Body


@dataclass(eq=False)
class Region:
    """A callee, whose two sweeps are split into two routines; the head; or a fused iteration."""

    routine: Routine
    body: Body
    analyses: Analyses
    is_split: bool
    elsewhere: frozenset[Statement] = frozenset()  # reversed by another region
    replaying: frozenset[GlobalName] = frozenset()  # the callees that reach a checkpoint
    is_repeated: bool = False  # its backward sweep runs many times for one forward sweep
    clobbered: Locations = NOTHING  # by some caller, after the return
    changing: Locations = NOTHING  # by other threads
    versions: dict[tuple[Call, Symbol], Version] = field(default_factory=dict)
    reruns: dict[Statement, Rerun] = field(default_factory=dict)  # by the Push of their entry

    @cached_property
    def active(self) -> set[Statement]:
        return active_statements(tuple(s for s in self.body if s not in self.elsewhere))

    def outlasts(self, place: Location) -> bool:
        """Whether the backward sweep finds the location as the forward sweep leaves it."""
        if place in self.clobbered:
            return False
        if not self.is_split or is_global(place):
            return True
        return place in self.routine.formals or place in self.routine.saved

    def replays(self, statement: Statement) -> bool:
        """Whether the tape may grow in its backward sweep, over what was retrieved before."""
        return bool(self.replaying) and any(
            call.callee_name in self.replaying for call in calls([statement])
        )

    def writes(self, statement: Statement) -> Locations:
        written = self.analyses.effects.may_change(statement)
        return written | self._unsettled if self.meets(statement) else written

    def meets(self, statement: Statement) -> bool:
        """Whether what other threads have written comes into sight during it."""
        return bool(self.changing and self.analyses.effects.of(statement).syncs & MIRRORED)

    @cached_property
    def changing_scalars(self) -> Locations:
        return frozenset(p for p in self.changing if not all(s.shape for s in members(p)))

    @cached_property
    def _unsettled(self) -> Locations:
        """An array that nothing writes from here on is read in place, however it was filled."""
        written = self.analyses.effects.of_body(self.body).writes | self.clobbered
        return self.changing & written | self.changing_scalars

    def is_constant(self, expr: Expr, since: int) -> bool:
        """Whether it has one value from that statement to the end of both sweeps."""
        if self.is_split:  # a backward routine is given its dummies as they were on entry
            since = 0
        return all(
            self._last_write.get(place, -1) < since and self.outlasts(place)
            for place in self.analyses.effects.locations([expr])
        )

    @cached_property
    def _last_write(self) -> dict[Location, int]:
        return {
            place: k for k, statement in enumerate(self.body) for place in self.writes(statement)
        }

    def survives(self, statement: Statement, ref: Ref) -> bool:
        """Whether the part read is intact at the end, though the array is written later."""
        place = self.analyses.storage.location(ref.symbol)
        return self.outlasts(place) and self.analyses.sections.survives(
            self.routine, (statement, ref), self.body
        )
