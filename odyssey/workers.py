"""Doing jobs on all cores."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any, Generic, TypeVar, cast

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_WORKERS = 8  # each has its own copy of the memory that it touches
_work: Callable[[Any], Any]  # in a worker


def cores() -> int:
    """Workers are forked: any other way would run the caller's main script again."""
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 1
    if "jax" in sys.modules:  # it has threads, and warns of each fork
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_WORKERS)


@contextmanager
def workers(work: Callable[[Job], Result], count: int) -> Iterator[Callable[[Job], Future[Result]]]:
    """Gives the function that submits a job. With fewer than two workers, that does it at once.

    The first job forks the workers, so `work` sees all that exists by then. Only jobs and results
    are pickled.
    """

    def at_once(job: Job) -> Future[Result]:
        future: Future[Result] = Future()
        try:
            future.set_result(work(job))
        except Exception as error:
            future.set_exception(error)
        return future

    if count < 2:
        yield at_once
        return
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (work,))
    try:
        yield lambda job: pool.submit(_do, job)
    finally:
        pool.shutdown(cancel_futures=True)


class Pool(Generic[Job, Result]):
    """Workers that are forked for the first job, and end with the outermost `with` of the pool."""

    def __init__(self, work: Callable[[Job], Result]) -> None:
        self._work, self._depth, self._stack = work, 0, ExitStack()
        self._submit: Callable[[Job], Future[Result]] | None = None

    @property
    def has_workers(self) -> bool:
        return self._submit is not None

    def submit(self, job: Job) -> Future[Result]:
        self._submit = self._submit or self._stack.enter_context(workers(self._work, cores()))
        return self._submit(job)

    def __enter__(self) -> None:
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._submit = None
            self._stack.close()


def aside(work: Callable[[], Result]) -> Callable[[], Result]:
    """Starts the work on a spare core, if there is one. Gives the function that gets the result."""
    if cores() < 2:
        return cache(work)
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def send() -> None:
        _leave_to_parent()
        receiver.close()  # so that it ends if the parent has lost interest
        with suppress(Exception):
            sender.send(work())

    process = multiprocessing.get_context("fork").Process(target=send, daemon=True)
    process.start()
    sender.close()

    @cache
    def result() -> Result:
        try:
            return cast(Result, receiver.recv())
        except (EOFError, OSError):
            return work()  # it failed there, and will here, where the error is seen
        finally:
            process.join()

    return result


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    _leave_to_parent()


def _leave_to_parent() -> None:
    """The parent collects its own garbage, and ends its workers, unless it is killed."""
    gc.freeze()  # a collection would copy every page of the parent's objects
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(job: Any) -> Any:
    return _work(job)
