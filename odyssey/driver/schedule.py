"""A program that is ready for its mode, its tasks, and the jobs that give its tangents."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

from odyssey import progress
from odyssey.activity import Activity, activity
from odyssey.activity.findings import active_callbacks, active_missing_sources
from odyssey.activity.variants import Variant
from odyssey.analysis.owner import Analyses
from odyssey.derive.checkpoint.outline import is_limit, is_loop
from odyssey.derive.derivation import Linearized
from odyssey.derive.infinities import meeting_infinities
from odyssey.derive.link import Linkage, linkage_of
from odyssey.derive.modes.nesting import Nesting
from odyssey.derive.modes.tangent import tangent
from odyssey.derive.precision import precisions
from odyssey.derive.repetition import is_run_again
from odyssey.derive.reverse.cost import Cost
from odyssey.derive.solvers.findings import active_matrices
from odyssey.derive.task import Task
from odyssey.derive.threads.contexts import sharings
from odyssey.derive.threads.reentrancy import Reentrancy, reentrancy
from odyssey.diagnostics import Diagnostic, SourceError, raise_errors
from odyssey.driver.preparation import Preparation
from odyssey.driver.request import Request
from odyssey.emit.headers import UnitHeader, header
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
    return joined(derived.jobs.run("Deriving", _tangent, inputs))


def _tangent(job: Job, given: tuple[Task, GlobalName]) -> Derived:
    linearized = given[0].linearized(job.analyses)
    routine = tangent(linearized, given[1], job.analyses)
    verify_after("tangent", [linearized.routine, routine])
    return Derived([unit_of(job, routine)], linearized.diagnostics)


def joined(parts: Sequence[Derived]) -> Derived:
    units = [unit for part in parts for unit in part.units]
    diagnostics = tuple(found for part in parts for found in part.diagnostics)
    return Derived(units, diagnostics, tuple(pair for part in parts for pair in part.costs))
