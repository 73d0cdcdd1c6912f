"""What the outer routine of a head does with its arguments and with module variables."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from odyssey.frontend.modern import outside, parts
from odyssey.frontend.modern.calls import Bound, bounds_at_call
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.constructors import in_a_row, position
from odyssey.frontend.modern.evaluator import Evaluator
from odyssey.frontend.modern.exposure import exposed
from odyssey.frontend.modern.frames import PRESENT, Actual, Formal, Frame, named
from odyssey.frontend.modern.leaves import leaves
from odyssey.frontend.modern.lifetimes import check_length, nullify, slots_for, take_block
from odyssey.frontend.modern.linking import Linker
from odyssey.frontend.modern.names import Meaning, Names
from odyssey.frontend.modern.outside import ask
from odyssey.frontend.modern.records import ADDRESS, TAG, TEXT_TYPE, Declared, Record, axis
from odyssey.frontend.modern.storage import InPlane, Named, Outside, Root, Subscripts
from odyssey.frontend.modern.transfers import UNTOUCHED, Copier, has_pointers
from odyssey.frontend.modern.values import (
    Descriptor,
    ProcedurePointer,
    Variable,
    from_one,
    shape,
)
from odyssey.frontend.syntax.nodes import Header, located, unsupported
from odyssey.frontend.syntax.scoping_units import ScopingUnit
from odyssey.ir import INTEGER, Body, Expr, Program, Range, Ref, Routine, Substring, Symbol, Type
from odyssey.ir.boundary import Leaf, Part, Transfer
from odyssey.ir.build import ONE, TRUE, ZERO, number, temporary
from odyssey.ir.expressions import Outer
from odyssey.ir.threads import on_each_thread
from odyssey.ir.types import character

_ENDLESS = (Range(ONE, None),)
_KEPT = ("ALLOCATABLE", "POINTER", "OPTIONAL", "VALUE")  # the attributes that callers see


class Crossing:
    """For one head."""

    def __init__(self, linker: Linker, head: Routine, frame: Frame | None) -> None:
        self.linker, self.world, self.head, self.frame = linker, linker.world, head, frame
        own = Frame(self.world, f"{head.name} outside", "", head.position)
        unit = ScopingUnit(Header("SUBROUTINE", ""), head.position)
        self.code = Evaluator(Names(self.world, unit, None), head.position.uncommented, own)
        self.dummies: dict[str, Symbol] = {}
        self.actuals: dict[str, Actual] = {}
        self.transfers: list[tuple[int, Transfer]] = []  # each with its turn
        self.parts: list[Part] = []
        self.leaves: list[Leaf] = []
        self._pointers: list[Descriptor] = []
        self._targets: list[tuple[Declared, Meaning]] = []
        self._bound: Bound = {}

    def module_variables(self, program: Program) -> None:
        found = [
            (d, r) for d, r in list(self.world.module_roots.items()) if self._is_used(Named(r))
        ]
        found = [(d, root) for d, root in found if "COMMON" not in d.attributes]
        inners = {declared: declared.scope.meaning(declared.name) for declared, _ in found}
        marks = {d: mark for d, inner in inners.items() if (mark := _mark(inner))}
        live = exposed(program, self.head.name, [mark.symbol for mark in marks.values()])
        for declared, root in found:
            mark = marks.get(declared)
            self._module_variable(
                declared, inners[declared], root, mark if mark and mark.symbol not in live else None
            )

    def _copier(self, code: Code, is_inward: bool, root: Root | None = None) -> Copier:
        is_used, pointers = partial(self._is_used, root=root), self._pointers if is_inward else []
        return Copier(code, is_inward, is_used, self.linker.used, pointers)

    def _is_used(self, cell: Named, root: Root | None = None) -> bool:
        root, used = root or cell.root, self.linker.used
        if root.declared and "ALLOCATABLE" in root.declared.attributes:
            region = self.world.region_of(root.declared)  # whose data may need no descriptor
            if region.is_one_block and not used.isdisjoint(region.planes.values()):
                return True
        return any(s in used and p[: len(cell.path)] == cell.path for p, s in root.symbols.items())

    def _module_variable(
        self, declared: Declared, inner: Meaning, root: Root, dead: Ref | None
    ) -> None:
        """A `dead` pointer is set before it is read."""
        code, scope, type = self.code, declared.scope, outside.intrinsic(declared)
        names = (outside.used(scope, declared.name, type, each) for each in (False, True))
        read, written = (replace(name, shape=_ENDLESS * declared.rank) for name in names)

        def copy(is_inward: bool) -> None:
            copier = self._copier(code, is_inward)
            outer = Outside(Ref(read if is_inward else written))
            if is_inward and dead:
                code.set(dead, UNTOUCHED)
            elif isinstance(inner, Variable) and isinstance(first := inner.first, InPlane):
                if is_inward:
                    address = Named(root).part(ADDRESS).ref(INTEGER)
                    take_block(code, first.region, slots_for(inner.type, inner.bounds), address)
                copier.whole(inner, outer) if is_inward else copier.entity(inner, outer, declared)
            else:
                copier.entity(inner, outer, declared)

        before, after = (code.captured(partial(copy, each)) for each in (True, False))
        if scope.is_threadprivate(declared.name):
            before, after = (on_each_thread(each, code.here) for each in (before, after))
        self._add(declared, inner, Transfer(before, after))
        module = scope.unit.header.name
        if not self.world.is_in_plane(declared):
            self.leaves += leaves(declared, Outside(Ref(written)), Named(root), module)
        self._add_parts(declared, module, read, None, inner, root, TRUE)

    def _add(self, declared: Declared, inner: Meaning, transfer: Transfer) -> None:
        """What pointers may point at comes before them, and long pointers before short ones."""
        turn = 0 if not has_pointers(declared) else 20 - declared.rank if declared.is_pointer else 1
        self.transfers.append((turn, transfer))
        self._targets += [(declared, inner)] * ("TARGET" in declared.attributes)

    def _add_parts(
        self,
        declared: Declared,
        module: str,
        symbol: Symbol,
        shaped: tuple[Subscripts, Callable[[Subscripts], Outside]] | None,
        inner: Meaning,
        root: Root,
        present: Expr,
    ) -> None:
        code = self.code
        for route in parts.routes(declared):
            steps, cell = parts.along(declared, route), Named(root)
            is_in_plane = isinstance(inner, Variable) and isinstance(inner.first, InPlane)
            for step, (_, field) in zip(steps, () if is_in_plane else route, strict=False):
                if step.is_dynamic:
                    break
                cell = cell.part(field)
            visit = partial(parts.visit_outer, code, Outside(Ref(symbol)), declared, route, shaped)
            own = partial(parts.visit_inner, code, inner, route)
            core = inner.present if isinstance(inner, Variable | Descriptor) else TRUE
            self.parts.append(
                Part(
                    "%".join(step.name for step in steps),
                    module,
                    symbol,
                    outside.type_name(declared.type) if isinstance(declared.type, Record) else None,
                    outside.intrinsic(steps[-1]),
                    parts.rank_of(declared, route),
                    any(step.is_dynamic for step in steps),
                    code.captured(partial(code.when, present, visit)),
                    code.captured(partial(code.when, core, own)) if self._is_used(cell) else (),
                )
            )

    def arguments(self) -> None:
        """Those whose bounds may need the others come last."""
        assert self.frame and self.frame.scope
        formals = self.frame.formals
        self.dummies = {name: self._outer_symbol(formal) for name, formal in formals.items()}
        for name in sorted(formals, key=lambda n: _has_explicit_shape(formals[n].declared)):
            self._argument(formals[name], self.dummies[name])

    def _outer_symbol(self, formal: Formal) -> Symbol:
        declared = formal.declared
        if formal.procedure:
            return formal.procedure
        if declared.is_procedure:
            what = f"a head that takes the procedure pointer or optional procedure {declared.name}"
            raise located(unsupported(what), declared.position or self.head.position)
        record = declared.type if isinstance(declared.type, Record) else None
        if record and not record.scope.is_module:
            raise located(
                unsupported("a head whose argument has a type of no module"),
                record.definition.position,
            )
        attributes = tuple(each for each in _KEPT if each in declared.attributes)
        is_open = declared.is_dynamic or declared.has_assumed_shape
        origin = Outer(
            attributes,
            outside.type_name(record) if record else None,
            declared.is_polymorphic,
            is_open,
        )
        bounds = _ENDLESS * (declared.rank if is_open else min(declared.rank, 1))
        return Symbol(declared.name, outside.intrinsic(declared), bounds, origin=origin)

    def _argument(self, formal: Formal, symbol: Symbol) -> None:
        code, declared, outer = self.code, formal.declared, Outside(Ref(symbol))
        actual = self.actuals[declared.name] = Actual(Ref(symbol))
        if formal.procedure or not formal.root:
            return
        self.leaves += leaves(declared, outer, Named(formal.root), "")
        present = ask("PRESENT", outer) if "OPTIONAL" in declared.attributes else TRUE
        actual.hidden[PRESENT] = present
        is_direct = isinstance(declared.type, Type) and present == TRUE
        is_direct &= not (declared.is_dynamic or declared.is_text)
        lengths: list[Expr] = []
        sizing = code.captured(
            lambda: lengths.extend(self._measure(formal, outer, present, is_direct))
        )
        if is_direct:
            self._bound[declared.name] = Variable(
                declared.type, from_one(tuple(lengths)), outer.element
            )
            self.transfers.append((0, Transfer(sizing, (), True)))
        elif declared.type == character(None) and not declared.is_text:
            self._copied_text(declared, outer, sizing)
        else:
            self._copied(formal, symbol, tuple(lengths), sizing)

    def _copied_text(self, declared: Declared, outer: Outside, sizing: Body) -> None:
        """An optional string of assumed length, which is empty where it is absent."""
        if declared.rank:
            what = f"a head that takes {declared.name}, an array of strings of assumed length,"
            raise located(unsupported(what), declared.position or self.head.position)
        code, actual = self.code, self.actuals[declared.name]
        length, present = temporary(f"{declared.name}_LEN", INTEGER), actual.hidden[PRESENT]
        room = temporary(declared.name, TEXT_TYPE)
        actual.given = text = replace(room, path=(Substring(Range(ONE, length)),))

        def copy_in() -> None:
            code.set(length, ask("LEN", outer, type=INTEGER))
            check_length(code, length)
            code.set(text, outer.designator)

        def copy_out() -> None:
            code.set(outer.designator, text)

        before = code.captured(lambda: code.when(present, copy_in, lambda: code.set(length, ZERO)))
        after = code.captured(lambda: code.when(present, copy_out))
        self.transfers.append((0, Transfer(sizing + before, after, True)))

    def _measure(
        self, formal: Formal, outer: Outside, present: Expr, is_direct: bool
    ) -> Subscripts:
        """Its extents, which are 0 if it is absent. Notes the hidden arguments."""
        code, declared, hidden = (
            self.code,
            formal.declared,
            self.actuals[formal.declared.name].hidden,
        )
        if declared.is_dynamic:
            return ()
        lengths = [code.variable(f"{declared.name}_SIZE", ZERO) for _ in declared.bounds]
        tag = code.variable(f"{declared.name}_TYPE", ZERO)
        hidden |= {axis(k).upper: length for k, length in enumerate(lengths)} | {TAG: tag}

        def measure() -> None:
            sizes = [ask("SIZE", outer, number(k + 1), type=INTEGER) for k in range(declared.rank)]
            needs_bounds = axis(0).lower in formal.hidden
            if needs_bounds or (_has_explicit_shape(declared) and not is_direct):
                self._bound[declared.name] = Variable(
                    declared.type, from_one(tuple(sizes)), outer.element
                )
                bounds = self._declared_bounds(declared, is_direct)
                sizes = list(shape(Variable(declared.type, bounds, outer.element)))
                for k, each in enumerate(bounds if needs_bounds else ()):
                    hidden[axis(k).lower] = code.variable("LOW", each.lower)
                    hidden[axis(k).upper] = code.variable("HIGH", each.upper or ONE)
            elif not declared.has_assumed_shape:
                sizes = []
            for length, value in zip(lengths, sizes, strict=False):
                code.set(length, value)
            code.set(tag, self._copier(code, True).tag(outer, declared) or ZERO)

        code.when(present, measure)
        return tuple(lengths)

    def _declared_bounds(self, declared: Declared, is_direct: bool) -> tuple[Range, ...]:
        assert self.frame and self.frame.scope
        bounds = bounds_at_call(self.code, declared, self.frame.scope, self._bound)
        if bounds[-1].upper is None and not is_direct:
            what = f"a head whose argument {declared.name} has an assumed size and is not plain"
            raise located(unsupported(what), declared.position or self.head.position)
        return bounds

    def _copied(self, formal: Formal, symbol: Symbol, lengths: Subscripts, sizing: Body) -> None:
        code, declared, outer, core = self.code, formal.declared, Outside(Ref(symbol)), formal.root
        assert core
        actual, root = (
            self.actuals[declared.name],
            code.frame.root(declared.name, _ENDLESS[: len(lengths)]),
        )
        present, tag = (
            actual.hidden[PRESENT],
            actual.hidden.get(TAG) if declared.is_polymorphic else None,
        )
        inner: Variable | Descriptor = Descriptor(
            declared, Named(root), self.world.region_of(declared)
        )
        if not (declared.is_dynamic or declared.is_text):
            row = replace(named(declared.type, root.shape, root), tag=tag)
            inner = in_a_row(row, lengths, ZERO) if lengths else row
        actual.given = Named(root, (ONE,) * len(root.shape))
        self._bound[declared.name] = (
            code.target_of(inner) if isinstance(inner, Descriptor) else inner
        )

        def locate(indices: Subscripts) -> Outside:
            is_flat = indices and not declared.has_assumed_shape
            return outer.element((position(indices, lengths),) if is_flat else indices)

        def copy(is_inward: bool) -> None:
            copier = self._copier(code, is_inward, core)
            if isinstance(inner, Variable):
                code.when(present, lambda: copier.elements(inner, locate))
                return
            if is_inward:
                nullify(code, inner)
            if not (is_inward and "RESULT" in declared.attributes):
                code.when(present, lambda: copier.entity(inner, outer, declared))

        is_kept = declared.attributes & {"IN", "VALUE"} and not has_pointers(declared)
        before, after = (code.captured(partial(copy, each)) for each in (True, False))
        self._add(declared, inner, Transfer(sizing + before, () if is_kept else after, True))
        shaped = None if declared.is_dynamic else (lengths, locate)
        self._add_parts(declared, "", symbol, shaped, self._in_core(formal), core, present)

    def _in_core(self, formal: Formal) -> Meaning:
        """The dummy as it is before the prologue, and after the epilogue."""
        declared, root, hidden = formal.declared, formal.root, formal.hidden
        assert root
        present = Ref(hidden[PRESENT]) if PRESENT in hidden else TRUE
        if declared.is_dynamic:
            return Descriptor(declared, Named(root), self.world.region_of(declared), present)
        tag = Ref(hidden[TAG]) if TAG in hidden else None
        return Variable(declared.type, root.shape, partial(Named, root), tag, present=present)

    def join_regions(self) -> None:
        """The caller may have pointed any pointer at any target of its type."""
        world = self.world
        for pointer in self._pointers:
            type = pointer.declared.type
            # One in an array of a derived type is taken to own its target, or else to be dense.
            is_free = bool(pointer.declared.rank) and isinstance(pointer.cell, Named)
            others = [
                p.region
                for p in self._pointers
                if p.declared.type == type and p.declared is not pointer.declared
            ]
            for declared, inner in self._targets:
                if declared.type == type and declared.scope.is_module:
                    if isinstance(inner, Variable) and isinstance(inner.first, Named):
                        world.move_to_plane(inner.first)
                    others.append(world.region_of(declared))
            for region in others:
                world.merge(region, pointer.region)
                world.mark(region, is_strided=is_free)


def _has_explicit_shape(declared: Declared) -> bool:
    return bool(declared.rank) and not (declared.is_dynamic or declared.has_assumed_shape)


def _mark(inner: Meaning) -> Ref | None:
    """The scalar that says whether a pointer is associated."""
    if isinstance(inner, ProcedurePointer):
        return inner.number
    return inner[ADDRESS] if isinstance(inner, Descriptor) and inner.declared.is_pointer else None
