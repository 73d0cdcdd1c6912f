"""The passes that come before any mode: preparation, activity, linearization."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from odyssey import optimise
from odyssey.analysis.activity import Activity, activity
from odyssey.analysis.effects import Effects
from odyssey.analysis.findings import lost_derivatives, missing_sources, refuse_active_callbacks
from odyssey.analysis.io_channels import Channel, channels
from odyssey.analysis.sections import Sections
from odyssey.analysis.selection import Selection, find_variable, select
from odyssey.derive.derivation import Derivation, derivation
from odyssey.derive.head import declaring_all_common
from odyssey.derive.modes.order import as_program
from odyssey.diagnostics import Diagnostic, UsageError
from odyssey.driver.checkpointing import marked_routines, with_checkpoints
from odyssey.driver.request import Request
from odyssey.frontend import read_expression
from odyssey.ir import Expr, GlobalName, Program, Ref, Routine, Symbol
from odyssey.ir.build import ONE
from odyssey.ir.storage_layout import byte_offset, layout, overlaid
from odyssey.normalise import Normalised, normalise
from odyssey.normalise.counted_loops import count_loops
from odyssey.normalise.file_stores import file_dependency, new_store, trace_files
from odyssey.normalise.inline import inline
from odyssey.normalise.running_indices import close_indices


@dataclass(frozen=True)
class Linearization:
    """What is known of a head before any mode is chosen."""

    normalised: Normalised
    selection: Selection
    sections: Sections
    activity: Activity
    derivation: Derivation
    diagnostics: tuple[Diagnostic, ...]


def linearize_head(program: Program, request: Request) -> Linearization:
    selection = select(program, request.head, request.wrt, request.of)
    sizes = given_sizes(program, program[selection.head], request.sizes)
    normalised = normalise(
        _with_sized_common(program, selection.head, request.sizes), selection.head, selection.wrt
    )
    ready = normalised.program
    if "count" not in request.without:
        ready = count_loops(ready)
    if "inline" not in request.without:
        ready = inline(ready, selection.head, marked_routines(normalised.program, request))
    if "indices" not in request.without:
        ready = close_indices(ready)
    ready, selection = declaring_all_common(ready, selection)
    carrying = _active_channels(ready, selection)
    ready = trace_files(ready, selection.head, dict.fromkeys(carrying, new_store()))
    is_nested = request.mode == "cotangent" and request.order > 1
    inner = replace(request, mode="tangent") if is_nested else request
    first = _linearization(normalised, ready, selection, sizes, inner, carrying)
    refuse_active_callbacks(program, first.sections.effects, first.activity)
    if not is_nested:
        return first

    def tidy(routine: Routine) -> Routine:
        """Partial derivatives get names, so that each is differentiated once."""
        is_plain = not request.without.isdisjoint(("reciprocals", "simplify"))
        return routine if is_plain else optimise.simplify(optimise.use_reciprocals(routine))

    ready, selection, sizes = as_program(first.derivation, selection, tidy)
    second = _linearization(normalised, ready, selection, sizes, request, [])
    diagnostics = first.diagnostics + second.diagnostics
    return replace(second, selection=first.selection, diagnostics=diagnostics)


def _linearization(
    normalised: Normalised,
    ready: Program,
    selection: Selection,
    sizes: dict[Symbol, Expr],
    request: Request,
    carrying: list[Channel],
) -> Linearization:
    def linearized(program: Program) -> tuple[Activity, Derivation]:
        sections = Sections(Effects(program))
        found = activity(sections, selection)
        suffix = "TTL" if request.mode == "tangent" else "CCL" if request.order == 1 else "CTL"
        return found, derivation(found, selection, sizes, sections, suffix)

    outlined, unbounded = with_checkpoints(
        normalised.program, ready, selection.head, request, sizes, lambda: linearized(ready)[1]
    )
    found, derived = linearized(outlined)
    sections = derived.sections
    if request.mode == "cotangent" and request.order > 1:  # the rest was said of the tangent
        return Linearization(normalised, selection, sections, found, derived, tuple(unbounded))
    diagnostics = (
        *normalised.diagnostics,
        *missing_sources(sections.effects),
        *lost_derivatives(found, selection, sections, bool(request.wrt), bool(request.of)),
        *map(file_dependency, carrying),
        *derived.diagnostics,
        *unbounded,
    )
    return Linearization(normalised, selection, sections, found, derived, diagnostics)


def _active_channels(program: Program, selection: Selection) -> list[Channel]:
    """Found by a trial with a store for each, so that the other files cost nothing."""
    stores = {channel: new_store() for channel in channels(program)}
    if not stores:
        return []
    effects = Effects(trace_files(program, selection.head, stores))
    active = activity(Sections(effects), selection).head.active
    return [channel for channel in stores if effects.storage.location(stores[channel]) in active]


def given_sizes(program: Program, head: Routine, given: Iterable[str]) -> dict[Symbol, Expr]:
    """Those of the head's arguments."""
    return {array: size for array, size in _sizes(program, head, given) if array in head.dummies}


def _sizes(program: Program, head: Routine, given: Iterable[str]) -> Iterator[tuple[Symbol, Expr]]:
    for text in given:
        name, _, size = text.partition("=")
        array = find_variable(program, head, name, "--size")
        if not (size and array.shape):
            wanted = f"an array argument of {head.name} or an array in COMMON"
            raise UsageError(f"--size {text}: say NAME=EXPR, for {wanted}.")
        yield array, read_expression(size, head)


def _with_sized_common(program: Program, head: GlobalName, given: Iterable[str]) -> Program:
    for array, size in _sizes(program, program[head], given):
        if array not in program[head].dummies:
            owner = next(routine for routine in program.values() if array in layout(routine))
            last = byte_offset(Ref(array, (*(b.upper or ONE for b in array.shape[:-1]), size)))
            if last is None or last < 0:
                raise UsageError(f"--size {array.name}: in COMMON, it must be a positive constant.")
            end = layout(owner)[array].start + last + array.type.size
            program = program | {owner.name: overlaid(owner, array, array.type, end)[0]}
    return program
