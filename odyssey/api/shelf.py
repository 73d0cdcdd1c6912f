"""Tapes under numbers, since only arrays can pass from a framework's forward pass to its backward.

Whoever finds a tape gone runs the model again, so losing one costs only time.
"""

import itertools
import threading
import weakref
from collections.abc import Iterable

from odyssey.api.instance import Sweep

NO_TAPE = 0
_MOST_WAITING = 1 << 30  # bytes
_OVERHEAD = 1 << 14  # bytes that any tape takes


class Shelf:
    def __init__(self) -> None:
        self._tapes: dict[int, tuple[Sweep, int]] = {}  # with the bytes that each holds
        self._tokens = itertools.count()
        self._lock = threading.Lock()
        self._waiting: dict[int, int] = {}  # the bytes of each unowned tape that is not yet read
        self._waiting_bytes = 0
        self._read: list[int] = []

    def put(self, sweep: Sweep, nbytes: int) -> int:
        token = next(self._tokens) % (2**31 - 1) + 1
        self._tapes[token] = sweep, nbytes + _OVERHEAD
        return token

    def take(self, token: int) -> Sweep | None:
        with self._lock:
            if token in self._waiting:
                self._waiting_bytes -= self._waiting.pop(token)
                self._read.append(token)
        return self._tapes.get(token, (None,))[0]

    def keep_with(self, owner: object, tokens: list[int]) -> None:
        """Until the array that holds the tokens is freed."""
        weakref.finalize(owner, self._drop, tokens).atexit = False

    def keep_awhile(self, tokens: list[int]) -> None:
        """For compiled code, which does not say when it frees an array: until `tidy`."""
        with self._lock:
            for token in tokens:
                self._waiting[token] = self._tapes[token][1]
                self._waiting_bytes += self._waiting[token]

    def tidy(self) -> None:
        """Drop the unowned tapes that have been read, and the oldest if too many wait."""
        with self._lock:
            done, self._read = self._read, []
            while self._waiting_bytes > _MOST_WAITING:
                done.append(oldest := next(iter(self._waiting)))
                self._waiting_bytes -= self._waiting.pop(oldest)
        self._drop(done)

    def _drop(self, tokens: Iterable[int]) -> None:
        for token in tokens:
            del self._tapes[token]
