"""An instance in a child process, so that a crash or Ctrl-C is an exception.

The parent builds the libraries and holds them, so it can start another child after either.
"""

import fcntl
import io
import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, cast

from odyssey.api.builds import Builds, Built
from odyssey.api.instance import Blocks, Instance, Recorded, Seeds, Sweep
from odyssey.api.recording import ONE, Values
from odyssey.emit.shim import described
from odyssey.ir import Symbol
from odyssey.native.interface import Interface, Shape
from odyssey.native.loading import Array, FortranError

# A new interpreter, since a fork is not safe where JAX or PyTorch has threads.
_START = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import serve; serve()"


class _Channel:
    """Symbols are equal by identity, so they are sent as their places in the interface."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._shared: list[object] = []
        self._places: dict[int, int] = {}

    def share(self, interface: Interface) -> None:
        self._shared = [ONE, *described(interface)]
        self._places = {id(item): place for place, item in enumerate(self._shared)}

    def send(self, *message: object) -> None:
        places = self._places

        class Pickler(pickle.Pickler):
            def persistent_id(self, item: object) -> int | None:
                return places.get(id(item))

        Pickler(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(message)
        self.connection.send_bytes(stream.getbuffer())

    def receive(self) -> Any:
        shared = self._shared

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, place: int) -> object:
                return shared[place]

        return Unpickler(io.BytesIO(self.connection.recv_bytes())).load()


class _Child:
    """The parent's side of one process."""

    def __init__(self, builds: Builds) -> None:
        self._builds, self._parent = builds, os.getpid()
        self.dropped: list[int] = []  # recordings that the child can free
        (ours, theirs), (watched, lifeline) = Pipe(), Pipe(duplex=False)
        with theirs, watched:
            passed = theirs.fileno(), watched.fileno()
            command = [sys.executable, "-c", _START, *map(str, passed)]
            command += map(os.path.abspath, sys.path)
            self._process = subprocess.Popen(command, pass_fds=passed)
        self._channel = _Channel(ours)
        self._channel.share(builds.interface)
        self.end = weakref.finalize(self, _end, self._process, self._parent, ours, lifeline)
        self.ask("start", builds.supplier.is_fresh)

    def ask(self, method: str, *arguments: object) -> Any:
        dropped = [self.dropped.pop() for _ in range(len(self.dropped))]
        try:
            self._channel.send(os.getcwd(), dropped, method, arguments)
            while (answer := self._channel.receive())[0] == "build":
                self._channel.send(*_outcome(partial(self._built, answer[1])))
        except (EOFError, ConnectionError):
            raise FortranError(self._cause_of_death()) from None
        except BaseException:  # Ctrl-C, most likely
            self.end()
            raise
        return _result(answer)

    def _built(self, mode: str) -> bytes:
        return pickle.dumps(replace(self._builds[mode], diagnostics=()))

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        self.end()
        why = signal.strsignal(-status) if status < 0 else f"exit with status {status}"
        head = self._builds.interface.head
        return f"The process that ran {head} has ended: {why}. The next call starts as after load."


def _end(process: "subprocess.Popen[bytes]", parent: int, *connections: Connection) -> None:
    if os.getpid() == parent:
        process.kill()
        process.wait()
    else:
        process.returncode = 0  # it is not this fork's to wait for
    for connection in connections:
        connection.close()


def _outcome(work: partial[Any]) -> tuple[str, Any]:
    try:
        return "return", work()
    except Exception as error:
        return "raise", error


def _result(outcome: tuple[str, Any]) -> Any:
    if outcome[0] == "raise":
        raise outcome[1]
    return outcome[1]


class Isolated:
    """It has the methods of `Instance`."""

    def __init__(self, builds: Builds) -> None:
        self.builds, self.interface = builds, builds.interface
        self.lock = threading.RLock()
        self._child = _Child(builds)
        _isolated.add(self)

    def _ask(self, method: str, *arguments: object) -> Any:
        with self.lock:
            if not self._child.end.alive:
                self._child = _Child(self.builds)
            return self._child.ask(method, *arguments)

    def reset(self) -> None:
        self._ask("reset")

    def shapes(self, given: Values) -> dict[Symbol, Shape]:
        return cast(dict[Symbol, Shape], self._ask("shapes", given))

    def blocks(self) -> Blocks:
        return cast(Blocks, self._ask("blocks"))

    def state(self) -> Blocks:
        return cast(Blocks, self._ask("state"))

    def set_state(self, state: Blocks) -> None:
        self._ask("set_state", state)

    def call(
        self,
        mode: str,
        given: Values,
        seeds: Seeds,
        wanted: Mapping[str, Sequence[Symbol]],
        directions: int = 0,
    ) -> list[list[Array]]:
        return cast(list[list[Array]], self._ask("call", mode, given, seeds, wanted, directions))

    def record(self, mode: str, given: Values) -> Recorded:
        with self.lock:
            outputs, number, nbytes = self._ask("record", mode, given)
            child = self._child

        def sweep(seeds: Values, wanted: Sequence[Symbol]) -> list[Array]:
            with self.lock:
                if not child.end.alive:
                    raise FortranError("This tape was lost with its process. Record it again.")
                return cast(list[Array], child.ask("sweep", number, seeds, wanted))

        weakref.finalize(sweep, child.dropped.append, number)
        return Recorded(outputs, sweep, nbytes)

    def leave_child(self) -> None:
        """After a fork. The next call starts another."""
        self.lock = threading.RLock()
        self._child.end()


_isolated = weakref.WeakSet[Isolated]()


def _leave_children() -> None:
    for each in _isolated.copy():
        each.leave_child()


os.register_at_fork(after_in_child=_leave_children)


@dataclass(frozen=True)
class _Parent:
    """The child's supplier."""

    channel: _Channel
    is_fresh: bool

    def build(self, mode: str) -> Built:
        self.channel.send("build", mode)
        return cast(Built, pickle.loads(_result(self.channel.receive())))


class _Server:
    _instance: Instance

    def __init__(self, channel: _Channel) -> None:
        self._channel = channel
        self._sweeps: dict[int, Sweep] = {}
        self._numbers = itertools.count()

    def answer(self, folder: str, dropped: list[int], method: str, arguments: Any) -> Any:
        os.chdir(folder)
        for number in dropped:
            del self._sweeps[number]
        if method == "start":
            self._instance = Instance(Builds(_Parent(self._channel, *arguments)))
            return self._channel.share(self._instance.interface)
        if method == "sweep":
            return self._sweeps[arguments[0]](*arguments[1:])
        result = getattr(self._instance, method)(*arguments)
        if isinstance(result, Recorded):
            self._sweeps[number := next(self._numbers)] = result.sweep
            return result.outputs, number, result.nbytes
        return result


def serve() -> None:
    """The child's main program."""
    connection, lifeline = map(int, sys.argv[1:3])
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    # If the parent is killed, the pipe closes, and SIGIO ends this process even inside Fortran.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    os.set_inheritable(connection, False)
    channel = _Channel(Connection(connection))
    server = _Server(channel)
    with suppress(EOFError, ConnectionError):
        while True:
            channel.send(*_outcome(partial(server.answer, *channel.receive())))
