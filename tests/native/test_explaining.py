"""What a model says of itself, and scalars as SciPy gives them."""

import pydoc

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import least_squares, minimize

import odyssey


def test_repr_and_help_show_arguments_shapes_and_types(fortran):
    source = fortran("""
        COMPLEX*16 FUNCTION F(N,X,OBS,WORK,TAG,IS)
        REAL*8 X(0:N,2),OBS(N),WORK(*)
        CHARACTER*4 TAG
        LOGICAL IS
        COMMON /C/ RATE(3)
        WORK(1) = OBS(1)
        TAG = 'a'
        F = X(0,1)*WORK(1)*RATE(1)
        IF (IS) F = 0
        END
    """)
    f = odyssey.load(source, "f", "x", "f")
    assert repr(f) == (
        "<odyssey.Model F: X float64(0:N,2) -> F complex128; "
        "N int32, OBS float64(N), WORK float64(*), TAG str[4], IS bool>"
    )
    lines = {" ".join(line.split()) for line in pydoc.plain(pydoc.render_doc(f)).splitlines()}
    assert {
        "X float64(0:N,2)",
        "N int32 a size: pass it, unless it follows from a shape",
        "OBS float64(N) must be passed",
        "WORK float64(*) starts as zero",
        "/C/RATE float32(3)",
    } <= lines


def test_scalars_are_fitted_by_scipy(fortran):
    source = fortran("""
        SUBROUTINE F(A,B,R,Y)
        DOUBLE PRECISION A,B,R(3),Y
        DO 10 I = 1, 3
        10 R(I) = EXP(A*I) + B - EXP(0.5D0*I) - 2
        Y = R(1)**2 + R(2)**2 + R(3)**2
        END
    """)
    one = odyssey.load(source, "f", "a", "y")
    fit = minimize(lambda a: one.value_and_grad(a, b=2), 0.4, jac=True)
    assert_allclose(fit.x, [0.5], atol=1e-6)
    assert [one.grad(a, b=2).shape for a in (0.4, np.ones(1))] == [(), (1,)]
    both = odyssey.load(source, "f", "a,b", "y")
    for second in {"hess": both.hessian}, {"hessp": both.hvp}:
        fit = minimize(both, [0.4, 1], method="trust-ncg", jac=both.grad, tol=1e-9, **second)
        assert_allclose(fit.x, [0.5, 2], atol=1e-6)
    residual = odyssey.load(source, "f", "a,b", "r")
    assert_allclose(least_squares(residual, [0.4, 1], residual.jacobian).x, [0.5, 2], atol=1e-6)
