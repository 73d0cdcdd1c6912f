"""cpp as gfortran runs it, in the traditional mode.

pcpp keeps the macros, expands them and evaluates conditions. It is shown only directives and
lines that hold a macro: on a whole file it would take `//` for a comment, `#` in column 6 for a
directive, and move text to other columns.
"""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pcpp

from odyssey.diagnostics import Position, SourceError
from odyssey.frontend.options import Options
from odyssey.frontend.source.files import find_included, load
from odyssey.frontend.source.fixed_form import Card
from odyssey.frontend.source.includes import check_depth, check_length

MOST_EXPANSIONS = 10_000  # in one line

_PREDEFINED = ("__GFORTRAN__", "_LANGUAGE_FORTRAN", "__GNUC__=12")
_STRING = r"""'(?:[^'\\\n]|\\[\s\S])*+'?|"(?:[^"\\\n]|\\[\s\S])*+"?"""
_LOGICAL_LINE = re.compile(rf"(?:[^\n'\"/\\]++|\\[ \t]*\n|/\*(?s:.*?)(?:\*/|\Z)|{_STRING}|.)*+\n?")
_UNSEEN = re.compile(rf"({_STRING})|/\*(?s:.*?)(\*/|\Z)")
_VERBATIM = re.compile(rf"({_STRING}|//|(?!(?<=\w)##\w|(?<=\w#)#\w)#)")  # but for a paste
_WORD = re.compile(r"([A-Za-z_]\w*)", re.ASCII)
_PARAMETER = r"[ \t]*[A-Za-z_]\w*[ \t]*"
_MACRO_HEAD = re.compile(
    rf"[A-Za-z_]\w*+(\((?:{_PARAMETER}(?:,{_PARAMETER})*)?\)|(?!\())", re.ASCII
)
_DIRECTIVE = re.compile(r"#\s*(\w*)\s*(.*)")


def preprocess(path: Path, options: Options) -> list[Card]:
    macros = _Macros(Position(str(path), 1, 1))
    for definition in (*_PREDEFINED, *options.defines):
        name, equals, value = os.fsencode(definition).decode("latin-1").partition("=")
        macros.add(f"{name} {value if equals else 1}")
    return list(_File(macros, options, (path,)).cards())


class _Macros(pcpp.Preprocessor):  # type: ignore[misc]
    def __init__(self, position: Position) -> None:
        super().__init__()
        self.position = position  # of the line at hand
        self.lines = self.expansions = 0
        self.expand_linemacro = False

    def error(self, message: str) -> SourceError:
        return SourceError("preprocessor", message, self.position)

    def on_error(self, file: str, line: int, msg: str) -> None:
        raise self.error(f"the preprocessor fails here: {msg}")

    def expand_macros(self, tokens: list[Any], expanding_from: Collection[str] = ()) -> Any:
        self.expansions += 1
        if self.expansions > MOST_EXPANSIONS or len(expanding_from) > 100:
            raise SourceError("too-large", "the macros here expand too far", self.position)
        return super().expand_macros(tokens, list(expanding_from))

    def collect_args(self, tokenlist: list[Any], ignore_errors: bool = False) -> Any:
        return super().collect_args(tokenlist, False)  # arguments must end on their line

    def add(self, definition: str) -> None:
        if not (head := _MACRO_HEAD.match(definition)):
            raise self.error(f"this does not define a macro: {definition}")
        body = self._tokens(" " + definition[head.end() :], _WORD.findall(head[1]))
        self.define(self.tokenize(head[0]) + body)

    def expanded(self, text: str) -> str:
        words = _WORD.findall(text)
        is_comment = text[:1] in "Cc*!" and not (text[:1].isalpha() and words[0] in self.macros)
        if is_comment or not ("__" in text or any(word in self.macros for word in words)):
            return text
        here = {"__FILE__": f'"{self.position.file}"', "__LINE__": str(self.position.line)}
        tokens = self.expand_macros(self._tokens(text))
        return "".join(here.get(token.value, token.value) for token in tokens)

    def holds(self, directive: str, condition: str) -> bool:
        if not (name := re.match(r"\w+|\S", condition)):
            raise self.error(f"#{directive} needs a condition.")
        if directive in ("ifdef", "ifndef"):
            return (name[0] in self.macros) == (directive == "ifdef")
        return bool(self.evalexpr(self.tokenize(condition))[0])

    def _tokens(self, text: str, parameters: Collection[str] = ()) -> list[Any]:
        """What only Fortran understands goes as a string. Parameters count inside strings too."""
        tokens = []
        for index, part in enumerate(_VERBATIM.split(text)):
            for piece in _WORD.split(part) if index % 2 and parameters else [part]:
                if index % 2 and piece not in parameters:
                    tokens += self.tokenize('""')
                    tokens[-1].value = piece
                else:
                    tokens += self.tokenize(piece)
        return tokens


