"""A program on its way to being differentiated, and the steps that do more than rewrite it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, partial

from odyssey.activity.covers import covered_arrays
from odyssey.activity.detours import Traffic, follow_detours
from odyssey.activity.detours.steps import Steps
from odyssey.analysis.callgraph import reaching
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection
from odyssey.derive.checkpoint.sites import Allowance, CheckpointSite
from odyssey.derive.fixed_point.findings import unsteady_loops
from odyssey.derive.fixed_point.split import marked_loops, with_limits
from odyssey.derive.solvers.rule import with_rules
from odyssey.derive.solvers.systems import marked_systems
from odyssey.derive.threads.outline import (
    declaring_threadprivate,
    with_locked_allocation,
    with_teams,
)
from odyssey.derive.threads.races import plain_races
from odyssey.derive.threads.synchronise import synchronised
from odyssey.diagnostics import Diagnostic, UsageError
from odyssey.driver.findings import Findings, with_chains
from odyssey.driver.request import Request
from odyssey.driver.size_option import given_sizes, with_sized_common
from odyssey.ir import BlockData, Expr, GlobalName, Program, Symbol
from odyssey.ir.expressions import plane_of
from odyssey.ir.storage_layout import layout
from odyssey.ir.threads import uses_openmp
from odyssey.ir.traverse import directives_in
from odyssey.jobs.surveys import surveyed
from odyssey.normalise.aliasing.diagnose import aliased_arguments
from odyssey.normalise.aliasing.separate import separate_arguments
from odyssey.normalise.cloning import names_in, privatise
from odyssey.normalise.collapsed_arrays import find_collapsed
from odyssey.normalise.conformance import mismatches
from odyssey.normalise.file_stores import trace_files
from odyssey.normalise.fresh import starting_afresh, twin_data
from odyssey.normalise.head_common import declaring_all_common
from odyssey.normalise.lifetimes import lasting_state, uninitialised, unshared_state
from odyssey.normalise.lifting import lifted
from odyssey.normalise.mpi.refusals import Refusal
from odyssey.normalise.mpi.sites import with_stubs
from odyssey.normalise.mpi.wiring import wired
from odyssey.normalise.needless_saves import without_needless_saves
from odyssey.normalise.overruns import find_overruns
from odyssey.normalise.padding import padding_matters
from odyssey.normalise.saved import changing_state, move_state, refuse_split_state
from odyssey.normalise.side_effects import side_effects
from odyssey.normalise.specialise import specialise
from odyssey.normalise.unused_common import without_unused_common
from odyssey.normalise.widening import repaired

_WORTH_A_CORE = 1000  # statements


@dataclass
class Preparation:
    request: Request
    original: Program  # the user's own routines
    selection: Selection
    sizes: dict[Symbol, Expr]  # of the head's arguments
    analyses: Analyses  # of the program as it is by now
    taken: set[str]  # the global names
    findings: Findings = field(default_factory=Findings)
    block_data: tuple[BlockData, ...] = ()  # the first values of private COMMON blocks
    scratch: set[Symbol] = field(default_factory=set)  # SAVE variables that are set before use
    checkpoints: dict[CheckpointSite, Allowance] = field(default_factory=dict)  # the user's
    staying: set[GlobalName] = field(default_factory=set)  # routines that must not be inlined
    faithful: Program = field(default_factory=dict)  # rewritten, but as good as the user's own
    depth: int = 0  # how many times the program has become its own tangent
    refusals: dict[int, list[Refusal]] = field(default_factory=dict)  # of MPI calls, by wire

    @property
    def program(self) -> Program:
        return self.analyses.program

    @property
    def head(self) -> GlobalName:
        return self.selection.head

    def report(self, found: Iterable[Diagnostic]) -> None:
        """Raises SourceError for the errors among them."""
        self.findings.add(with_chains(found, self.analyses, self.head))

    def report_later(self, find: Callable[[Analyses], Iterable[Diagnostic]]) -> None:
        """For warnings that no pass waits for. They are about the program as it is now."""
        analyses, head = self.analyses, self.head
        self.findings.defer(lambda: with_chains(find(analyses), analyses, head))


def preparation(program: Program, selection: Selection, request: Request) -> Preparation:
    sizes = given_sizes(program, program[selection.head], request.sizes)
    return Preparation(request, program, selection, sizes, Analyses(program), names_in(program))


def with_threads(state: Preparation) -> Program:
    if not uses_openmp(state.program):
        return state.program
    teams = with_locked_allocation(with_teams(state.analyses.effects, state.sizes))
    program = synchronised(Analyses(teams), state.head)
    state.report(plain_races(program))
    changed = {name for name, r in state.program.items() if r is not state.original.get(name)}
    state.original = state.original | {n: r for n, r in program.items() if n not in changed}
    return program


def with_used_declarations(state: Preparation) -> Program:
    """The user's routines as later passes see them. One that stays so needs no private copy."""
    sized = with_sized_common(state.program, state.head, state.request.sizes)
    used = without_unused_common(sized, state.head, state.selection.named)
    state.original = without_needless_saves(used)
    return state.original


