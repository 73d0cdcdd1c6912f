"""Fixed form: columns, continuation lines, comments and character constants."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

_WIDTH = 72
_DEEPEST_INDENT = 12  # levels

# The characters of a constant are shifted out of Latin-1, so that none is taken for punctuation.
_SHIELD = {code: code + 0x100 for code in range(0x100)}
_UNSHIELD = {shifted: code for code, shifted in _SHIELD.items()}

# A line may end after a comma or before an operator; the lower the cost, the better the place.
_BREAK = re.compile(r"[()]|, ?|(?<== )| (?=[-+.])|//|\*\*|(?<=[^(,= ])[*/]")
_COST = {",": 0, " ": 0, "": 4, "//": 1, "*": 5, "/": 5, "(": 10, "**": 30}
_COST_OF_A_LEVEL = 7


class Line(NamedTuple):
    depth: int
    text: str
    margin: str = ""  # a label, "C" for a comment, or a directive's sentinel


def shielded(text: str) -> str:
    return text.translate(_SHIELD)


def quoted(text: str) -> list[str]:
    """Constants that, joined, give the text. Each fits a line, so no line length can pad it."""
    quote = '"' if "'" in text and '"' not in text else "'"
    room = 60 if quote not in text else 30
    parts = re.findall(rf"(?s).{{1,{room}}}\Z|.{{{room // 2},{room - 1}}}[ ,]|.{{{room}}}", text)
    return [shielded(quote + part.replace(quote, 2 * quote) + quote) for part in parts or [""]]


def comment(text: str) -> list[str]:
    """Lines that no compiler takes for a directive, which begins in the second column."""
    text = re.sub(r"[\x00-\x1f\x7f]", " ", text.expandtabs()).rstrip(" ")
    text = text.encode("latin-1", "replace").decode("latin-1")
    if not re.match(r"[-= .]|\*\*|\Z", text):
        text = " " + text
    if len(text) < _WIDTH:
        return ["C" + text]
    if len(set(text[_WIDTH - 9 :])) == 1 and text[-1] in "-=*.":  # a rule
        return ["C" + text[: _WIDTH - 1]]
    lines = textwrap.wrap(text, _WIDTH - 1, subsequent_indent=" " * 5, break_on_hyphens=False)
    return ["C" + (line if line[0] in "-= .*" else " " + line)[: _WIDTH - 1] for line in lines]


def statement(depth: int, text: str, margin: str) -> Iterator[str]:
    is_directive = margin.startswith("!")
    lead, indent = margin.rjust(5) + " ", 0 if is_directive else 2 * min(depth, _DEEPEST_INDENT)
    hanging = indent + 4
    start = level = 0
    while start < len(text):
        end = len(text)
        if end - start > _WIDTH - 6 - indent:
            end = _line_end(text, start, _WIDTH - 6 - indent, level)
        if not end:  # a long name or constant: give it the whole line
            indent = 0
            end = len(text) if len(text) - start <= _WIDTH - 6 else 0
            end = end or _line_end(text, start, _WIDTH - 6, level) or start + _WIDTH - 6
        part = text[start:end]
        is_cut = end - start == _WIDTH - 6 and text[end : end + 1] > "\xff"
        level += part.count("(") - part.count(")")
        part = part.rstrip(" ")
        yield lead + " " * indent + (part if part.isascii() else part.translate(_UNSHIELD))
        lead, indent = (margin if is_directive else " " * 5) + "&", 0 if is_cut else hanging
        start = end


def _line_end(text: str, start: int, room: int, level: int) -> int:
    """The best place to end a line: far along, and in few parentheses. Zero if there is none."""
    best, lowest = 0, 10**9
    for found in _BREAK.finditer(text, start, start + room + 2):
        mark = found[0].rstrip(" ") or found[0]
        level += (mark == "(") - (mark == ")")
        end = found.start() if mark in ("*", "/", "//", "**") else found.end()
        if mark != ")" and start < end <= start + room:
            cost = 3 * (_COST[mark] + _COST_OF_A_LEVEL * level) + 2 * (start + room - end)
            if cost <= lowest:
                best, lowest = end, cost
    return best
