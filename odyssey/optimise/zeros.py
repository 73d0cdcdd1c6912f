"""Follow the derivatives that are known to be zero, and drop the terms that they cancel."""

import operator
from dataclasses import replace
from typing import TypeGuard

from odyssey.analysis import dataflow
from odyssey.analysis.accesses import accesses
from odyssey.analysis.bitsets import Numbering
from odyssey.analysis.locals import Locals, changed_by
from odyssey.ir import Assign, Body, Do, Expr, Op, Ref, Routine, Statement, Symbol, build
from odyssey.ir.arrays import assigns_element, is_scalar
from odyssey.ir.traverse import map_bodies, walk

_ARITHMETIC = {"+": build.add, "-": build.sub, "*": build.mul}
_ZERO_WITH_FIRST = ("/", "neg", "paren", "convert", "masked", "CONJG", "AIMAG")


def propagate_zeros(routine: Routine) -> Routine:
    zeros = _Zeros(routine)
    if not any(map(zeros.sets_zero, walk(routine.body))):
        return routine
    dataflow.forward(routine.body, 0, zeros.step, operator.and_)
    return replace(routine, body=zeros.rewritten(routine.body))


class _Zeros:
    def __init__(self, routine: Routine) -> None:
        self.variables, self.numbering = Locals(routine), Numbering[Symbol]()
        # Before a statement, the zeros among its own variables; before a loop's first, all of them.
        self.before: dict[Statement, list[Symbol]] = {}
        self.firsts = {s.body[0]: 0 for s in walk(routine.body) if type(s) is Do and s.body}
        self.reductions: dict[Statement, tuple[list[Symbol], Expr]] = {}

    def step(self, statement: Statement, zeros: int) -> int:
        found = accesses(statement)
        self.before[statement] = self.numbering.among(zeros, found.uses + found.kills)
        if statement in self.firsts:
            self.firsts[statement] = zeros
        if self.sets_zero(statement):
            return zeros | self.numbering.bit(statement.target.symbol)
        return zeros & ~self.numbering.bits(self.numbering.among(zeros, changed_by(statement)))

    def sets_zero(self, statement: Statement) -> TypeGuard[Assign]:
        return (
            type(statement) is Assign
            and self.is_followed(statement.target)
            and build.is_number(self.value(statement), 0)
        )

    def is_followed(self, ref: Ref) -> bool:
        return (
            ref.symbol.is_temporary
            and is_scalar(ref)
            and ref.type.is_differentiable
            and ref.symbol not in self.variables.static
        )

    def value(self, assign: Assign) -> Expr:
        """The user's statements are left alone: zero times a NaN is not zero."""
        zeros = self.before.get(assign)
        if not zeros or assign.target.symbol.is_user_variable or not assigns_element(assign):
            return assign.value
        if assign not in self.reductions or self.reductions[assign][0] != zeros:
            self.reductions[assign] = zeros, self.reduced(assign.value, zeros, {})
        return self.reductions[assign][1]

    def reduced(self, expr: Expr, zeros: list[Symbol], done: dict[int, Expr]) -> Expr:
        if type(expr) is Ref and expr.symbol in zeros:
            return build.number(0, expr.type)
        if type(expr) is not Op:
            return expr
        if id(expr) not in done:
            done[id(expr)] = _cancelled(expr, [self.reduced(a, zeros, done) for a in expr.args])
        return done[id(expr)]

    def rewritten(self, body: Body) -> Body:
        result: list[Statement] = []
        for statement in body:
            zeros = self.before.get(statement, ())
            if type(statement) is Assign:
                value = self.value(statement)
                if value is not statement.value:
                    statement = Assign(statement.target, value, statement.position)
                if statement.target.symbol in zeros and build.is_number(value, 0):
                    continue
            elif type(statement) is Do and statement.body:
                result += self.loop(statement)
                continue
            result.append(map_bodies(statement, self.rewritten))
        return tuple(result)

    def loop(self, loop: Do) -> list[Statement]:
        """Zero at the start of an iteration, not at the end of the last, which would chain them."""
        body = self.rewritten(loop.body)
        changed = dict.fromkeys(s for statement in walk(body) for s in changed_by(statement))
        zeros = self.numbering.among(self.firsts[loop.body[0]], changed)
        reset = [*filter(self.variables.is_local, zeros)]

        def zero(symbol: Symbol) -> Assign:
            return Assign(Ref(symbol), build.number(0, symbol.type), loop.position)

        return [replace(loop, body=(*map(zero, reset), *body)), *map(zero, reset)]


def _cancelled(op: Op, args: list[Expr]) -> Expr:
    """The operation on new operands, some of which may have become zero."""
    if all(map(operator.is_, args, op.args)):
        return op
    is_zero = [build.is_number(arg, 0) for arg in args]
    if op.name in _ARITHMETIC and any(is_zero):
        return _ARITHMETIC[op.name](*args)
    if op.name == "guarded" and any(is_zero):
        return build.number(0, op.type)
    if is_zero[0] and (op.name in _ZERO_WITH_FIRST or (op.name == "MERGE" and is_zero[1])):
        return build.number(0, op.type)
    if op.name == "MERGE":
        return Op(op.name, tuple(args), op.type)
    # Elsewhere a zero stays in its variable: compilers reject 1/0.0 and LOG(0.0).
    kept = (old if zero else new for old, new, zero in zip(op.args, args, is_zero, strict=True))
    return Op(op.name, tuple(kept), op.type)
