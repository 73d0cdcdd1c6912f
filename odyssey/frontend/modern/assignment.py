"""Intrinsic assignment: to arrays, to allocatables, and of derived types."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

from odyssey.frontend.lower.expressions import assignable
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.designators import descriptor_in
from odyssey.frontend.modern.lifetimes import (
    allocate,
    deallocate,
    describe,
    nullify,
    point,
    resize_text,
    scratch,
)
from odyssey.frontend.modern.records import ADDRESS, Record, reachable
from odyssey.frontend.modern.storage import Cell, InPlane, Named, Subscripts, length_of
from odyssey.frontend.modern.values import (
    Computed,
    Descriptor,
    Null,
    Value,
    Variable,
    bounds_of,
    extents,
    rank,
    shape,
    tag_of,
    type_of,
)
from odyssey.frontend.syntax.nodes import Node, invalid
from odyssey.ir import INTEGER, Expr, Op, Ref
from odyssey.ir.affine import affine
from odyssey.ir.build import ONE, compare, either, negation, temporary


def assign(code: Code, target: Variable, value: Value, mask: Value | None = None) -> None:
    """As the statement does: the value is as it was before any element is stored."""
    if rank(value) not in (0, rank(target)):
        raise invalid(f"an array of rank {rank(value)} is assigned to one of rank {rank(target)}")
    descriptor = target.descriptor
    if descriptor and descriptor.declared.is_text:
        _assign_text(code, descriptor, code.scalar(value))
        return
    may_move = bool(descriptor and _may_reallocate(descriptor, target, value) and not mask)
    if target.bounds:
        value = code.broadcast(value)
    if (target.bounds or may_move or _is_recursive(target)) and overlaps(
        code, target, [value, mask] if mask else [value], may_move
    ):
        mask = mask and copy_of(code, mask)
        value = copy_of(code, value, mask)
    if descriptor and may_move:
        target = _fitted(code, descriptor, value)
    store(code, target, value, mask)


def store(code: Code, target: Variable, value: Value, mask: Value | None = None) -> None:
    """Element by element."""

    def element(indices: Subscripts) -> None:
        def do() -> None:
            place = code.element(target, indices)
            _store_one(code, place, code.at(value, indices))

        code.when(code.item_at(mask, indices), do) if mask else do()

    is_few = code.few(extents(value)) is not None and rank(value)
    code.loops(extents(value if is_few else target), element)


def copy_of(code: Code, value: Value, mask: Value | None = None, name: str = "WORK") -> Variable:
    """A temporary that holds the value, under the same bounds if those are its own."""
    tag = value.tag if isinstance(value, Variable) else None
    made = scratch(code, type_of(value), extents(value), name, tag and code.hold(tag, "TYPE"))
    store(code, made, value, mask if rank(value) else None)
    return made


def in_memory(code: Code, value: Value) -> Value:
    """For a value whose elements are read many times."""
    return copy_of(code, value) if isinstance(value, Computed) and code.position else value


def _store_one(code: Code, target: Variable, value: Value) -> None:
    if not isinstance(target.type, Record):
        code.set(code.place(target), code.bounded(assignable(code.scalar(value), target.type)))
    elif not (isinstance(value, Variable) and isinstance(value.type, Record)):
        raise invalid(f"this value cannot be assigned to a {target.type.name}")
    elif target.tag:
        code.each_type(value, lambda source, record: _copy(code, target, source, record))
    elif target.type not in value.type.lineage():
        raise invalid(f"a {value.type.name} cannot be assigned to a {target.type.name}")
    else:
        _copy(code, target, value, target.type)


def _copy(code: Code, target: Variable, source: Variable, record: Record) -> None:
    target, source = (replace(each, type=record, tag=None) for each in (target, source))
    for field, declared in record.components():
        cells = [each.first.part(field) for each in (target, source)]
        if declared.is_procedure:
            code.set(cells[0].ref(INTEGER), cells[1].ref(INTEGER))
        elif declared.is_dynamic:
            copy_descriptor(code, *(descriptor_in(code, declared, cell) for cell in cells))
        else:
            to, value = (code.component(each, field.name) for each in (target, source))
            assert isinstance(to, Variable)
            if not code.assigned_by_binding(to, value):
                store(code, to, value)


def copy_descriptor(code: Code, target: Descriptor, source: Descriptor) -> None:
    """A pointer is copied, and an allocatable gets a copy of the data."""
    declared = target.declared
    if declared.is_pointer:
        point(code, target, code.target_of(source))
    elif declared.is_text:
        _assign_text(code, target, code.scalar(code.target_of(source)))
        code.set(target[ADDRESS], source[ADDRESS])
    elif declared in code.unfolding and {type(target.cell), type(source.cell)} == {InPlane}:
        code.world.outlined(code, "COPY", copy_descriptor, target, source)
    else:

        def copy_data() -> None:
            data = code.target_of(source)
            store(code, allocate(code, target, data.bounds, data.tag), data)

        def replace_data() -> None:
            deallocate(code, target, is_finalised=False)
            code.unfolding.append(declared)
            code.when(source.is_set, copy_data)
            code.unfolding.pop()

        code.when(compare(target[ADDRESS], ".NE.", source[ADDRESS]), replace_data)


def _assign_text(code: Code, descriptor: Descriptor, text: Expr) -> None:
    held = code.variable("TEXT", Op("paren", (text,), replace(text.type, length=None)))
    resize_text(code, descriptor, Op("LEN", (held,), INTEGER))
    code.set(code.place(code.target_of(descriptor)), held)


def _may_reallocate(descriptor: Descriptor, target: Variable, value: Value) -> bool:
    if descriptor.declared.is_pointer or (target.bounds and not rank(value)):
        return False
    spellings = value.alike | {value.extents} if isinstance(value, Computed) else {extents(value)}
    return not target.bounds or extents(target) not in spellings


def _fitted(code: Code, descriptor: Descriptor, value: Value) -> Variable:
    """The allocatable, with the value's shape and type."""
    old, tag = code.target_of(descriptor), tag_of(value)
    tests = [negation(descriptor.is_set)]
    tests += (
        compare(length_of(b), ".NE.", n) for b, n in zip(old.bounds, shape(value), strict=True)
    )
    tests += [compare(old.tag, ".NE.", tag)] if old.tag else []

    def reallocate() -> None:
        with code.freezing():
            bounds = tuple(
                replace(b, lower=code.stable(b.lower), upper=code.stable(b.upper or ONE))
                for b in bounds_of(value)
            )
        deallocate(code, descriptor, is_finalised=False)
        allocate(code, descriptor, bounds, tag)

    code.when(reduce(either, tests), reallocate)
    return code.target_of(descriptor)


