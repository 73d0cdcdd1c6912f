"""An MPI call as a routine of the program, whose statements have the effects of the call.

A message leaves a rank, and comes back, by a *wire*: a real in private COMMON that a send adds to
and a receive reads. It is never computed. It is there for activity, which finds by it whether the
messages that may meet have derivatives, and gives all of them the same answer.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from odyssey.ir import (
    DOUBLE,
    INTEGER,
    Assign,
    Base,
    Body,
    Common,
    Expr,
    GlobalName,
    If,
    Message,
    OwnName,
    Purpose,
    Range,
    Ref,
    Routine,
    Rule,
    Statement,
    Stop,
    Symbol,
)
from odyssey.ir.arrays import loop_nest
from odyssey.ir.build import ONE, ZERO, add, compare, mul, temporary
from odyssey.rules.mpi.constants import constant
from odyssey.rules.mpi.signatures import SIGNATURES, Argument, Family
from odyssey.rules.stubs import any_value

_FILLING = ("MPI_ALLREDUCE", "MPI_SCAN")  # on every rank, all that they count
ALWAYS = 0  # a wire that is always useful: what touches it is derived, to keep the books


def wire_block(wire: int) -> OwnName:
    return OwnName("", Purpose.WIRE, wire)


def wire_of(block: object) -> int | None:
    return int(block.detail) if type(block) is OwnName and block.purpose is Purpose.WIRE else None


def message_of(routine: Routine | None) -> Message | None:
    return routine.rule.message if routine and routine.rule else None


def stub(heading: Routine, message: Message) -> Routine:
    """`heading` has the formals."""
    wires = {w: temporary("WIRE", DOUBLE) for w in (*message.sends_on, *message.receives_on)}
    return replace(
        heading,
        body=_Mimic(heading, message, wires).body(),
        commons=tuple(Common(wire_block(w), (ref.symbol,)) for w, ref in wires.items()),
        rule=Rule((), (), {}, {}, False, (), (), message=message),
    )


def communicating(routines: Iterable[Routine]) -> list[GlobalName]:
    """The stubs that move data."""
    return [
        routine.name
        for routine in routines
        if (message := message_of(routine))
        and SIGNATURES[message.call].family not in (Family.LOCAL, Family.OURS)
    ]


def item_count(formals: Sequence[Symbol], message: Message, argument: Argument) -> Expr | None:
    """How many elements of an array the call may use, if that is known."""
    place = SIGNATURES[message.call].place(argument.size or "")
    count = None if place is None else Ref(formals[place])
    if argument.name == "status":
        return mul(count or ONE, constant("MPI_STATUS_SIZE"))
    return count if message.is_exact or not argument.is_buffer else None


class _Mimic:
    """Few writes to a buffer are sure, since a message may be short, or from no rank."""

    def __init__(self, heading: Routine, message: Message, wires: dict[int, Ref]) -> None:
        self.message, self.wires, self.at = message, wires, heading.position
        self.formals = heading.formals
        self.unknown, self.last = temporary("UNKNOWN", DOUBLE), temporary("LAST", INTEGER)
        listed = enumerate(SIGNATURES[message.call].arguments)
        self.arguments = {k: each for k, each in listed if k not in message.untouched}

    def body(self) -> Body:
        at = self.at
        body: list[Statement] = [
            Assign(self.unknown, ZERO, at),
            Assign(self.last, self.unknown, at),
        ]
        for k, argument in self.arguments.items():
            if self._is_read(argument):
                body += loop_nest(self._section(k, self.formals[k]), self._read, at)
        buffers = {k: self.formals[k] for k, each in self.arguments.items() if each.is_buffer}
        body += self._moved(buffers)
        for lane in filter(None, self.message.tangents):
            body += self._moved({k: self.formals[own] for k, own in lane})
        for k, argument in self.arguments.items():
            if argument.is_written and not argument.is_buffer:
                body += loop_nest(self._section(k, self.formals[k]), self._written, at)
        return (*body, self._perhaps(Stop(None, at)))

    def _is_read(self, argument: Argument) -> bool:
        if self.message.call in ("LEND", "TAKE_BACK"):
            return self.message.is_in_place
        return argument.is_read or (argument.is_buffer and self.message.is_in_place)

    def _moved(self, buffers: dict[int, Symbol]) -> Iterator[Statement]:
        """From the buffers that are read to those that are written, by the wires if it has any."""
        at, message, total = self.at, self.message, temporary("SUM", DOUBLE)

        is_sure = message.call in _FILLING and message.is_exact

        def added(element: Ref) -> Body:
            return (Assign(total, add(total, element), at),)

        def received(element: Ref) -> Body:
            value = total if element.type.is_differentiable else any_value(element, self.unknown)
            assign = Assign(element, value, at)
            return (assign if is_sure else self._perhaps(assign),)

        yield Assign(total, ZERO, at)
        for k, buffer in buffers.items():
            if self._is_read(self.arguments[k]) and buffer.type.is_differentiable:
                yield from loop_nest(self._section(k, buffer), added, at)
        for number, wire in self.wires.items():
            is_fed = number in message.sends_on and number != ALWAYS
            yield self._perhaps(Assign(wire, add(wire, total) if is_fed else wire, at))
        if not message.is_aligned:
            yield Assign(total, ZERO, at)
        for number in message.receives_on:
            yield from added(self.wires[number])
        for k, buffer in buffers.items():
            if self.arguments[k].is_written and not message.only_reads:
                yield from loop_nest(self._section(k, buffer), received, at)

    def _section(self, place: int, variable: Symbol) -> Ref:
        count = item_count(self.formals, self.message, self.arguments[place])
        return Ref(variable, (Range(ONE, count or self.last),) if variable.shape else ())

    def _perhaps(self, statement: Statement) -> If:
        return If(compare(self.unknown, ".GT.", ZERO), (statement,), (), self.at)

    def _read(self, element: Ref) -> Body:
        test = element if element.type.base is Base.LOGICAL else compare(element, ".EQ.", element)
        return (If(test, (Assign(self.unknown, ONE, self.at),), (), self.at),)

    def _written(self, element: Ref) -> Body:
        assign = Assign(element, any_value(element, self.unknown), self.at)
        return (self._perhaps(assign) if element.subscripts else assign,)
