"""Finds the calls that gfortran would refuse because their arguments differ in type or rank.

Old programs pass part of a REAL array as an INTEGER one, or a scalar as an array. That compiles
while caller and callee are in different files, but we print them in one. Such a call goes through
a procedure pointer, which the compiler does not look behind.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from odyssey.ir import Base, Call, Expr, Range, Ref, Role, Routine, Symbol, Type
from odyssey.ir.constants import element_count
from odyssey.ir.traverse import calls

_Rank = Literal["scalar", "array", "either"]


def mismatched_calls(routines: Sequence[Routine]) -> set[Call]:
    defined = {routine.name: routine for routine in routines}
    found = set()
    first: dict[str, Call] = {}
    for routine in routines:
        for call in calls(routine.body):
            if call.callee.role is Role.INTRINSIC:
                continue
            is_dummy = call.callee in routine.dummies
            if not is_dummy and (callee := defined.get(call.callee.name)):
                fits = _fits(call, callee)
            else:
                name = f"{routine.name} {call.callee.name}" if is_dummy else call.callee.name
                fits = _forms(call.args) == _forms(first.setdefault(name, call).args)
            if not fits:
                found.add(call)
    return found


def _fits(call: Call, callee: Routine) -> bool:
    result = call.callee.type if call.result and not call.alternates else None
    expected = callee.result.type if callee.result and not callee.alternates else None
    return (
        result == expected
        and len(call.args) == len(callee.dummies)
        and all(map(_binds, call.args, callee.dummies))
    )


def _binds(actual: Expr, dummy: Symbol) -> bool:
    (base, kind, rank), wanted = _form(actual), _form(Ref(dummy))
    if (base, kind) != wanted[:2] or rank not in (wanted[2], "either"):
        return False
    if rank == "scalar" or not isinstance(actual, Ref):
        return True
    needed, held = element_count(dummy), element_count(actual.symbol)
    # How much follows an element is not worked out: it is enough that the whole is large enough.
    return needed is None or held is None or needed <= held


def _forms(args: Iterable[Expr]) -> list[tuple[Base, int, _Rank]]:
    return [_form(arg) for arg in args]


def _form(expr: Expr) -> tuple[Base, int, _Rank]:
    type: Type = expr.type
    rank: _Rank = "scalar"
    if isinstance(expr, Ref) and expr.symbol.shape:
        is_section = not expr.subscripts or any(isinstance(s, Range) for s in expr.subscripts)
        rank = "array" if is_section else "either"
    return type.base, type.kind, rank
