"""Calls that do not fit their callee, and storage that is shared between real types."""

from collections.abc import Iterator
from dataclasses import replace

from odyssey.analysis.effects import Effects
from odyssey.diagnostics import Diagnostic
from odyssey.graphs import Graph
from odyssey.ir import (
    TYPELESS,
    Assign,
    Base,
    Call,
    Expr,
    Op,
    Program,
    Range,
    Ref,
    Role,
    Routine,
    Symbol,
    Type,
)
from odyssey.ir.build import ONE, temporary
from odyssey.ir.edit import edit_calls
from odyssey.ir.names import root_of
from odyssey.ir.traverse import all_calls, walk

_PROCEDURES = (Role.PROCEDURE, Role.INTRINSIC)
_MEND = "Make the call and the routine agree."


def _check_calls(routine: Routine, effects: Effects) -> Iterator[Diagnostic]:
    for call in all_calls(routine):
        if callee := effects.callee(call):
            touched = effects.summaries[callee.name].touches
            missing = [dummy for dummy in callee.dummies[len(call.args) :] if dummy in touched]
            for found in (*_result(call, callee), *_count(call, callee, missing)):
                yield replace(found, chain=(root_of(routine.name), root_of(callee.name)))
            for dummy, actual in zip(callee.dummies, call.args, strict=False):
                if dummy in touched and type(actual) is Op and actual.name in ("%VAL", "%REF"):
                    message = f"what {callee.source_name} does through {actual.name} is hidden"
                    advice = "Pass the variable or the array itself."
                    yield Diagnostic("error", "argument-type", message, call.position, advice)
                elif dummy in touched and not _fits(actual, dummy):
                    yield Diagnostic(
                        "warning",
                        "argument-type",
                        f"{_kind(actual)} is passed to {callee.source_name}, whose argument "
                        f"{dummy.name} is {_kind(Ref(dummy))}",
                        call.position,
                        "The storage is passed as it is, with no conversion. " + _MEND,
                        (root_of(routine.name), root_of(callee.name)),
                    )
                    if len(call.args) != len(callee.dummies):
                        break  # the rest are out of step, and would say the same


def _result(call: Call, callee: Routine) -> Iterator[Diagnostic]:
    name, expected = callee.source_name, call.callee.type
    # A reference in an I/O list has no result, but only a function has a type.
    is_reference = not call.alternates and (call.result is not None or expected != TYPELESS)
    result = None if callee.alternates else callee.result
    if is_reference and result is None and call.result:
        message = f"the subroutine {name} is used as a function"
    elif result and not is_reference:
        message = f"the function {name} is called as a subroutine"
    elif result and not _same(expected, result.type):
        message = f"{name} is {expected.spelling} here, but returns {result.type.spelling}"
    else:
        return
    yield Diagnostic("error", "argument-type", message, call.position, _MEND)


def _count(call: Call, callee: Routine, missing: list[Symbol]) -> Iterator[Diagnostic]:
    name, given, wanted = callee.source_name, len(call.args), len(callee.dummies)
    if call.alternates != callee.alternates:
        message = f"the labels in this call do not match the alternate returns of {name}"
        yield Diagnostic("error", "argument-count", message, call.position, _MEND)
    elif given != wanted:
        message = f"{name} takes {wanted} argument{'s' * (wanted != 1)} and is given {given}"
        if missing:
            message += f"; it uses {missing[0].name}, which is missing"
            yield Diagnostic("error", "argument-count", message, call.position, _MEND)
        else:
            advice = f"The generated code drops surplus arguments and supplies unused ones. {_MEND}"
            yield Diagnostic("warning", "argument-count", message, call.position, advice)


def _same(first: Type, second: Type) -> bool:
    return first.base is second.base and first.kind == second.kind


def _is_procedure(expr: Expr) -> bool:
    return type(expr) is Ref and expr.symbol.role in _PROCEDURES


