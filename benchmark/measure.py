"""Build a kernel with one derivative of it, and time the two alternately in one process."""

import math
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import NamedTuple

ENTRANTS = ("tangent", "cotangent", "reference", "tapenade")
FLAGS = ("-O3", "-march=native", "-fopenmp-simd")
DRIVER = Path(__file__).with_name("driver.f90.in")


class TimedCall(NamedTuple):
    """How to generate one mode, and the Fortran with which the driver calls it."""

    command: str
    call: str  # after the head's name
    seed: str  # statements that set the seeds, which are not timed
    product: str  # an expression for w.J.v


_GRADIENT = "xd = 0; yd = w"
TIMED_CALLS = {
    "tangent": TimedCall("tangent", "tl(n, x, m, y, xd, yd)", "xd = v", "sum(w*yd)"),
    "cotangent": TimedCall("cotangent", "cl(n, x, m, y, xd, yd)", _GRADIENT, "sum(v*xd)"),
    "vector": TimedCall(
        "tangent --vector",
        "tv(n, x, m, y, xv, yv, 16)",
        "xv = spread(v, 1, 16)",
        "sum(w*yv(16, :))",
    ),
    "reuse": TimedCall(
        "tangent --reuse",
        "tf(n, x, m, y, xd, yd)",
        "xd = v; call {head}ts(n, x, m, y)",
        "sum(w*yd)",
    ),
    "hessian": TimedCall(
        "cotangent --order 2",
        "c2(n, x, m, y, xt, yt, xd, yd, xct, yct)",
        f"{_GRADIENT}; xt = v; xct = 0; yct = 0",
        "sum(v*xd)",
    ),
}


class Failure(Exception):
    """A step went wrong; the message says which."""


@dataclass(frozen=True)
class Kernel:
    """A file whose first subroutine is HEAD(N,X,M,Y), with the sizes in a comment: `N=4 M=2`."""

    path: Path
    head: str
    n: int
    m: int
    libraries: tuple[str, ...] = ()  # from a comment such as `LINK=-llapack -lblas`

    @classmethod
    def read(cls, path: Path) -> "Kernel":
        text = path.read_text(encoding="latin-1")
        sizes = re.search(r"(?m)^C +N=(\d+) +M=(\d+)", text)
        head = re.search(r"(?im)^\s+SUBROUTINE +(\w+)", text)
        if not (sizes and head):
            raise Failure(f"{path} needs a subroutine, and a comment such as `C  N=4 M=2`")
        link = re.search(r"(?m)^C +LINK=(.*)", text)
        libraries = tuple(link[1].split()) if link else ()
        return cls(path.resolve(), head[1].lower(), int(sizes[1]), int(sizes[2]), libraries)

    @property
    def reference(self) -> Path:
        """An adjoint written directly, which shows what a generator can reach."""
        return self.path.parent / "reference" / f"{self.head}.f90"


@dataclass(frozen=True)
class Measurement:
    ratio: float  # time, as a multiple of the original's
    megabytes: float  # peak memory added to the original's
    product: float  # w.J.v, on which all entrants must agree


def can_enter(kernel: Kernel, entrant: str) -> bool:
    if entrant == "tapenade":
        return all(os.environ.get(name) for name in ("TAPENADE", "TAPENADE_STACK"))
    return entrant != "reference" or kernel.reference.is_file()


def measure(kernel: Kernel, entrant: str) -> Measurement:
    with TemporaryDirectory() as scratch:
        program = _build(kernel, entrant, Path(scratch))
        ratio, product, difference = map(float, run([program, "time"], scratch).split())
        original, derivative = (
            float(run([program, task], scratch)) for task in ("original", "derivative")
        )
    if not math.isclose(product, difference, rel_tol=1e-4):
        raise Failure(f"w.J.v is {product:.9g}, but finite differences give {difference:.9g}")
    return Measurement(ratio, max(derivative - original, 0.0) / 1024, product)


def _build(kernel: Kernel, entrant: str, folder: Path) -> Path:
    files, call = _derivative(kernel, entrant, folder)
    timed = TIMED_CALLS.get(entrant, TIMED_CALLS["cotangent"])
    seed, product = timed.seed.format(head=kernel.head), timed.product
    driver = Template(DRIVER.read_text()).substitute(
        head=kernel.head, n=kernel.n, m=kernel.m, call=call, seed=seed, product=product
    )
    (folder / "driver.f90").write_text(driver)
    compiler = ["gfortran", "-std=legacy", "-w", *FLAGS]
    run([*compiler, *files, kernel.path, "driver.f90", *kernel.libraries, "-o", "driver"], folder)
    return folder / "driver"


def _derivative(kernel: Kernel, entrant: str, folder: Path) -> tuple[list[str], str]:
    """The files to compile, and the call to make."""
    head = kernel.head
    if entrant == "reference":
        return [str(kernel.reference)], f"{head}rf(n, x, m, y, xd, yd)"
    if entrant == "tapenade":
        options = ["-b", "-fixinterface", "-head", f"{head}(y)/(x)", "-o", "peer"]
        run([*shlex.split(os.environ["TAPENADE"]), *options, kernel.path], folder)
        return ["peer_b.f", os.environ["TAPENADE_STACK"]], f"{head}_b(n, x, xd, m, y, yd)"
    options = ["--head", head, "--wrt", "x", "--of", "y"]
    command, call = TIMED_CALLS[entrant].command.split(), TIMED_CALLS[entrant].call
    files = run([sys.executable, "-m", "odyssey", *command, kernel.path, *options], folder)
    return files.splitlines(), head + call


def run(command: list[str | Path], folder: str | Path) -> str:
    try:
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=600
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(str(error)) from error
    if done.returncode:
        raise Failure(f"{command[0]} ended with status {done.returncode}\n{done.stderr.strip()}")
    return done.stdout
