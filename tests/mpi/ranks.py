"""Builds programs with Open MPI, runs them on ranks, and holds modes against differences."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from harness import UNSET, assert_close, numbers

from odyssey.check.ranks import ON_THIS_MACHINE
from odyssey.driver import Request, generate
from odyssey.frontend import read
from odyssey.frontend.fflags import options_from
from odyssey.runtime import runtime_files

needs_mpi = pytest.mark.skipif(not shutil.which("mpif90"), reason="Open MPI is not installed")

PROGRAMS = Path(__file__).with_name("programs")
_MPIRUN = "mpiexec --timeout 100"

# Each rank writes what a mode gives, and then what differences say that it should be.
_DRIVER = """
program driver
  use mpi
  implicit none
  integer, parameter :: n = {n}, m = {m}
  real(8), parameter :: h = 1d-5
  real(8) :: x0(n), u(n), v(n), w(m), x(n), y(m), xd(n), yd(m), xb(n), yb(m), xc(n), yc(m)
  real(8) :: xs(3, n), ys(3, m), y0(m), slope(m), gradient(n), mixed(m), step(n), total
  integer :: me, ranks, i, k, ierr
  call mpi_init(ierr)
  call mpi_comm_rank(mpi_comm_world, me, ierr); call mpi_comm_size(mpi_comm_world, ranks, ierr)
  open (9, file='rank'//achar(48 + me))
  x0 = [(1 + 0.4d0*sin(3d0*i + 7*me*i + me), i=1, n)]
  u = [(cos(2d0*i + me), i=1, n)]; v = [(sin(5d0*i - me), i=1, n)]
  w = [(2 + cos(1d0*i*me + i), i=1, m)]
  y0 = f(x0); slope = along(x0, v)
  mixed = (along(x0 + 10*h*u, v) - along(x0 - 10*h*u, v))/(20*h)
  do k = 0, ranks - 1
    do i = 1, n
      step = 0
      if (k == me) step(i) = 1
      call mpi_allreduce(sum(w*along(x0, step)), total, 1, mpi_real8, mpi_sum, mpi_comm_world, ierr)
      if (k == me) gradient(i) = total
    end do
  end do
  {body}
  call mpi_finalize(ierr)
contains
  function f(at)
    real(8) :: at(n), f(m)
    x = at; call {head}(n, x, m, f)
  end function
  function along(at, direction)
    real(8) :: at(n), direction(n), along(m)
    along = f(at + h*direction); along = (along - f(at - h*direction))/(2*h)
  end function
  subroutine show(found, expected)
    real(8) :: found(:), expected(:)
    write (9, *) y, found; write (9, *) y0, expected
    x = x0; xd = v; yd = 7; xb = 0; yb = w; xc = 0; yc = 0; xs = 0; ys = 0
  end subroutine
end
"""
_TANGENT = "call {0}(n, x, m, y, xd, yd); call show(yd, slope)"
_COTANGENT = "call {0}(n, x, m, y, xb, yb); call show(xb, gradient)"
MODES = {
    "tangent": ({}, _TANGENT),
    "cotangent": ({"mode": "cotangent"}, _COTANGENT),
    "memory": ({"mode": "cotangent", "memory": 2000}, _COTANGENT),
    "vector": (
        {"vector": True},
        "xs(2, :) = v; xs(3, :) = -v; call {0}(n, x, m, y, xs, ys, 3)\n"
        "call show([transpose(ys)], [0*slope, slope, -slope])",
    ),
    "covector": (
        {"mode": "cotangent", "vector": True},
        "ys(1, :) = w; ys(3, :) = 2*w; call {0}(n, x, m, y, xs, ys, 3)\n"
        "call show([transpose(xs)], [gradient, 0*gradient, 2*gradient])",
    ),
    "split": (
        {"mode": "cotangent", "split": True},
        "call {0}(n, x, m, y); call {1}(n, x, m, y, xb, yb); yb = w; call {1}(n, x, m, y, xb, yb)\n"
        "call show(xb, 2*gradient)",
    ),
    "reuse": (
        {"reuse": True},
        "call {0}(n, x, m, y); xd = u; call {1}(n, x, m, y, xd, yd); xd = v\n"
        "call {1}(n, x, m, y, xd, yd); call show(yd, slope)",
    ),
    "order2": (
        {"order": 2},
        "xs(1, :) = u; xs(2, :) = v; call {0}(n, x, m, y, xs, ys); call show(ys(3, :), mixed)",
    ),
    "hessian": (
        {"mode": "cotangent", "order": 2},
        "call {0}(n, x, m, y, xd, yd, xb, yb, xc, yc)\n"
        "call mpi_allreduce([sum(u*xc), sum(w*mixed)], step, 2, mpi_real8, mpi_sum, &\n"
        "  mpi_comm_world, ierr)\n"
        "call show([xb, step(1)], [gradient, step(2)])",
    ),
}


def mpif90(folder, *arguments):
    command = ["mpif90", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@cache
def _runtime(*flags):
    """Both modules, which have to compile without a warning."""
    folder = TemporaryDirectory()
    for name, text in runtime_files(with_mpi=True).items():
        Path(folder.name, name).write_text(text)
        mpif90(folder.name, *flags, "-Wall", "-std=f2018", "-Werror", "-fcheck=bounds", "-c", name)
    return folder


def _openmp(source):
    return ["-fopenmp"] * (Path(source).stem == "threads")


def build(folder, source, driver, outputs):
    """Make the program `run` from a file, a main program, and what Odyssey has generated."""
    files = {name: text for output in outputs for name, text in output.files.items()}
    files = {name: files[name] for name in files if name not in runtime_files(with_mpi=True)}
    for name, text in (files | {"driver.f90": driver}).items():
        (folder / name).write_text(text)
    modules = Path(_runtime(*_openmp(source)).name)
    flags = "-fallow-argument-mismatch", "-w", *UNSET, f"-I{modules}", *_openmp(source)
    linked = *modules.glob("*.o"), *["-lblas"] * (Path(source).stem == "rules")
    mpif90(folder, *flags, source, *files, "driver.f90", *linked, "-o", "run")


def launch(folder, ranks):
    command = [*_MPIRUN.split(), "-n", str(ranks), "./run"]
    environment = (
        os.environ | ON_THIS_MACHINE | {"TMPDIR": str(folder), "OMP_WAIT_POLICY": "passive"}
    )
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def derived(source, *others, **options):
    """The head has the file's name."""
    program = read([source, *others], options_from(_openmp(source)), [source.stem]).program
    return generate(program, Request(source.stem, ("x",), ("y",), guards_kinds=False, **options))


def assert_modes_agree(folder, source, modes, **options):
    """A comment in the source gives N, M, RANKS and perhaps the loops to checkpoint."""
    text = source.read_text()
    n, m, ranks = (int(re.search(rf"\b{key}=(\d+)", text)[1]) for key in ("N", "M", "RANKS"))
    marked = tuple(re.findall(r"--checkpoint (\S+)", text))
    outputs = []
    for mode in modes:
        own = MODES[mode][0] | options | {"name": f"d_{mode}"}
        is_marked = mode in ("cotangent", "covector", "hessian")
        outputs.append(derived(source, checkpoints=marked * is_marked, **own))
    calls = (MODES[mode][1].format(*o.routines) for mode, o in zip(modes, outputs, strict=True))
    body = "\n".join(["y = y0; call show(y, y)", *calls])
    build(folder, source, _DRIVER.format(n=n, m=m, head=source.stem, body=body), outputs)
    done = launch(folder, ranks)
    assert done.returncode == 0, done.stderr
    for rank in range(ranks):
        lines = (folder / f"rank{rank}").read_text().splitlines()[2:]
        for mode, found, expected in zip(modes, lines[::2], lines[1::2], strict=True):
            tolerance = 2e-4 if mode in ("order2", "hessian") else 1e-6
            floor = tolerance * np.abs(numbers(expected)).max()
            assert_close(
                numbers(found), numbers(expected), tolerance, floor, f"{mode}, rank {rank}"
            )
    return outputs
