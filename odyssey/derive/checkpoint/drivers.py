"""The two sweeps of an outlined loop. They carry out what `checkpoints.f90.in` schedules.

The backward sweep replays on arrays of its own in place of the arguments, and puts COMMON back. So
to its callers it is like any other: it changes nothing but derivatives and the tape.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce

from odyssey.analysis.effects import Effects
from odyssey.derive.checkpoint.state import State, box
from odyssey.derive.derivation import call_of, subroutine
from odyssey.derive.reverse.cost import Cost, Kept
from odyssey.derive.reverse.frames import view
from odyssey.derive.reverse.regions import Region
from odyssey.derive.reverse.sweeps import backward_name, forward_name
from odyssey.derive.reverse.value_numbering import Backward
from odyssey.diagnostics import Position
from odyssey.ir import (
    INTEGER,
    LONG,
    Assign,
    Base,
    Block,
    Body,
    Const,
    Do,
    Exit,
    Expr,
    GlobalName,
    If,
    Loop,
    OwnName,
    Pop,
    Purpose,
    Push,
    Range,
    Ref,
    Reserve,
    Retrieve,
    Role,
    Routine,
    Statement,
    Symbol,
    Tag,
    Type,
)
from odyssey.ir.affine import affine
from odyssey.ir.arrays import has_assumed_size, loop_nest, ranges, with_last_upper
from odyssey.ir.build import (
    ONE,
    ZERO,
    add,
    compare,
    convert,
    div,
    extent,
    function,
    mul,
    number,
    runtime_call,
    sub,
    temporary,
)
from odyssey.ir.constants import integer_value
from odyssey.ir.edit import with_symbols
from odyssey.ir.expressions import plane_of
from odyssey.ir.storage_layout import layout
from odyssey.ir.traverse import calls, escapes, rewrite, symbols, transform, walk

_SNAPSHOT, _ADVANCE, _RECORD, _RESTORE, _REVERSE = range(1, 6)  # as in the run-time module
_ENDLESS = number(2**60, LONG)
_FLAG = Type(Base.LOGICAL, 1, "LOGICAL*1")


class Drivers:
    def __init__(
        self,
        region: Region,
        variant: GlobalName,
        backward: Mapping[GlobalName, Backward],
        state: State,
    ) -> None:
        self.variant, self.at = variant, region.routine.position
        self.routine = routine = region.analyses.program[region.routine.name]
        self.call = next(calls(region.body))
        self.step_needs = backward[self.call.variant].needs
        self.counted = next((s for s in walk(routine.body) if type(s) is Do), None)
        self.is_open = not self.counted or escapes(self.counted.body)
        self.left = Ref(routine.dummies[3])
        self.count = temporary("COUNT", LONG)
        self.frozen: dict[Expr, Ref] = {}  # integers, as they were on entry
        self.stride = self._freeze(self.counted.step if self.counted else ONE)
        self.exact = state
        self.state = State(*([*map(self._fixed, part)] for part in vars(self.exact).values()))
        self.growing = self._let_planes_grow(region.analyses.effects)

    def _let_planes_grow(self, effects: Effects) -> list[Expr]:
        """Where a step allocates, a snapshot holds as much of a plane as is in use by then.

        Returns the bounds that grow. Their frozen values are those at the end.
        """
        written = effects.summaries[self.routine.name].writes
        growing = [
            section
            for section in self.exact.disturbed
            if plane_of(section.symbol) and effects.locations(section.subscripts) & written
        ]
        kept = zip(self.exact.snapshot, self.state.snapshot, strict=True)
        self.state.snapshot[:] = [exact if exact in growing else fixed for exact, fixed in kept]
        return [box(section)[0][1] for section in growing]

    def _freeze(self, value: Expr) -> Expr:
        if integer_value(value) is not None:
            return value
        return self.frozen.setdefault(value, temporary("LIMIT", value.type))

    def _fixed(self, section: Ref) -> Ref:
        bounds = (Range(self._freeze(low), self._freeze(high)) for low, high in box(section))
        return Ref(section.symbol, tuple(bounds))

    def cost(self) -> Cost:
        whys = "each snapshot holds it", "replay reads it, and it is overwritten later"
        parts = zip((self.exact.snapshot, self.exact.constants), whys, strict=True)
        kept = tuple(Kept(section, why, self.at) for part, why in parts for section in part)
        return Cost(self.routine.source_name, (), kept, 0)

    def routines(self, needs: tuple[Symbol, ...], derivatives: Iterable[Symbol]) -> list[Routine]:
        """The replay is a routine apart, since the bounds of its arrays come from the tape."""
        at, routine, limits = self.at, self.routine, tuple(self.frozen.values())
        dummies = (*needs, *derivatives)
        inner = (*(limit.symbol for limit in limits), *dummies)
        replay = subroutine(
            routine, OwnName(self.variant, Purpose.REPLAY), inner, self._replay(needs)
        )
        start = call_of(replay.name, tuple(map(Ref, inner)), self.call)
        back = (*_restored(limits, at), *_room_for(replay), start)
        # Snapshots of an array declared (1) must pass a check of bounds.
        starred = {d: _ending(d, None) for d in routine.dummies if has_assumed_size(d)}
        given = tuple(starred.get(dummy, dummy) for dummy in routine.dummies)
        ahead = with_symbols(self._forward(), starred)
        return [
            replay,
            subroutine(routine, backward_name(self.variant), dummies, back),
            subroutine(routine, forward_name(self.variant), given, ahead),
        ]

    def _forward(self) -> Body:
        at, steps = self.at, temporary("STEPS", LONG)
        body: list[Statement] = [Assign(copy, value, at) for value, copy in self.frozen.items()]
        if loop := self.counted:
            trips = div(add(sub(convert(loop.stop, LONG), loop.start), loop.step), loop.step)
            body += (Assign(steps, trips, at), Assign(loop.counter, loop.start, at))
        else:
            body.append(Assign(steps, _ENDLESS, at))
        is_open = temporary("OPEN", _FLAG)
        body.append(Assign(is_open, Const(self.is_open, _FLAG), at))
        settings = map(Ref, self.routine.dummies[:3])
        return (
            *body,
            runtime_call("ODYSSEY_BEGIN_FORWARD", (steps, is_open, *settings), at),
            runtime_call("ODYSSEY_EXPECT", (_bytes(self.state.snapshot),), at),
            *self._dispatch(self._forward_actions(self.is_open)),
            *(Assign(self.frozen[bound], bound, at) for bound in dict.fromkeys(self.growing)),
            *_saved(self.state.constants, at),
            *_saved(self.frozen.values(), at),
        )

    def _forward_actions(self, may_leave: bool) -> dict[int, Body]:
        at, call, trip, left = self.at, self.call, temporary("TRIP", LONG), Tag()
        stays = compare(self.left, ".EQ.", ZERO)

        def counting() -> Body:
            if not self.counted:
                return ()
            count = Assign(self.counted.counter, add(self.counted.counter, self.stride), at)
            return (If(stays, (count,), (), at),) if may_leave else (count,)

        step: Body = (call_of(call.callee_name, call.args, call), *counting())
        if may_leave:
            leave = (Assign(self.count, trip, at), Exit(left, at))
            step += (If(compare(self.left, ".NE.", ZERO), leave, (), at),)
        return {
            _SNAPSHOT: _saved(self.state.snapshot, at),
            _ADVANCE: (Block(left, (Do(trip, ONE, self.count, ONE, step, at),), at),),
            _RECORD: (call_of(forward_name(call.variant), call.args, call), *counting()),
        }

    def _dispatch(self, actions: dict[int, Body]) -> Body:
        at, action, finished = self.at, temporary("ACTION", INTEGER), Tag()
        choice: Body = (Exit(finished, at),)
        for code, body in reversed(actions.items()):
            choice = (If(compare(action, ".EQ.", number(code)), body, choice, at),)
        ask = runtime_call("ODYSSEY_NEXT", (action, self.count, self.left), at)
        start = Assign(self.left, ZERO, at), Assign(self.count, ZERO, at)
        return *start, Block(finished, (Loop((ask, *choice), at),), at)

    def _replay(self, needs: tuple[Symbol, ...]) -> Body:
        at, call, kept, shared = self.at, self.call, self.state, layout(self.routine)
        disturbed = {s.symbol: s for s in kept.disturbed}
        finals = {
            section: temporary(f"{variable.name}_END", variable.type, ranges(section))
            for variable, section in disturbed.items()
            if variable in shared
        }
        args = (*map(Ref, self.step_needs), *call.derivatives)
        undo = call_of(backward_name(call.variant), args, call)
        actions = self._forward_actions(False) | {
            _RESTORE: _restored(kept.snapshot, at),
            _REVERSE: (Do(temporary("TRIP", LONG), ONE, self.count, ONE, (undo,), at),),
        }
        body = (
            *(Assign(Ref(c.symbol, s.subscripts), s, at) for s, c in finals.items()),
            *_restored(kept.constants, at),
            runtime_call("ODYSSEY_BEGIN_BACKWARD", (), at),
            *self._dispatch(actions),
            *(Assign(s, Ref(c.symbol, s.subscripts), at) for s, c in finals.items()),
        )
        own = {
            dummy: _own_array(dummy, disturbed.get(dummy))
            for dummy in self.routine.dummies
            if dummy.shape and dummy not in needs
        }
        starts: dict[Expr, Expr] = {
            Ref(dummy): Ref(dummy, tuple(bounds.lower for bounds in dummy.shape))
            for dummy, array in own.items()
            if array.shape[-1].lower != dummy.shape[-1].lower
        }
        return with_symbols(
            transform(body, lambda s: [rewrite(s, lambda e: starts.get(e, e))]), own
        )


def _bytes(sections: Iterable[Ref]) -> Expr:
    sizes = (
        reduce(mul, [number(s.type.size or 0, LONG), *map(extent, ranges(s))]) for s in sections
    )
    return convert(reduce(add, [ZERO, *sizes]), LONG)


def _room_for(replay: Routine) -> Body:
    """Stops with a message if its automatic arrays cannot be had."""
    mentioned = dict.fromkeys(s for statement in walk(replay.body) for s in symbols(statement))
    given = {*replay.dummies, *layout(replay)}
    sizes = [
        reduce(mul, [number(array.type.size, LONG), *map(extent, array.shape)])
        for array in mentioned
        if array.shape and array not in given and array.role is not Role.VIEW
    ]
    automatic = [size for size in sizes if integer_value(size) is None]
    return (
        (runtime_call("ODYSSEY_NEED", (reduce(add, automatic),), replay.position),)
        if automatic
        else ()
    )


def _own_array(array: Symbol, used: Ref | None) -> Symbol:
    """The step indexes it as it would the array, so only the last dimension is cut.

    That starts earlier if the step may go below the lower bound.
    """
    *leading, last = array.shape
    lower, upper = box(used)[-1] if used else (last.lower, last.lower)
    margin = (affine(lower) - affine(last.lower)).constant
    if margin is not None and margin >= 0:
        return _ending(array, upper)
    ends = (
        function(f, last.lower, convert(e, last.lower.type))
        for f, e in (("MIN", lower), ("MAX", upper))
    )
    return replace(array, shape=(*leading, Range(*ends)))


def _ending(array: Symbol, upper: Expr | None) -> Symbol:
    return replace(array, shape=with_last_upper(array.shape, upper))


def _saved(sections: Iterable[Ref], at: Position) -> Body:
    scalars, arrays = _apart(sections)
    body: list[Statement] = []
    for section in arrays:
        bounds = ranges(section)
        if section.type.base is Base.CHARACTER:
            # The tape has no arrays of strings.
            body += loop_nest(section, lambda element: (Push((element,), at),), at)
        else:
            kept = view(section.symbol.name, section.type, len(bounds))
            body += (Reserve(kept, bounds, at), Assign(Ref(kept, bounds), section, at))
    return (*body, Push(scalars, at)) if scalars else tuple(body)


def _restored(sections: Iterable[Ref], at: Position) -> Body:
    scalars, arrays = _apart(sections)
    body: list[Statement] = [Pop(scalars, at)] if scalars else []
    for section in reversed(arrays):
        bounds = ranges(section)
        if section.type.base is Base.CHARACTER:
            body += loop_nest(section, lambda element: (Pop((element,), at),), at, backwards=True)
        else:
            kept = view(section.symbol.name, section.type, len(bounds))
            body += (Retrieve(kept, bounds, at), Assign(section, Ref(kept, bounds), at))
    return tuple(body)


def _apart(sections: Iterable[Ref]) -> tuple[tuple[Ref, ...], list[Ref]]:
    listed = list(sections)
    return tuple(s for s in listed if not s.subscripts), [s for s in listed if s.subscripts]
