"""The tape's statements, inline. `stack.f90.in` has the other half and states the invariants."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce

from odyssey.diagnostics import Position, SourceError
from odyssey.emit.expressions import Expressions, literal
from odyssey.emit.runtime import STACKS, stack_name
from odyssey.ir import (
    INTEGER,
    LONG,
    Base,
    Expr,
    Op,
    Pop,
    Push,
    Range,
    Ref,
    Reserve,
    Retrieve,
    Role,
    Type,
)
from odyssey.ir.build import ONE, ZERO, convert, extent, function, mul, number, temporary
from odyssey.ir.constants import integer_value


def stored_type(type: Type) -> Type:
    """The type in which the tape holds a value, and so the type of a view's elements."""
    if type.base is Base.LOGICAL:
        return Type(Base.LOGICAL, 1, "LOGICAL*1")
    return INTEGER if type.base is Base.INTEGER and type.kind < INTEGER.kind else type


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

    def texts(self, statement: Push | Pop | Reserve | Retrieve) -> list[str]:
        at = statement.position
        match statement:
            case Push(values):
                return [text for group in _groups(values) for text in self._push(group, at)]
            case Pop(targets):
                return self._pop(targets, at)
        view, bounds = statement.view, statement.bounds
        stack, top = self._names(view.type, at, "", "TOP")
        size, texts = self._counted(_size(bounds))
        shape = self._show.joined(bounds, tight=True)
        point = f"{self._show.names(view)}({shape}) => {stack}({top}+1:)"
        if type(statement) is Reserve:
            return [*texts, self._room(view.type, size, at), point, f"{top} = {top} + {size}"]
        return [*texts, *self._drop(view.type, size, at), point]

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

    def _room(self, type: Type, size: str, at: Position) -> str:
        top, limit, grow = self._names(type, at, "TOP", "MAX", "GROW")
        # The compiler compares the sample's kind with the stack's, which flags may have parted.
        sample = "' '" if type.base is Base.CHARACTER else literal(0, stored_type(type))
        return f"IF ({top}+{size} .GT. {limit}) CALL {grow}({top}+{size}, {sample})"

    def _drop(self, type: Type, size: str | int, at: Position) -> list[str]:
        top, back = self._names(type, at, "TOP", "BACK")
        return [f"IF ({top} .LT. {size}) CALL {back}", f"{top} = {top} - {size}"]

    def _push(self, values: list[Expr], at: Position) -> list[str]:
        type = values[0].type
        stack, top = self._names(type, at, "", "TOP")
        size, texts = self._counted(_count(values))
        texts.append(self._room(type, size, at))
        for k, value in enumerate(values, 1):
            if type.base is Base.CHARACTER:
                letters = f"{self._show.names.intrinsic('TRANSFER')}({self._show(value)}, {stack})"
                texts.append(f"{stack}({top}+1:{top}+{size}) = {letters}")
            else:
                texts.append(f"{stack}({top}+{k}) = {self._show(value)}")
        return [*texts, f"{top} = {top} + {size}"]

    def _pop(self, targets: tuple[Ref, ...], at: Position) -> list[str]:
        numbers = [target for target in targets if target.type.base is not Base.CHARACTER]
        texts = [t for group in _groups(numbers) for t in self._drop(group[0].type, len(group), at)]
        taken = Counter[str]()
        for target in numbers:  # in order, since a subscript may be an earlier target
            stack, top = self._names(target.type, at, "", "TOP")
            taken[stack] += 1
            texts.append(f"{self._show(target)} = {stack}({top}+{taken[stack]})")
        for target in reversed(targets):
            if target.type.base is Base.CHARACTER:
                stack, top = self._names(target.type, at, "", "TOP")
                size, counting = self._counted(_count([target]))
                name, transfer = self._show(target), self._show.names.intrinsic("TRANSFER")
                texts += counting + self._drop(target.type, size, at)
                texts.append(f"{name} = {transfer}({stack}({top}+1:{top}+{size}), {name})")
        return texts


def _groups(values: Sequence[Expr]) -> list[list[Expr]]:
    """The values that share a test for room: those of one stack, but each string alone."""
    groups: dict[str | int, list[Expr]] = {}
    for k, value in enumerate(values):
        key = k if value.type.base is Base.CHARACTER else stack_name(stored_type(value.type))
        groups.setdefault(key, []).append(value)
    return list(groups.values())


def _count(group: list[Expr]) -> Expr:
    is_string = group[0].type.base is Base.CHARACTER
    return Op("LEN", (group[0],), INTEGER) if is_string else number(len(group))


def _size(bounds: tuple[Range, ...]) -> Expr:
    def clamped(length: Expr) -> Expr:
        known = integer_value(length)
        return function("MAX", length, ZERO) if known is None else number(max(known, 0))

    first, *others = [clamped(extent(dimension)) for dimension in bounds] or [ONE]
    return reduce(mul, others, convert(first, LONG))
