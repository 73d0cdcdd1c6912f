"""The names that a file may define, found at a small part of the cost of reading it."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from odyssey.diagnostics import SourceError
from odyssey.frontend.source import free_form
from odyssey.frontend.source.file_log import FileState
from odyssey.frontend.source.fixed_form import Card, expand_tab
from odyssey.frontend.source.includes import Includes, included_name
from odyssey.frontend.source.lines import SourceLine, squeeze
from odyssey.frontend.source.program_units import NAME
from odyssey.frontend.source.sentinels import as_compiled
from odyssey.immutable import immutable

BLOCK_DATA = "BLOCK DATA"  # the name under which any BLOCK DATA is indexed; no routine has it

_CODE = re.compile(r"\n([^Cc*!#\n][^\n]*)")
_DEFINITION = re.compile(rf"(?:SUBROUTINE|FUNCTION|ENTRY|PROGRAM|;MODULE)(?=({NAME})(?!=))")
_MACRO = re.compile(r"\n#[ \t]*define[ \t]+(\w+)((?:\\\n|.)*)")
_CPP_INCLUDE = re.compile(r'\n#[ \t]*include[ \t]*(?:["<]([^">\n]+))?')
_UNIT_WORD = re.compile(r"SUBROUTINE|FUNCTION|ENTRY|PROGRAM|BLOCK|INCLUDE", re.IGNORECASE)


@immutable()
class _Skimmed:
    """What one file's text holds, in all branches of its conditionals."""

    names: list[str]
    includes: list[str]  # an empty name where a macro gives it
    macros: frozenset[str]
    macros_make_units: bool


class _Header(NamedTuple):
    path: Path
    real_path: str
    skimmed: _Skimmed


class Survey:
    def __init__(self, includes: Includes) -> None:
        self.includes, self.options = includes, includes.options
        self.file_log = includes.file_log
        self._found: dict[tuple[str, Path, Path], tuple[list[_Header], list[FileState]]] = {}
        defines = "".join(
            "\n#define " + define.replace("=", " ", 1) for define in self.options.defines
        )
        self._defines = self._skim(defines)

    def names_and_included(self, path: Path, text: str) -> tuple[list[str], list[str]]:
        """Every name that a fixed-form file defines, and perhaps others; and what it includes."""
        own = self._skim(text)
        headers = self._headers(path, own)
        # One that defines routines is a source of its own, unless it turns out to be included.
        included = [str(header.path) for header in headers if not header.skimmed.names]
        texts = [own, self._defines, *(header.skimmed for header in headers)]
        if len(included) == len(headers) and not (
            self.options.is_preprocessed(path) and any(_may_change(own, other) for other in texts)
        ):
            return own.names, included
        try:
            cards = [card for card in self.includes.cards(path) if isinstance(card, Card)]
        except SourceError:
            return own.names, included  # the error comes up again if the file is needed
        included += [file for file in dict.fromkeys(c.file for c in cards) if file != str(path)]
        code = self._code(card.text for card in cards if card.text[:1] not in "Cc*!#")
        return names_in(code), included

    def of_free_form(self, path: Path, text: str) -> tuple[list[str], list[str]]:
        try:
            cards = [card for card in self.includes.cards(path) if isinstance(card, Card)]
        except SourceError:  # which comes up again if the file is needed
            cards = [Card(line, str(path), 1, "") for line in text.split("\n")]
        lines = (line.text for line in free_form.statements(cards) if type(line) is SourceLine)
        included = [file for file in dict.fromkeys(c.file for c in cards) if file != str(path)]
        return names_in(";" + ";".join(lines)), included

    def _headers(self, source: Path, own: _Skimmed) -> list[_Header]:
        """The files that `source` may include, directly or not."""
        if not own.includes:
            return []
        found, home = [_Header(source, os.path.realpath(source), own)], source.parent
        seen = {found[0].real_path}
        for path, _, skimmed in found:  # which grows
            folder = path.parent
            for name in skimmed.includes:
                for header in self._candidates(name, home, folder):
                    if header.real_path not in seen:
                        seen.add(header.real_path)
                        found.append(header)
        return found[1:]

    def _candidates(self, name: str, home: Path, beside: Path) -> list[_Header]:
        """The files of this name in all folders that are searched."""
        log, key = self.file_log.states, (name, home, beside)
        if key not in self._found:
            start, headers = len(log), []
            for folder in dict.fromkeys((home, *self.options.include_dirs, beside)):
                if self.file_log.exists(file := folder / os.fsdecode(name.encode("latin-1"))):
                    with suppress(SourceError):
                        skimmed = self._skim(self.file_log.load(file))
                        headers.append(_Header(file, os.path.realpath(file), skimmed))
            self._found[key] = headers, log[start:]
        headers, states = self._found[key]
        log += states
        return headers

    def _skim(self, text: str) -> _Skimmed:
        text = "\n" + as_compiled(text, self.options)
        lines = _CODE.findall(text)
        quoted = [line for line in lines if "'" in line or '"' in line]
        includes = [included_name(line, self.options.line_length) for line in quoted]
        macros = _MACRO.findall(text)
        return _Skimmed(
            names_in(self._code(lines)),
            [*filter(None, includes), *_CPP_INCLUDE.findall(text)],
            frozenset(name.upper() for name, _ in macros),
            any(_UNIT_WORD.search(body) for _, body in macros),
        )

    def _code(self, lines: Iterable[str]) -> str:
        """The statements with `;` between them, as far as one can tell without minding strings."""
        end = self.options.line_length or None
        fields = []
        for line in lines:
            line = (expand_tab(line) if "\t" in line else line)[:end]
            if "!" not in line[:5]:
                field = line[6:].partition("!")[0]
                starts = line[5:6] in " 0" and field.strip()
                fields.append(";" + field if starts else field)
        return squeeze("".join(fields))


def _may_change(source: _Skimmed, header: _Skimmed) -> bool:
    """Whether the header's directives could change what the source defines."""
    return (
        header.macros_make_units
        or "" in header.includes
        or not source.names
        or not header.macros.isdisjoint(source.names)
    )


def names_in(code: str) -> list[str]:
    return _DEFINITION.findall(code) + [BLOCK_DATA] * ("BLOCKDATA" in code)
