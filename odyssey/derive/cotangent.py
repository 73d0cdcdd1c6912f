"""Cotangent mode: the routine and a tape, then the transpose of its linear part."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import networkx as nx

from odyssey.analysis.callgraph import bottom_up, is_cycle
from odyssey.derive.checkpoint.drivers import Drivers, spread_into_step
from odyssey.derive.checkpoint.outline import is_loop, replaying
from odyssey.derive.checkpoint.silence import silenced
from odyssey.derive.clearing import cleared_on_return
from odyssey.derive.derivation import Derivation, entry_point, subroutine
from odyssey.derive.described import described_sweeps
from odyssey.derive.linearize import Linearized
from odyssey.derive.reverse.cost import Cost, costs
from odyssey.derive.reverse.exits import without_early_exits
from odyssey.derive.reverse.fusion import Schedule, schedule
from odyssey.derive.reverse.plan import plan, untaped
from odyssey.derive.reverse.regions import Region, spread_clobbering
from odyssey.derive.reverse.rerun import with_reruns
from odyssey.derive.reverse.sweeps import Both, Sweeps, backward_name, forward_name
from odyssey.derive.reverse.values import Backward, Values
from odyssey.ir import Assign, Body, Ref, Routine, Statement, Symbol
from odyssey.ir.build import number
from odyssey.ir.layout import layout
from odyssey.ir.traverse import calls, symbols, walk


@dataclass(frozen=True)
class Cotangent:
    routines: list[Routine]  # the head, then a forward and a backward routine for each callee
    costs: list[Cost]


def cotangent(derived: Derivation, name: str, without: Collection[str]) -> Cotangent:
    reversal = Reversal(derived, without)
    routines = [*map(derived.shadows.declared_in, reversal.routines(name))]
    return Cotangent(silenced(routines, derived.sections.effects), reversal.costs)


class Reversal:
    sweeps = Sweeps

    def __init__(self, derived: Derivation, without: Collection[str]) -> None:
        self.derived, self.without = derived, without
        self.replaying = replaying(derived.sections.effects)
        self.callees = {name: self._region(v, True) for name, v in derived.variants.items()}
        self.backward: dict[str, Backward] = {}
        self.costs: list[Cost] = []

    def _cleared(self, linearized: Linearized) -> Routine:
        derived, routine = self.derived, linearized.routine
        shared = layout(routine)
        owned = derived.owned(linearized, inputs_only=False)
        # Local scalars are cleared apart, all at once, where later passes can drop the zeros.
        stored = [u for u in owned if u.section.symbol.shape or u.section.symbol in shared]
        return cleared_on_return(routine, stored, derived.shadows, derived.sections)

    def _region(self, linearized: Linearized, is_split: bool) -> Region:
        derived, routine = self.derived, self._cleared(linearized)
        routine = replace(routine, body=without_early_exits(routine.body))
        return Region(routine, routine.body, derived.sections, is_split, replaying=self.replaying)

    def routines(self, name: str) -> list[Routine]:
        derived = self.derived
        head = Schedule(self._region(derived.head, False))
        if "fuse" not in self.without:
            passed = frozenset(derived.head.routine.formals)
            head = schedule(head.region, passed, derived.variants, derived.shadows)
        split = self.split_callees(head.regions())
        joint = entry_point(head.region.routine, name, derived.derivatives, self._joint(head))
        return [_from_zero(joint, derived), *split]

    def split_callees(self, callers: Iterable[Region]) -> list[Routine]:
        graph: nx.DiGraph[str] = nx.DiGraph()
        for variant, region in self.callees.items():
            graph.add_node(variant)
            graph.add_edges_from((variant, c.variant) for c in calls(region.body) if c.variant)
        groups = [(group, is_cycle(graph, group)) for group in bottom_up(graph)]
        self._spread(callers)
        for group, is_recursive in reversed(groups):
            while self._spread(self.callees[variant] for variant in group) and is_recursive:
                pass
        return [routine for group in groups for routine in self._split(*group)][::-1]

    def _joint(self, moved: Schedule) -> Body:
        """Both sweeps, one after the other."""
        elsewhere: dict[Statement, Body] = {}
        early: Body = ()
        for region in moved.early:
            values = Values(region, self.backward)
            sweeps = Sweeps(values, untaped(values), self.derived.shadows, {}, False)
            elsewhere[region.body[0]], back = sweeps.both()
            early = back + early
        for loop, iteration in moved.fused:
            elsewhere[loop], early = (*early, replace(loop, body=self._joint(iteration))), ()
        ahead, back = self._sweeps(moved.region, elsewhere)
        return ahead + back

    def _spread(self, regions: Iterable[Region]) -> bool:
        by_version = "versions" not in self.without
        news = [
            spread_into_step(region, self.callees)
            if is_loop(region.routine)
            else spread_clobbering(region, self.callees, by_version)
            for region in regions
        ]
        return any(news)

    def _sweeps(self, region: Region, elsewhere: dict[Statement, Body] | None = None) -> Both:
        values = Values(region, self.backward)
        chosen = plan(values, self.without)
        is_head = not region.is_split and region.body is region.routine.body
        if is_head and "rerun" not in self.without:
            marked = with_reruns(values, chosen, lambda inner: self._joint(Schedule(inner)))
            if marked is not region:
                values = Values(marked, self.backward)
                chosen = plan(values, self.without)
        self.costs += costs(values, chosen)
        has_slots = "slots" not in self.without
        return self.sweeps(values, chosen, self.derived.shadows, elsewhere or {}, has_slots).both()

    def _split(self, group: list[str], is_recursive: bool) -> list[Routine]:
        """In a cycle a signature is wanted before its routine is, so it takes all that it could."""
        for variant in group:
            if not (is_loop((region := self.callees[variant]).routine) or is_recursive):
                continue
            reads = self.derived.sections.effects.summaries[region.routine.name].reads
            needs = (f for f in region.routine.formals if f in reads and f not in region.clobbered)
            self.backward[variant] = Backward(region.routine, tuple(needs))
        routines = []
        for variant in group:
            routine = self.callees[variant].routine
            derivatives = self.derived.passed(variant)
            if is_loop(routine):
                drivers = Drivers(self.callees[variant], variant, self.backward)
                routines += drivers.routines(self.backward[variant].needs, derivatives)
                self.costs.append(drivers.cost())
                continue
            if routine.rule:
                region, is_reversed = self.callees[variant], self.sweeps is Sweeps
                ahead, back = described_sweeps(self.derived, variant, region, is_reversed)
            else:
                ahead, back = self._sweeps(self.callees[variant])
            if not is_recursive:
                self.backward[variant] = Backward(
                    routine, _formals_read(routine, back, derivatives)
                )
            dummies = (*self.backward[variant].needs, *derivatives)
            backward = subroutine(routine, backward_name(variant), dummies, back)
            routines.append(_from_zero(backward, self.derived))
            routines.append(subroutine(routine, forward_name(variant), routine.formals, ahead))
        return routines


def _formals_read(routine: Routine, body: Body, derivatives: list[Symbol]) -> tuple[Symbol, ...]:
    """With those that the bounds of its arrays mention."""
    pending = [*derivatives, *(s for statement in walk(body) for s in symbols(statement))]
    used: set[Symbol] = set()
    while pending:
        if (symbol := pending.pop()) not in used:
            used.add(symbol)
            pending += (s for bounds in symbol.shape for s in symbols(bounds))
    return tuple(formal for formal in routine.formals if formal in used)


def _from_zero(routine: Routine, derived: Derivation) -> Routine:
    """Start the adjoints of the local scalars."""
    original, shared = derived.shadows.original, layout(routine)
    mentioned = dict.fromkeys(s for statement in walk(routine.body) for s in symbols(statement))
    zeros = [
        Assign(Ref(adjoint), number(0, adjoint.type), replace(routine.position, comments=()))
        for adjoint in mentioned
        if adjoint in original
        and not adjoint.shape
        and adjoint not in routine.dummies
        and original[adjoint] not in shared
    ]
    return replace(routine, body=(*zeros, *routine.body))
