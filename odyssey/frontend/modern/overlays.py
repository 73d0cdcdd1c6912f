"""EQUIVALENCE in a module, where one vector spans the rest. Each other is then a view of it."""

from math import prod

from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.constructors import position
from odyssey.frontend.modern.names import Names
from odyssey.frontend.modern.records import Declared
from odyssey.frontend.modern.storage import Cell, Subscripts, length_of, simplified
from odyssey.frontend.modern.values import Variable, counted, shifted
from odyssey.frontend.modern.variables import declared_bounds
from odyssey.frontend.syntax.nodes import Node, StatementKind, unsupported
from odyssey.ir import Expr, Range, Type
from odyssey.ir.build import add, number

Bounds = tuple[Range, ...]


def view(code: Code, declared: Declared) -> Variable | None:
    """None for the vector itself."""
    scope, offsets = declared.scope, _offsets(code, declared.scope, declared.name)
    bounds = {name: _bounds(code, scope, name) for name in offsets}
    ends = {name: at + _size(code, bounds[name]) for name, at in offsets.items()}
    first, last = min(offsets.values()), max(ends.values())
    spanning = (n for n in offsets if (offsets[n], ends[n]) == (first, last) and len(bounds[n]) < 2)
    owner = min(spanning, default=None)
    is_alike = all(scope.entity(name).type == declared.type for name in offsets)
    in_common = {name for name in offsets if "COMMON" in scope.declaration(name).attributes}
    if not (owner and is_alike and isinstance(declared.type, Type)) or in_common - {owner}:
        what = f"this EQUIVALENCE in a module, for {declared.name},"
        raise unsupported(what, "It takes variables of one type, and a vector that spans them.")
    if owner == declared.name:
        return None
    whole, own = scope.meaning(owner), bounds[declared.name]
    assert isinstance(whole, Variable)

    def cell(subscripts: Subscripts) -> Cell:
        index = simplified(add(_place(subscripts, own), number(-first)))
        return whole.cell(shifted((index,) * len(whole.bounds), whole.bounds))

    return Variable(declared.type, own, cell)


def _offsets(code: Code, scope: Names, name: str) -> dict[str, int]:
    """Of all that share storage with it, in elements from its start."""

    def place(node: Node) -> int:
        bounds = _bounds(code, scope, node.text)
        at = tuple(code.integer(arg, "a subscript") for arg in node.args)
        return code.constant(_place(at, bounds), "a subscript") if at else 1

    statements = (each for _, each in scope.statics if each.kind is StatementKind.EQUIVALENCE)
    sets = [group.args for each in statements for group in each.operands]
    offsets, names = {name: 0}, [name]
    for known in names:  # which grows
        for nodes, own in ((each, n) for each in sets for n in each if n.text == known):
            for other in (node for node in nodes if node.text not in offsets):
                offsets[other.text] = offsets[known] + place(own) - place(other)
                names.append(other.text)
    return offsets


def _place(subscripts: Subscripts, bounds: Bounds) -> Expr:
    return position(counted(subscripts, bounds), tuple(map(length_of, bounds)))


def _bounds(code: Code, scope: Names, name: str) -> Bounds:
    return declared_bounds(code, scope.entity(name))


def _size(code: Code, bounds: Bounds) -> int:
    return prod(code.constant(length_of(each), "a bound") for each in bounds)
