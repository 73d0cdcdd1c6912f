"""Writes the statements for values: loops over arrays, temporaries, and reads of descriptors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product as combinations
from math import prod
from typing import TYPE_CHECKING

from odyssey.diagnostics import Position
from odyssey.frontend.lower.expressions import Translator
from odyssey.frontend.modern.records import (
    ADDRESS,
    LENGTH,
    TAG,
    TEXT,
    TEXT_TYPE,
    Field,
    Record,
    axis,
)
from odyssey.frontend.modern.storage import Cell, InPlane, Named, Subscripts
from odyssey.frontend.modern.values import (
    Computed,
    Descriptor,
    Null,
    Procedure,
    ProcedurePointer,
    Value,
    Variable,
    in_plane,
    rank,
    shifted,
    tag_of,
)
from odyssey.frontend.syntax.nodes import Node, invalid, unsupported
from odyssey.ir import (
    INTEGER,
    Assign,
    Base,
    Const,
    Do,
    Expr,
    If,
    Op,
    Range,
    Ref,
    Role,
    Statement,
    Substring,
    Symbol,
    Type,
)
from odyssey.ir.build import ONE, ZERO, compare, number, runtime_call, string, temporary
from odyssey.ir.constants import constant_value, integer_value
from odyssey.ir.traverse import references

if TYPE_CHECKING:
    from odyssey.frontend.modern.frames import Frame
    from odyssey.frontend.modern.names import Names

UNROLLED = 5  # elements: an operation on so few is written out

Action = Callable[[], object]


class Code(Translator, ABC):
    scope: Names

    def __init__(self, scope: Names, position: Position | None, frame: Frame | None) -> None:
        super().__init__(scope, position)
        self.world, self._frame = scope.world, frame
        self.logical = self._logical
        self.is_freezing = False  # whether designators must outlast changes to their subscripts
        self.reads: list[Cell | None] = []  # of elements; None for whatever a callee can reach
        self.cleanup: list[Action] = []  # for the end of the statement
        self.unfolding: list[object] = []  # the components whose code is being written

    # These need all of the lowering, which in turn builds on this class. `Evaluator` has them.

    @abstractmethod
    def evaluate(self, node: Node) -> Value: ...

    @abstractmethod
    def component(self, parent: Value, name: str) -> Value: ...

    @abstractmethod
    def copy(self, value: Value) -> Variable: ...

    @abstractmethod
    def initialise(self, target: Value, value: Value) -> None:
        """Assign the value, or point at it."""

    @abstractmethod
    def finalise(self, variable: Variable, record: Record) -> None: ...

    @abstractmethod
    def assigned_by_binding(self, target: Variable, value: Value) -> bool:
        """Use the assignment that is bound to the type, if there is one."""

    @abstractmethod
    def type_for(self, function: Symbol) -> Type:
        """Of the result of a function that has no declaration."""

    def zero(self, type: Type) -> Expr:
        if type.base is Base.CHARACTER:
            return string(" ")
        return Const(False, type) if type.base is Base.LOGICAL else number(0, type)

    def bounded(self, expr: Expr) -> Expr:
        return self._bounded(expr)

    @property
    def frame(self) -> Frame:
        if not self._frame:
            raise unsupported("this expression, in a constant,")
        return self._frame

    @property
    def here(self) -> Position:
        if not self.position:
            raise unsupported("this expression, in a declaration or an implied DO,")
        return self.position

    def emit(self, *statements: Statement) -> None:
        self.hoisted += statements

    def set(self, target: Ref, value: Expr) -> None:
        self.emit(Assign(target, value, self.here))

    def hold(self, value: Expr, name: str) -> Expr:
        """Its value as it is now."""
        is_constant = all(ref.symbol.role is Role.CONSTANT for ref in references(value))
        return value if is_constant else self.variable(name, value)

    def variable(self, name: str, value: Expr) -> Ref:
        made = temporary(name, value.type)
        self.set(made, value)
        self.frame.own.add(made.symbol)
        return made

    def stable(self, value: Expr, name: str = "AT") -> Expr:
        """Its value, in a form that an assignment to an array leaves alone."""
        may_change = self.is_freezing or any(
            ref.subscripts or ref.symbol in self.world.descriptor_parts for ref in references(value)
        )
        return self.hold(value, name) if may_change and self.position else value

    def broadcast(self, value: Value) -> Value:
        """An operand of an operation on arrays. A scalar is worked out once, beforehand."""
        if rank(value) or isinstance(value, Null | Procedure | ProcedurePointer):
            return value
        if isinstance(value.type, Record) or value.type.base >= Base.CHARACTER:
            return value
        expr = self.scalar(value)
        is_simple = type(expr) is not Op or not self.position
        return self.stable(expr, "EACH") if is_simple else self.hold(expr, "EACH")

    def stop(self, message: str) -> None:
        text = f"{self.here.brief}: {message}"
        self.emit(runtime_call("ODYSSEY_STOP", (string(text),), self.here))

    def captured(self, action: Action) -> tuple[Statement, ...]:
        """The statements of an action, in place of emitting them."""
        outer, self.hoisted = self.hoisted, []
        cleanup, self.cleanup = self.cleanup, []
        try:
            action()
            self.clean_up()
            return tuple(self.hoisted)
        finally:
            self.hoisted, self.cleanup = outer, cleanup

    def clean_up(self) -> None:
        while self.cleanup:
            self.cleanup.pop()()

    def when(self, condition: Expr, then: Action, otherwise: Action = tuple) -> None:
        if (known := constant_value(condition)) is not None:
            (then if known else otherwise)()
        elif any(bodies := (self.captured(then), self.captured(otherwise))):
            self.emit(If(condition, *bodies, self.here))

    def choose(self, value: Expr, cases: Sequence[tuple[int, Action]], otherwise: Action) -> None:
        if not cases:
            otherwise()
            return
        (key, action), *rest = cases
        is_it = compare(value, ".EQ.", number(key))
        self.when(is_it, action, lambda: self.choose(value, rest, otherwise))

    def each_type(self, variable: Variable, action: Callable[[Variable, Record], object]) -> None:
        """For whichever is its dynamic type."""
        declared = variable.type
        assert isinstance(declared, Record)

        def case(record: Record) -> tuple[int, Action]:
            return record.tag, lambda: action(replace(variable, type=record, tag=None), record)

        *cases, (_, last) = map(case, (variable.tag and declared.concrete()) or [declared])
        self.choose(tag_of(variable), cases, last)

    def loop(self, limits: Subscripts, action: Callable[[Ref], object], name: str = "K") -> None:
        counter = temporary(name, INTEGER)
        if body := self.captured(lambda: action(counter)):
            self.emit(Do(counter, limits[0], limits[1], (*limits, ONE)[2], body, self.here))

    def loops(self, lengths: Subscripts, action: Callable[[Subscripts], object]) -> None:
        """Over the elements of an array, in their order."""
        if (few := self.few(lengths)) is not None:
            for indices in few:
                action(indices)
            return

        def inner(last: Ref) -> None:
            self.loops(lengths[:-1], lambda others: action((*others, last)))

        self.loop((ONE, lengths[-1]), inner, "IJKL"[min(len(lengths), 4) - 1])

    def few(self, lengths: Subscripts, most: int = UNROLLED) -> list[Subscripts] | None:
        """The indices of all elements, if they are few or if there can be no loop."""
        counts = [max(n, 0) for n in map(integer_value, lengths) if n is not None]
        if len(counts) < len(lengths) or (self.position and prod(counts) > most):
            return None
        backwards = combinations(*(range(1, count + 1) for count in reversed(counts)))
        return [tuple(map(number, reversed(indices))) for indices in backwards]

    def at(self, value: Value, indices: Subscripts) -> Value:
        """An element, counting from 1. A scalar stands for every element."""
        if isinstance(value, Computed):
            return value.at(indices)
        if isinstance(value, Variable):
            value = value.element(shifted(indices, value.bounds)) if value.bounds else value
            self.reads.append(value.first)
        return value

    def element(self, variable: Variable, indices: Subscripts) -> Variable:
        found = self.at(variable, indices)
        assert isinstance(found, Variable)
        return found

    def item_at(self, value: Value, indices: Subscripts) -> Expr:
        return self.scalar(self.at(value, indices))

    def scalar(self, value: Value) -> Expr:
        if isinstance(value, Procedure | ProcedurePointer | Null):
            raise invalid("a procedure or NULL() is used as a value")
        if isinstance(value, Computed) or rank(value):
            raise invalid("an array is used where a scalar is needed")
        if not isinstance(value, Variable):
            return value
        if isinstance(value.type, Record):
            raise invalid(f"a value of type {value.type.name} cannot be used here")
        self.reads.append(cell := value.first)
        if value.substring and isinstance(cell, Named | InPlane):
            is_text = value.type.length is None and (
                isinstance(cell, InPlane) or cell.path[-1:] == (TEXT,)
            )
            whole = cell.ref(TEXT_TYPE if is_text else value.type)
            return replace(whole, path=(Substring(value.substring),))
        return cell.ref(value.type)

    def place(self, value: Value) -> Ref:
        found = self.scalar(value)
        assert type(found) is Ref
        return found

    def constant(self, value: Value, what: str) -> int:
        if (known := integer_value(self.scalar(value))) is None:
            raise unsupported(f"{what} that is not a constant")
        return known

    def target_of(self, descriptor: Descriptor) -> Variable:
        """What is allocated or pointed at, as it is now."""
        declared, region = descriptor.declared, descriptor.region

        def read(field: Field) -> Expr:
            ref = descriptor[field]
            is_held = self.position and (ref.subscripts or self.is_freezing)
            return self.hold(ref, f"{declared.name}_{field.name}") if is_held else ref

        if declared.is_text:
            text, part = descriptor.cell.part(TEXT), Range(ONE, descriptor[LENGTH])
            found = Variable(declared.type, (), lambda _: text, substring=part)
        else:
            axes = [axis(k) for k in range(declared.rank)]
            bounds = tuple(Range(read(each.lower), read(each.upper)) for each in axes)
            is_strided = declared.is_pointer and region.whole.is_strided
            strides = tuple(read(each.stride) for each in axes) if is_strided else None
            cell = descriptor.cell
            owner = (cell.root, cell.path) if isinstance(cell, Named) else None
            address = ZERO if region.is_one_block else read(ADDRESS)
            found = in_plane(declared.type, bounds, InPlane(region, address, owner), strides)
        tag = read(TAG) if declared.is_polymorphic else None
        return replace(
            found,
            tag=tag,
            has_ordered_bounds=True,
            descriptor=descriptor,
            present=descriptor.present,
        )

    def integer_constant(self, value: int) -> Const:
        return number(value, self.world.default_integer)

    @contextmanager
    def within(self, scope: Names) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        bound, self.bound = self.bound, {}
        try:
            yield
        finally:
            self.scope, self.bound = outer, bound

    @contextmanager
    def binding(self, names: dict[str, Expr]) -> Iterator[None]:
        outer, self.bound = self.bound, self.bound | names
        try:
            yield
        finally:
            self.bound = outer

    @contextmanager
    def freezing(self) -> Iterator[None]:
        outer, self.is_freezing = self.is_freezing, True
        try:
            yield
        finally:
            self.is_freezing = outer
