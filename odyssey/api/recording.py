"""What a pullback owns: a tape, and a copy of the variables that its sweep reads in place."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from odyssey.diagnostics import UsageError
from odyssey.ir import Symbol
from odyssey.native.loading import Array, Buffers, FortranError
from odyssey.native.tapes import Pool, Tape

Values = Mapping[Symbol, Array]
Copies = list[tuple[Array, Array]]  # storage, and what it held

ONE = np.ones(())  # the seed of a gradient: it fits any shape with one element


def copies(arrays: Iterable[Array]) -> Copies:
    return [(array, array.copy("K")) for array in arrays]


def restore(kept: Copies) -> None:
    for array, contents in kept:
        array[...] = contents


def seed(derivatives: Values, values: Values) -> None:
    for symbol, value in values.items():
        array = derivatives[symbol]
        if value is ONE and array.size != 1:
            raise UsageError(
                f"A gradient is of one number, and {symbol.name} has shape {array.shape}."
            )
        if value is not ONE and value.shape != array.shape:
            raise UsageError(
                f"The derivative of {symbol.name} has shape {array.shape}, not {value.shape}."
            )
        array[...] = value


def is_same(first: Array, second: Array) -> bool:
    """Whether two runs gave one value, but for rounding."""
    if first.shape != second.shape:
        return False
    if (first == second).all():
        return True
    eps = max(np.finfo(first.dtype).eps, np.finfo(second.dtype).eps)
    gap = eps**0.5 * np.abs(np.nan_to_num(first)).max(initial=0)
    return np.allclose(first, second, rtol=0, atol=gap, equal_nan=True)


class Recording:
    """Runs the forward sweep on buffers that are filled. `shared` is the rest that it may change.

    A checkpointed sweep spends its tape. The next one records it again, from the same start.
    """

    _tape: Tape | None  # None once it is spent

    def __init__(self, buffers: Buffers, shared: Sequence[Array], pool: Pool) -> None:
        library = buffers.library
        self.shared, self._buffers, self._pool = shared, buffers, pool
        self._variables = [*(buffers.values[s] for s in library.interface.arguments), *shared]
        self._start = copies(self._variables) if pool.may_record_again else None
        self.outputs = self._record(tape := Tape(pool))
        self._first = [output.copy() for output in self.outputs if pool.may_record_again]
        self.nbytes = tape.nbytes + sum([array.nbytes for array in self._variables])

    def _record(self, tape: Tape) -> list[Array]:
        buffers = self._buffers
        tape.run(buffers.record)
        self._tape, self._end = tape, copies(self._variables)
        return [buffers.values[symbol].copy("K") for symbol in buffers.library.interface.of]

    def _record_again(self) -> Tape:
        restore(self._start or [])
        tape = Tape(self._pool)
        if not all(map(is_same, self._first, self._record(tape))):
            self._tape = None
            raise FortranError(
                "This pullback's tape is spent, or was left behind by a fork, and the model gives "
                "another value when it is run again. Call vjp anew, or load without checkpoints."
            )
        return tape

    def sweep(self, seeds: Values, wanted: Sequence[Symbol]) -> list[Array]:
        """The caller puts `shared` back afterwards."""
        [derivatives] = self._buffers.derivatives.values()
        for array in derivatives.values():
            array.fill(0)
        seed(derivatives, seeds)
        tape = self._tape
        if tape is None or tape.is_inherited:
            tape = self._record_again()
        restore(self._end)
        changes = tape.changes
        try:
            tape.run(self._buffers.call)
        finally:
            if self._buffers.library.spends_tape and tape.changes != changes:
                self._tape = None
        return [derivatives[symbol].copy("K") for symbol in wanted]
