"""The precision that a head's derivatives pass through, and whether it can be raised."""

from collections.abc import Iterator

from odyssey.analysis.activity import differentiable_operands
from odyssey.ir import Const, Expr, Role, Statement
from odyssey.ir.traverse import calls, subexpressions, walk
from odyssey.native.project import Project
from odyssey.pipeline import study


def _singles(statement: Statement) -> Iterator[Expr]:
    for expr in subexpressions(statement):
        if expr.type.is_differentiable and expr.type.kind == 4 and type(expr) is not Const:
            yield expr


def is_single(project: Project) -> bool:
    """Whether a value with a derivative is ever in single precision."""
    program, request = project.sources.program, project.request
    if not any(any(_singles(s)) for routine in program.values() for s in walk(routine.body)):
        return False
    studied = study(program, request)
    location = studied.sections.effects.storage.location
    for variant in studied.activity.variants():
        for statement in (*variant.useful, *variant.callees):
            operands = (ref for e in _singles(statement) for ref in differentiable_operands(e))
            if any(location(ref.symbol) in variant.active for ref in operands):
                return True
    return False


def absent_routines(project: Project) -> list[str]:
    """Those that come from a library, which expects its arguments as they are."""
    program = project.sources.program
    return sorted(
        {
            call.callee.name
            for routine in program.values()
            for call in calls(routine.body)
            if call.callee.name not in program
            and call.callee.role is Role.PROCEDURE
            and call.callee not in routine.dummies
            and any(actual.type.is_differentiable for actual in call.actuals)
        }
    )
