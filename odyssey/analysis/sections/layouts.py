"""How an array lies in storage, and the same storage as elements of another array."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from odyssey.analysis.sections import sets
from odyssey.analysis.sections.polynomials import Polynomial, Subscript, times, value_of
from odyssey.analysis.sections.sets import Set
from odyssey.immutable import immutable
from odyssey.ir import Expr, Symbol
from odyssey.ir.arrays import has_assumed_size


@immutable()
class Layout:
    """A scalar is an array of one element."""

    lowers: tuple[Polynomial, ...]
    uppers: tuple[Polynomial, ...]  # one fewer for an array of assumed size
    size: int  # of an element in bytes, or 0 if that is not known
    has_start: bool = True  # whether the last subscript stays above its lower bound

    @staticmethod
    def of(symbol: Symbol, is_dummy: bool, value: Callable[[Expr], Polynomial]) -> Layout:
        if not symbol.shape:
            return Layout((value_of(1),), (value_of(1),), symbol.type.size)
        uppers = [value(bounds.upper) for bounds in symbol.shape if bounds.upper]
        if is_dummy and has_assumed_size(symbol):
            del uppers[len(symbol.shape) - 1 :]
        lowers = tuple(value(bounds.lower) for bounds in symbol.shape)
        return Layout(lowers, tuple(uppers), symbol.type.size)

    @property
    def rank(self) -> int:
        return len(self.lowers)

    @property
    def has_end(self) -> bool:
        return len(self.uppers) == self.rank

    @property
    def extents(self) -> list[Polynomial]:
        return [upper - lower + 1 for lower, upper in zip(self.lowers, self.uppers, strict=False)]

    def endless(self) -> Layout:
        return Layout(self.lowers, self.uppers[: self.rank - 1], self.size)

    def unlimited(self) -> Layout:
        """With a last subscript that may be anything."""
        return Layout(self.lowers, self.uppers[: self.rank - 1], self.size, has_start=False)

    def before(self) -> Set:
        """The elements that lie before the first."""
        return self.leading() & sets.where(self.rank, f"s{self.rank - 1} < {self.lowers[-1]}")

    def bounds(self, k: int) -> str:
        if k == self.rank - 1 and not self.has_start:
            return sets.TRUE
        return f"{self.lowers[k]} <= s{k}" + (f" <= {self.uppers[k]}" if self.uppers[k:] else "")

    def leading(self) -> Set:
        """The elements whose subscripts, but for the last, are in bounds."""
        return sets.where(self.rank, *map(self.bounds, range(self.rank - 1)))

    def declared(self) -> Set:
        return sets.where(self.rank, *map(self.bounds, range(self.rank)))

    def offset(self, subscripts: Sequence[Polynomial]) -> Polynomial | None:
        """In elements from the first."""
        total: Polynomial | None = subscripts[-1] - self.lowers[-1]
        for k in reversed(range(self.rank - 1)):
            total = total and times(total, self.extents[k])
            total = total and total + subscripts[k] - self.lowers[k]
        return total

    def address(self, letter: str) -> Polynomial | None:
        """The offset in bytes of the element with subscripts of this letter, if it is affine."""
        if not self.size or any(e.constant is None for e in self.extents[: self.rank - 1]):
            return None
        offset = self.offset([value_of(Subscript(letter, k)) for k in range(self.rank)])
        return offset and offset * self.size

    def confine(self, elements: Set) -> Set:
        """Fall back on the declared bounds where the subscripts give none."""
        if elements.is_bounded():
            return elements
        lowers = self.lowers if self.has_start else self.lowers[:-1]
        limits = [(k, False, f"s{k} >= {lower}") for k, lower in enumerate(lowers)]
        limits += ((k, True, f"s{k} <= {upper}") for k, upper in enumerate(self.uppers))
        parts = []
        for piece in sets.pieces(elements):
            missing = (text for k, above, text in limits if not sets.is_limited(piece, k, above))
            parts.append(piece & sets.where(self.rank, *missing))
        return sets.union(self.rank, parts)


def overlay(elements: Set, source: Layout, target: Layout, shift: Polynomial, must: bool) -> Set:
    """The target's elements under these, if the source starts `shift` bytes after the target.

    With `must`, only those that lie wholly under one.
    """
    if source == target and source.size and shift.constant == 0:
        return elements
    first, second = source.address("r"), target.address("s")
    if first is None or second is None:
        return sets.nothing(target.rank) if must else target.declared()
    least, most = (0, source.size - target.size) if must else (1 - target.size, source.size - 1)
    near = f"{least} <= {second - first - shift} <= {most}"
    return sets.image(elements & source.leading(), target.rank, [near]) & target.leading()


def associate(
    elements: Set, dummy: Layout, actual: Layout, start: Sequence[Polynomial], must: bool
) -> Set:
    """The actual's elements under the dummy's, whose first is at `start`."""
    inner = dummy.rank - 1
    is_aligned = (
        dummy.size == actual.size != 0
        and dummy.rank <= actual.rank
        and dummy.extents[:inner] == actual.extents[:inner]
    )
    moves = [f"r{k} + {start[k] - dummy.lowers[k]}" for k in range(min(dummy.rank, actual.rank))]
    moved = [f"s{k} = {move}" for k, move in enumerate([*moves, *start[dummy.rank :]])]
    if is_aligned and dummy.rank == actual.rank and tuple(start[:inner]) == actual.lowers[:inner]:
        return sets.image(elements, actual.rank, moved)
    offset = actual.offset(start)
    if dummy.address("r") and actual.address("s") and offset:
        return overlay(elements, dummy, actual, offset * actual.size, must)
    if not is_aligned:
        return sets.nothing(actual.rank) if must else _reshaped(elements, dummy, actual, start)
    # A column that is too long legally runs on into the next ones.
    block = sets.image(elements & dummy.leading(), actual.rank, moved)
    inside = block & actual.leading()
    if must:
        return inside
    beyond = block & sets.where(actual.rank, *(f"s{k} >= {s}" for k, s in enumerate(actual.lowers)))
    later = onwards(actual, start).intersect_params((beyond - inside).params())
    return inside | later | _earlier(block - beyond - inside, actual)


def _earlier(below: Set, actual: Layout) -> Set:
    """Any element, if a dummy's subscripts go below its start by design."""
    if below.is_empty() or not sets.persists(below):
        return sets.nothing(actual.rank)
    return actual.leading().intersect_params(below.params())


