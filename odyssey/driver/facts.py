"""What there is to report of a program, short of generating code."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import networkx as nx

from odyssey.analysis.effects import Effects
from odyssey.analysis.findings import missing_sources
from odyssey.analysis.influence import dependencies
from odyssey.analysis.storage import Location
from odyssey.derive.derivation import Derivation
from odyssey.derive.modes.cotangent import cotangent
from odyssey.derive.reverse.cost import Cost
from odyssey.diagnostics import Diagnostic, Position, SourceError
from odyssey.driver.linearization import Linearization, linearize_head
from odyssey.driver.request import Request
from odyssey.emit import fortran
from odyssey.frontend import Sources
from odyssey.ir import GlobalName, Program, Ref
from odyssey.ir.arrays import whole
from odyssey.ir.constants import integer_value
from odyssey.ir.names import root_of
from odyssey.ir.traverse import operands
from odyssey.normalise import hazards


@dataclass(frozen=True)
class RoutineFacts:
    name: str
    position: Position
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    active: tuple[str, ...]


@dataclass(frozen=True)
class Analysis:
    graph: nx.DiGraph[str]
    routines: dict[str, RoutineFacts]
    diagnostics: tuple[Diagnostic, ...]
    effects: Effects

    def dependencies(self) -> dict[str, nx.DiGraph[str]]:
        return {
            root_of(name): nx.DiGraph(
                sorted((source.name, target.name) for source, target in graph.edges)
            )
            for name, graph in dependencies(self.effects).items()
            if type(name) is str
        }


def analyze_sources(read: Callable[[], Sources], request: Request) -> Analysis:
    """An error in the sources is a finding too, beside whatever can still be reported.

    The request's head is empty for a whole tree.
    """
    try:
        sources = read()
    except SourceError as error:
        return replace(analyze({}, None), diagnostics=error.diagnostics)
    program, found = sources.program, [*sources.diagnostics]
    # A main program, say, has nothing to differentiate, yet what it reaches can be reported.
    formals = program[request.head.upper()].formals if request.head else ()
    is_derived = request.wrt or request.of or any(f.type.is_differentiable for f in formals)
    try:
        analysis = analyze(program, request if is_derived else None)
    except SourceError as error:
        analysis = analyze(program if is_derived else {}, None)
        found += error.diagnostics
    return replace(analysis, diagnostics=(*found, *analysis.diagnostics))


def analyze(program: Program, request: Request | None) -> Analysis:
    effects = Effects(program)
    active: dict[GlobalName, set[str]] = {name: set() for name in program}
    if request is None:
        diagnostics = (*hazards(effects), *missing_sources(effects))
    else:
        linearization = linearize_head(program, replace(request, without=frozenset(["inline"])))
        diagnostics = (*linearization.diagnostics, *_used_sizes(linearization.derivation))
        for variant in (v for v in linearization.activity.variants() if not v.routine.rule):
            active[variant.routine.source_name].update(_names(variant.active))
    routines = {
        root_of(name): RoutineFacts(
            root_of(name),
            routine.position,
            tuple(sorted(_names(effects.summaries[name].reads))),
            tuple(sorted(_names(effects.summaries[name].writes))),
            tuple(sorted(active[name])),
        )
        for name, routine in program.items()
        if not routine.rule
    }
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(name for name in effects.graph if type(name) is str)
    graph.add_edges_from(
        (a, b) for a, b in effects.graph.edges if type(a) is str and type(b) is str
    )
    return Analysis(graph, routines, diagnostics, effects)


def _names(places: Iterable[Location]) -> tuple[str, ...]:
    return tuple(place.name for place in places)


def _used_sizes(derived: Derivation) -> list[Diagnostic]:
    notes = {}
    for linearized in (derived.head, *derived.variants.values()):
        routine = linearized.routine
        for used in derived.owned(linearized, inputs_only=False):
            array = used.section.symbol
            if used.section.subscripts and _limits(used.section) != _limits(whole(array)):
                part, declared = fortran(used.section), fortran(whole(array))
                message = f"{routine.source_name} uses only {part} of {declared}"
                position = routine.body[min(used.first, len(routine.body) - 1)].position
                advice = "Only that section of its derivative is cleared."
                notes[message] = Diagnostic("note", "used-size", message, position, advice)
    return list(notes.values())


def tape_costs(program: Program, request: Request) -> tuple[list[Cost], Linearization]:
    linearization = linearize_head(program, replace(request, mode="cotangent"))
    return cotangent(linearization.derivation, request.head, request.without).costs, linearization


def _limits(section: Ref) -> list[object]:
    bounds = (bound for dimension in section.subscripts for bound in operands(dimension))
    return [bound if (known := integer_value(bound)) is None else known for bound in bounds]
