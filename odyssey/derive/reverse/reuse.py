"""The tangent with reuse (Faure 5.4): the cotangent's plan, with the linear part run forwards.

The tape is then read in the order in which it was written. So a segment reserves its frame before
its statements keep anything, and a reader finds an item by reserving it again on the rewound tape.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from odyssey.derive.reverse.frames import Frame, Slots, view
from odyssey.derive.reverse.section_copies import Copy
from odyssey.derive.reverse.sweeps import Both, Sweeps, slot_bounds
from odyssey.derive.transpose import assignment
from odyssey.diagnostics import Position
from odyssey.ir import Assign, Body, Do, Expr, Linear, Range, Ref, Reserve, Retrieve, Team, Type
from odyssey.ir.build import ONE, ZERO, add, number


class _Frame(Frame):
    @cached_property
    def copies(self) -> dict[int, list[Reserve]]:
        """What the linear sweep looks up before each statement."""
        return defaultdict(list)

    def close(self, forward: list[Body], backward: list[Body]) -> Both:
        self.variables.give_back(self.taken)
        by_type: dict[Type, list[tuple[Expr, Ref]]] = defaultdict(list)
        for source, variable in self.pushed:
            by_type[variable.type].append((source, variable))
        reserved, stores, loads, at = [], [], [], self.position
        for type, pairs in by_type.items():
            kept = view("FRAME", type, 1)
            reserved.append(Reserve(kept, (Range(ONE, number(len(pairs))),), at))
            for k, (source, variable) in enumerate(pairs, 1):
                stores.append(Assign(Ref(kept, (number(k),)), source, at))
                loads.append(Assign(variable, Ref(kept, (number(k),)), at))
        # An exit from a loop may come before the first active statement, but not after it.
        self.before[self.first][:0] = reserved
        ahead = [s for k, piece in enumerate([*forward, ()]) for s in (*self.before[k], *piece)]
        again = [s for k, piece in enumerate(backward) for s in (*self.copies[k], *piece)]
        return (*ahead, *stores), (*map(replace, reserved), *loads, *self.restore, *again)


class ForwardSweeps(Sweeps):
    frame = _Frame
    team = Team.REREAD

    def _linear(self, linear: Linear) -> Body:
        return (assignment(linear),)

    def _copy(self, copy: Copy, frame: Frame) -> Both:
        (reserve, fill), (retrieve,) = super()._copy(copy, frame)
        assert type(retrieve) is Retrieve and type(frame) is _Frame
        frame.before[copy.first].append(reserve)
        frame.copies[copy.first].append(Reserve(retrieve.view, retrieve.bounds, frame.position))
        return (fill,), ()

    def _revisit(self, loop: Do, counter: Ref, last: Expr, body: Body) -> Do:
        return Do(counter, loop.start, last, loop.step, body, loop.position)

    def _from_slots(
        self, slots: Slots, loop: Do, index: Ref | None, body: Body, at: Position
    ) -> Both:
        opening = slots.reserved(slot_bounds(loop), at)
        if index is None:
            return opening, body
        return (*opening, Assign(index, ZERO, at)), (Assign(index, add(index, ONE), at), *body)
