"""The loops that cost less to run again than to tape whole, though no limit on memory is given.

Once a tape has left the cache, writing and reading a byte of it takes as long as an operation. So
these are loops that may tape megabytes, and do few operations for each byte. The sizes here are
guesses. Whether a step is run again is decided at run time, by `checkpoints.f90.in`.
"""

from collections.abc import Iterator, Mapping
from math import prod

from odyssey.activity.variants import Variant
from odyssey.analysis.callgraph import bottom_up, is_cycle, reached_from
from odyssey.analysis.effects import Effects
from odyssey.derive.checkpoint.sites import CheckpointSite, site_of
from odyssey.derive.reverse.cost import Cost, Kept, operations
from odyssey.ir import Do, GlobalName, Io, Loop, Maker, Ref, Routine, Statement
from odyssey.ir.arrays import ranges
from odyssey.ir.build import extent, trip_count
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import bodies, calls_in, walk

_GUESS = 100  # trips of a loop, or elements of a dimension, where those are not constants
_LEAST_BYTES = 12 * 10**6
_LEAST_BYTES_PER_OPERATION = 1.5
_MOST_STATEMENTS = 600  # that a step reaches; the guesses about a larger one are worth little


def heavy_loops(
    effects: Effects, variants: Mapping[GlobalName, Variant], costs: Mapping[GlobalName, list[Cost]]
) -> set[CheckpointSite]:
    """Of a nest, the innermost that is heavy. `costs` are those of each variant, taped whole."""
    weighing = _Weighing(effects, costs)
    by_routine: dict[GlobalName, list[GlobalName]] = {}
    for name, variant in variants.items():
        by_routine.setdefault(variant.routine.name, []).append(name)
    found: set[CheckpointSite] = set()
    for group in bottom_up(effects.graph):
        for routine in (effects.program[name] for name in group if name in effects.program):
            if is_cycle(effects.graph, group):
                weighing.barred.add(routine.name)
            for name in by_routine.get(routine.name, ()):
                found.update(weighing.heavy_in(routine, name))
            weighing.operations[routine.name] = sum(map(weighing.work, routine.body))
    return found


class _Weighing:
    """Callees come first."""

    def __init__(self, effects: Effects, costs: Mapping[GlobalName, list[Cost]]) -> None:
        self.effects, self.costs = effects, costs
        self.bytes: dict[GlobalName, int] = {}  # of a call of each variant, if no loop is run again
        self.operations: dict[GlobalName, int] = {}  # of a call of each routine
        self.barred: set[GlobalName] = set()  # from being run again; so are their callers

    def heavy_in(self, routine: Routine, variant: GlobalName) -> Iterator[CheckpointSite]:
        costs = self.costs[variant]
        self.bytes[variant] = sum(self._bytes(cost, 0) for cost in costs)
        if self.bytes[variant] < _LEAST_BYTES:
            return
        taken: set[Statement] = set()
        for loop in reversed([s for s in walk(routine.body) if isinstance(s, Do | Loop)]):
            size = sum(
                self._bytes(cost, depth)
                for cost in costs
                for depth, around in enumerate(cost.around)
                if around.position == loop.position and type(around) is type(loop)
            )
            if (
                size >= max(_LEAST_BYTES, _LEAST_BYTES_PER_OPERATION * self.work(loop))
                and taken.isdisjoint(walk(loop.body))
                and self._can_repeat(loop)
                and (site := site_of(routine, loop))
            ):
                taken.add(loop)
                self.barred.add(routine.name)
                yield site

    def _bytes(self, cost: Cost, depth: int) -> int:
        """Over the trips of the loops around it, from that depth inwards."""
        each = sum(map(_size, cost.kept)) + sum(self.bytes.get(v, 0) for v in cost.variants)
        return each * prod(map(_trips, cost.around[depth:]))

    def work(self, statement: Statement) -> int:
        called = sum(self.operations.get(call.callee_name, 0) for call in calls_in(statement))
        inside = sum(self.work(inner) for body in bodies(statement) for inner in body)
        return operations(statement) + called + _trips(statement) * inside

    def _can_repeat(self, loop: Do | Loop) -> bool:
        """Whether it is small, and only computes and prints, so that it needs no log."""
        program = self.effects.program
        called = {call.callee_name for s in walk(loop.body) for call in calls_in(s)}
        reached = [*reached_from(self.effects.graph, called & program.keys())]
        routines = [program[name] for name in reached if name in program]
        statements = [s for body in (loop.body, *(r.body for r in routines)) for s in walk(body)]
        return (
            len(statements) <= _MOST_STATEMENTS
            and self.barred.isdisjoint(reached)
            and not any(routine.rule for routine in routines)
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
    sections = ranges(kept.what) if type(kept.what) is Ref else ()
    return kept.what.type.size * prod(integer_value(extent(s)) or _GUESS for s in sections)


def _trips(statement: Statement) -> int:
    if type(statement) is Do:
        return integer_value(trip_count(statement.start, statement.stop, statement.step)) or _GUESS
    return _GUESS if type(statement) is Loop else 1
