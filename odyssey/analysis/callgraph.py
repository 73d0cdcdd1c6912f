"""Who calls whom."""

from __future__ import annotations

from collections.abc import Iterator

import networkx as nx

from odyssey.ir import Apply, Call, Expr, Io, Program, Routine, Statement, Symbol
from odyssey.ir.traverse import subexpressions, walk


def calls_in(statement: Statement) -> list[Call]:
    """The statement if it is a call, or the function references in its I/O list as calls."""
    if type(statement) is Io:
        applied = (expr for expr in subexpressions(statement) if type(expr) is Apply)
        return [Call(expr.function, expr.args, statement.position) for expr in applied]
    return [statement] if type(statement) is Call else []


def bindings(call: Call, callee: Routine) -> dict[Symbol, Expr]:
    """The actual argument for each formal that has one."""
    bound = dict(zip(callee.dummies, call.args, strict=False))
    return bound | {callee.result: call.result} if callee.result and call.result else bound


def callees(routine: Routine) -> Iterator[str]:
    """The external routines that it calls by name."""
    for statement in walk(routine.body):
        for call in calls_in(statement):
            if call.callee not in routine.dummies:
                yield call.callee.name


def call_graph(program: Program) -> nx.DiGraph[str]:
    """Routines without source are nodes too."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(program)
    for name, routine in program.items():
        graph.add_edges_from((name, callee) for callee in callees(routine))
    return graph


def bottom_up(graph: nx.DiGraph[str]) -> list[list[str]]:
    """The nodes in groups that call each other, callees first, in a repeatable order."""
    return [sorted(group) for group in nx.strongly_connected_components(graph)]


def is_cycle(graph: nx.DiGraph[str], group: list[str]) -> bool:
    return len(group) > 1 or graph.has_edge(group[0], group[0])