def _is_recursive(target: Variable) -> bool:
    """Whether a value of its type may lie in one of its own components."""
    family = (
        [*target.type.lineage(), *target.type.family()] if isinstance(target.type, Record) else []
    )
    return any(part.type in family and not part.is_pointer for part in reachable(target.type))


def overlaps(code: Code, target: Variable, values: Sequence[Value], may_move: bool = False) -> bool:
    """Whether storing one element may change what a later one is computed from."""
    indices = tuple(temporary("K", INTEGER) for _ in target.bounds)
    written, *_ = reads_of(code, lambda: code.at(target, indices))[-1:]
    reads = reads_of(code, lambda: [code.at(value, indices) for value in values])
    if isinstance(target.type, Record) and (may_move or _is_recursive(target)):
        return any(isinstance(cell, InPlane) for cell in reads) or (
            bool(target.bounds) and any(may_clash(code, written, c, indices) for c in reads)
        )
    own = reads_of(code, lambda: code.at(target, indices))[:-1]  # its vector subscripts
    is_same_safe = not may_move and not own
    return any(
        not (is_same_safe and _is_in_step(written, cell, indices))
        and may_clash(code, written, cell, indices)
        for cell in reads
    )


def left_side(code: Code, node: Node) -> Value:
    """With a copy of any vector subscript that it would overwrite, as in P(P) = K."""
    start, target = len(code.hoisted), code.evaluate(node)
    if isinstance(target, Variable) and target.bounds and not target.is_definable:
        indices = tuple(temporary("K", INTEGER) for _ in target.bounds)
        *own, written = reads_of(code, lambda: code.at(target, indices))
        if any(may_clash(code, written, cell, indices) for cell in own):
            del code.hoisted[start:]
            with code.freezing():
                return code.evaluate(node)
    return target


