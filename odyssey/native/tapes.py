"""Tapes that Python owns, any number to one library. `owned.f90.in` is their other half."""

import ctypes
import itertools
import os
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from odyssey.native.loading import DROP, SWAP, Array, Library

# Unless it is asked, glibc does not return the memory of many small tapes to the system.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
_DROPS_PER_TRIM = 1024


class Handle(NamedTuple):
    fields: Array  # as `swap_tape` has them
    table: Array  # the argument of the entries SWAP and DROP


class Pool:
    """It keeps one tape for the next recording, since touching new memory is slow."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.may_record_again = library.spends_tape or library.has_threads
        self._spare: list[Handle] = []
        self._drops = itertools.count(1)
        self._room = 0 if library.spends_tape else 1

    def take(self) -> Handle:
        with suppress(IndexError):
            return self._spare.pop()
        words = np.zeros(4, np.int64)  # one array, so that the table keeps the fields alive
        words[3] = words.ctypes.data
        return Handle(words[:3], words[3:])

    def give_back(self, handle: Handle) -> None:
        self._spare.append(handle)
        self._drop_surplus()

    def _drop_surplus(self) -> None:
        with suppress(IndexError):  # another thread was quicker
            while len(self._spare) > self._room:
                self.library.call(DROP, self._spare.pop(0).table)
                if next(self._drops) % _DROPS_PER_TRIM == 0 and _malloc_trim:
                    _malloc_trim(ctypes.c_size_t(0))

    def __del__(self) -> None:
        self._room = 0  # tapes that are collected with it may yet be given back
        self._drop_surplus()


class Tape:
    """It is freed with this object."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._library, self._process = pool, pool.library, os.getpid()
        self._handle = pool.take()

    @property
    def nbytes(self) -> int:
        return int(self._handle.fields[1])

    @property
    def changes(self) -> int:
        """A count that rises when a sweep frees or overwrites part of the tape."""
        return int(self._handle.fields[2])

    @property
    def is_inherited(self) -> bool:
        """Whether it may need the scratch files or the threads of a process that forked this."""
        return self._pool.may_record_again and self._process != os.getpid()

    def run(self, sweep: Callable[[], None]) -> None:
        self._library.call(SWAP, self._handle.table)
        try:
            sweep()
        finally:
            self._library.call(SWAP, self._handle.table)

    def __del__(self) -> None:
        if not self.is_inherited:
            self._pool.give_back(self._handle)
