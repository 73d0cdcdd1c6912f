"""The cheap test that comes before isl: the values that each subscript starts and ends at.

It proves nothing. It only picks out the questions whose answer would be the conservative one.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import repeat

from odyssey.analysis.accesses import accesses
from odyssey.analysis.sections.integers import Integers, Occurrence
from odyssey.analysis.sections.polynomials import Polynomial, parameters_in, value_of
from odyssey.analysis.sections.workspace import GiveUpError
from odyssey.analysis.storage import Storage, is_global
from odyssey.ir import Body, Call, Do, Ref, Routine, Symbol
from odyssey.ir.arrays import constant_shape, is_element
from odyssey.ir.constants import element_count

# For each dimension, the ends of its subscripts' ranges. None stands for one that is not known.
Ends = list[set[Polynomial | None]]
_MOST_ENDS = 16


class Spans:
    """Only isl can follow an array that is reshaped. `may_fill` raises GiveUpError for one; the
    other tests leave such references out."""

    def __init__(
        self,
        walk: Callable[[Routine], Integers],
        is_visible: Callable[[Routine, Routine | None], bool],
    ) -> None:
        self._walk, self._is_visible = walk, is_visible
        self._summary, self._range = cache(self._summarise), lru_cache(1 << 10)(_range)

    def may_fill(self, walk: Integers, run: Body, array: Symbol) -> bool:
        """Whether some assignment gets to each of the array's bounds."""
        layout, ends = walk.layout(array), self._of_run(walk, run, array, only_writes=True)
        return layout.has_end and all(
            _reaches(found, lower, -1) and _reaches(found, upper, 1)
            for found, lower, upper in zip(ends, layout.lowers, layout.uppers, strict=True)
        )

    def is_mostly_used(self, walk: Integers, run: Body, array: Symbol, unknown: float) -> bool:
        """Whether a box around what is touched would hold half of an array of constant size.

        A subscript that is not understood is taken to have up to `unknown` values.
        """
        share, layout = 1.0, walk.layout(array)
        for found, extent in zip(
            self._of_run(walk, run, array, False), layout.extents, strict=False
        ):
            constants = [end.offset for end in found if end and not end.terms] or [0]
            count = max(max(constants) - min(constants) + 1, unknown if None in found else 0)
            share *= min(1, count / (extent.constant or 1))
        return layout.has_end and bool(element_count(array)) and share >= 0.5

    def may_be_within(self, walk: Integers, array: Symbol, count: int) -> bool:
        """Whether the routine might touch only that many elements, whatever its arguments."""
        pairs = zip(
            self._summary(walk.routine, array, False), walk.layout(array).lowers, strict=True
        )
        offsets = [(end - lower).constant for ends, lower in pairs for end in ends if end]
        is_small = (element_count(array) or 0) <= count
        return all(o is not None and o < count for o in offsets) and (is_small or bool(offsets))

    def is_never_located(self, routine: Routine, array: Symbol) -> bool:
        """Whether some subscript is never understood, so that no element is certain to be used."""
        try:
            return bool(array.shape) and {None} in self._summary(routine, array, False)
        except GiveUpError:
            return False

    def _of_run(
        self,
        walk: Integers,
        run: Body,
        array: Symbol,
        only_writes: bool,
        caller: Routine | None = None,
    ) -> Ends:
        """In terms of what is known before the run."""
        ends: Ends = [set() for _ in array.shape]
        location, first = walk.effects.storage.location(array), walk.site(run[0]).tick if run else 0
        pending = [walk.site(statement) for statement in run]
        for site in pending:
            effect = walk.effects.of(site.statement)
            if location in effect.writes or (not only_writes and location in effect.reads):
                pending += (inner for body in site.bodies for inner in body)
                around = site if type(site.statement) is Do else site.parent
                for own in self._own(walk, site, array, only_writes, caller):
                    for found, values in zip(ends, own, strict=True):
                        for value in values:
                            found |= self._range(walk, around, value, first)
        return [found if len(found) <= _MOST_ENDS else _outermost(found) for found in ends]

    def _own(
        self,
        walk: Integers,
        site: Occurrence,
        array: Symbol,
        only_writes: bool,
        caller: Routine | None,
    ) -> Iterator[Ends]:
        statement, storage = site.statement, walk.effects.storage
        found = accesses(statement)
        unknown: Ends = [{None} for _ in array.shape]

        def reshaped() -> bool:
            if only_writes:
                raise GiveUpError
            return False

        def is_ours(ref: Ref) -> bool:
            if not storage.may_overlap(ref.symbol, array):
                return False
            return ref.symbol is array or _is_alike(ref.symbol, array, storage) or reshaped()

        for ref in filter(is_ours, found.writes if only_writes else found.writes + found.reads):
            yield [{value} for value in walk.start(site, ref)] if is_element(ref) else unknown
        callee = walk.effects.callee(statement) if type(statement) is Call else None
        if type(statement) is not Call or not callee or not self._is_visible(callee, caller):
            yield from (unknown for ref in found.passed if is_ours(ref))
            return
        summary = walk.effects.summaries[callee.name]
        used = summary.writes if only_writes else summary.touches

        def inside(symbol: Symbol, shifts: Iterable[Polynomial]) -> Ends:
            return [
                {end and (moved := walk.in_caller(site, end)) and moved + shift for end in ends}
                for ends, shift in zip(
                    self._summary(callee, symbol, only_writes), shifts, strict=False
                )
            ]

        if is_global(location := storage.location(array)) and location in used:
            yield inside(array, repeat(value_of(0)))
        for dummy, actual in zip(callee.dummies, statement.args, strict=False):
            is_passed = type(actual) is Ref and dummy in used and is_ours(actual)
            if (
                type(actual) is Ref
                and is_passed
                and (len(dummy.shape) <= len(array.shape) or reshaped())
            ):
                start, lowers = walk.start(site, actual), walk.dummy_layout(site, dummy).lowers
                leading = inside(dummy, map(operator.sub, start, lowers)) if dummy.shape else []
                yield leading + [{value} for value in start[len(dummy.shape) :]]

    def _summarise(self, routine: Routine, array: Symbol, only_writes: bool) -> Ends:
        return self._of_run(self._walk(routine), routine.body, array, only_writes, routine)


