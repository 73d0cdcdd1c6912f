"""The references in a statement through which derivatives can pass."""

from odyssey.analysis.accesses import accesses
from odyssey.ir import Assign, Call, Const, Expr, Op, Ref, Role, Statement
from odyssey.ir.build import is_number
from odyssey.ir.operations import INQUIRIES

# How many leading arguments have a derivative, for operations that are flat in the others.
_PARTLY_CONSTANT = dict.fromkeys((*INQUIRIES, "passive", "AINT", "ANINT", "SPACING"), 0)
_PARTLY_CONSTANT |= dict.fromkeys(("SIGN", "NEAREST", "unchanged"), 1)


def differentiable_operands(expr: Expr) -> list[Ref]:
    """The references through which a derivative can reach the expression's value."""
    if type(expr) is not Op:
        return [expr] if type(expr) is Ref else []
    found: list[Ref] = []
    for arg in differentiable_arguments(expr):
        if type(arg) is not Const and arg.type.is_differentiable:
            found += (arg,) if type(arg) is Ref else differentiable_operands(arg)
    return found


def differentiable_arguments(op: Op) -> tuple[Expr, ...]:
    """The leading ones, in which it is not piecewise constant."""
    return op.args[: _PARTLY_CONSTANT.get(op.name)]


def overwritten(statement: Statement) -> list[Ref]:
    """The real and complex variables that a statement assigns, other than through a callee."""
    found = accesses(statement)
    is_intrinsic = type(statement) is Call and statement.callee.role is Role.INTRINSIC
    assigned = [*(found.writes or (found.passed if is_intrinsic else ()))]
    if type(statement) is Assign and is_number(statement.value, 0):
        return assigned  # reals are also cleared through integers that share their storage
    return [ref for ref in assigned if ref.type.is_differentiable]