def run_on(layout: Layout, subscripts: Sequence[Polynomial], axis: int, must: bool) -> Set:
    """The element for subscripts of which those up to `axis` may leave their bounds."""
    if not axis:
        column, start = (
            Layout(layout.lowers[:1], (), layout.size),
            (layout.lowers[0], *subscripts[1:]),
        )
        return associate(sets.where(1, f"s0 = {subscripts[0]}"), column, layout, start, must)
    if layout.address("s") and (offset := layout.offset(subscripts)):
        row = Layout((value_of(0),), (), layout.size)
        return overlay(sets.where(1, f"s0 = {offset}"), row, layout, value_of(0), must)
    element = sets.where(layout.rank, *(f"s{k} = {s}" for k, s in enumerate(subscripts)))
    anywhere = layout.leading().intersect_params((element - layout.leading()).params())
    return element & layout.leading() if must else (element & layout.leading()) | anywhere


def onwards(actual: Layout, start: Sequence[Polynomial]) -> Set:
    """All that a callee can reach from an element."""
    return actual.leading() & sets.where(actual.rank, f"s{actual.rank - 1} >= {start[-1]}")


def _reshaped(elements: Set, dummy: Layout, actual: Layout, start: Sequence[Polynomial]) -> Set:
    reach = onwards(actual, start)
    is_measured = actual.rank == 1 and dummy.size == actual.size != 0 and dummy.has_end
    if is_measured and (last := dummy.offset(dummy.uppers)):
        excess = (elements & dummy.leading()) - dummy.declared()
        declared = sets.where(1, f"s0 <= {start[0] + last}")
        reach = (reach & declared) | reach.intersect_params(excess.params())
    return reach.intersect_params(elements.params()) | _earlier(elements & dummy.before(), actual)
