"""Runs the user's code on MPI ranks. Each is a Python that loads the library anew for each run."""

import os
import resource
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NoReturn

from odyssey.check.child import Result, RunFailure, WorkingFolder, stop_code
from odyssey.diagnostics import SourceError
from odyssey.native.loading import FortranError, Library

# All ranks run on this machine, however few its cores, and talk through memory.
ON_THIS_MACHINE = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}
_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK")
_STARTING, _ENDING = 60, 10  # seconds
_MOST_MEMORY = 1 << 19  # kB of one rank, which cannot unload a library, before all start afresh


class RankedFolder(WorkingFolder):
    """Ranks take long to start, so they stay for the next run if they can."""

    def __init__(self, root: Path, has_files: bool, ranks: int, starts_mpi: bool) -> None:
        """`starts_mpi`: the program calls MPI_INIT itself, which a process can do once."""
        super().__init__(root, has_files)
        self.ranks, self._starts_mpi = ranks, starts_mpi
        self._are_kept = not (has_files or starts_mpi)  # an open unit would outlast its run
        self._launcher: subprocess.Popen[bytes] | None = None
        self._channels: list[Connection] = []
        self._owner = 0  # a search runs in a forked process, which needs ranks of its own

    def run_each(
        self,
        subject: str,
        library: Library,
        works: Sequence[Callable[[Library], Result]],
        seconds: float,
    ) -> list[Result]:
        self.restore()
        try:
            if self._owner != os.getpid():
                self._launch(subject)
            for channel, work in zip(self._channels, works, strict=True):
                channel.send((library.binary, library.interface, work, self._starts_mpi, seconds))
            answers, memory = zip(*self._answers(subject, seconds), strict=True)
        except BaseException:
            self.close(0)
            raise
        if not self._are_kept or max(memory) > _MOST_MEMORY:
            self.close()
        return list(answers)

    def _launch(self, subject: str) -> None:
        launcher = shlex.split(os.environ.get("MPIEXEC", "")) or ["mpiexec"]
        if not shutil.which(launcher[0]):
            advice = "Install MPI, or name its launcher in the variable MPIEXEC."
            raise SourceError("no-compiler", f"{launcher[0]} was not found", advice=advice)
        with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
            server.bind(address := os.path.join(folder, "ranks"))
            server.listen(self.ranks)
            self.log.write_bytes(b"")
            with self.log.open("ab") as log:
                self._launcher = subprocess.Popen(
                    [
                        *launcher,
                        "-n",
                        str(self.ranks),
                        sys.executable,
                        "-P",
                        "-m",
                        __name__,
                        address,
                    ],
                    cwd=self.path,
                    env=ON_THIS_MACHINE | dict(os.environ) | {"PYTHONPATH": _module_path()},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
            self._owner, self._channels = os.getpid(), []
            self._accept(server, subject)

    def _accept(self, server: socket.socket, subject: str) -> None:
        found: dict[int, Connection] = {}
        deadline = time.monotonic() + _STARTING
        while len(found) < self.ranks:
            if wait([server], 0.1):
                channel = Connection(server.accept()[0].detach())
                found[channel.recv()] = channel
            elif not self._launcher or self._launcher.poll() or time.monotonic() > deadline:
                raise RunFailure("crash", "its ranks did not start", subject, self.printed())
        self._channels = [found[rank] for rank in sorted(found)]

    def _answers(self, subject: str, seconds: float) -> list[tuple[Any, int]]:
        """The first rank to fail ends the run, as the others may be waiting for it."""
        found: dict[int, tuple[Any, int]] = {}
        deadline = time.monotonic() + seconds
        while waiting := {c: rank for rank, c in enumerate(self._channels) if rank not in found}:
            ready = wait(list(waiting), max(0, deadline - time.monotonic()))
            if not ready:
                why = f"rank {min(waiting.values())} was still running after {seconds:g} s"
                self._fail("hang", why, subject)
            for channel in (channel for channel in waiting if channel in ready):
                found[waiting[channel]] = self._answer(channel, waiting[channel], subject)
        return [found[rank] for rank in sorted(found)]

    def _answer(self, channel: Connection, rank: int, subject: str) -> tuple[Any, int]:
        try:
            answer, memory = channel.recv()
        except (EOFError, ConnectionError):
            self._fail("crash", f"rank {rank} ended", subject)
        if isinstance(answer, FortranError):
            self._fail(stop_code(answer), str(answer), f"{subject}, on rank {rank},")
        if isinstance(answer, Exception):
            raise answer
        return answer, memory

    def _fail(self, code: str, why: str, subject: str) -> NoReturn:
        self.close(0 if code == "hang" else _ENDING)
        text = self.log.read_text(errors="replace").partition("-" * 60)[0]  # the launcher's rule
        raise RunFailure(code, why, subject, "\n".join(text.strip().splitlines()[-5:]))

    def close(self, seconds: float = _ENDING) -> None:
        """The ranks have so long to end by themselves."""
        if self._owner != os.getpid() or not self._launcher:
            return
        for channel in self._channels:
            channel.close()
        with suppress(subprocess.TimeoutExpired):
            self._launcher.wait(seconds)
        self._launcher.terminate()
        self._launcher.wait()
        self._owner = 0


def _module_path() -> str:
    """The ranks start in another folder."""
    return os.pathsep.join(map(os.path.abspath, sys.path))


def _serve(address: str) -> None:
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(address)
        channel = Connection(client.detach())
    channel.send(next((int(os.environ[n]) for n in _RANK_VARIABLES if n in os.environ), 0))
    while True:
        try:
            binary, interface, work, starts_mpi, seconds = channel.recv()
        except (EOFError, ConnectionError):
            return
        signal.setitimer(signal.ITIMER_REAL, seconds + _STARTING)  # in case we are left alone
        try:
            library = Library(binary, interface)
            library.mpi = None if starts_mpi else library.mpi
            answer = work(library)
        except Exception as error:
            answer = error
        signal.setitimer(signal.ITIMER_REAL, 0)
        channel.send((answer, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
        if isinstance(answer, Exception):
            os._exit(1)  # MPI_FINALIZE would wait for ranks that are waiting for this one


if __name__ == "__main__":
    _serve(sys.argv[1])
