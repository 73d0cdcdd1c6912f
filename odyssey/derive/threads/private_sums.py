"""Where each thread can add to a copy of a derivative, and then add that to the shared one."""

from dataclasses import replace
from math import prod

from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Location
from odyssey.derive.head import outrun
from odyssey.derive.threads.sharing import PrivateSum
from odyssey.diagnostics import SourceError
from odyssey.ir import Body, Call, Do, Loop, Range, Ref, Routine, Statement, Symbol
from odyssey.ir.arrays import has_assumed_size, ranges, whole, with_last_upper
from odyssey.ir.build import extent
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import bindings, calls, escapes, symbols, walk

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
    routine: Routine, call: Call, place: Location, analyses: Analyses
) -> list[PrivateSum] | None:
    """A rule adds as it pleases, so it is given copies. None if it has to hold a lock instead."""
    effects, callee = analyses.effects, analyses.program[call.callee_name]
    assert callee.rule is not None
    if not callee.rule.case:
        is_written = place in effects.of(call).writes
        if is_written or not (found := _around(routine, (call,), place, analyses)):
            message = f"threads may run the rule for this call on the same part of {place.name}"
            advice = f"Add the routine's source, or pass it a PRIVATE copy of {place.name}."
            raise SourceError("unsupported", message, call.position, advice)
        return [found]
    # The BLAS and LAPACK write all that they use of an output, so that is the thread's own.
    given = {
        formal: actual
        for formal, actual in bindings(call, callee).items()
        if type(actual) is Ref and effects.storage.location(actual.symbol) is place
    }
    written = {actual for formal, actual in given.items() if formal in callee.rule.writes}
    read = dict.fromkeys(a for formal, a in given.items() if formal not in callee.rule.writes)
    sums = []
    for number, actual in enumerate(read):
        total = _of_variable(routine, (call,), actual.symbol, analyses, actual)
        if not total or actual in written:
            return None
        sums.append(replace(total, number=number))
    return sums


def _around(routine: Routine, span: Body, place: Location, analyses: Analyses) -> PrivateSum | None:
    effects = analyses.effects
    names = {s for t in walk(span) for s in symbols(t) if effects.storage.location(s) is place}
    callees = filter(None, map(effects.callee, calls(span)))
    is_hidden = any(place in effects.summaries[callee.name].touches for callee in callees)
    if len(names) != 1 or is_hidden or escapes(span):
        return None
    return _of_variable(routine, span, names.pop(), analyses)


def _of_variable(
    routine: Routine, span: Body, variable: Symbol, analyses: Analyses, argument: Ref | None = None
) -> PrivateSum | None:
    effects = analyses.effects
    if not variable.shape:
        return PrivateSum(Ref(variable), (), span, argument)
    shape = _shape(routine, variable, analyses)
    if not shape or effects.locations(shape) & effects.of_routine(routine).writes:
        return None
    only = [(span[0], argument)] if argument else None
    hull = analyses.sections.hull(routine, span, variable, only)
    if hull.is_whole and hull.is_below:
        return None
    if (
        hull.is_whole
        and hull.bounds
        and not effects.locations(hull.bounds) & effects.of_body(span).writes
    ):
        return PrivateSum(Ref(variable, hull.bounds), shape, span, argument)
    if shape != variable.shape or (argument and not _is_small(whole(variable))):
        return None
    return PrivateSum(whole(variable), shape, span, argument)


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
