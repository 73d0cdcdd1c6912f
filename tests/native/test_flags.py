"""A loaded model that means something else without each of its flags."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import odyssey

FLAGS = (
    "-O0 -ffast-math -r8 -i8 -save -zero -align nocommons -extend-source 132 -d-lines -qopenmp "
    "-fpp -DA=2 -DB -UB -assume bscc -nopad-source -convert big_endian -xHost -std=f95"
)
SOURCE = r"""
      SUBROUTINE F(X,Y)
      REAL X(2),Y(4)
      INTEGER*4 NEXT(2),K4
      CHARACTER*2 C
      COMMON /MIX/ C,P,K,Q
      DATA C/'\t\\'/
      OPEN(10,FILE='c.bin',FORM='UNFORMATTED',ACCESS='STREAM')
      READ(10) SCALE
      CLOSE(10)
      Y(1)=X(1)*A                                                         *SCALE
#if defined(B) || !defined(_OPENMP)
      Y(1)=0
#endif
D     Y(1)=Y(1)*X(2)
C$    Y(1)=Y(1)*LEN('\n
C$   &b')
      Y(2)=TABLE(X(1),.TRUE.)
      Y(2)=TABLE(X(2),.FALSE.)
      P=X(1)**2
      Q=X(2)
      CALL VIEW(Y(3))
      K4=1
      Y(4)=1
      DO 10 I=1,3
        NEXT(K4)=3-K4
        K4=MAX(NEXT(K4),1)
   10 Y(4)=Y(4)*X(K4)
      END
      FUNCTION TABLE(T,FIRST)
      LOGICAL FIRST
      IF (FIRST) KEPT=3
      IF (FIRST) OLD=T
      TABLE=KEPT*OLD*T+UNSET
      END
      SUBROUTINE VIEW(Y)
      INTEGER*2 SKIP
      DOUBLE PRECISION D(3)
      COMMON /MIX/ SKIP,D
      Y=D(1)*D(3)
      END
"""


@pytest.mark.filterwarnings("ignore::odyssey.SourceWarning")  # of what TABLE keeps
def test_a_model_is_read_and_compiled_as_its_flags_say():
    Path("f.f").write_text(SOURCE)
    np.array([5.0], ">f8").tofile("c.bin")
    f = odyssey.load("f.f", "f", "x", "y", fflags=FLAGS)
    a, b = x = [0.3, 0.7]
    assert_allclose(f(x), [20 * a * b, 3 * a * b, a * a * b, a * b * b], rtol=1e-14)
    expected = np.array([[20 * b, 20 * a], [3 * b, 3 * a], [2 * a * b, a * a], [b * b, 2 * a * b]])
    assert_allclose(f.jacobian(x), expected, rtol=1e-14)
    assert_allclose(f.vjp(x)[1](np.ones(4)), expected.sum(0), rtol=1e-14)
    assert float("1e-300") * 1e-10 * 1e100 > 0  # subnormal numbers are not flushed
