"""A file's statements, cut into program units."""

import hashlib
import marshal
import re
import zlib
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import lru_cache

from odyssey.diagnostics import Diagnostic, Position
from odyssey.frontend.source.comments import own_comments
from odyssey.frontend.source.lines import SourceLine
from odyssey.immutable import immutable

MOST_STATEMENTS = 200_000

NAME = r"[A-Z][A-Z0-9_$]*+"
_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)"
_PREFIX = (
    r"(?:RECURSIVE|PURE|IMPURE|ELEMENTAL|NON_RECURSIVE|DOUBLEPRECISION|DOUBLECOMPLEX|BYTE"
    rf"|(?:INTEGER|REAL|COMPLEX|LOGICAL|CHARACTER|TYPE|CLASS)(?:\*[0-9]+|\*?{_PARENTHESES})?)*+"
)
_HEADER = re.compile(
    rf"{_PREFIX}(?:SUBROUTINE({NAME})(?:\([^=]*|\(.*\)BIND\(.*)?"
    rf"|FUNCTION({NAME})(?:\*[0-9]+|\*\(\*\))?\((?:{NAME},?)*+\)(?:[RB].*)?)"
)
_ENTRY = re.compile(rf"ENTRY({NAME})(?:\([^=]*)?")
END = re.compile(
    rf"END(?:(?:SUBROUTINE|FUNCTION|PROCEDURE|PROGRAM|BLOCKDATA|(?:SUB)?MODULE)(?:{NAME})?)?"
)
TYPE_DEFINITION = re.compile(rf"TYPE(?!IS\()(?:((?:,[\w$()]+)*)::)?({NAME})(\([\w,]*\))?")
INTERFACE = re.compile(rf"(?:ABSTRACT)?INTERFACE(?:{NAME}|[A-Z]+\([^()]*\))?")
USE = re.compile(rf"USE(?:(?:,(?:NON_)?INTRINSIC)?::)?({NAME})(?:,(ONLY:)?(.*))?")
_NESTING_WORDS = ("END", "CONTAINS", "INTERFACE", "ABSTRACT", "TYPE")
_NAMED = re.compile(rf"(PROGRAM|BLOCKDATA|MODULE|SUBMODULE)(?:\([\w:]*\))?({NAME})?")
_SEPARATE = re.compile(rf"MODULEPROCEDURE{NAME}")


class UnitKind(Enum):
    ROUTINE = auto()
    PROGRAM = auto()
    BLOCKDATA = auto()
    MODULE = auto()
    SUBMODULE = auto()


@immutable(eq=False)
class ProgramUnit:
    """Its statements stay packed until it is parsed: most units come parsed from the cache."""

    kind: UnitKind
    names: tuple[str, ...]  # its own, then its entries' or its procedures'
    position: Position
    diagnostics: tuple[Diagnostic, ...]  # about its text
    commons: frozenset[str]  # the blocks that it seems to declare
    modules: tuple[str, ...]  # that it uses
    code: bytes  # a digest that copies of the unit share; empty if it has no statements
    packed: bytes  # with lines counted from `position`, so the same wherever in its file it stands

    @property
    def errors(self) -> list[Diagnostic]:
        return [found for found in self.diagnostics if found.severity == "error"]

    @property
    def lines(self) -> list[SourceLine]:
        own, first = self.position.file, self.position.line
        return [
            _line(label, text, file, line + first if file == own else line, column, comments)
            for label, text, file, line, column, comments in marshal.loads(
                zlib.decompress(self.packed)
            )
        ]


@lru_cache(1 << 14)  # the statements of included files recur
def _line(
    label: int | None, text: str, file: str, line: int, column: int, comments: tuple[str, ...]
) -> SourceLine:
    return SourceLine(label, text, Position(file, line, column, comments))


def _packed(lines: list[SourceLine], start: Position) -> bytes:
    own, first = start.file, start.line
    rows = [
        (label, text, at.file, at.line - first if at.file == own else at.line, at.column, comments)
        for (label, text, at, _, _), comments in zip(lines, own_comments(lines), strict=True)
    ]
    return zlib.compress(marshal.dumps(rows, 2), 1)  # newer formats are not reproducible


def split(items: Iterable[SourceLine | Diagnostic]) -> Iterator[ProgramUnit]:
    lines: list[SourceLine] = []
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
        if nesting != ["unit"] or item.text.startswith(_NESTING_WORDS):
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


def _no_end(lines: list[SourceLine]) -> Diagnostic:
    return Diagnostic("error", "syntax", "this program unit has no END", lines[0].position)


def _nest(nesting: list[str], text: str) -> None:
    """Follow INTERFACE and CONTAINS, within which an END does not end the unit."""
    if not nesting or _opens_procedure(nesting[-1], text):
        nesting.append("unit")
    if nesting[-1] in ("interface", "type"):
        if text.startswith(f"END{nesting[-1].upper()}"):
            nesting.pop()
    elif TYPE_DEFINITION.fullmatch(text):
        nesting.append("type")
    elif END.fullmatch(text):
        nesting.pop()
    elif text == "CONTAINS":
        nesting[-1] = "contains"
    elif INTERFACE.fullmatch(text):
        nesting.append("interface")


def _opens_procedure(within: str, text: str) -> bool:
    if within == "contains" and _SEPARATE.fullmatch(text):
        return True
    return within in ("interface", "contains") and bool(
        _HEADER.fullmatch(text.removeprefix("MODULE"))
    )


def _unit(lines: list[SourceLine], diagnostics: list[Diagnostic]) -> ProgramUnit:
    texts = [line.text for line in lines] or [""]
    kind, names = UnitKind.PROGRAM, []
    if header := _HEADER.fullmatch(texts[0]):
        entries = [entry[1] for entry in map(_ENTRY.fullmatch, texts) if entry]
        kind, names = UnitKind.ROUTINE, [header[1] or header[2], *entries]
    elif named := _NAMED.fullmatch(texts[0]):
        kind, names = UnitKind[named[1]], [named[2]] if named[2] else []
    if kind is UnitKind.MODULE:
        names += [header[1] or header[2] for header in map(_HEADER.fullmatch, texts) if header]
    if len(lines) > MOST_STATEMENTS:
        message = f"this program unit has more than {MOST_STATEMENTS:,} statements"
        diagnostics.append(Diagnostic("error", "too-large", message, lines[0].position))
    position = lines[0].position if lines else diagnostics[0].position
    assert position
    code = "\n".join([f"{line.label} {line.text}" for line in lines]).encode()
    return ProgramUnit(
        kind,
        tuple(names),
        position.uncommented,
        tuple(diagnostics),
        _commons(texts),
        tuple(
            {use[1]: None for text in texts if text[:3] == "USE" and (use := USE.fullmatch(text))}
        ),
        code and hashlib.sha256(code).digest(),
        _packed(lines, position),
    )


def _commons(texts: list[str]) -> frozenset[str]:
    lists = [text[6:] for text in texts if text.startswith("COMMON")]
    joined = "".join(text if text.startswith("/") else f"//{text}" for text in lists)
    return frozenset(re.findall(f"/({NAME}|)(?=/)", joined))
