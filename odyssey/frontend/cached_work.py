"""Runs the jobs of one read: in this process at first, and on all cores once that pays."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from odyssey import cache

if TYPE_CHECKING:
    from concurrent.futures import Future

Context = TypeVar("Context")
Job = TypeVar("Job")
Result = TypeVar("Result")

_SECONDS_ALONE = 0.08  # less work is done sooner than workers start
_OBJECTS_PER_COLLECTION = 200_000  # nearly all that a read makes stays alive


class CachedWork(ExitStack, Generic[Context]):
    """Each process has its copy of `context`, and keeps there what later jobs can use again."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self._seconds = 0.0
        self._submit: Callable[[Any], Future[Any]] | None = None
        self._has_stored = False

    def __enter__(self) -> Self:
        self.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(max(_OBJECTS_PER_COLLECTION, gc.get_threshold()[0]))
        return self

    def map(self, work: Callable[[Context, Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
        """`work` is a function of a module, so that it can be pickled."""
        for done, job in enumerate(jobs):
            if self._seconds >= _SECONDS_ALONE and (self._submit or len(jobs) - done > 1):
                submit = self._submit = self._submit or self._start()
                futures = [submit((work, job)) for job in jobs[done:]]
                while futures:
                    yield futures.pop(0).result()
                return
            start = time.process_time()
            result = work(self.context, job)
            self._seconds += time.process_time() - start
            yield result

    def store(self, key: str, data: bytes) -> None:
        if not self._has_stored:
            self._has_stored = True
            self.callback(cache.trim)
        cache.store(key, data)

    def _start(self) -> "Callable[[Any], Future[Any]]":
        from odyssey.workers import cores, workers  # slow to import

        return self.enter_context(workers(self._run, cores()))

    def _run(self, task: tuple[Callable[[Context, Job], Result], Job]) -> Result:
        work, job = task
        return work(self.context, job)
