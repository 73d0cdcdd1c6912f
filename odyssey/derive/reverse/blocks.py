"""Where one copy of an array section can stand in for many pushes (Faure 5.2)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from odyssey.derive.reverse.exits import unsealed
from odyssey.derive.reverse.regions import Version
from odyssey.derive.reverse.values import TRIPS, Scope, Value, Values
from odyssey.ir import Call, Expr, Op, Range, Ref, Symbol
from odyssey.ir.build import extent, offset
from odyssey.ir.constants import integer_value


@dataclass(eq=False)
class Copy:
    """A section that statements `first` to `last` of a scope read and do not write."""

    array: Symbol
    bounds: tuple[Range, ...]  # valid before `first`
    scope: Scope
    first: int
    last: int

    @property
    def elements(self) -> int:
        """A guess, on the scale of TRIPS."""
        count = 1
        for bounds in self.bounds:
            assert bounds.upper is not None
            (low, i), (high, j) = offset(bounds.lower), offset(bounds.upper)
            known = j - i + 1 if low == high else integer_value(extent(bounds))
            count *= TRIPS if known is None else max(1, min(known, TRIPS))
        return count


def copies(values: Values, elements: Iterable[Value]) -> dict[Value, Copy]:
    """For elements that are not intact, the copy that each could be read from."""
    groups: dict[object, list[Value]] = {}
    for element in elements:
        assert element.array is not None and type(element.recipe) is Ref
        if element.scope.depth > element.array.scope.depth:
            bases = tuple(_bases(values, element, index) for index in element.recipe.subscripts)
            if None not in bases:
                groups.setdefault((element.recipe.symbol, element.array, bases), []).append(element)
    found: dict[Value, Copy] = {}
    for readers in groups.values():
        if copy := _copy_for(values, readers):
            found |= dict.fromkeys(readers, copy)
    return found


def versions(values: Values) -> dict[tuple[Call, Symbol], Copy]:
    """The copies that backward callees are handed in place of an array."""
    made: dict[Version, Copy] = {}
    found = {}
    for scope in values.scopes:
        for call in (scope.body[index] for index in scope.residual):
            for formal in values.callees[call.variant].needs if type(call) is Call else ():
                assert type(call) is Call
                if version := values.region.versions.get((call, formal)):
                    found[call, formal] = made.setdefault(version, _copy_of(version, scope))
    return found


def _copy_of(version: Version, inside: Scope) -> Copy:
    loop = next(
        s for s in inside.lineage() if s.parent and unsealed(s.parent.body[s.index]) is version.loop
    )
    assert loop.parent is not None
    return Copy(version.array, version.bounds, loop.parent, loop.index, loop.index)


def _bases(values: Values, element: Value, subscript: Expr) -> frozenset[Value] | None:
    """What a subscript adds to the counters of the loops that share the array's content.

    Only subscripts with the same base lie close together. None if it is not such a sum, as then
    the section could be far larger than what is read.
    """
    assert element.array is not None
    bases, pending = set(), values.operands(subscript)
    while pending:
        value = pending.pop()
        if value.scope.depth <= element.array.scope.depth:
            bases.add(value)
        elif type(value.recipe) is Op and value.recipe.name in ("+", "-", "*"):
            pending += values.operands(value.recipe)
        elif value is not value.scope.counter:
            return None
    return frozenset(bases)


def _copy_for(values: Values, readers: list[Value]) -> Copy | None:
    region, content, element = values.region, readers[0].array, readers[0].source
    assert content is not None and type(element) is Ref
    # The innermost scope around all readers that runs no more often than the content changes.
    shared = set.intersection(*(set(reader.scope.lineage()) for reader in readers))
    scope = next(
        s for s in readers[0].scope.lineage() if s in shared and s.depth == content.scope.depth
    )
    places = [index for reader in readers for index in _index_in(scope, reader)]
    run = scope.body[min(places) : max(places) + 1]
    place = values.storage.location(element.symbol)
    if any(place in region.writes(statement) for statement in run):
        return None
    accesses = [reader.access for reader in readers]
    hull = region.sections.hull(region.routine, run, element.symbol, accesses)
    if not (hull.is_whole and hull.bounds):
        return None
    return Copy(element.symbol, hull.bounds, scope, min(places), max(places))


def _index_in(scope: Scope, reader: Value) -> Iterator[int]:
    return (inner.index for inner in reader.scope.lineage() if inner.parent is scope)
