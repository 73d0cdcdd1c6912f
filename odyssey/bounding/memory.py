"""Storage that is cheap to fork at a branch, and the join of two forks."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from odyssey.bounding.concrete import dtype, unsupported
from odyssey.bounding.interval import Array
from odyssey.bounding.jets import Jet, JetSpace, Quantity
from odyssey.diagnostics import SourceError
from odyssey.ir import Base, Type

_UNSET, _PASSIVE = 0, 1  # in `jet_ids`; any other number is the `id` of the element's jet


@dataclass(frozen=True, eq=False)
class Area:
    """A run of elements of one type: a variable, or variables that share storage."""

    name: str
    type: Type
    size: int
    starts_zero: bool = False


@dataclass(frozen=True)
class _Elements:
    jet_ids: Array
    numbers: Array  # the values of the passive elements
    jets: Array  # for each other element, the jet that holds it
    lanes: Array  # and its lane in that jet

    @staticmethod
    def new(area: Area) -> _Elements:
        jet_ids = np.full(area.size, _PASSIVE if area.starts_zero else _UNSET)
        numbers = np.zeros(area.size, dtype(area.type))
        if area.type.base is Base.CHARACTER:  # blank, as a string may be set in parts
            jet_ids[:], numbers[:] = _PASSIVE, ""
        return _Elements(jet_ids, numbers, np.empty(area.size, object), np.zeros(area.size, int))

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.jet_ids, self.numbers, self.jets, self.lanes


class Memory:
    def __init__(self, space: JetSpace, areas: dict[Area, _Elements] | None = None) -> None:
        self._space, self._areas = space, areas or {}
        self._own: set[Area] = set()  # the areas that no fork shares; others are copied on write

    def fork(self) -> Memory:
        self._own.clear()
        return Memory(self._space, dict(self._areas))

    def free(self, area: Area) -> None:
        self._areas.pop(area, None)
        self._own.discard(area)

    def _elements(self, area: Area) -> _Elements:
        if area not in self._areas:
            self._areas[area] = _Elements.new(area)
            self._own.add(area)
        return self._areas[area]

    def _writable(self, area: Area) -> _Elements:
        elements = self._elements(area)
        if area not in self._own:
            self._areas[area] = _Elements(*(array.copy() for array in elements.arrays))
            self._own.add(area)
        return self._areas[area]

    def read(self, area: Area, index: Array) -> Quantity:
        elements = self._elements(area)
        jet_ids = elements.jet_ids[index]
        if jet_ids == _PASSIVE if index.ndim == 0 else (jet_ids == _PASSIVE).all():
            return np.asarray(elements.numbers[index], elements.numbers.dtype)
        if not jet_ids.all():
            advice = "If it is an argument of the head or is in COMMON, give its value."
            raise SourceError("bad-run", f"{area.name} is read before it is set", None, advice)
        if (jet_ids == jet_ids.flat[0]).all():
            jet: Jet = elements.jets[index.flat[0]]
            return jet.take(elements.lanes[index])
        order = np.argsort(jet_ids, axis=None, kind="stable")
        starts = np.flatnonzero(np.diff(jet_ids.flat[order])) + 1
        groups = np.split(index.flat[order], starts)
        whole = self._space.concatenate([self._space.jet(self.read(area, g)) for g in groups])
        return whole.take(np.argsort(order).reshape(index.shape))

    def write(self, area: Area, index: Array, value: Quantity) -> None:
        elements = self._writable(area)
        if isinstance(value, Jet):
            elements.jet_ids[index], elements.jets[index] = id(value), value
            elements.lanes[index] = np.arange(math.prod(value.shape)).reshape(value.shape)
        else:
            elements.jet_ids[index], elements.jets[index] = _PASSIVE, None
            elements.numbers[index], elements.lanes[index] = value[()], 0

    def join(self, other: Memory) -> None:
        """Widen to cover the other memory too. An element set in only one keeps that value."""
        for area in self._areas | other._areas:
            mine, theirs = self._elements(area), other._elements(area)
            if mine is theirs:
                continue
            differ = (mine.jet_ids != theirs.jet_ids) | (mine.lanes != theirs.lanes)
            differ |= (mine.jet_ids == _PASSIVE) & (mine.numbers != theirs.numbers)
            unset = mine.jet_ids == _UNSET
            index = np.flatnonzero(differ & ~unset & (theirs.jet_ids != _UNSET))
            for target, source in zip(self._writable(area).arrays, theirs.arrays, strict=True):
                target[unset] = source[unset]
            if index.size and area.type.base in (Base.COMPLEX, Base.CHARACTER):
                raise unsupported(f"a branch that leaves {area.name} undecided")
            if index.size:
                a, b = (self._space.jet(memory.read(area, index)) for memory in (self, other))
                self.write(area, index, a.join(b).stored())
