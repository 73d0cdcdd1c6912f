"""Time against memory, for the basin over 2000 steps: `python -m benchmark.memory [PICTURE]`."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmark.measure import FLAGS

LIMITS = ("2M", "4M", "8M", "16M", "32M", "64M", "128M", "256M", "1G")
DRIVER = """
double precision :: x(10000), y(1), xb(10000), yb(1), t(0:2), best(2)
integer :: i, before
x = [(1 + sin(dble(i))/2, i = 1, size(x))]
call basin(size(x), x, 1, y)
before = peak_kilobytes()
best = huge(best)
do i = 1, 7
  xb = 0; yb = 1
  call cpu_time(t(0)); call basin(size(x), x, 1, y)
  call cpu_time(t(1)); call basincl(size(x), x, 1, y, xb, yb)
  call cpu_time(t(2)); best = min(best, t(1:) - t(:1))
end do
print *, (peak_kilobytes() - before)/1024d0, best(2)/best(1)
contains
integer function peak_kilobytes()
  character(80) :: line
  open (10, file='/proc/self/status')
  line = ''
  do while (line(:6) /= 'VmHWM:')
    read (10, '(a)') line
  end do
  close (10)
  read (line(7:), *) peak_kilobytes
end function
end
"""


def measure(limit: str) -> tuple[float, float]:
    """The megabytes added to the original's, and the CPU time as a multiple of the original's."""
    source = (Path(__file__).with_name("kernels") / "basin.f").read_text()
    with TemporaryDirectory() as folder:

        def run(*command: str) -> list[str]:
            return subprocess.check_output(command, cwd=folder, text=True).split()

        Path(folder, "basin.f").write_text(source.replace("NSTEP=100", "NSTEP=2000"))
        Path(folder, "main.f90").write_text(DRIVER)
        options = ["--head", "basin", "--wrt", "x", "--of", "y", "--memory", limit]
        files = run(sys.executable, "-m", "odyssey", "cotangent", "basin.f", *options)
        run("gfortran", "-std=legacy", *FLAGS, *files, "basin.f", "main.f90", "-o", "run")
        megabytes, ratio = map(float, run("./run"))
    return megabytes, ratio


def plot(results: dict[str, tuple[float, float]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.semilogx(*zip(*results.values(), strict=True), marker="o")
    for limit, point in results.items():
        axes.annotate(limit, point, xytext=(4, 6), textcoords="offset points")
    axes.set(xlabel="Memory added (MB), for each --memory", ylabel="CPU time / original's")
    axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
    axes.xaxis.set_major_formatter("{x:g}")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    results = {}
    print("| `--memory` | Memory added (MB) | Time / original's |\n|---|--:|--:|")
    for limit in LIMITS:
        megabytes, ratio = results[limit] = measure(limit)
        print(f"| {limit} | {megabytes:.1f} | {ratio:.1f} |", flush=True)
    if sys.argv[1:]:
        plot(results, sys.argv[1])
