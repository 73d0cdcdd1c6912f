"""The other cheap test: whether an array is read before any of it is sure to be assigned.

It gives the array the benefit of every doubt that isl might resolve: any element stands for the
whole, loops are entered, and a test on integers goes the way that assigns.
"""

from collections.abc import Callable
from enum import IntEnum, auto
from functools import cache

from odyssey.analysis.accesses import accesses
from odyssey.analysis.effects import Effects
from odyssey.analysis.storage import Location, is_global
from odyssey.ir import Base, Body, Call, Exit, If, Ref, Routine, Statement, Stop
from odyssey.ir.traverse import bindings, bodies


class First(IntEnum):
    READ = auto()
    NEITHER = auto()
    WRITE = auto()


class FirstUses:
    def __init__(
        self, effects: Effects, is_visible: Callable[[Routine, Routine | None], bool]
    ) -> None:
        self._is_visible = is_visible
        self._in_callee = cache(lambda callee, place: self.of(effects, callee.body, place, callee))

    def of(
        self, effects: Effects, run: Body, place: Location, caller: Routine | None = None
    ) -> First:
        for statement in run:
            effect = effects.of(statement)
            if place in effect.reads or place in effect.writes:
                first = self._of_statement(effects, statement, place, caller)
                if first is not First.NEITHER:
                    return first
        return First.NEITHER

    def _of_statement(
        self, effects: Effects, statement: Statement, place: Location, caller: Routine | None
    ) -> First:
        found, location = accesses(statement), effects.storage.location
        if place in (location(ref.symbol) for ref in found.reads):
            return First.READ
        if place in (location(ref.symbol) for ref in found.writes):
            return First.WRITE
        if type(statement) is Call:
            callee = effects.callee(statement)
            if not (callee and self._is_visible(callee, caller)):
                return First.READ
            bound = bindings(statement, callee).items()
            inside: list[Location] = [
                f for f, a in bound if type(a) is Ref and location(a.symbol) is place
            ]
            uses = {self._in_callee(callee, inner) for inner in inside + [place] * is_global(place)}
            return First.WRITE if First.WRITE in uses else min(uses, default=First.NEITHER)
        firsts = [self.of(effects, body, place, caller) for body in bodies(statement)]
        if type(statement) is If and First.WRITE in firsts:
            on_integers = all(ref.type.base is Base.INTEGER for ref in found.reads)
            if on_integers or not all(map(_goes_on, bodies(statement))):
                return First.WRITE
        return min(firsts, default=First.NEITHER)


def _goes_on(body: Body) -> bool:
    return not (body and isinstance(body[-1], Exit | Stop))
