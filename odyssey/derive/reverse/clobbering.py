"""What a caller overwrites between a callee's forward sweep and its backward sweep."""

from collections.abc import Iterator, Mapping

from odyssey.activity.variants import VariantSummary
from odyssey.analysis.effects import Effects
from odyssey.analysis.liveness import Live, UsesAndKills, live_on_entry
from odyssey.analysis.storage import Location, Locations, is_global
from odyssey.derive.reverse.regions import Region, Version
from odyssey.ir import Base, Body, Call, Do, Expr, GlobalName, Loop, Ref, Routine, Statement, Symbol
from odyssey.ir.arrays import with_last_upper
from odyssey.ir.traverse import bindings, bodies, references, symbols, walk


def clobbered_in_callees(
    region: Region, callees: Mapping[GlobalName, VariantSummary], by_version: bool
) -> Iterator[tuple[GlobalName, Locations]]:
    """For each active call: its variant, and the formals and COMMON that will be gone.

    With `by_version`, the region notes the arrays of which it will pass a copy instead.
    """
    active, effects = [*_active_calls(region, region.body, ())], region.analyses.effects
    later = _written_later(region, {call: callees[call.variant].routine for call, _ in active})
    for call, loops in active:
        # A counter in COMMON is stepped after each call, though by no statement of the body.
        stepped = effects.locations(loop.counter for loop in loops if type(loop) is Do)
        callee, written = callees[call.variant].routine, stepped.union(later[call])
        yield call.variant, _lost_in(region, call, callee, loops if by_version else (), written)


def _written_later(region: Region, callees: Mapping[Call, Routine]) -> dict[Call, list[Location]]:
    """Of what each of these calls touches."""
    effects, later = region.analyses.effects, dict[Call, list[Location]]()

    def step(statement: Statement, written: Live[Location]) -> UsesAndKills[Location]:
        if type(statement) is Call and statement in callees:
            later[statement] = written.among(effects.of(statement).touches)
        is_branch = bodies(statement) and type(statement) is not Do
        return () if is_branch else region.writes(statement), ()

    live_on_entry(region.body if callees else (), (), step)
    return later


def _active_calls(
    region: Region, body: Body, loops: tuple[Statement, ...]
) -> Iterator[tuple[Call, tuple[Statement, ...]]]:
    for statement in filter(region.active.__contains__, body):
        if type(statement) is Call and statement.variant:
            yield statement, loops
        around = (*loops, statement) if isinstance(statement, Do | Loop) else loops
        for inner in bodies(statement):
            yield from _active_calls(region, inner, around)


def _lost_in(
    region: Region,
    call: Call,
    callee: Routine,
    loops: tuple[Statement, ...],
    written: Locations,
) -> Locations:
    def is_lost(place: Location) -> bool:
        return place in written or not region.outlasts(place)

    def is_unmerged(one: Symbol, other: Symbol) -> bool:
        """Whether the two may be the same storage. The BLAS are given one vector twice."""
        are_vectors = one is not other and len(one.shape) == len(other.shape) == 1
        return one.type != other.type or (are_vectors and is_library)

    effects, is_library = region.analyses.effects, bool(callee.rule and callee.rule.case)
    summary = effects.summaries[callee.name]
    lost = {place for place in summary.touches if is_global(place) and is_lost(place)}
    bound = bindings(call, callee)
    for formal, actual in bound.items():
        if not _conforms(formal, actual):
            lost.add(formal)
        elif formal.shape and formal in summary.touches:  # a scalar is the caller's residual
            assert type(actual) is Ref
            place = effects.storage.location(actual.symbol)
            sharing = (
                a for f, a in bound.items() if f in summary.writes and is_unmerged(f, formal)
            )
            if place in effects.locations(Ref(a.symbol) for a in sharing if type(a) is Ref) or (
                summary.is_opaque and is_global(place)
            ):
                lost.add(formal)
            elif is_lost(place) and is_library and formal in summary.writes:
                lost.add(formal)  # its rule reads the results
            elif is_lost(place) and not region.survives(call, actual):
                if version := _version(region, actual, loops):
                    region.versions[call, formal] = version
                else:
                    lost.add(formal)
    return frozenset(lost | set(callee.formals) - set(bound))


def _conforms(formal: Symbol, actual: Expr) -> bool:
    """Whether the caller can hand the actual to the backward sweep as well."""
    if formal.type.base is Base.CHARACTER:
        return False
    if formal.shape:
        return type(actual) is Ref and bool(actual.symbol.shape)
    return formal.type == actual.type


def _version(region: Region, actual: Ref, loops: tuple[Statement, ...]) -> Version | None:
    effects, array = region.analyses.effects, actual.symbol
    place = effects.storage.location(array)
    loops = tuple(loop for loop in loops if not region.replays(loop))
    loop = next((loop for loop in loops if place not in region.writes(loop)), None)
    is_short = array.type.kind < 4 or array.type.is_below_default
    if loop is None or actual.subscripts or is_short or array.type.base > Base.COMPLEX:
        return None
    hull = region.analyses.sections.hull(region.routine, (loop,), array)
    declared = effects.locations([*array.shape[:-1], array.shape[-1].lower])
    if (
        not (hull.is_proved and hull.bounds)
        or hull.is_below
        or declared & effects.of_routine(region.routine).writes
    ):
        return None
    # The callee indexes the copy as it would the array, so only the last dimension is cut.
    return Version(loop, array, with_last_upper(array.shape, hull.bounds[-1].upper))


def changing_bounds(head: Routine, effects: Effects) -> list[Ref]:
    """What the bounds of the head's arrays read in COMMON, and the head overwrites."""
    changing = set(filter(is_global, effects.summaries[head.name].writes))
    arrays = (s for statement in walk(head.body) for s in symbols(statement))
    read = dict.fromkeys(r for array in arrays for b in array.extents for r in references(b))
    return [ref for ref in read if effects.storage.location(ref.symbol) in changing]
