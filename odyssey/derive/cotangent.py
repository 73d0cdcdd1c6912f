"""Cotangent mode: the routine and a tape, then the transpose of its linear part."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import networkx as nx

from odyssey.analysis.callgraph import bottom_up, is_cycle
from odyssey.analysis.storage import layout
from odyssey.derive.clearing import cleared_on_return
from odyssey.derive.derivation import Derivation, entry_point, subroutine
from odyssey.derive.linearize import Linearized
from odyssey.derive.reverse.cost import Cost, costs
from odyssey.derive.reverse.exits import without_early_exits
from odyssey.derive.reverse.fusion import Schedule, schedule
from odyssey.derive.reverse.plan import plan, untaped
from odyssey.derive.reverse.regions import Region, spread_clobbering
from odyssey.derive.reverse.sweeps import Both, Sweeps, backward_name, forward_name
from odyssey.derive.reverse.values import Backward, Values
from odyssey.ir import Assign, Body, Ref, Routine, Statement, Symbol
from odyssey.ir.build import number
from odyssey.ir.traverse import calls, symbols, walk


@dataclass(frozen=True)
class Cotangent:
    routines: list[Routine]  # the head, then a forward and a backward routine for each callee
    costs: list[Cost]


def cotangent(derived: Derivation, name: str, without: Collection[str]) -> Cotangent:
    reversal = _Reversal(derived, without)
    return Cotangent([*map(derived.shadows.declared_in, reversal.routines(name))], reversal.costs)


class _Reversal:
    def __init__(self, derived: Derivation, without: Collection[str]) -> None:
        self.derived, self.without = derived, without
        self.callees = {name: self._region(v, True) for name, v in derived.variants.items()}
        self.backward: dict[str, Backward] = {}
        self.costs: list[Cost] = []

    def _region(self, linearized: Linearized, is_split: bool) -> Region:
        derived, routine = self.derived, linearized.routine
        shared = layout(routine)
        owned = derived.owned(linearized, inputs_only=False)
        # Local scalars are cleared apart, all at once, where later passes can drop the zeros.
        stored = [u for u in owned if u.section.symbol.shape or u.section.symbol in shared]
        routine = cleared_on_return(routine, stored, derived.shadows, derived.sections)
        routine = replace(routine, body=without_early_exits(routine.body))
        return Region(routine, routine.body, derived.sections, is_split)

    def routines(self, name: str) -> list[Routine]:
        derived = self.derived
        head = Schedule(self._region(derived.head, False))
        if "fuse" not in self.without:
            passed = frozenset(derived.head.routine.formals)
            head = schedule(head.region, passed, derived.variants, derived.shadows)
        graph: nx.DiGraph[str] = nx.DiGraph()
        for variant, region in self.callees.items():
            graph.add_node(variant)
            graph.add_edges_from((variant, c.variant) for c in calls(region.body) if c.variant)
        groups = [(group, is_cycle(graph, group)) for group in bottom_up(graph)]
        self._spread(head.regions())
        for group, is_recursive in reversed(groups):
            while self._spread(self.callees[variant] for variant in group) and is_recursive:
                pass
        split = [routine for group in groups for routine in self._split(*group)]
        joint = entry_point(head.region.routine, name, derived.derivatives, self._joint(head))
        return [_from_zero(joint, derived), *reversed(split)]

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
        return any([spread_clobbering(r, self.callees, by_version) for r in regions])  # noqa: C419

    def _sweeps(self, region: Region, elsewhere: dict[Statement, Body] | None = None) -> Both:
        values = Values(region, self.backward)
        chosen = plan(values, self.without)
        self.costs += costs(values, chosen)
        has_slots = "slots" not in self.without
        return Sweeps(values, chosen, self.derived.shadows, elsewhere or {}, has_slots).both()

    def _split(self, group: list[str], is_recursive: bool) -> list[Routine]:
        """In a cycle a signature is wanted before its routine is, so it takes all that it could."""
        for variant in group if is_recursive else ():
            region = self.callees[variant]
            reads = self.derived.sections.effects.summaries[region.routine.name].reads
            needs = (f for f in region.routine.formals if f in reads and f not in region.clobbered)
            self.backward[variant] = Backward(region.routine, tuple(needs))
        routines = []
        for variant in group:
            routine = self.callees[variant].routine
            ahead, back = self._sweeps(self.callees[variant])
            derivatives = [self.derived.shadows[f] for f in self.derived.variants[variant].formals]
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
