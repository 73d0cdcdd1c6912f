"""What there is to report of a program, short of generating code."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import networkx as nx

from odyssey.activity.findings import missing_sources
from odyssey.analysis.callgraph import with_callbacks
from odyssey.analysis.effects import Effects
from odyssey.analysis.influence import influences
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Cell, Location
from odyssey.derive.derivation import Linearized
from odyssey.derive.reverse.cost import Cost
from odyssey.diagnostics import Diagnostic, Position, SourceError
from odyssey.driver.linearization import linearize_head
from odyssey.driver.modes import derived_units
from odyssey.driver.request import Request
from odyssey.driver.reversals import tape_costs_of
from odyssey.emit import fortran
from odyssey.frontend import Sources, head_in
from odyssey.ir import GlobalName, Program, Ref, Routine
from odyssey.ir.arrays import whole
from odyssey.ir.boundary import ALLOCATOR
from odyssey.ir.constants import integer_value
from odyssey.ir.names import root_of
from odyssey.ir.traverse import operands
from odyssey.normalise.aliasing.diagnose import aliased_arguments
from odyssey.normalise.conformance import mismatches
from odyssey.normalise.overruns import find_overruns
from odyssey.rules.linalg.stubs import is_library
from odyssey.rules.mpi.stubs import wire_of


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
            name: nx.DiGraph(sorted((source.name, target.name) for source, target in graph.edges()))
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
    head = head_in(program, request.head) if request.head else None
    if head:  # the routines of rules are there for higher derivatives alone
        program = _without_rule_routines(program, head.name)
    # A main program, say, has nothing to differentiate, yet what it reaches can be reported.
    formals = head.formals if head else ()
    is_derived = request.wrt or request.of or any(f.type.is_differentiable for f in formals)
    try:
        analysis = analyze(program, request if is_derived else None)
    except SourceError as error:
        analysis = analyze(program if is_derived else {}, None)
        found += error.diagnostics
    return replace(analysis, diagnostics=(*found, *analysis.diagnostics))


def _without_rule_routines(program: Program, head: GlobalName) -> Program:
    tangents = [r.rule.tangent for r in program.values() if r.rule and r.rule.tangent in program]
    unused = {routine.name for name in tangents for routine in with_callbacks(program, name)}
    unused -= {routine.name for routine in with_callbacks(program, head)}
    return {name: routine for name, routine in program.items() if name not in unused}


def analyze(program: Program, request: Request | None) -> Analysis:
    analyses = Analyses(program)
    effects = analyses.effects
    active: dict[str, set[str]] = defaultdict(set)
    if request is None:
        diagnostics = (*hazards(analyses), *missing_sources(effects))
    else:
        linearization = linearize_head(program, replace(request, without=frozenset(["inline"])))
        derived = linearization.derivation
        head, *_ = linearized = derived.linearized()
        sizes = _used_sizes(linearized, derived.analyses)
        diagnostics = (*linearization.diagnostics, *head.diagnostics, *sizes)
        for variant in (task.variant for task in derived.tasks.values()):
            names = active[variant.routine.source_name]
            if not (rule := variant.routine.rule):
                names.update(_names(filter(_is_users, variant.active)))
            elif rule.case:
                names.update(_names(variant.formals))
    shown = _labels(effects)
    return Analysis(_graph(effects, shown), _routines(effects, shown, active), diagnostics, effects)


def _labels(effects: Effects) -> dict[GlobalName, str]:
    """Of the routines that are shown. The cases of one of the BLAS or LAPACK share theirs."""
    program = effects.program
    shown: dict[GlobalName, str] = {name: name for name in effects.graph if type(name) is str}
    shown |= {name: r.source_name for name, r in program.items() if is_library(r, program)}
    return {name: label for name, label in shown.items() if name not in ALLOCATOR}


def _routines(
    effects: Effects, shown: dict[GlobalName, str], active: dict[str, set[str]]
) -> dict[str, RoutineFacts]:
    cases: dict[str, list[Routine]] = defaultdict(list)
    for name in filter(shown.__contains__, effects.program):
        cases[shown[name]].append(effects.program[name])
    routines = {}
    for name, alike in cases.items():
        summaries = [effects.summaries[routine.name] for routine in alike]
        reads = {read for summary in summaries for read in _names(summary.reads)}
        writes = {written for summary in summaries for written in _names(summary.writes)}
        lists = (tuple(sorted(each)) for each in (reads, writes, active[name]))
        routines[name] = RoutineFacts(name, alike[0].position, *lists)
    return routines


def _graph(effects: Effects, shown: dict[GlobalName, str]) -> nx.DiGraph[str]:
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(shown.values())
    edges = ((a, b) for a, b in effects.graph.edges() if a in shown and b in shown)
    graph.add_edges_from((shown[a], shown[b]) for a, b in edges if a == b or shown[a] != shown[b])
    return graph


def hazards(analyses: Analyses) -> tuple[Diagnostic, ...]:
    """What can be found in a whole tree with no head, and so with no procedure argument known."""
    sharing = (*find_overruns(analyses, (), {})[1], *aliased_arguments(analyses))
    # These are errors only where they stand in the way of a derivative.
    harmless = (replace(d, severity="warning") if d.severity == "error" else d for d in sharing)
    return (*mismatches(analyses.effects), *harmless)


def _is_users(place: Location) -> bool:
    return not isinstance(place, Cell) or wire_of(place.place.area) is None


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
