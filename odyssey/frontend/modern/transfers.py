"""Copies between the user's variables and the core's, in the outer routine."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import pairwise

from odyssey.frontend.modern import outside
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.designators import descriptor_in
from odyssey.frontend.modern.dispatch import is_like
from odyssey.frontend.modern.lifetimes import allocate, describe, nullify, resize_text
from odyssey.frontend.modern.names import Meaning
from odyssey.frontend.modern.outside import ask, do, heap_call, heap_function
from odyssey.frontend.modern.records import (
    ADDRESS,
    Declared,
    Record,
    element_slots,
    reachable,
)
from odyssey.frontend.modern.storage import InPlane, Named, Outside, Subscripts
from odyssey.frontend.modern.values import (
    Descriptor,
    Procedure,
    ProcedurePointer,
    Variable,
    extents,
    shifted,
    size,
    strides_of,
    tag_of,
)
from odyssey.frontend.syntax.scoping_units import ScopingUnit
from odyssey.ir import INTEGER, LOGICAL, LONG, TYPELESS, Expr, Op, Range, Ref, Symbol, Type
from odyssey.ir.build import (
    ONE,
    TRUE,
    ZERO,
    add,
    both,
    compare,
    div,
    either,
    function,
    mul,
    negation,
    number,
    sub,
)

UNTOUCHED = number(-1)  # the address of a pointer that was not copied in

Locate = Callable[[Subscripts], Outside]  # from indices that count from 1


@dataclass
class Copier:
    """In one direction. Pointers come last, so that what they may point at is there."""

    code: Code
    is_inward: bool
    is_used: Callable[[Named], bool]
    used: Collection[Symbol]
    pointers: list[Descriptor] = field(default_factory=list)  # that have been met
    _open: list[Declared] = field(default_factory=list)

    def entity(self, inner: Meaning, outer: Outside, declared: Declared) -> None:
        if isinstance(inner, ProcedurePointer):
            (self._procedure_in if self.is_inward else self._procedure_out)(inner, outer)
        elif isinstance(inner, Descriptor):
            self._described(inner, outer)
        elif isinstance(inner, Variable):
            self.elements(inner, _along(inner, outer))

    def elements(self, inner: Variable, locate: Locate) -> None:
        code = self.code

        def element(indices: Subscripts) -> None:
            own = code.element(inner, indices)
            if isinstance(own.type, Type):
                sides = code.place(own), locate(indices).designator
                code.set(*(sides if self.is_inward else sides[::-1]))
            elif own.tag and own.type.extensions:
                for record in own.type.concrete():
                    typed = replace(own, type=record, tag=None)
                    outside.as_type(code, locate(indices), record, partial(self._record, typed))
            else:
                self._record(own, locate(indices))

        code.loops(extents(inner), element)

    def _record(self, inner: Variable, outer: Outside) -> None:
        record = inner.type
        assert isinstance(record, Record)
        for each, declared in record.components():
            cell, there = inner.first.part(each), outside.part(outer, record, each)
            if isinstance(cell, Named) and not self.is_used(cell):
                continue
            if declared.is_dynamic:
                self.entity(descriptor_in(self.code, declared, cell), there, declared)
            else:
                self.entity(self.code.component(inner, each.name), there, declared)

    def tag(self, outer: Outside, declared: Declared) -> Expr | None:
        """The dynamic type of what is there."""
        if not (declared.is_polymorphic and isinstance(declared.type, Record)):
            return None
        code, found = self.code, self.code.variable("TYPE", ZERO)
        code.world.read_modules(partial(_extends, declared.type))
        for record in declared.type.concrete():
            outside.as_type(code, outer, record, lambda _, r=record: code.set(found, number(r.tag)))  # type: ignore[misc]
        message = f"{declared.name} has a type of no module among the sources"
        code.when(compare(found, ".EQ.", ZERO), lambda: code.stop(message))
        return found

    def _described(self, inner: Descriptor, outer: Outside) -> None:
        code, declared = self.code, inner.declared
        if declared in self._open:
            is_set = outside.is_set(outer, declared) if self.is_inward else inner.is_set
            message = (
                f"{declared.name} leads to its own type, and cannot pass in or out of the head"
            )
            code.when(is_set, lambda: code.stop(message))
            nullify(code, inner) if self.is_inward else None
            return
        self._open.append(declared)
        self.pointers += [inner] * declared.is_pointer
        if self.is_inward:
            copy = self._pointer_in if declared.is_pointer else self._allocatable_in
            nullify(code, inner)
            code.when(outside.is_set(outer, declared), lambda: copy(inner, outer))
        else:
            (self._pointer_out if declared.is_pointer else self._allocatable_out)(inner, outer)
        self._open.pop()

    def _allocatable_in(self, inner: Descriptor, outer: Outside) -> None:
        code, declared = self.code, inner.declared
        if declared.is_text:
            resize_text(code, inner, ask("LEN", outer, type=INTEGER))
        else:
            bounds = outside.bounds_of(outer, declared.rank)
            allocate(code, inner, bounds, self.tag(outer, declared))
        if not self._is_idle(inner):
            is_dense = ask("IS_CONTIGUOUS", outer) if declared.rank else TRUE
            self.whole(code.target_of(inner), outer, is_dense)

    def _is_idle(self, inner: Descriptor) -> bool:
        """Whether the program can allocate it and ask about it, but never touches its data."""
        region, type = inner.region.whole, inner.declared.type
        if region.has_pointers or self.code.world.moves_allocations or inner.declared.is_text:
            return False
        is_named = isinstance(inner.cell, Named) and not inner.cell.subscripts
        return is_named and isinstance(type, Type) and region.plane(type) not in self.used

    def whole(self, inner: Variable, outer: Outside, is_dense: Expr = TRUE) -> None:
        """An object that has a block to itself, at which pointers may point."""
        code, first = self.code, inner.first
        if isinstance(first, InPlane) and first.region.whole.has_pointers:
            args = (*_span(inner, outer), *_widths(inner, outer), first.address, is_dense)
            note = partial(heap_call, code, "ODYSSEY_NOTE", Ref(first.region.book), *args)
            code.when(compare(size(inner), ".GT.", ZERO), note)
            self._note_parts(inner, outer)
        self.elements(inner, _along(inner, outer))

    def _note_parts(self, inner: Variable, outer: Outside) -> None:
        """Pointers may point at the components of a scalar too."""
        if inner.bounds or not isinstance(record := inner.type, Record):
            return
        for each, declared in record.components():
            if declared.is_dynamic or declared.is_procedure or each.end == each.offset:
                continue
            part, there = self.code.component(inner, each.name), outside.part(outer, record, each)
            assert isinstance(part, Variable) and isinstance(part.first, InPlane)
            args = (*_span(part, there), *_widths(part, there), part.first.address)
            heap_call(self.code, "ODYSSEY_NOTE_PART", Ref(part.first.region.book), *args)
            self._note_parts(part, there)

    def _allocatable_out(self, inner: Descriptor, outer: Outside) -> None:
        code, declared, data = self.code, inner.declared, self.code.target_of(inner)
        is_there = outside.is_set(outer, declared)
        if declared.is_text:
            code.when(inner.is_set, lambda: code.set(outer.designator, code.scalar(data)))
            code.when(both(is_there, negation(inner.is_set)), lambda: do(code, "DEALLOCATE", outer))
            return

        def drop_if_unlike() -> None:
            pairs = zip(data.bounds, outside.bounds_of(outer, declared.rank), strict=True)
            tests = [negation(inner.is_set)]
            for own, other in pairs:
                tests += (
                    compare(a, ".NE.", b or a)
                    for a, b in ((own.lower, other.lower), (own.upper or ONE, other.upper))
                )
            if tag := self.tag(outer, declared):
                tests.append(compare(tag, ".NE.", tag_of(data)))
            code.when(reduce(either, tests), lambda: do(code, "DEALLOCATE", outer))

        def copy() -> None:
            code.when(negation(is_there), lambda: self._allocate(data, outer))
            if not self._is_idle(inner):
                self.whole(data, outer)

        code.when(is_there, drop_if_unlike)
        code.when(inner.is_set, copy)

    def _allocate(self, like: Variable, outer: Outside) -> None:
        sized = outer.element(like.bounds)
        if not like.tag:
            do(self.code, "ALLOCATE", sized)
            return
        self.code.each_type(
            like, lambda _, record: do(self.code, "ALLOCATE", sized, Ref(outside.type_name(record)))
        )

    def _pointer_in(self, inner: Descriptor, outer: Outside) -> None:
        code, declared = self.code, inner.declared
        bounds = outside.bounds_of(outer, declared.rank)
        like = Variable(declared.type, bounds, outer.element)
        book, widths = Ref(inner.region.book), _widths(like, outer)

        def inside(first: Expr, last: Expr) -> Expr:
            return heap_function("ODYSSEY_INSIDE", INTEGER, book, first, last, *widths)

        def alias() -> None:
            strides = [code.variable("STEP", ONE) for _ in bounds]
            for k, stride in enumerate(strides):
                at = tuple(add(b.lower, number(j == k)) for j, b in enumerate(bounds))
                distance = sub(inside(*[outside.address(outer, at)] * 2), start)
                code.when(
                    compare(extents(like)[k], ".GT.", ONE), partial(code.set, stride, distance)
                )
            if bounds and not inner.region.whole.is_strided:
                message = f"{declared.name} points at a section of another pointer's target"
                code.when(negation(ask("IS_CONTIGUOUS", outer)), lambda: code.stop(message))
            describe(code, inner, start, bounds, tuple(strides), self.tag(outer, declared))

        start = code.variable("AT", ZERO)
        code.when(
            compare(size(like), ".GT.", ZERO), lambda: code.set(start, inside(*_span(like, outer)))
        )
        code.when(compare(start, ".GT.", ZERO), alias, lambda: self._allocatable_in(inner, outer))

    def _pointer_out(self, inner: Descriptor, outer: Outside) -> None:
        code, data, book = self.code, self.code.target_of(inner), Ref(inner.region.book)
        slots = number(element_slots(data.type))

        def free_old() -> None:
            old = Variable(data.type, outside.bounds_of(outer, len(data.bounds)), outer.element)
            was_freed = heap_function("ODYSSEY_WAS_FREED", LOGICAL, book, _span(old, outer)[0])
            has_some = compare(size(old), ".GT.", ZERO)
            code.when(has_some, lambda: code.when(was_freed, lambda: do(code, "DEALLOCATE", outer)))

        def new() -> None:
            self._allocate(data, outer)
            self.whole(data, outer)

        def known() -> None:
            self._aim(data, outer, found)
            self.elements(data, _along(data, outer))

        def copy() -> None:
            code.when(outside.is_set(outer, inner.declared), free_old)
            last = data.cell(tuple(each.upper or each.lower for each in data.bounds))
            assert isinstance(last, InPlane)
            ends = inner[ADDRESS], last.address
            code.set(found, heap_function("ODYSSEY_OUTSIDE", LONG, book, *ends, slots))
            code.choose(found, [(0, lambda: do(code, "NULLIFY", outer)), (-1, new)], known)

        found = code.variable("ADDRESS", number(0, LONG))
        code.when(compare(inner[ADDRESS], ".NE.", UNTOUCHED), copy)

    def _aim(self, data: Variable, outer: Outside, address: Expr) -> None:
        """Point it at that address, unless it points there already."""
        code, is_same = self.code, self.code.variable("IS_SAME", ask("ASSOCIATED", outer))
        now = Variable(data.type, outside.bounds_of(outer, len(data.bounds)), outer.element)
        tests = [compare(_span(now, outer)[0], ".EQ.", address)]
        for own, other in zip(data.bounds, now.bounds, strict=True):
            tests += (
                compare(own.lower, ".EQ.", other.lower),
                compare(own.upper or ONE, ".EQ.", other.upper or ONE),
            )
        code.when(is_same, lambda: code.set(is_same, reduce(both, tests)))
        code.when(negation(is_same), lambda: self._aim_anew(data, outer, address))

    def _aim_anew(self, data: Variable, outer: Outside, address: Expr) -> None:
        """As a section of a dense array, whose dimensions are the ratios of the steps."""
        code, lengths, slots = self.code, extents(data), number(element_slots(data.type))
        message = "the head leaves a pointer aimed anew, that is reversed or polymorphic"
        if data.tag:
            code.stop(message)
            return
        steps = [code.variable("STEP", div(stride, slots)) for stride in strides_of(data)]
        reaches = [add(mul(sub(n, ONE), s), ONE) for n, s in zip(lengths, steps, strict=True)]
        tests = [compare(step, ".GT.", ZERO) for step in steps]
        code.when(negation(reduce(both, [TRUE, *tests])), lambda: code.stop(message))
        units: list[Expr] = [ONE, *steps[1:]]
        tests = [compare(function("MOD", b, a), ".EQ.", ZERO) for a, b in pairwise(units)]
        ends, spans = (*reaches[:1], *lengths[1:]), [div(b, a) for a, b in pairwise(units)]
        tests += (compare(end, ".LE.", span) for end, span in zip(ends, spans, strict=False))
        message = "the head leaves a pointer aimed anew, at a section that cannot be handed back"
        code.when(negation(reduce(both, [TRUE, *tests])), lambda: code.stop(message))
        pointer = heap_function("ODYSSEY_POINTER", TYPELESS, address)
        shape = [Op("array", (*spans, ends[-1]), INTEGER)] if ends else []
        heap_call(code, "C_F_POINTER", pointer, outer.designator, *shape)
        if ends:
            section: list[Expr] = [Op("every", (ends[0], steps[0]), INTEGER)]
            section += (Range(ONE, n) for n in ends[1:])
            lowers = tuple(Range(each.lower, None) for each in data.bounds)
            do(code, "=>", outer.element(lowers), outer.element(tuple(section)))

    def _targets(self, declared: Declared) -> Iterator[tuple[Expr, Symbol]]:
        """Any procedure of a module that fits may be what the caller has pointed it at."""
        world, interface = self.code.world, declared.scope.interface(declared)
        if interface and self.is_inward:
            world.read_modules(partial(_may_fit, interface.unit))
        for scope in filter(None, list(world.modules.values())):
            for name, unit in scope.unit.contained.items():
                target = Procedure(name, unit, scope)
                is_known = any(known == target for _, known in world.procedure_targets())
                is_candidate = (
                    interface
                    and (self.is_inward or is_known)
                    and not unit.header.prefixes & {"ELEMENTAL"}
                )
                if is_candidate and interface and is_like(interface, world.interface(unit, scope)):
                    yield number(world.procedure_number(target)), outside.used(scope, name)

    def _procedure_in(self, inner: ProcedurePointer, outer: Outside) -> None:
        code = self.code
        code.set(inner.number, ZERO)
        for key, name in self._targets(inner.declared):
            code.when(ask("ASSOCIATED", outer, Ref(name)), partial(code.set, inner.number, key))
        is_lost = both(ask("ASSOCIATED", outer), compare(inner.number, ".EQ.", ZERO))
        message = f"{inner.declared.name} points at a procedure of no module among the sources"
        code.when(is_lost, lambda: code.stop(message))

    def _procedure_out(self, inner: ProcedurePointer, outer: Outside) -> None:
        code = self.code
        code.when(compare(inner.number, ".EQ.", ZERO), lambda: do(code, "NULLIFY", outer))
        for key, name in self._targets(inner.declared):
            code.when(compare(inner.number, ".EQ.", key), partial(do, code, "=>", outer, Ref(name)))


def _extends(base: Record, module: ScopingUnit) -> bool:
    names = {record.name for record in base.family()}
    return any(each.attributes.get("EXTENDS") in names for each in module.types.values())


def _may_fit(interface: ScopingUnit, module: ScopingUnit) -> bool:
    form = interface.header.keyword, len(interface.header.dummies)
    headers = (unit.header for unit in module.contained.values())
    return any((each.keyword, len(each.dummies)) == form for each in headers)


def _along(inner: Variable, outer: Outside) -> Locate:
    """For two arrays with the same bounds."""
    return lambda indices: outer.element(shifted(indices, inner.bounds)) if indices else outer


def _span(like: Variable, outer: Outside) -> tuple[Expr, Expr]:
    first, last = (
        zip(*((b.lower, b.upper or b.lower) for b in like.bounds), strict=True)
        if like.bounds
        else ((), ())
    )
    return outside.address(outer, first), outside.address(outer, last)


def _widths(like: Variable, outer: Outside) -> tuple[Expr, Expr]:
    """Of an element: the user's in bits, and ours in slots."""
    return ask("STORAGE_SIZE", outer, type=INTEGER), number(element_slots(like.type))


def has_pointers(declared: Declared) -> bool:
    return any(d.is_pointer and d.is_dynamic for d in (declared, *reachable(declared.type)))
