"""The precision that a head's derivatives pass through, and whether it can be raised."""

from collections.abc import Iterator

from odyssey.analysis.differentiable import differentiable_operands
from odyssey.driver import linearize_head
from odyssey.ir import Const, Expr, Role, Statement
from odyssey.ir.traverse import calls, subexpressions, walk
from odyssey.native.builder import Builder
from odyssey.rules.linalg.stubs import is_library


def _singles(statement: Statement) -> Iterator[Expr]:
    for expr in subexpressions(statement):
        if expr.type.is_differentiable and expr.type.kind == 4 and type(expr) is not Const:
            yield expr


def is_single(builder: Builder) -> bool:
    """Whether a value with a derivative is ever in single precision."""
    program, request = builder.sources.program, builder.request
    if not any(any(_singles(s)) for routine in program.values() for s in walk(routine.body)):
        return False
    derived = linearize_head(program, request).derivation
    location = derived.analyses.storage.location
    for variant in (task.variant for task in derived.tasks.values()):
        for statement in (*variant.assigned, *variant.calls):
            operands = (ref for e in _singles(statement) for ref in differentiable_operands(e))
            if any(location(ref.symbol) in variant.active for ref in operands):
                return True
    return False


def absent_routines(builder: Builder) -> list[str]:
    """The routines without source that take reals, whose precision therefore cannot be raised."""
    program = builder.sources.program
    return sorted(
        {
            call.callee.name
            for routine in program.values()
            for call in calls(routine.body)
            if (call.callee_name not in program or is_library(program[call.callee_name], program))
            and call.callee.role is Role.PROCEDURE
            and call.callee not in routine.dummies
            and any(actual.type.is_differentiable for actual in call.actuals)
        }
    )
