"""The MPI calls of a program, and a stub for each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from odyssey.analysis.callgraph import call_graph, reached_from
from odyssey.diagnostics import Position, SourceError
from odyssey.ir import (
    INTEGER,
    TYPELESS,
    Base,
    Call,
    Expr,
    GlobalName,
    Maker,
    Message,
    Op,
    OwnName,
    Program,
    Purpose,
    Range,
    Ref,
    Routine,
    Statement,
    Symbol,
    Type,
)
from odyssey.ir.build import ONE, procedure
from odyssey.ir.constants import integer_value
from odyssey.ir.edit import edit
from odyssey.ir.names import root_of
from odyssey.ir.storage_layout import layout
from odyssey.ir.traverse import calls
from odyssey.ir.types import character
from odyssey.normalise.mpi.handles import Handles
from odyssey.normalise.mpi.wrappers import with_typed_wrappers
from odyssey.rules.mpi.constants import BUFFER_SENTINELS, name_of
from odyssey.rules.mpi.signatures import FUNCTIONS, ROUTINES, SIGNATURES, Argument, Signature
from odyssey.rules.mpi.stubs import message_of, stub

_ITEMS = {
    (Base.REAL, 4): {"MPI_REAL", "MPI_REAL4"},
    (Base.REAL, 8): {"MPI_DOUBLE_PRECISION", "MPI_REAL8"},
    (Base.COMPLEX, 4): {"MPI_COMPLEX", "MPI_COMPLEX8"},
    (Base.COMPLEX, 8): {"MPI_DOUBLE_COMPLEX", "MPI_COMPLEX16"},
    (Base.INTEGER, 4): {"MPI_INTEGER", "MPI_INTEGER4"},
    (Base.INTEGER, 8): {"MPI_INTEGER8"},
    (Base.LOGICAL, 4): {"MPI_LOGICAL"},
}


class Site(NamedTuple):
    """A call of a stub."""

    routine: Routine
    call: Call
    stub: Routine
    message: Message

    @property
    def signature(self) -> Signature:
        return SIGNATURES[self.message.call]

    def given(self, *names: str) -> Expr | None:
        """The first of these arguments that it has."""
        places = (self.signature.place(name) for name in names)
        return next((self.call.args[k] for k in places if k is not None), None)

    @property
    def buffers(self) -> list[tuple[Argument, Expr]]:
        pairs = zip(self.signature.arguments, self.call.args, strict=False)
        return [(each, given) for each, given in pairs if each.is_buffer and not name_of(given)]

    @property
    def has_reals(self) -> bool:
        return self.message.is_scattered or any(
            given.type.is_differentiable for _, given in self.buffers
        )


def sites_in(program: Program, head: GlobalName) -> Iterator[Site]:
    for name in filter(program.__contains__, reached_from(call_graph(program), [head])):
        for call in calls(program[name].body):
            if message := message_of(callee := program.get(call.callee_name)):
                assert callee is not None
                yield Site(program[name], call, callee, message)


class Stubs:
    """Calls that are alike share a stub."""

    def __init__(self, program: Program) -> None:
        self.made: Program = {}
        self._taken = set(program)
        self._alike: dict[object, OwnName] = {}

    def call(self, call: Call, formals: Sequence[Symbol], message: Message) -> Call:
        """The call, of a stub with formals like these."""
        key = message, *((f.type, f.type.spelling, bool(f.shape)) for f in formals)
        if key not in self._alike:
            names = (
                OwnName(message.call, Purpose.STUB, k + 1) for k in range(len(self._taken) + 1)
            )
            name = self._alike[key] = next(name for name in names if name not in self._taken)
            own = [replace(formal) for formal in formals]
            result = own.pop() if call.result else None
            heading = Routine(name, tuple(own), (), call.position.uncommented, result)
            self.made[name] = stub(heading, message)
            self._taken.add(name)
        result_type = call.result.type if call.result else TYPELESS
        return replace(call, callee=procedure(self._alike[key], result_type))

    def changed(self, site: Site, message: Message) -> Call:
        return self.call(site.call, site.stub.formals, message)

    def ours(self, message: Message, args: tuple[Ref, ...], at: Position) -> Call:
        formals = [dummy("BUFFER", arg.type, bool(arg.symbol.shape)) for arg in args]
        return self.call(Call(procedure(message.call), args, at.uncommented), formals, message)


def dummy(name: str, type_: Type, is_array: bool) -> Symbol:
    own = character(None) if type_.base is Base.CHARACTER else type_
    return Symbol(name, own, (Range(ONE, None),) * is_array, origin=Maker.ODYSSEY)


def edited(program: Program, change: Callable[[Routine, Call], Sequence[Statement]]) -> Program:
    def in_routine(routine: Routine) -> Routine:
        return edit(routine, lambda s: change(routine, s) if type(s) is Call else [s])

    return {name: r if message_of(r) else in_routine(r) for name, r in program.items()}


def with_stubs(program: Program, head: GlobalName, taken: set[str]) -> Program:
    """An MPI routine that has source, as in a serial stand-in, is left as it is."""
    if not any(name in ROUTINES and name not in program for name in call_graph(program)):
        return program
    program = with_typed_wrappers(program, head, taken)
    handles, stubs = Handles(program, head), Stubs(program)

    def stubbed(routine: Routine, call: Call) -> list[Statement]:
        name = call.callee_name
        if name in program or name not in ROUTINES or call.callee in routine.dummies:
            _refuse_passed_sentinels(call, program)
            return [call]
        return [stub_call(routine, call, handles, stubs)]

    return edited(program, stubbed) | stubs.made


def stub_call(routine: Routine, call: Call, handles: Handles, stubs: Stubs) -> Call:
    name = root_of(call.callee_name)
    arguments = ROUTINES[name].arguments
    if len(call.actuals) != len(arguments) or bool(call.result) != (name in FUNCTIONS):
        message = f"{name} takes {len(arguments)} arguments and is given {len(call.actuals)}"
        advice = "In Fortran, the last is for an error code."
        raise SourceError("argument-count", message, call.position, advice)
    pairs = list(zip(arguments, call.actuals, strict=True))
    given = {argument.name: actual for argument, actual in pairs}
    buffers = [(each, actual) for each, actual in pairs if each.is_buffer and not name_of(actual)]
    is_exact = all(_counts_elements(*buffer, given, handles) for buffer in buffers)
    formals = [
        dummy(
            argument.name.upper(),
            INTEGER if actual.type == TYPELESS else actual.type,
            _is_array(routine, argument, actual, given if is_exact else {}),
        )
        for argument, actual in pairs
    ]
    untouched = (
        k
        for k, (argument, actual) in enumerate(pairs)
        if name_of(actual) or not (argument.is_read or argument.is_written)
    )
    in_place = any(name_of(actual) == "MPI_IN_PLACE" for actual in call.args)
    return stubs.call(call, formals, Message(name, (*untouched,), in_place, is_exact=is_exact))


def _counts_elements(
    argument: Argument, buffer: Expr, given: dict[str, Expr], handles: Handles
) -> bool:
    datatype = given.get("recvtype") if argument.name == "recvbuf" else None
    datatype = datatype or given.get("type")
    items = _ITEMS.get((buffer.type.base, buffer.type.kind), set())
    return datatype is not None and handles.of(datatype) <= items


def _is_array(routine: Routine, argument: Argument, actual: Expr, counts: dict[str, Expr]) -> bool:
    """A scalar in COMMON may be the first of several that one message holds."""
    if type(actual) is not Ref or argument.size is None:
        return type(actual) is Ref and bool(actual.symbol.shape) and not actual.subscripts
    is_one = integer_value(counts.get(argument.size)) == 1 and argument.name != "status"
    if actual.symbol.shape:
        return not (is_one and actual.subscripts)
    return argument.is_buffer and not is_one and actual.symbol in layout(routine)


def _refuse_passed_sentinels(call: Call, program: Program) -> None:
    for actual in call.args if call.callee_name in program else ():
        if type(actual) is not Op and name_of(actual) in BUFFER_SENTINELS:
            message = f"{name_of(actual)} is passed to {call.callee.name}, which takes it for data"
            raise SourceError("unsupported", message, call.position, "Name it in the MPI call.")