def with_mpi_stubs(state: Preparation) -> Program:
    """A call of a stub is the call that the user wrote, so it makes no routine a private copy."""
    program = with_stubs(state.program, state.head, state.taken)
    same = (name for name in program if state.program.get(name) is state.original.get(name))
    state.original = state.original | {name: program[name] for name in same}
    return program


def with_wires(state: Preparation) -> Program:
    program, state.refusals = wired(state.analyses, state.selection, state.taken)
    return program


def with_lifted_variables(state: Preparation) -> Program:
    """The outer routine passes the derivatives of planes, though they are not selected."""
    program, selection = lifted(state.program, state.head), state.selection
    planes = (d for d in program[state.head].dummies if plane_of(d) and d.type.is_differentiable)
    state.selection = replace(selection, named=(*selection.named, *planes))
    return program


def with_checks(state: Preparation) -> Program:
    state.report(mismatches(state.analyses.effects))
    state.report_later(lambda analyses: padding_matters(analyses.program))
    routines = (*state.original.values(), *(r for r in state.program.values() if r.copy_of))
    dummies = frozenset(dummy for routine in routines for dummy in routine.dummies)
    state.report_later(lambda analyses: uninitialised(analyses.effects, dummies))
    return state.program


def with_explicit_sharing(state: Preparation) -> Program:
    """Overruns come first, as a saved variable has no neighbours until it moves to COMMON."""
    marks, excesses, trusted = surveyed(find_collapsed, state.analyses, state.head)
    marked = {name: replace(state.program[name], collapsed=own) for name, own in marks.items()}
    # A mark changes nothing that a routine does, so it needs no private copy.
    unchanged = [name for name in marked if state.program[name] is state.original.get(name)]
    state.original = state.original | {name: marked[name] for name in unchanged}
    analyses = state.analyses = state.analyses.after(state.program | marked)
    saved = changing_state(analyses.effects, state.original)
    refuse_split_state(state.program, state.original, saved)
    repairs, overruns = surveyed(find_overruns, analyses, state.selection.wrt, excesses)
    lasting = lasting_state(analyses, state.head, saved)
    shared = {symbol for host in set(saved.values()) for symbol in layout(host)}
    state.scratch = {s for s in saved if s not in lasting and s not in shared}
    unshared = [] if state.request.fresh else unshared_state(state.head, lasting)
    state.report([*unshared, *overruns, *trusted, *aliased_arguments(analyses)])
    stateless, state.block_data = move_state(repaired(state.program, repairs), saved)
    return stateless


def with_side_effects_reported(state: Preparation) -> Program:
    """Once saved variables are in COMMON, where callers see them."""
    state.report_later(side_effects)
    return state.program


def with_cases(state: Preparation) -> Program:
    """A routine that an option or a directive marks has none, nor have its callers."""
    request, program = state.request, state.program
    options = (*request.passive, *request.linear_solve, *request.fixed_point, *request.checkpoints)
    named = {text.partition(":")[0].strip().upper() for text in options}
    hosts = (
        name
        for name, routine in program.items()
        if routine.source_name in named or any(directives_in(routine))
    )
    cased = specialise(state.analyses, reaching(state.analyses.graph, hosts))
    for name, routine in cased.items():
        source = name if name in program or isinstance(name, str) else name.base
        if program[source] is state.original.get(source):
            state.faithful[name] = routine
    return cased


def with_separate_arguments(state: Preparation) -> Program:
    may_test = "apart" not in state.request.without
    return separate_arguments(state.analyses, state.head, state.taken, may_test)


def with_all_common(state: Preparation) -> Program:
    program, state.selection = declaring_all_common(state.program, state.selection)
    return declaring_threadprivate(program, state.head)


def with_fresh_start(state: Preparation) -> Program:
    program = starting_afresh(state.program, state.head, state.scratch, state.taken)
    state.block_data += twin_data(program[state.head], state.block_data)
    return program


def with_file_stores(state: Preparation) -> Program:
    """Derivatives are traced through the files that carry them. Any other detour is reported."""
    steps, selection = Steps(state.analyses, state.head), state.selection
    covered = covered_arrays(state.analyses)
    detours = cache(partial(follow_detours, steps, selection, covered))
    state.report_later(lambda _: detours().diagnostics)
    traffic = detours().traffic if steps.may_need_tracing() else Traffic()
    if len(steps.hosts) > _WORTH_A_CORE:
        state.findings.look_aside()
    if not traffic.reads:
        return state.program
    traced = trace_files(state.analyses, state.head, traffic)
    return privatise(traced, state.program, state.head, state.taken)


def with_fixed_points(state: Preparation) -> Program:
    if not (sites := marked_loops(state.program, state.request.fixed_point)):
        return state.program
    state.report(unsteady_loops(state.program, sites))
    program = with_limits(state.program, state.head, sites, state.sizes)
    state.staying |= program.keys() - state.program.keys()
    return program


def with_solvers(state: Preparation) -> Program:
    systems = marked_systems(state.program, state.request.linear_solve)
    if any(system.solver.name == state.head for system in systems):
        raise UsageError("--linear-solve cannot name the head. Write a routine that calls it.")
    program = with_rules(state.analyses, systems) if systems else state.program
    state.staying |= program.keys() - state.program.keys() | {s.solver.name for s in systems}
    return program
