"""Takes some variables out of a DATA list by counting, since its loops may be long."""

from bisect import bisect
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from odyssey.analysis.accesses import io_items
from odyssey.diagnostics import Position, SourceError
from odyssey.ir import Data, Expr, ImpliedDo, Ref, Symbol
from odyssey.ir.build import number
from odyssey.ir.constants import element_count, integer_value
from odyssey.ir.traverse import substitute, symbols

MOST_RAGGED_TRIPS = 20_000  # of the loops in one list whose counters bound other loops


def initialised(data: Data) -> set[Symbol]:
    return {target.symbol for target in io_items(data.targets) if type(target) is Ref}


def part_of_data(data: Data, wanted: Collection[Symbol], at: Position) -> Data:
    """The targets that are among these variables, with their values."""
    targets = tuple(_pruned(data.targets, wanted))
    if not targets or targets == data.targets:
        return replace(data, targets=targets)
    slots = _Counting(wanted, at).of_list(data.targets, {})
    ends = [slots.wanted_before(end) for end in accumulate((n for n, _ in data.values), initial=0)]
    runs = zip(ends, ends[1:], data.values, strict=False)
    values = tuple((end - start, value) for start, end, (_, value) in runs if end > start)
    return Data(targets if values else (), values)


def _pruned(targets: Sequence[Expr], wanted: Collection[Symbol]) -> Iterator[Expr]:
    for target in targets:
        if type(target) is ImpliedDo:
            if items := tuple(_pruned(target.items, wanted)):
                yield replace(target, items=items)
        elif type(target) is Ref and target.symbol in wanted:
            yield target


class _Slots:
    """Places for values: its parts one after another, so many times over.

    With no parts, it is a run of places that are all wanted, or none.
    """

    def __init__(self, repeats: int, parts: Sequence["_Slots"] | bool) -> None:
        self.parts: Sequence[_Slots] = ()
        if isinstance(parts, bool):
            self.starts, self.wanted_starts = [0, 1], [0, int(parts)]
        else:
            self.parts = parts
            self.starts = [*accumulate((part.count for part in parts), initial=0)]
            self.wanted_starts = [*accumulate((part.wanted for part in parts), initial=0)]
        self.count: int = repeats * self.starts[-1]
        self.wanted: int = repeats * self.wanted_starts[-1]

    def wanted_before(self, end: int) -> int:
        if end >= self.count:
            return self.wanted
        rounds, rest = divmod(end, self.starts[-1])
        index = bisect(self.starts, rest) - 1
        inner = self.parts[index].wanted_before(rest - self.starts[index]) if self.parts else 0
        return rounds * self.wanted_starts[-1] + self.wanted_starts[index] + inner


class _Counting:
    def __init__(self, wanted: Collection[Symbol], at: Position) -> None:
        self.wanted, self.at = wanted, at
        self.ragged_trips = 0

    def of_list(
        self, targets: Sequence[Expr], counters: dict[Symbol, Expr], repeats: int = 1
    ) -> _Slots:
        return _Slots(repeats, [self._of_target(target, counters) for target in targets])

    def _of_target(self, target: Expr, counters: dict[Symbol, Expr]) -> _Slots:
        if type(target) is Ref:
            count = 1 if target.subscripts else element_count(target.symbol) or 0
            return _Slots(count, target.symbol in self.wanted)
        assert type(target) is ImpliedDo
        start, stop, step = (integer_value(substitute(b, counters)) for b in _controls(target))
        if start is None or stop is None or not step:
            message = "the bounds of an implied DO in this routine's DATA are not constant"
            raise SourceError("unsupported", message, self.at)
        trips, counter = max(0, (stop - start + step) // step), target.counter.symbol
        if counter not in _in_controls(target.items):
            return self.of_list(target.items, counters, trips)
        self.ragged_trips += trips
        if self.ragged_trips > MOST_RAGGED_TRIPS:
            message = f"implied DOs that bound others run over {MOST_RAGGED_TRIPS:,} times in DATA"
            advice = "Give the variables that change a DATA statement of their own."
            raise SourceError("too-large", message, self.at, advice)
        values = (counters | {counter: number(start + trip * step)} for trip in range(trips))
        return _Slots(1, [self.of_list(target.items, each) for each in values])


def _controls(loop: ImpliedDo) -> tuple[Expr, ...]:
    return loop.start, loop.stop, loop.step


def _in_controls(targets: Sequence[Expr]) -> Iterator[Symbol]:
    for target in targets:
        if type(target) is ImpliedDo:
            yield from (symbol for control in _controls(target) for symbol in symbols(control))
            yield from _in_controls(target.items)
