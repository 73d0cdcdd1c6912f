"""The tape's statements, inline. `runtime.f90.in` states what they rely on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import reduce

from odyssey.diagnostics import Position, SourceError
from odyssey.emit.expressions import Expressions, literal
from odyssey.ir import (
    INTEGER,
    LONG,
    Base,
    Expr,
    Op,
    Point,
    Pop,
    Push,
    Range,
    Ref,
    Reserve,
    Retrieve,
    Role,
    Statement,
    Type,
)
from odyssey.ir.build import ZERO, convert, extent, function, mul, number, temporary
from odyssey.ir.constants import integer_value
from odyssey.runtime import STACKS, stack_name, stored_type


def as_declared(argument: Expr) -> Expr:
    """An actual argument in the type that the callee expects, which a view's may not be."""
    is_view = type(argument) is Ref and argument.symbol.role is Role.VIEW
    if is_view and stored_type(argument.type) != argument.type:
        return Op("convert", (argument,), argument.type)
    return argument


class Tape:
    def __init__(self, show: Expressions) -> None:
        self._show = show
        self._size = temporary("NTAPE", LONG)

    def texts(
        self, statement: Push | Pop | Reserve | Retrieve, previous: Statement | None
    ) -> list[str]:
        at = statement.position
        match statement:
            case Push(values):
                numbers, strings = _apart(values)
                texts = [text for group in _groups(numbers) for text in self._push(group, at)]
                return texts + [text for value in strings for text in self._push_string(value, at)]
            case Pop(targets):
                numbers, strings = _apart(targets)
                texts = [text for ref in reversed(strings) for text in self._pop_string(ref, at)]
                return texts + self._pop(numbers, at)
        view, bounds = statement.view, statement.bounds
        stack, top = self._names(view.type, at, "", "TOP")
        if view.type.base is Base.CHARACTER and view.type.length != 1:
            raise SourceError("unsupported", "the tape cannot hold an array of strings", at)
        size, texts = self._counted(_size(bounds))
        if isinstance(previous, Reserve | Retrieve) and previous.bounds == bounds:
            texts = []
        shape = self._show.joined(bounds, tight=True)
        point = f"{self._show.names(view)}({shape}) => {stack}({top}+1:)"
        if type(statement) is Reserve:
            return [*texts, self._room(view.type, size, at), point, f"{top} = {top} + {size}"]
        return [*texts, *self._drop(view.type, size, at), point]

    def pointed(self, point: Point) -> list[str]:
        names, view = self._show.names, self._show.names(point.view)
        associate, null = names.imported("C_F_POINTER"), names.imported("C_NULL_PTR")
        address = f"{names.intrinsic('TRANSFER')}({self._show(point.address)}, {null})"
        extents = self._show.joined([extent(bounds) for bounds in point.bounds], tight=True)
        texts = [f"CALL {associate}({address}, {view}, [INTEGER(8) :: {extents}])"]
        lowest = [self._show(Range(bounds.lower, None)) for bounds in point.bounds]
        return texts + [f"{view}({','.join(lowest)}) => {view}"] * (set(lowest) != {"1:"})

    def _names(self, type: Type, at: Position, *parts: str) -> list[str]:
        if (name := stack_name(stored_type(type))) not in STACKS:
            raise SourceError("unsupported", f"the tape cannot hold {type.spelling} values", at)
        return [self._show.names.imported(name + part) for part in parts]

    def _counted(self, size: Expr) -> tuple[str, list[str]]:
        """Text for a 64-bit count, and the statements that it needs."""
        if (known := integer_value(size)) is not None and known < 2**31:
            return str(known), []
        name = self._show(self._size)
        return name, [f"{name} = {self._show.assigned(size, LONG)}"]

    def _room(self, type: Type, size: str | int, at: Position) -> str:
        top, limit, grow = self._names(type, at, "TOP", "MAX", "GROW")
        # The compiler compares the sample's kind with the stack's, which flags may have parted.
        sample = "' '" if type.base is Base.CHARACTER else literal(0, stored_type(type))
        return f"IF ({top}+{size} .GT. {limit}) CALL {grow}({top}+{size}, {sample})"

    def _drop(self, type: Type, size: str | int, at: Position) -> list[str]:
        top, back = self._names(type, at, "TOP", "BACK")
        return [f"IF ({top} .LT. {size}) CALL {back}", f"{top} = {top} - {size}"]

    def _push(self, values: Sequence[Expr], at: Position) -> list[str]:
        """For values that go on one stack."""
        type, count = values[0].type, len(values)
        stack, top = self._names(type, at, "", "TOP")
        stores = [f"{stack}({top}+{k}) = {self._show(value)}" for k, value in enumerate(values, 1)]
        return [self._room(type, count, at), *stores, f"{top} = {top} + {count}"]

    def _pop(self, targets: Sequence[Expr], at: Position) -> list[str]:
        texts = [t for group in _groups(targets) for t in self._drop(group[0].type, len(group), at)]
        taken = Counter[str]()
        for target in targets:  # in order, since a subscript may be an earlier target
            stack, top = self._names(target.type, at, "", "TOP")
            taken[stack] += 1
            texts.append(f"{self._show(target)} = {stack}({top}+{taken[stack]})")
        return texts

    def _push_string(self, value: Expr, at: Position) -> list[str]:
        """Its length goes too: the variable that gets it back may not know it."""
        stack, top = self._names(value.type, at, "", "TOP")
        size, transfer = self._show(self._size), self._show.names.intrinsic("TRANSFER")
        return [
            f"{size} = {self._show(Op('LEN', (value,), INTEGER))}",
            self._room(value.type, size, at),
            f"{stack}({top}+1:{top}+{size}) = {transfer}({self._show(value)}, {stack})",
            f"{top} = {top} + {size}",
            *self._push([self._size], at),
        ]

    def _pop_string(self, target: Expr, at: Position) -> list[str]:
        stack, top = self._names(target.type, at, "", "TOP")
        transfer, repeat = map(self._show.names.intrinsic, ("TRANSFER", "REPEAT"))
        size = self._show(self._size)
        letters = f"{transfer}({stack}({top}+1:{top}+{size}), {repeat}(' ', {size}))"
        drops = self._pop([self._size], at) + self._drop(target.type, size, at)
        return [*drops, f"{self._show(target)} = {letters}"]


def _apart(values: Sequence[Expr]) -> tuple[list[Expr], list[Expr]]:
    strings = [value for value in values if value.type.base is Base.CHARACTER]
    return [value for value in values if value.type.base is not Base.CHARACTER], strings


def _groups(values: Sequence[Expr]) -> list[list[Expr]]:
    """The values of each stack, which share a test for room."""
    groups = defaultdict(list)
    for value in values:
        groups[stack_name(stored_type(value.type))].append(value)
    return list(groups.values())


def _size(bounds: tuple[Range, ...]) -> Expr:
    def clamped(length: Expr) -> Expr:
        known = integer_value(length)
        return function("MAX", length, ZERO) if known is None else number(max(known, 0))

    first, *others = [clamped(extent(dimension)) for dimension in bounds]
    return reduce(mul, others, convert(first, LONG))
