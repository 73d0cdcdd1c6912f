"""The calls of stubs that are left in derived code, once it is known what is printed.

As a rule such a call goes straight to MPI, and a loan is dropped. But where steps are run again,
every call goes through the run-time module, which logs what it gives.
"""

from collections.abc import Container
from dataclasses import replace

from odyssey.analysis.callgraph import call_graph, reached_from, reaching
from odyssey.derive.mpi.calls import MessageCall
from odyssey.ir import (
    LOGICAL,
    Call,
    Const,
    GlobalName,
    Maker,
    OwnName,
    Program,
    Purpose,
    Routine,
    Statement,
)
from odyssey.ir.build import procedure
from odyssey.ir.edit import edit
from odyssey.ir.names import has_purpose
from odyssey.ir.traverse import calls
from odyssey.rules.mpi.signatures import SIGNATURES, Family
from odyssey.rules.mpi.stubs import message_of


def with_plain_calls(
    derived: list[Routine], program: Program, wires: Container[int]
) -> list[Routine]:
    """The routines, and private copies of others that must change. `wires` have derivatives."""
    ours = {routine.name: routine for routine in derived}
    routines = program | ours
    graph = call_graph(routines)
    replays = any(has_purpose(name, Purpose.REPLAY) for name in ours)
    stubs = {name for name, r in program.items() if message_of(r) and name not in ours}
    hosts, logged = reaching(graph, stubs), Program()
    communicates = Const(any(map(_has_derivatives, derived)), LOGICAL)

    def change(statement: Statement) -> list[Statement]:
        if _is_ours(statement, "ENTER"):
            assert type(statement) is Call
            return [replace(statement, args=(*statement.args[:-1], communicates))]
        if type(statement) is not Call or (name := statement.callee_name) not in stubs:
            return [statement]
        message = message_of(program[name])
        assert message is not None
        if replays or message.tangents:
            own = OwnName(name, Purpose.LOGGED)
            logged[own] = edit(_logged(program[name], own, wires), change)
            return [replace(statement, callee=procedure(own, statement.callee.type))]
        return [] if SIGNATURES[message.call].family is Family.OURS else [statement]

    for name in reached_from(graph, ours):
        if name in ours or (name in hosts - stubs and (replays or routines[name].copy_of)):
            ours[name] = replace(edit(routines[name], change), copy_of=routines[name].source_name)
    return [*ours.values(), *logged.values()]


def _is_ours(statement: Statement, name: str) -> bool:
    if type(statement) is not Call or statement.callee.origin is not Maker.MESSAGES:
        return False
    return statement.callee.name == f"ODYSSEY_MPI_{name}"


def _has_derivatives(routine: Routine) -> bool:
    return any(
        _is_ours(call, "BEGIN") and call.args[1] == Const(True, LOGICAL)
        for call in calls(routine.body)
    )


def _logged(stub: Routine, name: GlobalName, wires: Container[int]) -> Routine:
    """It must note what the stub's forward sweep would, since either may be the first to run."""
    message = message_of(stub)
    assert message is not None
    call = MessageCall(stub, any(wire in wires for wire in message.sends_on))
    return replace(
        stub, name=name, body=call.forward(is_taped=False), rule=None, copy_of=stub.source_name
    )
