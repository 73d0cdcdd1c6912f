"""Elements, sections, substrings and components."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from odyssey.frontend.lower.expressions import as_integer
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.operations import elementwise
from odyssey.frontend.modern.records import Declared, Field, Record, element_slots, has_base
from odyssey.frontend.modern.storage import Cell, Named, Subscripts, length_of, simplified
from odyssey.frontend.modern.values import (
    Computed,
    Descriptor,
    ProcedurePointer,
    Table,
    Value,
    Variable,
    bounds_of,
    counted,
    extents,
    from_one,
    rank,
    type_of,
)
from odyssey.frontend.resolve.intrinsics import apply_intrinsic
from odyssey.frontend.syntax.nodes import Node, NodeKind, invalid
from odyssey.ir import INTEGER, Base, Expr, Range, Ref, Substring
from odyssey.ir.affine import affine
from odyssey.ir.build import ONE, add, mul, sub, trip_count
from odyssey.ir.constants import integer_value


class _Along:
    """One dimension of a section."""

    def __init__(self, length: Expr, subscript: Callable[[Expr], Expr], is_vector: bool = False):
        self.length, self.subscript, self.is_vector = length, subscript, is_vector
        self.has_unit_step = self.is_whole = False


def subscripted(code: Code, whole: Value | Table, nodes: tuple[Node, ...]) -> Value:
    bounds = whole.bounds if isinstance(whole, Table) else bounds_of(whole)
    if not isinstance(whole, Table) and not bounds and len(nodes) == 1:
        return substring(code, whole, nodes[0])
    if len(nodes) != len(bounds):
        raise invalid(f"an array of rank {len(bounds)} has {len(nodes)} subscripts")
    given = [_subscript(code, node, each) for node, each in zip(nodes, bounds, strict=True)]
    sections = [each for each in given if isinstance(each, _Along)]
    if sections or code.is_freezing:
        given = [each if isinstance(each, _Along) else code.stable(each) for each in given]

    def subscripts(indices: Subscripts) -> Subscripts:
        ahead = iter(indices)
        return tuple(e.subscript(next(ahead)) if isinstance(e, _Along) else e for e in given)

    lengths = tuple(each.length for each in sections)
    if not isinstance(whole, Variable):

        def element(indices: Subscripts) -> Value:
            if isinstance(whole, Table):
                return table_element(code, whole, subscripts(indices))
            return code.at(whole, counted(subscripts(indices), bounds))

        type = whole.type if isinstance(whole, Table) else type_of(whole)
        return Computed(type, lengths, element) if sections else element(())
    if not sections:
        return replace(whole.element(subscripts(())), is_contiguous=whole.is_contiguous)
    return replace(
        whole,
        bounds=from_one(lengths),
        cell=lambda indices: whole.cell(subscripts(indices)),
        is_contiguous=whole.is_contiguous and _is_contiguous(given),
        is_definable=whole.is_definable and not any(each.is_vector for each in sections),
        has_ordered_bounds=whole.has_ordered_bounds and all(each.is_whole for each in sections),
        descriptor=None,
    )


def table_element(code: Code, table: Table, subscripts: Subscripts) -> Expr:
    index, stride = 0, 1
    for subscript, bounds in zip(subscripts, table.bounds, strict=True):
        if (along := integer_value(sub(subscript, bounds.lower))) is None:
            return Ref(code.frame.table(table), subscripts)
        index, stride = index + along * stride, stride * (integer_value(length_of(bounds)) or 0)
    if not 0 <= index < len(table.items):  # as in a branch that is never taken
        return Ref(code.frame.table(table), subscripts)
    return table.items[index]


def _subscript(code: Code, node: Node, bounds: Range) -> Expr | _Along:
    if node.kind is not NodeKind.RANGE:
        value = code.evaluate(node)
        if not rank(value):
            return as_integer(code.scalar(value), "a subscript")
        if rank(value) > 1 or not has_base(type_of(value), Base.INTEGER):
            raise invalid("a vector subscript must be an integer array of rank 1")
        vector = code.copy(value) if code.is_freezing else value
        return _Along(extents(vector)[0], lambda k: code.item_at(vector, (k,)), is_vector=True)
    start, stop, step = (
        default
        if part is None or part.kind is NodeKind.OMITTED
        else code.stable(as_integer(code.scalar(code.evaluate(part)), "a subscript"))
        for part, default in zip(
            (*node.args, None), (bounds.lower, bounds.upper, ONE), strict=False
        )
    )
    if not (start and stop and step):
        raise invalid("a section of an array of assumed size needs its last upper bound")
    found = _Along(
        simplified(trip_count(start, stop, step)),
        lambda k: simplified(add(mul(sub(k, ONE), step), start)),
    )
    found.has_unit_step = integer_value(step) == 1
    found.is_whole = found.has_unit_step and all(
        other and affine(one) == affine(other)
        for one, other in ((start, bounds.lower), (stop, bounds.upper))
    )
    return found


def _is_contiguous(given: list[Expr | _Along]) -> bool:
    count = sum(isinstance(each, _Along) for each in given)
    leading = [each for each in given[:count] if isinstance(each, _Along)]
    is_dense = len(leading) == count and all(each.is_whole for each in leading[:-1])
    return is_dense and leading[-1].has_unit_step


def substring(code: Code, whole: Value, node: Node) -> Value:
    if not has_base(type_of(whole), Base.CHARACTER) or node.kind is not NodeKind.RANGE:
        raise invalid("only an array has subscripts, and only a string has substrings")
    first, last = (
        None if part.kind is NodeKind.OMITTED else code.stable(code.integer(part, "a bound"))
        for part in node.args[:2]
    )
    outer = whole.substring if isinstance(whole, Variable) else None
    part = Range(first or ONE, last)
    if outer:
        shift = sub(outer.lower, ONE)
        part = Range(add(part.lower, shift), add(last, shift) if last else outer.upper)
    if isinstance(whole, Variable):
        return replace(whole, substring=part, descriptor=None, is_contiguous=not whole.bounds)
    text = code.scalar(whole)
    return replace(
        text if type(text) is Ref else code.world.named("TEXT", text), path=(Substring(part),)
    )


def is_complex_part(parent: Value, name: str) -> bool:
    return name in ("RE", "IM") and has_base(type_of(parent), Base.COMPLEX)


def component(code: Code, parent: Value, name: str) -> Value:
    record = type_of(parent)
    if is_complex_part(parent, name):
        own = partial(
            apply_intrinsic, "REAL" if name == "RE" else "AIMAG", dialect=code.world.dialect
        )
        return elementwise(code, lambda z: own([z]), [parent])
    if isinstance(parent, Computed):
        sample = component(code, parent.at((ONE,) * rank(parent)), name)
        return Computed(
            type_of(sample), parent.extents, lambda k: component(code, parent.at(k), name)
        )
    if not isinstance(record, Record) or not isinstance(parent, Variable):
        raise invalid(f"%{name} follows something that is not of a derived type")
    if name in record.fields:
        return part_of(code, parent, record.fields[name])
    if ancestor := next((each for each in record.lineage() if each.name == name), None):
        return replace(parent, type=ancestor, tag=None, descriptor=None)
    for refusal in (error for each in record.lineage() for error in each.refusals):
        raise refusal
    raise invalid(f"{record.name} has no component {name}")


def part_of(code: Code, parent: Variable, field: Field) -> Variable | ProcedurePointer:
    declared = field.declared
    assert declared
    if declared.is_dynamic or declared.is_procedure:
        if parent.bounds:
            raise invalid(f"{field.name} cannot be a component of a whole array")
        cell = parent.first.part(field)
        if declared.is_procedure:
            return ProcedurePointer(declared, cell.ref(INTEGER), cell, parent)
        return code.target_of(descriptor_in(code, declared, cell))
    if parent.bounds and field.bounds:
        raise invalid(f"{field.name} needs subscripts, as its parent is an array")
    is_named = isinstance(parent.first, Named)
    is_dense = is_named or not (parent.bounds or field.slots != element_slots(declared.type))
    return Variable(
        declared.type,
        parent.bounds or field.bounds,
        (lambda at: parent.cell(at).part(field))
        if parent.bounds
        else (lambda at: parent.first.part(field, at)),
        is_contiguous=is_dense and (parent.is_contiguous or not parent.bounds),
        is_definable=parent.is_definable,
        has_ordered_bounds=parent.has_ordered_bounds,
    )


def indexed(code: Code, parent: Value, name: str, nodes: tuple[Node, ...]) -> Value:
    """A component with its subscripts, or with the range of a substring."""
    record = type_of(parent)
    field = record.fields.get(name) if isinstance(record, Record) else None
    if not (field and field.declared and isinstance(parent, Variable) and parent.bounds):
        return subscripted(code, component(code, parent, name), nodes)
    if not field.bounds:
        return substring(code, component(code, parent, name), nodes[0])
    at = tuple(code.stable(code.integer(node, "a subscript")) for node in nodes)
    return Variable(
        field.declared.type,
        parent.bounds,
        lambda outer: parent.cell(outer).part(field, at),
        is_contiguous=False,
    )


def descriptor_in(code: Code, declared: Declared, cell: Cell) -> Descriptor:
    """Of a component. All objects of its type allocate it in one region."""
    return Descriptor(declared, cell, code.world.region_of(declared))
