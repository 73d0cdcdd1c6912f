"""Pickles of the IR that load quickly, and at another line than they were made for."""

import io
import pickle
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from odyssey.diagnostics import Position

_shared_position = lru_cache(1 << 14)(Position)  # those of included files recur in every routine


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, position: Callable[..., Position]) -> None:
        super().__init__(io.BytesIO(data))
        self._position = position

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._position if found is Position else found


def loads(data: bytes, moved: str, lines: int) -> Any:
    """Positions in the file `moved` come out that many lines further down."""

    def position(file: str, line: int, *rest: Any) -> Position:
        return _shared_position(file, line + lines if file == moved else line, *rest)

    return _Unpickler(data, position if lines else _shared_position).load()
