"""Where each thread can add to a copy of a derivative, and then add that to the shared one."""

from math import prod

from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Location
from odyssey.derive.head import outrun
from odyssey.derive.threads.sharing import PrivateSum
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
    is_phase: bool,
    analyses: Analyses,
) -> PrivateSum | None:
    effects = analyses.effects
    places = [
        k for k, statement in enumerate(run) if not set(readers).isdisjoint(walk([statement]))
    ]
    span = run[places[0] : places[-1] + 1]
    names = {s for t in walk(span) for s in symbols(t) if effects.storage.location(s) is place}
    callees = filter(None, map(effects.callee, calls(span)))
    is_hidden = any(place in effects.summaries[callee.name].touches for callee in callees)
    if len(names) != 1 or is_hidden or escapes(span) or place in effects.of_body(run).writes:
        return None
    (variable,) = names
    if not variable.shape:
        return PrivateSum(Ref(variable), (), span, False)
    shape = _shape(routine, variable, analyses)
    if not shape or effects.locations(shape) & effects.of_body(routine.body).writes:
        return None
    hull = analyses.sections.hull(routine, span, variable)
    is_stable = not effects.locations(hull.bounds or ()) & effects.of_body(span).writes
    if hull.is_whole and hull.bounds and is_stable and not hull.is_below:
        section = Ref(variable, hull.bounds)
    elif shape == variable.shape and not (hull.is_whole and hull.is_below):
        section = whole(variable)
    else:
        return None
    has_loop = any(isinstance(statement, Do | Loop) for statement in walk(span))
    is_worthwhile = has_loop and (is_phase or _is_small(section))
    return PrivateSum(section, shape, span, is_phase) if is_worthwhile else None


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
