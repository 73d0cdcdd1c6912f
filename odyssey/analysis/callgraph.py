"""Who calls whom."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

import networkx as nx

from odyssey.ir import GlobalName, Program, Routine
from odyssey.ir.traverse import calls_in, walk

Node = TypeVar("Node", bound=GlobalName)


def callees(routine: Routine) -> Iterator[GlobalName]:
    """The external routines that it calls by name."""
    for statement in walk(routine.body):
        for call in calls_in(statement):
            if call.callee not in routine.dummies:
                yield call.callee_name


def call_graph(program: Program) -> nx.DiGraph[GlobalName]:
    """Routines without source are nodes too."""
    graph: nx.DiGraph[GlobalName] = nx.DiGraph()
    graph.add_nodes_from(program)
    for name, routine in program.items():
        graph.add_edges_from((name, callee) for callee in callees(routine))
    return graph


def bottom_up(graph: nx.DiGraph[Node]) -> list[list[Node]]:
    """The nodes in groups that call each other, callees first, in a repeatable order."""
    return [sorted(group, key=str) for group in nx.strongly_connected_components(graph)]


def is_cycle(graph: nx.DiGraph[Node], group: list[Node]) -> bool:
    return len(group) > 1 or graph.has_edge(group[0], group[0])
