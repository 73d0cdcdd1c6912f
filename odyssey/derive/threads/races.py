"""The plainest races: a real scalar that lacks its PRIVATE clause, and MPI on several threads."""

from collections.abc import Iterator, Mapping

from odyssey.activity.variants import Variant
from odyssey.analysis.locals import Locals
from odyssey.diagnostics import Diagnostic, SourceError
from odyssey.ir import Assign, Body, Call, Do, GlobalName, If, Program, Routine, Statement, Sync
from odyssey.ir.threads import sync_of, teams
from odyssey.ir.traverse import bodies, escapes
from odyssey.rules.mpi.signatures import SIGNATURES, Family
from odyssey.rules.mpi.stubs import message_of

_DEPTHS = {Sync.CRITICAL: 1, Sync.END_CRITICAL: -1, Sync.ATOMIC: 1, Sync.END_ATOMIC: -1}


def plain_races(program: Program) -> Iterator[Diagnostic]:
    for team in teams(program):
        own = {s for common in team.commons if common.is_threadprivate for s in common.members}
        shared = Locals(team).outlasting - own - {*team.threads.private}
        for statement in _run_by_all(team.body):
            target = statement.target if type(statement) is Assign else None
            if (
                target
                and target.symbol in shared
                and target.type.is_differentiable
                and not target.subscripts
            ):
                name = target.symbol.name
                message = f"{name} is shared, and several threads assign it at once"
                advice = (
                    "Even if they assign one value, its derivative is wrong. "
                    f"Make {name} PRIVATE, or assign it outside the region."
                )
                yield Diagnostic("warning", "openmp", message, statement.position, advice)


def refuse_shared_messages(variants: Mapping[GlobalName, Variant]) -> None:
    """The run-time module keeps the books of one thread."""
    reached = [variant for variant in variants.values() if variant.routine.threads.team]
    for variant in reached:
        for call in _run_by_all(variant.routine.body):
            if type(call) is Call and call in variant.calls:
                callee = variants[variant.calls[call]]
                refuse_message(call, callee.routine)
                reached += [callee] * (callee not in reached)


def refuse_message(call: Statement, callee: Routine) -> None:
    """If it is an MPI call. A loan only notes an address, and is made by the first thread."""
    if (sent := message_of(callee)) and SIGNATURES[sent.call].family is not Family.OURS:
        message = f"nothing shows that only one thread of the team calls {sent.call} here"
        advice = "Put it in a MASTER or SINGLE construct that the whole team comes to."
        raise SourceError("unsupported", message, call.position, advice)


def _run_by_all(body: Body) -> Iterator[Statement]:
    """Outside exclusive sections, and under no condition of the user's."""
    depth = 0
    for statement in body:
        kind = sync_of(statement)
        depth += _DEPTHS.get(kind, 0) if kind else 0
        if not depth and (type(statement) is not If or _holds_dealt_loop(statement)):
            yield statement
            yield from (inner for nested in bodies(statement) for inner in _run_by_all(nested))
        if escapes((statement,)):
            return


def _holds_dealt_loop(branch: If) -> bool:
    return any(type(statement) is Do and statement.dealt for statement in branch.then)
