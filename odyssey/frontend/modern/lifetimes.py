"""The start and end of objects: allocation, default values, finalisation and temporaries."""

from collections.abc import Callable
from dataclasses import replace

from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.designators import descriptor_in
from odyssey.frontend.modern.frames import named
from odyssey.frontend.modern.records import (
    ADDRESS,
    LENGTH,
    LONGEST_TEXT,
    TAG,
    DataType,
    Declared,
    Record,
    axis,
    element_slots,
    has_base,
    reachable,
)
from odyssey.frontend.modern.storage import (
    InPlane,
    Named,
    Region,
    Subscripts,
    clamped,
    dense_strides,
    length_of,
    product,
    simplified,
)
from odyssey.frontend.modern.values import (
    Descriptor,
    Value,
    Variable,
    extents,
    from_one,
    in_plane,
    strides_of,
)
from odyssey.frontend.syntax.nodes import Node, NodeKind, unsupported
from odyssey.ir import INTEGER, Assign, Base, Call, Expr, Range, Ref, Type
from odyssey.ir.boundary import GIVE, TAKE
from odyssey.ir.build import (
    ONE,
    ZERO,
    add,
    compare,
    either,
    function,
    number,
    procedure,
    sub,
    temporary,
)
from odyssey.ir.edit import by_value

_MOST_SLOTS = number(2**29)


def take_block(code: Code, region: Region, slots: Expr, address: Ref) -> None:
    args = Ref(region.book), Ref(region.whole.top), by_value(slots), address
    code.emit(Call(procedure(TAKE), args, code.here))


def _take_all(code: Code, region: Region, slots: Expr) -> None:
    is_too_large = either(compare(slots, ".GT.", _MOST_SLOTS), compare(slots, ".LT.", ZERO))
    code.when(is_too_large, lambda: code.stop("derived code cannot allocate an array this large"))
    code.set(Ref(region.top), function("MAX", Ref(region.top), slots))


def give_block(code: Code, region: Region, address: Expr) -> None:
    """An address of 0 is ignored."""
    args = Ref(region.book), by_value(address)
    code.emit(Call(procedure(GIVE), args, code.here))


def slots_for(type: DataType, bounds: tuple[Range, ...]) -> Expr:
    return product([number(element_slots(type)), *(clamped(length_of(each)) for each in bounds)])


def nullify(code: Code, descriptor: Descriptor) -> None:
    describe(code, descriptor, ZERO, (Range(ONE, ZERO),) * descriptor.declared.rank, None, None)


def describe(
    code: Code,
    descriptor: Descriptor,
    address: Expr,
    bounds: tuple[Range, ...],
    strides: Subscripts | None,
    tag: Expr | None,
) -> None:
    """The values may be in terms of the descriptor's old ones."""
    declared, values = descriptor.declared, {ADDRESS: address}
    strides = strides or dense_strides(bounds, element_slots(declared.type))
    for index, each in enumerate(bounds):
        values |= {axis(index).lower: each.lower, axis(index).upper: each.upper or each.lower}
        if declared.is_pointer and descriptor.region.whole.is_strided:
            values[axis(index).stride] = strides[index]
    if declared.is_polymorphic and isinstance(declared.type, Record):
        values[TAG] = tag or number(declared.type.tag)
    if declared.is_text:
        values[LENGTH] = ZERO
    places = {field: descriptor[field] for field in values}
    held = {field: code.stable(value, field.name) for field, value in values.items()}
    for field, value in held.items():
        code.set(places[field], value)


def ordered(code: Code, bounds: tuple[Range, ...]) -> tuple[Range, ...]:
    """As they are now, and with no upper bound more than one below the lower."""
    found = []
    for each in bounds:
        lower = code.stable(each.lower, "LOW")
        upper = simplified(add(sub(lower, ONE), clamped(length_of(each))))
        found.append(Range(lower, code.stable(upper, "HIGH")))
    return tuple(found)


