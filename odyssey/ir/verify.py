"""The invariants that every pass may assume and must keep."""

import os
from collections.abc import Iterable

from odyssey.ir.expressions import Expr, Op, Ref, Role
from odyssey.ir.operations import BINARY, OF_ONE_ARGUMENT, OPERATIONS
from odyssey.ir.statements import Assign, Block, Body, Do, Exit, If, Routine, Statement, Tag
from odyssey.ir.traverse import bodies, subexpressions
from odyssey.ir.types import Base


class InvalidIR(AssertionError):
    """A fault of Odyssey's, not of the user's program."""


def verify_after(step: str, routines: Iterable[Routine]) -> None:
    """Only where ODYSSEY_VERIFY is set, as it is in the tests."""
    for routine in routines if os.environ.get("ODYSSEY_VERIFY") else ():
        try:
            verify(routine)
        except InvalidIR as fault:
            raise InvalidIR(f"after the pass {step!r}: {fault}") from None


def verify(routine: Routine) -> None:
    seen: set[Statement] = set()

    def visit(body: Body, open_blocks: frozenset[Tag]) -> None:
        for statement in body:
            fault = _statement_fault(statement, open_blocks)
            if statement in seen:
                fault = "a statement stands in two places"
            seen.add(statement)
            for expr in subexpressions(statement):
                fault = fault or _expression_fault(expr)
            if fault:
                raise InvalidIR(f"{statement.position}: in {routine.name}: {fault}")
            inside = open_blocks | {statement.tag} if type(statement) is Block else open_blocks
            for inner in bodies(statement):
                visit(inner, inside)

    visit(routine.body, frozenset())


def _statement_fault(statement: Statement, open_blocks: frozenset[Tag]) -> str | None:
    match statement:
        case Exit(tag) if tag not in open_blocks:
            return "an exit is outside its block"
        case Block(tag) if tag in open_blocks:
            return "a block is inside itself"
        case If(condition) if condition.type.base is not Base.LOGICAL:
            return "a condition is not logical"
        case Do(counter) if counter.type.base is not Base.INTEGER or counter.subscripts:
            return "a loop's counter is not an integer variable"
        case Assign(target) if target.symbol.role not in (Role.VARIABLE, Role.VIEW):
            return f"{target.symbol.name} is not a variable"
    return None


def _expression_fault(expr: Expr) -> str | None:
    match expr:
        case Op(name) if name not in OPERATIONS:
            return f"{name} is not an operation"
        case Op(name, args) if len(args) != (2 if name in BINARY else 1) and (
            name in BINARY or name in OF_ONE_ARGUMENT
        ):
            return f"{name} has {len(args)} operands"
        case Ref(symbol, subscripts) if subscripts and len(subscripts) != len(symbol.shape):
            return f"{symbol.name} has the wrong number of subscripts"
        case Ref(symbol, subscripts) if any(s.type.base is not Base.INTEGER for s in subscripts):
            return f"a subscript of {symbol.name} is not an integer"
    return None
