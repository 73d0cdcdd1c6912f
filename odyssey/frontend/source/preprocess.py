"""cpp as gfortran runs it, in the traditional mode.

pcpp keeps the macros, expands them and evaluates conditions. It is shown only directives and
lines that hold a macro: on a whole file it would take `//` for a comment, `#` in column 6 for a
directive, and move text to other columns.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pcpp

from odyssey.diagnostics import Diagnostic, Position, SourceError, raise_errors
from odyssey.frontend.options import Options
from odyssey.frontend.source.file_log import FileLog, FileState
from odyssey.frontend.source.fixed_form import Card
from odyssey.frontend.source.includes import check_depth, check_length

Result = TypeVar("Result")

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


class _Included(NamedTuple):
    """What comes of an `#include`, under one set of macros."""

    cards: list[Card]
    macros: dict[str, Any]
    lines: int
    states: set[FileState]


class Preprocessor:
    """Keeps its work on each included file for the next source that includes it."""

    def __init__(self, options: Options, file_log: FileLog) -> None:
        self.options, self.file_log = options, file_log
        self.macros = _Macros()
        self.missing: list[Diagnostic] = []  # absent headers of the source at hand
        self._lines: dict[Path, tuple[list[tuple[int, str]], FileState]] = {}
        self._included: dict[tuple[Path, frozenset[Any]], _Included] = {}

    def cards(self, path: Path) -> list[Card]:
        self.macros.restart(Position(str(path), 1, 1))
        for definition in (*_PREDEFINED, *self.options.defines):
            name, equals, value = os.fsencode(definition).decode("latin-1").partition("=")
            self.macros.add(f"{name} {value if equals else 1}")
        for name in self.options.undefines:
            self.macros.macros.pop(name, None)
        self.missing = []
        try:
            return _File(self, (path,)).cards(_logical_lines(path, self.file_log.load(path)))
        finally:  # without a header's macros, neither the text nor a later error can be trusted
            raise_errors(self.missing)

    def included(self, chain: tuple[Path, ...]) -> list[Card]:
        path, macros, log = chain[-1], self.macros, self.file_log.states
        key = path, frozenset(macros.macros.values())
        if known := self._included.get(key):
            macros.macros = dict(known.macros)
            macros.count_lines(known.lines)
            log += known.states
            return known.cards
        if path not in self._lines:
            self._lines[path] = list(_logical_lines(path, self.file_log.load(path))), log[-1]
        lines, own = self._lines[path]
        start, before = len(log), macros.lines
        log.append(own)
        cards = _File(self, chain).cards(lines)
        if not self.missing:
            after = dict(macros.macros)
            self._included[key] = _Included(cards, after, macros.lines - before, set(log[start:]))
        return cards


class _Macros(pcpp.Preprocessor):  # type: ignore[misc]
    """A definition gives the same macro object each time, so results can be keyed by macros."""

    def __init__(self) -> None:
        super().__init__()
        self.expand_linemacro = False
        self._built_in: dict[str, Any] = dict(self.macros)
        self._defined: dict[str, Any] = {}
        self._words: dict[Any, list[str]] = {}  # in the body of each macro that pastes nothing
        self._results: dict[tuple[Any, ...], Any] = {}

    def restart(self, position: Position) -> None:
        self.macros: dict[str, Any] = dict(self._built_in)
        self.position = position  # of the line at hand
        self.lines = self.expansions = 0

    def count_lines(self, lines: int) -> None:
        self.lines += lines
        check_length(self.lines, self.position)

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
        if macro := self._defined.get(definition):
            self.macros[macro.name] = macro
            return
        if not (head := _MACRO_HEAD.match(definition)):
            raise self.error(f"this does not define a macro: {definition}")
        body = definition[head.end() :]
        self.define(self.tokenize(head[0]) + self._tokens(" " + body, _WORD.findall(head[1])))
        if macro := self.macros.get(head[0].partition("(")[0]):
            self._defined[definition] = macro
            if "##" not in body:
                self._words[macro] = _WORD.findall(body)

    def expanded(self, text: str) -> str:
        words = _WORD.findall(text)
        if "__" not in text and self.macros.keys().isdisjoint(words):
            return text
        return self._remembered(self._expanded, text, words)

    def _expanded(self, text: str) -> str:
        here = {"__FILE__": f'"{self.position.file}"', "__LINE__": str(self.position.line)}
        tokens = self.expand_macros(self._tokens(text))
        return "".join(here.get(token.value, token.value) for token in tokens)

    def is_comment(self, text: str) -> bool:
        """One that starts with a C may start with a macro instead."""
        if text[:1] not in "Cc*!":
            return False
        return not ((word := _WORD.match(text)) and word[0] in self.macros)

    def holds(self, directive: str, condition: str) -> bool:
        if not (name := re.match(r"\w+|\S", condition)):
            raise self.error(f"#{directive} needs a condition.")
        if directive in ("ifdef", "ifndef"):
            return (name[0] in self.macros) == (directive == "ifdef")
        return self._remembered(self._is_true, condition, _WORD.findall(condition))

    def _is_true(self, condition: str) -> bool:
        return bool(self.evalexpr(self.tokenize(condition))[0])

    def _remembered(self, work: Callable[[str], Result], text: str, words: list[str]) -> Result:
        """pcpp is slow, so it is asked once for each text and set of macros that the text uses."""
        used: dict[Any, None] = {}
        for word in words:  # which grows
            macro = self.macros.get(word)
            if "__" in word or (macro and macro not in self._words):
                return work(text)  # it may depend on the line, or paste a macro's name together
            if macro and macro not in used:
                used[macro] = None
                words += self._words[macro]
        if (key := (work, text, *used)) not in self._results:
            self._results[key] = work(text)
        result: Result = self._results[key]
        return result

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
    def __init__(self, preprocessor: Preprocessor, chain: tuple[Path, ...]) -> None:
        self.preprocessor, self.macros, self.chain = preprocessor, preprocessor.macros, chain
        self.open: list[_Conditional] = []

    @property
    def active(self) -> bool:
        return not self.open or self.open[-1].active

    def cards(self, lines: Iterable[tuple[int, str]]) -> list[Card]:
        file, macros, cards = str(self.chain[-1]), self.macros, []
        for number, text in lines:
            if text[:1] != "#" and (not self.active or macros.is_comment(text)):
                macros.lines += 1
                if self.active:
                    cards.append(Card(text, file, number, file))
                continue
            macros.position, macros.expansions = Position(file, number, 1), 0
            macros.count_lines(1)
            if directive := _DIRECTIVE.match(text):
                cards += self._obey(directive[1], directive[2].rstrip())
            else:
                cards.append(Card(macros.expanded(text), file, number, file))
        if self.open:
            raise SourceError("preprocessor", "this #if has no #endif", self.open[-1].position)
        return cards

    def _obey(self, directive: str, rest: str) -> list[Card]:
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
                return self._include(rest)
            case "error":
                raise macros.error(f"#error {rest}")
            case _ if directive not in ("", "line", "pragma", "warning", "ident"):
                raise macros.error(f"#{directive} is not a directive.")
        return []

    def _include(self, operand: str) -> list[Card]:
        position = self.macros.position
        if not operand.startswith(('"', "<")):
            operand = self.macros.expanded(" " + operand).strip()
        if not (name := re.match(r'"([^"]+)"|<([^>]+)>', operand)):
            raise self.macros.error('#include needs a "file" or a <file>.')
        beside, given = (self.chain[-1].parent,), self.preprocessor.options.include_dirs
        folders = beside + given if name[1] else given + beside
        try:
            path = self.preprocessor.file_log.find_included(name[1] or name[2], folders, position)
        except SourceError as error:
            self.preprocessor.missing.append(error.diagnostic)
            return []
        check_depth(self.chain, position)  # a cycle is legal if a guard ends it
        return self.preprocessor.included((*self.chain, path))


def _logical_lines(path: Path, text: str) -> Iterator[tuple[int, str]]:
    """Lines with their numbers, joined where a backslash or a C comment crosses their end."""
    number = 1
    for match in _LOGICAL_LINE.finditer(text):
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
