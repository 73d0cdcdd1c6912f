"""Code that is run more often than the original runs it, where other ranks take part."""

from odyssey.analysis.callgraph import reached_from
from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.ir import DOUBLE, Assign, Body, Maker, Purpose, Ref, Routine
from odyssey.ir.build import convert, runtime_call, temporary
from odyssey.ir.names import has_purpose
from odyssey.rules.mpi.signatures import SIGNATURES, Family
from odyssey.rules.mpi.stubs import communicating, message_of


def communicates(routine: Routine, effects: Effects) -> bool:
    reached = reached_from(effects.graph, [routine.name])
    return bool(communicating(effects.program[n] for n in reached if n in effects.program))


def agreed(solver: Routine, analyses: Analyses, *sizes: Ref) -> Body:
    """If the ranks share the solver, each size becomes the largest that any of them has."""
    at, largest = solver.position.uncommented, temporary("LARGEST", DOUBLE)
    pairs = (
        (
            runtime_call(
                "ODYSSEY_MPI_LARGEST", (convert(size, DOUBLE),), at, largest, Maker.MESSAGES
            ),
            Assign(size, largest, at),
        )
        for size in sizes
    )
    return sum(pairs, ()) if communicates(solver, analyses.effects) else ()


def not_logged(routine: Routine, effects: Effects) -> str:
    """Why a replay, which has only the log, cannot do what this routine does; or nothing."""
    message = message_of(routine)
    if message and SIGNATURES[message.call].family is Family.REFUSED:
        return f"what {message.call} gives, at {routine.position}, cannot be logged"
    if has_purpose(routine.name, Purpose.LIMIT) and communicates(routine, effects):
        return f"the fixed-point loop at {routine.position} communicates"
    return ""
