"""What there is to report of a program, short of generating code."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import networkx as nx

from odyssey.activity.findings import missing_sources
from odyssey.analysis.effects import Effects
from odyssey.analysis.influence import influences
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Location
from odyssey.derive.derivation import Linearized
from odyssey.derive.reverse.cost import Cost
from odyssey.diagnostics import Diagnostic, Position, SourceError
from odyssey.driver.linearization import linearize_head
from odyssey.driver.modes import derived_units
from odyssey.driver.request import Request
from odyssey.driver.schedule import tape_costs_of
from odyssey.emit import fortran
from odyssey.frontend import Sources, head_in
from odyssey.ir import GlobalName, Program, Ref
from odyssey.ir.arrays import whole
from odyssey.ir.boundary import ALLOCATOR
from odyssey.ir.constants import integer_value
from odyssey.ir.names import root_of
from odyssey.ir.traverse import operands
from odyssey.normalise.aliasing.diagnose import aliased_arguments
from odyssey.normalise.conformance import mismatches
from odyssey.normalise.overruns import expose_overruns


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
            for name, graph in influences(self.effects).items()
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
    formals = head.formals if (head := request.head and head_in(program, request.head)) else ()
    is_derived = request.wrt or request.of or any(f.type.is_differentiable for f in formals)
    try:
        analysis = analyze(program, request if is_derived else None)
    except SourceError as error:
        analysis = analyze(program if is_derived else {}, None)
        found += error.diagnostics
    return replace(analysis, diagnostics=(*found, *analysis.diagnostics))


def analyze(program: Program, request: Request | None) -> Analysis:
    analyses = Analyses(program)
    effects = analyses.effects
    active: dict[GlobalName, set[str]] = {name: set() for name in program}
    if request is None:
        diagnostics = (*hazards(analyses), *missing_sources(effects))
    else:
        linearization = linearize_head(program, replace(request, without=frozenset(["inline"])))
        derived = linearization.derivation
        head, *_ = linearized = derived.linearized()
        sizes = _used_sizes(linearized, derived.analyses)
        diagnostics = (*linearization.diagnostics, *head.diagnostics, *sizes)
        for variant in (task.variant for task in derived.tasks.values()):
            if not variant.routine.rule:
                active.setdefault(variant.routine.source_name, set()).update(_names(variant.active))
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
    for name in ALLOCATOR & routines.keys():
        graph.remove_node(name)
        del routines[name]
    return Analysis(graph, routines, diagnostics, effects)


def hazards(analyses: Analyses) -> tuple[Diagnostic, ...]:
    """What can be found in a whole tree with no head, and so with no procedure argument known."""
    sharing = (*expose_overruns(analyses, (), {})[1], *aliased_arguments(analyses))
    # These are errors only where they stand in the way of a derivative.
    harmless = (replace(d, severity="warning") if d.severity == "error" else d for d in sharing)
    return (*mismatches(analyses.effects), *harmless)


def _names(places: Iterable[Location]) -> tuple[str, ...]:
    return tuple(place.name for place in places)


def _used_sizes(variants: Iterable[Linearized], analyses: Analyses) -> list[Diagnostic]:
    notes = {}
    for linearized in variants:
        routine = linearized.routine
        for used in linearized.used(linearized.owned(analyses, inputs_only=False), analyses):
            array = used.section.symbol
            if used.section.subscripts and _limits(used.section) != _limits(whole(array)):
                part, declared = fortran(used.section), fortran(whole(array))
                message = f"{routine.source_name} uses only {part} of {declared}"
                position = routine.body[min(used.first, len(routine.body) - 1)].position
                advice = "Only that section of its derivative is cleared."
                notes[message] = Diagnostic("note", "used-size", message, position, advice)
    return list(notes.values())


def tape_costs(program: Program, request: Request) -> tuple[list[Cost], tuple[Diagnostic, ...]]:
    linearization = linearize_head(program, replace(request, mode="cotangent"))
    derived, units = derived_units(linearization, (root_of(linearization.selection.head),))
    found = derived.head.linearized(derived.analyses).diagnostics
    return tape_costs_of(derived, units), linearization.diagnostics + found


def _limits(section: Ref) -> list[object]:
    bounds = (bound for dimension in section.subscripts for bound in operands(dimension))
    return [bound if (known := integer_value(bound)) is None else known for bound in bounds]
