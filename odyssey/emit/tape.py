"""The tape's statements, inline. `runtime.f90.in` states what they rely on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import reduce

from odyssey.diagnostics import Position, SourceError
from odyssey.emit.expressions import ExpressionPrinter, applied, literal
from odyssey.emit.tokens import Name, Text, Verbatim, separated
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
from odyssey.ir.build import ZERO, convert, extent, function, is_number, mul, number, temporary
from odyssey.ir.constants import integer_value
from odyssey.runtime import STACKS, stack_name, stored_type

_BLANK = Verbatim("' '")


def as_declared(argument: Expr) -> Expr:
    """An actual argument in the type that the callee expects, which a view's may not be."""
    is_view = type(argument) is Ref and argument.symbol.role is Role.VIEW
    if is_view and stored_type(argument.type) != argument.type:
        return Op("convert", (argument,), argument.type)
    return argument


class TapePrinter:
    def __init__(self, show: ExpressionPrinter) -> None:
        self._show = show
        self._size = temporary("NTAPE", LONG)

    def texts(
        self, statement: Push | Pop | Reserve | Retrieve, previous: Statement | None
    ) -> list[Text]:
        at = statement.position
        match statement:
            case Push(values):
                numbers, strings = _numbers_and_strings(values)
                texts = [text for group in _by_stack(numbers) for text in self._push(group, at)]
                return texts + [text for value in strings for text in self._push_string(value, at)]
            case Pop(targets):
                numbers, strings = _numbers_and_strings(targets)
                texts = [text for ref in reversed(strings) for text in self._pop_string(ref, at)]
                return texts + self._pop(numbers, at)
        view, bounds = statement.view, statement.bounds
        stack, top = self._names(view.type, at, "", "TOP")
        if view.type.base is Base.CHARACTER and view.type.length != 1:
            raise SourceError("unsupported", "the tape cannot hold an array of strings", at)
        size, texts = self._count(_size(bounds))
        if isinstance(previous, Reserve | Retrieve) and previous.bounds == bounds:
            texts = []
        shape = self._show.joined(bounds, tight=True)
        point = self._show.names(view), "(", shape, ") => ", _above(stack, top, "1:")
        if type(statement) is Reserve:
            return [*texts, self._make_room(view.type, size, at), point, _raised(top, size)]
        return [*texts, *self._drop(view.type, size, at), point]

    def pointed(self, point: Point) -> list[Text]:
        names, view = self._show.names, self._show.names(point.view)
        associate, null = names.imported("C_F_POINTER"), names.imported("C_NULL_PTR")
        address = applied(names.intrinsic("TRANSFER"), [self._show(point.address), null])
        extents = self._show.joined([extent(bounds) for bounds in point.bounds], tight=True)
        call = "CALL ", applied(associate, [address, view, ("[INTEGER(8) :: ", extents, "]")])
        if all(is_number(bounds.lower, 1) for bounds in point.bounds):
            return [call]
        lowest = separated([self._show(Range(b.lower, None)) for b in point.bounds], ",")
        return [call, (view, "(", lowest, ") => ", view)]

    def _names(self, type: Type, at: Position, *parts: str) -> list[Name]:
        if (name := stack_name(stored_type(type))) not in STACKS:
            raise SourceError("unsupported", f"the tape cannot hold {type.spelling} values", at)
        return [self._show.names.imported(name + part) for part in parts]

    def _count(self, size: Expr) -> tuple[Text, list[Text]]:
        """Text for a 64-bit count, and the statements that it needs."""
        if (known := integer_value(size)) is not None and known < 2**31:
            return str(known), []
        name = self._show(self._size)
        return name, [(name, " = ", self._show.assigned(size, LONG))]

    def _make_room(self, type: Type, size: Text, at: Position) -> Text:
        top, limit, grow = self._names(type, at, "TOP", "MAX", "GROW")
        end = top, "+", size
        # A sample value makes the compiler refuse flags that give the stack another kind.
        sample = _BLANK if type.base is Base.CHARACTER else literal(0, stored_type(type))
        return "IF (", end, " .GT. ", limit, ") CALL ", applied(grow, [end, sample])

    def _drop(self, type: Type, size: Text, at: Position) -> list[Text]:
        top, back = self._names(type, at, "TOP", "BACK")
        return [("IF (", top, " .LT. ", size, ") CALL ", back), (top, " = ", top, " - ", size)]

    def _push(self, values: Sequence[Expr], at: Position) -> list[Text]:
        """For values that go on one stack."""
        type, count = values[0].type, str(len(values))
        stack, top = self._names(type, at, "", "TOP")
        stores = [
            (_above(stack, top, str(k)), " = ", self._show(value))
            for k, value in enumerate(values, 1)
        ]
        return [self._make_room(type, count, at), *stores, _raised(top, count)]

    def _pop(self, targets: Sequence[Expr], at: Position) -> list[Text]:
        texts = [t for g in _by_stack(targets) for t in self._drop(g[0].type, str(len(g)), at)]
        taken = Counter[Name]()
        for target in targets:  # in order, since a subscript may be an earlier target
            stack, top = self._names(target.type, at, "", "TOP")
            taken[stack] += 1
            texts.append((self._show(target), " = ", _above(stack, top, str(taken[stack]))))
        return texts

    def _push_string(self, value: Expr, at: Position) -> list[Text]:
        """The length is pushed too, since the variable that pops it may have another."""
        stack, top = self._names(value.type, at, "", "TOP")
        size, transfer = self._show(self._size), self._show.names.intrinsic("TRANSFER")
        return [
            (size, " = ", self._show(Op("LEN", (value,), INTEGER))),
            self._make_room(value.type, size, at),
            (_slice(stack, top, size), " = ", applied(transfer, [self._show(value), stack])),
            _raised(top, size),
            *self._push([self._size], at),
        ]

    def _pop_string(self, target: Expr, at: Position) -> list[Text]:
        stack, top = self._names(target.type, at, "", "TOP")
        transfer, repeat = map(self._show.names.intrinsic, ("TRANSFER", "REPEAT"))
        size = self._show(self._size)
        letters = applied(transfer, [_slice(stack, top, size), applied(repeat, [_BLANK, size])])
        drops = self._pop([self._size], at) + self._drop(target.type, size, at)
        return [*drops, (self._show(target), " = ", letters)]


def _above(stack: Name, top: Name, offset: Text) -> Text:
    return stack, "(", top, "+", offset, ")"


def _slice(stack: Name, top: Name, size: Text) -> Text:
    return _above(stack, top, ("1:", top, "+", size))


def _raised(top: Name, size: Text) -> Text:
    return top, " = ", top, " + ", size


def _numbers_and_strings(values: Sequence[Expr]) -> tuple[list[Expr], list[Expr]]:
    strings = [value for value in values if value.type.base is Base.CHARACTER]
    return [value for value in values if value.type.base is not Base.CHARACTER], strings


def _by_stack(values: Sequence[Expr]) -> list[list[Expr]]:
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
