"""Translates the executable statements that open no block. Every jump becomes a `Goto`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from odyssey.diagnostics import Position
from odyssey.frontend.lower.expressions import Translator, assignable
from odyssey.frontend.lower.io import SPECIFIERS, translate_io, with_assigned_format
from odyssey.frontend.lower.structure import Goto
from odyssey.frontend.resolve import intrinsics
from odyssey.frontend.resolve.scope import Scope
from odyssey.frontend.syntax.nodes import (
    Node,
    NodeKind,
    Parsed,
    StatementKind,
    invalid,
    unsupported,
)
from odyssey.frontend.syntax.parser import label_number
from odyssey.ir import (
    INTEGER,
    Assign,
    Base,
    Call,
    Expr,
    Format,
    If,
    Io,
    Op,
    Ref,
    Role,
    Stop,
    Symbol,
)
from odyssey.ir.build import compare, number, temporary
from odyssey.ir.traverse import symbols
from odyssey.ir.types import TYPELESS

Draft = list[Any]  # statements of the IR, with labels and jumps among them at any depth
RETURN = "return"  # the label at the end of the unit


@dataclass
class OpenConstruct:
    """A block that is open. Only a loop has a `cycle`, the name of the end of its body."""

    name: str
    exit: str
    cycle: str = ""
    terminal: int | None = None
    counter: Symbol | None = None


class Actions:
    def __init__(self, scope: Scope, labelled: dict[int, Parsed], position: Position) -> None:
        self.scope = scope
        self.labelled = labelled
        self.position = position
        self.translator = Translator(scope, position)
        self.open: list[OpenConstruct] = []
        self.targets: set[Hashable] = set()
        self.alternate = temporary("IRETURN", INTEGER)  # the number of the RETURN taken

    def move_to(self, position: Position) -> None:
        """Comments are left out, since one statement of the user's may become many."""
        self.position = self.translator.position = position.uncommented

    def hoisted(self) -> Draft:
        """What must run before the expressions translated since the last time."""
        statements, self.translator.hoisted = self.translator.hoisted, []
        return statements

    def action(self, parsed: Parsed) -> Draft:
        statements = self._action(parsed)
        return self.hoisted() + statements if self.translator.hoisted else statements

    def _action(self, parsed: Parsed) -> Draft:
        match parsed.kind:
            case StatementKind.ASSIGNMENT:
                return self._assignment(*parsed.operands)
            case StatementKind.CALL:
                return self._call(parsed)
            case StatementKind.CONTINUE:
                return []
            case StatementKind.LOGICAL_IF if parsed.action:
                condition, before = self.condition(parsed), self.hoisted()
                return [
                    *before,
                    If(condition, tuple(self.action(parsed.action)), (), self.position),
                ]
            case StatementKind.GOTO:
                return [self._goto(parsed.labels[0])]
            case StatementKind.COMPUTED_GOTO:
                index = self.translator.integer(parsed.operands[0], "the index of a GO TO")
                return self._switch(self.simple(index, "INDEX"), parsed.labels)
            case StatementKind.ASSIGNED_GOTO:
                return self._assigned_goto(parsed)
            case StatementKind.ASSIGN:
                self._labelled(parsed.labels[0])
                return [Assign(self._holder(parsed.name), number(parsed.labels[0]), self.position)]
            case StatementKind.ARITHMETIC_IF:
                return self._arithmetic_if(parsed.operands[0], *parsed.labels)
            case StatementKind.EXIT | StatementKind.CYCLE:
                return [self._leave(parsed)]
            case StatementKind.RETURN:
                chosen = [self.translator.integer(n, "a RETURN's number") for n in parsed.operands]
                return [
                    *(Assign(self.alternate, n, self.position) for n in chosen),
                    self.jump(RETURN),
                ]
            case StatementKind.STOP | StatementKind.ERROR_STOP | StatementKind.PAUSE:
                return [self._stop(parsed)]
            case kind if kind in SPECIFIERS:
                io, labels = translate_io(parsed, self.translator, self.position)
                return [
                    *with_assigned_format(io, self.translator),
                    *self._switch(io.result, labels),
                ]
        raise invalid("this statement is out of place")

    def condition(self, parsed: Parsed) -> Expr:
        return self.translator.typed(parsed.operands[0], "the condition", Base.LOGICAL)

    def simple(self, expr: Expr, name: str) -> Expr:
        """The value in a form that several tests can use without computing it again."""
        is_worth_keeping = type(expr) is Op and expr.type.base is not Base.CHARACTER
        return self.translator.keep(expr, name) if is_worth_keeping else expr

    def jump(self, name: Hashable) -> Any:
        self.targets.add(name)
        return Goto(name, self.position)

    def scalar_target(self, node: Node) -> Ref:
        target = self.translator.target(node)
        if target.symbol.shape and not target.subscripts:
            raise unsupported(
                f"array syntax, here the whole of {target.symbol.name},", "Write it as a DO loop."
            )
        for construct in self.open:
            if construct.counter is target.symbol:
                raise invalid(f"{target.symbol.name} is changed inside the DO loop that it counts")
        return target

    def _assignment(self, left: Node, right: Node) -> Draft:
        target, value = self.scalar_target(left), self.translator.value(right)
        value = assignable(value, target.type)
        last = self.translator.hoisted[-1] if self.translator.hoisted else None
        if type(last) is Call and last.result == value and self._can_take(target, last):
            self.translator.hoisted[-1] = replace(last, result=target)
            return []
        return [Assign(target, value, self.position)]

    def _can_take(self, target: Ref, call: Call) -> bool:
        """Whether a function may set the target directly: it must have no other way to it."""
        return (
            not (target.subscripts or target.substring)
            and target.type == call.callee.type
            and not self.scope.is_shared(target.symbol.name)
            and target.symbol not in symbols(call)
        )

    def _call(self, parsed: Parsed) -> Draft:
        if self.scope.is_intrinsic(parsed.name, intrinsics.SUBROUTINES):
            callee = Symbol(parsed.name, TYPELESS, role=Role.INTRINSIC)
        else:
            callee = self.scope.procedure(parsed.name, is_function=False)
        nodes = parsed.operands
        indices = tuple([index for index, node in enumerate(nodes) if node.kind is NodeKind.STAR])
        args = tuple(
            [self.translator.argument(node) for node in nodes if node.kind is not NodeKind.STAR]
        )
        result = temporary("BRANCH", INTEGER) if indices else None
        labels = [label_number(nodes[index].text) for index in indices]
        return [Call(callee, args, self.position, result, indices), *self._switch(result, labels)]

    def _stop(self, parsed: Parsed) -> Io | Stop:
        bases = Base.INTEGER, Base.CHARACTER
        codes = [self.translator.typed(node, "the code", *bases) for node in parsed.operands]
        if parsed.kind is StatementKind.PAUSE:
            return Io("PAUSE", (), tuple(codes), self.position)
        if parsed.kind is StatementKind.ERROR_STOP and not (
            codes and codes[0].type.base is Base.INTEGER
        ):
            self.translator.hoisted += [
                Io("WRITE", (("UNIT", number(0)), ("FMT", Format("*"))), (code,), self.position)
                for code in codes
            ]
            codes = [number(1)]  # the exit status
        return Stop(codes[0] if codes else None, self.position)

    def _labelled(self, label: int) -> Parsed:
        if label not in self.labelled:
            raise invalid(f"no statement has the label {label}")
        return self.labelled[label]

    def _goto(self, label: int) -> Any:
        kind = self._labelled(label).kind
        if kind in (
            StatementKind.FORMAT,
            StatementKind.ENTRY,
            StatementKind.DATA,
            StatementKind.DECLARATION,
        ):
            raise invalid(f"the statement labelled {label} is not executable")
        if kind in (StatementKind.CONTINUE, StatementKind.END_DO):
            # Loops may share their last statement. It then ends the one that the jump is in.
            for construct in reversed(self.open):
                if construct.terminal == label:
                    return self.jump(construct.cycle)
        return self.jump(label)

    def _goto_if(self, value: Expr, relation: str, other: int, label: int) -> If:
        test = compare(value, relation, number(other, value.type))
        return If(test, (self._goto(label),), (), self.position)

    def _switch(self, index: Expr | None, labels: Sequence[int]) -> Draft:
        if index is None:
            return []
        return [self._goto_if(index, ".EQ.", n, label) for n, label in enumerate(labels, 1)]

    def _holder(self, name: str) -> Ref:
        variable = self.scalar_target(Node(NodeKind.NAME, name))
        if variable.type.base is not Base.INTEGER:
            raise invalid(f"{name} holds a label, so it must be an INTEGER")
        return variable

    def _assigned_goto(self, parsed: Parsed) -> Draft:
        variable = self._holder(parsed.name)
        labels = [
            label
            for label in self.scope.assigned.get(parsed.name, {})
            if label not in self.scope.formats and label in (parsed.labels or (label,))
        ]
        if not labels:
            raise invalid(f"no ASSIGN statement gives {parsed.name} a label to go to")
        tests = [self._goto_if(variable, ".EQ.", label, label) for label in labels[:-1]]
        return [*tests, self._goto(labels[-1])]

    def _arithmetic_if(self, node: Node, below: int, at: int, above: int) -> Draft:
        """The tests are gfortran's, so that a NaN goes the same way."""
        value = self.translator.typed(
            node, "the value of an arithmetic IF", Base.REAL, Base.INTEGER
        )
        if below == at:
            return [self._goto_if(value, ".LE.", 0, below), self._goto(above)]
        if at == above:
            return [self._goto_if(value, ".LT.", 0, below), self._goto(above)]
        if below == above:
            return [self._goto_if(value, ".EQ.", 0, at), self._goto(above)]
        value = self.simple(value, "TEST")
        tests = self._goto_if(value, ".LT.", 0, below), self._goto_if(value, ".EQ.", 0, at)
        return [*tests, self._goto(above)]

    def _leave(self, parsed: Parsed) -> Any:
        is_exit = parsed.kind is StatementKind.EXIT
        for construct in reversed(self.open):
            is_named = bool(parsed.name) and construct.name == parsed.name
            if (is_named and is_exit) or (construct.cycle and (is_named or not parsed.name)):
                return self.jump(construct.exit if is_exit else construct.cycle)
        raise invalid(f"{parsed.kind} is outside {parsed.name or 'any DO loop'}")
