"""One running copy of a Fortran program: a library for each mode, with COMMON carried between."""

import threading
import warnings
import weakref
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from odyssey.api.recipe import Built, Recipe, build
from odyssey.api.sources import SourceWarning
from odyssey.diagnostics import Diagnostic, UsageError
from odyssey.ir import Base, Symbol
from odyssey.native.arguments import infer_dimensions
from odyssey.native.compiled_modes import COPY, ORIGINAL
from odyssey.native.interface import MissingValue, Shape
from odyssey.native.loading import SETUP, Array, Buffers, Library, Snapshot
from odyssey.report.text import format_diagnostic

Values = Mapping[Symbol, Array]
Seeds = Mapping[str, Values]  # for each kind of derivative, as in `Mode.derivatives`
Sweep = Callable[[Values, Sequence[Symbol]], list[Array]]  # from seeds to the wanted derivatives
Blocks = dict[str, Array]

ONE = np.ones(())  # the seed of a gradient: it fits any shape with one element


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


def _give_back(library: Library, common: Values, spare: list[Library]) -> None:
    """Restore the COMMON variables that a call overrode, and offer the library for reuse."""
    for symbol, value in common.items():
        library.common(symbol)[...] = value
    spare.append(library)


def _seed(derivatives: Values, values: Values) -> None:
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


class Instance:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        # Held here because the cache may evict a library after its sources have been edited.
        self._built: dict[str, Built] = {ORIGINAL: build(recipe, ORIGINAL)}
        self.interface = self._built[ORIGINAL].interface
        self.diagnostics: list[Diagnostic] = []
        self.lock = threading.RLock()
        self._libraries: dict[str, Library] = {}
        self._prepared: dict[str, _PreparedCall] = {}
        self._spare: dict[str, list[Library]] = defaultdict(list)  # free for another recording
        self._current = self._libraries[ORIGINAL] = self._load(ORIGINAL)
        if recipe.setup:
            self._current.call(SETUP)
        blocks = self._current.blocks
        self._start = Snapshot({str(name): blocks[str(name)] for name in self.interface.changing})
        self._since_reset = weakref.WeakSet[Library]()  # the others are restarted before use
        self._plain = ORIGINAL  # the mode that gives values alone
        if recipe.meaning.fresh:
            self.reset()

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
        if self.recipe.meaning.fresh:  # the generated code sees to its SAVE variables
            self._start.restore(library.blocks)
        return library

    def _load(self, mode: str) -> Library:
        if mode not in self._built:
            self._built[mode] = build(self.recipe, mode)
        built = self._built[mode]
        for diagnostic in built.diagnostics:
            if diagnostic not in self.diagnostics:
                self.diagnostics.append(diagnostic)
                if diagnostic.severity == "warning":
                    warnings.warn(format_diagnostic(diagnostic), SourceWarning, stacklevel=6)
        return Library(built.binary, self.interface)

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
            if name in self.interface.changing or (is_new and self.recipe.setup):
                target.blocks[name][:] = block

    def shapes(self, given: Values) -> dict[Symbol, Shape]:
        with self.lock:
            library = self._begin(self._switch(ORIGINAL))
            values = self._prepare(library, ORIGINAL, given).buffers.values
            return {symbol: array.shape for symbol, array in values.items()}

    def record(self, mode: str, given: Values) -> tuple[list[Array], Sweep]:
        """Run the forward sweep. Returns the outputs, and a function that runs the linear sweep.

        That function owns a library, and so its tape, until it is garbage-collected.
        """
        with self.lock:
            is_new = not self._spare[mode]
            library = self._load(mode) if is_new else self._spare[mode].pop()
            self._carry(self._current, library, is_new)
            self._begin(library)
            buffers = (prepared := self._prepare_anew(library, mode, given, [], 0)).buffers
            [derivatives] = buffers.derivatives.values()

            def sweep(seeds: Values, wanted: Sequence[Symbol]) -> list[Array]:
                with self.lock:
                    for array in derivatives.values():
                        array.fill(0)
                    _seed(derivatives, seeds)
                    buffers.call()
                    return [derivatives[symbol].copy("K") for symbol in wanted]

            shared = [symbol for symbol in buffers.values if symbol not in self.interface.arguments]
            lent = [
                s for s in shared if any(buffers.values[s] is array for array in prepared.borrowed)
            ]
            before = {symbol: buffers.values[symbol].copy() for symbol in lent}
            weakref.finalize(sweep, _give_back, library, before, self._spare[mode])
            prepared.fill(given)
            buffers.record()
            self._carry(library, self._current, False)
            _give_back(self._current, before, [])
            return [buffers.values[symbol].copy("K") for symbol in self.interface.of], sweep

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
            before = [array.copy() for array in prepared.borrowed]
            try:
                prepared.fill(given)
                for kind, values in seeds.items():
                    _seed(buffers.derivatives[kind], values)
                buffers.call()
                found = [[buffers.values[symbol].copy("K") for symbol in self.interface.of]]
            finally:
                for array, value in zip(prepared.borrowed, before, strict=True):
                    array[...] = value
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
