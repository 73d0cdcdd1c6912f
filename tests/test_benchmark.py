import subprocess
import sys
from pathlib import Path

KERNEL = """\
C     N=3 M=1
      SUBROUTINE NORM(N,X,M,Y)
      DOUBLE PRECISION X(N),Y(M)
      Y(1) = X(1)*X(N)
      END
"""
WRONG_REFERENCE = """\
subroutine normrf(n, x, m, y, xb, yb)
  double precision x(n), y(m), xb(n), yb(m)
  xb(1) = x(n)*yb(1)
end
"""


def test_the_benchmark_times_right_derivatives_and_refuses_a_wrong_one(tmp_path):
    (tmp_path / "norm.f").write_text(KERNEL)
    (tmp_path / "reference").mkdir()
    (tmp_path / "reference/norm.f90").write_text(WRONG_REFERENCE)

    def benchmark(entrant):
        command = [sys.executable, "-m", "benchmark", tmp_path / "norm.f", "--entrant", entrant]
        return subprocess.run(
            command, cwd=Path(__file__).parents[1], capture_output=True, text=True
        )

    assert "geometric mean" in benchmark("cotangent").stdout
    assert "finite differences give" in benchmark("reference").stderr
