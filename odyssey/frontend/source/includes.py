"""A source file's physical lines, preprocessed and with its INCLUDE files in place."""

import os
import re
from operator import attrgetter
from pathlib import Path

from odyssey.diagnostics import Diagnostic, Position, SourceError
from odyssey.frontend.options import Options
from odyssey.frontend.source.file_log import FileLog, FileState
from odyssey.frontend.source.files import is_free_form
from odyssey.frontend.source.fixed_form import Card, expand_tab
from odyssey.frontend.source.free_form import with_sentinels
from odyssey.frontend.source.mpi_header import mpi_header
from odyssey.frontend.source.preprocess import Preprocessor
from odyssey.frontend.source.reading_limits import check_count, check_depth
from odyssey.frontend.source.sentinels import resolved

_INCLUDE = re.compile(
    r"""(?:     0)?[ \t]*+I *N *C *L *U *D *E[ \t]*+(?:'([^']+)'|"([^"]+)")[ \t]*+(?:!.*)?""",
    re.IGNORECASE,
)
# A quick test for a whole file: a D line, a sentinel, or what may be an INCLUDE line.
_ANY_SPECIAL = re.compile(r"\n(?:[Dd]|.\$|[ \t0]*+[Ii] *[Nn] *[Cc])")
_text_of = attrgetter("text")
_LINE_MARKER = re.compile(r'# *(?:line +)?[0-9]+ +"([^"]*)"')


class Includes:
    """Reads each included file once, however many routines include it."""

    def __init__(self, options: Options, file_log: FileLog) -> None:
        self.options, self.file_log = options, file_log
        self._preprocessor = Preprocessor(options, file_log)
        self._expanded: dict[object, tuple[list[Card | Diagnostic], set[FileState]]] = {}

    def cards(self, source: Path) -> list[Card | Diagnostic]:
        """An INCLUDE line that fails gives way to its error, which spoils only its own unit."""
        is_preprocessed = self.options.is_preprocessed(source)
        read = self._preprocessor.cards if is_preprocessed else self._plain_cards
        return self._expand(read(source), (source,))

    def warnings(self, source: Path) -> tuple[Diagnostic, ...]:
        """Of the source that was read last. They bear on all its units, as macros do."""
        found = self._preprocessor.warnings if self.options.is_preprocessed(source) else []
        return tuple(dict.fromkeys(found))

    def _plain_cards(self, path: Path) -> list[Card]:
        """Empty lines are left out, but for the first, which shows that the file was included."""
        file = origin = str(path)
        cards = []
        for number, text in enumerate(self.file_log.load(path).split("\n"), 1):
            if text or number == 1:
                if text[:1] == "#" and (marker := _LINE_MARKER.match(text)):
                    origin = marker[1]
                cards.append(Card(text, file, number, origin))
        return cards

    def _expand(self, cards: list[Card], chain: tuple[Path, ...]) -> list[Card | Diagnostic]:
        expanded: list[Card | Diagnostic] = []
        is_free = is_free_form(chain[0])
        line_length = 0 if is_free else self.options.line_length
        if not is_free and not _ANY_SPECIAL.search("\n".join(["", *map(_text_of, cards)])):
            return [*cards]
        for card in (with_sentinels if is_free else resolved)(cards, self.options):
            if isinstance(card, Diagnostic):
                expanded.append(card)
                continue
            text = card.text
            is_likely = ("'" in text or '"' in text) and text[0] not in "Cc*!"  # a quick test
            if not (is_likely and (name := included_name(text, line_length))):
                expanded.append(card)
                continue
            if name == "omp_lib.h" and self.options.dialect.threads:
                expanded.append(card._replace(text="      USE OMP_LIB"))
                continue
            position = Position(card.file, card.number)
            try:
                expanded += self._included(name, position, chain)
            except SourceError as error:
                if error.diagnostic.code != "missing-include":
                    raise
                expanded.append(error.diagnostic)
            check_count("lines", len(expanded), position)
        return expanded

    def _included(
        self, name: str, position: Position, chain: tuple[Path, ...]
    ) -> list[Card | Diagnostic]:
        # gfortran looks beside the file being compiled, not beside the one that has the line.
        home = chain[0].parent
        folders = (home, *self.options.include_dirs, Path(position.file).parent)
        if header := mpi_header(name, folders, self.file_log, position):
            return [*header]
        path = self.file_log.find_included(name, folders, position)
        if (key := (path, home, is_free_form(chain[0]))) not in self._expanded:
            if os.path.realpath(path) in map(os.path.realpath, chain):
                route = " includes ".join(file.name for file in (*chain, path))
                raise SourceError("include-cycle", f"a file includes itself: {route}", position)
            check_depth(chain, position)
            start = len(self.file_log.states)
            cards = self._expand(self._plain_cards(path), (*chain, path))
            self._expanded[key] = cards, set(self.file_log.states[start:])
        cards, states = self._expanded[key]
        self.file_log.states += states
        return cards


def included_name(line: str, line_length: int) -> str:
    """The file that the line names, if it is an INCLUDE line."""
    include = _INCLUDE.fullmatch(expand_tab(line)[: line_length or None])
    return include[1] or include[2] if include else ""
