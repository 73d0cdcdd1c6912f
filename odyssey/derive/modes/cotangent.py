"""Cotangent mode: the routine and a tape, then the transpose of its linear part."""

from collections.abc import Mapping
from dataclasses import replace

from odyssey.derive.checkpoint.state import State
from odyssey.derive.derivation import entry_point
from odyssey.derive.modes.split import entry_points
from odyssey.derive.reverse.cost import Cost
from odyssey.derive.reverse.fusion import Fusion
from odyssey.derive.reverse.plan import untaped
from odyssey.derive.reverse.rerun import with_reruns
from odyssey.derive.reverse.reversal import Prepared, Reversal, ReverseOptions, from_zero
from odyssey.derive.reverse.value_numbering import Backward, ValueNumbering
from odyssey.immutable import immutable
from odyssey.ir import Body, GlobalName, Routine, Statement


@immutable()
class Reversed:
    routines: list[Routine]  # of the head, those that the user calls come first
    backward: Backward | None  # what its callers need to know
    costs: list[Cost]


def reverse(
    prepared: Prepared,
    options: ReverseOptions,
    backward: Mapping[GlobalName, Backward],
    loop_state: State | None,
) -> Reversed:
    """Only a checkpointed loop has a `loop_state`."""
    linearized, region = prepared.linearized, prepared.schedule.region
    reversal = Reversal(linearized, options, backward)
    if region.is_split:
        routines = reversal.split(region, loop_state)
        if linearized.is_head:
            routines[:0] = entry_points(reversal, options.names, region.analyses.effects)
    else:
        body = _both_sweeps(reversal, prepared.schedule, "rerun" not in options.without)
        routines = [
            from_zero(entry_point(region.routine, options.names[0], linearized.derivatives, body))
        ]
    declared = [*map(linearized.shadows.declared_in, routines)]
    return Reversed(declared, reversal.backward.get(linearized.name), reversal.costs)


def _both_sweeps(reversal: Reversal, moved: Fusion, may_rerun: bool = False) -> Body:
    """One after the other, but for the transposes that the schedule moves into the first."""
    elsewhere: dict[Statement, Body] = {}
    early: Body = ()
    for region in moved.early:
        values = ValueNumbering(region, reversal.backward)
        elsewhere[region.body[0]], back = reversal.written(values, untaped(values), {})
        early = back + early
    for loop, iteration in moved.fused:
        elsewhere[loop] = (*early, replace(loop, body=_both_sweeps(reversal, iteration)))
        early = ()
    values, chosen = reversal.planned(moved.region)
    if may_rerun:
        marked = with_reruns(values, chosen, lambda inner: _both_sweeps(reversal, Fusion(inner)))
        if marked is not moved.region:
            values, chosen = reversal.planned(marked)
    ahead, back = reversal.written(values, chosen, elsewhere)
    return ahead + back
