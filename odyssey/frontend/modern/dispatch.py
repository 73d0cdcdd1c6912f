"""Finds what a call means: generics, operators, bound procedures and procedure pointers."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from odyssey.frontend.modern.assignment import assign
from odyssey.frontend.modern.calls import (
    Argument,
    bind,
    call,
    is_elemental,
    plain_call,
    result_of,
)
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.lifetimes import holder
from odyssey.frontend.modern.names import Names
from odyssey.frontend.modern.records import UNLIMITED, Declared, Record
from odyssey.frontend.modern.values import (
    Null,
    Procedure,
    ProcedurePointer,
    Value,
    Variable,
    rank,
    tag_of,
    type_of,
)
from odyssey.frontend.resolve.intrinsics import apply_intrinsic
from odyssey.frontend.resolve.omp_lib import library_routine
from odyssey.frontend.syntax.nodes import Node, NodeKind, invalid, unsupported
from odyssey.frontend.syntax.scoping_units import Binding
from odyssey.ir import TYPELESS, Base, Expr, Role, Type
from odyssey.ir.build import FALSE, ZERO, compare, temporary
from odyssey.ir.constants import integer_value

Arguments = list[Argument]
Case = tuple[int, Callable[[], Value]]

_DEFERRED = Node(NodeKind.RANGE, "", (Node(NodeKind.OMITTED),) * 2)


def invoke(code: Code, callee: Value, arguments: Arguments, is_function: bool) -> Value:
    if isinstance(callee, ProcedurePointer):
        return _through_pointer(code, callee, arguments, is_function)
    if not isinstance(callee, Procedure):
        raise invalid(f"this is not {'an array or a function' if is_function else 'a subroutine'}")
    symbol, world = callee.symbol, code.world
    if not callee.host and (of_openmp := library_routine(callee.name, world.dialect)):
        return plain_call(code, of_openmp, arguments, is_function)
    if symbol and symbol.role is Role.INTRINSIC and is_function:
        scalars = [code.scalar(value) for _, value in arguments]
        return apply_intrinsic(callee.name, scalars, world.dialect)
    interface = world.interface_of(callee)
    if not callee.host and not _is_plain(code, interface, arguments):
        callee = world.defined(callee)
        interface = world.interface_of(callee)
    elif not callee.host:
        return _external(code, callee, interface, arguments, is_function)
    assert interface
    if (result_of(interface) is not None) != is_function:
        raise invalid(f"{callee.name} is not a {'function' if is_function else 'subroutine'}")
    if (bound := bind(interface, arguments)) is None:
        raise invalid(f"these arguments do not fit {callee.name}")
    return call(code, callee, interface, bound)


def is_plain(interface: Names) -> bool:
    """Whether Fortran 77 could call it."""
    header = interface.unit.header
    names = [*header.dummies, *[header.result] * (header.keyword == "FUNCTION")]
    return all(name == "*" or interface.entity(name).is_plain for name in names)


def _is_plain(code: Code, interface: Names | None, arguments: Arguments) -> bool:
    values = [value for _, value in arguments]
    passed = (code.world.interface_of(v) for v in values if isinstance(v, Procedure))
    is_on_arrays = bool(interface and is_elemental(interface) and any(map(rank, values)))
    return (
        all(is_plain(each) for each in (interface, *passed) if each)
        and not any(isinstance(type_of(v), Record) or type(v) is ProcedurePointer for v in values)
        and not is_on_arrays
    )


def _external(
    code: Code, callee: Procedure, interface: Names | None, arguments: Arguments, is_function: bool
) -> Value:
    symbol = callee.symbol or code.world.by_name(callee)
    if interface:
        if "BIND" in interface.unit.header.prefixes and not code.world.is_defined(callee.name):
            raise unsupported(f"a call of {callee.name}, which is BIND(C) and has no source,")
        if (bound := bind(interface, arguments)) is None:
            raise invalid(f"these arguments do not fit {callee.name}")
        arguments = [Argument("", bound[name]) for name in interface.unit.header.dummies]
    if is_function and symbol.type == TYPELESS:
        symbol = code.world.typed(symbol, code.type_for(symbol))
    code.world.note_external(symbol)
    return plain_call(code, symbol, arguments, is_function)


def fits(interface: Names | None, arguments: Arguments, as_elemental: bool = False) -> bool:
    """Whether a generic name or a pointer can mean this procedure."""
    if interface is None or (bound := bind(interface, arguments)) is None:
        return False
    pairs = [(interface.entity(name), value) for name, value in bound.items()]
    has_ranks = (as_elemental and is_elemental(interface)) or all(
        isinstance(value, Null) or declared.rank == rank(value) for declared, value in pairs
    )
    return has_ranks and all(_has_type(*pair) for pair in pairs)


def _has_type(declared: Declared, value: Value) -> bool:
    if isinstance(value, Null | Procedure | ProcedurePointer):
        return declared.is_pointer if isinstance(value, Null) else declared.is_procedure
    wanted, given = declared.type, value.type
    if UNLIMITED in declared.attributes:
        return True
    if isinstance(wanted, Record) or isinstance(given, Record):
        is_extension = isinstance(given, Record) and wanted in [*given.lineage()]
        return wanted is given or (is_extension and declared.is_polymorphic)
    return not declared.is_procedure and (wanted.base, wanted.kind) == (given.base, given.kind)


def specific(code: Code, choices: Sequence[Procedure], arguments: Arguments) -> Procedure | None:
    """An elemental procedure is taken only where no other fits."""
    tries = ((choice, as_elemental) for as_elemental in (False, True) for choice in choices)
    return next((c for c, e in tries if fits(code.world.interface_of(c), arguments, e)), None)


def defined_operation(code: Code, name: str, operands: Sequence[Value]) -> Value | None:
    """Of an operator or an assignment that the user has defined for these operands."""
    arguments, is_function = [Argument("", value) for value in operands], name != "ASSIGNMENT(=)"
    if found := specific(code, code.scope.specifics(name), arguments):
        return invoke(code, found, arguments, is_function)
    return bound_operation(code, name, operands)


def bound_operation(code: Code, name: str, operands: Sequence[Value]) -> Value | None:
    arguments, is_function = [Argument("", value) for value in operands], name != "ASSIGNMENT(=)"
    for index, operand in enumerate(operands):
        if not isinstance(record := type_of(operand), Record):
            continue
        others = arguments[:index] + arguments[index + 1 :]
        for binding in _generic(record, name):
            procedure, given = _bound(code, record, binding, operand, others)
            is_in_order = [id(value) for _, value in given] == [*map(id, operands)]
            if is_in_order and specific(code, [procedure], given):
                return invoke_binding(code, operand, binding, others, is_function)
    return None


def _generic(record: Record, name: str) -> list[str]:
    return [each for owner in record.lineage() for each in owner.definition.generics.get(name, ())]


def has_binding(record: Record, name: str) -> bool:
    definitions = [owner.definition for owner in record.lineage()]
    return any(name in each.bindings or name in each.generics for each in definitions)


def _binding(record: Record, name: str) -> tuple[Procedure, Binding]:
    owner = next(each for each in record.lineage() if name in each.definition.bindings)
    binding = owner.definition.bindings[name]
    procedure = owner.scope.meaning(binding.procedure)
    assert isinstance(procedure, Procedure)
    return procedure, binding


def _with_object(
    interface: Names | None, passed: str | None, this: Value, arguments: Arguments
) -> Arguments:
    if passed is None or interface is None:
        return arguments
    index = interface.unit.header.dummies.index(passed) if passed else 0
    if index > sum(not keyword for keyword, _ in arguments):
        return [*arguments, Argument(passed, this)]
    return [*arguments[:index], Argument("", this), *arguments[index:]]


def _bound(
    code: Code, record: Record, name: str, this: Value, arguments: Arguments
) -> tuple[Procedure, Arguments]:
    procedure, binding = _binding(record, name)
    interface = code.world.interface_of(procedure)
    return procedure, _with_object(interface, binding.passed, this, arguments)


def invoke_binding(
    code: Code, this: Value, name: str, arguments: Arguments, is_function: bool
) -> Value:
    declared = type_of(this)
    assert isinstance(declared, Record)
    if choices := _generic(declared, name):
        tries = ((choice, as_elemental) for as_elemental in (False, True) for choice in choices)
        for choice, as_elemental in tries:
            procedure, given = _bound(code, declared, choice, this, arguments)
            if fits(code.world.interface_of(procedure), given, as_elemental):
                return invoke_binding(code, this, choice, arguments, is_function)
        raise invalid(f"no procedure of the generic binding {name} takes these arguments")

    def case(record: Record) -> Case:
        typed = replace(this, type=record, tag=None) if isinstance(this, Variable) else this
        procedure, given = _bound(code, record, name, typed, arguments)
        return record.tag, lambda: invoke(code, procedure, given, is_function)

    records = declared.concrete() if isinstance(this, Variable) and this.tag else [declared]
    if len({_binding(record, name)[0] for record in records}) <= 1:
        procedure, given = _bound(code, (*records, declared)[0], name, this, arguments)
        if records:
            return invoke(code, procedure, given, is_function)
        return _never(code, code.world.interface_of(procedure), "no type extends this one")
    return one_of(code, tag_of(this), [*map(case, records)])


def _through_pointer(
    code: Code, pointer: ProcedurePointer, arguments: Arguments, is_function: bool
) -> Value:
    declared, world = pointer.declared, code.world
    interface = declared.scope.interface(declared)
    if pointer.parent:
        arguments = _with_object(interface, declared.passed, pointer.parent, arguments)

    def case(number: int, target: Procedure) -> Case:
        return number, lambda: invoke(code, target, arguments, is_function)

    def may_be(target: Procedure) -> bool:
        own = world.interface_of(target)
        if interface and own:
            return is_like(interface, own)
        return not own or (bind(own, arguments) is not None and bool(result_of(own)) == is_function)

    cases = [case(n, target) for n, target in world.procedure_targets() if may_be(target)]
    message = f"{declared.name} points at no procedure"
    if pointer.present == FALSE:
        return _never(code, interface, message)
    if not cases:
        # Reading it tells the boundary to look for what a caller can point it at.
        code.when(compare(pointer.number, ".EQ.", ZERO), lambda: code.stop(message))
        return _never(code, interface, message)
    return one_of(code, pointer.number, cases, message)


def is_like(one: Names, other: Names) -> bool:
    def form(interface: Names) -> list[object]:
        dummies = [*map(interface.entity, interface.unit.header.dummies), result_of(interface)]
        return [each and (each.type, each.rank, each.has_assumed_shape) for each in dummies]

    return form(one) == form(other)


def _never(code: Code, interface: Names | None, message: str) -> Value:
    code.stop(message)
    result = result_of(interface) if interface else None
    if result is None:
        return Null() if interface else temporary("NONE", code.world.default_integer)
    if result.is_plain and isinstance(result.type, Type):
        return code.variable("NONE", code.zero(result.type))
    return code.target_of(
        holder(code, _holding(code, result.type, result.rank), code.frame.scratch_region("NONE"))
    )


def _holding(code: Code, type: Record | Type, rank: int, kind: str = "ALLOCATABLE") -> Declared:
    made = Declared("RESULT", type, code.scope, None, (_DEFERRED,) * rank, frozenset({kind}))
    is_text = isinstance(type, Type) and type.base is Base.CHARACTER and type.length is None
    made.length, made.is_polymorphic = _DEFERRED if is_text else None, isinstance(type, Record)
    return made


def one_of(code: Code, selector: Expr, cases: Sequence[Case], otherwise: str = "") -> Value:
    """Without a message for `otherwise`, the last case takes all other values."""
    if (known := integer_value(selector)) in dict(cases):
        return dict(cases)[known or 0]()
    samples: list[Value] = []
    code.captured(lambda: samples.append(cases[0][1]()))
    sample, type = samples[0], type_of(samples[0])
    pointer = sample.descriptor if isinstance(sample, Variable) else None
    descriptor, scalar = None, None
    if isinstance(type, Type) and type.size and not rank(sample) and not pointer:
        scalar = temporary("RESULT", type)
    elif not isinstance(sample, Null):
        declared = _holding(code, type, rank(sample), "POINTER" if pointer else "ALLOCATABLE")
        descriptor = holder(code, declared, code.frame.scratch_region("RESULT"))

    def keep(value: Value) -> None:
        if scalar:
            code.set(scalar, code.scalar(value))
        elif descriptor and pointer:
            code.initialise(code.target_of(descriptor), value)
        elif descriptor:
            assign(code, code.target_of(descriptor), value)

    def kept(run: Callable[[], Value]) -> Callable[[], None]:
        return lambda: keep(run())

    actions = [(key, kept(run)) for key, run in cases]
    last = (lambda: code.stop(otherwise)) if otherwise else actions.pop()[1]
    code.choose(selector, actions, last)
    return scalar or (code.target_of(descriptor) if descriptor else Null())


def finalise(code: Code, variable: Variable, record: Record) -> None:
    found = (record.scope.meaning(name) for name in record.definition.finals)
    arguments = [Argument("", replace(variable, descriptor=None))]
    if final := specific(code, [p for p in found if isinstance(p, Procedure)], arguments):
        invoke(code, final, arguments, is_function=False)
