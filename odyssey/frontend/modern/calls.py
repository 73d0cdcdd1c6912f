"""Calls of a known procedure: its arguments as the routine that is made of it takes them."""

from dataclasses import replace
from typing import NamedTuple

from odyssey.frontend.modern.assignment import copy_of, overlaps, store
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.frames import BY_NUMBER, PRESENT, Actual, Formal, Passing
from odyssey.frontend.modern.lifetimes import holder, point, scratch
from odyssey.frontend.modern.names import Names
from odyssey.frontend.modern.records import (
    ADDRESS,
    TAG,
    UNLIMITED,
    DataType,
    Declared,
    Record,
    axis,
    has_base,
)
from odyssey.frontend.modern.storage import Cell, InPlane, Named, Subscripts, length_of
from odyssey.frontend.modern.values import (
    Computed,
    Null,
    Procedure,
    ProcedurePointer,
    Value,
    Variable,
    extents,
    from_one,
    rank,
    rebased,
    shape,
    strides_of,
    tag_of,
    type_of,
)
from odyssey.frontend.modern.variables import declared_bounds
from odyssey.frontend.syntax.nodes import invalid, unsupported
from odyssey.ir import INTEGER, Apply, Base, Call, Expr, Range, Ref, Role, Symbol, Type
from odyssey.ir.build import FALSE, ONE, TRUE, add, both, sub, temporary
from odyssey.ir.edit import by_value
from odyssey.ir.expressions import Used
from odyssey.ir.types import character
from odyssey.rules.mpi.signatures import ROUTINES, Signature


class Argument(NamedTuple):
    keyword: str
    value: Value


Bound = dict[str, Value]  # the actual argument for each dummy that has one


def bind(interface: Names, arguments: list[Argument]) -> Bound | None:
    """None if their number or keywords do not fit."""
    dummies = interface.unit.header.dummies
    bound: Bound = {}
    for index, (keyword, value) in enumerate(arguments):
        name = keyword or (dummies[index] if index < len(dummies) else "")
        if name not in dummies or name in bound:
            return None
        bound[name] = value
    missing = (name for name in dummies if name not in bound)
    return bound if all("OPTIONAL" in interface.entity(n).attributes for n in missing) else None


def is_elemental(interface: Names) -> bool:
    return "ELEMENTAL" in interface.unit.header.prefixes


def result_of(interface: Names) -> Declared | None:
    header = interface.unit.header
    return interface.entity(header.result) if header.keyword == "FUNCTION" else None


def call(code: Code, procedure: Procedure, interface: Names, bound: Bound) -> Value:
    """The result of a function."""
    arrays = [value for value in bound.values() if rank(value) and _presence(value) != FALSE]
    if not (is_elemental(interface) and arrays):
        return _call(code, procedure, interface, bound)
    result = result_of(interface)
    for name, value in bound.items():
        if interface.entity(name).attributes & {"IN", "VALUE"} and _presence(value) == TRUE:
            bound[name] = code.broadcast(value)

    def element(indices: Subscripts) -> Value:
        elements = {name: code.at(value, indices) for name, value in bound.items()}
        return _call(code, procedure, interface, elements)

    if result:
        return Computed(result.type, extents(arrays[0]), element)
    _separate(code, interface, bound)
    code.loops(extents(arrays[0]), element)
    return Null()


def _separate(code: Code, interface: Names, bound: Bound) -> None:
    """An elemental subroutine's inputs are worked out before any of its outputs is stored."""
    inputs = [name for name in bound if "IN" in interface.entity(name).attributes]
    outputs = [v for name, v in bound.items() if name not in inputs and isinstance(v, Variable)]
    for name in (name for name in inputs if rank(bound[name])):
        if any(overlaps(code, output, [bound[name]]) for output in outputs if output.bounds):
            bound[name] = copy_of(code, bound[name])


def _presence(value: Value) -> Expr:
    return value.present if isinstance(value, Variable | ProcedurePointer) else TRUE


