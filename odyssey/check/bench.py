"""Evaluates a library's modes at and around a point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from odyssey.check.child import WorkingFolder
from odyssey.ir import Base, Symbol
from odyssey.native.arguments import Dimensions
from odyssey.native.loading import SETUP, Array, Buffers, Library

# Each variable's elements in Fortran's order, as doubles: two for a complex number, so that the
# plain dot product is the one under which the cotangent is the tangent's transpose.
Vector = Mapping[Symbol, Array]
NOTHING: Vector = {}


def flat(value: Array) -> Array:
    elements = np.ravel(value, order="F")
    return elements.view(elements.real.dtype).astype(np.float64)


@dataclass(frozen=True)
class Outcome:
    """What one run of a mode leaves."""

    values: Vector  # of the arguments, and the COMMON variables with derivatives
    rest: Vector  # what quadruple precision adds to `values`
    derivatives: Vector  # those that the mode gives

    def minus(self, other: "Outcome", symbol: Symbol) -> Array:
        change: Array = self.values[symbol] - other.values[symbol]
        change += self.rest[symbol] - other.rest[symbol]
        return change


@dataclass(frozen=True)
class Bench:
    """A library and a point at which to run it.

    On several ranks, each value of the point has a last axis for the rank, and a vector has the
    elements of one rank after those of another.
    """

    library: Library
    point: Mapping[Symbol, Array]
    dimensions: Dimensions
    folder: WorkingFolder
    seconds: float
    epsilon: float  # of the arithmetic that derivatives pass through

    def run(
        self, mode: str, seeds: Vector = NOTHING, shift: Vector = NOTHING, calls: int = 1
    ) -> Outcome:
        """Call the mode at the point plus the shift, in a new process. The last call counts."""
        interface = self.library.interface
        observed = [
            symbol
            for symbol in dict.fromkeys(interface.arguments + interface.named)
            if symbol.type.base is not Base.CHARACTER
        ]
        derived = {"tangent": interface.of, "cotangent": interface.wrt}.get(mode, ())

        ranks = range(self.folder.ranks)
        works = [
            _Run(mode, calls, self.dimensions, observed, derived, *self._of_rank(r, seeds, shift))
            for r in ranks
        ]
        found = self.folder.run_each(f"the {mode}", self.library, works, self.seconds)
        values, derivatives = (
            [np.concatenate(parts, axis=-1) for parts in zip(*kind, strict=True)]
            for kind in zip(*found, strict=True)
        )
        return Outcome(
            {symbol: pair[0] for symbol, pair in zip(observed, values, strict=True)},
            {symbol: pair[1] for symbol, pair in zip(observed, values, strict=True)},
            dict(zip(derived, derivatives, strict=True)),
        )

    def _of_rank(self, rank: int, seeds: Vector, shift: Vector) -> tuple[Vector, Vector, Vector]:
        """Its part of the point, and of each vector."""
        count = self.folder.ranks
        point = {s: v[..., rank] if count > 1 else v for s, v in self.point.items()}
        own = ({s: np.split(v, count)[rank] for s, v in each.items()} for each in (seeds, shift))
        return point, next(own), next(own)

    def for_steps(self, seconds: float) -> "Bench":
        """Given how long a run takes. A long step may well keep an iteration from ending."""
        return replace(self, seconds=min(self.seconds, 5 + 20 * seconds))


@dataclass(frozen=True)
class _Run:
    """What one process does."""

    mode: str
    calls: int
    dimensions: Dimensions
    observed: Sequence[Symbol]
    derived: Sequence[Symbol]
    point: Mapping[Symbol, Array]
    seeds: Vector
    shift: Vector

    def __call__(self, library: Library) -> tuple[list[Array], list[Array]]:
        if SETUP in library.numbers:
            library.call(SETUP)
        for _ in range(self.calls):
            buffers = Buffers(library, self.mode, self.dimensions.shapes, self.dimensions.lengths)
            derivatives = next(iter(buffers.derivatives.values()), {})
            for symbol, value in self.point.items():
                if symbol.type.is_differentiable:
                    _put(library, buffers.values[symbol], flat(value), self.shift.get(symbol))
                else:
                    buffers.values[symbol][...] = value
            for symbol, seed in self.seeds.items():
                _put(library, derivatives[symbol], seed, None)
            buffers.call()
        values = [_get(library, buffers.values[symbol]) for symbol in self.observed]
        return values, [_get(library, derivatives[symbol])[0] for symbol in self.derived]


def _put(library: Library, array: Array, value: Array, shift: Array | None) -> None:
    shift = np.zeros_like(value) if shift is None else shift
    if array.dtype.kind != "V":
        array.reshape(-1, order="F").view(array.real.dtype)[:] = value + shift
    elif array.size:
        library.module.odyssey_widen(array.ctypes.data, value, shift)


def _get(library: Library, array: Array) -> Array:
    if array.dtype.kind == "V":
        return np.array(library.module.odyssey_narrow(array.ctypes.data, array.nbytes // 16))
    return np.array([flat(array), np.zeros_like(flat(array))])
