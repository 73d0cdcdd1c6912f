"""What activity shows to be wrong with a --linear-solve."""

from collections.abc import Iterator
from itertools import chain

from odyssey.activity import Activity
from odyssey.activity.variants import Variant
from odyssey.analysis.differentiable import differentiable_operands
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import NOTHING, Location, Storage
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Body, Call, GlobalName, Purpose, Ref
from odyssey.ir.names import has_purpose
from odyssey.ir.traverse import bindings, bodies, walk


def active_matrices(found: Activity, storage: Storage) -> Iterator[Diagnostic]:
    """An error for each solver whose matrix may depend on --wrt, with what makes it so."""
    variants = [found.head, *found.variants.values()]
    for variant in variants:
        rule = variant.routine.rule
        if not (rule and has_purpose(variant.routine.name, Purpose.SOLVER)):
            continue
        varied = NOTHING.union(*variant.varied.values())
        for symbol in (s for s in rule.depends[rule.of[0]] if s not in rule.wrt):
            if (place := storage.location(symbol)) not in varied:
                continue
            origin = _origin(variant, place, variants, storage)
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


def _origin(solver: Variant, place: Location, variants: list[Variant], storage: Storage) -> str:
    """Follow a dummy up through the calls, to what makes it varied other than a solver."""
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


def _following(body: Body, call: Call) -> Body:
    """What comes after the call in each body around it, innermost first."""
    for index, statement in enumerate(body):
        if call in walk([statement]):
            inside = (_following(inner, call) for inner in bodies(statement))
            return (*chain(*inside), *body[index + 1 :])
    return ()