def _is_in_step(written: Cell | None, read: Cell | None, moving: Sequence[Ref]) -> bool:
    """Whether they can be one element only at the same indices, as in A(0,:) = A(N,:)."""
    if not (type(written) is Named and type(read) is Named):
        return written == read
    if written.root is not read.root or written.path != read.path:
        return False
    pairs = zip(written.subscripts, read.subscripts, strict=False)
    shared = [affine(one) for one, other in pairs if one == other]
    return written == read or all(any(form.multiple(k) for form in shared) for k in moving)


def reads_of(code: Code, action: Callable[[], object]) -> list[Cell | None]:
    outer, code.reads = code.reads, []
    try:
        code.captured(action)
        return code.reads
    finally:
        code.reads = outer


def may_clash(code: Code, written: Cell | None, read: Cell | None, moving: Sequence[Ref]) -> bool:
    """At any two values of the `moving` indices."""
    match written, read:
        case InPlane(), InPlane():
            region = written.region.whole
            is_other = None not in (written.owner, read.owner) and written.owner != read.owner
            return region is read.region.whole and (region.has_pointers or not is_other)
        case Named(), Named() if written.root is read.root:
            shorter = min(len(written.path), len(read.path))
            pairs = zip(written.subscripts[::-1], read.subscripts[::-1], strict=False)
            is_apart = any(_differ(*pair, moving) for pair in pairs)
            return written.path[:shorter] == read.path[:shorter] and not is_apart
        case Named(), Named():
            return _may_share(code, written) and _may_share(code, read)
        case Named(), None:
            declared = written.root.declared
            return bool(declared) and (written.root.is_global or _is_inherited(code, written))
    return read is None


def _differ(one: Expr, other: Expr, moving: Sequence[Ref]) -> bool:
    first = affine(one)
    is_fixed = all(type(t) is Ref and not t.subscripts and t not in moving for t in first.terms)
    return is_fixed and bool((first - affine(other)).constant)


def _may_share(code: Code, cell: Named) -> bool:
    declared = cell.root.declared
    return (
        bool(declared)
        and declared is not None
        and (declared.name in declared.scope.equivalenced or "TARGET" in declared.attributes)
    )


def _is_inherited(code: Code, cell: Named) -> bool:
    declared = cell.root.declared
    return declared is not None and bool(
        declared.scope.unit.contained or "COMMON" in declared.attributes
    )


def disassociate_or_point(code: Code, pointer: Descriptor, value: Value) -> None:
    if isinstance(value, Null):
        nullify(code, pointer)
    elif isinstance(value, Variable) and rank(value) == pointer.declared.rank:
        point(code, pointer, value)
    else:
        raise invalid("this cannot be the target of this pointer")


def move_allocation(code: Code, source: Descriptor, target: Descriptor) -> None:
    if source.declared.is_text:
        copy_descriptor(code, target, source)
        nullify(code, source)
    else:
        code.world.merge(source.region, target.region)
        code.world.moves_allocations = True
        with code.freezing():
            data = code.target_of(source)
        first = data.first
        assert isinstance(first, InPlane)
        nullify(code, source)
        deallocate(code, target)
        describe(code, target, first.address, data.bounds, None, tag_of(data))
