"""Evaluates a library's modes at and around a point."""

from collections.abc import Mapping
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
    """A library and a point at which to run it."""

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

        def work() -> tuple[list[Array], list[Array]]:
            if SETUP in self.library.numbers:
                self.library.call(SETUP)
            for _ in range(calls):
                buffers = Buffers(
                    self.library, mode, self.dimensions.shapes, self.dimensions.lengths
                )
                derivatives = next(iter(buffers.derivatives.values()), {})
                for symbol, value in self.point.items():
                    if symbol.type.is_differentiable:
                        self._put(buffers.values[symbol], flat(value), shift.get(symbol))
                    else:
                        buffers.values[symbol][...] = value
                for symbol, seed in seeds.items():
                    self._put(derivatives[symbol], seed, None)
                buffers.call()
            values = [self._get(buffers.values[symbol]) for symbol in observed]
            return values, [self._get(derivatives[symbol])[0] for symbol in derived]

        values, derivatives = self.folder.run(f"the {mode}", work, self.seconds)
        return Outcome(
            {symbol: pair[0] for symbol, pair in zip(observed, values, strict=True)},
            {symbol: pair[1] for symbol, pair in zip(observed, values, strict=True)},
            dict(zip(derived, derivatives, strict=True)),
        )

    def for_steps(self, seconds: float) -> "Bench":
        """Given how long a run takes. A long step may well keep an iteration from ending."""
        return replace(self, seconds=min(self.seconds, 5 + 20 * seconds))

    def _put(self, array: Array, value: Array, shift: Array | None) -> None:
        shift = np.zeros_like(value) if shift is None else shift
        if array.dtype.kind != "V":
            array.reshape(-1, order="F").view(array.real.dtype)[:] = value + shift
        elif array.size:
            self.library.module.odyssey_widen(array.ctypes.data, value, shift)

    def _get(self, array: Array) -> Array:
        if array.dtype.kind == "V":
            return np.array(
                self.library.module.odyssey_narrow(array.ctypes.data, array.nbytes // 16)
            )
        return np.array([flat(array), np.zeros_like(flat(array))])
