"""The passes that come before any mode: preparation, activity, linearization."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from odyssey import optimise
from odyssey.analysis.activity import Activity, activity
from odyssey.analysis.effects import Effects
from odyssey.analysis.files import Channel, channels
from odyssey.analysis.findings import lost_derivatives, missing_sources
from odyssey.analysis.sections import Sections
from odyssey.analysis.selection import Selection, find_variable, select
from odyssey.derive.derivation import Derivation, derivation
from odyssey.derive.head import declaring_all_common
from odyssey.diagnostics import Diagnostic, UsageError
from odyssey.ir import Expr, Program, Routine, Symbol
from odyssey.pipeline.request import Request
from odyssey.prepare import Prepared, prepare
from odyssey.prepare.files import file_dependency, new_store, trace_files
from odyssey.reader import read_expression


@dataclass(frozen=True)
class Study:
    """What is known of a head before any mode is chosen."""

    prepared: Prepared
    selection: Selection
    sections: Sections
    activity: Activity
    derivation: Derivation
    diagnostics: tuple[Diagnostic, ...]


def study(program: Program, request: Request) -> Study:
    selection = select(program, request.head, request.wrt, request.of)
    sizes = given_sizes(program, program[selection.head], request.sizes)
    prepared = prepare(program, selection.head)
    ready = prepared.program
    if "inline" not in request.without:
        ready = optimise.inline(ready, selection.head)
    ready, selection = declaring_all_common(ready, selection)
    carrying = _active_channels(ready, selection)
    ready = trace_files(ready, selection.head, dict.fromkeys(carrying, new_store()))
    sections = Sections(Effects(ready))
    found = activity(sections, selection)
    derived = derivation(
        found, selection, sizes, sections, "TTL" if request.mode == "tangent" else "CCL"
    )
    diagnostics = (
        *prepared.diagnostics,
        *missing_sources(sections.effects),
        *lost_derivatives(found, selection, sections, bool(request.wrt), bool(request.of)),
        *map(file_dependency, carrying),
        *derived.diagnostics,
    )
    return Study(prepared, selection, sections, found, derived, diagnostics)


def _active_channels(program: Program, selection: Selection) -> list[Channel]:
    """Found by a trial with a store for each, so that the other files cost nothing."""
    stores = {channel: new_store() for channel in channels(program)}
    if not stores:
        return []
    effects = Effects(trace_files(program, selection.head, stores))
    active = activity(Sections(effects), selection).head.active
    return [channel for channel in stores if effects.storage.location(stores[channel]) in active]


def given_sizes(program: Program, head: Routine, given: Iterable[str]) -> dict[Symbol, Expr]:
    sizes = {}
    for text in given:
        name, _, size = text.partition("=")
        array = find_variable(program, head, name, "--size")
        if not (size and array.shape and array in head.dummies):
            raise UsageError(f"--size {text}: say NAME=EXPR, for an array argument of {head.name}.")
        sizes[array] = read_expression(size, head)
    return sizes
