"""Which variables each variable is computed from, whatever the order of the statements."""

from __future__ import annotations

from itertools import product

from odyssey.analysis.callgraph import solve_bottom_up
from odyssey.analysis.effects import Effects
from odyssey.analysis.storage import Location, is_global
from odyssey.graphs import Graph
from odyssey.ir import Assign, Call, GlobalName, Ref, Routine
from odyssey.ir.traverse import bindings, walk

Flows = frozenset[tuple[Location, Location]]  # from an input of a routine to an output


def influences(effects: Effects) -> dict[GlobalName, Graph[Location]]:
    """For each routine, with an edge from operand to result, through calls as well."""
    graphs: dict[GlobalName, Graph[Location]] = {}
    flows = dict.fromkeys(effects.program, Flows())

    def summarise(name: GlobalName) -> Flows:
        graphs[name] = _graph(effects.program[name], effects, flows)
        return _flows(effects.program[name], effects, graphs[name])

    solve_bottom_up(effects.graph, flows, summarise)
    return graphs


def _graph(routine: Routine, effects: Effects, flows: dict[GlobalName, Flows]) -> Graph[Location]:
    graph = Graph[Location]()
    for statement in walk(routine.body):
        effect = effects.of(statement)
        callee = effects.callee(statement) if type(statement) is Call else None
        if type(statement) is Call and callee:
            bound = bindings(statement, callee)
            sources: dict[Location, frozenset[Location]] = {
                f: effects.locations([Ref(a.symbol) if type(a) is Ref else a])
                for f, a in bound.items()
            }
            for source, target in flows.get(callee.name, ()):
                first, last = (
                    {p} if is_global(p) else sources.get(p, ()) for p in (source, target)
                )
                graph.add_edges(product(first, last))
        elif isinstance(statement, Assign | Call):
            graph.add_edges(product(effect.reads, effect.writes))
    return graph


def _flows(routine: Routine, effects: Effects, graph: Graph[Location]) -> Flows:
    summary = effects.summaries[routine.name]
    return frozenset(
        (source, target)
        for source in summary.reads
        for target in graph.descendants(source) & summary.writes
        if target is not source
    )
