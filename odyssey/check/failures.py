"""Why a run did not return, as a diagnostic."""

import os
import re
from collections.abc import Iterator, Sequence

from odyssey.check.child import RunFailure
from odyssey.diagnostics import Diagnostic, Position
from odyssey.ir import Const, Format, Io, Statement, Stop
from odyssey.ir.traverse import walk
from odyssey.native.builder import Builder

_ADVICE = {
    "stop": "Check at a point that the program accepts: give it with --set, --inputs or --setup.",
    "hang": "If it needs longer, give --timeout. If it needs other inputs, give --set or --inputs.",
    "crash": "With gfortran, FFLAGS=-fcheck=bounds shows a subscript that is out of range.",
}


def _statements(builder: Builder) -> Iterator[Statement]:
    return (s for routine in builder.sources.program.values() for s in walk(routine.body))


def uses_files(builder: Builder) -> bool:
    """Whether the program may touch a file: it does more I/O than to print."""
    units = (dict(s.specifiers).get("UNIT") for s in _statements(builder) if type(s) is Io)
    is_printing = (type(u) is Format or (type(u) is Const and u.value == 6) for u in units)
    return bool(builder.compiler.libraries) or not all(is_printing)


def explain(failure: RunFailure, builder: Builder, guessed: Sequence[str]) -> Diagnostic:
    """`guessed` names the arrays whose extent is a guess."""
    message, position = str(failure), None
    advice = [_ADVICE.get(failure.code, "")]
    if located := re.fullmatch(r"At line (\d+) of file (?:\./)?(.*?): (.*)", message):
        given = {os.path.abspath(file): str(file) for file in builder.sources.files}  # for flang
        position, message = Position(given.get(located[2], located[2]), int(located[1])), located[3]
    elif failure.code == "stop":
        stops = {s.position for s in _statements(builder) if _text(s) == message}
        position = stops.pop() if len(stops) == 1 else None
    elif failure.code == "crash":
        advice += (
            f"The extent of {a} was a guess; give it with --size {a}=EXTENT." for a in guessed
        )
    if failure.printed:
        advice.append(f"It printed:\n{failure.printed}")
    message = f"{failure.subject} did not return: {message}"
    return Diagnostic("error", failure.code, message, position, "\n".join(filter(None, advice)))


def _text(statement: Statement) -> str | None:
    """What the guard reports of a STOP statement."""
    match statement:
        case Stop(None):
            return "STOP"
        case Stop(Const(code)):
            return f"STOP {code}"
    return None
