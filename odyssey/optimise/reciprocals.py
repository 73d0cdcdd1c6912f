"""In derivative arithmetic, multiply by a reciprocal where that saves divisions.

Sharing then names one that is repeated, and the compiler moves an invariant one out of its loop.
"""

import operator
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from odyssey.analysis.accesses import mentioned
from odyssey.analysis.locals import Locals
from odyssey.analysis.storage import Location
from odyssey.ir import Assign, Base, Body, Do, Expr, Loop, Op, Routine, Statement, build
from odyssey.ir.traverse import map_bodies, walk

_ARITHMETIC = ("+", "-", "*", "/", "neg", "paren")


def use_reciprocals(routine: Routine) -> Routine:
    if not any(type(s) is Assign and s.target.symbol.is_derivative for s in walk(routine.body)):
        return routine
    variables = Locals(routine)

    def visit(body: Body, varying: set[Location] | None) -> Body:
        """`varying` is what the nearest loop changes."""

        def is_invariant(expr: Expr) -> bool:
            used = map(variables.location, mentioned([expr]))
            return varying is not None and varying.isdisjoint(used)

        def inside(statement: Statement) -> Statement:
            is_loop = type(statement) in (Do, Loop)
            changing = variables.written([statement]) if is_loop else varying
            return map_bodies(statement, lambda inner: visit(inner, changing))

        assigns = [statement for statement in body if type(statement) is Assign]
        linear = {assign: None for assign in assigns if assign.target.symbol.is_derivative}
        # What the program computes anyway is left in a form that can be shared with it.
        quotients = _quotients(a.value for a in linear)
        others = (a.value for a in assigns if quotients and a not in linear)
        given = _quotients(others, everywhere=True)
        own = [q for q in quotients if q not in given]
        inverses = [q for q in given if build.is_number(q.args[0], 1)]
        uses = Counter(build.bare(q.args[1]) for q in own + inverses)
        chosen = {
            quotient
            for quotient in own
            if not is_invariant(quotient)
            and (uses[build.bare(quotient.args[1])] > 1 or is_invariant(quotient.args[1]))
        }
        return tuple(
            _multiplied(s, chosen, given) if chosen and s in linear else inside(s) for s in body
        )

    return replace(routine, body=visit(routine.body, None))


def _quotients(exprs: Iterable[Expr], everywhere: bool = False) -> dict[Op, None]:
    """The real quotients among their terms and factors, or in function arguments too."""
    found: dict[Op, None] = {}
    seen: set[int] = set()
    stack = list(exprs)
    while stack:
        expr = stack.pop()
        if type(expr) is Op and id(expr) not in seen and (everywhere or expr.name in _ARITHMETIC):
            seen.add(id(expr))
            stack += expr.args[:1] if expr.name == "/" and not everywhere else expr.args
            if expr.name == "/" and expr.type.base is Base.REAL:
                found[expr] = None
    return found


def _multiplied(assign: Statement, chosen: Collection[Op], given: Collection[Op]) -> Assign:
    assert type(assign) is Assign
    done: dict[int, Expr] = {}

    def change(expr: Expr) -> Expr:
        if type(expr) is not Op or expr.name not in _ARITHMETIC or expr in given:
            return expr
        if id(expr) not in done:
            done[id(expr)] = rebuilt(expr)
        return done[id(expr)]

    def rebuilt(op: Op) -> Expr:
        args = (change(op.args[0]), op.args[1]) if op.name == "/" else (*map(change, op.args),)
        if op in chosen:
            inverse = Op("/", (build.number(1, op.type), args[1]), op.type)
            return inverse if build.is_number(args[0], 1) else Op("*", (args[0], inverse), op.type)
        return op if all(map(operator.is_, args, op.args)) else Op(op.name, args, op.type)

    value = change(assign.value)
    return assign if value is assign.value else replace(assign, value=value)
