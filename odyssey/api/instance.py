"""One running copy of a Fortran program: a library for each mode, with COMMON carried between."""

import threading
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from odyssey.api.recipe import Recipe, build
from odyssey.api.sources import SourceWarning
from odyssey.diagnostics import Diagnostic, UsageError
from odyssey.ir import Base, Symbol
from odyssey.native.interface import MissingValue
from odyssey.native.library import SETUP, Array, Frame, Library
from odyssey.native.modes import ORIGINAL
from odyssey.native.values import lay_out
from odyssey.report.text import format_diagnostic

Values = Mapping[Symbol, Array]
Seeds = Mapping[str, Values]  # for each kind of derivative, as in `Mode.derivatives`
Blocks = dict[str, Array]

ONE = np.ones(())  # the seed of a gradient: it fits any shape with one element


@dataclass(frozen=True)
class _Plan:
    """How to make any call with the same names, shapes and sizes as one that was found right."""

    signature: list[object]
    frame: Frame
    fills: list[tuple[Array, object]]  # the arrays that are not given, and what each starts as
    borrowed: list[Array]  # the COMMON variables that are given, which are put back afterwards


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
        self.interface = build(recipe, ORIGINAL).interface
        self.diagnostics: list[Diagnostic] = []
        self.lock = threading.RLock()
        self._libraries: dict[str, Library] = {}
        self._plans: dict[str, _Plan] = {}
        self._current = self._load(ORIGINAL)
        if recipe.setup:
            self._current.call(SETUP)

    def _load(self, mode: str) -> Library:
        built = build(self.recipe, mode)
        for diagnostic in built.diagnostics:
            if diagnostic not in self.diagnostics:
                self.diagnostics.append(diagnostic)
                if diagnostic.severity == "warning":
                    warnings.warn(format_diagnostic(diagnostic), SourceWarning, stacklevel=6)
        self._libraries[mode] = Library(built.binary, self.interface)
        return self._libraries[mode]

    def _switch(self, mode: str) -> Library:
        library = self._libraries.get(mode)
        if library is not self._current:
            is_new = library is None
            library = library or self._load(mode)
            for name, block in self._current.blocks.items():
                if name in self.interface.changing or (is_new and self.recipe.setup):
                    library.blocks[name][:] = block
            self._current = library
        return self._current

    def blocks(self) -> Blocks:
        """A copy of all COMMON."""
        return {name: block.copy() for name, block in self._current.blocks.items()}

    def state(self) -> Blocks:
        """A copy of the COMMON that a call may change."""
        return {name: self._current.blocks[name].copy() for name in self.interface.changing}

    def set_state(self, state: Blocks) -> None:
        for name, block in state.items():
            self._current.blocks[name][:] = block

    def call(
        self, mode: str, given: Values, seeds: Seeds, wanted: Mapping[str, Sequence[Symbol]]
    ) -> list[list[Array]]:
        """Copies of the outputs, then of each kind of derivative that is wanted."""
        with self.lock:
            plan = self._plan(self._switch(mode), mode, given)
            frame = plan.frame
            before = [array.copy() for array in plan.borrowed]
            try:
                for array, start in plan.fills:
                    array.fill(start)
                for kind, values in seeds.items():
                    _seed(frame.derivatives[kind], values)
                for symbol, value in given.items():
                    frame.values[symbol][...] = value
                frame.call()
                found = [[frame.values[symbol].copy("K") for symbol in self.interface.of]]
            finally:
                for array, value in zip(plan.borrowed, before, strict=True):
                    array[...] = value
            for kind, symbols in wanted.items():
                found.append([frame.derivatives[kind][symbol].copy("K") for symbol in symbols])
            return found

    def _plan(self, library: Library, mode: str, given: Values) -> _Plan:
        signature: list[object] = [(s, value.shape, value.itemsize) for s, value in given.items()]
        for size in self.interface.sizes:
            if size in given:
                signature.append(given[size].tolist())
            elif size not in self.interface.arguments:
                signature.append(library.common(size).tolist())
        plan = self._plans.get(mode)
        if plan is None or plan.signature != signature:
            plan = self._plans[mode] = self._new_plan(library, mode, given, signature)
        return plan

    def _new_plan(
        self, library: Library, mode: str, given: Values, signature: list[object]
    ) -> _Plan:
        interface = self.interface
        try:
            layout = lay_out(interface, given, library.common)
        except MissingValue as missing:
            raise TypeError(f"{missing} Pass {missing.symbol.name.lower()}=...") from None
        absent = [s for s in dict.fromkeys([*interface.arguments, *layout.sizes]) if s not in given]
        if needed := [s.name for s in absent if s in interface.inputs and s not in layout.sizes]:
            raise TypeError(f"{interface.head} reads {', '.join(needed)}; pass each by name.")
        for symbol in (*given, *interface.of):
            if library.kinds[symbol] == 16:
                raise TypeError(f"{symbol.name} has a kind of 16, which NumPy lacks.")
        frame = Frame(library, mode, layout.shapes, layout.lengths)
        fills: list[tuple[Array, object]] = [
            (array, 0) for arrays in frame.derivatives.values() for array in arrays.values()
        ]
        for symbol in absent:
            array = frame.values[symbol]
            is_string = symbol.type.base is Base.CHARACTER
            fills.append(
                (array, b" " * array.itemsize if is_string else layout.sizes.get(symbol, 0))
            )
        borrowed = [frame.values[s] for s in (*given, *absent) if s not in interface.arguments]
        return _Plan(signature, frame, fills, borrowed)
