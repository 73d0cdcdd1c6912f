"""Procedure arguments: a clone for each binding, which calls the actual procedure by name."""

from dataclasses import replace

from odyssey.analysis.callgraph import is_external
from odyssey.diagnostics import Position, SourceError
from odyssey.frontend.resolve.intrinsics import apply_intrinsic
from odyssey.ir import (
    Apply,
    Assign,
    Call,
    Expr,
    GlobalName,
    Program,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.edit import edit, edit_calls, redirected, without_dummies
from odyssey.ir.traverse import rewrite
from odyssey.normalise.cloning import Clones


def resolve_procedures(program: Program, head: GlobalName, taken: set[str]) -> Program:
    """What the head reaches. Only procedures that are the head's own arguments stay dummies."""
    clones = Clones(program, taken)

    def specialised(routine: Routine, call: Call) -> Call:
        callee = None if call.callee in routine.dummies else program.get(call.callee_name)
        if callee is None:
            return call
        bound = {
            index: actual.symbol
            for index, (dummy, actual) in enumerate(zip(callee.dummies, call.args, strict=False))
            if type(actual) is Ref and is_external(routine, actual) and dummy.role is Role.PROCEDURE
        }
        if not bound:
            return call
        context = tuple((index, actual.name, actual.role) for index, actual in bound.items())
        return redirected(call, clones.name(callee, context, lambda: _bind(callee, bound)), bound)

    return clones.descend(
        head, lambda routine: edit_calls(routine, lambda c: specialised(routine, c))
    )


def _bind(routine: Routine, bound: dict[int, Symbol]) -> Routine:
    # The result's type is the one that this routine declares: the caller need not know it.
    actuals = {
        routine.dummies[index]: replace(routine.dummies[index], name=actual.name, role=actual.role)
        for index, actual in bound.items()
    }

    def in_statement(statement: Statement) -> list[Statement]:
        def in_expression(expr: Expr) -> Expr:
            match expr:
                case Ref(symbol) if symbol in actuals:
                    return Ref(actuals[symbol])
                case Apply(function, args) if function in actuals:
                    if actuals[function].role is Role.INTRINSIC:
                        return _intrinsic(actuals[function], args, statement.position)
                    return Apply(actuals[function], args)
            return expr

        new = rewrite(statement, in_expression)
        if type(new) is not Call or new.callee not in actuals:
            return [new]
        actual = actuals[new.callee]
        if actual.role is Role.INTRINSIC and new.result:
            return [Assign(new.result, _intrinsic(actual, new.args, new.position), new.position)]
        return [replace(new, callee=actual)]

    return without_dummies(edit(routine, in_statement), bound)


def _intrinsic(function: Symbol, args: tuple[Expr, ...], position: Position) -> Expr:
    try:
        return apply_intrinsic(function.name, args)
    except SourceError as error:
        found = error.diagnostic
        raise SourceError(found.code, found.message, position, found.advice) from None
