"""The MPI library that a loaded head is linked with."""

import atexit
import ctypes
import re
from pathlib import Path


def is_linked_with_mpi(image: bytes) -> bool:
    return re.search(rb"\0libmpi\w*\.(so|\d)", image) is not None


class Mpi:
    def __init__(self, file: Path) -> None:
        """Opens the file for all to see. MPI knows MPI_IN_PLACE by its address, and so every
        loaded head must share the first one's."""
        self._library = ctypes.CDLL(str(file), ctypes.RTLD_GLOBAL)

    def _says(self, question: str) -> bool:
        answer = ctypes.c_int()
        getattr(self._library, question)(ctypes.byref(answer))
        return bool(answer.value)

    def start(self) -> None:
        """Unless the program, or mpi4py, has done so."""
        if not self._says("MPI_Initialized"):
            self._library.MPI_Init(None, None)
            atexit.register(self._end)

    def _end(self) -> None:
        if not self._says("MPI_Finalized"):
            self._library.MPI_Finalize()