@dataclass
class _Conditional:
    position: Position
    active: bool
    settled: bool  # no later branch can be active


class _File:
    def __init__(self, macros: _Macros, options: Options, chain: tuple[Path, ...]) -> None:
        self.macros, self.options, self.chain = macros, options, chain
        self.open: list[_Conditional] = []

    @property
    def active(self) -> bool:
        return not self.open or self.open[-1].active

    def cards(self) -> Iterator[Card]:
        file, macros = str(self.chain[-1]), self.macros
        for number, text in _logical_lines(self.chain[-1]):
            macros.position, macros.expansions = Position(file, number, 1), 0
            macros.lines += 1
            check_length(macros.lines, macros.position)
            if directive := _DIRECTIVE.match(text):
                yield from self._obey(directive[1], directive[2].rstrip())
            elif self.active:
                yield Card(macros.expanded(text), file, number)
        if self.open:
            raise SourceError("preprocessor", "this #if has no #endif", self.open[-1].position)

    def _obey(self, directive: str, rest: str) -> Iterator[Card]:
        macros = self.macros
        match directive:
            case "if" | "ifdef" | "ifndef":
                holds = self.active and macros.holds(directive, rest)
                self.open.append(_Conditional(macros.position, holds, holds or not self.active))
            case "elif" | "else" | "endif" if not self.open:
                raise macros.error(f"this #{directive} has no #if")
            case "elif" | "else":
                last = self.open[-1]
                last.active = not last.settled and (directive == "else" or macros.holds("if", rest))
                last.settled |= last.active
            case "endif":
                self.open.pop()
            case _ if not self.active or directive.isdigit():
                pass
            case "define":
                macros.add(rest)
            case "undef":
                macros.macros.pop("".join(rest.split()[:1]), None)
            case "include":
                yield from self._include(rest)
            case "error":
                raise macros.error(f"#error {rest}")
            case _ if directive not in ("", "line", "pragma", "warning", "ident"):
                raise macros.error(f"#{directive} is not a directive.")

    def _include(self, operand: str) -> Iterator[Card]:
        position = self.macros.position
        if not operand.startswith(('"', "<")):
            operand = self.macros.expanded(" " + operand).strip()
        if not (name := re.match(r'"([^"]+)"|<([^>]+)>', operand)):
            raise self.macros.error('#include needs a "file" or a <file>.')
        beside, given = (self.chain[-1].parent,), self.options.include_dirs
        folders = beside + given if name[1] else given + beside
        path = find_included(name[1] or name[2], folders, position)
        check_depth(self.chain, position)  # a cycle is legal if a guard ends it
        yield from _File(self.macros, self.options, (*self.chain, path)).cards()


def _logical_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Lines with their numbers, joined where a backslash or a C comment crosses their end."""
    number = 1
    for match in _LOGICAL_LINE.finditer(load(path)):
        line = match[0].removesuffix("\n")
        if "\\" in line:
            line = re.sub(r"\\[ \t]*\n", "", line)
        if "/*" in line:
            if any(unseen[2] == "" for unseen in _UNSEEN.finditer(line)):
                position = Position(str(path), number, 1)
                raise SourceError("preprocessor", "this /* comment has no end", position)
            if line.startswith("#"):
                line = re.sub(r"(?<=\w)/\*\*/(?=\w)", "##", line)  # the traditional paste
            line = _UNSEEN.sub(r"\1", line)
        yield number, line
        number += match[0].count("\n")
