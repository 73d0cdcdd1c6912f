"""A file's statements, cut into program units."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, cast

from odyssey.diagnostics import Diagnostic
from odyssey.frontend.source.lines import Line

MOST_STATEMENTS = 200_000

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
_NAMED = re.compile(rf"(PROGRAM|BLOCKDATA|MODULE)({NAME})?")

Kind = Literal["ROUTINE", "PROGRAM", "BLOCKDATA", "MODULE"]


@dataclass(frozen=True, eq=False)
class Unit:
    """`names` are its own name, if it has one, and those of its entries; a module's are those of
    its procedures. `diagnostics` are about its text."""

    kind: Kind
    names: tuple[str, ...]
    lines: tuple[Line, ...]
    diagnostics: tuple[Diagnostic, ...]

    @property
    def error(self) -> Diagnostic | None:
        return next((found for found in self.diagnostics if found.severity == "error"), None)

    @property
    def code(self) -> list[tuple[int | None, str]]:
        """What two copies of a unit have in common."""
        return [(line.label, line.text) for line in self.lines]


def split(items: Iterable[Line | Diagnostic]) -> Iterator[Unit]:
    lines: list[Line] = []
    diagnostics: list[Diagnostic] = []
    nesting: list[str] = []
    for item in items:
        if isinstance(item, Diagnostic):
            diagnostics.append(item)
            continue
        if nesting == ["unit"] and _is_surely_header(item.text):
            yield _unit(lines, [*diagnostics, _no_end(lines)])
            lines, diagnostics, nesting = [], [], []
        lines.append(item)
        _nest(nesting, item.text)
        if not nesting:
            yield _unit(lines, diagnostics)
            lines, diagnostics = [], []
    if lines:
        diagnostics.append(_no_end(lines))
    if diagnostics:
        yield _unit(lines, diagnostics)


def _is_surely_header(text: str) -> bool:
    """`REAL FUNCTIONS(N)` is not: inside a unit it declares an array."""
    return text.startswith(("SUBROUTINE", "FUNCTION")) and bool(_HEADER.fullmatch(text))


def _no_end(lines: list[Line]) -> Diagnostic:
    return Diagnostic("error", "syntax", "this program unit has no END", lines[0].position)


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
    texts = [line.text for line in lines] or [""]
    kind: Kind = "PROGRAM"
    names = []
    if header := _HEADER.fullmatch(texts[0]):
        entries = [entry[1] for entry in map(_ENTRY.fullmatch, texts) if entry]
        kind, names = "ROUTINE", [header[1] or header[2], *entries]
    elif named := _NAMED.fullmatch(texts[0]):
        kind, names = cast(Kind, named[1]), [named[2]] if named[2] else []
    if kind == "MODULE":
        names = [header[1] or header[2] for header in map(_HEADER.fullmatch, texts) if header]
    if len(lines) > MOST_STATEMENTS:
        message = f"this program unit has more than {MOST_STATEMENTS:,} statements"
        diagnostics.append(Diagnostic("error", "too-large", message, lines[0].position))
    return Unit(kind, tuple(names), tuple(lines), tuple(diagnostics))
