"""Arrays and derived types in I/O lists, as implied DOs over their scalars."""

from odyssey.frontend.modern.assignment import copy_of
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.records import Record
from odyssey.frontend.modern.storage import Named, length_of
from odyssey.frontend.modern.values import Value, Variable, extents, rank, type_of
from odyssey.frontend.syntax.nodes import unsupported
from odyssey.ir import INTEGER, Expr, ImpliedDo, Ref, Type
from odyssey.ir.build import ONE, temporary


def item(code: Code, value: Value, is_target: bool) -> Expr:
    if not rank(value) and isinstance(type_of(value), Type):
        return code.scalar(value)
    if whole := _whole(value):
        return whole
    indices = tuple(temporary("K", INTEGER) for _ in extents(value))
    found: list[Expr] = []
    if code.captured(lambda: found.extend(_parts(code, code.at(value, indices), is_target))):
        if is_target or isinstance(value, Variable):
            raise unsupported("this array in an I/O list", "Copy it to a plain array first.")
        return item(code, copy_of(code, value), is_target)
    items = tuple(found)
    for index, length in zip(indices, extents(value), strict=True):
        items = (ImpliedDo(items, index, ONE, length, ONE),)
    return items[0] if indices else ImpliedDo(items, temporary("ONCE", INTEGER), ONE, ONE, ONE)


def _parts(code: Code, element: Value, is_target: bool) -> list[Expr]:
    if not isinstance(record := type_of(element), Record):
        return [code.scalar(element)]
    return [item(code, code.component(element, name), is_target) for name in record.fields]


def _whole(value: Value) -> Ref | None:
    if not isinstance(value, Variable) or not isinstance(value.type, Type) or value.substring:
        return None
    if not isinstance(value.first, Named) or not value.is_contiguous:
        return None
    start = value.first.start(value.type)
    is_all = tuple(map(length_of, start.symbol.shape)) == extents(value)
    return start if is_all and not start.subscripts else None
