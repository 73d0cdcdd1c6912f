"""The passes that come before any mode, up to the variants and their tasks."""

from dataclasses import replace
from typing import cast

from odyssey.activity import Activity
from odyssey.activity.findings import idle_selections, missing_sources
from odyssey.activity.iterated import iterated_derivatives
from odyssey.activity.places import Places
from odyssey.activity.skipped import skipped_branches
from odyssey.activity.stale import stale_derivatives
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection, select
from odyssey.derive.extreme_scales import extreme_scales
from odyssey.derive.fixed_point.split import with_tangent_limits
from odyssey.derive.modes.nesting import Nesting
from odyssey.derive.modes.order import as_program
from odyssey.derive.read_statements import unmarked_reads
from odyssey.derive.solvers.findings import lost_guesses, lost_outputs
from odyssey.derive.solvers.rule import has_passive_matrix
from odyssey.diagnostics import Diagnostic
from odyssey.driver.nested_rules import rule_routines, with_rule_routines
from odyssey.driver.opening import opened
from odyssey.driver.outer import OuterRoutines
from odyssey.driver.passes import (
    CHECKPOINTING,
    FOR_RULES,
    NORMALISING,
    PREPARING,
    run_passes,
    run_routine_passes,
)
from odyssey.driver.preparation import Preparation, preparation
from odyssey.driver.request import Request
from odyssey.driver.schedule import Derivation, derivation, tangents
from odyssey.immutable import immutable
from odyssey.ir import BlockData, GlobalName, OwnName, Program, Purpose, Routine
from odyssey.ir.names import root_of


@immutable()
class Linearization:
    selection: Selection
    derivation: Derivation
    block_data: tuple[BlockData, ...]
    state: Preparation
    outer: OuterRoutines | None  # for a head that reaches modern Fortran

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """But for those that linearizing the head gives. Some may have to be waited for."""
        return self.state.findings.all()


def normalise(program: Program, head: GlobalName) -> Preparation:
    """Raises SourceError where there can be no correct derivative."""
    state = preparation(program, Selection(head, (), (), ()), Request(root_of(head)))
    run_passes(NORMALISING, state)
    return state


def linearize_head(program: Program, request: Request) -> Linearization:
    opening = opened(program, request)
    program, request = opening.program, opening.request
    state = preparation(program, select(program, request.head, request.wrt, request.of), request)
    run_passes(NORMALISING + PREPARING, state)
    outer = OuterRoutines(opening, state) if opening.boundary else None
    selection, is_nested = state.selection, request.mode == "cotangent" and request.order > 1
    state.request = replace(request, mode="tangent") if is_nested else request
    run_passes(CHECKPOINTING, state)
    derived = derivation(state)
    _note_findings(state, derived.activity)
    state.findings.add(extreme_scales(derived.tasks.values()))
    if is_nested:
        derived = _nested(state, derived, request)
    elif request.order > 1 and _needs_nesting(derived):
        for left in reversed(range(1, request.order)):
            derived = _nested(state, derived, replace(request, order=left))
        derived = replace(derived, nesting=Nesting(request.order, len(selection.named)))
    return Linearization(selection, derived, state.block_data, state, outer)


def _note_findings(state: Preparation, found: Activity) -> None:
    request, analyses, selection = state.request, state.analyses, state.selection
    places = Places(state.original, state.program)
    add, defer = state.findings.add, state.findings.defer
    add(missing_sources(analyses.effects))
    add(idle_selections(found, selection, analyses, bool(request.wrt), bool(request.of)))
    add(unmarked_reads(found, analyses.storage))
    add(lost_outputs(found, analyses))
    add(lost_guesses(found, analyses))
    defer(lambda: [*iterated_derivatives(found, places)])
    defer(lambda: [*stale_derivatives(found, places, selection, request.fresh)])
    defer(lambda: [*skipped_branches(found, places)])


def _needs_nesting(derived: Derivation) -> bool:
    stubs = (task.variant.routine for task in derived.tasks.values())
    described = (stub for stub in stubs if stub.rule and not stub.rule.message)
    return not all(has_passive_matrix(stub, derived.program) for stub in described)


def _nested(state: Preparation, derived: Derivation, request: Request) -> Derivation:
    """The tangent becomes the program, of which the request is then made."""
    units, found, _ = tangents(derived, OwnName(state.head, Purpose.TANGENT))
    # Partial derivatives get names, so that each is differentiated once.
    tidying = {"reciprocals", "simplify"}
    passes = tidying if tidying.isdisjoint(state.request.without) else ()
    routines = [
        run_routine_passes(passes, cast(Routine, derived.jobs.open(u.sealed))) for u in units
    ]
    sized = derived.head.sized(derived.analyses)
    program, state.selection, state.sizes = as_program(routines, state.selection, sized)
    names = rule_routines(state, derived)
    program = with_rule_routines(program, state, names)
    state.analyses = Analyses(with_tangent_limits(program, state.sizes))
    state.findings.add(found)
    state.request, state.depth = request, state.depth + 1
    run_passes(FOR_RULES * bool(names) + CHECKPOINTING, state)
    return derivation(state)
