"""Tangent mode: the routine and its linear part, interleaved."""

from odyssey.analysis.owner import Analyses
from odyssey.derive.checkpoint.outline import is_limit
from odyssey.derive.derivation import (
    Linearized,
    call_of,
    cleared_tangents,
    entry_point,
    primal_actuals,
    subroutine,
)
from odyssey.derive.described import described_tangent
from odyssey.derive.fixed_point.drivers import LimitDrivers
from odyssey.derive.linalg.routines import library_tangent
from odyssey.derive.mpi.calls import message_tangent
from odyssey.derive.transpose import assignment
from odyssey.ir import Call, GlobalName, Linear, Routine, Statement
from odyssey.ir.traverse import transform
from odyssey.rules.mpi.stubs import message_of


def tangent(linearized: Linearized, head_name: GlobalName, analyses: Analyses) -> Routine:
    routine, declared_in = linearized.routine, linearized.shadows.declared_in
    if routine.rule and routine.rule.case:
        return declared_in(library_tangent(linearized))
    if message_of(routine):
        return message_tangent(linearized)
    if routine.rule:
        return declared_in(described_tangent(linearized))

    if is_limit(routine) and linearized.callees:
        return declared_in(LimitDrivers(linearized, analyses).tangent())

    def lower(statement: Statement) -> list[Statement]:
        if type(statement) is Linear:
            return [assignment(statement)]
        if type(statement) is Call and statement.variant:
            actuals = primal_actuals(statement, linearized.callees[statement.variant].routine)
            return [call_of(statement.variant, (*actuals, *statement.derivatives), statement)]
        return [statement]

    body = linearized.on_arrival + transform(cleared_tangents(linearized, analyses).body, lower)
    if linearized.is_head:
        return declared_in(entry_point(routine, head_name, linearized.derivatives, body))
    return declared_in(
        subroutine(routine, linearized.name, (*routine.formals, *linearized.derivatives), body)
    )
