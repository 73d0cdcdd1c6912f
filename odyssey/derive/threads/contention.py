"""How threads add to the derivatives of what they all read.

The backward sweep mirrors the barriers, so only the statements between two of them, a *phase*, run
side by side. The original has no race there, so an element that one thread writes is its own, and
so is its derivative. A read becomes a sum. For each variable that a phase reads, this takes the
first of these that can be proved:

    one thread, or one iteration, reads each element         nothing
    only iterations close together do                        a lock at each end of a thread's run
    the phase does not write the variable                    a sum of each thread's own
    otherwise                                                atomic additions
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, groupby

from odyssey.activity.variants import Variant
from odyssey.analysis.accesses import accesses
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import NOTHING, Cell, Location, Locations, is_global, members
from odyssey.derive.threads.private_sums import around_call, private_sum
from odyssey.derive.threads.races import refuse_message
from odyssey.derive.threads.sharing import PrivateSum, Sharing
from odyssey.derive.threads.solitary import solitary
from odyssey.immutable import immutable
from odyssey.ir import Assign, Body, Call, Do, Exit, Expr, Ref, Role, Statement, Symbol, Sync
from odyssey.ir.affine import affine
from odyssey.ir.constants import integer_value
from odyssey.ir.threads import WAITS, sync_of
from odyssey.ir.traverse import bodies, escapes, operands, symbols, walk
from odyssey.rules.mpi.stubs import message_of, wire_of


@immutable()
class Context:
    """Of a variant's formals and COMMON: what holds at one or more of its calls."""

    shared: Locations
    changing: Locations  # the team writes them
    contended: Locations  # other threads may read them during the call
    foreign: Locations  # those of an outer team may, and no barrier here holds them
    varying: Locations  # the formals that are not the same for all threads

    def __or__(self, other: Context) -> Context:
        return Context(
            *(a | b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


class Contention:
    def __init__(self, variant: Variant, context: Context, analyses: Analyses) -> None:
        self.variant, self.routine, self.context = variant, variant.routine, context
        self.analyses, self.effects, self.storage = analyses, analyses.effects, analyses.storage
        self._contended: dict[Statement, Locations] = defaultdict(frozenset)
        self._sums: list[PrivateSum] = []
        self._locked: list[Statement] = []
        self._reaches: dict[Statement, int] = defaultdict(int)

    def decided(self) -> Sharing:
        self._visit(self.routine.body, bool(self.routine.threads.team))
        return Sharing(
            self.context.changing,
            contended=dict(self._contended),
            sums=tuple(self._sums),
            locked=tuple(dict.fromkeys(self._locked)),
            reaches={loop: reach for loop, reach in self._reaches.items() if reach},
        )

    def waits(self, statement: Statement) -> bool:
        return bool(self.effects.of(statement).syncs & WAITS)

    def is_common_to_all(self, variable: Symbol | Location) -> bool:
        """Whether all threads have the same storage under that name, or copies of one value."""
        place = self.storage.location(variable) if type(variable) is Symbol else variable
        if is_global(place):
            return place not in self.storage.threadprivate
        return place in self.routine.formals and place not in self.context.varying

    def is_uniform(self, expr: Expr) -> bool:
        """Whether it has one value, for all threads and at all times."""
        variables = (s for s in symbols(expr) if s.role is not Role.CONSTANT)
        return all(self._is_fixed(self.storage.location(variable)) for variable in variables)

    def _is_fixed(self, place: Location) -> bool:
        is_written = (
            place in self.context.changing
            or place in self.effects.summaries[self.routine.name].writes
        )
        return self.is_common_to_all(place) and not is_written

    def _visit(self, body: Body, is_team: bool) -> None:
        """A run between barriers is a whole phase. Any other has unknown code beside it."""
        groups = [(waits, tuple(run)) for waits, run in groupby(body, self.waits)]
        for index, (waits, run) in enumerate(groups):
            if waits:
                for statement in run:
                    self._note_atomic(statement, self._reads(statement) & self.context.shared)
                    for inner in bodies(statement):
                        self._visit(inner, False)
                continue
            starts = sync_of(groups[index - 1][1][-1]) if index else is_team
            ends = sync_of(groups[index + 1][1][0]) if groups[index + 1 :] else is_team
            self._decide(run, bool(starts and ends) and (is_team or not escapes(run)))

    def _reads(self, statement: Statement) -> Locations:
        """Whose derivatives the statement itself may read."""
        if statement in self.variant.calls:
            return self.effects.own(statement).reads & self.variant.active
        return self.effects.own(statement).reads & self.variant.varied.get(statement, NOTHING)

    def _readers(self, body: Body) -> Iterator[tuple[Location, Statement]]:
        for index, statement in enumerate(body):
            for place in sorted(self._reads(statement), key=_order):
                if not self._is_written_here(place, body, index):
                    yield place, statement
            for inner in bodies(statement):
                yield from self._readers(inner)

    def _is_written_here(self, place: Location, body: Body, index: int) -> bool:
        """Whether this thread also assigns each element that the statement reads."""
        if type(statement := body[index]) is not Assign:
            return False
        refs = (r for r in accesses(statement).reads if self.storage.location(r.symbol) is place)

        def is_target(ref: Ref) -> bool:
            subscripts = self.effects.locations(ref.subscripts)
            for other, assign in enumerate(body):
                if type(assign) is Assign and assign.target == ref:
                    between = body[min(index, other) : max(index, other)]
                    effect = self.effects.of_body(between)
                    if not (effect.writes & subscripts or effect.syncs or escapes(between)):
                        return True
            return False

        return all(map(is_target, refs))

    def _decide(self, run: Body, is_phase: bool) -> None:
        readers: dict[Location, list[Statement]] = defaultdict(list)
        for place, statement in self._readers(run):
            if place in (self.context.shared if is_phase else self.context.contended):
                readers[place].append(statement)
        talks = any(map(_is_wire, readers))
        first = solitary(self.routine, run, self.effects, with_calls=talks)
        for place, statements in readers.items():
            is_alone = is_phase and place not in self.context.foreign
            # A wait does not name its buffers, so they may be any of the others.
            rivals = chain(*readers.values()) if _is_wire(place) else statements
            if is_alone and (first >= {*rivals} or self._is_dealt(run, place, statements)):
                continue
            total = private_sum(self.routine, run, place, statements, is_alone, self.analyses)
            if total:
                self._sums.append(total)
            for statement in () if total else statements:
                self._note_atomic(statement, frozenset([place]))

    def _note_atomic(self, statement: Statement, places: Locations) -> None:
        callee = self.effects.callee(statement) if type(statement) is Call else None
        if places and callee and message_of(callee):
            refuse_message(statement, callee)
            return
        for place in sorted(places, key=_order):
            sums: list[PrivateSum] | None = []
            if type(statement) is Call and callee and callee.rule:
                sums = around_call(self.routine, statement, place, self.analyses)
            self._sums += sums or ()
            self._locked += [statement] * (sums is None)
            if all(total.argument for total in sums or ()):  # else a copy serves all the statement
                self._contended[statement] |= {place}

    def _is_dealt(self, run: Body, place: Location, readers: list[Statement]) -> bool:
        """Whether a loop around all the readers keeps the threads apart, or nearly so."""
        if not self.is_common_to_all(place):
            return False
        variable = members(place)[0] if is_global(place) else place
        assert type(variable) is Symbol
        if not (self.storage.fills(variable) and all(map(self.is_uniform, variable.shape[:-1]))):
            return False
        loops = [*self._loops_around(run, set(readers))]
        nest = [loop for loop in loops if loop.dealt] or [*filter(self._writes_its_own, loops)][:1]
        if not nest or (not nest[0].dealt and self._is_exclusive(nest[0], run)):
            return False
        reach, *inner = (self._reach(loop, variable) for loop in nest)
        if reach is None:
            return False
        depth = sum(bool(s.dealt) for s in walk(nest[:1]) if type(s) is Do)
        if depth > 1 and (reach or inner != [0] * (depth - 1)):
            reach += 1  # under COLLAPSE, two threads may share a trip of the outer loop
        has_lock = integer_value(nest[0].step) and not escapes(nest[0].body)
        if reach and (not has_lock or Sync.TURN in self.effects.of(nest[0]).syncs):
            return False
        self._reaches[nest[0]] = max(self._reaches[nest[0]], reach)
        return True

    def _loops_around(self, body: Body, readers: set[Statement]) -> Iterator[Do]:
        """Outermost first."""
        for statement in body:
            for inner in bodies(statement):
                if readers.issubset(walk(inner)):
                    yield from [statement] if type(statement) is Do else []
                    yield from self._loops_around(inner, readers)

    def _reach(self, loop: Do, variable: Symbol) -> int | None:
        """In trips."""
        distance = self.analyses.sections.read_distance(
            self.routine, loop, variable, self._is_fixed
        )
        step = abs(integer_value(loop.step) or 0)
        if distance and not (step == 1 or (step and loop.dealt)):
            return None
        return distance and distance // step

    def _writes_its_own(self, loop: Do) -> bool:
        """For work that the user has cut up: whether threads with one counter would race."""

        def targets(body: Body, counters: set[Expr]) -> Iterator[bool]:
            for statement in body:
                if type(statement) is Assign and self.is_common_to_all(statement.target.symbol):
                    forms = [affine(subscript) for subscript in statement.target.subscripts]
                    others = (p for form in forms for p in form.terms if p not in counters)
                    is_shared = (
                        self.storage.location(statement.target.symbol) in self.context.shared
                    )
                    yield (
                        is_shared
                        and any(f.multiple(loop.counter) for f in forms)
                        and all(map(self.is_uniform, others))
                    )
                elif type(statement) is Do and all(map(self.is_uniform, operands(statement)[1:])):
                    yield from targets(statement.body, counters | {statement.counter})

        is_plain = not self.effects.of(loop).syncs and not any(
            type(s) is Exit for s in walk(loop.body)
        )
        return is_plain and any(targets(loop.body, {loop.counter}))

    def _is_exclusive(self, loop: Do, body: Body) -> bool:
        """Whether it may be in a critical section, where threads can write the same elements."""
        depth = 0
        for statement in walk(body):
            if statement is loop:
                break
            kind = sync_of(statement)
            depth += (kind is Sync.CRITICAL) - (kind is Sync.END_CRITICAL)
            if kind is Sync.TURN:
                return True
        return depth > 0


def _is_wire(place: Location) -> bool:
    return type(place) is Cell and wire_of(place.place.area) is not None


def _order(place: Location) -> tuple[str, str]:
    """The same in any process."""
    return place.name, repr(place)
