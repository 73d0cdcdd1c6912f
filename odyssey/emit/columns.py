"""Fixed form: columns, continuation lines, comments and character constants."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

_WIDTH = 72
_ROOM = _WIDTH - 6
_DEEPEST_INDENT = 12  # levels

# The characters of a constant are shifted out of Latin-1, so that none is taken for punctuation.
_SHIELD = {code: code + 0x100 for code in range(0x100)}
_UNSHIELD = {shifted: code for code, shifted in _SHIELD.items()}

# Where a line may end, and how many unused columns it is worth to avoid ending there.
_COSTS = {
    r", ?": 4,
    r" (?=\.(?:AND|OR|N?EQV)\.)|(?<=\)) (?=[A-Z])": 0,
    r" (?=[-+] )|(?=//)": 6,
    r"(?<== )| (?=\.)": 20,
    r"(?<![(,= */])(?=[*/][^*/])": 26,
    r"(?<=\()|(?<=[=*/])(?=[\u0100-\u01ff])": 30,
}
_BREAK = re.compile("|".join(f"({place})" for place in _COSTS))
_COST_OF_GROUP = dict(enumerate(_COSTS.values(), 1))
_COST_OF_A_LEVEL = 12  # of parentheses


class Line(NamedTuple):
    depth: int
    text: str
    margin: str = ""  # a label, "C" for a comment, or a directive's sentinel


def shielded(text: str) -> str:
    return text.translate(_SHIELD)


def quoted(text: str) -> list[str]:
    """Constants that, joined, give the text. Each fits a line, so no line length can pad it."""
    quote = '"' if "'" in text and '"' not in text else "'"
    room = 48 if quote not in text else 24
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
    lead, indent = margin.rjust(5) + " ", 2 * min(depth, _DEEPEST_INDENT)
    hanging, start = indent + 4, 0
    while start < len(text):
        if not (end := _line_end(text, start, _ROOM - indent)):
            indent = 0  # a long name or constant gets the whole line
            end = _line_end(text, start, _ROOM)
        is_cut, end = not end, end or start + _ROOM
        yield lead + " " * indent + text[start:end].rstrip(" ").translate(_UNSHIELD)
        lead = (margin if is_directive else " " * 5) + "&"
        start, indent = end, 0 if is_cut else hanging


def _line_end(text: str, start: int, room: int) -> int:
    """The best place to end a line: far along, and in few parentheses. Zero if there is none."""
    if len(text) - start <= room:
        return len(text)
    choices = []
    for found in _BREAK.finditer(text, start + 1, start + room + 8):
        if (end := found.end()) <= start + room:
            level = text.count("(", start, end) - text.count(")", start, end)
            cost = _COST_OF_GROUP[found.lastindex or 0] + _COST_OF_A_LEVEL * level - end
            choices.append((cost, end))
    return min(choices)[1] if choices else 0
