"""cpp as gfortran runs it, in the traditional mode: files and directives."""

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from odyssey.diagnostics import Diagnostic, Position, SourceError, raise_errors
from odyssey.frontend.options import Options
from odyssey.frontend.source.conditions import ConditionError, is_true
from odyssey.frontend.source.file_log import FileLog, FileState
from odyssey.frontend.source.fixed_form import Card
from odyssey.frontend.source.macros import (
    BLANKS,
    COMMENT,
    WORD,
    Macro,
    Scanner,
    Spliced,
    defined_by,
    fault,
    spliced_lines,
)
from odyssey.frontend.source.mpi_header import mpi_header
from odyssey.frontend.source.predefined import COMPUTED, PREDEFINED, assumption, is_assumed
from odyssey.frontend.source.reading_limits import check_count, check_depth

_DIRECTIVE = re.compile(r"[\s\0]*(\w+|.?)[\s\0]*", re.ASCII)
_LINE = re.compile(r'\s*([0-9]{1,10})(?:\s*("(?:[^"\\]|\\.)*").*|\s*)')
_REMARK = re.compile(r"[Cc*!](?!\$)")  # after a sentinel such as C$OMP, macros count


class _Included(NamedTuple):
    """What comes of an `#include`, under one set of macros."""

    cards: list[Card]
    macros: dict[str, Macro]
    closed: frozenset[str]
    warnings: list[Diagnostic]
    work: Counter[str]
    states: set[FileState]


class Preprocessor:
    """Keeps its work on each included file for the next source that includes it."""

    def __init__(self, options: Options, file_log: FileLog) -> None:
        self.options, self.file_log = options, file_log
        self._lines: dict[Path, tuple[list[Spliced], FileState]] = {}
        self._included: dict[tuple[Path, frozenset[Macro], frozenset[str]], _Included] = {}
        self._restart()

    def _restart(self) -> None:
        self.macros = dict(PREDEFINED)
        self.closed: frozenset[str] = frozenset()  # the files that have said `#pragma once`
        self.missing: list[Diagnostic] = []  # absent headers
        self.warnings: list[Diagnostic] = []
        self._work: Counter[str] = Counter()

    def cards(self, path: Path) -> list[Card]:
        self._restart()
        source = _File(self, (path,), spliced_lines(self.file_log.load(path)))
        for definition in self.options.defines:
            name, equals, value = os.fsencode(definition).decode("latin-1").partition("=")
            source.define(f"{name} {value if equals else 1}".partition("\n")[0])
        for name in self.options.undefines:
            self.macros.pop(name, None)
        try:
            return source.cards()
        finally:  # without a header's macros, neither the text nor a later error can be trusted
            raise_errors(self.missing)

    def count(self, unit: str, amount: int, position: Position) -> None:
        self._work[unit] += amount
        check_count(unit, self._work[unit], position)

    def included(self, chain: tuple[Path, ...], position: Position) -> list[Card]:
        path, log = chain[-1], self.file_log.states
        key = path, frozenset(self.macros.values()), self.closed
        if known := self._included.get(key):
            self.macros, self.closed = dict(known.macros), known.closed
            self.warnings += known.warnings
            log += known.states
            for unit, amount in known.work.items():
                self.count(unit, amount, position)
            return known.cards
        if path not in self._lines:
            self._lines[path] = spliced_lines(self.file_log.load(path)), log[-1]
        lines, own = self._lines[path]
        logged, warned, worked = len(log), len(self.warnings), self._work.copy()
        log.append(own)
        self.count("lines", len(lines), position)
        cards = _File(self, chain, lines).cards()
        if not self.missing:
            effects = self.warnings[warned:], self._work - worked, set(log[logged:])
            self._included[key] = _Included(cards, dict(self.macros), self.closed, *effects)
        return cards


@dataclass
class _Conditional:
    position: Position
    active: bool
    settled: bool  # no later branch can be active


