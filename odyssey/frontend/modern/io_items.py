"""Arrays and derived types in I/O lists, as implied DOs over their scalars."""

from odyssey.frontend.modern.assignment import copy_of
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.records import Record
from odyssey.frontend.modern.storage import Named, clamped, length_of, simplified
from odyssey.frontend.modern.values import Value, Variable, extents, rank, size, type_of
from odyssey.frontend.syntax.nodes import Node, NodeKind, unsupported
from odyssey.ir import INTEGER, Assign, Expr, ImpliedDo, Ref, Type
from odyssey.ir.build import ONE, add, div, function, mul, sub, temporary, trip_count
from odyssey.ir.traverse import symbols, walk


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


def worked_out(code: Code, loop: Node) -> Expr:
    """An implied DO of output whose items take statements. Each is first put in an array."""
    place = next(k for k, arg in enumerate(loop.args) if arg.kind is NodeKind.KEYWORD)
    nodes, control = loop.args[:place], loop.args[place:]
    limits = (code.integer(node, "a bound") for node in (*control[0].args, *control[1:]))
    first, last, step = (*(code.hold(limit, "LIMIT") for limit in limits), ONE)[:3]
    loops = (Node(NodeKind.LIST, "", (node, *control)) for node in nodes)
    columns = [code.evaluate(Node(NodeKind.CONSTRUCTOR, "", (each,))) for each in loops]
    trips = clamped(simplified(trip_count(first, last, step)))
    if columns[1:] and not all(_is_steady(code, node, control[0].text) for node in nodes):
        raise unsupported("this implied DO", "Work its items out first, in arrays.")
    code.set(code.target(Node(NodeKind.NAME, control[0].text)), add(first, mul(trips, step)))
    if not columns[1:]:
        return item(code, columns[0], False)
    trip, index, items = temporary("TRIP", INTEGER), temporary("K", INTEGER), []
    for column in columns:
        each = code.hold(div(size(column), function("MAX", trips, ONE)), "EACH")
        element = code.at(column, (add(mul(sub(trip, ONE), each), index),))
        items.append(ImpliedDo(tuple(_parts(code, element, False)), index, ONE, each, ONE))
    return ImpliedDo(tuple(items), trip, ONE, trips, ONE)


def _is_steady(code: Code, node: Node, counter: str) -> bool:
    """Whether it has as many elements on each trip."""
    index, sizes = temporary(counter, INTEGER), list[Expr]()
    wrapped = Node(NodeKind.CONSTRUCTOR, "", (node,))
    with code.binding({counter: index}):
        body = code.captured(lambda: sizes.append(size(code.evaluate(wrapped))))
    written = {each.target.symbol for each in walk(body) if type(each) is Assign}
    return {index.symbol, *written}.isdisjoint(symbols(sizes[0]))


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
