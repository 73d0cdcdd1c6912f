"""Deriving every variant: the order of the jobs, and what passes between them."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from odyssey import progress
from odyssey.activity import Activity, activity
from odyssey.activity.findings import active_callbacks, active_missing_sources
from odyssey.activity.variants import Variant
from odyssey.analysis.callgraph import CallGraph, levels, reached_from
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Locations
from odyssey.derive.checkpoint.outline import is_limit, is_loop, replaying
from odyssey.derive.checkpoint.state import State, loop_state
from odyssey.derive.derivation import Linearized
from odyssey.derive.infinities import meeting_infinities
from odyssey.derive.link import Linkage, linkage_of
from odyssey.derive.modes.cotangent import reverse
from odyssey.derive.modes.nesting import Nesting
from odyssey.derive.modes.split import not_kept_by_owner
from odyssey.derive.modes.tangent import tangent
from odyssey.derive.precision import precisions
from odyssey.derive.repetition import is_run_again
from odyssey.derive.reverse.cost import Cost
from odyssey.derive.reverse.reversal import (
    Prepared,
    ReverseOptions,
    Style,
    always_clobbered,
    prepare,
    widest_backward,
)
from odyssey.derive.reverse.value_numbering import Backward
from odyssey.derive.solvers.findings import active_matrices
from odyssey.derive.task import Task
from odyssey.derive.threads.contexts import sharings
from odyssey.derive.threads.reentrancy import Reentrancy, reentrancy
from odyssey.diagnostics import Diagnostic, SourceError, raise_errors
from odyssey.driver.preparation import Preparation
from odyssey.driver.request import Request
from odyssey.emit.headers import UnitHeader, header
from odyssey.graphs import Graph
from odyssey.immutable import immutable
from odyssey.ir import BlockData, GlobalName, Program, Routine, Statement
from odyssey.ir.threads import uses_openmp
from odyssey.ir.verify import verify_after
from odyssey.jobs import Job, Jobs, Sealed
from odyssey.normalise.mpi.refusals import refused_messages


@immutable()
class Derivation:
    """A program that is ready for its mode."""

    request: Request
    analyses: Analyses
    activity: Activity
    tasks: dict[GlobalName, Task]  # the head's comes first
    jobs: Jobs
    nesting: Nesting | None = None  # if it is the last round of a higher tangent through rules

    @property
    def program(self) -> Program:
        return self.analyses.program

    @property
    def head(self) -> Task:
        return next(iter(self.tasks.values()))

    @property
    def is_higher_tangent(self) -> bool:
        return self.request.mode == "tangent" and self.request.order > 1

    @property
    def memory(self) -> int:
        """The limit on the tape, or 0."""
        return self.request.memory if self.request.mode == "cotangent" else 0

    @property
    def spends_tape(self) -> bool:
        """Whether the backward sweep may free or overwrite the tape, and use scratch files."""
        return bool(self.memory) or any(map(is_loop, self.program.values()))

    @property
    def runs_code_again(self) -> bool:
        return any(map(is_run_again, self.program))

    @property
    def has_openmp(self) -> bool:
        return uses_openmp(self.program)

    def keeping_workers(self) -> AbstractContextManager[None]:
        return self.jobs.keeping_workers(t.variant.routine.name for t in self.tasks.values())

    def linearized(self) -> list[Linearized]:
        """Every variant, here and now. Raises one SourceError for the faults of them all."""
        found, errors = [], list[Diagnostic]()
        for task in self.tasks.values():
            try:
                found.append(task.linearized(self.analyses.apart()))
            except SourceError as error:
                errors += error.diagnostics
        raise_errors(errors)
        return found


def derivation(state: Preparation) -> Derivation:
    progress.report("Finding what is active")
    request, analyses = state.request, state.analyses
    found = activity(analyses, state.selection)
    raise_errors(list(refused_messages(state.refusals, found, analyses)))
    raise_errors(
        [
            *active_missing_sources(found, analyses.storage),
            *active_matrices(found, analyses),
            *active_callbacks(state.original, analyses.effects, found),
        ]
    )
    return Derivation(request, analyses, found, _tasks(state, found), Jobs(analyses))


def _tasks(state: Preparation, found: Activity) -> dict[GlobalName, Task]:
    request, variants = state.request, (found.head, *reversed(found.variants.values()))
    tangent = f"TTL{state.depth + 1}" if state.depth else "TTL"
    suffix = tangent if request.mode == "tangent" else "CCL" if request.order == 1 else "CTL"
    widths, guarded = precisions(variants), _guarded(state, variants)
    tasks = [
        Task(
            variant,
            suffix,
            place=variant.routine.position.brief if is_limit(variant.routine) else "",
            precisions=widths[variant.name],
            guarded=frozenset(guarded.intersection(variant.varied)),
            is_derived_again=request.mode == "tangent" and request.order > 1,
            has_rows=request.vector and bool(variant.routine.rule),
        )
        for variant in variants
    ]
    tasks[0] = replace(tasks[0], selection=state.selection, sizes=state.sizes)
    return _with_threads(state, {task.variant.name: task for task in tasks})


def _with_threads(state: Preparation, tasks: dict[GlobalName, Task]) -> dict[GlobalName, Task]:
    request, analyses = state.request, state.analyses
    variants = {name: task.variant for name, task in tasks.items()}
    head, is_reversed = next(iter(variants.values())), request.mode == "cotangent"
    rereads = request.split or request.reuse or any(map(is_run_again, state.program))
    shared = sharings(variants, analyses, is_reversed, rereads or bool(request.memory))
    active = head.active.union(map(analyses.storage.location, state.selection.named))
    has_rows = request.vector or (request.order > 1 and not is_reversed)
    private, is_exclusive = reentrancy(active, analyses, not has_rows)
    return {
        name: replace(
            task,
            sharing=shared.get(name, task.sharing),
            reentrancy=Reentrancy(
                private.intersection(common.name for common in task.variant.routine.commons),
                is_exclusive and task.variant is head,
            ),
        )
        for name, task in tasks.items()
    }


def _guarded(state: Preparation, variants: Sequence[Variant]) -> set[Statement]:
    if state.request.spreads_nans:
        return set()
    if state.request.strong_zeros:
        return {statement for variant in variants for statement in variant.varied}
    routines = {variant.routine.name: variant.routine for variant in variants}
    return meeting_infinities(variants[0].routine.body, routines)


@immutable()
class Unit:
    """A program unit of the output. Only its header and linkage are seen outside jobs."""

    header: UnitHeader
    linkage: Linkage
    sealed: Sealed[Routine | BlockData]


def unit_of(job: Job, unit: Routine | BlockData) -> Unit:
    return Unit(header(unit), linkage_of(unit), job.seal(unit))


class Derived(NamedTuple):
    units: list[Unit]  # those that the user calls come first
    diagnostics: tuple[Diagnostic, ...]
    costs: tuple[tuple[GlobalName, Sealed[list[Cost]]], ...] = ()  # of each variant's tape


def tangents(derived: Derivation, name: GlobalName) -> Derived:
    """No variant's tangent waits for another's."""
    inputs = [(task.variant.routine.name, (task, name)) for task in derived.tasks.values()]
    return _joined(derived.jobs.run("Deriving", _tangent, inputs))


def _tangent(job: Job, given: tuple[Task, GlobalName]) -> Derived:
    linearized = given[0].linearized(job.analyses)
    routine = tangent(linearized, given[1], job.analyses)
    verify_after("tangent", [linearized.routine, routine])
    return Derived([unit_of(job, routine)], linearized.diagnostics)


def _joined(parts: Sequence[Derived]) -> Derived:
    units = [unit for part in parts for unit in part.units]
    diagnostics = tuple(found for part in parts for found in part.diagnostics)
    return Derived(units, diagnostics, tuple(pair for part in parts for pair in part.costs))


def reversals(derived: Derivation, style: Style, names: tuple[str, ...]) -> Derived:
    return _joined([result.derived for result in _Reversals(derived, style, names).results()])


def tape_costs_of(derived: Derivation, units: Derived | None = None) -> list[Cost]:
    units = units or reversals(derived, Style.JOINT, (derived.request.head.upper(),))
    return [cost for _, sealed in reversed(units.costs) for cost in derived.jobs.open(sealed)]


class _Preparing(NamedTuple):
    """The arguments of `prepare`."""

    task: Task
    options: ReverseOptions
    clobbered: Locations
    replaying: frozenset[GlobalName]


class _Reversing(NamedTuple):
    start: _Preparing | Sealed[Prepared]
    options: ReverseOptions
    backward: dict[GlobalName, Backward]
    loop_state: State | None


class _Reversed(NamedTuple):
    derived: Derived
    backward: Backward | None


def _prepare(job: Job, given: _Preparing) -> tuple[Sealed[Prepared], dict[GlobalName, Locations]]:
    prepared = prepare(*given, job.analyses)
    return job.seal(prepared), prepared.clobbered_in_callees


def _loop_state(job: Job, clobbered: Locations) -> State:
    return loop_state(job.routine, job.analyses, clobbered)


def _reverse(job: Job, given: _Reversing) -> _Reversed:
    start = given.start
    prepared = job.open(start) if isinstance(start, Sealed) else prepare(*start, job.analyses)
    result = reverse(prepared, given.options, given.backward, given.loop_state)
    verify_after("reverse", [prepared.linearized.routine, *result.routines])
    units = [unit_of(job, routine) for routine in result.routines]
    costs = ((prepared.linearized.name, job.seal(result.costs)),)
    return _Reversed(Derived(units, prepared.linearized.diagnostics, costs), result.backward)


class _Reversals:
    """Down the call graph with what callers overwrite, then up with backward signatures."""

    def __init__(self, derived: Derivation, style: Style, names: tuple[str, ...]) -> None:
        has_limits = any(map(is_limit, derived.program.values()))
        options = ReverseOptions(style, derived.request.without, names, has_limits)
        self.derived, self.tasks, self.options = derived, derived.tasks, options
        self.effects = derived.analyses.effects
        edges = [(name, callee) for name, t in self.tasks.items() for callee in t.variant.callees]
        self.graph = Graph(edges, self.tasks)
        self.replaying = replaying(self.effects)
        outside = Graph(edge for edge in edges if not is_limit(self._routine(edge[1])))
        self.unrepeated = set(reached_from(outside, [derived.head.variant.name]))
        self.clobbered = {
            n: always_clobbered(t, options, self.effects) for n, t in self.tasks.items()
        }
        if derived.request.owns_tape:
            head = derived.head.variant
            self.clobbered[head.name] |= not_kept_by_owner(head.routine, self.effects)
        self.prepared: dict[GlobalName, Sealed[Prepared]] = {}

    def results(self) -> list[_Reversed]:
        try:
            with self.derived.keeping_workers():
                self._descend()
                return self._ascend()
        except SourceError as error:  # the levels that were not reached may have more to say
            try:
                self.derived.linearized()
            except SourceError as others:
                raise_errors(error.diagnostics + others.diagnostics)
            raise

    def _routine(self, name: GlobalName) -> Routine:
        return self.tasks[name].variant.routine

    def _preparing(self, name: GlobalName) -> _Preparing:
        replays = self.replaying.intersection(self.effects.graph[self._routine(name).name])
        options = replace(self.options, is_repeated=name not in self.unrepeated)
        return _Preparing(self.tasks[name], options, self.clobbered[name], replays)

    def _descend(self) -> None:
        """A variant that calls no other is prepared when it is reversed."""
        for level in reversed(_by_level(self.graph)):
            pending = callers = [name for name in level if self.graph[name]]
            while pending:  # more than once only in a cycle
                before = {name: self.clobbered[name] for name in callers}
                inputs = [(self._routine(name).name, self._preparing(name)) for name in pending]
                results = self.derived.jobs.run("Following overwrites", _prepare, inputs)
                for name, (prepared, in_callees) in zip(pending, results, strict=True):
                    self.prepared[name] = prepared
                    for callee, lost in in_callees.items():
                        self.clobbered[callee] |= lost
                pending = [name for name in callers if self.clobbered[name] != before[name]]

    def _ascend(self) -> list[_Reversed]:
        in_cycles = self.graph.on_cycles()
        widest = {
            n: widest_backward(self._routine(n), self.clobbered[n], self.effects)
            for n in self.tasks
        }
        backward = {
            name: signature
            for name, signature in widest.items()
            if not signature.needs or name in in_cycles or is_loop(signature.callee)
        }
        # A caller waits only for a signature that is not known yet.
        waiting = Graph((e for e in self.graph.edges() if e[1] not in backward), self.graph)

        def reversing(name: GlobalName) -> _Reversing:
            known = {
                other: backward[other] for other in (name, *self.graph[name]) if other in backward
            }
            start = self.prepared.get(name) or self._preparing(name)
            return _Reversing(start, self.options, known, states.get(name))

        def reverse_levels(levels: list[list[GlobalName]]) -> None:
            for names in levels:
                inputs = [(self._routine(name).name, reversing(name)) for name in names]
                done.update(zip(names, jobs.run("Deriving", _reverse, inputs), strict=True))
                backward.update({name: found for name in names if (found := done[name].backward)})

        jobs, done = self.derived.jobs, dict[GlobalName, _Reversed]()
        states: dict[GlobalName, State] = {}
        loops = {name: self._routine(name) for name in self.tasks if is_loop(self._routine(name))}
        by_level = _by_level(waiting)
        below = [*takewhile(loops.keys().isdisjoint, by_level)]
        # The state of a loop over a whole model takes as long as many routines' reversals.
        inputs = [(loop.name, self.clobbered[name]) for name, loop in loops.items()]
        found = jobs.run("Choosing snapshots", _loop_state, inputs, lambda: reverse_levels(below))
        states.update(zip(loops, found, strict=True))
        reverse_levels(by_level[len(below) :])
        return [done[name] for name in self.tasks]


def _by_level(graph: CallGraph) -> list[list[GlobalName]]:
    """Callees first."""
    found = defaultdict(list)
    for name, level in levels(graph).items():
        found[level].append(name)
    return [found[level] for level in sorted(found)]
