"""Builds a cotangent of TOP(N,X,Y) with a driver that measures it."""

from dataclasses import dataclass

from harness import CHECKED, build, fixed_form, run
from internals import Request, generate

from odyssey.emit import RUNTIME_FILE
from odyssey.frontend import read

# Odyssey is told that TICK does nothing, and the program is linked with one that counts.
TICK = """
version = 1
[[routine]]
interface = "SUBROUTINE TICK"
reads = []
writes = []
"""
DRIVER = """
module counts
  integer(8) :: ticks = 0
end module
subroutine tick()
  use counts
  ticks = ticks + 1
end subroutine
use counts
real(8) :: x(3), y, xb(3), yb
integer(8) :: peak
integer :: n, status
do
  read (*, *, iostat=status) n
  if (status /= 0) exit
  x = [0.7d0, 1.1d0, 0.4d0]; xb = 0; yb = 1; ticks = 0
  call odyssey_release
  call topcl(n, x, y, xb, yb)
  call odyssey_peak(peak)
  print *, '=', ticks, peak, y, xb
end do
end
"""


@dataclass
class Run:
    steps: int
    peak: int
    results: list[float]  # Y, then the gradient
    printed: list[str]


def derived(folder, source, described="", **options):
    folder.mkdir(exist_ok=True)
    (folder / "top.f").write_text(fixed_form(source))
    (folder / "tick.toml").write_text(TICK + described)
    program = read([folder / "top.f", folder / "tick.toml"], heads=["top"]).program
    return generate(program, Request("top", ("x",), ("y",), "cotangent", **options))


def built(folder, source, described="", **options):
    files = derived(folder, source, described, **options).files
    (folder / "topcl.f").write_text("".join(files[name] for name in files if name != RUNTIME_FILE))
    (folder / "main.f90").write_text(DRIVER)
    build(folder, *CHECKED, "-std=legacy", "-fno-backtrace", "topcl.f", "top.f", "main.f90")
    return folder


def runs(folder, *lengths, before=""):
    found, printed = [], []
    for line in run(folder, "".join(f"{n}\n" for n in lengths), before).splitlines():
        match line.split():
            case ["=", steps, peak, *results]:
                found.append(Run(int(steps), int(peak), [*map(float, results)], printed))
                printed = []
            case _:
                printed.append(line)
    return found
