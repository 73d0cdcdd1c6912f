"""Derivatives as matrices, with the inputs in one vector and the outputs in another."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from odyssey.api.instance import Instance, Seeds, Sweep
from odyssey.api.isolated import Isolated
from odyssey.api.recording import Values, is_same
from odyssey.diagnostics import UsageError
from odyssey.ir import Base, Symbol
from odyssey.native.interface import Shape
from odyssey.native.loading import Array, FortranError

_BATCH = 32  # directions in one call: each takes as much memory as the active variables do


class Packing:
    """How variables lie in one vector: one after another, each in the order of NumPy's `ravel`."""

    def __init__(self, symbols: Sequence[Symbol], shapes: Mapping[Symbol, Shape]) -> None:
        if any(symbol.type.base is Base.COMPLEX for symbol in symbols):
            raise UsageError("Matrices are of real variables. For complex ones, use jvp or vjp.")
        self.symbols, self.shapes = symbols, [shapes[symbol] for symbol in symbols]
        *self._cuts, self.size = accumulate(map(prod, self.shapes))

    def unpack(self, array: Array, axis: int = -1) -> list[Array]:
        """Split that axis into a part for each variable, in the variable's shape."""
        axis %= array.ndim
        return [
            part.reshape(array.shape[:axis] + shape + array.shape[axis + 1 :])
            for part, shape in zip(np.split(array, self._cuts, axis), self.shapes, strict=True)
        ]

    def seeds(self, array: Array) -> Values:
        return dict(zip(self.symbols, self.unpack(array), strict=True))

    def pack(self, parts: Sequence[Array], *leading: int) -> Array:
        sized = zip(parts, self.shapes, strict=True)
        return np.concatenate([part.reshape(*leading, prod(shape)) for part, shape in sized], -1)


class Matrices:
    """The derivatives at one point. The caller holds the instance's lock."""

    def __init__(self, instance: Instance | Isolated, given: Values, is_vector: bool) -> None:
        self.instance, self.given = instance, given
        self.is_vector = is_vector  # the point was given as one vector, and its axes stay whole
        interface, shapes = instance.interface, instance.shapes(given)
        self.inputs, self.outputs = Packing(interface.wrt, shapes), Packing(interface.of, shapes)
        self.state = instance.state()  # from which each call starts
        self.values: list[Array] = []
        self.shape = self.outputs.size, self.inputs.size

    def _calls(
        self, mode: str, seeds: Iterable[tuple[Seeds, int]], kind: str, wanted: Packing
    ) -> Iterator[Array]:
        """A call for each pair of seeds and number of directions, all from the same COMMON."""
        instance = self.instance
        for seed, count in seeds:
            instance.set_state(self.state)
            values, found = instance.call(mode, self.given, seed, {kind: wanted.symbols}, count)
            self.values = self.values or values
            if not all(map(is_same, self.values, values)):
                raise FortranError(
                    f"{instance.interface.head} gives another value when it is run again for "
                    "more directions: it keeps state in a SAVE variable or a file."
                )
            yield wanted.pack(found, count or 1)

    def _sums(
        self, mode: str, kind: str, packings: tuple[Packing, Packing], groups: Array, seed: float
    ) -> Array:
        count = groups.max(initial=-1) + 1
        batches = (np.arange(k, min(k + _BATCH, count)) for k in range(0, count, _BATCH))
        directions = (np.where(groups == batch[:, None], seed, 0.0) for batch in batches)
        seeds = (({kind: packings[0].seeds(rows)}, len(rows)) for rows in directions)
        found = [*self._calls(mode, seeds, kind, packings[1])]
        return np.concatenate(found) if found else np.zeros((0, packings[1].size))

    def column_sums(self, groups: Array, seed: float) -> Array:
        """A row for each group of the Jacobian's columns: their sum, times the seed."""
        return self._sums("vector", "TTL", (self.inputs, self.outputs), groups, seed)

    def reached(self, groups: Array, seed: float) -> Array:
        """As `column_sums`, by code in which no zero stops a NaN."""
        return self._sums("pattern", "TTL", (self.inputs, self.outputs), groups, seed)

    def row_sums(self, groups: Array, seed: float) -> Array:
        return self._sums("covector", "CCL", (self.outputs, self.inputs), groups, seed)

    def jacobian(self) -> Array:
        rows, columns = self.shape
        if rows < columns:
            return self.row_sums(np.arange(rows), 1.0)
        return self.column_sums(np.arange(columns), 1.0).T

    def hessian(self) -> Array:
        seeds = (
            ({"TTL": self.inputs.seeds(direction), "CCL": self.outputs.seeds(weights)}, 0)
            for weights in np.eye(self.outputs.size)
            for direction in np.eye(self.inputs.size)
        )
        found = np.array([*self._calls("hessian", seeds, "CTL", self.inputs)])
        return found.reshape(*self.shape, self.inputs.size)

    def nested(self, array: Array, axis: int = 0, packing: Packing | None = None) -> Any:
        """Unpack each axis into its variable's shape, or into a tuple if there are several."""
        if axis == array.ndim or (self.is_vector and packing is self.inputs):
            return array[()]
        packing = packing or self.outputs
        parts = zip(packing.unpack(array, axis), packing.shapes, strict=True)
        found = tuple(self.nested(part, axis + len(shape), self.inputs) for part, shape in parts)
        return found[0] if len(found) == 1 else found

    def operator(self) -> Any:
        from scipy.sparse.linalg import LinearOperator

        instance = self.instance
        # Both recordings start from the same COMMON, so that it changes as in one call.
        pull = instance.record("split", self.given).sweep
        instance.set_state(self.state)
        outputs, push, _ = instance.record("reuse", self.given)

        def product(sweep: Sweep, source: Packing, target: Packing, vector: Array) -> Array:
            if np.iscomplexobj(vector):
                real, imaginary = (
                    product(sweep, source, target, v) for v in (vector.real, vector.imag)
                )
                return real + 1j * imaginary
            return target.pack(sweep(source.seeds(vector.ravel()), target.symbols))

        return LinearOperator(
            self.shape,
            partial(product, push, self.inputs, self.outputs),
            partial(product, pull, self.outputs, self.inputs),
            dtype=np.result_type(*outputs),
        )
