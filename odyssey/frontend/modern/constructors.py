"""Constructors of arrays and of derived types."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

from odyssey.diagnostics import SourceError
from odyssey.frontend.modern.assignment import store
from odyssey.frontend.modern.calls import Argument
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.designators import table_element
from odyssey.frontend.modern.lifetimes import scratch, start
from odyssey.frontend.modern.records import DataType, Record
from odyssey.frontend.modern.storage import Cell, Subscripts, clamped, simplified
from odyssey.frontend.modern.values import (
    Computed,
    Table,
    Value,
    Variable,
    extents,
    from_one,
    size,
    type_of,
)
from odyssey.frontend.modern.variables import converted
from odyssey.frontend.resolve.scope import is_constant
from odyssey.frontend.syntax.declarations import bare_type
from odyssey.frontend.syntax.nodes import Node, NodeKind, invalid, unsupported
from odyssey.ir import INTEGER, Expr, Ref, Type
from odyssey.ir.build import ONE, ZERO, add, mul, number, temporary, trip_count
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import symbols


def structure(code: Code, record: Record, arguments: list[Argument]) -> Variable:
    for refusal in (error for each in record.lineage() for error in each.refusals):
        if any(not keyword for keyword, _ in arguments):  # one may be for what was left out
            raise refusal
    made = scratch(code, record, (), record.name)
    start(code, made)
    names = list(record.fields)
    for index, (keyword, value) in enumerate(arguments):
        if not keyword and record.parent and not index and type_of(value) is record.parent:
            keyword, names[:] = record.parent.name, ["", *names[len(record.parent.fields) :]]
        if not keyword and index >= len(names):
            raise invalid(f"{record.name} has fewer components")
        code.initialise(code.component(made, keyword or names[index]), value)
    return made


class _ImpliedDo:
    def __init__(self, node: Node) -> None:
        first = next(k for k, arg in enumerate(node.args) if arg.kind is NodeKind.KEYWORD)
        self.items, self.name = node.args[:first], node.args[first].text
        self._limits = (*node.args[first].args, *node.args[first + 1 :])

    def limits(self, code: Code) -> Subscripts:
        return (*(code.integer(n, "a bound of an implied DO") for n in self._limits), ONE)[:3]


Item = Value | _ImpliedDo


def _items(code: Code, nodes: Sequence[Node]) -> list[Item]:
    def is_loop(node: Node) -> bool:
        return node.kind is NodeKind.LIST and any(a.kind is NodeKind.KEYWORD for a in node.args)

    return [_ImpliedDo(node) if is_loop(node) else code.evaluate(node) for node in nodes]


def array(code: Code, node: Node) -> Value:
    given = code.scope.data_type("", bare_type(node.text)) if node.text else None
    items = _items(code, node.args)
    type = given or _first_type(code, items)
    if isinstance(type, Type) and (known := _written_out(code, items, type)) is not None:
        table = Table("TABLE", from_one((number(len(known)),)), type, tuple(known))
        return Computed(type, (number(len(known)),), lambda at: table_element(code, table, at))
    made = scratch(code, type, (_count(code, items),), "LIST")
    _fill(code, made, items, ZERO)
    return made


def _first_type(code: Code, items: list[Item]) -> DataType:
    if not items:
        raise invalid("an empty constructor needs a type")
    if not isinstance(loop := items[0], _ImpliedDo):
        return type_of(loop)
    found: list[DataType] = []
    with code.binding({loop.name: loop.limits(code)[0]}):
        code.captured(lambda: found.append(_first_type(code, _items(code, loop.items[:1]))))
    return found[0]


def _written_out(code: Code, items: list[Item], type: Type) -> list[Expr] | None:
    """The elements, if they are constants or if there can be no statements."""
    for item in items if code.position else ():
        if isinstance(item, _ImpliedDo | Variable):
            return None
        if not (isinstance(item, Computed) or is_constant(code.scalar(item))):
            return None
    try:
        with code.in_place():
            found = [converted(code, each, type) for each in _scalars(code, items)]
    except SourceError:
        if not code.position:
            raise
        return None
    return found if not code.position or all(map(is_constant, found)) else None


def _scalars(code: Code, items: list[Item]) -> Iterator[Expr]:
    for item in items:
        if isinstance(item, _ImpliedDo):
            first, last, step = (code.constant(each, "a bound here") for each in item.limits(code))
            for index in range(first, last + (1 if step > 0 else -1), step):
                with code.binding({item.name: number(index)}):
                    yield from [*_scalars(code, _items(code, item.items))]
        elif (every := code.few(extents(item))) is None:
            raise unsupported("an array whose size is not a constant, in this constructor,")
        else:
            yield from (code.item_at(item, indices) for indices in every)


def _count(code: Code, items: list[Item]) -> Expr:
    counts = (_trips(code, i) if isinstance(i, _ImpliedDo) else size(i) for i in items)
    return simplified(reduce(add, [ZERO, *counts]))


def _trips(code: Code, loop: _ImpliedDo) -> Expr:
    """The elements that it gives. Where its items have sizes that vary, a loop counts them."""
    limits, index = loop.limits(code), temporary(loop.name, INTEGER)
    each: list[Expr] = []
    with code.binding({loop.name: index}):
        needs = code.captured(lambda: each.append(_count(code, _items(code, loop.items))))
    is_steady = index.symbol not in symbols(each[0]) and not needs
    if is_steady or integer_value(each[0]) is not None:
        return mul(clamped(simplified(trip_count(*limits))), each[0])
    total = code.variable("COUNT", ZERO)
    _repeat(code, loop, lambda items, _: code.set(total, add(total, _count(code, items))))
    return total


def _repeat(code: Code, loop: _ImpliedDo, action: Callable[[list[Item], Ref], object]) -> None:
    def trip(index: Ref) -> None:
        with code.binding({loop.name: index}):
            action(_items(code, loop.items), index)

    code.loop(loop.limits(code), trip, loop.name)


def _fill(code: Code, made: Variable, items: list[Item], before: Expr) -> Expr:
    """Returns how many elements are set by then."""
    for item in items:
        if isinstance(item, _ImpliedDo):
            before = _fill_by_loop(code, made, item, before)
        else:
            store(code, in_a_row(made, extents(item), before), item)
            before = simplified(add(before, size(item)))
    return before


def _fill_by_loop(code: Code, made: Variable, loop: _ImpliedDo, before: Expr) -> Expr:
    first, last, step = loop.limits(code)
    trips, total = clamped(simplified(trip_count(first, last, step))), _trips(code, loop)
    if total == trips and step == ONE:  # one element for each trip
        skipped = add(before, mul(number(-1), first))
        _repeat(code, loop, lambda items, k: _fill(code, made, items, simplified(add(k, skipped))))
        return simplified(add(before, total))
    count = code.variable("COUNT", before)
    _repeat(code, loop, lambda items, _: code.set(count, _fill(code, made, items, count)))
    return count


def in_a_row(row: Variable, lengths: Subscripts, before: Expr) -> Variable:
    """The elements of a vector after the first so many, as an array of this shape."""

    def cell(indices: Subscripts) -> Cell:
        return row.cell((simplified(add(before, position(indices, lengths))),))

    return replace(row, bounds=from_one(lengths), cell=cell, has_ordered_bounds=False)


def position(indices: Subscripts, lengths: Subscripts) -> Expr:
    """In the order of an array's elements, counting from 1."""
    found: Expr = ZERO
    for index, length in zip(reversed(indices), reversed(lengths), strict=True):
        found = add(mul(found, length), add(index, number(-1)))
    return simplified(add(found, ONE))