def _call(code: Code, procedure: Procedure, interface: Names, bound: Bound) -> Value:
    passings, actuals = {}, {}
    code.reads += [None, *(value.first for value in bound.values() if type(value) is Variable)]
    copies: list[tuple[Variable, Variable]] = []
    for name in interface.unit.header.dummies:
        declared, given = interface.entity(name), bound.get(name, Null())
        taken = _type_taken(given) if UNLIMITED in declared.attributes else None
        declared = declared.as_type(taken) if taken else declared
        passing, actuals[name] = _passed(code, declared, given, copies)
        passings[name] = passing._replace(type=taken)
    value: Value = Null()
    if (result := result_of(interface)) and not result.is_plain:
        value = _room_for_result(code, result, interface, bound)
        passings[result.name], actuals[result.name] = _passed(code, result, value, copies)
    callee = code.world.frame_for(procedure, passings)
    for name, formal in callee.formals.items():
        _give_bounds(code, formal, actuals.get(name, Actual()), interface, bound)
    target = temporary(procedure.name, callee.result.type) if callee.result else None
    code.emit(code.world.site(callee, actuals, target, code.here))
    for original, copy in copies:
        code.when(original.present, lambda o=original, c=copy: store(code, o, c))  # type: ignore[misc]
    if isinstance(value, Variable) and (descriptor := value.descriptor):
        value = code.target_of(descriptor)
        if not descriptor.declared.is_pointer:
            value = rebased(value, from_one(extents(value)))
    return target or value


def _type_taken(actual: Value) -> DataType:
    """By a CLASS(*) dummy. Any will do for one that is absent."""
    type = INTEGER if isinstance(actual, Null) else type_of(actual)
    return character(None) if has_base(type, Base.CHARACTER) else type


def _with_actuals(code: Code, interface: Names, bound: Bound) -> Names:
    """The callee's scope, with the actual arguments for its dummies."""
    scope = Names(code.world, interface.unit, interface.host).read_specifications()
    scope.meanings |= {name: value for name, value in bound.items() if not rank(value)}
    for name, value in bound.items():
        declared = scope.entity(name)
        if isinstance(value, Variable) and declared.is_dynamic:
            scope.meanings[name] = value
        elif rank(value) and declared.has_assumed_shape:
            scope.meanings[name] = value
            if isinstance(value, Variable):
                with code.within(scope):
                    scope.meanings[name] = rebased(value, _assumed(code, declared, value))
        elif rank(value):
            scope.meanings[name] = value
    return scope


def _assumed(code: Code, declared: Declared, value: Value) -> tuple[Range, ...]:
    pairs = zip(declared_bounds(code, declared), shape(value), strict=True)
    return tuple(Range(each.lower, add(count, sub(each.lower, ONE))) for each, count in pairs)


def bounds_at_call(
    code: Code, declared: Declared, interface: Names, bound: Bound
) -> tuple[Range, ...]:
    if not declared.bounds:
        return ()
    with code.within(_with_actuals(code, interface, bound)):
        if declared.has_assumed_shape:
            return _assumed(code, declared, bound[declared.name])
        return declared_bounds(code, declared)


def _give_bounds(
    code: Code, formal: Formal, actual: Actual, interface: Names, bound: Bound
) -> None:
    if axis(0).lower in formal.hidden:
        for index, each in enumerate(bounds_at_call(code, formal.declared, interface, bound)):
            actual.hidden |= {axis(index).lower: each.lower, axis(index).upper: each.upper or ONE}


def _room_for_result(code: Code, result: Declared, interface: Names, bound: Bound) -> Value:
    if result.is_procedure:
        cell = Named(code.frame.root(result.name))
        return ProcedurePointer(result, cell.ref(INTEGER), cell)
    if result.is_dynamic or result.is_text:
        return code.target_of(holder(code, result, code.world.region_of(result)))
    lengths = tuple(map(length_of, bounds_at_call(code, result, interface, bound)))
    return scratch(code, result.type, lengths, interface.unit.header.name)


def _passed(
    code: Code, declared: Declared, value: Value, copies: list[tuple[Variable, Variable]]
) -> tuple[Passing, Actual]:
    is_null = isinstance(value, Null) and "OPTIONAL" in declared.attributes
    if is_null or _presence(value) == FALSE:
        return Passing(is_present=False), Actual()
    if declared.is_procedure or isinstance(value, Procedure | ProcedurePointer):
        return _passed_procedure(code, declared, value)
    if not isinstance(value, Null) and _base_of(declared.type) is not _base_of(type_of(value)):
        raise unsupported(f"an argument of another type for {declared.name}")
    if declared.is_dynamic or declared.is_text:
        return _passed_descriptor(code, declared, value)
    present = _presence(value) if "OPTIONAL" in declared.attributes else TRUE
    if "OPTIONAL" in declared.attributes and isinstance(value, Variable) and value.descriptor:
        present = both(present, value.descriptor.is_set)
    hidden = {PRESENT: present, TAG: tag_of(value)}
    hidden |= {axis(k).upper: count for k, count in enumerate(shape(value))}
    passing = Passing(is_present=present == TRUE or None)
    is_record = isinstance(declared.type, Record)
    if not (rank(value) or is_record or declared.rank or code.world.is_in_plane(declared)):
        return passing, Actual(_scalar_actual(code, declared, value), hidden)
    if not isinstance(value, Variable | Computed):  # a string, for an array of characters
        return passing, Actual(code.scalar(value), hidden)
    variable = _in_storage(code, declared, value, present, copies)
    if isinstance(first := variable.first, InPlane) and _is_by_address(code, declared, variable):
        hidden |= {axis(k).stride: stride for k, stride in enumerate(strides_of(variable))}
        passing = passing._replace(home=first.region.whole)
        return passing, Actual(None, hidden | {ADDRESS: first.address})
    if code.world.is_in_plane(declared) and _is_target(first):
        code.world.move_to_plane(first)
    return passing, Actual(
        code.place(variable.element(_lowers(variable))) if variable.substring else first, hidden
    )


