"""ALLOCATE, DEALLOCATE, NULLIFY and pointer assignment."""

from dataclasses import replace
from functools import partial

from odyssey.frontend.modern.assignment import store
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.lifetimes import allocate, deallocate, point, resize_text, start
from odyssey.frontend.modern.records import Record
from odyssey.frontend.modern.storage import length_of
from odyssey.frontend.modern.values import (
    Descriptor,
    Null,
    Value,
    Variable,
    bounds_of,
    tag_of,
)
from odyssey.frontend.syntax.nodes import Node, NodeKind, Parsed, invalid
from odyssey.ir import INTEGER, Expr, Op, Range, Ref
from odyssey.ir.build import FALSE, ONE, TRUE, ZERO, add, number, sub

_ALREADY_ALLOCATED, _NOT_ALLOCATED = 5014, 1  # gfortran's values for STAT


def _split(node: Node) -> tuple[Node, tuple[Node, ...]]:
    """A designator, and the bounds that follow it."""
    if node.kind is NodeKind.APPLY:
        return Node(NodeKind.NAME, node.text), node.args
    return (node.args[0], node.args[1:]) if node.kind is NodeKind.INDEXED else (node, ())


def _descriptor(code: Code, node: Node) -> Descriptor:
    value = code.evaluate(node)
    if not (isinstance(value, Variable) and value.descriptor):
        raise invalid(f"{node.text or 'this'} is neither allocatable nor a pointer")
    return value.descriptor


def _options(code: Code, parsed: Parsed) -> tuple[list[Node], dict[str, Value], Ref | None]:
    """The objects, the keyword arguments, and the STAT variable, which is set to zero."""
    given = {
        n.text: code.evaluate(n.args[0]) for n in parsed.operands if n.kind is NodeKind.KEYWORD
    }
    status = code.place(given["STAT"]) if "STAT" in given else None
    if status:
        code.set(status, ZERO)
    return [node for node in parsed.operands if node.kind is not NodeKind.KEYWORD], given, status


def _range(code: Code, node: Node) -> Range:
    lower, upper = node.args if node.kind is NodeKind.RANGE else (None, node)
    return Range(code.integer(lower, "a bound") if lower else ONE, code.integer(upper, "a bound"))


def allocate_objects(code: Code, parsed: Parsed) -> None:
    objects, options, status = _options(code, parsed)
    source = code.broadcast(options["SOURCE"]) if "SOURCE" in options else None
    model, tag, length = source or options.get("MOLD"), None, None
    if spec := parsed.entities[0].type if parsed.entities else None:
        type = code.scope.data_type("", spec)
        tag = number(type.tag) if isinstance(type, Record) else None
        length = code.integer(spec.size, "a length") if spec.size else None

    def allocate_one(descriptor: Descriptor, nodes: tuple[Node, ...]) -> None:
        if descriptor.declared.is_text:
            resize_text(code, descriptor, length or _length_of(code, model))
            made = code.target_of(descriptor)
        else:
            bounds = tuple(_range(code, n) for n in nodes) or (bounds_of(model) if model else ())
            if len(bounds) != descriptor.declared.rank:
                raise invalid(f"{descriptor.declared.name} needs bounds for each dimension")
            made = allocate(code, descriptor, bounds, tag or (tag_of(model) if model else None))
        store(code, made, source) if source else start(code, made)

    for designator, nodes in map(_split, objects):
        descriptor = _descriptor(code, designator)
        is_taken = descriptor.is_set if status and not descriptor.declared.is_pointer else FALSE
        fail = partial(code.set, status, number(_ALREADY_ALLOCATED)) if status else tuple
        code.when(is_taken, fail, partial(allocate_one, descriptor, nodes))


def _length_of(code: Code, model: Value | None) -> Expr:
    if model is None:
        raise invalid("a string of deferred length needs a length or a SOURCE")
    return Op("LEN", (code.scalar(model),), INTEGER)


def deallocate_objects(code: Code, parsed: Parsed) -> None:
    objects, _, status = _options(code, parsed)
    for descriptor in (_descriptor(code, node) for node in objects):
        fail = partial(code.set, status, number(_NOT_ALLOCATED)) if status else tuple
        code.when(
            descriptor.is_set if status else TRUE, partial(deallocate, code, descriptor), fail
        )


def nullify_objects(code: Code, parsed: Parsed) -> None:
    for node in parsed.operands:
        code.initialise(code.evaluate(node), Null())


def assign_pointer(code: Code, parsed: Parsed) -> None:
    (left, nodes), value = _split(parsed.operands[0]), code.evaluate(parsed.operands[1])
    if not nodes:
        code.initialise(code.evaluate(left), value)
        return
    if not isinstance(value, Variable) or any(n.kind is not NodeKind.RANGE for n in nodes):
        raise invalid("this is not a valid pointer assignment")
    if nodes[0].args[1].kind is not NodeKind.OMITTED:
        bounds = tuple(_range(code, node) for node in nodes)
        row = replace(value, is_contiguous=value.is_contiguous or len(value.bounds) > 1)
        point(code, _descriptor(code, left), row, bounds)
        return
    lowers = (code.integer(node.args[0], "a bound") for node in nodes)
    pairs = zip(lowers, map(length_of, value.bounds), strict=True)
    bounds = tuple(Range(lower, add(count, sub(lower, ONE))) for lower, count in pairs)
    point(code, _descriptor(code, left), value, bounds)
