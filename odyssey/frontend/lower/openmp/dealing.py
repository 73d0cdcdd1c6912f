"""A loop whose iterations are dealt to the threads, as a loop over those that one thread gets.

The run-time module numbers the trips from 0, and hands out runs of them from FIRST to LAST.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from odyssey.diagnostics import Position
from odyssey.frontend.lower.actions import Draft
from odyssey.frontend.lower.structure import Label
from odyssey.ir import (
    LOGICAL,
    LONG,
    Assign,
    Block,
    Dealt,
    Do,
    Exit,
    Expr,
    If,
    Loop,
    Range,
    Ref,
    Tag,
)
from odyssey.ir.build import (
    ONE,
    TRUE,
    add,
    both,
    compare,
    convert,
    div,
    function,
    mul,
    negation,
    number,
    sub,
    temporary,
    trip_count,
)
from odyssey.ir.constants import integer_value
from odyssey.ir.edit import by_value
from odyssey.ir.threads import threads_call
from odyssey.ir.traverse import symbols

SCHEDULES = {"RUNTIME": 0, "STATIC": 1, "DYNAMIC": 2, "GUIDED": 3, "AUTO": 1}  # as in the module
_NONE = number(0, LONG)
_STATE = 7  # integers, for a loop that is dealt in chunks


class Schedule(NamedTuple):
    kind: int = SCHEDULES["STATIC"]
    chunk: Expr = _NONE
    is_ordered: bool = False


def collapsed(loop: Do, depth: int) -> list[Do]:
    """As many loops as are perfectly nested, with limits that do not depend on one another."""
    nest = [loop]
    while len(nest) < depth:
        body: Draft = [*nest[-1].body]
        inner = [statement for statement in body if type(statement) is not Label]
        if len(inner) != 1 or type(found := inner[0]) is not Do:
            break
        limits = (s for limit in (found.start, found.stop, found.step) for s in symbols(limit))
        if not {outer.counter.symbol for outer in nest}.isdisjoint(limits):
            break
        nest.append(found)
    return nest


class Dealer:
    def __init__(self, nest: Sequence[Do], at: Position) -> None:
        self.at = at
        self.before: Draft = []
        self.nest = [self._with_fixed_limits(loop) for loop in nest]
        self.trips = [self._held("TRIPS", _trips(loop)) for loop in self.nest]
        self.total = reduce(mul, self.trips)
        self.first, self.last = temporary("FIRST", LONG), temporary("LAST", LONG)

    @property
    def ran_last(self) -> Expr:
        """Whether this thread had the last iteration."""
        is_last = compare(add(self.last, ONE), ".EQ.", self.total)
        return both(compare(self.first, ".LE.", self.last), is_last)

    def loops(self, schedule: Schedule) -> Draft:
        at, total = self.at, by_value(self.total)
        run = self._level(0, self.first, self.last)
        if self.nest[1:]:  # an empty nest would be divided by zero
            run = [If(compare(self.first, ".LE.", self.last), tuple(run), (), at)]
        if schedule == Schedule():
            return [
                *self.before,
                threads_call("ODYSSEY_DEAL", at, total, self.first, self.last),
                *run,
            ]
        state = temporary("CHUNKS", LONG, (Range(ONE, number(_STATE)),))
        kind, is_ordered = (number(n, LONG) for n in (schedule.kind, schedule.is_ordered))
        chunk, more, done = by_value(schedule.chunk), temporary("MORE", LOGICAL), Tag()
        ask = threads_call("ODYSSEY_CHUNK", at, state, self.first, self.last, result=more)
        leave = If(negation(more), (Exit(done, at),), (), at)
        return [
            *self.before,
            threads_call("ODYSSEY_DEAL_CHUNKS", at, total, kind, chunk, is_ordered, state),
            Block(done, (Loop((ask, leave, *run), at),), at),
        ]

    def _held(self, name: str, value: Expr) -> Expr:
        if (known := integer_value(value)) is not None:
            return number(known, value.type)
        self.before.append(Assign(holder := temporary(name, value.type), value, self.at))
        return holder

    def _with_fixed_limits(self, loop: Do) -> Do:
        """The body may assign what they mention."""
        start, stop, step = (self._held("LIMIT", e) for e in (loop.start, loop.stop, loop.step))
        return replace(loop, start=start, stop=stop, step=step)

    def _level(self, level: int, first: Expr, last: Expr) -> Draft:
        """One loop of the nest, for those trips of it and the loops within."""
        loop, at = self.nest[level], self.at
        inner = reduce(mul, [number(1, LONG), *self.trips[level + 1 :]])
        body = loop.body
        if self.nest[level + 1 :]:
            done = mul(div(sub(convert(loop.counter, LONG), loop.start), loop.step), inner)
            lowest = function("MAX", sub(first, done), _NONE)
            highest = function("MIN", sub(last, done), sub(inner, ONE))
            within = self._level(level + 1, lowest, highest)
            body = tuple(new for s in body for new in (within if type(s) is Do else (s,)))
        start, stop = (
            temporary(f"{loop.counter.symbol.name}_{end}", loop.counter.type)
            for end in ("FROM", "TO")
        )
        setting = [
            Assign(end, convert(add(loop.start, mul(div(trip, inner), loop.step)), end.type), at)
            for end, trip in ((start, first), (stop, last))
        ]
        part = replace(loop, start=start, stop=stop, body=body, dealt=Dealt())
        inside = _is_within(start, stop, loop)
        return [*setting, part if inside == TRUE else If(inside, (part,), (), at)]


def _trips(loop: Do) -> Expr:
    count = trip_count(convert(loop.start, LONG), convert(loop.stop, LONG), loop.step)
    return function("MAX", convert(count, LONG), _NONE)


def _is_within(start: Ref, stop: Ref, loop: Do) -> Expr:
    """This always holds. It tells the analyses which elements the team can touch."""
    if not (step := integer_value(loop.step)):
        return TRUE
    after, before = (".GE.", ".LE.") if step > 0 else (".LE.", ".GE.")
    return both(compare(start, after, loop.start), compare(stop, before, loop.stop))
