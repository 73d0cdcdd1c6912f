"""Tangent mode: the routine and its linear part, interleaved."""

from odyssey.analysis.storage import is_global
from odyssey.derive.clearing import cleared_on_entry
from odyssey.derive.derivation import (
    Derivation,
    call_of,
    entry_point,
    primal_actuals,
    subroutine,
)
from odyssey.derive.described import described_tangent
from odyssey.derive.linearize import Linearized
from odyssey.derive.transpose import assignment
from odyssey.ir import Body, Call, GlobalName, Linear, Routine, Statement, Symbol
from odyssey.ir.traverse import transform


def tangent(derived: Derivation, name: GlobalName) -> list[Routine]:
    """The head under that name, then its callees."""
    shadows = derived.shadows

    def lower(statement: Statement) -> list[Statement]:
        if type(statement) is Linear:
            return [assignment(statement)]
        if type(statement) is Call and statement.variant:
            actuals = primal_actuals(statement, derived.variants[statement.variant].routine)
            return [call_of(statement.variant, (*actuals, *statement.derivatives), statement)]
        return [statement]

    def body(linearized: Linearized) -> Body:
        return transform(cleared(derived, linearized).body, lower)

    routines = [entry_point(derived.head.routine, name, derived.derivatives, body(derived.head))]
    for variant, linearized in reversed(derived.variants.items()):
        if linearized.routine.rule:
            routines.append(described_tangent(derived, variant))
            continue
        dummies = (*linearized.routine.formals, *(shadows[f] for f in linearized.formals))
        routines.append(subroutine(linearized.routine, variant, dummies, body(linearized)))
    return [shadows.declared_in(routine) for routine in routines]


def cleared(derived: Derivation, linearized: Linearized) -> Routine:
    """With zeros for the tangents that it could read before it assigns them."""
    owned = derived.owned(linearized, inputs_only=True)
    stale = [u for u in owned if _may_be_read_unset(derived, linearized, u.section.symbol)]
    return cleared_on_entry(linearized.routine, stale, derived.shadows)


def _may_be_read_unset(derived: Derivation, linearized: Linearized, variable: Symbol) -> bool:
    """Whether an element can have a value whose derivative no statement has assigned."""
    routine, effects = linearized.routine, derived.sections.effects
    if not variable.shape:
        return True
    is_local = variable not in routine.formals and not is_global(effects.storage.location(variable))
    if is_local and not effects.summaries[routine.name].is_visible:
        return False  # only input and routines without source could fill it unseen
    return derived.sections.reads_entry_value(routine, variable)