def _fits(actual: Expr, dummy: Symbol) -> bool:
    if _is_procedure(actual) or dummy.role in _PROCEDURES:
        return _is_procedure(actual) == (dummy.role in _PROCEDURES)
    is_work_array = type(actual) is Ref and actual.symbol.shape and actual.type.is_differentiable
    if is_work_array and dummy.shape and dummy.type.base in (Base.INTEGER, Base.LOGICAL):
        return True
    return _same(actual.type, dummy.type) or actual.type.base is Base.TYPELESS


def _kind(expr: Expr) -> str:
    return "a procedure" if _is_procedure(expr) else expr.type.spelling


def _check_storage(effects: Effects) -> Iterator[Diagnostic]:
    """One warning for each run of COMMON or EQUIVALENCE storage that has two real types."""
    for cell in effects.storage.cells:
        by_type: dict[Type, list[Symbol]] = {}
        for member in cell.members:
            if member.type.is_differentiable:
                by_type.setdefault(member.type, []).append(member)
        reals = [member for members in by_type.values() for member in members]
        pairs = (
            ((a, b) for a in reals for b in reals if a.type != b.type) if len(by_type) > 1 else ()
        )
        if pair := next((pair for pair in pairs if effects.storage.may_overlap(*pair)), None):
            first, second = pair
            yield Diagnostic(
                "warning",
                "storage-type",
                f"{second.name}, which is {second.type.spelling}, shares storage with "
                f"{first.name}, which is {first.type.spelling}",
                second.position,
                "A derivative can follow a value from one to the other only if their precisions "
                "are the same.",
            )


def _check_copies(effects: Effects) -> Iterator[Diagnostic]:
    """Copies between two integer variables that both lie over real storage."""
    flows: list[tuple[Base | Symbol, Base | Symbol]] = []
    for cell in effects.storage.cells:
        if any(member.type.is_differentiable for member in cell.members):
            flows += ((Base.REAL, m) for m in cell.members if m.type.base is Base.INTEGER)
    for call in (call for routine in effects.program.values() for call in all_calls(routine)):
        callee = effects.callee(call)
        for dummy, given in zip(callee.dummies if callee else (), call.args, strict=False):
            if dummy.type.base is Base.INTEGER and type(given) is Ref:
                flows.append((Base.REAL if given.type.is_differentiable else given.symbol, dummy))
    over_reals = Graph(flows).descendants(Base.REAL)
    for routine in effects.program.values() if over_reals else ():
        for statement in walk(routine.body):
            match statement:
                case Assign(Ref(to), Ref(source)) if (
                    to is not source and {to, source} <= over_reals
                ):
                    yield Diagnostic(
                        "warning",
                        "storage-type",
                        f"{source.name} is copied to {to.name} as integers, and both lie in real "
                        "storage",
                        statement.position,
                        "If these are reals, their derivatives are not copied: copy them as reals.",
                        (root_of(routine.name),),
                    )


def fit_calls(effects: Effects) -> Program:
    """Drop surplus arguments and supply unused ones, so that others can be added after them."""

    def fitted(call: Call) -> Call:
        callee = effects.callee(call)
        if callee is None or len(call.args) == len(callee.dummies):
            return call
        unused = [_placeholder(dummy) for dummy in callee.dummies[len(call.args) :]]
        return replace(call, args=(*call.args[: len(callee.dummies)], *unused))

    return {name: edit_calls(routine, fitted) for name, routine in effects.program.items()}


def _placeholder(dummy: Symbol) -> Ref:
    length = 1 if dummy.type.base is Base.CHARACTER else None
    type = replace(dummy.type, length=dummy.type.length or length)
    return temporary(dummy.name, type, (Range(ONE, ONE),) if dummy.shape else ())


def mismatches(effects: Effects) -> list[Diagnostic]:
    routines = effects.program.values()
    in_calls = (found for routine in routines for found in _check_calls(routine, effects))
    return [*in_calls, *_check_storage(effects), *_check_copies(effects)]