class _File:
    def __init__(self, source: Preprocessor, chain: tuple[Path, ...], lines: list[Spliced]) -> None:
        self.source, self.chain, self.file = source, chain, str(chain[-1])
        self.lines = iter(lines)
        self.position = Position(self.file, 1, 1)  # of the directive at hand
        self.open: list[_Conditional] = []
        # What `#line` changes: the text of __FILE__, and how far __LINE__ is from the truth.
        name = re.sub(r'[\\"]', r"\\\g<0>", os.fsencode(self.file).decode("latin-1"))
        self.quoted_name, self.line_shift = '"' + name.replace("\n", r"\n") + '"', 0

    @property
    def active(self) -> bool:
        return not self.open or self.open[-1].active

    def cards(self) -> list[Card]:
        file, cards, active = self.file, [], True
        for line in self.lines:
            text = line.text
            if text[:1] == "#":
                cards += self._directive(line)
                active = self.active
            elif not active:
                self._without_comments(line)  # one may hide a directive
            elif "/*" in text or not self.source.macros.keys().isdisjoint(WORD.findall(text)):
                cards += self._expanded_cards(line)
            else:
                cards.append(Card(text, file, line.number, file))
        if self.open:
            raise fault("this #if has no #endif", self.open[-1].position)
        return cards

    def _without_comments(self, line: Spliced) -> str:
        return Scanner(self.file, line, self.lines).unexpanded() if "/*" in line.text else line.text

    def _expanded_cards(self, line: Spliced) -> Iterator[Card]:
        """cpp does not know a Fortran comment, but one that stays so is kept as it was written."""
        scanner, warned = Scanner(self.file, line, self.lines), len(self.source.warnings)
        texts = self._scanned(scanner, scanner.expanded).split("\n")
        if _REMARK.match(line.text) and _REMARK.match(texts[0]):
            texts[0] = line.text
            if len(texts) == 1:
                del self.source.warnings[warned:]
        for text, number in zip(texts, scanner.starts, strict=True):
            yield Card(text, self.file, number, self.file)

    def _scanned(self, scanner: Scanner, scan: Callable[..., str]) -> str:
        text = scan(partial(self._macro, scanner))
        self.source.count("expansions of macros", scanner.expansions, scanner.position)
        self.source.count("characters from macros", scanner.characters, scanner.position)
        return text

    def _macro(self, scanner: Scanner, name: str) -> Macro | None:
        macro = self.source.macros.get(name)
        if name[0] == "_":
            if macro and macro is COMPUTED.get(name):
                return Macro(name, None, (self._computed(name, scanner),))
            self._note_use(name, scanner.position, needs_value=True)
        return macro

    def _computed(self, name: str, scanner: Scanner) -> str:
        match name:
            case "__FILE__":
                return self.quoted_name
            case "__LINE__":
                return str(scanner.line_number + self.line_shift)
            case "__DATE__":
                return f'"{time.asctime()[4:11]}{time.asctime()[-4:]}"'
            case "__TIME__":
                return time.strftime('"%H:%M:%S"')
        raise fault(f"{name} is not supported", scanner.position, "Give its value with -D.")

    def _is_defined(self, name: str) -> bool:
        self._note_use(name, self.position, needs_value=False)
        return name in self.source.macros

    def _note_use(self, name: str, position: Position, needs_value: bool) -> None:
        macro = self.source.macros.get(name)
        if is_assumed(name, macro, needs_value) and name not in self.source.options.undefines:
            self.source.warnings.append(assumption(name, macro, position))

    def _scanner(self, operand: str) -> Scanner:
        return Scanner(self.file, Spliced(self.position.line, operand), iter(()))

    def define(self, definition: str) -> None:
        if not (macro := defined_by(definition)):
            message = f"this does not define a macro: {definition.replace(COMMENT, ' ')}"
            raise fault(message, self.position)
        self.source.macros[macro.name] = macro

    def _directive(self, line: Spliced) -> list[Card]:
        self.position = Position(self.file, line.number, 1)
        _, directive, written = _DIRECTIVE.split(self._without_comments(line)[1:], maxsplit=1)
        rest = written.replace(COMMENT, " ").rstrip(BLANKS)
        if self._branch(directive, rest) or not self.active:
            return []
        match directive:
            case "define":
                self.define(written)
            case "undef":
                self.source.macros.pop(self._name(directive, rest), None)
            case "include":
                return self._include(rest)
            case "error":
                raise fault(f"#error {rest}", self.position)
            case "pragma":
                self._pragma(rest)
            case _ if directive == "line" or directive.isdigit():
                self._renumber(f"{directive.removeprefix('line')} {rest}", line)
            case "include_next" | "import" | "assert" | "unassert":
                raise fault(f"#{directive} is not supported", self.position)
            case _ if directive not in ("", "warning", "ident", "sccs"):
                raise fault(f"#{directive} is not a directive.", self.position)
        return []

    def _branch(self, directive: str, rest: str) -> bool:
        """Obey the directive if it is part of a conditional."""
        if directive in ("if", "ifdef", "ifndef"):
            holds = self.active and self._holds(directive, rest)
            self.open.append(_Conditional(self.position, holds, holds or not self.active))
        elif directive not in ("elif", "elifdef", "elifndef", "else", "endif"):
            return False
        elif not self.open:
            raise fault(f"this #{directive} has no #if", self.position)
        elif directive == "endif":
            self.open.pop()
        else:
            last = self.open[-1]
            last.active = not last.settled and (directive == "else" or self._holds(directive, rest))
            last.settled |= last.active
        return True

    def _holds(self, directive: str, condition: str) -> bool:
        if directive.endswith("def"):
            return self._is_defined(self._name(directive, condition)) != directive.endswith("ndef")
        scanner = self._scanner(condition)
        operators = {"defined": lambda name: f" {self._is_defined(name):d} "}
        try:
            return is_true(self._scanned(scanner, partial(scanner.expanded, operators=operators)))
        except ConditionError as error:
            raise fault(f"this condition has no value: {error}", self.position) from None

    def _name(self, directive: str, rest: str) -> str:
        if not (name := WORD.match(rest)):
            raise fault(f"#{directive} needs the name of a macro.", self.position)
        return name[0]

    def _pragma(self, rest: str) -> None:
        if rest.split()[:1] == ["once"]:
            self.source.closed |= {os.path.realpath(self.file)}
        elif rest.startswith(("push_macro", "pop_macro")):
            raise fault(f"#pragma {rest} is not supported", self.position)

    def _renumber(self, operand: str, line: Spliced) -> None:
        """Messages still point at the lines of the file itself."""
        scanner = self._scanner(operand)
        if not (given := _LINE.fullmatch(self._scanned(scanner, scanner.expanded))):
            raise fault('#line needs a number, and perhaps a "file".', self.position)
        self.line_shift = int(given[1]) - (line.number + len(line.joints) + 1)
        self.quoted_name = given[2] or self.quoted_name

    def _include(self, operand: str) -> list[Card]:
        source, position = self.source, self.position
        if not operand.startswith(('"', "<")):
            scanner = self._scanner(operand)
            operand = self._scanned(scanner, scanner.file_name).strip(BLANKS)
        if not (name := re.match(r'"([^"]+)"|<([^>]+)>', operand)):
            raise fault('#include needs a "file" or a <file>.', position)
        source.count("#include lines", 1, position)
        beside, given = (self.chain[-1].parent,), source.options.include_dirs
        folders = beside + given if name[1] else given + beside
        if header := mpi_header(name[1] or name[2], folders, source.file_log, position):
            return header
        try:
            path = source.file_log.find_included(name[1] or name[2], folders, position)
        except SourceError as error:
            source.missing.append(error.diagnostic)
            return []
        if source.closed and os.path.realpath(path) in source.closed:
            return []
        check_depth(self.chain, position)  # a cycle is legal if a guard ends it
        return source.included((*self.chain, path), position)
