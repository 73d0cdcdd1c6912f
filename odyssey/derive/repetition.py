"""Running the user's code one more time than the program does, so that nothing shows it."""

from collections.abc import Iterable

from odyssey.analysis.callgraph import reached_from
from odyssey.analysis.effects import Effects
from odyssey.derive.checkpoint.state import refuse_missing_source
from odyssey.diagnostics import Position, SourceError
from odyssey.ir import Assign, Base, Body, GlobalName, Io, Purpose, Ref, Routine, Type
from odyssey.ir.arrays import ranges
from odyssey.ir.build import number, runtime_call, temporary
from odyssey.ir.constants import integer_value
from odyssey.ir.names import has_purpose
from odyssey.ir.traverse import walk


def is_run_again(name: GlobalName) -> bool:
    return any(has_purpose(name, p) for p in (Purpose.LOOP, Purpose.LIMIT, Purpose.SOLVER))


def refuse_repetition(routine: Routine, effects: Effects) -> None:
    """What it would get from a file is not to be had again."""
    refuse_missing_source(routine, effects)
    for name in reached_from(effects.graph, [routine.name]):
        for io in walk(effects.program[name].body if name in effects.program else ()):
            if type(io) is Io and io.keyword == "READ" and _reads_a_file(io):
                message = f"this must be run again, and reads a file at {io.position}"
                raise SourceError(
                    "not-replayable", message, routine.position, "Read the data beforehand."
                )


def _reads_a_file(io: Io) -> bool:
    unit = dict(io.specifiers)["UNIT"]
    return unit.type.base is Base.INTEGER and integer_value(unit) != 5


def unseen(body: Body, at: Position) -> Body:
    """With its I/O skipped, once `silence.py` has guarded that."""
    first, last = (runtime_call("ODYSSEY_QUIET", (number(change),), at) for change in (1, -1))
    return first, *body, last


def saved_and_restored(sections: Iterable[Ref], at: Position) -> tuple[Body, Body]:
    """In local copies, since the tape is in use."""
    pairs = [
        (
            section,
            Ref(
                temporary(f"{section.symbol.name}_HELD", _sized(section), ranges(section)).symbol,
                section.subscripts,
            ),
        )
        for section in sections
    ]
    return (
        tuple(Assign(copy, section, at) for section, copy in pairs),
        tuple(Assign(section, copy, at) for section, copy in pairs),
    )


def _sized(section: Ref) -> Type:
    if not section.type.size:
        message = f"{section.symbol.name} has to be copied, and is a string of assumed length"
        raise SourceError("unknown-size", message, section.symbol.position, "Declare its length.")
    return section.type
