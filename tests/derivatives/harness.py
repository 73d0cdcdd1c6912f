"""Holds the derivatives of HEAD(N,X,M,Y) against differences taken in quadruple precision.

To test a further mode, add a row to FURTHER_MODES and a driver of the same name to drivers.f90.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from harness import (
    UNSET,
    assert_close,
    assert_same_text,
    build,
    fixed_form,
    gfortran,
    numbers,
    precompiled,
    run,
)
from internals import Request, generate

from derivatives.programs import programs
from odyssey.frontend import Options, read

DRIVERS = Path(__file__).with_name("drivers.f90").read_text()


@dataclass(frozen=True)
class Mode:
    options: dict  # for the Request
    calls: Callable[["Case"], int]  # how often its driver runs the original's statements
    routines: Callable = lambda output: output.routines  # the driver's arguments


MODES = {
    "tangent": Mode({"mode": "tangent"}, lambda case: case.n),
    "cotangent": Mode({"mode": "cotangent"}, lambda case: case.m),
}
FURTHER_MODES = {
    "vector": Mode({"mode": "tangent", "vector": True}, lambda case: 1),
    "covector": Mode({"mode": "cotangent", "vector": True}, lambda case: 1),
    "reuse": Mode({"mode": "tangent", "reuse": True}, lambda case: 1),
    "split": Mode({"mode": "cotangent", "split": True}, lambda case: 1),
    "order2": Mode({"mode": "tangent", "order": 2}, lambda case: case.n),
    "order4": Mode({"mode": "tangent", "order": 4}, lambda case: case.n),
    "hessian": Mode({"mode": "cotangent", "order": 2}, lambda case: case.m),
}
ALL_MODES = MODES | FURTHER_MODES


@dataclass(frozen=True)
class Variant:
    mode: str
    options: dict = field(default_factory=dict)  # for the Request, beyond the mode's


class Case:
    """A file whose first subroutine is the head. Comments hold its settings, one a line:

    N=4 M=2      the sizes of X and Y
    X=0.0,1.5    the point; else a fixed one in [0.5, 1.5]
    TOL=1e-4     the tolerance of a file that computes in single precision
    WARNS=a,b    diagnostics that must be reported
    QUIET=a,b    diagnostics that must not
    """

    options = Options()  # with which it is read

    def __init__(self, path, folder):
        self.path, self.folder = path, folder
        text = path.read_text("latin-1")
        self.head = re.search(r"(?im)^\s+SUBROUTINE +(\w+)", text)[1].upper()
        self.n, self.m = map(int, re.search(r"(?m)^C +N=(\d+) +M=(\d+)", text).groups())
        lines = re.findall(r"(?m)^C +([A-Z]+)=(.*?)\s*$", text)
        self.settings = {key: value.split(",") for key, value in lines}
        self.tolerance = float(self.settings.get("TOL", ["1e-10"])[0])
        self.floor = None  # see harness.margin
        self.libraries = []  # further files to link with the derivatives
        spread = [(40503 * i + 7919 * i * i) % 65521 for i in range(1, self.n + 1)]
        self.point = [
            *map(float, self.settings.get("X", [0.5 + (k + 0.5) / 65536 for k in spread]))
        ]
        self.program = read([path], self.options, [self.head]).program

    def request(self, **options):
        return Request(self.head, ("x",), ("y",), **options)

    def truth(self, order=""):
        flags = (*UNSET, "-freal-8-real-16")
        flags += ("-freal-4-real-16",) if "TOL" in self.settings else ()
        self._build([f"differences{order}({self.head})"], [self.path], flags)
        return self._run(0, 1)[0]

    def check(self, variants, flags, truth):
        """The original is never optimised, which would change it where arguments are aliased."""
        drivers, texts = [f"original({self.head})"], []
        for number, variant in enumerate(variants):
            mode = ALL_MODES[variant.mode]
            request = self.request(name=f"{self.head}_{number}", **mode.options, **variant.options)
            output = generate(self.program, request)
            drivers.append(f"{variant.mode}({', '.join(mode.routines(output))})")
            texts += [text for name, text in output.files.items() if name.endswith(".f")]
        (self.folder / "derived.f").write_text("".join(texts), "latin-1")
        self._compile_original()
        self._build(drivers, ["derived.f", "original.o", *self.libraries], flags)
        for number, variant in enumerate(variants, 1):
            found, printed = self._run(number, 0)
            names = ["jacobian", "residue"] + ["x", "y"] * variant.options.get("values", True)
            for name in names:
                note = f"{name} of {variant}"
                assert_close(found[name], truth[name], self.tolerance, self.floor, note)
            expected = self._run(0, ALL_MODES[variant.mode].calls(self))[1]
            tolerance = self.tolerance if "-O3" in flags else 0
            assert_same_text(printed, expected, tolerance, f"printed by {variant}")

    def _compile_original(self):
        gfortran(self.folder, *UNSET, "-std=legacy", "-c", self.path, "-o", "original.o")

    def _build(self, drivers, files, flags):
        routines = re.findall(r"[(,] ?([\w$]+)", "".join(drivers))
        cases = "".join(f"case ({k})\ncall {driver}\n" for k, driver in enumerate(drivers))
        (self.folder / "main.f90").write_text(
            f"use drivers, only: chosen, report, {', '.join(d.split('(')[0] for d in drivers)}\n"
            f"external {', '.join(routines)}\n"
            f"select case (chosen())\n{cases}end select\ncall report\nend\n"
        )
        self._link(files, flags)

    def _link(self, files, flags):
        legacy = ["-std=legacy"] if self.path in files else []
        module = precompiled("drivers.f90", DRIVERS, flags)
        build(self.folder, *flags, "-ffree-line-length-none", *legacy, *files, "main.f90", *module)

    def _run(self, driver, calls):
        point = " ".join(str(Decimal(x)) for x in self.point)  # exact in every precision
        printed = run(self.folder, f"{driver} {calls} {self.n} {self.m}\n{point}\n")
        result = self.folder / "result.txt"
        rows = map(numbers, result.read_text().splitlines())
        result.unlink()
        return dict(zip(("y", "x", "jacobian", "residue"), rows, strict=True)), printed


def case_of(source, folder, n, m, settings=""):
    """`source` is text for `fixed_form`."""
    path = folder / "top.f"
    path.write_text(f"C     N={n} M={m}\n{settings}{fixed_form(source)}")
    return Case(path, folder)


def random_case(seed, folder, order="", legacy=False, single=False):
    """The first program of the seed whose numbers stay small, and its truth.

    Rounding swamps the others, so that they could not show a fault.
    """
    path, largest = folder / "top.f", 30 if single else 1e4
    for text in programs(seed, legacy, single):
        path.write_text(text)
        case = Case(path, folder)
        truth = case.truth(order)
        if all(abs(number) < largest for row in truth.values() for number in row):
            return case, truth
    raise AssertionError(f"seed {seed} gives only ill-conditioned programs")
