"""Running a parallel region again. Snapshots and the log are those of the thread that starts it."""

from collections.abc import Iterator

from odyssey.analysis.accesses import accesses
from odyssey.analysis.callgraph import reached_from
from odyssey.analysis.effects import Effects
from odyssey.analysis.storage import members
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Base, Call, Do, Io, Loop, Maker, Role, Routine, Statement
from odyssey.ir.threads import WAITS, teams
from odyssey.ir.traverse import walk


def unrepeatable(team: Routine, effects: Effects) -> str:
    """Why it cannot be run again; empty if it can."""
    if own := effects.summaries[team.name].touches & effects.storage.threadprivate:
        return f"uses {min(members(place)[0].name for place in own)}, which is THREADPRIVATE"
    inputs = (statement for statement in _reached(team, effects) if _takes_input(statement))
    return next((f"takes input at {statement.position}" for statement in inputs), "")


def long_regions(effects: Effects) -> Iterator[Diagnostic]:
    """Under --memory: those with a loop over steps, which is not checkpointed there."""
    for team in teams(effects.program):
        loops = (s for s in _reached(team, effects) if isinstance(s, Do | Loop))
        if loop := next((loop for loop in loops if effects.of(loop).syncs & WAITS), None):
            message = "this loop is inside a parallel region, where it cannot be checkpointed"
            advice = (
                "The region's whole tape is kept until it ends, which may exceed --memory. "
                "Put the region inside the loop."
            )
            yield Diagnostic("warning", "not-replayable", message, loop.position, advice)


def _reached(team: Routine, effects: Effects) -> Iterator[Statement]:
    names = filter(effects.program.__contains__, reached_from(effects.graph, [team.name]))
    return (statement for name in names for statement in walk(effects.program[name].body))


def _takes_input(statement: Statement) -> bool:
    if type(statement) is Io:
        unit = dict(statement.specifiers).get("UNIT")
        is_internal = unit is not None and unit.type.base is Base.CHARACTER
        return (
            not is_internal
            and (statement.keyword != "WRITE" or bool(statement.result))
            and bool(accesses(statement).writes)
        )
    callee = statement.callee if type(statement) is Call else None
    return bool(callee and callee.role is Role.INTRINSIC and callee.origin is Maker.USER)
