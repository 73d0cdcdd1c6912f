"""Fixed form: columns, continuation lines, comments and character constants."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from odyssey.emit.tokens import Text, Verbatim, spelt

_WIDTH = 72
_ROOM = _WIDTH - 6
_DEEPEST_INDENT = 12  # levels
_MOST_CONTINUATIONS = 255  # in Fortran 2008
_OVERLONG = re.compile(rf"\n(?! {{5}}&).*(?:\n {{5}}&.*){{{_MOST_CONTINUATIONS + 1}}}")
_ESCAPE_OR_CHARACTER = re.compile(r"(?s)\\[xuU][0-9A-Fa-f]{1,8}|\\.|.")
_SPARE_BLANK = re.compile(r"(?<![A-Z]) ")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")

# Where a line may end, and the cost of ending there, in columns left unused.
_COSTS = {
    r", ?": 4,
    r" (?=\.(?:AND|OR|N?EQV)\.)|(?<=\)) (?=[A-Z])": 0,
    r" (?=[-+] )|(?=//)": 6,
    r"(?<== )| (?=\.)": 20,
    r"(?<![(,= */])(?=[*/][^*/])": 26,
    r"(?<=\()|(?<=[=*/])(?=')": 30,
}
# The first test is only for speed: it passes over the inside of a word.
_BREAK = re.compile(rf"(?!(?<=\w)\w)(?:{'|'.join(f'({place})' for place in _COSTS)})")
_COST_OF_GROUP = dict(enumerate(_COSTS.values(), 1))
_COST_OF_A_LEVEL = 12  # of parentheses


class LogicalLine(NamedTuple):
    """A statement or directive, before it is broken into continuation lines."""

    depth: int
    text: Text
    margin: Text = ""  # a label, or a directive's sentinel


class Comment(NamedTuple):
    text: str


def laid_out(lines: Iterable[LogicalLine | Comment]) -> str:
    return "".join(
        f"{physical}\n"
        for line in lines
        for physical in (_comment(line.text) if isinstance(line, Comment) else _statement(line))
    )


def has_overlong_statement(text: str) -> bool:
    return text.count("&") > _MOST_CONTINUATIONS and bool(_OVERLONG.search(text))


def quoted(text: str) -> list[Verbatim]:
    """Constants that concatenate to the text. Each fits a line: one that is continued would be
    padded with blanks under a flag for longer lines."""
    quote = '"' if "'" in text and '"' not in text else "'"
    room = 48 if quote not in text else 24
    parts = re.findall(rf"(?s).{{1,{room}}}\Z|.{{{room // 2},{room - 1}}}[ ,]|.{{{room}}}", text)
    if "\\" in text:  # a break must not part an escape
        parts = [""]
        for unit in _ESCAPE_OR_CHARACTER.findall(text):
            parts[-1:] = [parts[-1] + unit] if len(parts[-1] + unit) <= room else [parts[-1], unit]
    return [Verbatim(quote + part.replace(quote, 2 * quote) + quote) for part in parts or [""]]


def _comment(text: str) -> list[str]:
    """The second column never has a letter or `$`, which could make the comment a directive."""
    text = _CONTROL.sub(" ", text.expandtabs()).rstrip(" ")
    text = text.encode("latin-1", "replace").decode("latin-1")
    if text and not text.startswith(("-", "=", " ", ".", "**")):
        text = " " + text
    if len(text) < _WIDTH:
        return ["C" + text]
    is_ruler = len(set(text[_WIDTH - 9 :])) == 1 and text[-1] in "-=*."
    if is_ruler:  # a row of dashes is cut, not wrapped
        return ["C" + text[: _WIDTH - 1]]
    lines = textwrap.wrap(text, _WIDTH - 1, subsequent_indent=" " * 5, break_on_hyphens=False)
    return ["C" + (line if line[0] in "-= .*" else " " + line)[: _WIDTH - 1] for line in lines]


def _statement(line: LogicalLine) -> list[str]:
    lines = list(_continued(line))
    if len(lines) > _MOST_CONTINUATIONS + 1 and not lines[0].startswith("!"):
        first, *others = _packed(spelt(line.text))
        return [lines[0][:6] + first, *(f"     &{other}" for other in others)]
    return lines


def _packed(tokens: list[str]) -> Iterator[str]:
    """Full lines, with no blank but those after words. Only constants stay whole."""
    line = ""
    for token in tokens:
        for piece in [token] if type(token) is Verbatim else _SPARE_BLANK.sub("", token):
            if line and len(line) + len(piece) > _ROOM:
                yield line
                line = ""
            line += piece
            while len(line) > _ROOM:  # a long Hollerith constant
                yield line[:_ROOM]
                line = line[_ROOM:]
    yield line


def _continued(line: LogicalLine) -> Iterator[str]:
    tokens, margin = spelt(line.text), "".join(spelt(line.margin)) if line.margin else ""
    lead, indent = margin.rjust(5) + " ", 2 * min(line.depth, _DEEPEST_INDENT)
    text = masked = "".join(tokens)  # breaks are sought in a copy with its constants masked
    if len(text) <= _ROOM - indent and text[-1:] != " ":  # most lines, for speed
        yield lead + " " * indent + text
        return
    if Verbatim in map(type, tokens):
        masked = "".join("'" * len(t) if type(t) is Verbatim else t for t in tokens)
    hanging, start = indent + 4, 0
    while start < len(text):
        if not (end := _line_end(masked, start, _ROOM - indent)):
            indent = 0  # a long name or constant gets the whole line
            end = _line_end(masked, start, _ROOM)
        is_cut, end = not end, end or start + _ROOM
        yield lead + " " * indent + text[start : start + len(masked[start:end].rstrip(" "))]
        lead = (margin if margin.startswith("!") else " " * 5) + "&"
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
