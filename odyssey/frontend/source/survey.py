"""The names that a file may define, found at a small part of the cost of reading it."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from odyssey.diagnostics import SourceError
from odyssey.frontend.source.files import is_preprocessed, load
from odyssey.frontend.source.fixed_form import Card, expand_tab
from odyssey.frontend.source.includes import Includes, included_name
from odyssey.frontend.source.lines import squeeze
from odyssey.frontend.source.program_units import NAME

BLOCK_DATA = "BLOCK DATA"  # stands among the names of routines

_CODE = re.compile(r"\n([^Cc*!#\n][^\n]*)")
_DEFINITION = re.compile(rf"(?:SUBROUTINE|FUNCTION|ENTRY|PROGRAM)({NAME})(?!=)")
_MACRO = re.compile(r"\n#[ \t]*define[ \t]+(\w+)((?:\\\n|.)*)")
_CPP_INCLUDE = re.compile(r'\n#[ \t]*include[ \t]*(?:["<]([^">\n]+))?')
_UNIT_WORD = re.compile(r"SUBROUTINE|FUNCTION|ENTRY|PROGRAM|BLOCK|INCLUDE", re.IGNORECASE)


@dataclass(frozen=True)
class _Glance:
    """At one file's text, in all branches of its conditionals."""

    names: list[str]
    includes: list[str]  # an empty name where a macro gives it
    macros: frozenset[str]
    macros_make_units: bool


class Survey:
    def __init__(self, includes: Includes) -> None:
        self.includes, self.options = includes, includes.options
        self.included: dict[Path, None] = {}  # in order
        self._glances: dict[Path, _Glance] = {}
        defines = "".join(
            "\n#define " + define.replace("=", " ", 1) for define in self.options.defines
        )
        self._defines = self._glance(defines)

    def names(self, path: Path, text: str) -> list[str]:
        """Every name that a fixed-form file defines, and perhaps others."""
        own = self._glance(text)
        headers = self._headers(path, own)
        # One that defines routines is a source of its own, unless it turns out to be included.
        self.included |= {file: None for file, header in headers.items() if not header.names}
        glances = [own, self._defines, *headers.values()]
        if not any(header.names for header in headers.values()) and not (
            is_preprocessed(path) and any(_may_change(own, glance) for glance in glances)
        ):
            return own.names
        try:
            cards = [card for card in self.includes.cards(path) if isinstance(card, Card)]
        except SourceError:
            return own.names  # the error comes up again if the file is needed
        files = dict.fromkeys(card.file for card in cards)
        self.included |= {Path(file): None for file in files if file != str(path)}
        return names_in(self._code(card.text for card in cards if card.text[:1] not in "Cc*!#"))

    def _headers(self, source: Path, own: _Glance) -> dict[Path, _Glance]:
        """The files that `source` may include, directly or not."""
        found: dict[Path, _Glance] = {}
        seen = {os.path.realpath(source)} if own.includes else set()
        pending = [(source, own)]
        for path, glance in pending:  # which grows
            folders = dict.fromkeys((source.parent, *self.options.include_dirs, path.parent))
            names = [os.fsdecode(name.encode("latin-1")) for name in glance.includes]
            for file in [folder / name for name in names for folder in folders]:
                if os.path.isfile(file) and (real := os.path.realpath(file)) not in seen:
                    seen.add(real)
                    with suppress(SourceError):
                        if file not in self._glances:
                            self._glances[file] = self._glance(load(file))
                        found[file] = self._glances[file]
                        pending.append((file, found[file]))
        return found

    def _glance(self, text: str) -> _Glance:
        text = "\n" + text
        lines = _CODE.findall(text)
        includes = [included_name(line, self.options.line_length) for line in lines]
        macros = _MACRO.findall(text)
        return _Glance(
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


def _may_change(source: _Glance, header: _Glance) -> bool:
    """Whether the header's directives could change what the source defines."""
    return (
        header.macros_make_units
        or "" in header.includes
        or not source.names
        or not header.macros.isdisjoint(source.names)
    )


def names_in(code: str) -> list[str]:
    return _DEFINITION.findall(code) + [BLOCK_DATA] * ("BLOCKDATA" in code)
