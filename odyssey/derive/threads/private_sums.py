"""Where each thread can add to a copy of a derivative, and then add that to the shared one."""

from dataclasses import replace
from math import prod

from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Location
from odyssey.derive.head import outrun
from odyssey.derive.threads.sharing import PrivateSum
from odyssey.diagnostics import SourceError
from odyssey.ir import Body, Do, Loop, Range, Ref, Routine, Statement, Symbol
from odyssey.ir.arrays import has_assumed_size, ranges, whole, with_last_upper
from odyssey.ir.build import extent
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import calls, escapes, symbols, walk

_FEW = 64  # elements that are worth adding with an atomic each


def private_sum(
    routine: Routine,
    run: Body,
    place: Location,
    readers: list[Statement],
    is_alone: bool,
    analyses: Analyses,
) -> PrivateSum | None:
    """Around the statements of the run that hold the readers, if that is possible and pays."""
    holders = [k for k, statement in enumerate(run) if not {*readers}.isdisjoint(walk([statement]))]
    span = run[holders[0] : holders[-1] + 1]
    if place in analyses.effects.of_body(run).writes or not (
        found := _around(routine, span, place, analyses)
    ):
        return None
    if not found.shape:
        return found
    has_loop = any(isinstance(statement, Do | Loop) for statement in walk(span))
    pays = has_loop and (is_alone or _is_small(found.section))
    return replace(found, is_alone=is_alone) if pays else None


def around_call(
    routine: Routine, call: Statement, place: Location, analyses: Analyses
) -> PrivateSum:
    is_written = place in analyses.effects.of(call).writes
    if is_written or not (found := _around(routine, (call,), place, analyses)):
        message = f"threads may run the rule for this call on the same part of {place.name}"
        advice = f"Add the routine's source, or pass it a PRIVATE copy of {place.name}."
        raise SourceError("unsupported", message, call.position, advice)
    return found


def _around(routine: Routine, span: Body, place: Location, analyses: Analyses) -> PrivateSum | None:
    effects = analyses.effects
    names = {s for t in walk(span) for s in symbols(t) if effects.storage.location(s) is place}
    callees = filter(None, map(effects.callee, calls(span)))
    is_hidden = any(place in effects.summaries[callee.name].touches for callee in callees)
    if len(names) != 1 or is_hidden or escapes(span):
        return None
    (variable,) = names
    if not variable.shape:
        return PrivateSum(Ref(variable), (), span)
    shape = _shape(routine, variable, analyses)
    if not shape or effects.locations(shape) & effects.of_body(routine.body).writes:
        return None
    hull = analyses.sections.hull(routine, span, variable)
    if hull.is_whole and hull.is_below:
        return None
    if (
        hull.is_whole
        and hull.bounds
        and not effects.locations(hull.bounds) & effects.of_body(span).writes
    ):
        return PrivateSum(Ref(variable, hull.bounds), shape, span)
    return PrivateSum(whole(variable), shape, span) if shape == variable.shape else None


def _shape(routine: Routine, array: Symbol, analyses: Analyses) -> tuple[Range, ...]:
    """One that holds all that the routine touches. Empty if none is known."""
    if array not in routine.formals:
        return array.shape
    if not has_assumed_size(array):
        return ranges(outrun(routine, array, analyses.sections, is_work=True))
    last = analyses.sections.reach(routine, array)
    return with_last_upper(array.shape, last) if last else ()


def _is_small(section: Ref) -> bool:
    counts = [integer_value(extent(bounds)) for bounds in ranges(section)]
    return None not in counts and prod(filter(None, counts)) <= _FEW
