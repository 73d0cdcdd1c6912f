"""A statement's text in normal form, free of everything that depends on columns and blanks."""

import re
import string
from functools import lru_cache
from typing import NamedTuple

from odyssey.diagnostics import Position
from odyssey.immutable import immutable


class SourceLine(NamedTuple):
    """One whole statement: in upper case and without blanks, except in character constants.

    A Hollerith constant `nHxxx` is written `H_'xxx'`, or `'xxx'` in a FORMAT statement. Characters
    stand for bytes (Latin-1), so that strings go out as they came in.
    """

    label: int | None
    text: str
    position: Position
    origin: str = ""  # as in `Card`
    last_paragraph: int = 0  # the index of the first of its comments after the last blank line


@immutable(slots=True)
class Scanned:
    statements: tuple[str, ...]
    remarks: tuple[tuple[int, str], ...] = ()  # each with the index of its line
    problem: str = ""


_SQUEEZE = str.maketrans(string.ascii_lowercase, string.ascii_uppercase, " \t\f\n")
_SPECIAL = re.compile(r"""['"!;]|[Hh]""")
_NOT_PLAIN = re.compile(r"""['"!;]|[0-9][ \t\n]*+[Hh]""")
_STRING = re.compile(r"""'(?:[^']++|'\n?')*+'|"(?:[^"]++|"\n?")*+\"""")
_LENGTH_FOLLOWS = re.compile(r"[A-Z]*(?:INTEGER|REAL|COMPLEX|LOGICAL|CHARACTER)\*")


def squeeze(code: str) -> str:
    return code.translate(_SQUEEZE)


@lru_cache(maxsize=1 << 14)  # the statements of INCLUDE files come again and again
def scan(text: str, labelled: bool) -> Scanned:
    """Normalise the statement fields of a line and its continuations, joined by newlines."""
    if not _NOT_PLAIN.search(text):
        return Scanned((squeeze(text),))
    is_format = labelled and squeeze(text).startswith("FORMAT(")
    statements: list[str] = []
    remarks: list[tuple[int, str]] = []
    parts: list[str] = []  # code and constants in turn
    code = ""
    at = row = counted = 0
    while special := _SPECIAL.search(text, at):
        start, mark = special.start(), special[0]
        code += squeeze(text[at:start])
        at = start + 1
        if mark == "!":
            at = end if (end := text.find("\n", start)) >= 0 else len(text)
            row, counted = row + text.count("\n", counted, start), start
            remarks.append((row, text[start + 1 : at]))
        elif mark == ";":
            statements.append(_joined([*parts, code], is_format))
            parts, code, is_format = [], "", False
        elif mark in "'\"":
            if not (constant := _STRING.match(text, start)):
                return Scanned((), problem="a character constant is not closed")
            parts += (code, constant[0].replace("\n", ""))
            code, at = "", constant.end()
        elif count := _hollerith_count(code, is_format, first=not parts):
            value, at = _take(text, at, int(count[-9:]))
            if not value:
                return Scanned((), problem="a Hollerith constant runs past its statement's end")
            marker = "" if is_format else "H_"
            parts += (code[: -len(count)] + marker, "'" + value.replace("'", "''") + "'")
            code = ""
        else:
            code += "H"
    statements.append(_joined([*parts, code + squeeze(text[at:])], is_format))
    return Scanned(tuple(statements), tuple(remarks))


def _hollerith_count(code: str, is_format: bool, first: bool) -> str:
    """The digits that end `code`, if an H after them starts a Hollerith constant."""
    if not code[-1:].isdigit():
        return ""
    before = code.rstrip(string.digits)
    in_name = before[-1:].isalpha() or before.endswith(("_", "$"))
    if not is_format and (in_name or (first and _LENGTH_FOLLOWS.fullmatch(before))):
        return ""  # X1H, DO 10 H = ..., REAL*8 H
    return code[len(before) :]


def _take(text: str, at: int, count: int) -> tuple[str, int]:
    """The next `count` characters and where they end; none if there are too few."""
    value = ""
    while len(value) < count:
        if at >= len(text):
            return "", at
        piece = text[at : at + count - len(value)]
        value, at = value + piece.replace("\n", ""), at + len(piece)
    return value, at


def _joined(parts: list[str], is_format: bool) -> str:
    """A FORMAT may leave out the commas beside a constant, but `'A''B'` would be one constant."""
    if is_format:
        for index in range(0, len(parts), 2):
            code = parts[index]
            if index > 0 and not code.startswith((",", ")")):
                code = "," + code
            if index < len(parts) - 1 and not code.endswith((",", "(")):
                code += ","
            parts[index] = code
    return "".join(parts)
