"""One running copy of a Fortran program: a library for each mode, with COMMON carried between."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from odyssey.api.builds import Builds
from odyssey.api.recording import Copies, Recording, Values, copies, restore, seed
from odyssey.ir import Base, Symbol
from odyssey.native.arguments import infer_dimensions
from odyssey.native.compiled_modes import COPY, ORIGINAL
from odyssey.native.interface import MissingValue, Shape
from odyssey.native.loading import RECORD, RELEASE, SETUP, Array, Buffers, Library, Snapshot
from odyssey.native.tapes import Pool

Seeds = Mapping[str, Values]  # for each kind of derivative, as in `Mode.derivatives`
Sweep = Callable[[Values, Sequence[Symbol]], list[Array]]  # from seeds to the wanted derivatives
Blocks = dict[str, Array]


class Recorded(NamedTuple):
    outputs: list[Array]
    sweep: Sweep  # it owns the tape
    nbytes: int  # that it holds


@dataclass(frozen=True)
class _PreparedCall:
    """The buffers of a validated call, reused while the names, shapes and sizes stay the same."""

    signature: list[object]
    buffers: Buffers
    fills: list[tuple[Array, object]]  # the arrays that are not given, and what each starts as
    borrowed: list[Array]  # the COMMON variables that are given, which are put back afterwards

    def fill(self, given: Values) -> None:
        for array, start in self.fills:
            array.fill(start)
        for symbol, value in given.items():
            self.buffers.values[symbol][...] = value


class Instance:
    def __init__(self, builds: Builds) -> None:
        self.builds, self.interface = builds, builds.interface
        self._is_fresh = builds.supplier.is_fresh
        self.lock = threading.RLock()
        self._libraries: dict[str, Library] = {}
        self._prepared: dict[str, _PreparedCall] = {}
        self._pools: dict[str, Pool] = {}
        self._borrowed: Copies = []  # the storage that the running call must put back
        self._current = self._libraries[ORIGINAL] = self._load(ORIGINAL)
        self._has_setup = SETUP in self._current.numbers
        if self._has_setup:
            self._current.call(SETUP)
        blocks = self._current.blocks
        self._start = Snapshot({str(name): blocks[str(name)] for name in self.interface.changing})
        self._since_reset = weakref.WeakSet[Library]()  # the others are restarted before use
        self._plain = ORIGINAL  # the mode that gives values alone
        if self._is_fresh:
            self.reset()
        _instances.add(self)

    def reset(self) -> None:
        """Put back COMMON as the setup left it, and SAVE variables as they were at first."""
        with self.lock:
            self._start.restore(self._current.blocks)
            self._since_reset.clear()
            # The SAVE variables in the user's own objects are out of reach.
            self._plain = COPY if self.interface.saves else ORIGINAL

    def _begin(self, library: Library) -> Library:
        """Make a library ready for a call."""
        if library not in self._since_reset:
            library.restart()
            self._since_reset.add(library)
        if self._is_fresh:  # the generated code sees to its SAVE variables
            self._start.restore(library.blocks)
        return library

    def _load(self, mode: str) -> Library:
        return Library(self.builds[mode].binary, self.interface)

    def _switch(self, mode: str) -> Library:
        """Make the mode's library the current one, which holds the up-to-date COMMON."""
        library = self._libraries.get(mode)
        if library is not self._current:
            is_new = library is None
            library = self._libraries[mode] = library or self._load(mode)
            self._carry(self._current, library, is_new)
            self._current = library
        return self._current

    def _carry(self, source: Library, target: Library, is_new: bool) -> None:
        """Copy the COMMON blocks that may differ between the two libraries."""
        for name, block in source.blocks.items():
            if name in self.interface.changing or (is_new and self._has_setup):
                target.blocks[name][:] = block

    def shapes(self, given: Values) -> dict[Symbol, Shape]:
        with self.lock:
            library = self._begin(self._switch(ORIGINAL))
            values = self._prepare(library, ORIGINAL, given).buffers.values
            return {symbol: array.shape for symbol, array in values.items()}

    def record(self, mode: str, given: Values) -> Recorded:
        """Run the forward sweep. The linear sweep can then be run at any time."""
        with self.lock:
            library = self._begin(self._switch(mode))
            prepared = self._prepare(library, mode, given)
            if mode not in self._pools:
                self._pools[mode] = Pool(library)
            changing = (library.blocks[str(name)] for name in self.interface.changing)
            shared = [*changing, *library.saved.values(), *prepared.borrowed]
            self._borrowed = copies(prepared.borrowed)
            try:
                prepared.fill(given)
                recording = Recording(prepared.buffers, shared, self._pools[mode])
            finally:
                self._give_back()
            return Recorded(recording.outputs, partial(self._sweep, recording), recording.nbytes)

    def _sweep(self, recording: Recording, seeds: Values, wanted: Sequence[Symbol]) -> list[Array]:
        with self.lock:
            self._borrowed = copies(recording.shared)
            try:
                return recording.sweep(seeds, wanted)
            finally:
                self._give_back()

    def _give_back(self) -> None:
        restore(self._borrowed)
        self._borrowed = []

    def close_scratch_files(self) -> None:
        """Those that a cotangent keeps for its next call. A forked child must not share them."""
        for library in [*self._libraries.values()]:
            if library.spends_tape and RECORD not in library.numbers:
                library.call(RELEASE)

    def forget_other_threads(self) -> None:
        """In a forked child, where one of them may have been in the middle of a call."""
        self.lock = threading.RLock()
        self._give_back()
        if any(library.has_threads for library in self._libraries.values()):
            ctypes.CDLL("libgomp.so.1").omp_set_num_threads(1)  # it would wait for its old team

    def blocks(self) -> Blocks:
        """A copy of all COMMON, as the next call finds it."""
        return {name: block.copy() for name, block in self._begin(self._current).blocks.items()}

    def state(self) -> Blocks:
        """A copy of the COMMON that a call may change."""
        return {
            str(name): self._current.blocks[str(name)].copy() for name in self.interface.changing
        }

    def set_state(self, state: Blocks) -> None:
        for name, block in state.items():
            self._current.blocks[name][:] = block

    def call(
        self,
        mode: str,
        given: Values,
        seeds: Seeds,
        wanted: Mapping[str, Sequence[Symbol]],
        directions: int = 0,
    ) -> list[list[Array]]:
        """Copies of the outputs, then of each kind of derivative that is wanted."""
        with self.lock:
            mode = self._plain if mode == ORIGINAL else mode
            prepared = self._prepare(self._begin(self._switch(mode)), mode, given, directions)
            buffers = prepared.buffers
            self._borrowed = copies(prepared.borrowed)
            try:
                prepared.fill(given)
                for kind, values in seeds.items():
                    seed(buffers.derivatives[kind], values)
                buffers.call()
                found = [[buffers.values[symbol].copy("K") for symbol in self.interface.of]]
            finally:
                self._give_back()
            for kind, symbols in wanted.items():
                found.append([buffers.derivatives[kind][symbol].copy("K") for symbol in symbols])
            return found

    def _prepare(
        self, library: Library, mode: str, given: Values, directions: int = 0
    ) -> _PreparedCall:
        signature: list[object] = [(s, value.shape, value.itemsize) for s, value in given.items()]
        signature.append(directions)
        for size in self.interface.sizes:
            if size in given:
                signature.append(given[size].tolist())
            elif size not in self.interface.arguments:
                signature.append(library.common(size).tolist())
        prepared = self._prepared.get(mode)
        if prepared is None or prepared.signature != signature:
            prepared = self._prepared[mode] = self._prepare_anew(
                library, mode, given, signature, directions
            )
        return prepared

    def _prepare_anew(
        self, library: Library, mode: str, given: Values, signature: list[object], directions: int
    ) -> _PreparedCall:
        interface = self.interface
        try:
            dimensions = infer_dimensions(interface, given, library.common)
        except MissingValue as missing:
            raise TypeError(f"{missing} Pass {missing.symbol.name.lower()}=...") from None
        absent = [
            s for s in dict.fromkeys([*interface.arguments, *dimensions.sizes]) if s not in given
        ]
        if needed := [
            s.name for s in absent if s in interface.inputs and s not in dimensions.sizes
        ]:
            keywords = ", ".join(f"{name.lower()}=..." for name in needed)
            raise TypeError(f"{interface.head} reads {', '.join(needed)}. Pass {keywords}")
        for symbol in (*given, *interface.of):
            if library.kinds[symbol] == 16:
                raise TypeError(f"{symbol.name} has a kind of 16, which NumPy lacks.")
        buffers = Buffers(library, mode, dimensions.shapes, dimensions.lengths, directions)
        fills: list[tuple[Array, object]] = [
            (array, 0) for arrays in buffers.derivatives.values() for array in arrays.values()
        ]
        for symbol in absent:
            array = buffers.values[symbol]
            is_string = symbol.type.base is Base.CHARACTER
            fills.append(
                (array, b" " * array.itemsize if is_string else dimensions.sizes.get(symbol, 0))
            )
        borrowed = [buffers.values[s] for s in (*given, *absent) if s not in interface.arguments]
        return _PreparedCall(signature, buffers, fills, borrowed)


_instances = weakref.WeakSet[Instance]()


def _for_each_instance(method: Callable[[Instance], None]) -> None:
    for instance in _instances.copy():
        method(instance)


# The locks are not taken before a fork, since generating a derivative forks while it holds one.
os.register_at_fork(
    before=partial(_for_each_instance, Instance.close_scratch_files),
    after_in_child=partial(_for_each_instance, Instance.forget_other_threads),
)
