"""Showing on a terminal how far a long run has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from odyssey import progress

_PATIENCE = 0.5  # seconds before anything is shown
_BETWEEN_DRAWINGS = 0.1


@contextmanager
def showing_progress() -> Iterator[Callable[[], None]]:
    """Gives a function that clears the bar until the next report, so that text can be printed."""
    if not sys.stderr.isatty():
        yield lambda: None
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

    def clear() -> None:
        nonlocal shown
        if shown:
            bar.stop()
        shown = ""

    token = progress.watcher.set(show)
    try:
        yield clear
    finally:
        progress.watcher.reset(token)
        clear()
