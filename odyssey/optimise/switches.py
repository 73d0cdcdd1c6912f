"""Take the branch out of a factor that is 1 or else 0 or -1, so that its loop vectorises.

gfortran makes a branch of `MERGE(1D0, 0D0, C)*X`, but not of `ON = MERGE(1, 0, C)` and then `ON*X`.
"""

from dataclasses import replace

from odyssey.ir import INTEGER, Assign, Base, Body, Const, Do, Expr, Op, Statement, Type
from odyssey.ir.build import ONE, convert, select, temporary
from odyssey.ir.traverse import map_bodies, map_operands, transform


def without_branches(body: Body) -> Body:
    """In the loops that have nothing else to branch on."""

    def visit(loop: Statement) -> Body:
        if type(loop) is not Do or any(type(inner) is not Assign for inner in loop.body):
            return (loop,)
        return (map_bodies(loop, lambda inner: transform(inner, _switched)),)

    return transform(body, visit)


def _switched(assign: Statement) -> Body:
    assert type(assign) is Assign
    switches: dict[Expr, Assign] = {}
    at = assign.position.uncommented

    def change(expr: Expr) -> Expr:
        match expr:
            case Op("MERGE", (Const(1), Const(0 | -1) as other, test), Type(Base.REAL)):
                value = select(test, ONE, convert(other, INTEGER))
                switch = switches.setdefault(value, Assign(temporary("ON", INTEGER), value, at))
                return Op("convert", (switch.target,), expr.type)
            case Op(name) if name != "MERGE":  # which may guard its operands
                return map_operands(expr, change)
        return expr

    value = change(assign.value)
    return (*switches.values(), replace(assign, value=value)) if switches else (assign,)
