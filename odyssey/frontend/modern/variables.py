"""Gives each declared name its storage: constants, module variables, locals and dummies."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from odyssey.diagnostics import SourceError
from odyssey.frontend.lower.expressions import assignable
from odyssey.frontend.modern.assignment import store
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.frames import PRESENT, Formal, Frame, Passing, named
from odyssey.frontend.modern.lifetimes import (
    deallocate,
    end,
    give_block,
    give_initial_value,
    needs_ending,
    needs_starting,
    nullify,
    resize_text,
    slots_for,
    start,
    take_block,
    unwrapped,
)
from odyssey.frontend.modern.names import Meaning
from odyssey.frontend.modern.records import ADDRESS, TAG, Declared, Field, Record, axis, reachable
from odyssey.frontend.modern.storage import Cell, InPlane, Named, Path, Root, length_of, simplified
from odyssey.frontend.modern.values import (
    Descriptor,
    ProcedurePointer,
    Table,
    Variable,
    extents,
    in_plane,
)
from odyssey.frontend.resolve.scope import is_constant
from odyssey.frontend.syntax.nodes import Node, NodeKind, invalid, unsupported
from odyssey.ir import (
    INTEGER,
    LOGICAL,
    Apply,
    Base,
    Expr,
    Op,
    Range,
    Ref,
    Role,
    Symbol,
    Type,
)
from odyssey.ir.build import FALSE, ONE, TRUE, ZERO, add, sub, temporary
from odyssey.ir.traverse import subexpressions
from odyssey.rules.mpi.constants import constant

Bounds = tuple[Range, ...]


def create(code: Code, declared: Declared) -> Meaning:
    """`code` writes the prologue of the scope, if that has one."""
    scope = declared.scope
    if declared.position and declared.position.file == "<mpi>":
        return constant(declared.name)
    if "PARAMETER" in declared.attributes:
        return _parameter(code, declared)
    if scope.is_module:
        return _static(code, declared, code.world.module_root(declared))
    if not scope.frame:  # only its declaration matters
        root = Root(declared.name, (), lambda *_: None, declared=declared)
        bounds = tuple(Range(ONE, temporary("N", INTEGER)) for _ in declared.bounds)
        return named(declared.type, bounds, root)
    if formal := scope.frame.formals.get(declared.name) if scope is scope.frame.scope else None:
        formal.declared = declared
        return _dummy(code, formal)
    return _saved(code, declared) if _is_saved(code, declared) else _local(code, declared)


def declared_bounds(code: Code, declared: Declared) -> Bounds:
    """An upper bound is None for `*` and `:`."""

    def bound(node: Node) -> Expr | None:
        is_open = node.kind in (NodeKind.STAR, NodeKind.OMITTED)
        return None if is_open else code.integer(node, f"a bound of {declared.name}")

    pairs = (n.args if n.kind is NodeKind.RANGE else (None, n) for n in declared.bounds)
    return tuple(Range((lower and bound(lower)) or ONE, bound(upper)) for lower, upper in pairs)


def _parameter(code: Code, declared: Declared) -> Meaning:
    """One whose value takes statements stays as it is declared, to be worked out at each use."""
    if isinstance(declared.type, Record):
        return declared
    try:
        return _constant(code, declared)
    except SourceError as error:
        is_sized = declared.type.size and all(b.upper for b in declared_bounds(code, declared))
        if error.diagnostic.code != "unsupported" or not is_sized:
            raise
        return declared


def constant_component(code: Code, node: Node) -> Meaning | None:
    """Of a scalar PARAMETER, as its constructor gives it. This needs no statements."""
    if node.kind is not NodeKind.COMPONENT:
        return code.scope.meaning(node.text) if node.kind is NodeKind.NAME else None
    whole = constant_component(code, node.args[0])
    if not (isinstance(whole, Declared) and isinstance(whole.type, Record) and whole.initial):
        return None
    given, fields = unwrapped(whole.initial), whole.type.fields
    is_built = given.kind is NodeKind.APPLY and whole.scope.record(given.text) is whole.type
    if whole.rank or not is_built or node.text not in fields or whole.type.parent:
        return None
    args = {
        name: arg
        for name, arg in zip(fields, given.args, strict=False)
        if arg.kind is not NodeKind.KEYWORD
    }
    args |= {arg.text: arg.args[0] for arg in given.args if arg.kind is NodeKind.KEYWORD}
    part = fields[node.text].declared
    if not part or part.is_dynamic or (part.rank and part.scope is not whole.scope):
        return None
    if node.text in args:
        part = replace(part, scope=whole.scope, initial=args[node.text])
    with code.within(part.scope):
        return _parameter(code, replace(part, name=f"{whole.name}%{part.name}"))


def _constant(code: Code, declared: Declared) -> Table | Ref:
    name, type = declared.name, declared.type
    assert declared.initial and isinstance(type, Type)
    with code.in_place():
        bounds = declared_bounds(code, declared)
        with _asking_about(declared, bounds):
            value = code.evaluate(unwrapped(declared.initial))
        if any(each.upper is None for each in bounds):
            given = zip(bounds, extents(value), strict=True)
            bounds = tuple(Range(b.lower, add(sub(b.lower, ONE), n)) for b, n in given)
        if (every := code.few(tuple(map(length_of, bounds)))) is None:
            raise invalid(f"the bounds of the PARAMETER {name} are not constant")
        items = [assignable(code.item_at(value, indices), type) for indices in every]
    if not all(map(is_constant, items)):
        raise invalid(f"the value of the PARAMETER {name} is not a constant")
    if type.base is Base.CHARACTER and type.length is None and items:
        type = replace(type, length=items[0].type.length)
    if not bounds:
        return Ref(Symbol(name, type, (), Role.CONSTANT, items[0], declared.position))
    return Table(name, bounds, type, tuple(converted(code, item, type) for item in items))


@contextmanager
def _asking_about(declared: Declared, bounds: Bounds) -> Iterator[None]:
    """A first value may ask for its own shape or kind, as in RESHAPE(..., SHAPE(A))."""
    meanings, name = declared.scope.meanings, declared.name
    if name in meanings:
        yield
        return
    meanings[name] = named(declared.type, bounds, Root(name, bounds, lambda *_: None))
    try:
        yield
    finally:
        del meanings[name]


def initial_items(code: Code, declared: Declared) -> tuple[Expr, ...]:
    """Of a variable of intrinsic type."""
    found = _constant(code, declared)
    return found.items if isinstance(found, Table) else (found,)


def converted(code: Code, item: Expr, type: Type) -> Expr:
    if item.type == type:
        return item
    if type.base is not Base.CHARACTER:
        return Op("convert", (assignable(item, type),), type)
    return Ref(Symbol("TEXT", type, (), Role.CONSTANT, item)) if is_constant(item) else item


def _root(code: Code, declared: Declared, shape: Bounds, root: Root) -> Root:
    root.shape, root.declared, root.position = shape, declared, declared.position
    root.key = None if "COMMON" in declared.attributes else code.world.key(declared)
    if declared.length and not declared.is_text:
        with code.in_place():
            root.length = code.integer(declared.length, f"the length of {declared.name}")
    return root


def _described(code: Code, declared: Declared, cell: Cell) -> Descriptor | ProcedurePointer:
    if declared.is_procedure:
        return ProcedurePointer(declared, cell.ref(INTEGER), cell)
    if declared.is_text and declared.rank:
        raise unsupported(f"an array of strings of deferred length, as {declared.name},")
    return Descriptor(declared, cell, code.world.region_of(declared))


def _is_described(declared: Declared) -> bool:
    return declared.is_dynamic or declared.is_procedure or declared.is_text


def _static(code: Code, declared: Declared, root: Root) -> Meaning:
    """One that is pointed at has only its address here."""
    if declared.scope.is_threadprivate(declared.name):
        _make_threadprivate(code, declared, root)
    if _is_described(declared):
        code.world.region_of(declared).has_one_owner = not code.world.dialect.threads
        return _described(code, declared, Named(_root(code, declared, (), root)))
    with code.in_place():
        bounds = declared_bounds(code, declared)
    if not code.world.is_in_plane(declared):
        return named(declared.type, bounds, _root(code, declared, bounds, root))
    address = Named(_root(code, declared, (), root)).part(ADDRESS).ref(INTEGER)
    return in_plane(declared.type, bounds, InPlane(code.world.region_of(declared), address))


def _make_threadprivate(code: Code, declared: Declared, root: Root) -> None:
    world, note = code.world, root.on_creation
    if _is_described(declared) or needs_starting(declared.type) or world.is_in_plane(declared):
        what = f"THREADPRIVATE for {declared.name}, which is allocated, pointed at or has defaults,"
        raise unsupported(what, "Make it PRIVATE, or give it a fixed size.")

    def noted(symbol: Symbol, path: Path) -> None:
        note(symbol, path)
        world.threadprivate.add(symbol)
        if symbol in world.commons:
            world.commons[symbol] = replace(world.commons[symbol], is_threadprivate=True)

    root.on_creation = noted


def _is_saved(code: Code, declared: Declared) -> bool:
    scope, attributes = declared.scope, declared.attributes
    if attributes & {"COMMON", "RESULT", "DUMMY"}:
        return False
    if declared.initial or "SAVE" in attributes or declared.name in scope.initialised():
        return True
    is_static = code.world.dialect.static_locals and not scope.unit.header.recursive
    if not (scope.saves_all or is_static):
        return False
    shape = () if declared.is_dynamic else _trial_bounds(code, declared)
    return shape is not None and all(map(is_constant, shape))


def _trial_bounds(code: Code, declared: Declared) -> Bounds | None:
    """If they are made of constants and scalars, as any routine could declare them."""
    found: list[Bounds] = []
    if code.captured(lambda: found.append(declared_bounds(code, declared))):
        return None
    parts = (part for bounds in found[0] for part in subexpressions(bounds))
    is_plain = not any(type(p) is Apply or (type(p) is Ref and p.subscripts) for p in parts)
    return found[0] if is_plain else None


def _saved(code: Code, declared: Declared) -> Meaning:
    """All routines that are made from the procedure share it."""
    world, key = code.world, code.world.key(declared)
    if key not in world.saved_variables:
        flag = Named(world.saved_root(f"{declared.name}_IS_NEW")).ref(LOGICAL)
        world.give_data(flag.symbol, [TRUE])
        world.saved_variables[key] = _static(code, declared, world.saved_root(declared.name)), flag
    made, flag = world.saved_variables[key]
    if isinstance(made, Variable) and isinstance(made.type, Type) and isinstance(made.first, Named):
        if declared.initial:
            world.give_data(made.first.ref(made.type).symbol, initial_items(code, declared))
        return made
    for part in (declared, *reachable(declared.type, through_pointers=True)):
        world.mark(world.region_of(part), is_kept=True)

    def first_time() -> None:
        code.set(flag, FALSE)
        _begin(code, made, declared)

    code.when(flag, first_time)
    return made


def _begin(code: Code, made: Meaning, declared: Declared) -> None:
    if isinstance(made, Descriptor):
        nullify(code, made)
    elif isinstance(made, ProcedurePointer):
        code.set(made.number, ZERO)
    elif isinstance(made, Variable):
        if isinstance(cell := made.first, InPlane) and type(cell.address) is Ref:
            take_block(code, cell.region, slots_for(made.type, made.bounds), cell.address)
        start(code, made)
    if declared.initial and isinstance(made, Variable | ProcedurePointer):
        give_initial_value(code, made, declared)
    elif declared.initial and isinstance(made, Descriptor):
        give_initial_value(code, code.target_of(made), declared)


def _local(code: Code, declared: Declared) -> Meaning:
    frame, epilogue = code.frame, declared.scope.lifetime.epilogue
    root = frame.root(declared.name)
    if _is_described(declared):
        code.world.region_of(declared).has_one_owner = not code.world.is_reentered(frame)
        described = _described(code, declared, Named(_root(code, declared, (), root)))
        _begin(code, described, declared)
        if isinstance(described, Descriptor) and not declared.is_pointer:
            epilogue.append(lambda last: deallocate(last, described))
        return described
    shape = _trial_bounds(code, declared)
    if shape and declared.scope is not frame.scope:  # a BLOCK's bounds are worked out on its entry
        shape = shape if all(frame.declarable(b) == b for b in shape) else None
    if shape is None or code.world.is_in_plane(declared):
        made = _in_own_block(code, declared, _frozen(code, declared_bounds(code, declared), False))
    else:
        made = named(declared.type, _frozen(code, shape), _root(code, declared, shape, root))
    start(code, made)
    if needs_ending(declared.type):
        epilogue.append(lambda last: end(last, made))
    return made


def _in_own_block(code: Code, declared: Declared, bounds: Bounds) -> Variable:
    if declared.length or any(each.upper is None for each in bounds):
        raise unsupported(f"this use of {declared.name}, whose size is not known,")
    region, address = code.world.region_of(declared), code.variable(f"{declared.name}_AT", ZERO)
    take_block(code, region, slots_for(declared.type, bounds), address)
    declared.scope.lifetime.epilogue.append(lambda last: give_block(last, region, address))
    return in_plane(declared.type, bounds, InPlane(region, address))


def _frozen(code: Code, bounds: Bounds, is_on_entry: bool = True) -> Bounds:
    """As they are now, whatever becomes of the variables in them."""

    def frozen(bound: Expr) -> Expr:
        if code.frame.declarable(bound):
            return bound
        held = code.variable("BOUND", bound)
        if is_on_entry:
            code.frame.on_entry[held.symbol] = bound
        return held

    return tuple(Range(frozen(each.lower), each.upper and frozen(each.upper)) for each in bounds)


def _hidden(frame: Frame, formal: Formal, field: Field, type: Type = INTEGER) -> Ref:
    made = temporary(f"{formal.declared.name}_{field.name}", type)
    formal.hidden[field], frame.on_entry[made.symbol] = made.symbol, made
    frame.own.add(made.symbol)
    return made


def _dummy(code: Code, formal: Formal) -> Meaning:
    frame, declared, passing = code.frame, formal.declared, formal.passing
    present: Expr = TRUE if passing.is_present else FALSE
    if passing.is_present is None:
        present = _hidden(frame, formal, PRESENT, LOGICAL)
    root = _dummy_root(frame, declared)
    formal.root = root if passing.is_present is not False and not passing.home else None
    if _is_described(declared):
        home = passing.home and InPlane(passing.home, _hidden(frame, formal, ADDRESS))
        made = _described(code, declared, home or Named(_root(code, declared, (), root)))
        if isinstance(made, Descriptor):
            made = replace(made, region=passing.target or made.region)
            _enter_descriptor(code, made, passing)
        return replace(made, present=present)
    variable = replace(_dummy_variable(code, formal, root), present=present)
    if declared.is_polymorphic:
        variable = replace(
            variable, tag=_hidden(frame, formal, TAG) if formal.root or passing.home else ZERO
        )
    if "OUT" in declared.attributes and needs_ending(declared.type):
        code.when(present, lambda: end(code, variable))
    if declared.attributes & {"OUT", "RESULT"} and needs_starting(declared.type):
        code.when(present, lambda: start(code, variable))
    if formal.root and code.world.is_in_plane(declared):
        return _copied_to_plane(code, declared, variable)
    return variable


def _dummy_root(frame: Frame, declared: Declared) -> Root:
    root = frame.root(declared.name)
    note = root.on_creation

    def noted(symbol: Symbol, path: Path) -> None:
        note(symbol, path)
        if "IN" in declared.attributes and not symbol.shape and "TARGET" not in declared.attributes:
            frame.on_entry[symbol] = Ref(symbol)

    root.on_creation = noted
    return root


def _enter_descriptor(code: Code, made: Descriptor, passing: Passing) -> None:
    declared = made.declared
    if passing.is_present is False:
        nullify(code, made)
    elif not declared.is_dynamic and declared.length:
        resize_text(code, made, code.integer(declared.length, "a length"))
    elif "OUT" in declared.attributes and not declared.is_pointer:
        deallocate(code, made)


def _dummy_variable(code: Code, formal: Formal, root: Root) -> Variable:
    frame, declared, passing = code.frame, formal.declared, formal.passing
    if passing.is_present is False:
        room = (Range(ONE, ONE),) * declared.rank
        type = declared.type
        type = (
            replace(type, length=type.length or 1)
            if isinstance(type, Type) and type.base is Base.CHARACTER
            else type
        )
        return named(type, (Range(ONE, ZERO),) * declared.rank, frame.root(declared.name, room))
    shape = _trial_bounds(code, declared)
    if shape is None and frame.is_plain:
        with code.in_place():
            shape = declared_bounds(code, declared)
    axes = [axis(k) for k in range(declared.rank)]
    if shape is None:  # the caller works them out
        is_open = declared.bounds[-1].args[-1:] or declared.bounds[-1:]
        shape = tuple(Range(*(_hidden(frame, formal, f) for f in each[:2])) for each in axes)
        if is_open[0].kind is NodeKind.STAR:
            shape = (*shape[:-1], Range(shape[-1].lower, None))
    elif declared.has_assumed_shape:
        counts = (_hidden(frame, formal, each.upper) for each in axes)
        pairs = zip(shape, counts, strict=True)
        shape = tuple(Range(b.lower, simplified(add(n, sub(b.lower, ONE)))) for b, n in pairs)
    bounds = _frozen(code, shape)
    if passing.home:
        first = InPlane(passing.home, _hidden(frame, formal, ADDRESS))
        strides = (
            tuple(_hidden(frame, formal, each.stride) for each in axes)
            if declared.has_assumed_shape
            else None
        )
        made = in_plane(declared.type, bounds, first, strides)
    else:
        made = named(declared.type, bounds, _root(code, declared, shape, root))
        if isinstance(declared.type, Type):
            root.symbol((), declared.type)
    return replace(made, has_ordered_bounds=declared.has_assumed_shape)


def _copied_to_plane(code: Code, declared: Declared, given: Variable) -> Variable:
    """A TARGET whose actual argument is none: pointers to it last only until the return."""
    made = replace(
        _in_own_block(code, declared, given.bounds), tag=given.tag, present=given.present
    )
    start(code, made, has_defaults=False)
    code.when(given.present, lambda: store(code, made, given))
    epilogue = declared.scope.lifetime.epilogue
    epilogue.append(lambda last: end(last, made, is_finalised=False))
    if "IN" not in declared.attributes:
        epilogue.append(lambda last: last.when(given.present, lambda: store(last, given, made)))
    return made
