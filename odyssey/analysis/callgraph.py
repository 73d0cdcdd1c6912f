"""Who calls whom."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from odyssey.graphs import Graph
from odyssey.ir import Do, Expr, GlobalName, Loop, Program, Ref, Role, Routine
from odyssey.ir.threads import is_of_threads
from odyssey.ir.traverse import all_calls, calls, walk

CallGraph = Graph[GlobalName]
Summary = TypeVar("Summary")


def callees(routine: Routine) -> Iterator[GlobalName]:
    """The external routines that it calls by name."""
    for call in all_calls(routine):
        if call.callee not in routine.dummies and not is_of_threads(call):
            yield call.callee_name


def is_external(routine: Routine, actual: Expr) -> bool:
    """Whether an actual argument names an external or intrinsic procedure."""
    return (
        type(actual) is Ref
        and actual.symbol.role in (Role.PROCEDURE, Role.INTRINSIC)
        and actual.symbol not in routine.dummies
    )


def passed_procedures(routine: Routine) -> Iterable[str]:
    for call in all_calls(routine):
        for actual in call.args:
            if type(actual) is Ref and is_external(routine, actual):
                yield actual.symbol.name


def with_callbacks(program: Program, head: GlobalName) -> list[Routine]:
    """The routines that the head calls or passes as arguments, at any depth, nearest first."""
    graph = call_graph(program)
    called = reached_from(graph, [head])
    for name, routine in program.items():
        graph.add_edges((name, passed) for passed in passed_procedures(routine))
    reached = dict.fromkeys(called + reached_from(graph, [head]))
    return [program[name] for name in reached if name in program]


def call_graph(program: Program) -> CallGraph:
    """Routines without source are nodes too."""
    return Graph(((name, callee) for name, r in program.items() for callee in callees(r)), program)


def bottom_up(graph: CallGraph) -> list[list[GlobalName]]:
    """The nodes in groups that call each other, callees first, in a repeatable order."""
    return [sorted(group, key=str) for group in graph.components()]


def reached_from(graph: CallGraph, names: Iterable[GlobalName]) -> list[GlobalName]:
    """These routines and all that they call, at any depth, nearest first."""
    return [*graph.reached(names)]


def reaching(graph: CallGraph, names: Iterable[GlobalName]) -> set[GlobalName]:
    """These routines and all that call them, at any depth."""
    return {*graph.reversed().reached(names)}


def solve_bottom_up(
    graph: CallGraph,
    summaries: dict[GlobalName, Summary],
    summarise: Callable[[GlobalName], Summary],
) -> None:
    """Grow the summaries from their least values, callees first. A cycle is gone round until
    none of its summaries changes."""
    for group in bottom_up(graph):
        names = [name for name in group if name in summaries]
        while True:
            before = [summaries[name] for name in names]
            for name in names:
                summaries[name] = summarise(name)
            if not graph.is_cycle(group) or before == [summaries[name] for name in names]:
                break


def levels(graph: CallGraph) -> dict[GlobalName, int]:
    """A routine is above all that it calls, and level with those that it is in a cycle with."""
    found: dict[GlobalName, int] = {}
    for group in bottom_up(graph):
        below = [found[callee] for name in group for callee in graph[name] if callee in found]
        found |= dict.fromkeys(group, max(below, default=-1) + 1)
    return found


def repeated(graph: CallGraph, program: Program) -> set[GlobalName]:
    """The routines that some loop calls, at any depth."""
    loops = (s for r in program.values() for s in walk(r.body) if isinstance(s, Do | Loop))
    called = {call.callee_name for loop in loops for call in calls(loop.body)}
    return set(reached_from(graph, called & {*graph}))
