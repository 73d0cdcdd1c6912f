"""Cotangent mode: the routine and a tape, then the transpose of its linear part."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from odyssey.derive.checkpoint.silence import silenced
from odyssey.derive.derivation import Derivation, entry_point
from odyssey.derive.reverse.cost import Cost
from odyssey.derive.reverse.fusion import Fusion, fuse
from odyssey.derive.reverse.plan import untaped
from odyssey.derive.reverse.rerun import with_reruns
from odyssey.derive.reverse.reversal import Reversal, from_zero
from odyssey.derive.reverse.value_numbering import ValueNumbering
from odyssey.ir import Body, Routine, Statement


@dataclass(frozen=True)
class Cotangent:
    routines: list[Routine]  # the head, then a forward and a backward routine for each callee
    costs: list[Cost]


def cotangent(derived: Derivation, name: str, without: Collection[str]) -> Cotangent:
    reversal = Reversal(derived, without)
    head = Fusion(reversal.region(derived.head, is_split=False))
    if "fuse" not in without:
        passed = frozenset(derived.head.routine.formals)
        head = fuse(head.region, passed, derived.variants, derived.shadows)
    callees = reversal.split_callees(head.regions())
    body = _both_sweeps(reversal, head, may_rerun="rerun" not in without)
    joint = from_zero(entry_point(head.region.routine, name, derived.derivatives, body), derived)
    routines = [derived.shadows.declared_in(routine) for routine in (joint, *callees)]
    return Cotangent(silenced(routines, derived.sections.effects), reversal.costs)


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
