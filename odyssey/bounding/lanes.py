"""Running all the iterations of a loop at once, each a lane of NumPy's arrays.

No analysis says which loops allow it. The loop is tried, and the elements that it touched say
whether an iteration could have seen another. If so, the interpreter goes back and takes them
in turn. Each loop of a nest adds an axis in front of those of the loops around it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from odyssey.bounding.interval import Array, Axes
from odyssey.bounding.jets import Jet, JetSpace, Quantity
from odyssey.bounding.memory import Area, Memory
from odyssey.diagnostics import SourceError


class Sequential(Exception):
    """The innermost loop that is being tried cannot run at once."""


class _OuterSequential(Exception):
    """Two nested loops cannot both run at once. The outer is shorter, so it should run in turn."""


@dataclass
class _Attempt:
    """What a loop that is being tried has done to memory."""

    trips: int
    # Elements that every iteration sets before it reads them, so that each has its own.
    private: dict[tuple[Area, int], Quantity] = field(default_factory=dict)
    sums: list[tuple[Area, Array, Jet]] = field(default_factory=list)  # added at the end
    reads: dict[Area, list[Array]] = field(default_factory=dict)
    writes: dict[Area, list[Array]] = field(default_factory=dict)


class Lanes:
    """Memory, as the loops that are being tried see it."""

    def __init__(self, space: JetSpace) -> None:
        self._space = space
        self.memory = Memory(space)
        self.loops: list[_Attempt] = []

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(loop.trips for loop in reversed(self.loops))

    def attempt(self, counts: Array, run: Callable[[Array], None]) -> bool:
        """Run a loop's body once, for all these values of its counter; or else change nothing."""
        memory, loops = self.memory.fork(), self.loops
        self.loops = [replace(it, private=dict(it.private), sums=list(it.sums)) for it in loops]
        self.loops.append(_Attempt(counts.size))
        try:
            run(counts.reshape(-1, *[1] * len(loops)))
            self._leave()
        except (
            Sequential,
            _OuterSequential,
            SourceError,
        ) as fault:  # wrong order may cause an error
            self.memory, self.loops = memory, loops
            if isinstance(fault, _OuterSequential) and loops:
                raise Sequential from None
            return False
        return True

    def _depth(self, area: Area, index: Array) -> int:
        """The depth, from 1, of the innermost loop to which the element is private; 0 if none."""
        if index.ndim == 0:
            for depth in range(len(self.loops), 0, -1):
                if (area, int(index)) in self.loops[depth - 1].private:
                    return depth
        return 0

    def read(self, area: Area, index: Array) -> Quantity:
        depth = self._depth(area, index)
        for loop in self.loops[depth:]:
            loop.reads.setdefault(area, []).append(index)
        if depth:
            return self.loops[depth - 1].private[area, int(index)]
        return self.memory.read(area, index)

    def write(self, area: Area, index: Array, value: Quantity) -> None:
        if self.loops and index.ndim == 0:
            self.loops[-1].private[area, int(index)] = value
            return
        if self.loops:
            if np.broadcast_shapes(index.shape, value.shape) != index.shape:  # as in a work array
                raise _OuterSequential if index.size > math.prod(self.shape[1:]) else Sequential
            for loop in self.loops:
                loop.writes.setdefault(area, []).append(index)
        self.memory.write(area, index, value)

    def free(self, areas: list[Area]) -> None:
        for area in areas:
            self.memory.free(area)
        for loop in self.loops:
            loop.private = {
                key: value for key, value in loop.private.items() if key[0] not in areas
            }

    def sharing(self, area: Area, index: Array) -> Axes:
        """The axes of the loops whose iterations all have this element in common."""
        lengths = (1,) * (len(self.loops) - index.ndim) + index.shape
        inside = len(self.loops) - self._depth(area, index)
        return tuple(axis for axis in range(inside) if lengths[axis] == 1)

    def add(self, area: Area, index: Array, axes: Axes, total: Jet) -> None:
        """Add a sum over those axes, when the outermost of their loops ends."""
        self.loops[-1 - axes[-1]].sums.append((area, index, total))

    def _leave(self) -> None:
        loop, rank = self.loops[-1], len(self.loops)
        _check_independent(loop, np.arange(loop.trips).reshape(-1, *[1] * (rank - 1)))
        self.loops.pop()
        for area, index, total in loop.sums:
            index, total = _trimmed(index), _trimmed(total)
            before = self._space.jet(self.read(area, index))
            self.write(area, index, (before + total).stored())
        for (area, element), value in loop.private.items():
            self.write(
                area, np.asarray(element), _last(value) if len(value.shape) == rank else value
            )


def _trimmed(value: Quantity) -> Quantity:
    """Without its leading axes of length 1."""
    shape = value.shape
    while shape[:1] == (1,):
        shape = shape[1:]
    return value.reshape(shape)


def _last(value: Quantity) -> Quantity:
    if isinstance(value, Jet):
        return value.take(np.arange(np.prod(value.shape)).reshape(value.shape)[-1])
    return value[-1, ...]


def _check_independent(loop: _Attempt, iterations: Array) -> None:
    """Raise `Sequential` if one iteration may have seen another's work.

    Only its writer may touch a written element, and none may touch a shared copy of a private
    element or of a sum.
    """
    private: dict[Area, list[Array]] = {}
    for area, element in loop.private:
        private.setdefault(area, []).append(np.asarray(element))
    summed: dict[Area, list[Array]] = {}
    for area, index, _ in loop.sums:
        summed.setdefault(area, []).append(index)
        if np.unique(index).size < index.size or np.isin(index, private.get(area, [])).any():
            raise Sequential
    for area in {**loop.writes, **private, **summed}:
        touched = loop.reads.get(area, []) + loop.writes.get(area, [])
        if not touched:
            continue
        anyone, no_one = -1, -2
        owners = np.full(area.size, anyone)
        for index in loop.writes.get(area, []):
            elements, writers = np.broadcast_arrays(index, iterations)
            owners[elements] = writers
        for index in private.get(area, []) + summed.get(area, []):
            owners[index] = no_one
        if any(((owners[i] != anyone) & (owners[i] != iterations)).any() for i in touched):
            raise Sequential
