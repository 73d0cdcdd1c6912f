"""Code that is reversed in one piece, and what is overwritten before its backward sweep runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from odyssey.analysis import dataflow
from odyssey.analysis.activity import NOTHING, Locations
from odyssey.analysis.sections import Sections
from odyssey.analysis.storage import Cell, Location, is_global
from odyssey.derive.transpose import active_statements
from odyssey.ir import (
    Base,
    Body,
    Call,
    Do,
    Expr,
    GlobalName,
    Loop,
    Range,
    Ref,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.arrays import with_last_upper
from odyssey.ir.traverse import bindings, bodies, calls


@dataclass(frozen=True)
class Version:
    """An array that the calls in a loop only read: it is copied once, for them all."""

    loop: Statement
    array: Symbol
    bounds: tuple[Range, ...]


@dataclass(frozen=True)
class Rerun:
    """Both sweeps of an iteration, on its own copies of the user's scalars in `entry`."""

    entry: dict[Symbol, Symbol]
    body: Body


@dataclass(eq=False)
class Region:
    """A callee, whose two sweeps are split into two routines; the head; or a fused iteration."""

    routine: Routine
    body: Body
    sections: Sections
    is_split: bool
    elsewhere: frozenset[Statement] = frozenset()  # reversed by another region
    replaying: frozenset[GlobalName] = frozenset()  # the routines that reach a checkpoint
    clobbered: set[Location] = field(default_factory=set)  # by some caller, after the return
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
        effect = self.sections.effects.of(statement)
        return effect.writes | self._common if effect.is_opaque else effect.writes

    @cached_property
    def _common(self) -> Locations:
        """The blocks that a routine without source could declare."""
        cells: list[Cell] = self.sections.effects.storage.cells
        return frozenset(c for c in cells if is_global(c) and type(c.place.area) is str)

    def is_constant(self, expr: Expr, since: int) -> bool:
        """Whether it has one value from that statement to the end of both sweeps."""
        if self.is_split:  # a backward routine is given its dummies as they were on entry
            since = 0
        return all(
            self._last_write.get(place, -1) < since and self.outlasts(place)
            for place in self.sections.effects.locations([expr])
        )

    @cached_property
    def _last_write(self) -> dict[Location, int]:
        return {
            place: k for k, statement in enumerate(self.body) for place in self.writes(statement)
        }

    def survives(self, statement: Statement, ref: Ref) -> bool:
        """Whether the part read is intact at the end, though the array is written later."""
        place = self.sections.effects.storage.location(ref.symbol)
        return self.outlasts(place) and self.sections.survives(
            self.routine, (statement, ref), self.body
        )


def spread_clobbering(region: Region, callees: dict[GlobalName, Region], by_version: bool) -> bool:
    """Tell the region's callees what it overwrites after calling them. Say if that is news."""
    later: dict[Statement, Locations] = {}

    def step(statement: Statement, written: Locations) -> Locations:
        later[statement] = written
        if bodies(statement) and type(statement) is not Do:
            return written
        return written if (new := region.writes(statement)) <= written else written | new

    dataflow.backward(region.body, NOTHING, step, frozenset.union, NOTHING)
    is_news = False
    for call, loops in _active_calls(region, region.body, ()):
        callee = callees[call.variant]
        # A counter in COMMON is stepped after each call, though by no statement of the body.
        stepped = region.sections.effects.locations(s.counter for s in loops if type(s) is Do)

        def is_lost(place: Location, written: Locations = later[call] | stepped) -> bool:
            return place in written or not region.outlasts(place)

        lost = _lost_in(region, call, callee.routine, loops if by_version else (), is_lost)
        is_news |= not lost <= callee.clobbered
        callee.clobbered |= lost
    return is_news


def _active_calls(
    region: Region, body: Body, loops: tuple[Statement, ...]
) -> Iterator[tuple[Call, tuple[Statement, ...]]]:
    for statement in filter(region.active.__contains__, body):
        if type(statement) is Call:
            yield statement, loops
        around = (*loops, statement) if isinstance(statement, Do | Loop) else loops
        for inner in bodies(statement):
            yield from _active_calls(region, inner, around)


def _lost_in(
    region: Region,
    call: Call,
    callee: Routine,
    loops: tuple[Statement, ...],
    is_lost: Callable[[Location], bool],
) -> set[Location]:
    effects = region.sections.effects
    summary = effects.summaries[callee.name]
    lost = {place for place in summary.touches if is_global(place) and is_lost(place)}
    bound = bindings(call, callee)
    for formal, actual in bound.items():
        if not _conforms(formal, actual):
            lost.add(formal)
        elif formal.shape and formal in summary.touches:  # a scalar is the caller's residual
            assert type(actual) is Ref
            place = effects.storage.location(actual.symbol)
            retyped = (a for f, a in bound.items() if f in summary.writes and f.type != formal.type)
            if place in effects.locations(Ref(a.symbol) for a in retyped if type(a) is Ref) or (
                summary.is_opaque and is_global(place)
            ):
                lost.add(formal)
            elif is_lost(place) and not region.survives(call, actual):
                if version := _version(region, actual, loops):
                    region.versions[call, formal] = version
                else:
                    lost.add(formal)
    return lost | set(callee.formals) - set(bound)


def _conforms(formal: Symbol, actual: Expr) -> bool:
    """Whether the caller can hand the actual to the backward sweep as well."""
    if formal.type.base is Base.CHARACTER:
        return False
    if formal.shape:
        return type(actual) is Ref and bool(actual.symbol.shape)
    return formal.type == actual.type


def _version(region: Region, actual: Ref, loops: tuple[Statement, ...]) -> Version | None:
    effects, array = region.sections.effects, actual.symbol
    place = effects.storage.location(array)
    loops = tuple(loop for loop in loops if not region.replays(loop))
    loop = next((loop for loop in loops if place not in region.writes(loop)), None)
    if loop is None or actual.subscripts or array.type.kind < 4 or array.type.base > Base.COMPLEX:
        return None
    hull = region.sections.hull(region.routine, (loop,), array)
    declared = effects.locations([*array.shape[:-1], array.shape[-1].lower])
    if (
        not (hull.is_whole and hull.bounds)
        or declared & effects.of_body(region.routine.body).writes
    ):
        return None
    # The callee indexes the copy as it would the array, so only the last dimension is cut.
    return Version(loop, array, with_last_upper(array.shape, hull.bounds[-1].upper))