def _base_of(type: DataType) -> Record | None:
    return [*type.lineage()][-1] if isinstance(type, Record) else None


def _lowers(variable: Variable) -> Subscripts:
    return tuple(each.lower for each in variable.bounds)


def _is_by_address(code: Code, declared: Declared, value: Variable) -> bool:
    """If it lies in a plane."""
    return isinstance(declared.type, Record) or _must_stay(code, declared, value)


def _must_stay(code: Code, declared: Declared, value: Variable) -> bool:
    """Whether a copy would not do, since the callee may reach it in another way too."""
    is_aliased = "TARGET" in declared.attributes and declared.has_assumed_shape
    return code.world.is_in_plane(declared) or (is_aliased and not value.is_contiguous)


def _is_target(cell: Cell) -> bool:
    declared = cell.root.declared if isinstance(cell, Named) else None
    return bool(declared and "TARGET" in declared.attributes)


def _scalar_actual(code: Code, declared: Declared, value: Value) -> Expr:
    expr = code.bounded(code.scalar(value))
    if "VALUE" in declared.attributes:
        return code.variable(declared.name, expr)
    is_read_only = "IN" in declared.attributes and "TARGET" not in declared.attributes
    is_in_plane = isinstance(value, Variable) and isinstance(value.first, InPlane)
    is_text = expr.type.base is Base.CHARACTER
    return by_value(expr) if is_read_only and is_in_plane and not is_text else expr


def _in_storage(
    code: Code,
    declared: Declared,
    value: Variable | Computed,
    present: Expr,
    copies: list[tuple[Variable, Variable]],
) -> Variable:
    """The variable itself if the callee can take it as it lies, or else a copy."""
    if isinstance(value, Variable) and "VALUE" not in declared.attributes:
        has_strides = (
            isinstance(value.first, InPlane)
            and _is_by_address(code, declared, value)
            and declared.has_assumed_shape
        )
        if value.is_contiguous or not value.bounds or (has_strides and value.is_definable):
            return value
        if _must_stay(code, declared, value) and _is_target(value.first):
            code.world.move_to_plane(value.first)
    tag = value.tag if isinstance(value, Variable) else None
    made = scratch(code, value.type, extents(value), declared.name, tag)
    code.when(present, lambda: store(code, made, value))
    may_change = not declared.attributes & {"IN", "VALUE"}
    if isinstance(value, Variable) and value.is_definable and may_change:
        copies.append((replace(value, present=present), made))
    return made


def _passed_descriptor(code: Code, declared: Declared, value: Value) -> tuple[Passing, Actual]:
    descriptor = value.descriptor if isinstance(value, Variable) else None
    if not descriptor or descriptor.declared.is_pointer != declared.is_pointer:
        if not declared.is_pointer or not isinstance(value, Variable | Null):
            raise invalid(f"the argument for {declared.name} must be allocatable or a pointer")
        descriptor = holder(code, declared, code.world.region_of(declared))
        if isinstance(value, Variable):
            point(code, descriptor, value)
    elif declared.is_polymorphic and not descriptor.declared.is_polymorphic:
        code.set(descriptor[TAG], tag_of(value))
    passing = Passing(descriptor.present == TRUE or None, target=descriptor.region.whole)
    return _with_cell(passing, descriptor.cell, descriptor.present)


def _with_cell(passing: Passing, cell: Cell, present: Expr = TRUE) -> tuple[Passing, Actual]:
    if isinstance(cell, InPlane):
        hidden = {ADDRESS: cell.address, PRESENT: present}
        return passing._replace(home=cell.region.whole), Actual(None, hidden)
    return passing, Actual(cell, {PRESENT: present})


