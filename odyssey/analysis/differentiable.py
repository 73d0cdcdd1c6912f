"""The references in a statement through which derivatives can pass."""

from odyssey.analysis.accesses import accesses
from odyssey.ir import Assign, Call, Expr, Op, Ref, Role, Statement
from odyssey.ir.build import is_number
from odyssey.ir.operations import INQUIRIES

_PIECEWISE_CONSTANT = INQUIRIES | {"passive", "AINT", "ANINT", "SPACING"}


def differentiable_operands(expr: Expr) -> list[Ref]:
    """The references through which a derivative can reach the expression's value."""
    if type(expr) is not Op:
        return [expr] if type(expr) is Ref else []
    found: list[Ref] = []
    for arg in differentiable_arguments(expr):
        if arg.type.is_differentiable:
            found += (arg,) if type(arg) is Ref else differentiable_operands(arg)
    return found


def differentiable_arguments(op: Op) -> tuple[Expr, ...]:
    """The leading ones, in which it is not piecewise constant."""
    count = 1 if op.name in ("SIGN", "NEAREST", "unchanged") else None
    return () if op.name in _PIECEWISE_CONSTANT else op.args[:count]


def overwritten(statement: Statement) -> list[Ref]:
    """The real and complex variables that a statement assigns, other than through a callee."""
    found = accesses(statement)
    is_intrinsic = type(statement) is Call and statement.callee.role is Role.INTRINSIC
    assigned = [*(found.writes or (found.passed if is_intrinsic else ()))]
    if type(statement) is Assign and is_number(statement.value, 0):
        return assigned  # reals are also cleared through integers that share their storage
    return [ref for ref in assigned if ref.type.is_differentiable]
