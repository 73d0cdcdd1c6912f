"""What many directions, reuse and a second order cost, each against the plain mode.

python -m benchmark.modes [KERNEL]...
"""

import sys
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np

import odyssey
from benchmark.measure import Kernel, measure
from odyssey.api.sparse import colours

COLUMNS = {  # a mode, the plain mode that it replaces, and how many calls of that
    "16 directions / 16 tangents": ("vector", "tangent", 16),
    "reused tangent / tangent": ("reuse", "tangent", 1),
    "Hessian-vector / gradient": ("hessian", "cotangent", 1),
}
BRATU = """\
      SUBROUTINE BRATU(N,X,R)
      DOUBLE PRECISION X(N),R(N)
      DO 10 I = 1, N
         R(I) = 2*X(I) - EXP(X(I))/(N+1D0)**2
         IF (I.GT.1) R(I) = R(I) - X(I-1)
   10    IF (I.LT.N) R(I) = R(I) - X(I+1)
      END
"""


def print_row(title: str, cells: list[str]) -> None:
    print(f"| {title:14} | {' | '.join(f'{cell:>27}' for cell in cells)} |", flush=True)


def main(files: list[Path]) -> None:
    print_row("kernel", list(COLUMNS))
    print_row("-" * 14, ["-" * 26 + ":"] * len(COLUMNS))
    rows = []
    for kernel in map(Kernel.read, files):
        modes = dict.fromkeys(mode for column in COLUMNS.values() for mode in column[:2])
        time = {mode: measure(kernel, mode).ratio for mode in modes}
        rows.append([time[mode] / (count * time[plain]) for mode, plain, count in COLUMNS.values()])
        print_row(kernel.head, [f"{ratio:.2f}" for ratio in rows[-1]])
    print_row("geometric mean", [f"{geometric_mean(c):.2f}" for c in zip(*rows, strict=True)])
    with TemporaryDirectory() as folder:
        Path(folder, "bratu.f").write_text(BRATU)
        pattern = odyssey.load(folder, "bratu", "x", "r").sparsity(np.zeros(10_000))
    print(f"\nA tridiagonal Jacobian of 10,000 columns: {colours(pattern).max() + 1} directions.")


if __name__ == "__main__":
    main([*map(Path, sys.argv[1:])] or sorted(Path(__file__).with_name("kernels").glob("*.f")))
