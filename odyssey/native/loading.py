"""A compiled head, loaded, and the arrays on which it is called."""

import ctypes
import math
import mmap
import re
import weakref
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from odyssey.diagnostics import SourceError
from odyssey.emit.shim import NO_ACTION, described
from odyssey.ir import Base, Common, Symbol
from odyssey.native.compiled_modes import MODES
from odyssey.native.float_mode import float_mode_kept
from odyssey.native.interface import Interface, Shape, shape_of

Array = NDArray[Any]
MODULE = "odyssey_bridge"  # as in bridge.pyf
SETUP, RELEASE = "setup", "release"  # entries without arguments, beside the modes
RECORD = "record"  # the entry that fills the tape, for the modes "split" and "reuse"
SWAP, DROP = "swap", "drop"  # the entries that take the handle of such a tape

_LETTERS = {Base.INTEGER: "i", Base.LOGICAL: "i", Base.REAL: "f", Base.COMPLEX: "c"}


class FortranError(RuntimeError):
    """The Fortran code reached a STOP, or met a run-time error."""


@dataclass(frozen=True)
class Binary:
    image: bytes = field(repr=False)  # the contents of the shared library's file
    entries: tuple[str, ...]  # in the order of the shim's numbers, from 1
    saved: tuple[Common, ...]  # the blocks in which generated code has its SAVE variables
    integer_bytes: int  # of the default INTEGER
    spends_tape: bool  # as `Derivation.spends_tape`
    loading_folder: Callable[[], AbstractContextManager[Path]]  # from which a copy can be loaded


class Snapshot:
    """The contents of some blocks. One that is all zero takes no memory."""

    def __init__(self, blocks: Mapping[str, Array]) -> None:
        self._kept = {name: block.copy() if block.any() else 0 for name, block in blocks.items()}

    def restore(self, blocks: Mapping[str, Array]) -> None:
        for name, contents in self._kept.items():
            blocks[name][:] = contents


class Library:
    """A loaded copy of a binary, with its own COMMON, SAVE variables and tape."""

    def __init__(self, binary: Binary, interface: Interface) -> None:
        self.interface, self.integer = interface, np.dtype(f"i{binary.integer_bytes}")
        self.spends_tape = binary.spends_tape
        self.has_threads = b"GOMP_parallel" in binary.image  # it calls gfortran's OpenMP library
        self.numbers = {entry: number for number, entry in enumerate(binary.entries, 1)}
        with binary.loading_folder() as folder:
            file = folder / "library.so"
            file.write_bytes(binary.image)
            loader = ExtensionFileLoader(MODULE, str(file))
            try:
                with float_mode_kept():
                    self.module = loader.create_module(ModuleSpec(MODULE, loader, origin=str(file)))
            except ImportError as error:
                raise _link_error(error) from None
        variables = described(interface.with_blocks(binary.saved))
        table = np.zeros(2 * len(variables) + 2, np.int64)
        self.module.odyssey_shim(0, table)
        self.kinds = dict(zip(variables, table[::2].tolist(), strict=False))
        self.addresses = dict(zip(variables, table[1::2].tolist(), strict=False))
        self._views: dict[Symbol, Array] = {}
        self.saved = {str(block.name): self.common(block.members[0]) for block in binary.saved}
        self._start = Snapshot(self.saved)
        if RELEASE in self.numbers:  # an extension module is never unloaded, but its tape can go
            weakref.finalize(self, self.module.odyssey_shim, self.numbers[RELEASE], _EMPTY)

    def call(self, entry: str, table: Array | None = None) -> None:
        try:
            self.module.odyssey_shim(self.numbers[entry], _EMPTY if table is None else table)
        except RuntimeError as error:
            self.module.odyssey_shim(NO_ACTION, _EMPTY)
            if entry != RELEASE and RELEASE in self.numbers:
                self.call(RELEASE)
            raise FortranError(str(error)) from None

    def restart(self) -> None:
        """Put the generated code's SAVE variables back as they were at first."""
        self._start.restore(self.saved)

    def dtype(self, symbol: Symbol, length: int = 1) -> np.dtype[Any]:
        """NumPy has no quadruple precision, so that is raw bytes, which guard.c converts."""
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


def _link_error(error: ImportError) -> SourceError:
    """A missing routine shows only on loading, since the link must allow undefined symbols."""
    absent = re.search(r"undefined symbol: (\w+?)_?$", str(error))
    if absent is None:
        return SourceError("link-error", f"the compiled code cannot be loaded: {error}")
    advice = "Add its file to the sources, or link the library that has it."
    return SourceError("link-error", f"{absent[1].upper()} is called but not defined", None, advice)


def _memory(address: int, size: int) -> Array:
    return np.frombuffer(memoryview((ctypes.c_byte * size).from_address(address)), np.uint8)


def _fenced(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Zeros followed by protected pages, so that an overrun is a crash and not a wrong answer."""
    size = math.prod(shape) * dtype.itemsize
    end = size + -size % mmap.PAGESIZE
    fence = 64 * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, end + fence, flags=mmap.MAP_PRIVATE), np.uint8)
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + end), ctypes.c_size_t(fence), 0)
    return memory[end - size : end].view(dtype).reshape(shape, order="F")


class Buffers:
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
            if interface.has_assumed_size(symbol):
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
        is_vector = "vector" in MODES[mode].request
        self._counts = [np.array(count, library.integer) for count in rows if is_vector]
        arrays += self._counts
        sizes = [array.itemsize for array in arrays if array.dtype.kind == "S"]
        self._primal = np.array([*(a.ctypes.data for a in arguments.values()), *sizes], np.int64)
        self._table = np.array([*(array.ctypes.data for array in arrays), *sizes], np.int64)

    def record(self) -> None:
        self.library.call(RECORD, self._primal)

    def call(self) -> None:
        self.library.call(self.mode, self._table)
