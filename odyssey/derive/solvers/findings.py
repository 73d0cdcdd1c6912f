"""What activity shows to be wrong with a --linear-solve."""

from collections.abc import Iterator, Set
from itertools import chain

from odyssey.activity import Activity
from odyssey.activity.variants import Variant
from odyssey.analysis.callgraph import reached_from
from odyssey.analysis.differentiable import differentiable_operands
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import NOTHING, Location, Storage, is_global
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Assign, Body, Call, Do, GlobalName, Purpose, Ref, Routine, Statement, Symbol
from odyssey.ir.names import has_purpose
from odyssey.ir.traverse import bindings, bodies, calls, walk


def active_matrices(found: Activity, analyses: Analyses) -> Iterator[Diagnostic]:
    """An error for each solver whose matrix may depend on --wrt, with what makes it so."""
    variants, storage = [found.head, *found.variants.values()], analyses.storage
    for variant in variants:
        rule = variant.routine.rule
        if not (rule and has_purpose(variant.routine.name, Purpose.SOLVER)):
            continue
        varied = NOTHING.union(*variant.varied.values())
        for symbol in (s for s in rule.depends[rule.of[0]] if s not in rule.wrt):
            if (place := storage.location(symbol)) not in varied:
                continue
            is_scratch = symbol in rule.writes and is_global(place)
            helpers = _helpers(variant, analyses) if is_scratch else ()
            others = [v for v in variants if v.routine.source_name not in helpers]
            origin = _origin(variant, place, others, storage)
            if not origin and symbol in rule.writes:  # scratch, from the solver's last call
                continue
            cause = f"it reads {place.name}, which {origin or 'depends on --wrt'}"
            message = f"the matrix of {variant.routine.source_name} may be active: {cause}"
            advice = (
                "Name the routine that applies the matrix, as `apply` in a [[solver]] description. "
                "If that is no part of the matrix, make it --passive where it is assigned."
            )
            yield Diagnostic("error", "missing-rule", message, variant.site, advice)
            break


def _helpers(solver: Variant, analyses: Analyses) -> set[str]:
    """The routines that it calls. What they leave in COMMON when others call them, and write again
    for the solver, is their scratch: the buffers of a halo exchange, or of a global sum."""
    program = analyses.program
    reached = reached_from(analyses.graph, [solver.routine.name])
    return {program[name].source_name for name in reached if name in program}


def _passed_as(
    solver: Variant, place: Location, variants: list[Variant], storage: Storage
) -> tuple[set[Location], set[GlobalName]]:
    """What a dummy stands for, up through the calls; and the variants that lead to the solver."""
    places, names = {place}, set[GlobalName]([solver.name])
    for variant in (*variants[1:], variants[0]):  # callees first
        for call, callee in variant.calls.items():
            bound = bindings(call, variant.callees[callee].routine) if callee in names else {}
            for actual in (bound[formal] for formal in bound if formal in places):
                places.update(
                    storage.location(ref.symbol) for ref in differentiable_operands(actual)
                )
            if callee in names:
                names.add(variant.name)
    return places, names


def _origin(solver: Variant, place: Location, variants: list[Variant], storage: Storage) -> str:
    """What makes one of its inputs varied, other than a solver."""
    places, names = _passed_as(solver, place, variants, storage)
    for variant in variants:
        solving = {call for call, callee in variant.calls.items() if callee in names}
        for statement, assigned in variant.assigned.items():
            if statement in solving:
                continue
            sources = sorted(source.name for source in variant.varied[statement] - assigned)
            if sources and not places.isdisjoint(assigned) and not variant.routine.rule:
                return f"{statement.position} makes of {sources[0]}"
    return ""


def lost_outputs(found: Activity, analyses: Analyses) -> Iterator[Diagnostic]:
    """A solver gives a derivative to its solution alone. Warn where another output needs one."""
    for caller in (found.head, *found.variants.values()):
        for call, name in caller.calls.items():
            solver = found.variants[name]
            rule = solver.routine.rule
            if not (rule and has_purpose(solver.routine.name, Purpose.SOLVER)):
                continue
            useful = NOTHING.union(*solver.assigned.values())
            for output in (s for s in rule.depends if s not in rule.of):
                actual = bindings(call, solver.routine).get(output, Ref(output))
                if analyses.storage.location(output) not in useful or type(actual) is not Ref:
                    continue
                # What the solver also reads seems to be needed by its next call.
                is_input = output in rule.depends[rule.of[0]]
                later = _following(caller.routine.body, call)
                if not is_input or analyses.sections.is_read_first(later, actual.symbol):
                    yield Diagnostic(
                        "warning",
                        "lost-derivative",
                        f"{solver.routine.source_name} also writes {output.name}, which is used",
                        call.position,
                        "--linear-solve gives it no derivative. Compute it outside the solver.",
                    )


def lost_guesses(found: Activity, analyses: Analyses) -> Iterator[Diagnostic]:
    """What the solution holds beforehand is taken for a first guess. Warn where it may be more."""
    variants, storage = [found.head, *found.variants.values()], analyses.storage
    for stub, variant in {variant.routine: variant for variant in variants}.items():
        if not (stub.rule and has_purpose(stub.name, Purpose.SOLVER)):
            continue
        rhs, solution = stub.rule.wrt[0], stub.rule.of[0]
        if solution is rhs or _updates_all(stub, solution, analyses):
            continue
        places = _passed_as(variant, storage.location(solution), variants, storage)[0]
        if filling := next(_varying(places, stub, found, analyses), None):
            yield Diagnostic(
                "warning",
                "lost-derivative",
                f"{stub.source_name} may leave elements of {solution.name} as they are, and "
                f"{filling.position} makes some depend on --wrt",
                variant.site,
                "--linear-solve takes them for a first guess, which has no derivative. If they "
                f"are boundary values, move their part into {rhs.name}.",
            )


def _updates_all(stub: Routine, solution: Symbol, analyses: Analyses) -> bool:
    """Whether one of the solver's loops or calls assigns every element that the solver touches."""
    solver = analyses.effects.callee(next(calls(stub.body)))
    if solver is None or not solution.shape:
        return True
    array = dict(zip(stub.dummies, solver.dummies, strict=True)).get(solution, solution)
    steps = (s for s in walk(solver.body) if isinstance(s, Do | Call))
    return any(analyses.sections.assigns_all_touched(solver, s, array) for s in steps)


def _varying(
    places: Set[Location], stub: Routine, found: Activity, analyses: Analyses
) -> Iterator[Statement]:
    """The statements outside the solver that give one of the places a varied value."""
    inside = set(reached_from(analyses.graph, [stub.name]))
    for routine in (r for r in analyses.program.values() if r.name not in inside):
        for statement in walk(routine.body):
            if places.isdisjoint(analyses.effects.own(statement).writes):
                continue
            if type(statement) is Call and statement.callee_name != stub.name:
                is_solving = stub.name in reached_from(analyses.graph, [statement.callee_name])
                if not is_solving and found.anywhere.reaches(statement, *statement.args):
                    yield statement
            elif type(statement) is Assign and found.anywhere.operands(statement):
                yield statement


def _following(body: Body, call: Call) -> Body:
    """What comes after the call in each body around it, innermost first."""
    for index, statement in enumerate(body):
        if call in walk([statement]):
            inside = (_following(inner, call) for inner in bodies(statement))
            return (*chain(*inside), *body[index + 1 :])
    return ()
