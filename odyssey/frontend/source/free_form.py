"""Just enough of free form to see what a file defines."""

from collections.abc import Iterator
from pathlib import Path

from odyssey.diagnostics import Position
from odyssey.frontend.source.lines import SourceLine, squeeze


def statements(path: Path, text: str) -> Iterator[SourceLine]:
    statement, start = "", 1
    for number, line in enumerate(text.split("\n"), 1):
        code = squeeze(line.partition("!")[0]).removeprefix("&")
        if code and not code.startswith("#"):
            start = start if statement else number
            statement += code.removesuffix("&")
            if not code.endswith("&"):
                for part in filter(None, statement.split(";")):
                    yield SourceLine(None, part, Position(str(path), start, 1))
                statement = ""
