"""A region's forward and backward sweeps, written to a plan."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from odyssey.analysis.overlap import may_coincide
from odyssey.derive.derivation import call_of, primal_actuals
from odyssey.derive.reverse.exit_flags import unsealed
from odyssey.derive.reverse.frames import Frame, ScalarPool, Slots, view
from odyssey.derive.reverse.measuring import emptied, settled, widened
from odyssey.derive.reverse.plan import Plan, is_taped
from odyssey.derive.reverse.section_copies import Copy, versions
from odyssey.derive.reverse.value_numbering import Segment, Value, ValueNumbering
from odyssey.derive.threads.mirror import carried_out, mirrored, with_locked_ends
from odyssey.derive.transpose import transposed
from odyssey.diagnostics import Position
from odyssey.ir import (
    LONG,
    Assign,
    Base,
    Block,
    Body,
    Call,
    Do,
    Expr,
    GlobalName,
    If,
    Linear,
    Loop,
    OwnName,
    Purpose,
    Push,
    Range,
    Ref,
    Reserve,
    Retrieve,
    Statement,
    Team,
)
from odyssey.ir.build import ONE, ZERO, add, mul, neg, negation, sub, temporary, trip_count
from odyssey.ir.constants import integer_value
from odyssey.ir.threads import sync_of
from odyssey.ir.traverse import map_operands

Both = tuple[Body, Body]  # forward and backward
Bounds = tuple[Range, ...]

_MOST_SLOTS = 12


def forward_name(variant: GlobalName) -> OwnName:
    return OwnName(variant, Purpose.FORWARD)


def backward_name(variant: GlobalName) -> OwnName:
    return OwnName(variant, Purpose.BACKWARD)


class Sweeps:
    frame = Frame
    team = Team.REVERSE  # of the linear sweep of a parallel region

    def __init__(
        self,
        values: ValueNumbering,
        plan: Plan,
        elsewhere: Mapping[Statement, Body],
        reserves_slots: bool,
    ) -> None:
        """`elsewhere` has the code for the statements that other regions reverse."""
        self.values, self.plan, self.elsewhere = values, plan, elsewhere
        self.may_coincide = partial(
            may_coincide, routine=values.region.routine, storage=values.storage
        )
        self.reserves_slots = reserves_slots
        self.variables = ScalarPool()
        self.known = dict(plan.intact)
        forwarded = (value for value in plan.needed if value.is_forwarded)
        # Each needs a name: written out at each use, a chain of them would grow exponentially.
        self.stored = {s for v in forwarded for s in values.operands(v.earlier or ZERO) or [v]}
        self.versions = versions(values)
        copies = dict.fromkeys([*plan.copied.values(), *self.versions.values()])
        self.views = {c: view(c.array.name, c.array.type, len(c.bounds)) for c in copies}
        self.copies: dict[tuple[Segment, int], list[Copy]] = defaultdict(list)
        for copy in copies:
            self.copies[copy.segment, copy.last].append(copy)

    def both(self) -> Both:
        return self._segment(self.values.top, None)

    def _spelt(self, expr: Expr) -> Expr:
        """A residual, as the backward sweep has it."""
        value = self.values.named.get(expr.symbol) if type(expr) is Ref else None
        if value is None:
            return map_operands(expr, self._spelt)
        if value not in self.known:
            assert value.recipe is not None
            spell = self._spelt
            made = spell(value.recipe) if value.is_forwarded else map_operands(value.recipe, spell)
            if type(made) is Ref and value in self.plan.copied:
                made = Ref(self.views[self.plan.copied[value]], made.subscripts)
            self.known[value] = made
        return self.known[value]

    def _passive(self, body: Body) -> Body:
        return tuple([new for old in body for new in self.elsewhere.get(old, (old,))])

    def _segment(self, segment: Segment, slots: Slots | None, trips: Ref | None = None) -> Both:
        """`trips` counts the times that the segment's active statements are run."""
        if not segment.end:
            return self._passive(segment.body), ()
        position = segment.body[segment.end - 1].position.uncommented
        frame = self.frame(self.variables, is_taped(self.values, segment), slots, position)
        frame.first = min(segment.residual)
        self._provide(segment, frame)
        forward: list[Body] = []
        backward: list[Body] = []
        for index, statement in enumerate(segment.body[: segment.end]):
            ahead, back = self._passive((statement,)), self._passive(())
            if index in segment.residual:
                ahead, back = self._active(segment, index, frame)
            for copy in self.copies.get((segment, index), ()):
                keep, fetch = self._copy(copy, frame)
                ahead, back = ahead + keep, fetch + back
            forward.append(ahead)
            backward.append(back)
        if trips:
            frame.before[segment.end].append(Assign(trips, add(trips, ONE), position))
        ahead, back = frame.close(forward, backward)
        return ahead + self._passive(segment.body[segment.end :]), back

    def _provide(self, segment: Segment, frame: Frame) -> None:
        """Keep or recompute the segment's values. Those that the user named get that name again."""
        for value in segment.values:
            if (copy := self.plan.copied.get(value)) and copy.is_measured:
                frame.before[value.index] += widened(copy, value.access[1], frame.position)
            if value not in self.plan.needed or value in self.known:
                continue
            holders = [(name, held) for name, held in value.holders if held.segment is segment]
            if value in self.plan.kept and holders:
                variable, held = holders[0]
                lasts = held.until >= segment.end
                self.known[value] = frame.keep(variable.name, Ref(variable), held.start, lasts)
            elif value in self.plan.kept:
                self.known[value] = frame.keep(_name(value), value.source, value.index, False)
            elif holders or value in self.stored:
                made = self._spelt(Ref(value.name))
                name = frame.variable(holders[0][0].name if holders else "TEMP", made.type)
                self.known[value] = name
                frame.restore.append(Assign(name, made, frame.position))

    def _copy(self, copy: Copy, frame: Frame) -> Both:
        kept, position = self.views[copy], frame.position
        ahead, back = (self._measured if copy.is_measured else self._frozen)(copy, frame)
        fill = Assign(Ref(kept, ahead), Ref(copy.array, ahead), position)
        settle = settled(copy, position) if copy.is_measured else ()
        return (*settle, Reserve(kept, ahead, position), fill), (Retrieve(kept, back, position),)

    def _measured(self, copy: Copy, frame: Frame) -> tuple[Bounds, Bounds]:
        """The copy's bounds, as each sweep has them."""
        frame.before[copy.first][:0] = emptied(copy, frame.position)

        def kept(bound: Expr) -> Expr:
            return frame.keep("BOUND", bound, copy.last + 1, lasts=True)

        return copy.bounds, tuple(map_operands(bounds, kept) for bounds in copy.bounds)

    def _frozen(self, copy: Copy, frame: Frame) -> tuple[Bounds, Bounds]:
        region = self.values.region
        since = [
            copy.first,
            *(segment.index for segment in copy.segment.lineage() if segment.parent),
        ][-1]
        in_backward: dict[Expr, Expr] = {}

        def frozen(bound: Expr) -> Expr:
            if type(bound) is Range:
                return map_operands(bound, frozen)
            if region.is_constant(bound, since):
                return bound
            held = frame.held("BOUND", bound, copy.first)
            in_backward[held] = frame.keep("BOUND", held, copy.first, lasts=True)
            return held

        ahead = tuple(map_operands(bounds, frozen) for bounds in copy.bounds)
        back = tuple(map_operands(bounds, lambda b: in_backward.get(b, b)) for bounds in ahead)
        return ahead, back

    def _active(self, segment: Segment, index: int, frame: Frame) -> Both:
        statement, residual = segment.body[index], segment.residual[index]
        inner = segment.inner.get(index, [])
        if isinstance(loop := unsealed(statement), Do | Loop) and type(statement) is Block:
            (start, counting), back = self._open_loop(
                loop, map_operands(residual, self._spelt), inner[0], frame
            )
            return (start, replace(statement, body=(counting,))), back
        if type(statement) is Block:
            ahead, back = self._segment(inner[0], frame.slots)
            return (replace(statement, body=ahead),), back
        match statement, map_operands(residual, self._spelt):
            case Linear(), Linear() as linear:
                return (), self._linear(linear)
            case Push(), Push(entry):
                rerun = self.values.region.reruns[statement]
                copies = zip(map(Ref, rerun.entry.values()), entry, strict=True)
                return (), (*(Assign(*pair, frame.position) for pair in copies), *rerun.body)
            case Call() as call, _ if sync_of(call):
                return (call,), mirrored(call, self.team is Team.REVERSE)
            case Call() as call, Call() as spelt:
                return self._call(call, spelt)
            case If() as branch, If(condition):
                (then, undo_then), (other, undo_other) = (
                    self._segment(s, frame.slots) for s in inner
                )
                if not undo_then:
                    condition, undo_then, undo_other = negation(condition), undo_other, ()
                undo = If(condition, undo_then, undo_other, branch.position)
                return (replace(branch, then=then, otherwise=other),), (undo,)
            case Do() as loop, Do() as spelt:
                return self._counted_loop(loop, spelt, inner[0], frame)
            case Loop() as endless, spelt:  # it ends in a STOP
                return self._open_loop(endless, spelt, inner[0], frame)
        raise AssertionError(f"{statement.position}: cannot reverse {type(statement).__name__}")

    def _linear(self, linear: Linear) -> Body:
        return tuple(s for part in transposed(linear, self.may_coincide) for s in carried_out(part))

    def _revisit(self, loop: Do, counter: Ref, last: Expr, body: Body) -> Do:
        """The loop of the linear sweep."""
        return Do(counter, last, loop.start, neg(loop.step), body, loop.position)

    def _from_slots(
        self, slots: Slots, loop: Do, index: Ref | None, body: Body, at: Position
    ) -> Both:
        """What goes before that loop, and its body, if it reads slots."""
        opening = slots.retrieved(slot_bounds(loop), at)
        if index is None:
            return opening, body
        step = Assign(index, sub(index, ONE), at)
        return (*opening, Assign(index, _trips(loop), at)), (*body, step)

    def _call(self, call: Call, spelt: Call) -> Both:
        backward = self.values.callees[call.variant]
        args = [
            Ref(self.views[copy]) if (copy := self.versions.get((call, formal))) else arg
            for formal, arg in zip(backward.needs, spelt.args, strict=True)
        ]
        ahead = call_of(forward_name(call.variant), primal_actuals(call, backward.callee), call)
        return (ahead,), (call_of(backward_name(call.variant), (*args, *spelt.derivatives), call),)

    def _counter(self, loop: Do, body: Segment) -> Ref:
        assert body.counter is not None
        counter = self.variables.take(loop.counter.symbol.name, loop.counter.type)
        self.known[body.counter] = counter
        return counter

    def _counted_loop(self, loop: Do, spelt: Do, body: Segment, frame: Frame) -> Both:
        position, step = frame.position, integer_value(loop.step)
        counter = self._counter(loop, body)
        # With a step of one the counter is the slot's index.
        index = None if step in (1, -1) else temporary("SLOT", loop.counter.type)
        slots = None
        if self.reserves_slots and self._is_flat(body) and self._keeps_few(body):
            slots = Slots(index or loop.counter, index or counter)
        ahead, back = self._segment(body, slots)
        self.variables.give_back([counter])
        last = spelt.stop if index is None else _last(spelt, _trips(spelt))
        before: Body = ()
        after: Body = ()
        if slots and slots.views:
            before = slots.reserved(slot_bounds(loop), position)
            after, back = self._from_slots(slots, spelt, index, back, position)
            if index:
                before += (Assign(index, ZERO, position),)
                ahead = (Assign(index, add(index, ONE), position), *ahead)
        undo = self._revisit(spelt, counter, last, back)
        if loop.dealt and loop.dealt.reach:
            undo = with_locked_ends(undo, loop.dealt.reach)
        return (*before, replace(loop, body=ahead)), (*after, undo)

    def _open_loop(self, loop: Do | Loop, spelt: Statement, body: Segment, frame: Frame) -> Both:
        """A loop that an exit ends. Its trips are counted, and kept by the segment around it."""
        trips = temporary("TRIPS", loop.counter.type if type(loop) is Do else LONG)
        counter = self._counter(loop, body) if type(loop) is Do else temporary("TRIP", LONG)
        ahead, back = self._segment(body, None, trips)
        if type(spelt) is Do:
            self.variables.give_back([counter])
        counted = frame.count(trips, body.index)
        if type(spelt) is Do:
            undo = self._revisit(spelt, counter, _last(spelt, counted), back)
        else:
            undo = Do(counter, ONE, counted, ONE, back, loop.position)
        return (Assign(trips, ZERO, frame.position), replace(loop, body=ahead)), (undo,)

    def _keeps_few(self, segment: Segment) -> bool:
        """Each slot is a stream of memory, and is set up at each start of the loop."""
        return len(self.plan.kept.intersection(segment.values)) <= _MOST_SLOTS

    def _is_flat(self, segment: Segment, may_keep: bool = True) -> bool:
        """Whether each run of the segment needs at most a fixed amount of tape."""
        if not may_keep and not self.plan.kept.isdisjoint(segment.values):
            return False
        for index in segment.residual:
            statement = unsealed(segment.body[index])
            is_loop = isinstance(statement, Do | Loop)
            if type(statement) in (Call, Push) or (segment, index) in self.copies:
                return False
            for inner in segment.inner.get(index, ()):
                is_open = is_loop and statement is not segment.body[index]
                if is_open or not self._is_flat(inner, may_keep and not is_loop):
                    return False
        return True


def _name(value: Value) -> str:
    if type(value.source) is Ref:
        return f"{value.source.symbol.name}_OLD" if value.array else value.source.symbol.name
    return "TEST" if value.name.type.base is Base.LOGICAL else "TEMP"


def _trips(loop: Do) -> Expr:
    return trip_count(loop.start, loop.stop, loop.step)


def _last(loop: Do, trips: Expr) -> Expr:
    return add(loop.start, mul(sub(trips, ONE), loop.step))


def slot_bounds(loop: Do) -> Range:
    match integer_value(loop.step):
        case 1:
            return Range(loop.start, loop.stop)
        case -1:
            return Range(loop.stop, loop.start)
    return Range(ONE, _trips(loop))