def _is_alike(one: Symbol, other: Symbol, storage: Storage) -> bool:
    is_same_storage = storage.places[one] == storage.places[other]
    return is_same_storage and constant_shape(one) == constant_shape(other)


def _range(
    walk: Integers, site: Occurrence | None, value: Polynomial | None, first: int
) -> set[Polynomial | None]:
    """Its least and greatest values in the loops since tick `first`."""
    if value is None or not value.terms:
        return {value}
    ends = [value, value]
    for loop in site.outwards() if site else ():
        if type(loop.statement) is Do and loop.tick >= first:
            counter, limits = walk.counter(loop), [loop.statement.start, loop.statement.stop]
            for k, end in enumerate(ends):
                if multiple := end.multiple(counter):
                    limit = limits[k == (multiple * (walk.step(loop) or 1) > 0)]
                    ends[k] = end.substituted(counter, walk.value(loop, limit))
    return {None if any(p.tick >= first for p in parameters_in(end)) else end for end in ends}


def _outermost(ends: set[Polynomial | None]) -> set[Polynomial | None]:
    """Of those that differ by a constant, the least and the greatest."""
    offsets = defaultdict(list)
    for end in filter(None, ends):
        offsets[end.varying].append(end.offset)
    kept = {base + pick(found) for base, found in offsets.items() for pick in (min, max)}
    if len(kept) > _MOST_ENDS:
        raise GiveUpError
    return kept | ends & {None}


def _reaches(ends: set[Polynomial | None], bound: Polynomial, direction: int) -> bool:
    beyond = [((end - bound) * direction).constant for end in ends if end]
    if any(beyond_by and beyond_by > 0 for beyond_by in beyond):  # it runs on into the next column
        raise GiveUpError
    return 0 in beyond