def _passed_procedure(code: Code, declared: Declared, value: Value) -> tuple[Passing, Actual]:
    """A procedure is bound in the routine that is made for it. A pointer to one is a number."""
    if isinstance(value, Procedure) and not declared.is_pointer:
        if value.symbol and value.symbol in code.world.dummy_procedures:
            return Passing(), Actual(Ref(value.symbol))
        return Passing(procedure=value), Actual()
    if isinstance(value, ProcedurePointer) and declared.is_pointer:
        return _with_cell(Passing(), value.cell)
    cell = Named(code.frame.root(declared.name))
    code.initialise(ProcedurePointer(declared, cell.ref(INTEGER), cell), value)
    return Passing(procedure=BY_NUMBER), Actual(cell)


def plain_call(code: Code, callee: Symbol, arguments: list[Argument], is_function: bool) -> Value:
    """As Fortran 77 calls. Only a procedure that is not ours to read may have keywords."""
    copies: list[tuple[Variable, Variable]] = []
    knows_shapes = callee.role is Role.INTRINSIC or type(callee.origin) is Used
    if signature := ROUTINES.get(callee.name):
        arguments = _by_position(signature, arguments)
        arguments = [_as_it_lies(a) if signature.has("request") else a for a in arguments]
    args = tuple(_plain_actual(code, value, copies, knows_shapes) for _, value in arguments)
    keywords = tuple(keyword for keyword, _ in arguments)
    if any(keywords) and not knows_shapes:
        raise invalid(f"{callee.name} has no explicit interface, and so takes no keywords")
    if is_function and not code.position:
        return Apply(callee, args)
    result = temporary(callee.name, callee.type) if is_function else None
    code.emit(Call(callee, args, code.here, result, keywords=keywords if any(keywords) else ()))
    for original, copy in copies:
        store(code, original, copy)
    return result or Null()


def call_with_alternates(
    code: Code, callee: Symbol, arguments: list[Argument], places: tuple[int, ...]
) -> Ref:
    """Returns the number of the label that it returns to."""
    copies, branch = list[tuple[Variable, Variable]](), temporary("BRANCH", INTEGER)
    args = tuple(_plain_actual(code, value, copies, False) for _, value in arguments)
    code.emit(Call(callee, args, code.here, branch, places))
    for original, copy in copies:
        store(code, original, copy)
    return branch


def _by_position(signature: Signature, arguments: list[Argument]) -> list[Argument]:
    """Those of an MPI call, without their keywords."""
    places = [
        signature.place_of_keyword(a.keyword) if a.keyword else k for k, a in enumerate(arguments)
    ]
    if {*places} != {*range(len(arguments))}:
        what = "this use of keywords in an MPI call"
        raise unsupported(what, "Give the arguments by position.")
    return [arguments[places.index(k)]._replace(keyword="") for k in range(len(arguments))]


def _as_it_lies(argument: Argument) -> Argument:
    """A request outlasts the call, and so would a copy. MPI demands a buffer that needs none."""
    value = argument.value
    if isinstance(value, Variable) and value.bounds and isinstance(value.type, Type):
        return argument._replace(value=value.first.start(value.type))
    return argument


def _plain_actual(
    code: Code, value: Value, copies: list[tuple[Variable, Variable]], knows_shapes: bool
) -> Expr:
    if isinstance(value, Procedure):
        return Ref(code.world.by_name(value))
    if isinstance(value, Null | ProcedurePointer) or not isinstance(type := type_of(value), Type):
        raise unsupported("a derived type or a pointer, passed to a procedure without source,")
    if not isinstance(value, Variable | Computed) or not rank(value):
        return code.bounded(code.scalar(value))
    nameless = Declared("ARGUMENT", type, code.scope)
    variable = _in_storage(code, nameless, value, TRUE, copies)
    start = variable.first.start(type)
    if not knows_shapes or (not start.subscripts and _is_whole(variable, start.symbol)):
        return start
    if isinstance(variable.first, Named) and rank(variable) == len(start.symbol.shape):
        last = variable.cell(tuple(each.upper or ONE for each in variable.bounds)).ref(type)
        ends = zip(variable.first.ref(type).subscripts, last.subscripts, strict=True)
        return Ref(start.symbol, tuple(Range(*pair) for pair in ends))
    first, *others = variable.first.ref(type).subscripts
    if rank(variable) > 1:
        raise unsupported("this array, passed to a procedure without source,")
    return Ref(start.symbol, (Range(first, add(first, sub(extents(variable)[0], ONE))), *others))


def _is_whole(variable: Variable, symbol: Symbol) -> bool:
    return tuple(map(length_of, symbol.shape)) == extents(variable)
