"""Tapes that Python owns, any number to one library. `owned.f90.in` is their other half."""

import os
from collections.abc import Callable

import numpy as np

from odyssey.native.loading import DROP, SWAP, Library


class Tape:
    """It is freed with this object."""

    def __init__(self, library: Library) -> None:
        self._library, self._process = library, os.getpid()
        self._handle = np.zeros(3, np.int64)
        self._table = np.array([self._handle.ctypes.data], np.int64)

    @property
    def nbytes(self) -> int:
        return int(self._handle[1])

    @property
    def changes(self) -> int:
        """A count that rises when a sweep frees or overwrites part of the tape."""
        return int(self._handle[2])

    @property
    def is_inherited(self) -> bool:
        """Whether it may have scratch files that belong to the process which forked this one."""
        return self._library.spends_tape and self._process != os.getpid()

    def run(self, sweep: Callable[[], None]) -> None:
        self._library.call(SWAP, self._table)
        try:
            sweep()
        finally:
            self._library.call(SWAP, self._table)

    def __del__(self) -> None:
        if not self.is_inherited:
            self._library.call(DROP, self._table)
