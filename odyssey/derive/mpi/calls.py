"""The sweeps of one MPI call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from odyssey.derive.derivation import Linearized, subroutine
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    INTEGER,
    LOGICAL,
    TYPELESS,
    Base,
    Body,
    Call,
    Const,
    Expr,
    If,
    Linear,
    Maker,
    Message,
    Op,
    Range,
    Ref,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.build import ONE, mul, number, procedure, runtime_call, temporary
from odyssey.ir.expressions import primal_of
from odyssey.ir.names import stub_of
from odyssey.ir.traverse import walk
from odyssey.rules.mpi.constants import constant
from odyssey.rules.mpi.signatures import ENTER, LEAVE, LEND, SIGNATURES, TAKE_BACK, Family
from odyssey.rules.mpi.stubs import item_count, message_of

_IN_COMMON, _SCATTERED = 1, 2
_MOST_LANES = 15  # of a loan in the run-time module
Lanes = Sequence[Mapping[int, Symbol]]  # the shadows of the buffers, by the buffers' places


def _logical(value: object) -> Const:
    return Const(bool(value), LOGICAL)


class MessageCall:
    """`carries` says whether its message has derivatives. If not, it brings zeros."""

    def __init__(self, stub: Routine, carries: bool) -> None:
        message = message_of(stub)
        assert message is not None
        self.message: Message = message
        self.formals, self.at, self.result = stub.formals, stub.position, stub.result
        self.signature, self.carries = SIGNATURES[message.call], carries or message.carries
        self.places = {each.name: k for k, each in enumerate(self.signature.arguments)}
        self.buffers = self._buffers()

    def _buffers(self) -> list[int]:
        """The places of those to lend: one to send from, then one to receive in."""
        found = [k for k, each in enumerate(self.signature.arguments) if each.is_buffer]
        if self.signature.family in (Family.OURS, Family.REFUSED):
            return found * (self.signature.family is Family.OURS)
        return found[:1] + found[-1:]

    def _ours(self, name: str, *args: Expr, result: Ref | None = None) -> Call:
        return runtime_call(f"ODYSSEY_MPI_{name}", args, self.at, result, Maker.MESSAGES)

    def _given(self, *names: str) -> list[Ref]:
        """For each, the first of its spellings that the call has."""
        found = ([self.places[n] for n in name.split("|") if n in self.places] for name in names)
        return [Ref(self.formals[places[0]]) for places in found]

    def _described(self, buffer: Symbol) -> tuple[Expr, ...]:
        """The `width`, `parts` and `role` of its loan in the run-time module."""
        type_, message = buffer.type, self.message
        width = Op("KIND", (Const(0.0, type_),), INTEGER) if type_.is_differentiable else number(0)
        role = _SCATTERED if message.is_scattered else _IN_COMMON if message.is_common else 0
        return width, number(2 if type_.base is Base.COMPLEX else 1), number(role)

    def _lent(self, lanes: Lanes, with_values: bool) -> Iterator[Statement]:
        for k in self.buffers:
            buffer = self.formals[k]
            yield self._ours("LEND", *self._described(buffer), *[Ref(buffer)] * with_values)
            for lane, shadows in enumerate(lanes, 1):
                if k in shadows:
                    yield self._ours("SHADOW", number(lane), Ref(shadows[k]))

    def _taken_back(self, lanes: Lanes, with_values: bool) -> Iterator[Statement]:
        if self.signature.family is Family.OURS:  # some call since may have filled them
            shadows = [shadow for lane in lanes for shadow in lane.values()]
            for variable in [self.formals[k] for k in self.buffers] * with_values + shadows:
                yield self._ours("CHANGED", Ref(variable))
        if self.buffers:
            yield self._ours("TAKE_BACK", number(len(self.buffers)))

    def _entered(self) -> Call:
        """Whether any message has derivatives is put in when it is known."""
        return self._ours(ENTER, number(len(self.message.tangents)), _logical(True))

    def forward(self, is_taped: bool) -> Body:
        """The call itself, with any tangents that it has."""
        name = self.message.call
        lanes = [{k: self.formals[own] for k, own in lane} for lane in self.message.tangents]
        if name in (LEND, TAKE_BACK):
            return (*(self._lent if name == LEND else self._taken_back)(lanes, True),)
        if name == ENTER:
            return (self._entered(),)
        is_live = temporary("LIVE", LOGICAL)
        flags = _logical(lanes), _logical(self.carries)
        return (
            *self._lent(lanes, True),
            *[self._ours("ROWS", ONE)] * bool(lanes),
            self._ours("BEGIN", *flags, result=is_live),
            If(is_live, (*self._noted(),), (), self.at),
            *self._results(),
            self._ours("END", _logical(is_taped)),
            *self._taken_back(lanes, True),
            *[self._ours("FLUSH")] * (name == LEAVE and bool(lanes)),
        )

    def linear(self, lanes: Lanes, is_reversed: bool) -> Body:
        """From the tape."""
        name = self.message.call
        if name in (LEND, TAKE_BACK):
            is_first = (name == LEND) != is_reversed
            return (*(self._lent if is_first else self._taken_back)(lanes, False),)
        if name == ENTER:
            return (self._ours("FLUSH") if is_reversed else self._entered(),)
        return (
            *[self._entered()] * (name == LEAVE and is_reversed),
            *self._lent(lanes, False),
            self._ours("ROWS", ONE),
            self._ours("TRANSPOSE" if is_reversed else "APPLY", _logical(self.carries)),
            *self._taken_back(lanes, False),
            *[self._ours("FLUSH")] * (name == LEAVE and not is_reversed),
        )

    def _noted(self) -> Iterator[Statement]:
        """The call, with what tells the run-time module of it."""
        arguments, family = self.signature.arguments, self.signature.family
        own, name = [Ref(f) for f in self.formals[: len(arguments)]], self.message.call[4:]
        if self.message.call == LEAVE:
            yield self._ours(LEAVE)
        elif family is Family.WAIT:
            yield self._ours(name, *own)
        elif family in (Family.POINT, Family.PERSISTENT):
            yield from self._point_to_point(own)
        else:
            if family is Family.COLLECTIVE:
                pairs = zip(arguments[:-1], own, strict=False)
                yield self._ours(name, *(ref for each, ref in pairs if not each.is_buffer))
            yield self._original(own)
            if family is Family.CREATE:
                yield self._ours("CREATED", *self._given("newcomm"))

    def _original(self, args: list[Ref]) -> Call:
        result = args.pop() if self.result else None
        callee = procedure(stub_of(self.message.call), result.type if result else TYPELESS)
        return Call(callee, tuple(args), self.at, result)

    def _point_to_point(self, args: list[Ref]) -> Iterator[Statement]:
        sends, receives = "dest" in self.places, "source" in self.places
        if sends:
            yield self._ours("WILL_SEND", *self._given("count", "type", "dest", "tag", "comm"))
        if receives:
            names = "recvcount|count", "recvtype|type", "source", "recvtag|tag", "comm"
            yield self._ours("WILL_RECEIVE", *self._given(*names))
        if self.signature.family is Family.PERSISTENT:
            yield self._original(args)
            yield self._ours("PERSISTS", *self._given("request"), _logical(sends))
            return
        yield from [self._ours("POST")] * sends
        if "request" in self.places:
            yield self._original(args)
            yield self._ours("IS_SENDING" if sends else "IS_RECEIVING", *self._given("request"))
            return
        found = temporary("FOUND", INTEGER, (Range(ONE, constant("MPI_STATUS_SIZE")),))
        yield self._original([*args[:-2], found, args[-1]] if receives else args)
        yield from [self._ours("HAS_SENT")] * sends
        yield from [self._ours("HAS_RECEIVED", found, args[-2])] * receives

    def _results(self) -> Iterator[Statement]:
        """For the log of a checkpointed loop."""
        for k, argument in enumerate(self.signature.arguments):
            if argument.is_written and not argument.is_buffer and k not in self.message.untouched:
                given = Ref(self.formals[k])
                is_text = given.type.base is Base.CHARACTER
                size = Op("LEN", (given,), INTEGER) if is_text else number(given.type.size)
                count = item_count(self.formals, self.message, argument)
                yield self._ours("RESULT", given, mul(count or ONE, size))


def _derived(linearized: Linearized) -> tuple[MessageCall, Lanes]:
    """The call, with the shadows that it is given: of its buffers, then of their tangents."""
    routine = linearized.routine
    carries = any(type(s) is Linear and s.terms for s in walk(routine.body))
    shadows = {routine.formals.index(primal_of(d)): d for d in linearized.derivatives}
    call = MessageCall(routine, carries)
    lanes = [(k, k) for k in call.buffers], *call.message.tangents
    return call, [{k: shadows[own] for k, own in lane if own in shadows} for lane in lanes]


def message_tangent(linearized: Linearized) -> Routine:
    """It keeps what is needed to make a stub of it in turn."""
    (call, lanes), stub = _derived(linearized), linearized.routine
    assert stub.rule is not None
    dummies = (*stub.formals, *linearized.derivatives)
    added = (tuple((k, dummies.index(shadow)) for k, shadow in lane.items()) for lane in lanes)
    message = replace(call.message, tangents=(*call.message.tangents, *added), carries=call.carries)
    if len(message.tangents) > _MOST_LANES:
        what = "an order above 4 is not supported where there are both MPI calls and rules"
        raise SourceError("unsupported", what, stub.position, "Add the source of the library.")
    call.message, call.formals = message, dummies
    routine = subroutine(stub, linearized.name, dummies, call.forward(is_taped=False))
    return replace(routine, rule=replace(stub.rule, message=message))


def message_sweeps(linearized: Linearized, is_reversed: bool) -> tuple[Body, Body]:
    call, lanes = _derived(linearized)
    return call.forward(is_taped=True), call.linear(lanes, is_reversed)