def allocate(
    code: Code, descriptor: Descriptor, bounds: tuple[Range, ...], tag: Expr | None = None
) -> Variable:
    """Components are left unallocated, and get no default values."""
    region, bounds, address = descriptor.region, ordered(code, bounds), temporary("AT", INTEGER)
    slots = slots_for(descriptor.declared.type, bounds)
    if region.is_one_block:
        _take_all(code, region, slots)
    else:
        take_block(code, region, slots, address)
    describe(code, descriptor, ONE if region.is_one_block else address, bounds, None, tag)
    start(code, made := code.target_of(descriptor), has_defaults=False)
    return made


def resize_text(code: Code, descriptor: Descriptor, length: Expr) -> None:
    code.set(descriptor[LENGTH], clamped(length))
    code.set(descriptor[ADDRESS], ONE)
    check_length(code, descriptor[LENGTH])


def check_length(code: Code, length: Expr) -> None:
    code.when(
        compare(length, ".GT.", number(LONGEST_TEXT)),
        lambda: code.stop(f"derived code holds strings of at most {LONGEST_TEXT} characters"),
    )


def deallocate(code: Code, descriptor: Descriptor, is_finalised: bool = True) -> None:
    """It need not be allocated."""
    if descriptor.declared in code.unfolding and isinstance(descriptor.cell, InPlane):
        purpose = "FREE" if is_finalised else "DROP"
        code.world.outlined(code, purpose, lambda c, d: deallocate(c, d, is_finalised), descriptor)
        return
    code.unfolding.append(descriptor.declared)
    if needs_ending(descriptor.declared.type):
        code.when(descriptor.is_set, lambda: end(code, code.target_of(descriptor), is_finalised))
    if not (descriptor.declared.is_text or descriptor.region.is_one_block):
        give_block(code, descriptor.region, descriptor[ADDRESS])
    nullify(code, descriptor)
    code.unfolding.pop()


def needs_starting(type: DataType) -> bool:
    return any(part.is_dynamic or part.is_procedure or part.initial for part in reachable(type))


def needs_ending(type: DataType) -> bool:
    return has_final(type) or any("ALLOCATABLE" in part.attributes for part in reachable(type))


def has_final(type: DataType) -> bool:
    types = [type, *(part.type for part in reachable(type) if not part.is_pointer)]
    records = (r for each in types if isinstance(each, Record) for r in each.family())
    return any(ancestor.definition.finals for record in records for ancestor in record.lineage())


def each_element(
    code: Code, variable: Variable, action: Callable[[Variable, Record], object]
) -> None:
    """Of a derived type, with its dynamic type."""

    def visit(typed: Variable, record: Record) -> None:
        def element(indices: Subscripts) -> None:
            found = code.element(typed, indices)
            action(found, record)

        code.loops(extents(typed), element)

    code.each_type(variable, visit)


def start(code: Code, variable: Variable, has_defaults: bool = True) -> None:
    """Give new storage its default values, and no allocated or associated component."""

    def started(element: Variable, record: Record) -> None:
        for field, declared in record.components():
            cell = element.first.part(field)
            if declared.is_dynamic:
                nullify(code, descriptor_in(code, declared, cell))
            elif declared.is_procedure:
                code.set(cell.ref(INTEGER), ZERO)
            elif isinstance(part := code.component(element, field.name), Variable):
                start(code, part, has_defaults and not declared.initial)
            if has_defaults and declared.initial and not declared.is_dynamic:
                give_initial_value(code, code.component(element, field.name), declared)

    if needs_starting(variable.type):
        each_element(code, variable, started)


def give_initial_value(code: Code, target: Value, declared: Declared) -> None:
    assert declared.initial
    with code.within(declared.scope):
        value = code.evaluate(unwrapped(declared.initial))
    code.initialise(target, value)


def unwrapped(node: Node) -> Node:
    return node.args[0] if node.kind is NodeKind.LIST and len(node.args) == 1 else node


