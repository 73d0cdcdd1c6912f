"""Finds the calls that gfortran would refuse because their arguments differ in type or rank.

Old programs pass part of a REAL array as an INTEGER one, or a scalar as an array. That compiles
while caller and callee are in different files, but we print them in one. Such a call goes through
a procedure pointer, which the compiler does not look behind.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from odyssey.ir import Call, Expr, GlobalName, Range, Ref, Role, Routine, Symbol
from odyssey.ir.constants import element_count
from odyssey.ir.storage_layout import byte_offset
from odyssey.ir.traverse import calls


class _Form(NamedTuple):
    type: tuple[int, int]
    is_array: bool | None  # None for an element, which can stand for either


def mismatched_calls(routines: Sequence[Routine]) -> set[Call]:
    defined = {routine.name: routine for routine in routines}
    accepted: dict[GlobalName | Symbol, set[tuple[_Form, ...]]] = defaultdict(set)
    found = set()
    for routine in routines:
        for call in calls(routine.body):
            name = call.callee if call.callee in routine.dummies else call.callee_name
            forms = tuple(map(_form, call.args))
            if call.callee.role is Role.INTRINSIC or forms in accepted[name]:
                continue
            if isinstance(name, str) and name in defined:
                if not _fits(call, defined[name]):
                    found.add(call)
            elif all(_agree(forms, other) for other in accepted[name]):
                accepted[name].add(forms)  # with no definition, calls are held against each other
            else:
                found.add(call)
    return found


def _fits(call: Call, callee: Routine) -> bool:
    result = call.callee.type if call.result and not call.alternates else None
    expected = callee.result.type if callee.result and not callee.alternates else None
    return (
        result == expected
        and _agree([*map(_form, call.args)], [_form(Ref(dummy)) for dummy in callee.dummies])
        and not any(map(_is_too_short, call.args, callee.dummies))
    )


def _agree(first: Sequence[_Form], second: Sequence[_Form]) -> bool:
    return len(first) == len(second) and all(
        a.type == b.type and {a.is_array, b.is_array} != {True, False}
        for a, b in zip(first, second, strict=True)
    )


def _is_too_short(actual: Expr, dummy: Symbol) -> bool:
    if not (isinstance(actual, Ref) and dummy.shape):
        return False
    if actual.symbol.role is Role.VIEW:  # gfortran takes an element of a pointer for a scalar
        return bool(actual.subscripts)
    needed, held = element_count(dummy), element_count(actual.symbol)
    skipped = (byte_offset(actual) or 0) // (actual.type.size or 1)
    return needed is not None and held is not None and needed > held - skipped


def _form(expr: Expr) -> _Form:
    is_array: bool | None = False
    if isinstance(expr, Ref) and expr.symbol.shape:
        is_array = not expr.subscripts or Range in map(type, expr.subscripts) or None
    return _Form((expr.type.base, expr.type.kind), is_array)
