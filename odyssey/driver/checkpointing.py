"""Where a request's checkpoints go."""

from collections.abc import Callable, Collection, Mapping

from odyssey.analysis.selection import Selection
from odyssey.derive.checkpoint.choice import replayable, run_once, worthwhile
from odyssey.derive.checkpoint.extents import with_arrays, with_extents
from odyssey.derive.checkpoint.outline import outline
from odyssey.derive.checkpoint.sites import CheckpointSite, marked, site_of
from odyssey.derive.derivation import Derivation
from odyssey.derive.head import declaring_all_common
from odyssey.derive.modes.cotangent import cotangent
from odyssey.diagnostics import Diagnostic
from odyssey.driver.request import Request
from odyssey.frontend import read_expression
from odyssey.ir import Expr, GlobalName, Program, Symbol
from odyssey.ir.traverse import walk


def marked_routines(normalised: Program, request: Request) -> set[GlobalName]:
    """Those with a checkpoint of the user's in them or on a call. Inlining would lose it."""
    if not _applies(request):
        return set()
    sites = marked(normalised, request.checkpoints, read_expression)
    return {*_hosts(normalised, sites), *(site.callee for site in sites)}


def _applies(request: Request) -> bool:
    return request.mode == "cotangent" and not request.split


def with_checkpoints(
    normalised: Program,
    ready: Program,
    name: GlobalName,
    request: Request,
    sizes: Mapping[Symbol, Expr],
    plain: Callable[[], Derivation],
) -> tuple[Program, list[Diagnostic]]:
    """`ready` with its loops outlined. Options name what `prepared` has, before any inlining."""
    if not _applies(request):
        return ready, []
    sites, warnings = marked(normalised, request.checkpoints, read_expression), list[Diagnostic]()

    hosts = sized = _hosts(ready, sites)
    if request.memory:
        derived = plain()
        costs = cotangent(derived, request.head, request.without).costs
        chosen = worthwhile(derived.sections.effects, derived.head.routine.name, costs)
        # A copy of all the rest of a work array is too dear to take unasked inside a loop.
        once, hosts = run_once(derived.sections.effects), _hosts(ready, chosen | sites)
        sized = [host for host in hosts if host in once or host in sized]
    ready = with_extents(with_arrays(ready, name, hosts), name, sized, sizes)
    if request.memory:
        chosen, warnings = replayable(ready, chosen, sizes)
        sites = chosen | sites
    if not sites:
        return ready, warnings
    outlined = outline(ready, sites, request.memory, sizes)
    # Outlining may add private COMMON, whose shadows the head has to clear.
    head = Selection(name, (), (), ())
    return declaring_all_common(outlined, head)[0], warnings


def _hosts(program: Program, sites: Collection[CheckpointSite]) -> list[GlobalName]:
    routines = program.values() if sites else ()
    return [r.name for r in routines if any(site_of(r, s) in sites for s in walk(r.body))]
