"""Macros as traditional cpp expands them: the text is put in place, and then read again.

No library does this. Those for ISO C expand arguments first, cut the text into C's tokens, and
move it to other columns.
"""

import re
from bisect import bisect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from odyssey.diagnostics import Position, SourceError
from odyssey.immutable import immutable

MOST_NESTED = 100
MOST_EXPANSIONS = 10_000  # in one line
MOST_CHARACTERS = 100_000  # that the macros of one line give

BLANKS = " \t\f\v\n"
COMMENT = "\0"  # stands for a C comment in a directive; no source has this character
WORD = re.compile(r"([A-Za-z_]\w*)", re.ASCII)

_TOKEN = re.compile(r"""[A-Za-z_]\w*|[ \t\f\v]+|[0-9]+|\\[\\'"]|/\*|.""", re.ASCII | re.DOTALL)
_PARAMETER = r"[\s\0]*[A-Za-z_]\w*[\s\0]*"
_HEAD = re.compile(
    rf"([A-Za-z_]\w*+)(?:\(({_PARAMETER}(?:,{_PARAMETER})*|[\s\0]*)\)|(?!\())", re.ASCII
)
_QUOTES = {"'": "'", '"': '"'}


def fault(message: str, position: Position, advice: str = "") -> SourceError:
    return SourceError("preprocessor", message, position, advice)


class Spliced(NamedTuple):
    """A line, with those that backslashes join to it."""

    number: int
    text: str
    joints: tuple[int, ...] = ()  # where in `text` each of those starts


def spliced_lines(text: str) -> list[Spliced]:
    lines = []
    parts: list[str] = []
    joints: list[int] = []
    for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
        if "\\" in line and (bare := line.rstrip(BLANKS)).endswith("\\"):
            parts.append(bare[:-1])
            joints.append(len(bare) - 1 + (joints[-1] if joints else 0))
        elif parts:
            lines.append(Spliced(number - len(parts), "".join(parts) + line, tuple(joints)))
            parts, joints = [], []
        else:
            lines.append(Spliced(number, line))
    return [*lines, Spliced(number + 1 - len(parts), "".join(parts))] if parts else lines


@immutable(eq=False)
class Macro:
    name: str
    arity: int | None  # None if it takes no parentheses
    pieces: tuple[str | int, ...]  # text, and the indices of arguments

    def text(self, arguments: list[str]) -> Iterator[str]:
        is_quoted = False
        for piece in self.pieces:
            if isinstance(piece, str):
                is_quoted ^= piece.count('"') % 2 == 1
                yield piece
            else:
                yield _escaped(arguments[piece]) if is_quoted else arguments[piece]


def _escaped(argument: str) -> str:
    """Within double quotes, cpp escapes an argument's own, and the backslashes between them."""
    result, is_inside = "", False
    for before, character in zip("\\" + argument, argument, strict=False):
        is_inside ^= character == '"' and before != "\\"
        result += "\\" * (character == '"' or (is_inside and character == "\\")) + character
    return result


@lru_cache(1 << 14)  # one object for one definition, so that results can be keyed by macros
def defined_by(definition: str) -> Macro | None:
    """Of what follows `#define`. Parameters count inside strings too, and a comment pastes."""
    if not (head := _HEAD.match(definition)):
        return None
    parameters = WORD.findall(head[2] or "")
    body = definition[head.end() :].strip(BLANKS + COMMENT)
    parts = WORD.split(body) if parameters else [body]
    pieces = [parameters.index(p) if p in parameters else p.replace(COMMENT, "") for p in parts]
    return Macro(head[1], None if head[2] is None else len(parameters), tuple(pieces))


@dataclass(slots=True)
class _Text:
    text: str
    macro: Macro | None = None  # that gave it
    at: int = 0


