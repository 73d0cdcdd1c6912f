"""Where a request's checkpoints go."""

from collections.abc import Callable, Mapping

from odyssey.analysis.selection import Selection
from odyssey.derive.checkpoint.choice import replayable, worthwhile
from odyssey.derive.checkpoint.outline import outline
from odyssey.derive.checkpoint.sites import marked
from odyssey.derive.cotangent import cotangent
from odyssey.derive.derivation import Derivation
from odyssey.derive.head import declaring_all_common
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Expr, Program, Symbol
from odyssey.pipeline.request import Request
from odyssey.reader import read_expression


def with_checkpoints(
    prepared: Program,
    ready: Program,
    request: Request,
    sizes: Mapping[Symbol, Expr],
    plain: Callable[[], Derivation],
) -> tuple[Program, list[Diagnostic]]:
    """`ready` with its loops outlined. Options name what `prepared` has, before any inlining."""
    if request.mode != "cotangent" or request.split:
        return ready, []
    sites, warnings = marked(prepared, request.checkpoints, read_expression), list[Diagnostic]()
    if request.memory:
        derived = plain()
        costs = cotangent(derived, request.head, request.without).costs
        chosen = worthwhile(derived.sections.effects, derived.head.routine.name, costs)
        chosen, warnings = replayable(ready, chosen, sizes)
        sites = chosen | sites
    if not sites:
        return ready, warnings
    outlined = outline(ready, sites, request.memory, sizes)
    # Outlining may add private COMMON, whose shadows the head has to clear.
    head = Selection(request.head.upper(), (), (), ())
    return declaring_all_common(outlined, head)[0], warnings
