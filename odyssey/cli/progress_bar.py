"""Showing on a terminal how far a long run has come."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from odyssey import progress

_PATIENCE = 0.5  # seconds before anything is shown
_BETWEEN_DRAWINGS = 0.1


@contextmanager
def showing_progress() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress

    # No refreshing thread, since workers are forked.
    bar = Progress(console=Console(stderr=True), transient=True, auto_refresh=False)
    task, shown, due = bar.add_task(""), "", time.monotonic() + _PATIENCE

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal task, shown, due
        if time.monotonic() < due and (stage == shown or not shown):
            return
        if stage != shown:
            bar.remove_task(task)
            task, shown = bar.add_task(stage, total=total), stage
            bar.start()
        bar.update(task, completed=done, total=total, refresh=True)
        due = time.monotonic() + _BETWEEN_DRAWINGS

    token = progress.watcher.set(show)
    try:
        yield
    finally:
        progress.watcher.reset(token)
        if shown:
            bar.stop()
