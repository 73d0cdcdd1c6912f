"""Executable statements as lines."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from odyssey.diagnostics import Position
from odyssey.emit.columns import Line
from odyssey.emit.expressions import Expressions
from odyssey.emit.tape import Tape, as_declared
from odyssey.ir import (
    Assign,
    Block,
    Body,
    Call,
    Do,
    Exit,
    Expr,
    If,
    Io,
    Loop,
    Point,
    Pop,
    Push,
    Ref,
    Reserve,
    Retrieve,
    Routine,
    Simd,
    Statement,
    Stop,
    Symbol,
    Tag,
)
from odyssey.ir.build import negation

_FIRST_LABEL_MARK = 0x100000  # labels are numbered last, so that they rise through the text


@dataclass(eq=False)
class _Place:
    """A point between statements. It gets a label when something has to jump there."""

    label: str = ""


class _Around(NamedTuple):
    """Where the innermost loop's EXIT and CYCLE lead."""

    exit: _Place | None = None
    cycle: _Place | None = None


class Statements:
    """Prints a routine's body into `lines`. A call in `disguises` goes through that pointer."""

    def __init__(
        self, routine: Routine, show: Expressions, disguises: Mapping[Call, Symbol]
    ) -> None:
        self.lines: list[Line] = []
        self._show, self._tape, self._disguises = show, Tape(show), disguises
        self._places: dict[Tag, _Place] = {}
        self._labels = 0
        self._commented: set[tuple[Position, str]] = set()
        self.heading = self._comments(routine.position)
        end = _Place()
        self._end = None if routine.is_main else end
        chosen = routine.result if routine.alternates else None
        self._return = f"RETURN {show.names(chosen)}" if chosen else "RETURN"
        self._body(routine.body, 0, end, _Around())
        self._mark(end, 0)
        if chosen:
            self.lines.append(Line(0, self._return))

    def label_spellings(self) -> dict[int, str]:
        marks = [line.margin for line in self.lines if line.margin >= chr(_FIRST_LABEL_MARK)]
        step = 10 if len(marks) < 10_000 else 1
        return {ord(mark): str(step * k) for k, mark in enumerate(marks, 1)}

    def _comments(self, position: Position) -> list[Line]:
        if not position.comments:
            return []
        fresh = [text for text in position.comments if (position, text) not in self._commented]
        self._commented.update((position, text) for text in fresh)
        return [Line(0, text, "C") for text in fresh]

    def _label(self, place: _Place) -> str:
        if not place.label:
            place.label = chr(_FIRST_LABEL_MARK + self._labels)
            self._labels += 1
        return place.label

    def _mark(self, place: _Place, depth: int) -> None:
        if place.label:
            self.lines.append(Line(depth, "CONTINUE", place.label))

    def _body(self, body: Body, depth: int, end: _Place, around: _Around) -> None:
        for previous, statement in zip((None, *body), body, strict=False):
            self.lines += self._comments(statement.position)
            after = end if statement is body[-1] else _Place()
            match statement:
                case Block(tag, inner):
                    self._places[tag] = after
                    self._body(inner, depth, after, around)
                case If():
                    self._if(statement, depth, after, around)
                case Do() | Loop():
                    self._loop(statement, depth, after)
                case Push() | Pop() | Reserve() | Retrieve():
                    self.lines += [Line(depth, t) for t in self._tape.texts(statement, previous)]
                case Point():
                    self.lines += [Line(depth, t) for t in self._tape.pointed(statement)]
                case _:
                    self.lines += self._simple(statement, depth, around)
            if after is not end:
                self._mark(after, depth)

    def _if(self, statement: If, depth: int, after: _Place, around: _Around) -> None:
        test = f"IF ({self._show(statement.condition)})"
        if not statement.otherwise and len(statement.then) == 1:
            (only,) = statement.then
            if _is_one_line(only) and only not in self._disguises:
                self.lines += self._comments(only.position)
                (line,) = self._simple(only, depth, around)
                self.lines.append(Line(depth, f"{test} {line.text}"))
                return
        while True:
            self.lines.append(Line(depth, f"{test} THEN"))
            self._body(statement.then, depth + 1, after, around)
            match statement.otherwise:
                case [If() as statement]:
                    self.lines += self._comments(statement.position)
                    test = f"ELSE IF ({self._show(statement.condition)})"
                case _:
                    break
        if statement.otherwise:
            self.lines.append(Line(depth, "ELSE"))
            self._body(statement.otherwise, depth + 1, after, around)
        self.lines.append(Line(depth, "END IF"))

    def _loop(self, loop: Do | Loop, depth: int, after: _Place) -> None:
        header, body, cycle = "DO", loop.body, _Place()
        match loop:
            case Do(counter, start, stop, step):
                header = f"DO {self._show(counter)} = {self._show.steps(start, stop, step)}"
                if loop.simd:
                    self.lines.append(Line(0, self._directive(loop.simd), "!$OMP"))
                if loop.simd and not loop.simd.sums:  # heeded with no flag
                    self.lines.append(Line(0, "IVDEP", "!GCC$"))
            case Loop([If(condition, [Exit(tag)], []) as test, *_]) if self._places[tag] is after:
                self.lines += self._comments(test.position)
                header, body = f"DO WHILE ({self._show(negation(condition))})", body[1:]
        self.lines.append(Line(depth, header))
        self._body(body, depth + 1, cycle, _Around(after, cycle))
        self._mark(cycle, depth + 1)
        self.lines.append(Line(depth, "END DO"))

    def _directive(self, simd: Simd) -> str:
        clauses = {"REDUCTION(+:": simd.sums, "PRIVATE(": simd.private}
        lists = {head: ",".join(map(self._show.names, found)) for head, found in clauses.items()}
        return "SIMD" + "".join(f" {head}{names})" for head, names in lists.items() if names)

    def _simple(self, statement: Statement, depth: int, around: _Around) -> list[Line]:
        show = self._show
        match statement:
            case Assign(target, value):
                text = f"{show(target)} = {show.assigned(value, target.type)}"
            case Exit(tag):
                place = self._places[tag]
                words = {around.cycle: "CYCLE", around.exit: "EXIT", self._end: self._return}
                text = words.get(place) or f"GO TO {self._label(place)}"
            case Call():
                return self._call(statement, depth)
            case Io():
                return self._io(statement, depth)
            case Stop(code):
                text = f"STOP {show(code)}" if code else "STOP"
            case _:
                raise AssertionError(f"{statement.position}: cannot print {type(statement)}")
        return [Line(depth, text)]

    def _call(self, call: Call, depth: int) -> list[Line]:
        callee, before = self._show.procedure(call.callee), []
        if call in self._disguises:
            pointer = self._show.names(self._disguises[call])
            hide = f"CALL {self._show.names.imported('ODYSSEY_HIDE')}({pointer})"
            callee, before = pointer, [Line(depth, f"{pointer} => {callee}"), Line(depth, hide)]
        args = [self._show.argument(as_declared(arg)) for arg in call.args]
        returns = [_Place() for _ in call.alternates]
        for index, place in zip(call.alternates, returns, strict=True):
            args.insert(index, f"*{self._label(place)}")
        if call.result and not returns:
            return [
                *before,
                Line(depth, f"{self._show(call.result)} = {callee}({', '.join(args)})"),
            ]
        text = f"CALL {callee}({', '.join(args)})" if args else f"CALL {callee}"
        return before + self._branching(text, call.result, returns, depth)

    def _io(self, io: Io, depth: int) -> list[Line]:
        given: dict[str, Expr] = dict(io.specifiers)
        plain = ("UNIT", "FMT") if "UNIT" in given and io.keyword in ("READ", "WRITE") else ()
        controls = [self._show(given.pop(name)) for name in plain if name in given]
        controls += [f"{name}={self._show(value)}" for name, value in given.items()]
        places = [_Place() for _ in io.branches]
        controls += [f"{n}={self._label(p)}" for n, p in zip(io.branches, places, strict=True)]
        parts = [io.keyword, f"({', '.join(controls)})" if controls else ""]
        text = " ".join(filter(None, [*parts, self._show.joined(io.items)]))
        return self._branching(text, io.result, places, depth)

    def _branching(
        self, text: str, result: Ref | None, places: list[_Place], depth: int
    ) -> list[Line]:
        """A statement that may jump to the places, and code that notes which in `result`."""
        lines, join = [Line(depth, text)], _Place()
        if result and places:
            for k, place in enumerate([_Place(), *places]):
                lines.append(Line(depth, f"{self._show(result)} = {k}", place.label))
                lines.append(Line(depth, f"GO TO {self._label(join)}"))
            lines[-1] = Line(depth, "CONTINUE", join.label)
        return lines


def _is_one_line(statement: Statement) -> bool:
    match statement:
        case Call(alternates=branches) | Io(branches=branches):
            return not branches
    return isinstance(statement, Assign | Exit | Stop)
