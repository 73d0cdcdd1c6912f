"""How far a long run has come, for whoever is watching."""

from collections.abc import Callable
from contextvars import ContextVar

Watcher = Callable[[str, int, int | None], None]

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def report(stage: str, done: int = 0, total: int | None = None) -> None:
    """`total` is None while it is not known, and may grow."""
    if watch := watcher.get():
        watch(stage, done, total)
