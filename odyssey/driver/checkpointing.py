"""Where a request's checkpoints go."""

from collections.abc import Collection, Mapping

from odyssey.analysis.callgraph import reached_from, repeated
from odyssey.analysis.selection import Selection
from odyssey.derive.checkpoint.choice import replayable, worthwhile
from odyssey.derive.checkpoint.extents import unchecked_snapshots, with_arrays, with_extents
from odyssey.derive.checkpoint.heavy_loops import heavy_loops
from odyssey.derive.checkpoint.outline import is_limit, outline
from odyssey.derive.checkpoint.sites import Allowance, CheckpointSite, marked, site_of
from odyssey.derive.repetition import is_run_again
from odyssey.derive.threads.replays import long_regions
from odyssey.diagnostics import SourceError
from odyssey.driver.preparation import Preparation
from odyssey.driver.request import Request
from odyssey.driver.reversals import tape_costs_of
from odyssey.driver.schedule import Derivation, Derived, derivation
from odyssey.frontend import read_expression
from odyssey.ir import GlobalName, Program
from odyssey.ir.build import ZERO
from odyssey.ir.threads import teams
from odyssey.ir.traverse import walk
from odyssey.normalise.head_common import declaring_all_common


def has_checkpoints(request: Request) -> bool:
    return request.mode == "cotangent" and (request.owns_tape or not request.split)


def find_marks(state: Preparation) -> Program:
    """Before inlining, which would lose a mark in a routine or on a call of it."""
    state.checkpoints = marked(state.program, state.request.checkpoints, read_expression)
    callees = (site.callee for site in state.checkpoints)
    state.staying |= {*_hosts(state.program, state.checkpoints), *callees}
    return state.program


def with_checkpoints(state: Preparation) -> Program:
    """With the marked loops outlined, and under --memory those that are worth it too."""
    program, sites, memory = state.program, state.checkpoints, state.request.memory
    hosts = sized = _hosts(program, sites)
    limits = [name for name, routine in program.items() if is_limit(routine)]
    barred = _sites_reached(state, limits)
    for site in filter(barred.__contains__, sites):
        message = "this is inside a fixed-point loop, whose one step is taped whole"
        raise SourceError("not-replayable", message, site.position, "Leave this checkpoint out.")
    if memory:
        effects = state.analyses.effects
        chosen = worthwhile(effects, state.head, tape_costs_of(derivation(state)))
        barred |= _sites_reached(state, [team.name for team in teams(program)])
        chosen = {site: allowance for site, allowance in chosen.items() if site not in barred}
        # A copy of all the rest of a work array is too dear to take unasked inside a loop.
        often, hosts = repeated(effects.graph, program), _hosts(program, chosen | sites)
        sized = [host for host in hosts if host not in often or host in sized]
    program = with_extents(with_arrays(program, state.head, hosts), state.head, sized, state.sizes)
    if memory:
        chosen, warnings = replayable(program, chosen, state.sizes)
        sites = chosen | sites
        state.report([*warnings, *long_regions(effects)])
    if not sites:
        return program
    state.report(unchecked_snapshots(state.analyses.after(program), state.head, sites, state.sizes))
    return _outlined(program, sites, state)


def with_heavy_loops(state: Preparation, derived: Derivation, units: Derived) -> Program | None:
    """With the loops outlined whose tape, in this derivation, costs more than their replay."""
    program, effects, sizes = state.program, state.analyses.effects, state.sizes
    if any(map(is_run_again, program)):
        return None
    variants = {name: task.variant for name, task in derived.tasks.items()}
    costs = dict(units.costs)
    heavy = heavy_loops(effects, variants, lambda name: derived.jobs.open(costs[name]))
    if not (sites := dict.fromkeys(heavy, Allowance(ZERO, 1))):
        return None
    hosts, often = _hosts(program, sites), repeated(effects.graph, program)
    sized = [host for host in hosts if host not in often]
    program = with_extents(with_arrays(program, state.head, hosts), state.head, sized, sizes)
    unchecked = unchecked_snapshots(state.analyses.after(program), state.head, sites, sizes)
    doubted = {found.position for found in unchecked}
    sites, _ = replayable(program, {s: sites[s] for s in sites if s.position not in doubted}, sizes)
    return _outlined(program, sites, state) if sites else None


def _outlined(
    program: Program, sites: Mapping[CheckpointSite, Allowance], state: Preparation
) -> Program:
    """Outlining may add private COMMON, whose shadows the head has to clear."""
    outlined = outline(state.analyses.after(program), sites, state.request.memory, state.sizes)
    return declaring_all_common(outlined, Selection(state.head, (), (), ()))[0]


def _sites_reached(state: Preparation, roots: list[GlobalName]) -> set[CheckpointSite | None]:
    names = filter(state.program.__contains__, reached_from(state.analyses.graph, roots))
    routines = (state.program[name] for name in names)
    return {site_of(routine, s) for routine in routines for s in walk(routine.body)}


def _hosts(program: Program, sites: Collection[CheckpointSite]) -> list[GlobalName]:
    routines = program.values() if sites else ()
    return [r.name for r in routines if any(site_of(r, s) in sites for s in walk(r.body))]
