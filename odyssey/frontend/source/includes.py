"""A source file's physical lines, preprocessed and with its INCLUDE files in place."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from odyssey.diagnostics import Diagnostic, Position, SourceError
from odyssey.frontend.options import Options
from odyssey.frontend.source.files import find_included, is_preprocessed, load
from odyssey.frontend.source.fixed_form import Card, expand_tab

MOST_LINES = 2_000_000
MOST_DEPTH = 100

_INCLUDE = re.compile(
    r"""(?:     0)?[ \t]*+I *N *C *L *U *D *E[ \t]*+(?:'([^']+)'|"([^"]+)")[ \t]*+(?:!.*)?""",
    re.IGNORECASE,
)


class Includes:
    """Reads each included file once, however many routines include it."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._expanded: dict[tuple[Path, Path], list[Card | Diagnostic]] = {}

    def cards(self, source: Path) -> list[Card | Diagnostic]:
        """An INCLUDE line that fails gives way to its error, which spoils only its own unit."""
        if is_preprocessed(source):
            from odyssey.frontend.source.preprocess import preprocess  # slow to import

            return self._expand(preprocess(source, self.options), (source,))
        return self._expand(_cards(source), (source,))

    def _expand(self, cards: list[Card], chain: tuple[Path, ...]) -> list[Card | Diagnostic]:
        expanded: list[Card | Diagnostic] = []
        for card in cards:
            if not (name := included_name(card.text, self.options.line_length)):
                expanded.append(card)
                continue
            position = Position(card.file, card.number)
            try:
                expanded += self._included(name, position, chain)
            except SourceError as error:
                if error.diagnostic.code != "missing-include":
                    raise
                expanded.append(error.diagnostic)
            check_length(len(expanded), position)
        return expanded

    def _included(
        self, name: str, position: Position, chain: tuple[Path, ...]
    ) -> list[Card | Diagnostic]:
        # gfortran looks beside the file being compiled, not beside the one that has the line.
        home = chain[0].parent
        folders = (home, *self.options.include_dirs, Path(position.file).parent)
        path = find_included(name, folders, position)
        if (path, home) not in self._expanded:
            if os.path.realpath(path) in map(os.path.realpath, chain):
                route = " includes ".join(file.name for file in (*chain, path))
                raise SourceError("include-cycle", f"a file includes itself: {route}", position)
            check_depth(chain, position)
            self._expanded[path, home] = self._expand(_cards(path), (*chain, path))
        return self._expanded[path, home]


def included_name(line: str, line_length: int) -> str:
    """The file that the line names, if it is an INCLUDE line."""
    if "'" not in line and '"' not in line:
        return ""
    include = _INCLUDE.fullmatch(expand_tab(line)[: line_length or None])
    return include[1] or include[2] if include else ""


def _cards(path: Path) -> list[Card]:
    file = str(path)
    return [Card(text, file, number) for number, text in enumerate(load(path).split("\n"), 1)]


def check_depth(chain: Sequence[Path], position: Position) -> None:
    if len(chain) > MOST_DEPTH:
        message = f"included files are nested more than {MOST_DEPTH} deep"
        raise SourceError("too-large", message, position)


def check_length(lines: int, position: Position) -> None:
    if lines > MOST_LINES:
        message = f"with what it includes, the file has more than {MOST_LINES:,} lines"
        raise SourceError("too-large", message, position)
