"""Executable statements as lines."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from odyssey.diagnostics import Position
from odyssey.emit.expressions import ExpressionPrinter, applied
from odyssey.emit.fixed_form import Comment, LogicalLine
from odyssey.emit.openmp import DirectivePrinter
from odyssey.emit.tape import TapePrinter, as_declared
from odyssey.emit.tokens import Name, Text, separated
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
    Op,
    Point,
    Pop,
    Push,
    Ref,
    Reserve,
    Retrieve,
    Role,
    Routine,
    Simd,
    Statement,
    Stop,
    Symbol,
    Sync,
    Tag,
)
from odyssey.ir.boundary import STATEMENTS
from odyssey.ir.build import negation
from odyssey.ir.threads import sync_of


@dataclass(eq=False)
class _Target:
    """A point between statements. It gets a label when something has to jump there."""

    label: Name | None = None

    def labelled(self) -> Name:
        self.label = self.label or Name()
        return self.label


class _LoopTargets(NamedTuple):
    """Where the innermost loop's EXIT and CYCLE lead."""

    exit: _Target | None = None
    cycle: _Target | None = None


class BodyPrinter:
    """Prints a body into `lines`. A call in `pointers` goes through its procedure pointer."""

    def __init__(
        self, routine: Routine, show: ExpressionPrinter, pointers: Mapping[Call, Symbol]
    ) -> None:
        self.lines: list[LogicalLine | Comment] = []
        self._show, self._tape, self._pointers = show, TapePrinter(show), pointers
        self._targets: dict[Tag, _Target] = {}
        self._commented: set[tuple[Position, str]] = set()
        self.heading = self._comments(routine.position)
        end = _Target()
        self._openmp = DirectivePrinter(routine, show, set(pointers.values()))
        is_enclosed = routine.threads.team or routine.threads.is_exclusive
        self._end = None if routine.is_main or is_enclosed else end
        chosen = routine.result if routine.alternates else None
        self._return: Text = ("RETURN ", show.names(chosen)) if chosen else "RETURN"
        self._statements(routine.body, 0, end, _LoopTargets())
        self._put_label(end, 0)
        opening, closing = self._openmp.around()
        self.lines = [*opening, *self.lines, *closing]
        if chosen:
            self.lines.append(LogicalLine(0, self._return))
        self._number_labels()

    def _number_labels(self) -> None:
        margins = (line.margin for line in self.lines if isinstance(line, LogicalLine))
        labels = [margin for margin in margins if isinstance(margin, Name)]
        step = 10 if len(labels) < 10_000 else 1
        for k, label in enumerate(labels, 1):
            label.spelling = str(step * k)

    def _comments(self, position: Position) -> list[Comment]:
        if not position.comments:
            return []
        fresh = [text for text in position.comments if (position, text) not in self._commented]
        self._commented.update((position, text) for text in fresh)
        return [Comment(text) for text in fresh]

    def _put_label(self, target: _Target, depth: int) -> None:
        if target.label:
            self.lines.append(LogicalLine(depth, "CONTINUE", target.label))

    def _statements(self, body: Body, depth: int, end: _Target, inside: _LoopTargets) -> None:
        for previous, statement in zip((None, *body), body, strict=False):
            self.lines += self._comments(statement.position)
            after = end if statement is body[-1] else _Target()
            match statement:
                case Block(tag, inner):
                    self._targets[tag] = after
                    self._statements(inner, depth, after, inside)
                case If(Op("TYPE IS", (selector, name, record)), inner):
                    self._select_type(selector, name, record, depth)
                    self._statements(inner, depth + 1, after, inside)
                    self.lines.append(LogicalLine(depth, "END SELECT"))
                case If():
                    self._if(statement, depth, after, inside)
                case Do() | Loop():
                    self._loop(statement, depth, after)
                case Push() | Pop() | Reserve() | Retrieve():
                    self.lines += [
                        LogicalLine(depth, t) for t in self._tape.texts(statement, previous)
                    ]
                case Point():
                    self.lines += [LogicalLine(depth, t) for t in self._tape.pointed(statement)]
                case Call() if kind := sync_of(statement):
                    is_repeated = previous and kind is sync_of(previous) is Sync.BARRIER
                    self.lines += [] if is_repeated else self._openmp.lines(statement, depth)
                case Assign() if self._openmp.is_atomic:
                    self.lines += self._openmp.atomic(statement, depth)
                case _:
                    self.lines += self._simple(statement, depth, inside)
            if after is not end:
                self._put_label(after, depth)

    def _select_type(self, selector: Expr, name: Expr, record: Expr, depth: int) -> None:
        show = self._show
        self.lines.append(
            LogicalLine(depth, ("SELECT TYPE (", show(name), " => ", show(selector), ")"))
        )
        self.lines.append(LogicalLine(depth, ("TYPE IS (", show(record), ")")))

    def _if(self, statement: If, depth: int, after: _Target, inside: _LoopTargets) -> None:
        test = "IF (", self._show(statement.condition), ")"
        if not statement.otherwise and len(statement.then) == 1:
            (only,) = statement.then
            if _is_one_line(only) and only not in self._pointers and not self._openmp.is_atomic:
                self.lines += self._comments(only.position)
                (line,) = self._simple(only, depth, inside)
                self.lines.append(LogicalLine(depth, (test, " ", line.text)))
                return
        while True:
            self.lines.append(LogicalLine(depth, (test, " THEN")))
            self._statements(statement.then, depth + 1, after, inside)
            match statement.otherwise:
                case [If() as statement] if not _is_type_test(statement):
                    self.lines += self._comments(statement.position)
                    test = "ELSE IF (", self._show(statement.condition), ")"
                case _:
                    break
        if statement.otherwise:
            self.lines.append(LogicalLine(depth, "ELSE"))
            self._statements(statement.otherwise, depth + 1, after, inside)
        self.lines.append(LogicalLine(depth, "END IF"))

    def _loop(self, loop: Do | Loop, depth: int, after: _Target) -> None:
        opening: Text = "DO"
        body, cycle = loop.body, _Target()
        match loop:
            case Do(counter, start, stop, step):
                opening = (
                    "DO ",
                    self._show(counter),
                    " = ",
                    self._show.loop_control(start, stop, step),
                )
                if loop.simd:
                    self.lines.append(LogicalLine(0, self._directive(loop.simd), "!$OMP"))
                if loop.simd and not loop.simd.sums:  # unlike OpenMP, this needs no flag
                    self.lines.append(LogicalLine(0, "IVDEP", "!GCC$"))
                if loop.is_scalar:
                    self.lines.append(LogicalLine(0, "NOVECTOR", "!GCC$"))
            case Loop([If(condition, [Exit(tag)], []) as test, *_]) if self._targets[tag] is after:
                self.lines += self._comments(test.position)
                opening, body = ("DO WHILE (", self._show(negation(condition)), ")"), body[1:]
        self.lines.append(LogicalLine(depth, opening))
        self._statements(body, depth + 1, cycle, _LoopTargets(after, cycle))
        self._put_label(cycle, depth + 1)
        self.lines.append(LogicalLine(depth, "END DO"))

    def _directive(self, simd: Simd) -> Text:
        clauses = {" REDUCTION(+:": simd.sums, " PRIVATE(": simd.private}
        lists = {
            key: separated(map(self._show.names, found), ",") for key, found in clauses.items()
        }
        return "SIMD", *((key, names, ")") for key, names in lists.items() if names)

    def _simple(self, statement: Statement, depth: int, inside: _LoopTargets) -> list[LogicalLine]:
        show = self._show
        match statement:
            case Assign(variable, value):
                text: Text = show(variable), " = ", show.assigned(value, variable.type)
            case Exit(tag):
                target = self._targets[tag]
                words = {inside.cycle: "CYCLE", inside.exit: "EXIT", self._end: self._return}
                text = words.get(target) or ("GO TO ", target.labelled())
            case Call():
                return self._call(statement, depth)
            case Io():
                return self._io(statement, depth)
            case Stop(code):
                text = ("STOP ", show(code)) if code else "STOP"
            case _:
                raise AssertionError(f"{statement.position}: cannot print {type(statement)}")
        return [LogicalLine(depth, text)]

    def _call(self, call: Call, depth: int) -> list[LogicalLine]:
        if call.callee.role is Role.INTRINSIC and call.callee.name in STATEMENTS:
            return [
                LogicalLine(
                    depth, _outer_statement(call.callee.name, [*map(self._show, call.args)])
                )
            ]
        callee, before = self._show.procedure(call.callee), []
        if call in self._pointers:
            pointer = self._show.names(self._pointers[call])
            hide = "CALL ", applied(self._show.names.imported("ODYSSEY_HIDE"), [pointer])
            before = [LogicalLine(depth, (pointer, " => ", callee)), LogicalLine(depth, hide)]
            callee = pointer
        args = [self._show.argument(as_declared(arg)) for arg in call.args]
        for index, keyword in enumerate(call.keywords):
            args[index] = (keyword, "=", args[index]) if keyword else args[index]
        returns = [_Target() for _ in call.alternates]
        for index, target in zip(call.alternates, returns, strict=True):
            args.insert(index, ("*", target.labelled()))
        if call.result and not returns:
            assignment = self._show(call.result), " = ", applied(callee, args)
            return [*before, LogicalLine(depth, assignment)]
        text = "CALL ", applied(callee, args) if args else callee
        return before + self._branching(text, call.result, returns, depth)

    def _io(self, io: Io, depth: int) -> list[LogicalLine]:
        given: dict[str, Expr] = dict(io.specifiers)
        plain = ("UNIT", "FMT") if "UNIT" in given and io.keyword in ("READ", "WRITE") else ()
        controls = [self._show(given.pop(name)) for name in plain if name in given]
        controls += [(name, "=", self._show(value)) for name, value in given.items()]
        targets = [_Target() for _ in io.branches]
        controls += [(n, "=", t.labelled()) for n, t in zip(io.branches, targets, strict=True)]
        parts = [io.keyword, applied("", controls) if controls else "", self._show.joined(io.items)]
        return self._branching(separated(filter(None, parts), " "), io.result, targets, depth)

    def _branching(
        self, text: Text, result: Ref | None, targets: list[_Target], depth: int
    ) -> list[LogicalLine]:
        """A statement that may jump to the targets, and code that notes which in `result`."""
        lines, join = [LogicalLine(depth, text)], Name()
        if result and targets:
            for k, target in enumerate([_Target(), *targets]):
                lines.append(
                    LogicalLine(depth, (self._show(result), f" = {k}"), target.label or "")
                )
                lines.append(LogicalLine(depth, ("GO TO ", join)))
            lines[-1] = LogicalLine(depth, "CONTINUE", join)
        return lines


def _is_type_test(statement: If) -> bool:
    return type(statement.condition) is Op and statement.condition.name == "TYPE IS"


def _outer_statement(name: str, args: list[Text]) -> Text:
    """A second argument of ALLOCATE is the type."""
    if name == "=>":
        return args[0], " => ", args[1]
    return name, "(", (args[1], " :: ") if args[1:] else "", args[0], ")"


def _is_one_line(statement: Statement) -> bool:
    match statement:
        case Call(alternates=branches) | Io(branches=branches):
            return not branches and not sync_of(statement)
    return isinstance(statement, Assign | Exit | Stop)
