"""Loops of the head whose iterations are run again, one by one, instead of being taped.

An iteration can be if it starts from scalars and intact arrays alone. The backward sweep runs it on
private copies of what it writes and reverses it at once, so the tape holds one iteration at most.
"""

from collections.abc import Callable
from dataclasses import replace

from odyssey.analysis.liveness import live_on_entry, own_uses_and_kills
from odyssey.analysis.storage import NOTHING, Cell, Location, Locations
from odyssey.derive.reverse.plan import Plan
from odyssey.derive.reverse.regions import Region, Rerun
from odyssey.derive.reverse.section_copies import versions
from odyssey.derive.reverse.value_numbering import ValueNumbering
from odyssey.ir import (
    Assign,
    Base,
    Body,
    Call,
    Do,
    Io,
    Linear,
    Push,
    Ref,
    Statement,
    Stop,
)
from odyssey.ir.edit import copied, with_symbols
from odyssey.ir.traverse import escapes, symbols, transform, walk


def with_reruns(
    values: ValueNumbering, plan: Plan, both_sweeps: Callable[[Region], Body]
) -> Region:
    """The region, with a marker in each loop that would keep more than a frame a trip."""
    region = values.region
    copies = [*plan.copied.values(), *versions(values).values()]
    heavy = [v.segment for v in plan.kept if v.segment.depth > 1]
    heavy += (copy.segment for copy in copies if copy.segment.depth > 0)
    wanted = {s.index for segment in heavy for s in segment.lineage() if s.parent is values.top}
    body = list(region.body)
    reruns: dict[Statement, Rerun] = {}
    for index in sorted(wanted):
        # A rerun's tape would overwrite a copy that was retrieved before it and is read after.
        is_spanned = any(c.segment is values.top and c.first < index <= c.last for c in copies)
        loop = body[index]
        later = NOTHING.union(*map(region.writes, region.body[index + 1 :]))
        if type(loop) is not Do or is_spanned or not _can_rerun(region, loop, later):
            continue
        iteration = both_sweeps(replace(region, body=loop.body, elsewhere=frozenset()))
        rerun = _rerun(region, loop, iteration)
        marker = Push(tuple(map(Ref, rerun.entry)), loop.position)
        primal = transform(loop.body, lambda s: [] if type(s) is Linear else [s])
        body[index], reruns[marker] = replace(loop, body=(marker, *primal)), rerun
    routine = replace(region.routine, body=tuple(body))
    return replace(region, routine=routine, body=routine.body, reruns=reruns) if reruns else region


def _can_rerun(region: Region, loop: Do, later: Locations) -> bool:
    """`later` is what the statements after the loop write."""
    statements, written = [*walk(loop.body)], region.writes(loop)
    if escapes(loop.body) or any(isinstance(s, Call | Io | Stop) for s in statements):
        return False

    def is_at_hand(place: Location) -> bool:
        if isinstance(place, Cell) or place.type.base is Base.CHARACTER:
            return place not in written and place not in later
        if place.is_derivative or not place.shape:
            return True
        if place not in written:
            return place not in later
        is_local = place not in region.routine.formals
        return is_local and region.analyses.sections.is_private(region.routine, loop, place)

    return all(map(is_at_hand, _used(statements, region)))


def _used(statements: list[Statement], region: Region) -> Locations:
    """What they read, and their counters. A sum is not used by the statement that adds to it."""
    location, found = region.analyses.storage.location, set[Location]()
    for statement in statements:
        own = {location(statement.target.symbol)} if type(statement) is Assign else set()
        found |= region.analyses.effects.own(statement).touches - own
    return frozenset(found)


def _rerun(region: Region, loop: Do, iteration: Body) -> Rerun:
    effects = region.analyses.effects
    location = effects.storage.location
    written = region.writes(loop)
    results = written - _used([*walk(iteration)], region)

    def without_results(statement: Statement) -> list[Statement]:
        target = statement.target.symbol if type(statement) is Assign else None
        is_result = target and not target.is_derivative and location(target) in results
        return [] if is_result else [statement]

    iteration = transform(iteration, without_results)
    live = live_on_entry(iteration, (), own_uses_and_kills)
    own = effects.of(loop).touches
    mentioned = dict.fromkeys(s for statement in walk(iteration) for s in symbols(statement))
    entry = [s for s in mentioned if s in live and s in own and not (s.shape or s.is_derivative)]
    private = [s for s in mentioned if location(s) in written and not s.is_derivative]
    copies = {symbol: symbol.as_temporary() for symbol in (*entry, *private)}

    return Rerun({s: copies[s] for s in entry}, copied(with_symbols(iteration, copies)))
