"""ATOMIC, with the expression worked out beforehand, so that only the update is exclusive."""

from dataclasses import replace

from odyssey.diagnostics import Position
from odyssey.frontend.lower.actions import Draft
from odyssey.ir import Assign, Const, Expr, Op, Symbol
from odyssey.ir.build import temporary
from odyssey.ir.expressions import plane_of
from odyssey.ir.threads import atomic
from odyssey.ir.traverse import map_operands, references


def atomically(statements: Draft, is_update: bool, at: Position) -> Draft:
    """The statements are the construct's assignments, each after what it has hoisted."""
    assigns = [s for s in statements if type(s) is Assign and not _is_hoisted(s.target.symbol)]
    before = [statement for statement in statements if statement not in assigns]
    if not assigns:  # a function has set the variable itself
        return [*atomic(tuple(before), at)]

    def apart(expr: Expr) -> Expr:
        if assigns[0].target in references(expr):
            return map_operands(expr, apart) if type(expr) is Op else expr
        if type(expr) is Const:
            return expr
        before.append(Assign(part := temporary("PART", expr.type), expr, at))
        return part

    if is_update:
        assigns = [replace(assigns[0], value=apart(assigns[0].value))]
    return [*before, *atomic(tuple(assigns), at)]


def _is_hoisted(symbol: Symbol) -> bool:
    return symbol.is_temporary and not plane_of(symbol)
