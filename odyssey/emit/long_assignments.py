"""Cuts up the assignments that would need more continuation lines than the standard allows."""

from dataclasses import replace

from odyssey.ir import Assign, Do, Expr, Op, Range, Ref, Routine, Statement
from odyssey.ir.build import temporary
from odyssey.ir.operations import ARITHMETIC
from odyssey.ir.traverse import operands, subexpressions, transform, walk

_WIDEST = 3000  # columns, some sixty lines


def with_short_assignments(routine: Routine) -> Routine:
    """Parts go into temporaries, so the arithmetic and its order stay the same."""
    parts: set[Statement] = set()

    def cut(statement: Statement) -> list[Statement]:
        if type(statement) is Do and not parts.isdisjoint(walk(statement.body)):
            return [replace(statement, simd=None)]  # its directive lacks the temporaries
        if type(statement) is not Assign:
            return [statement]
        *before, last = _in_parts(statement)
        parts.update(before)
        return [*before, last]

    return replace(routine, body=transform(routine.body, cut))


def _in_parts(assignment: Assign) -> list[Assign]:
    before: list[Assign] = []

    def shortened(expr: Expr) -> tuple[Expr, int]:
        if type(expr) is not Op:
            return expr, _width(expr)
        args, widths = zip(*map(shortened, expr.args), strict=True)
        expr, width = replace(expr, args=args), len(expr.name) + 2 + sum(widths)
        if width < _WIDEST or expr.name not in ARITHMETIC or _has_array(expr):
            return expr, width
        before.append(Assign(temporary("PART", expr.type), expr, assignment.position))
        return before[-1].target, 0

    value, _ = shortened(assignment.value)
    return [*before, replace(assignment, value=value)]


def _width(expr: Expr) -> int:
    own = len(expr.symbol.name) + 2 if type(expr) is Ref else 8
    return own + sum(map(_width, operands(expr)))


def _has_array(expr: Expr) -> bool:
    return any(
        type(part) is Range or (type(part) is Ref and part.symbol.shape and not part.subscripts)
        for part in subexpressions(expr)
    )
