"""A gradient on MPI ranks, each with a part of the same size: its time, and what it sends.

python -m benchmark.ranks [RANKS]...
"""

import math
import os
import sys
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from benchmark.measure import FLAGS, Failure, Kernel, run
from odyssey.check.ranks import ON_THIS_MACHINE

FOLDER = Path(__file__).with_name("mpi")
CORES = os.cpu_count() or 1


def build(kernel: Kernel, folder: Path) -> Path:
    options = ["--head", kernel.head, "--wrt", "x", "--of", "y"]
    files = run([sys.executable, "-m", "odyssey", "cotangent", kernel.path, *options], folder)
    template = Template((FOLDER / "driver.f90.in").read_text())
    driver = template.substitute(head=kernel.head, n=kernel.n, m=kernel.m, cores=CORES)
    (folder / "driver.f90").write_text(driver)
    sources = [*files.splitlines(), kernel.path, FOLDER / "traffic.f90", "driver.f90"]
    run(["mpif90", "-std=legacy", "-w", *FLAGS, *sources, "-o", "driver"], folder)
    return folder / "driver"


def main(counts: list[int]) -> None:
    os.environ.update(ON_THIS_MACHINE | dict(os.environ))
    print(
        "| Ranks | Gradient / original | outside waits | Messages | backward | Bytes | backward |"
    )
    print("|--:|--:|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as folder:
        program = build(Kernel.read(FOLDER / "halo.f"), Path(folder))
        for ranks in counts:
            printed = run(["mpiexec", "-n", str(ranks), program], folder)
            clock, working, product, difference, *sent = map(float, printed.split())
            if not math.isclose(product, difference, rel_tol=1e-4):
                raise Failure(f"w.J.v is {product:.9g}, but differences give {difference:.9g}")
            time = f"{clock:.2f} | {working:.2f}" if ranks <= CORES else "|"
            cells = (f"{int(sent[k]):,}" for k in (0, 2, 1, 3))
            print(f"| {ranks} | {time} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [1, 2, 8])
