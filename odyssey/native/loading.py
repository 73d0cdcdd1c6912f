"""A compiled head, loaded, and the arrays on which it is called."""

import ctypes
import math
import mmap
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from odyssey.emit.shim import described
from odyssey.ir import Base, Symbol
from odyssey.native.compiler import MODULE, link_error
from odyssey.native.interface import Interface, Shape, shape_of
from odyssey.native.modes import MODES

Array = NDArray[Any]
SETUP, RELEASE = "setup", "release"  # entries without arguments, beside the modes
RECORD = "record"  # the entry that comes before a mode that reads what was kept

_LETTERS = {Base.INTEGER: "i", Base.LOGICAL: "i", Base.REAL: "f", Base.COMPLEX: "c"}


class FortranError(RuntimeError):
    """The Fortran code reached a STOP, or met a run-time error."""


@dataclass(frozen=True)
class Binary:
    path: Path
    entries: tuple[str, ...]  # in the order of the shim's numbers, from 1


class Library:
    """Each is loaded from a copy of the file, so has COMMON, SAVE state and a tape to itself."""

    def __init__(self, binary: Binary, interface: Interface) -> None:
        self.interface = interface
        self.numbers = {entry: number for number, entry in enumerate(binary.entries, 1)}
        with tempfile.TemporaryDirectory(dir=binary.path.parent) as folder:
            copy = str(shutil.copy(binary.path, folder))
            loader = ExtensionFileLoader(MODULE, copy)
            try:
                self.module = loader.create_module(ModuleSpec(MODULE, loader, origin=copy))
            except ImportError as error:
                raise link_error(error) from None
        variables = described(interface)
        table = np.zeros(2 * len(variables) + 2, np.int64)
        self.module.odyssey_shim(0, table)
        self.kinds = dict(zip(variables, table[::2].tolist(), strict=False))
        self.addresses = dict(zip(variables, table[1::2].tolist(), strict=False))
        self._views: dict[Symbol, Array] = {}
        if RELEASE in self.numbers:  # an extension module is never unloaded, but its tape can go
            weakref.finalize(self, self.module.odyssey_shim, self.numbers[RELEASE], _EMPTY)

    def call(self, entry: str, table: Array | None = None) -> None:
        try:
            self.module.odyssey_shim(self.numbers[entry], _EMPTY if table is None else table)
        except RuntimeError as error:
            if entry != RELEASE and RELEASE in self.numbers:
                self.call(RELEASE)
            raise FortranError(str(error)) from None

    def dtype(self, symbol: Symbol, length: int = 1) -> np.dtype[Any]:
        """Quadruple precision is opaque bytes, for `widen` and `narrow`."""
        base, kind = symbol.type.base, self.kinds[symbol]
        parts = 2 if base is Base.COMPLEX else 1
        if base is Base.CHARACTER:
            return np.dtype(f"S{symbol.type.length or length}")
        if kind == 10:
            return np.dtype(np.clongdouble if base is Base.COMPLEX else np.longdouble)
        return np.dtype(f"{'V' if kind == 16 else _LETTERS[base]}{kind * parts}")

    def common(self, symbol: Symbol) -> Array:
        """The storage of a COMMON variable."""
        if symbol not in self._views:
            shape, dtype = shape_of(self.interface, symbol, {}), self.dtype(symbol)
            memory = _memory(self.addresses[symbol], math.prod(shape) * dtype.itemsize)
            self._views[symbol] = memory.view(dtype).reshape(shape, order="F")
        return self._views[symbol]

    @cached_property
    def blocks(self) -> dict[str, Array]:
        """The bytes of each COMMON block."""
        blocks: dict[str, Array] = {}
        for common in self.interface.commons:
            start, last = self.addresses[common.members[0]], common.members[-1]
            size = self.addresses[last] + self.common(last).nbytes - start
            if size > len(blocks.get(str(common.name), ())):
                blocks[str(common.name)] = _memory(start, size)
        return blocks


_EMPTY = np.zeros(1, np.int64)


def _memory(address: int, size: int) -> Array:
    return np.frombuffer(memoryview((ctypes.c_byte * size).from_address(address)), np.uint8)


def _fenced(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Zeros that end where memory does, so that an overrun is a crash and not a wrong answer."""
    size = math.prod(shape) * dtype.itemsize
    end = size + -size % mmap.PAGESIZE
    fence = 64 * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, end + fence, flags=mmap.MAP_PRIVATE), np.uint8)
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + end), ctypes.c_size_t(fence), 0)
    return memory[end - size : end].view(dtype).reshape(shape, order="F")


class Frame:
    """The arguments of one mode at one set of sizes: arrays to fill, call on, and read."""

    def __init__(
        self,
        library: Library,
        mode: str,
        shapes: Mapping[Symbol, Shape],
        lengths: Mapping[Symbol, int],
        directions: int = 0,
    ) -> None:
        interface = library.interface

        def zeros(symbol: Symbol, *rows: int) -> Array:
            dtype = library.dtype(symbol, lengths.get(symbol, 1))
            if symbol in interface.bounds and interface.bounds[symbol][-1].upper is None:
                return _fenced((*rows, *shapes[symbol]), dtype)
            return np.zeros((*rows, *shapes[symbol]), dtype, order="F")

        self.library, self.mode = library, mode
        arguments = {symbol: zeros(symbol) for symbol in interface.arguments}
        self.values = {s: arguments[s] if s in arguments else library.common(s) for s in shapes}
        rows = [directions] if directions else []
        self.derivatives = {
            suffix: {symbol: zeros(symbol, *rows) for symbol in interface.named}
            for suffix in MODES[mode].derivatives
        }
        arrays = [*arguments.values(), *(a for d in self.derivatives.values() for a in d.values())]
        self._counts = [np.array(count, np.int32) for count in rows]
        arrays += self._counts
        sizes = [array.itemsize for array in arrays if array.dtype.kind == "S"]
        self._primal = np.array([*(a.ctypes.data for a in arguments.values()), *sizes], np.int64)
        self._table = np.array([*(array.ctypes.data for array in arrays), *sizes], np.int64)

    def record(self) -> None:
        self.library.call(RECORD, self._primal)

    def call(self) -> None:
        self.library.call(self.mode, self._table)