class Scanner:
    """Reads a line, and takes from `following` as far as a C comment or a macro's call goes."""

    def __init__(self, file: str, line: Spliced, following: Iterator[Spliced]) -> None:
        self.position = Position(file, line.number, 1)
        self.starts = [line.number]  # of each line of the result
        self.expansions = self.characters = 0
        self._line, self._following = line, following
        self._stack = [_Text(line.text)]
        self._quotes, self._closing = _QUOTES, ""  # the latter ends the string at hand
        self._comment = ""

    @property
    def line_number(self) -> int:
        return self._line.number + bisect(self._line.joints, self._stack[0].at - 1)

    def unexpanded(self) -> str:
        self._comment = COMMENT
        return "".join(iter(self._token, ""))

    def file_name(self, find: Callable[[str], Macro | None]) -> str:
        self._quotes = _QUOTES | {"<": ">"}
        return self.expanded(find)

    def expanded(
        self,
        find: Callable[[str], Macro | None],
        operators: Mapping[str, Callable[[str], str]] | None = None,
    ) -> str:
        """An operator, such as `defined`, takes a name that is not expanded."""
        result, token = [], self._token()
        while token:
            if self._closing:
                result.append(token)
            elif operators and token in operators:
                result.append(operators[token](self._operand(token)))
            elif not (macro := find(token)):
                result.append(token)
            elif macro.arity is None:
                self._push(macro, [])
            else:
                blanks, after = self._next_mark(macro)
                if after != "(":
                    result.append(token + blanks)
                    token = after
                    continue
                del self.starts[len(self.starts) - blanks.count("\n") :]
                self._push(macro, self._arguments(macro))
            token = self._token()
        return "".join(result)

    def _token(self) -> str:
        """Empty at the end of the line."""
        while True:
            top = self._stack[-1]
            if not (match := _TOKEN.match(top.text, top.at)):
                if top.macro is None:
                    return ""
                self._stack.pop()
                continue
            top.at, token = match.end(), match[0]
            if self._closing:
                self._closing = "" if token == self._closing else self._closing
            elif token in self._quotes:
                self._closing = self._quotes[token]
            elif token == "/*":
                self._skip_comment()
                if not (token := self._comment):
                    continue
            return token

    def _next_line(self) -> bool:
        if line := next(self._following, None):
            self._line, self._stack = line, [_Text(line.text)]
        return line is not None

    def _skip_comment(self) -> None:
        while (end := (top := self._stack[-1]).text.find("*/", top.at)) < 0:
            if top.macro or not self._next_line():
                raise fault("this /* comment has no end", self.position)
        top.at = end + 2

    def _next_mark(self, macro: Macro) -> tuple[str, str]:
        """The blanks and line ends after the name of a macro, and the token after them."""
        blanks = []
        while (token := self._token())[:1] in BLANKS:
            if not token:
                if not self._next_line():
                    break
                if self._line.text.startswith("#"):
                    message = f"after the macro {macro.name} with no arguments, cpp would take "
                    message += f"line {self._line.number} for text, and not for a directive"
                    raise fault(message, self.position, "Put a comment line between them.")
                self.starts.append(self._line.number)
            blanks.append(token or "\n")
        return "".join(blanks), token

    def _arguments(self, macro: Macro) -> list[str]:
        arguments: list[list[str]] = [[]]
        depth = 1
        while True:
            if not (token := self._token()) and not self._next_line():
                raise fault(f"the arguments of the macro {macro.name} have no end", self.position)
            if not self._closing:
                depth += (token == "(") - (token == ")")
            if not depth:
                break
            if token == "," and depth == 1 and not self._closing:
                arguments.append([])
            else:
                arguments[-1].append(token or " ")
        if len(arguments) != macro.arity and (macro.arity or arguments != [[]]):
            message = f"the macro {macro.name} takes {macro.arity} arguments, not {len(arguments)}"
            raise fault(message, self.position)
        return ["".join(argument) for argument in arguments]

    def _operand(self, operator: str) -> str:
        marks = (token for token in iter(self._token, "") if token[0] not in BLANKS)
        if (name := next(marks, "")) == "(":
            name = next(marks, "")
            name *= next(marks, "") == ")"
        if not WORD.fullmatch(name):
            raise fault(f"`{operator}` needs the name of a macro", self.position)
        return name

    def _push(self, macro: Macro, arguments: list[str]) -> None:
        if macro.arity is None and any(text.macro is macro for text in self._stack):
            raise fault(f"the macro {macro.name} is defined in terms of itself", self.position)
        self.expansions += 1
        self._check(len(self._stack), MOST_NESTED, "levels")
        self._check(self.expansions, MOST_EXPANSIONS, "expansions")
        pieces = []
        for piece in macro.text(arguments):
            pieces.append(piece)
            self.characters += len(piece)
            self._check(self.characters, MOST_CHARACTERS, "characters")
        self._stack.append(_Text("".join(pieces), macro))

    def _check(self, count: int, limit: int, unit: str) -> None:
        if count > limit:
            message = f"the macros here expand too far: past {limit:,} {unit}"
            raise SourceError("too-large", message, self.position)
