"""A file's statements, cut into program units."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from odyssey.diagnostics import Diagnostic
from odyssey.reader.lines import Line

NAME = r"[A-Z][A-Z0-9_$]*+"
_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)"
_PREFIX = (
    r"(?:RECURSIVE|PURE|IMPURE|ELEMENTAL|DOUBLEPRECISION|DOUBLECOMPLEX|BYTE"
    rf"|(?:INTEGER|REAL|COMPLEX|LOGICAL|CHARACTER|TYPE)(?:\*[0-9]+|\*?{_PARENTHESES})?)*+"
)
_HEADER = re.compile(
    rf"{_PREFIX}(?:SUBROUTINE({NAME})(?:\([^=]*|\(.*\)BIND\(.*)?"
    rf"|FUNCTION({NAME})(?:\*[0-9]+|\*\(\*\))?\((?:{NAME},?)*+\)(?:[RB].*)?)"
)
_ENTRY = re.compile(rf"ENTRY({NAME})(?:\([^=]*)?")
_END = re.compile(rf"END(?:(?:SUBROUTINE|FUNCTION|PROGRAM|BLOCKDATA|(?:SUB)?MODULE)(?:{NAME})?)?")
_INTERFACE = re.compile(rf"(?:ABSTRACT)?INTERFACE(?:{NAME}|(?:OPERATOR|ASSIGNMENT)\([^()]*\))?")


@dataclass(frozen=True)
class Unit:
    """`names` are the external routines that it defines: its own, then those of its entries."""

    names: tuple[str, ...]
    lines: tuple[Line, ...]
    diagnostics: tuple[Diagnostic, ...]


def split(items: Iterable[Line | Diagnostic]) -> Iterator[Unit]:
    lines: list[Line] = []
    diagnostics: list[Diagnostic] = []
    nesting: list[str] = []
    for item in items:
        if isinstance(item, Diagnostic):
            diagnostics.append(item)
            continue
        lines.append(item)
        _nest(nesting, item.text)
        if not nesting:
            yield _unit(lines, diagnostics)
            lines, diagnostics = [], []
    if lines:
        diagnostics.append(
            Diagnostic("error", "syntax", "This program unit has no END.", lines[0].position)
        )
    if diagnostics:
        yield _unit(lines, diagnostics)


def _nest(nesting: list[str], text: str) -> None:
    """Follow INTERFACE and CONTAINS, within which an END does not end the unit."""
    if not nesting or (nesting[-1] != "unit" and _HEADER.fullmatch(text)):
        nesting.append("unit")
    if nesting[-1] == "interface":
        if text.startswith("ENDINTERFACE"):
            nesting.pop()
    elif _END.fullmatch(text):
        nesting.pop()
    elif text == "CONTAINS":
        nesting[-1] = "contains"
    elif _INTERFACE.fullmatch(text):
        nesting.append("interface")


def _unit(lines: list[Line], diagnostics: list[Diagnostic]) -> Unit:
    names = []
    if lines and (header := _HEADER.fullmatch(lines[0].text)):
        entries = [entry[1] for line in lines if (entry := _ENTRY.fullmatch(line.text))]
        names = [header[1] or header[2], *entries]
    return Unit(tuple(names), tuple(lines), tuple(diagnostics))
