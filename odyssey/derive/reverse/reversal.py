"""Splits routines into a forward and a backward one, callees first."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import networkx as nx

from odyssey.analysis.callgraph import bottom_up, is_cycle
from odyssey.derive.checkpoint.drivers import Drivers, spread_into_step
from odyssey.derive.checkpoint.outline import is_loop, replaying
from odyssey.derive.clearing import cleared_on_return
from odyssey.derive.derivation import Derivation, subroutine
from odyssey.derive.described import described_sweeps
from odyssey.derive.linearize import Linearized
from odyssey.derive.reverse.cost import Cost, costs
from odyssey.derive.reverse.exit_flags import without_early_exits
from odyssey.derive.reverse.plan import Plan, plan
from odyssey.derive.reverse.regions import Region, spread_clobbering
from odyssey.derive.reverse.sweeps import Both, Sweeps, backward_name, forward_name
from odyssey.derive.reverse.value_numbering import Backward, ValueNumbering
from odyssey.ir import Assign, Body, GlobalName, Ref, Routine, Statement, Symbol
from odyssey.ir.build import number
from odyssey.ir.storage_layout import layout
from odyssey.ir.traverse import calls, symbols, walk


class Reversal:
    sweeps = Sweeps

    def __init__(self, derived: Derivation, without: Collection[str]) -> None:
        self.derived, self.without = derived, without
        self.replaying = replaying(derived.sections.effects)
        self.callees = {name: self.region(v, True) for name, v in derived.variants.items()}
        self.backward: dict[GlobalName, Backward] = {}
        self.costs: list[Cost] = []

    def _cleared(self, linearized: Linearized) -> Routine:
        derived, routine = self.derived, linearized.routine
        shared = layout(routine)
        owned = derived.owned(linearized, inputs_only=False)
        # Local scalars are cleared apart, all at once, where later passes can drop the zeros.
        stored = [u for u in owned if u.section.symbol.shape or u.section.symbol in shared]
        return cleared_on_return(routine, stored, derived.shadows, derived.sections)

    def region(self, linearized: Linearized, is_split: bool) -> Region:
        derived, routine = self.derived, self._cleared(linearized)
        routine = replace(routine, body=without_early_exits(routine.body))
        return Region(routine, routine.body, derived.sections, is_split, replaying=self.replaying)

    def planned(self, region: Region) -> tuple[ValueNumbering, Plan]:
        """Its callees must have been split."""
        values = ValueNumbering(region, self.backward)
        return values, plan(values, self.without)

    def written(
        self, values: ValueNumbering, chosen: Plan, elsewhere: Mapping[Statement, Body]
    ) -> Both:
        self.costs += costs(values, chosen)
        has_slots = "slots" not in self.without
        return self.sweeps(values, chosen, self.derived.shadows, elsewhere, has_slots).both()

    def split_callees(self, callers: Iterable[Region]) -> list[Routine]:
        graph: nx.DiGraph[GlobalName] = nx.DiGraph()
        for variant, region in self.callees.items():
            graph.add_node(variant)
            graph.add_edges_from((variant, c.variant) for c in calls(region.body) if c.variant)
        groups = [(group, is_cycle(graph, group)) for group in bottom_up(graph)]
        self._spread(callers)
        for group, is_recursive in reversed(groups):
            while self._spread(self.callees[variant] for variant in group) and is_recursive:
                pass
        routines = []
        for group, is_recursive in groups:
            for variant in group:
                if is_recursive or is_loop(self.callees[variant].routine):
                    self.backward[variant] = self._widest_signature(self.callees[variant])
            routines += [routine for variant in group for routine in self._split(variant)]
        return routines[::-1]

    def _spread(self, regions: Iterable[Region]) -> bool:
        by_version = "versions" not in self.without
        news = [
            spread_into_step(region, self.callees)
            if is_loop(region.routine)
            else spread_clobbering(region, self.callees, by_version)
            for region in regions
        ]
        return any(news)

    def _widest_signature(self, region: Region) -> Backward:
        """For a backward routine that is called before it is written: all that it could read."""
        reads = self.derived.sections.effects.summaries[region.routine.name].reads
        needs = (f for f in region.routine.formals if f in reads and f not in region.clobbered)
        return Backward(region.routine, tuple(needs))

    def _split(self, variant: GlobalName) -> list[Routine]:
        region, derivatives = self.callees[variant], self.derived.passed(variant)
        routine = region.routine
        if is_loop(routine):
            drivers = Drivers(region, variant, self.backward)
            routines = drivers.routines(self.backward[variant].needs, derivatives)
            self.costs.append(drivers.cost())
            return [*routines]
        if routine.rule:
            ahead, back = described_sweeps(self.derived, variant, region, self.sweeps is Sweeps)
        else:
            ahead, back = self.written(*self.planned(region), {})
        read = Backward(routine, _formals_read(routine, back, derivatives))
        dummies = (*self.backward.setdefault(variant, read).needs, *derivatives)
        return [
            from_zero(subroutine(routine, backward_name(variant), dummies, back), self.derived),
            subroutine(routine, forward_name(variant), routine.formals, ahead),
        ]


def _formals_read(routine: Routine, body: Body, derivatives: list[Symbol]) -> tuple[Symbol, ...]:
    """With those that the bounds of its arrays mention."""
    pending = [*derivatives, *(s for statement in walk(body) for s in symbols(statement))]
    used: set[Symbol] = set()
    while pending:
        if (symbol := pending.pop()) not in used:
            used.add(symbol)
            pending += (s for bounds in symbol.shape for s in symbols(bounds))
    return tuple(formal for formal in routine.formals if formal in used)


def from_zero(routine: Routine, derived: Derivation) -> Routine:
    """Start the adjoints of the local scalars."""
    original, shared = derived.shadows.original, layout(routine)
    mentioned = dict.fromkeys(s for statement in walk(routine.body) for s in symbols(statement))
    zeros = [
        Assign(Ref(adjoint), number(0, adjoint.type), routine.position.uncommented)
        for adjoint in mentioned
        if adjoint in original
        and not adjoint.shape
        and adjoint not in routine.dummies
        and original[adjoint] not in shared
    ]
    return replace(routine, body=(*zeros, *routine.body))
