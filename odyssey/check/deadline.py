"""Runs a search in a process of its own, so that it can be given up at any moment."""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TypeVar

from odyssey import progress

Result = TypeVar("Result")

_TICK = 0.25  # seconds between reports of progress
_GRACE = 2  # seconds for a process that is ended to delete its scratch files


class OutOfTime(Exception):
    pass


class Deadline:
    def __init__(self, stage: str, seconds: float) -> None:
        self._stage, self._seconds, self._start = stage, seconds, time.monotonic()

    def run(self, work: Callable[[], Result]) -> Result:
        context = multiprocessing.get_context("fork")
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=_serve, args=(work, sender))
        child.start()
        sender.close()
        assert child.pid
        try:
            with receiver:
                self._wait(receiver)
                answer: Result | Exception = receiver.recv()
        except EOFError:  # killed, as for want of memory
            raise OutOfTime from None
        finally:
            for ending in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, ending)  # its compilers and runs too
                child.join(_GRACE)
            child.kill()  # it may not have had its group yet
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _wait(self, receiver: Connection) -> None:
        while not receiver.poll(_TICK):
            if (spent := time.monotonic() - self._start) > self._seconds:
                raise OutOfTime
            progress.report(self._stage, int(spent), int(self._seconds))


def _serve(work: Callable[[], object], sender: Connection) -> None:
    os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    progress.watcher.set(None)
    try:
        answer = work()
    except Exception as error:
        answer = error
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sender.send(answer)
