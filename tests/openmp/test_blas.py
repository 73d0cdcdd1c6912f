"""The built-in rules inside parallel regions."""

from derivatives.harness import Variant
from harness import fixed_form

from openmp.threaded import DETECTED, HERE, ThreadedCase

# Odyssey does not see these. The race detector does, and differences can be in quadruple precision.
BLAS = """
SUBROUTINE DAXPY(N, A, X, INCX, Y, INCY)
DOUBLE PRECISION A, X(INCX,*), Y(INCY,*)
Y(1,:N) = Y(1,:N) + A*X(1,:N)
END
DOUBLE PRECISION FUNCTION DDOT(N, X, INCX, Y, INCY)
DOUBLE PRECISION X(INCX,*), Y(INCY,*)
DDOT = SUM(X(1,:N)*Y(1,:N))
END
"""


class WithBlas(ThreadedCase):
    def _link(self, files, flags):
        (self.folder / "blas.f").write_text(fixed_form(BLAS))
        super()._link([*files, "blas.f"], flags)


def test_threads_that_read_and_write_one_matrix(tmp_path):
    case = WithBlas(HERE / "columns.f", tmp_path)
    case.check([Variant("cotangent")], DETECTED, case.truth())
