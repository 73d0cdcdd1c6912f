"""Derivatives that the user's own threads call, and Python's guard around a region."""

import numpy as np
import pytest
from harness import build, launch, program_of
from internals import Request, generate

import odyssey
from openmp.threaded import DETECTED, annotated

# Each caller has a column of WORK to itself. BIG is too large for each thread to have a shadow.
THREAD_SAFE = """
    SUBROUTINE SMALL(ID,X,Y)
    COMMON /PAR/ P /SLOTS/ WORK(2,0:2)
    WORK(1,ID) = SIN(P*X)
    Y = WORK(1,ID)*P
    END
    SUBROUTINE LARGE(ID,X,Y)
    COMMON /TABLE/ Q, BIG(20000,0:2)
    BIG(1,ID) = SIN(Q*X)
    Y = BIG(1,ID)*Q
    END
"""
CALLER = """
use omp_lib
implicit double precision (a-h,o-z)
common /par/ p /table/ q, big(20000,0:2)
p = 0.7d0; q = p
!$omp parallel do private(x, y, yb, pb, qb)
do k = 1, 30
  x = k; pb = 0; qb = 0
  yb = 1; call smallcl(omp_get_thread_num(), x, y, yb, pb)
  yb = 1; call largecl(omp_get_thread_num(), x, y, yb, qb)
  if (any(abs([pb, qb] - (sin(p*x) + p*x*cos(p*x))) > 1d-12)) stop 1
end do
end
"""


def test_a_thread_safe_original_has_a_thread_safe_derivative(tmp_path):
    texts = [
        generate(
            program_of(THREAD_SAFE, tmp_path, head), Request(head, (wrt,), ("y",), "cotangent")
        )
        for head, wrt in (("SMALL", "p"), ("LARGE", "q"))
    ]
    small, large = (output.files[f"{output.routine.lower()}.f"] for output in texts)
    assert "CRITICAL" not in small
    (tmp_path / "derived.f").write_text(small + large)
    (tmp_path / "main.f90").write_text(CALLER)
    build(tmp_path, *DETECTED, "-fopenmp", "derived.f", "main.f90", *annotated())
    done = launch(tmp_path)
    assert done.returncode == 0, done.stderr


STOPPING = """\
      SUBROUTINE F(N,X,Y)
      DOUBLE PRECISION X(N),Y(N),T,S
      COMMON /OWN/ T
C$OMP THREADPRIVATE(/OWN/)
C$OMP PARALLEL
C$OMP SINGLE
      IF (X(1).EQ.-1) STOP 'SINGLE'
      T = X(1)
      S = 0
C$OMP END SINGLE COPYPRIVATE(T)
C$OMP DO SCHEDULE(DYNAMIC) ORDERED
      DO 10 I = 1, N
         IF (X(I).EQ.-2) STOP 'LOOP'
C$OMP ORDERED
         Y(I) = T*X(I)
C$OMP END ORDERED
   10 CONTINUE
C$OMP DO
      DO 20 I = 1, N
C$OMP CRITICAL
         IF (X(I).EQ.-3) STOP 'CRITICAL'
         S = S + X(I)
C$OMP END CRITICAL
   20 CONTINUE
C$OMP END PARALLEL
      END
"""


def test_a_stop_in_any_thread_raises_and_the_model_goes_on(tmp_path):
    (tmp_path / "f.f").write_text(STOPPING)
    f, x = odyssey.load(tmp_path / "f.f", "f", "x", "y", fflags="-fopenmp"), np.arange(1.0, 7)
    for value, place, word in (-1, 0, "SINGLE"), (-2, 3, "LOOP"), (-3, 5, "CRITICAL"):
        for call in f, f.vjp:
            with pytest.raises(odyssey.FortranError, match=f"STOP {word}"):
                call(np.where(np.arange(6) == place, value, x))
        assert list(f(x)) == list(x)
        assert list(f.vjp(x)[1](np.ones(6))) == [22, 1, 1, 1, 1, 1]
    pullbacks = [f.vjp(k * x)[1] for k in (1, 2)]  # each owns the tapes of its threads
    assert [pullback(np.ones(6))[0] for pullback in pullbacks * 2] == [22, 44, 22, 44]
