"""Nests a unit's executable statements into IF, SELECT CASE and DO blocks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

from odyssey.diagnostics import Position, SourceError
from odyssey.frontend.directives import with_comments
from odyssey.frontend.lower.actions import RETURN, Actions, Draft, OpenConstruct
from odyssey.frontend.lower.structure import Goto, Label
from odyssey.frontend.resolve.scope import Scope
from odyssey.frontend.source.lines import SourceLine
from odyssey.frontend.syntax.nodes import (
    Node,
    NodeKind,
    Parsed,
    StatementKind,
    invalid,
    located,
    unsupported,
)
from odyssey.ir import (
    INTEGER,
    LOGICAL,
    Assign,
    Base,
    Block,
    Const,
    Do,
    Exit,
    Expr,
    If,
    Loop,
    Op,
    Ref,
    Statement,
    Tag,
)
from odyssey.ir.build import ONE, both, compare, is_number, negation, number, temporary

MAX_NESTING = 1000  # blocks inside one another; each ELSE IF or CASE counts as one more

_CLOSERS = {
    StatementKind.ELSE_IF: "ELSE IF",
    StatementKind.ELSE: "ELSE",
    StatementKind.END_IF: "END IF",
    StatementKind.CASE: "CASE",
    StatementKind.CASE_DEFAULT: "CASE DEFAULT",
    StatementKind.END_SELECT: "END SELECT",
    StatementKind.END_DO: "END DO",
    StatementKind.END: "END",
    StatementKind.OPENMP_END: "OpenMP directive",
    StatementKind.END_ASSOCIATE: "END ASSOCIATE",
    StatementKind.END_BLOCK: "END BLOCK",
    StatementKind.TYPE_IS: "TYPE IS",
    StatementKind.CLASS_IS: "CLASS IS",
    StatementKind.CLASS_DEFAULT: "CLASS DEFAULT",
}
Arm = tuple[Draft, Expr, Draft, Position]  # what a condition needs, the condition, what it guards


def entry_label(name: str) -> str:
    return f"entry {name}"


class Constructs(Actions):
    def __init__(
        self,
        scope: Scope,
        statements: Sequence[tuple[SourceLine, Parsed]],
        labelled: dict[int, Parsed],
    ) -> None:
        """The statements end with END."""
        super().__init__(scope, labelled, statements[0][0].position)
        self._ahead = [*reversed(statements)]
        self._comments: tuple[str, ...] = ()  # those that wait for a statement to stand above
        self._last_label: int | None = None
        self._depth = 0

    def body(self) -> Draft:
        try:
            body = self._sequence()
            self._close(StatementKind.END, body=body)
        except SourceError as error:
            raise located(error, self.position) from None
        return [*body, Label(RETURN, self.position)]

    def _take(self, body: Draft) -> Parsed:
        line, parsed = self._ahead.pop()
        self.move_to(line.position)
        self._comments += line.position.comments
        self._last_label = line.label
        if line.label:
            body.append(Label(line.label, self.position))
        return parsed

    def _at_terminal(self) -> bool:
        return bool(self._last_label and self.open and self.open[-1].terminal == self._last_label)

    def _sequence(self) -> Draft:
        """The statements up to the end of the block that is open."""
        body: Draft = []
        self._last_label = None
        while not self._at_terminal() and self._ahead[-1][1].kind not in _CLOSERS:
            parsed = self._take(body)
            comments, self._comments = self._comments, ()
            statements = self._statement(parsed)
            if comments and statements and not isinstance(statements[0], Goto | Label):
                statements[0] = commented(statements[0], comments)
            elif parsed.kind is StatementKind.CONTINUE:
                self._comments = comments
            body += statements
        return body

    def _statement(self, parsed: Parsed) -> Draft:
        if parsed.header:
            if self.open:
                raise invalid("an ENTRY is inside a block")
            return [Label(entry_label(parsed.header.name), self.position)]
        if not (opener := self.opener(parsed)):
            return self.action(parsed)
        depth, index = self._depth, len(self._ahead)
        self._deepen()
        construct = OpenConstruct(parsed.name, f"exit {index}")
        self.open.append(construct)
        if parsed.kind in (StatementKind.DO, StatementKind.DO_WHILE, StatementKind.DO_CONCURRENT):
            construct.cycle, construct.terminal = f"cycle {index}", next(iter(parsed.labels), None)
        statements = opener(parsed)
        self.open.pop()
        self._depth = depth
        return statements + self._label_if_used(construct.exit)

    def opener(self, parsed: Parsed) -> Callable[[Parsed], Draft] | None:
        """What translates the construct that the statement opens."""
        openers = {
            StatementKind.DO: self._do,
            StatementKind.DO_WHILE: self._while,
            StatementKind.IF_THEN: self._if,
            StatementKind.SELECT_CASE: self._select,
        }
        return openers.get(parsed.kind)

    def _deepen(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise unsupported(f"nesting more than {MAX_NESTING} blocks and branches")

    def _label_if_used(self, name: str) -> Draft:
        return [Label(name, self.position)] if name in self.targets else []

    def _close(self, *kinds: StatementKind, body: Draft, opened: Position | None = None) -> Parsed:
        """Take the next statement, which must be one of these. Its label goes to `body`."""
        parsed = self._take(body)
        if parsed.kind in kinds:
            return parsed
        found = _CLOSERS[parsed.kind]
        if opened is None:
            raise invalid(f"{found} belongs to no block")
        terminal = self.open[-1].terminal
        missing = f"statement labelled {terminal}" if terminal else _CLOSERS[kinds[0]]
        message = f"this block has no {missing} before the {found} of line {self.position.line}"
        raise located(invalid(message), opened)

    def _if(self, parsed: Parsed) -> Draft:
        opened = self.position
        arms: list[Arm] = []
        ends: Draft = []
        while parsed.kind in (StatementKind.IF_THEN, StatementKind.ELSE_IF):
            condition, before, position = self.condition(parsed), self.hoisted(), self.position
            arms.append((before, condition, self._sequence(), position))
            parsed = self._close(
                StatementKind.END_IF,
                StatementKind.ELSE_IF,
                StatementKind.ELSE,
                body=ends,
                opened=opened,
            )
            self._deepen()
        otherwise = []
        if parsed.kind is StatementKind.ELSE:
            otherwise = self._sequence()
            self._close(StatementKind.END_IF, body=ends, opened=opened)
        return chain(arms, otherwise) + ends

    def _select(self, parsed: Parsed) -> Draft:
        opened = self.position
        bases = Base.INTEGER, Base.CHARACTER, Base.LOGICAL
        value = self.simple(self.translator.typed(parsed.operands[0], "the case", *bases), "CHOICE")
        before = self.hoisted()
        if self._sequence():
            raise invalid("a statement stands before the first CASE")
        arms: list[Arm] = []
        ends: Draft = []
        otherwise = None
        closers = StatementKind.END_SELECT, StatementKind.CASE, StatementKind.CASE_DEFAULT
        while True:
            case = self._close(*closers, body=ends, opened=opened)
            if case.kind is StatementKind.END_SELECT:
                break
            self._deepen()
            if case.kind is StatementKind.CASE:
                tests = [self._is_case(value, node) for node in case.operands]
                position = self.position
                arms.append((self.hoisted(), _any(tests), self._sequence(), position))
            elif otherwise is None:
                otherwise = self._sequence()
            else:
                raise invalid("there is a CASE DEFAULT already")
        return before + chain(arms, otherwise or []) + ends

    def _is_case(self, value: Expr, node: Node) -> Expr:
        base = value.type.base
        if node.kind is NodeKind.RANGE:
            bounds = zip((".GE.", ".LE."), node.args, strict=False)
            tests = [
                (relation, bound)
                for relation, bound in bounds
                if bound.kind is not NodeKind.OMITTED
            ]
        else:
            tests = [(".EQV." if base is Base.LOGICAL else ".EQ.", node)]
        if not tests:
            raise invalid("a range of cases needs a bound")
        typed = self.translator.typed
        return reduce(both, [compare(value, name, typed(n, "a case", base)) for name, n in tests])

    def _loop_body(self) -> Draft:
        opened, construct = self.position, self.open[-1]
        body = self._sequence()
        if not self._at_terminal():
            self._close(StatementKind.END_DO, body=body, opened=opened)
            if construct.terminal and not self._at_terminal():
                raise invalid(f"this END DO needs the label {construct.terminal}")
        return body + self._label_if_used(construct.cycle)

    def _while(self, parsed: Parsed) -> Draft:
        position, label = self.position, self.open[-1].terminal
        if not parsed.operands:
            return [Loop(tuple(self._loop_body()), position, label)]
        tag = Tag()
        test = If(negation(self.condition(parsed)), (Exit(tag, position),), (), position)
        body = (*self.hoisted(), test, *self._loop_body())
        return [Block(tag, (Loop(body, position, label),), position)]

    def _do(self, parsed: Parsed) -> Draft:
        position, construct = self.position, self.open[-1]
        counter = self.scalar_target(parsed.operands[0])
        construct.counter = counter.symbol
        if counter.type.base is Base.REAL:
            return self._real_do(counter, parsed.operands[1:])
        if counter.type.base is not Base.INTEGER:
            raise invalid(f"the variable of a DO is {counter.type.base.name}, not INTEGER")
        start, stop, step, *_ = [
            *(
                self.translator.integer(n, "a DO's bound", counter.type)
                for n in parsed.operands[1:]
            ),
            ONE,
        ]
        if is_number(step, 0):
            raise invalid("the step of a DO is zero")
        before, body = self.hoisted(), tuple(self._loop_body())
        return [*before, Do(counter, start, stop, step, body, position, construct.terminal)]

    def _real_do(self, variable: Ref, nodes: Sequence[Node]) -> Draft:
        """As gfortran runs it: the trips are counted first, and the step is added on each."""
        position, real, keep = self.position, variable.type, self.translator.keep
        bounds = [self.translator.typed(n, "a DO's bound", Base.REAL, Base.INTEGER) for n in nodes]
        stop, step = keep(bounds[1], "LAST", real), bounds[2] if bounds[2:] else number(1, real)
        if type(step) is not Const or step.type != real:
            step = keep(step, "STEP", real)
        # The first trip is made if this is not negative.
        ratio = Op("/", (Op("-", (stop, variable), real), step), real)
        last = Op("FLOOR", (ratio,), INTEGER)
        before = [*self.hoisted(), Assign(variable, bounds[0], position)]
        advance = Assign(variable, Op("+", (variable, step), real), position)
        body, label = (*self._loop_body(), advance), self.open[-1].terminal
        trips = temporary("TRIPS", INTEGER)
        count = Assign(trips, Op("+", (last, ONE), INTEGER), position)
        return [
            *before,
            count,
            Do(temporary("TRIP", INTEGER), ONE, trips, ONE, body, position, label),
        ]


def commented(statement: Statement, comments: tuple[str, ...]) -> Statement:
    if type(statement) is Block:  # of a DO WHILE; only its loop is sure to be kept
        return replace(statement, body=(commented(statement.body[0], comments),))
    return replace(statement, position=with_comments(statement.position, comments))


def chain(arms: Sequence[Arm], otherwise: Draft) -> Draft:
    for before, condition, then, position in reversed(arms):
        otherwise = [*before, If(condition, tuple(then), tuple(otherwise), position)]
    return otherwise


def _any(tests: Sequence[Expr]) -> Expr:
    """A balanced tree, as the list may be long."""
    half = len(tests) // 2
    return Op(".OR.", (_any(tests[:half]), _any(tests[half:])), LOGICAL) if half else tests[0]
