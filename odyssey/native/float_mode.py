"""Keeps the process's floating-point mode while a library is loaded."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

_ROOM = 256  # bytes, more than any platform's fenv_t


@contextmanager
def float_mode_kept() -> Iterator[None]:
    """A library linked with -Ofast or -mpc32, or one that it needs, sets the mode as it loads."""
    c, mode = ctypes.CDLL(None), ctypes.create_string_buffer(_ROOM)
    c.fegetenv(mode)
    try:
        yield
    finally:
        c.fesetenv(mode)
