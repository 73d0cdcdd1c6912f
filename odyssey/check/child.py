"""Runs the user's code in a child process, so that each run starts from the same state."""

import faulthandler
import multiprocessing
import os
import shutil
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from odyssey.native.loading import FortranError, Library

Result = TypeVar("Result")

LARGEST_COPY = 64 << 20


class RunFailure(Exception):
    """A run that did not return. `code` is stop, run-time-error, crash or hang."""

    def __init__(self, code: str, message: str, subject: str, printed: str) -> None:
        super().__init__(message)
        self.code, self.subject, self.printed = code, subject, printed


class WorkingFolder:
    """A scratch folder to run in. If the program uses files, it mirrors the current folder.

    Files are copied, and restored before each run, so that no run changes the user's. Folders and
    very large files are linked. So are the entries of each parent folder, for paths like ../data.
    """

    ranks = 1

    def __init__(self, root: Path, has_files: bool) -> None:
        self.log = root / "printed"
        self.path = root / "files"
        self.path.mkdir()
        self.originals: list[Path] = []
        if has_files:
            for level in [*reversed(Path.cwd().parents), Path.cwd()][1:]:
                with suppress(OSError):
                    for neighbour in set(level.parent.iterdir()) - {level}:
                        (self.path / neighbour.name).symlink_to(neighbour)
                self.path /= level.name
                self.path.mkdir()
            self.originals = list(Path.cwd().iterdir())
        self._stamps: dict[str, tuple[int, int]] = {}

    def restore(self) -> None:
        for entry in self.path.iterdir():
            if self._stamps.get(entry.name) != _stamp(entry):
                remove = shutil.rmtree if entry.is_dir() and not entry.is_symlink() else os.unlink
                remove(entry)
        for original in self.originals:
            if not os.path.lexists(entry := self.path / original.name):
                is_small = original.is_file() and original.stat().st_size <= LARGEST_COPY
                if is_small and os.access(original, os.R_OK):
                    shutil.copy2(original, entry)
                else:
                    entry.symlink_to(original)
                self._stamps[entry.name] = _stamp(entry)

    def run_each(
        self,
        subject: str,
        library: Library,
        works: Sequence[Callable[[Library], Result]],
        seconds: float,
    ) -> list[Result]:
        """One for each rank."""
        return [self._run(subject, partial(work, library), seconds) for work in works]

    def close(self) -> None:
        """Ends whatever outlasts a run."""

    def _run(self, subject: str, work: Callable[[], Result], seconds: float) -> Result:
        self.restore()
        context = multiprocessing.get_context("fork")
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=self._serve, args=(work, seconds, sender))
        child.start()
        sender.close()
        answer: Result | Exception | None = None
        with receiver, suppress(EOFError):
            answer = receiver.recv()
        child.join()
        status = child.exitcode or 0
        if isinstance(answer, FortranError):
            code, why = stop_code(answer), str(answer)
        elif isinstance(answer, Exception):
            raise answer
        elif answer is not None:
            return answer
        elif status == -signal.SIGALRM:
            code, why = "hang", f"it was still running after {seconds:g} s"
        else:
            code = "crash"
            why = str(signal.strsignal(-status)) if status < 0 else f"exit with status {status}"
        raise RunFailure(code, why, subject, self.printed())

    def _serve(self, work: Callable[[], object], seconds: float, sender: Connection) -> None:
        os.chdir(self.path)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        log = os.open(self.log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(log, 1)
        os.dup2(log, 2)
        faulthandler.disable()
        for ending in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
            signal.signal(ending, signal.SIG_DFL)  # Python's handlers would wait for Fortran
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            answer = work()
        except Exception as error:
            answer = error
        signal.setitimer(signal.ITIMER_REAL, 0)
        sender.send(answer)

    def printed(self) -> str:
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 500))
            return "\n".join(log.read().decode(errors="replace").strip().splitlines()[-5:])


def stop_code(error: FortranError) -> str:
    return "stop" if str(error).startswith(("STOP", "CALL")) else "run-time-error"


def _stamp(path: Path) -> tuple[int, int]:
    status = path.lstat()
    return status.st_size, status.st_mtime_ns