def end(code: Code, variable: Variable, is_finalised: bool = True) -> None:
    """Finalise it, and deallocate its components."""

    def ended(typed: Variable, record: Record) -> None:
        if is_finalised and record.definition.finals:
            code.finalise(typed, record)
        code.loops(extents(typed), lambda at: own_components(code.at(typed, at), record))
        if record.parent and needs_ending(record.parent):
            ended(replace(typed, type=record.parent), record.parent)

    def own_components(element: Value, record: Record) -> None:
        assert isinstance(element, Variable)
        for field, declared in record.components():
            if (record.parent and field.name in record.parent.fields) or declared.is_pointer:
                continue
            if declared.is_dynamic:
                cell = element.first.part(field)
                deallocate(code, descriptor_in(code, declared, cell), is_finalised)
            elif isinstance(part := code.component(element, field.name), Variable):
                end(code, part, is_finalised)

    if needs_ending(variable.type):
        code.each_type(variable, ended)


def scratch(
    code: Code,
    type: DataType,
    lengths: Subscripts = (),
    name: str = "WORK",
    tag: Expr | None = None,
) -> Variable:
    """A temporary. Its components are deallocated at the end of the statement."""
    frame, bounds = code.frame, from_one(tuple(code.stable(each, "N") for each in lengths))
    declared = [frame.declarable(each) for each in lengths]
    if lengths and has_base(type, Base.CHARACTER) and isinstance(type, Type) and not type.length:
        raise unsupported("an array of strings whose length is not a constant, as a temporary,")
    if None in declared:
        made = in_plane(type, bounds, _scratch_block(code, name, slots_for(type, bounds)))
    else:
        made = named(type, bounds, frame.root(name, from_one(tuple(filter(None, declared)))))
    made = replace(made, tag=tag)
    start(code, made, has_defaults=False)
    if needs_ending(type):
        code.cleanup.append(lambda: end(code, made, is_finalised=False))
    return made


def _scratch_block(code: Code, name: str, slots: Expr) -> InPlane:
    """A region to itself needs no allocator, unless the routine may be entered again."""
    frame = code.frame
    region = frame.scratch_region(name)
    if not (code.world.is_reentered(frame) or region.whole.has_pointers):
        code.set(Ref(region.top), function("MAX", Ref(region.top), slots))
        return InPlane(region, ONE)
    address = temporary(f"{name}_AT", INTEGER)
    frame.lifetime.prologue.append(Assign(address, ZERO, frame.position.uncommented))
    frame.lifetime.epilogue.append(lambda last: give_block(last, region, address))
    give_block(code, region, address)
    take_block(code, region, slots, address)
    return InPlane(region, address)


def holder(code: Code, declared: Declared, region: Region) -> Descriptor:
    """A temporary allocatable or pointer."""
    made = Descriptor(declared, Named(code.frame.root(declared.name)), region)
    nullify(code, made)
    if not declared.is_pointer:
        code.cleanup.append(lambda: deallocate(code, made, is_finalised=False))
    return made


def point(
    code: Code, pointer: Descriptor, target: Variable, bounds: tuple[Range, ...] | None = None
) -> None:
    """With as many `bounds` as the target has dimensions, or else over its elements in a row."""
    first, world = target.first, code.world
    if target.substring or pointer.declared.is_text:
        raise unsupported("a pointer to a substring, or of deferred length,")
    if not isinstance(first, InPlane):
        world.move_to_plane(first)
        return
    world.merge(pointer.region, first.region)
    strides, bounds = strides_of(target), target.bounds if bounds is None else bounds
    if not target.is_contiguous and bounds:
        world.mark(pointer.region, is_strided=True)
    if len(bounds) != len(strides):
        strides = tuple(product([strides[0], each]) for each in dense_strides(bounds))
    bounds = (
        bounds if target.has_ordered_bounds and bounds is target.bounds else ordered(code, bounds)
    )
    tag = target.tag or (number(target.type.tag) if isinstance(target.type, Record) else None)
    describe(code, pointer, first.address, bounds, strides, tag)
