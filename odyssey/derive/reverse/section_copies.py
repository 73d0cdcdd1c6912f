"""Where one copy of an array section can stand in for many pushes (Faure 5.2)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from odyssey.analysis.accesses import mentioned
from odyssey.analysis.overlap import is_collapsed
from odyssey.derive.reverse.exit_flags import unsealed
from odyssey.derive.reverse.regions import Version
from odyssey.derive.reverse.value_numbering import TRIPS, Content, Segment, Value, ValueNumbering
from odyssey.immutable import immutable
from odyssey.ir import INTEGER, Call, Do, Expr, Op, Range, Ref, Statement, Symbol
from odyssey.ir.build import ZERO, extent, temporary
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import walk


@dataclass(eq=False)
class Copy:
    """A section that statements `first` to `last` of a segment read and do not write."""

    array: Symbol
    bounds: tuple[Range, ...]  # valid before `first`, unless they are measured
    segment: Segment
    first: int
    last: int
    is_measured: bool = False  # then the bounds are variables, which the forward sweep works out
    is_half_read: bool = False  # a matrix that a triangular nest reads

    @property
    def elements(self) -> int:
        """A guess, on the scale of TRIPS, on which a triangular nest counts as a whole one."""
        count = 2 if self.is_half_read else 1
        for bounds in self.array.shape if self.is_measured else self.bounds:
            known = integer_value(extent(bounds)) if bounds.upper else None
            count *= TRIPS if known is None else max(1, min(known, TRIPS))
        return count


@immutable()
class Lifetime:
    """The segment in each run of which an element that is read has one value."""

    segment: Segment
    since: Content | int  # the whole array's content, or the statement that reads the element


def copies(
    values: ValueNumbering, elements: Iterable[Value], may_measure: bool
) -> dict[Value, Copy]:
    """For elements that are not intact, the copy that each could be read from."""
    groups: dict[tuple[Symbol, Lifetime, object], list[Value]] = {}
    for element in elements:
        assert type(element.recipe) is Ref
        subscripts = [_terms(values, subscript) for subscript in element.recipe.subscripts]
        lifetime = _lifetime(values, element, frozenset().union(*subscripts))
        inside = [
            {v for v in terms if v.segment.depth > lifetime.segment.depth} for terms in subscripts
        ]
        # Only subscripts that are sums of counters on one base lie close together. With others,
        # the section could be far larger than what is read.
        is_dense = all(value is value.segment.counter for terms in inside for value in terms)
        if element.segment.depth > lifetime.segment.depth and is_dense:
            bases = tuple(
                terms - varying for terms, varying in zip(subscripts, inside, strict=True)
            )
            groups.setdefault((element.recipe.symbol, lifetime, bases), []).append(element)
        elif may_measure and _is_widely_gathered(values, element):
            assert element.array is not None
            whole = Lifetime(element.array.segment, element.array)
            groups.setdefault((element.recipe.symbol, whole, None), []).append(element)
    found: dict[Value, Copy] = {}
    for (array, lifetime, shared), readers in groups.items():
        if copy := _copy_for(values, array, lifetime, readers, is_gather=shared is None):
            found |= dict.fromkeys(readers, copy)
    return found


def _is_widely_gathered(values: ValueNumbering, element: Value) -> bool:
    """Whether the span of what it reads is likely to be no longer than the work that is done.

    That is so if its subscripts change with each loop of a nest, as in a sparse matrix's product,
    or if a loop nearby sweeps the array anyway.
    """
    assert element.array is not None and type(element.recipe) is Ref
    around, array = element.array.segment, element.recipe.symbol
    if element.segment.depth == around.depth or is_collapsed(array, values.region.routine):
        return False
    if len({depth for depth in _changing_loops(values, element) if depth > around.depth}) > 1:
        return True
    loops = values.swept.get(array, ())
    return any(loop is not around and around in loop.lineage() for loop in loops)


def _changing_loops(values: ValueNumbering, element: Value) -> set[int]:
    """The depths of the loops whose trips may each give it other subscripts."""
    depths, seen = set[int](), {element}
    for value in (pending := [element]):
        segment, made = value.segment, value.recipe
        if value is segment.counter and segment.parent:
            depths.add(segment.depth)
            loop = segment.parent.residual[segment.index]
            assert type(loop) is Do
            made = loop.start
        elif made is None:
            depths.update(range(segment.depth + 1))
        fresh = [v for v in dict.fromkeys(values.operands(made or ZERO)) if v not in seen]
        seen.update(fresh)
        pending += fresh
    return depths


def _terms(values: ValueNumbering, subscript: Expr) -> frozenset[Value]:
    """The values that it is a sum or product of."""
    terms, pending = {}, values.operands(subscript)
    while pending:
        value = pending.pop()
        if value not in terms:
            terms[value] = type(value.recipe) is not Op or value.recipe.name not in ("+", "-", "*")
            pending += values.operands(value.recipe) if value.recipe and not terms[value] else []
    return frozenset(value for value, is_term in terms.items() if is_term)


def _lifetime(values: ValueNumbering, element: Value, terms: frozenset[Value]) -> Lifetime:
    """That of the whole array's content, unless loops that write other parts read this again.

    That is not asked of an element with constant subscripts, which costs no more than a scalar.
    """
    assert element.array is not None
    region = values.region
    for inner in reversed([*element.segment.lineage()] if terms else []):
        segment = inner.parent
        if segment is None or inner.depth == segment.depth:
            continue
        if segment.depth >= element.array.segment.depth:
            break
        counters = sum(value.segment.depth > segment.depth for value in terms)
        is_reread = counters < element.segment.depth - segment.depth
        loop = segment.body[inner.index]
        if is_reread and region.analyses.sections.survives(region.routine, element.access, (loop,)):
            return Lifetime(segment, inner.index)
    return Lifetime(element.array.segment, element.array)


def versions(values: ValueNumbering) -> dict[tuple[Call, Symbol], Copy]:
    """The copies that backward callees are handed in place of an array."""
    made: dict[Version, Copy] = {}
    found = {}
    for segment in values.segments:
        for call in (segment.body[index] for index in segment.residual):
            for formal in (
                values.callees[call.variant].needs if type(call) is Call and call.variant else ()
            ):
                assert type(call) is Call
                if version := values.region.versions.get((call, formal)):
                    found[call, formal] = made.setdefault(version, _copy_of(version, segment))
    return found


def _copy_of(version: Version, inside: Segment) -> Copy:
    loop = next(
        s for s in inside.lineage() if s.parent and unsealed(s.parent.body[s.index]) is version.loop
    )
    assert loop.parent is not None
    return Copy(version.array, version.bounds, loop.parent, loop.index, loop.index)


def _copy_for(
    values: ValueNumbering, array: Symbol, lifetime: Lifetime, readers: list[Value], is_gather: bool
) -> Copy | None:
    region = values.region
    # The innermost segment around all readers that runs no more often than what they read changes.
    shared = set.intersection(*(set(reader.segment.lineage()) for reader in readers))
    segment = next(
        s for s in readers[0].segment.lineage() if s in shared and s.depth == lifetime.segment.depth
    )
    places = [index for reader in readers for index in _index_in(segment, reader)]
    run = segment.body[min(places) : max(places) + 1]
    place = values.storage.location(array)
    if isinstance(lifetime.since, Content) and any(place in region.writes(s) for s in run):
        return None
    if any(map(region.replays, run)):
        return None
    accesses = [reader.access for reader in readers]
    if is_gather:
        types = (subscript.type for _, ref in accesses for subscript in ref.subscripts)
        widest = max([INTEGER, *types], key=lambda type: type.kind)
        ends = (Range(temporary("LOW", widest), temporary("HIGH", widest)) for _ in array.shape)
        return Copy(array, tuple(ends), segment, min(places), max(places), is_measured=True)
    hull = region.analyses.sections.hull(region.routine, run, array, accesses)
    if not (hull.is_proved and hull.bounds):
        return None
    is_half_read = len(array.shape) > 1 and any(map(_is_triangular, walk(run)))
    return Copy(array, hull.bounds, segment, min(places), max(places), is_half_read=is_half_read)


def _is_triangular(nest: Statement) -> bool:
    if type(nest) is not Do:
        return False
    limits = (end for inner in nest.body if type(inner) is Do for end in (inner.start, inner.stop))
    return nest.counter.symbol in mentioned(limits)


def _index_in(segment: Segment, reader: Value) -> Iterator[int]:
    return (inner.index for inner in reader.segment.lineage() if inner.parent is segment)
