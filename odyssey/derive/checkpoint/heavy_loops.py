"""The loops that cost less to run again than to tape whole, though no limit on memory is given.

Once a tape has left the cache, writing and reading a byte of it takes as long as an operation. So
these are loops that may tape megabytes, and do few operations for each byte. The sizes here are
guesses. Whether a step is run again is decided at run time, by `checkpoints.f90.in`.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import islice
from math import prod

from odyssey.activity.variants import Variant
from odyssey.analysis.accesses import accesses
from odyssey.analysis.callgraph import levels, reached_from
from odyssey.analysis.effects import Effects
from odyssey.derive.checkpoint.sites import CheckpointSite, site_of
from odyssey.derive.reverse.cost import Cost, Kept, operations
from odyssey.ir import Do, GlobalName, Io, Loop, Maker, Range, Ref, Statement
from odyssey.ir.build import extent, trip_count
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import bodies, calls_in, walk

_GUESS = 100  # trips of a loop, or elements of a dimension, where those are not constants
_LEAST_BYTES = 12 * 10**6
_BYTES_PER_OPERATION = 1.5  # at least
_MOST_STATEMENTS = 600  # that a step reaches; the guesses about a larger one are worth little


def heavy_loops(
    effects: Effects,
    variants: Mapping[GlobalName, Variant],
    costs: Callable[[GlobalName], list[Cost]],
) -> list[CheckpointSite]:
    """Of a nest, the innermost that is heavy. `costs` gives those of a variant, taped whole."""
    weighing, depths = _Weighing(effects, cache(costs)), levels(effects.graph)
    callees_first = sorted(variants.values(), key=lambda variant: depths[variant.routine.name])
    return [site for variant in callees_first for site in weighing.heavy_in(variant)]


class _Weighing:
    def __init__(self, effects: Effects, costs: Callable[[GlobalName], list[Cost]]) -> None:
        self.effects, self.program, self.costs = effects, effects.program, costs
        self.taken: set[Statement] = set()
        self._trips = cache(self._guess_trips)
        self._tape = cache(lambda variant: sum(self._bytes(cost, 0) for cost in costs(variant)))
        self._work_of = cache(lambda name: sum(map(self._work, self.program[name].body)))
        self._statements = cache(lambda name: [*walk(self.program[name].body)])
        statements = (s for name in self.program for s in self._statements(name))
        self._loops = {s.position: s for s in statements if type(s) is Do}

    def heavy_in(self, variant: Variant) -> Iterator[CheckpointSite]:
        for loop in reversed(self._statements(variant.routine.name)):
            if isinstance(loop, Do | Loop) and self._can_repeat(loop):
                size = sum(
                    self._bytes(cost, depth)
                    for cost in self.costs(variant.name)
                    for depth, around in enumerate(cost.around)
                    if around.position == loop.position and type(around) is type(loop)
                )
                is_heavy = size >= _LEAST_BYTES and size >= _BYTES_PER_OPERATION * self._work(loop)
                if is_heavy and (site := site_of(variant.routine, loop)):
                    self.taken.add(loop)
                    yield site

    def _bytes(self, cost: Cost, depth: int) -> int:
        """Over the trips of the loops around it, from that depth inwards."""
        each = sum(map(_size, cost.kept)) + sum(map(self._tape, cost.variants))
        return each * prod(map(self._trips, cost.around[depth:]))

    def _guess_trips(self, statement: Statement) -> int:
        """It may be only the head of a loop."""
        if type(statement) is not Do:
            return _GUESS if type(statement) is Loop else 1
        if known := integer_value(trip_count(statement.start, statement.stop, statement.step)):
            return known
        return _most_trips(self._loops.get(statement.position, statement))

    def _work(self, statement: Statement) -> int:
        called = (call.callee_name for call in calls_in(statement))
        inside = sum(self._work(inner) for body in bodies(statement) for inner in body)
        own = operations(statement) + sum(self._work_of(n) for n in called if n in self.program)
        return own + self._trips(statement) * inside

    def _can_repeat(self, loop: Do | Loop) -> bool:
        """Whether it is a small, deep nest that only computes and prints, and so needs no log."""
        statements = [*islice(walk([loop]), _MOST_STATEMENTS + 1)]
        called = {call.callee_name for s in statements for call in calls_in(s)}
        for name in reached_from(self.effects.graph, called & self.program.keys()):
            if routine := self.program.get(name):
                statements += self._statements(name)
                if routine.rule or routine.recursive or len(statements) > _MOST_STATEMENTS:
                    return False
        return (
            len(statements) <= _MOST_STATEMENTS
            and (
                sum(isinstance(s, Do | Loop) for s in statements) > 2 or self._trips(loop) > _GUESS
            )
            and self.taken.isdisjoint(statements)
            and all(map(self._is_plain, statements))
        )

    def _is_plain(self, statement: Statement) -> bool:
        if type(statement) is Io:
            return statement.keyword in ("WRITE", "PRINT") and not calls_in(statement)
        return all(
            self.effects.callee(call) or call.callee.origin is Maker.RUNTIME
            for call in calls_in(statement)
        )


def _size(kept: Kept) -> int:
    what = kept.what
    if type(what) is not Ref:
        return what.type.size
    parts = zip(what.subscripts or what.symbol.shape, what.symbol.shape, strict=False)
    return what.type.size * prod(
        integer_value(extent(part)) or _length(declared)
        for part, declared in parts
        if type(part) is Range
    )


def _length(declared: Range) -> int:
    """A guess at how much of a dimension is used. A declared extent of 1 may stand for any."""
    count = (declared.upper and integer_value(extent(declared))) or 0
    return count if 1 < count < _GUESS else _GUESS


@lru_cache(1 << 10)
def _most_trips(loop: Do) -> int:
    """A guess, from the dimensions that its counter runs along."""
    lengths = (
        _length(declared)
        for statement in walk(loop.body)
        for ref in accesses(statement).references
        for subscript, declared in zip(ref.subscripts, ref.symbol.shape, strict=False)
        if subscript == loop.counter
    )
    return min(lengths, default=_GUESS)
