"""From a request to the text of files."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, cast

from odyssey import cache
from odyssey.analysis.selection import Selection
from odyssey.analysis.storage import Storage
from odyssey.derive.link import Spellings, linked, needed, spellings
from odyssey.diagnostics import Diagnostic, SourceError, UsageError
from odyssey.driver.kinds_used import guard_for
from odyssey.driver.linearization import Linearization, linearize_head
from odyssey.driver.modes import derived_units, suffixes
from odyssey.driver.packing import Packing
from odyssey.driver.passes import FINISHING, RoutinePass, run_routine_passes
from odyssey.driver.request import Request
from odyssey.driver.schedule import Derivation, Unit, unit_of
from odyssey.emit.units import banner, emit_unit
from odyssey.emit.whole_file import Surroundings, surroundings
from odyssey.immutable import immutable
from odyssey.ir import BlockData, GlobalName, OwnName, Program, Purpose, Routine
from odyssey.ir.names import has_purpose
from odyssey.ir.storage_layout import layout
from odyssey.ir.verify import verify_after
from odyssey.jobs import Job, Jobs, Sealed
from odyssey.normalise.cloning import fresh_name, names_in

# Its alias analysis is wrong for a routine that is inlined twice, as those of one file can be.
_FOR_FLANG = "\nWith LLVM flang, compile with -mllvm -enable-tbaa=false."


@immutable()
class Output:
    files: dict[str, str]  # in compile order
    routine: str  # the derived head
    selection: Selection
    diagnostics: tuple[Diagnostic, ...]
    routines: tuple[str, ...] = ()  # the head, and with --split or --reuse the one to call after it
    saved: tuple[tuple[str, int], ...] = ()  # the name and bytes of each block of SAVE variables
    replaced: tuple[tuple[Path, str], ...] = ()  # each user's file, and the one to take its place
    spends_tape: bool = False


class _Finishing(NamedTuple):
    """What is left to do to a unit."""

    sealed: Sealed[Routine | BlockData]
    passes: tuple[str, ...]
    names: Spellings
    around: Surroundings


@immutable()
class _Derivative:
    jobs: Jobs
    heads: tuple[str, ...]
    units: list[_Finishing]  # the heads come first
    diagnostics: tuple[Diagnostic, ...]  # after those of the linearization
    saved: tuple[tuple[str, int], ...]
    storage: Storage
    selection: Selection
    packing: Packing
    spends_tape: bool


def derive(
    program: Program, request: Request
) -> tuple[list[Routine | BlockData], tuple[Diagnostic, ...]]:
    """The units that `generate` prints, the derived head first, and the diagnostics."""
    linearization = _linearization(program, request)
    found = _derivative(program, request, linearization)
    units = [_finished(found.jobs.job(unit.sealed.routine), unit) for unit in found.units]
    return units, linearization.diagnostics + found.diagnostics


def _linearization(program: Program, request: Request) -> Linearization:
    suffixes(request)  # options that do not combine are refused before any work
    return linearize_head(program, request)


def _derivative(program: Program, request: Request, linearization: Linearization) -> _Derivative:
    endings, taken = suffixes(request), names_in(program)
    outer, selection = linearization.outer, linearization.selection
    head, given = program[selection.head], request.name.upper()
    wishes = (
        [given]
        if given and len(endings) == 1
        else [(given or head.source_name) + e for e in endings]
    )
    heads = tuple(derived_name(head, wish, taken) for wish in wishes)
    cores = tuple(fresh_name(f"{name[:55]}_CORE", taken) for name in heads) if outer else heads
    derived, (units, diagnostics, _) = derived_units(linearization, cores)
    units, passes = _after_joint_passes(derived, units)
    around = outer.routines(heads, cores, bool(derived.nesting)) if outer else []
    job = derived.jobs.job(derived.head.variant.routine.name)

    library = program | derived.program if outer else derived.program  # with the allocator
    ours, jobs = {unit.linkage.name: unit for unit in units}, derived.jobs
    known = ours | {routine.name: unit_of(job, routine) for routine in around}
    units = [
        known.get(name)
        or unit_of(jobs.job(name) if name in derived.program else job, library[name])
        for name, *_ in needed((unit.linkage for unit in known.values()), heads, library)
    ]
    units += (
        unit_of(jobs.job(derived.head.variant.routine.name), data)
        for data in linearization.block_data
    )
    files = [[unit] for unit in units] if request.file_per_routine else [units]
    arounds = [around for file in files for around in surroundings([unit.header for unit in file])]
    names = spellings([unit.linkage for unit in units], (*heads, *cores), taken)
    left = [
        _Finishing(unit.sealed, passes.get(unit.linkage.name, ()), spelt, around)
        for unit, spelt, around in zip(units, names, arounds, strict=True)
    ]
    saved = saved_blocks(derived.program, names)
    boundary = outer.boundary if outer else None
    packing = Packing(derived.program, head, heads, boundary, around, request.replaces_all)
    diagnostics += packing.diagnostics
    storage, spends_tape = derived.analyses.storage, derived.spends_tape
    return _Derivative(
        jobs, heads, left, diagnostics, saved, storage, selection, packing, spends_tape
    )


def saved_blocks(program: Program, names: Iterable[Spellings]) -> tuple[tuple[str, int], ...]:
    """As `Output.saved`."""
    spelt = {
        block: name
        for unit in names
        for block, name in unit.blocks.items()
        if has_purpose(block, Purpose.SAVED)
    }
    own = {c.name for routine in program.values() for c in routine.commons if c.is_threadprivate}
    ends = {block: 0 for block in spelt if block not in own}
    for routine in program.values() if spelt else ():
        for area, _, end in layout(routine).values():
            if area in ends:
                ends[area] = max(ends[area], end)
    return tuple((spelt[block], end) for block, end in ends.items())


def _after_joint_passes(
    derived: Derivation, units: list[Unit]
) -> tuple[list[Unit], dict[GlobalName, tuple[str, ...]]]:
    """And the routine passes that each still needs, which are done along with printing."""
    jobs, pending = derived.jobs, defaultdict[GlobalName, tuple[str, ...]](tuple)
    for step in FINISHING:
        if step.name in derived.request.without or not step.applies(derived):
            continue
        if isinstance(step, RoutinePass):
            for unit in units:
                pending[unit.linkage.name] += (step.name,)
            continue
        if pending and not step.commutes:
            inputs = [(u.sealed.routine, (u.sealed, pending[u.linkage.name])) for u in units]
            units = jobs.run("Optimising", _optimised, inputs)
            pending.clear()
        opened = {cast(Routine, jobs.open(unit.sealed)): unit for unit in units}
        routines = step.run([*opened], derived)
        verify_after(step.name, routines)
        sources: dict[GlobalName, GlobalName] = {
            OwnName(name, Purpose.LOGGED): name for name in derived.program
        }
        sources |= {unit.linkage.name: unit.sealed.routine for unit in units}
        units = [
            opened.get(r) or unit_of(jobs.job(sources.get(r.name, r.name)), r) for r in routines
        ]
    return units, pending


def _optimised(job: Job, given: tuple[Sealed[Routine | BlockData], tuple[str, ...]]) -> Unit:
    return unit_of(job, run_routine_passes(given[1], cast(Routine, job.open(given[0]))))


def _finished(job: Job, left: _Finishing) -> Routine | BlockData:
    unit = job.open(left.sealed)
    return linked(
        run_routine_passes(left.passes, unit) if isinstance(unit, Routine) else unit, left.names
    )


def _printed(job: Job, left: _Finishing) -> tuple[GlobalName, str]:
    unit = _finished(job, left)
    return unit.name, emit_unit(unit, left.around)


def generate(program: Program, request: Request) -> Output:
    linearization = _linearization(program, request)
    with linearization.derivation.keeping_workers():
        found = _derivative(program, request, linearization)
        inputs = [(unit.sealed.routine, unit) for unit in found.units]
        meanwhile = linearization.state.findings.all
        texts = dict(found.jobs.run("Optimising and printing", _printed, inputs, meanwhile))
    diagnostics = linearization.diagnostics + found.diagnostics
    cache.trim()
    selection, name, packing = found.selection, found.heads[0], found.packing
    texts = packing.with_module(texts)
    remark = _FOR_FLANG if len(texts) > 1 and not request.file_per_routine else ""
    title = banner(
        f"Generated by Odyssey. Do not edit.\nThe {request.mode} of {selection.head}: "
        f"{', '.join(s.name for s in selection.of)} with respect to "
        f"{', '.join(s.name for s in selection.wrt)}.{remark}"
    )
    if not request.file_per_routine:
        texts = {name: "\n".join(texts.values())}
    if request.guards_kinds:
        texts[name] += "\n" + guard_for(name, program, found.storage)
    files = packing.files({unit: f"{title}\n{text}" for unit, text in texts.items()})
    return Output(
        files, name, selection, diagnostics, found.heads, found.saved,
        packing.replaced, found.spends_tape,
    )  # fmt: skip


def derived_name(head: Routine, name: str, taken: set[str]) -> str:
    if not re.fullmatch(r"[A-Z][A-Z0-9_$]{0,62}", name):
        raise UsageError(f"{name} cannot be the name of a Fortran routine; give one with --name.")
    if name in taken or name.startswith("ODYSSEY_"):
        message = f"the name {name} is taken, so the derivative of {head.name} cannot have it"
        raise SourceError("name-taken", message, head.position, "Give another with --name.")
    return name
