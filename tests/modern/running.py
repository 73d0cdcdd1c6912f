"""Holds every mode of a head NAME(N, X, M, Y) against differences in quadruple precision."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import CHECKED, assert_close, gfortran, numbers, precompiled, run, runtime

from odyssey import driver, frontend
from odyssey.frontend import Options
from odyssey.runtime import HEAP_FILE, RUNTIME_FILE, heap_source

# For each mode: its request, and statements that leave the Jacobian in `jac`, or else in `mixed`
# the second derivative along v and v reversed.
MODES = {
    "tangent": (
        {},
        "do i = 1, n; xd = 0; xd(i) = 1; call @(n, x, m, y, xd, yd); jac(:, i) = yd; end do",
    ),
    "cotangent": (
        {"mode": "cotangent"},
        "do j = 1, m; xd = 0; yd = 0; yd(j) = 1\n"
        "call @(n, x, m, y, xd, yd); jac(j, :) = xd; end do",
    ),
    "vector": ({"vector": True}, "call @(n, x, m, y, xv, yv, n); jac = transpose(yv)"),
    "covector": ({"mode": "cotangent", "vector": True}, "jac = 0; call @(n, x, m, y, jac, yc, m)"),
    "split": (
        {"mode": "cotangent", "split": True},
        "call @fw(n, x, m, y)\n"
        "do j = 1, m; xd = 0; yd = 0; yd(j) = 1\n"
        "call @bw(n, x, m, y, xd, yd); jac(j, :) = xd; end do",
    ),
    "reuse": (
        {"reuse": True},
        "call @ts(n, x, m, y)\n"
        "do i = 1, n; xd = 0; xd(i) = 1; call @tf(n, x, m, y, xd, yd); jac(:, i) = yd; end do",
    ),
    "order2": (
        {"order": 2},
        "x2(1, :) = v; x2(2, :) = v(n:1:-1); x2(3, :) = 0\n"
        "call @(n, x, m, y, x2, y2); mixed = y2(3, :)",
    ),
    "hessian": (
        {"mode": "cotangent", "order": 2},
        "do j = 1, m; xd = 0; yd = 0; yd(j) = 1; x2 = 0; y2 = 0; xh = 0\n"
        "call @(n, x, m, y, v, y2(1, :), xd, yd, xh, y2(2, :))\n"
        "mixed(j) = sum(xh*v(n:1:-1)); end do",
    ),
}
MODES["memory"] = {"mode": "cotangent", "memory": 2**20}, MODES["cotangent"][1]
_SECOND_ORDER = ("order2", "hessian")

_DIFFERENCES = """
x0 = x; jac = 0; mixed = 0; h = 2d0**(-30)
do j = -1, 1, 2
  do i = 1, n
    x = x0; x(i) = x(i) + j*h; call @(n, x, m, y); jac(:, i) = jac(:, i) + j*y/(2*h)
  end do
  do i = -1, 1, 2
    x = x0 + h*(i*v + j*v(n:1:-1)); call @(n, x, m, y); mixed = mixed + i*j*y/(4*h*h)
  end do
end do
x = x0; call @(n, x, m, y)
"""
_PROGRAM = """program main
implicit none
integer, parameter :: n = {n}, m = {m}
double precision :: x(n), x0(n), v(n), xd(n), xh(n), xv(n, n), x2(3, n), h
double precision :: y(m), yd(m), yv(n, m), yc(m, m), y2(3, m), jac(m, n), mixed(m)
integer :: i, j
x = [(0.5d0 + mod(37*i + 11*i*i, 64)/64d0 + i/1024d0, i = 1, n)]
v = [(0.25d0 + mod(7*i, 13)/16d0, i = 1, n)]
xv = 0; yc = 0; jac = 0; mixed = 0
forall (i = 1:n) xv(i, i) = 1
forall (j = 1:m) yc(j, j) = 1
{body}
end
"""
PLAIN = Options()
_LONG_LINES = "-ffree-line-length-none"


def generated(sources, request, folder):
    """Writes the output. Returns it with the user's files, but for the run-time modules."""
    output = driver.generate(sources.program, request)
    for name, text in output.files.items():
        (folder / name).write_text(text, encoding="latin-1")
    replaced = dict(output.replaced)
    files = [*(replaced.get(path, path) for path in sources.files), *output.files]
    return [str(file) for file in files if file not in (RUNTIME_FILE, HEAP_FILE)]


def built_and_run(folder, files, main, flags=CHECKED):
    (folder / "main.f90").write_text(main)
    modules = *runtime(*flags), *precompiled(HEAP_FILE, heap_source(), flags)
    gfortran(folder, *flags, _LONG_LINES, *dict.fromkeys(files), "main.f90", *modules, "-o", "run")
    return run(folder)


def _results(text, n, m):
    rows = np.reshape(numbers(text), (-1, m * (n + 2)))
    return [(row[:m], row[m:-m], row[-m:]) for row in rows]


def check_modes(path: Path, modes, folder, flags=CHECKED, reading=PLAIN, linked=(), **options):
    """The head has the file's name, and its second line gives N and M."""
    n, m = map(int, re.search(r"N=(\d+) M=(\d+)", path.read_text()).groups())

    def program(bodies):
        printed = (f"{body}\nprint '(es30.20e3)', y, jac, mixed" for body in bodies)
        return _PROGRAM.format(n=n, m=m, body="\n".join(printed))

    (folder / "main.f90").write_text(program([_DIFFERENCES.replace("@", path.stem)]))
    gfortran(folder, "-freal-8-real-16", _LONG_LINES, path, "main.f90", "-o", "run")
    [(values, jacobian, mixed)] = _results(run(folder), n, m)

    sources = frontend.read([path], reading, [path.stem])
    request = driver.Request(path.stem, ("x",), ("y",))
    files, bodies = [], []
    for mode in modes:
        fields, body = MODES[mode]
        own = options if fields.get("mode") == "cotangent" else {}
        files += generated(sources, replace(request, name=f"d_{mode}", **fields, **own), folder)
        bodies.append(body.replace("@", f"d_{mode}"))
    found = _results(built_and_run(folder, [*files, *linked], program(bodies), flags), n, m)
    for mode, (y, first, second) in zip(modes, found, strict=True):
        assert_close(y, values, 1e-12, note=mode)
        derivative, truth = (second, mixed) if mode in _SECOND_ORDER else (first, jacobian)
        assert_close(derivative, truth, 1e-10, 1e-11 * np.abs(truth).max(), mode)
