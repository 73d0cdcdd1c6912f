"""Kept sweeps, Jacobians and Hessians from Python."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import gmres

import odyssey
from odyssey.api.sparse import colours, detect, recover

RESIDUAL = """
    SUBROUTINE F(N,X,R)
    DOUBLE PRECISION X(N),R(N),SCALE
    COMMON /C/ SCALE,KOUNT
    KOUNT = KOUNT + 1
    DO 10 I = 1, N
    R(I) = (KOUNT + 3)*EXP(X(I))
    IF (I.GT.1) R(I) = R(I) - SCALE*X(I-1)
    10 IF (I.LT.N) R(I) = R(I) - X(I+1)**2
    X(1) = 0
    END
"""
SEVERAL = """
    SUBROUTINE F(A,B,P,Q,NAME)
    DOUBLE PRECISION A(2,3),B,P(2),Q
    CHARACTER*(*) NAME
    P(1) = A(1,2)*A(2,1)*B
    P(2) = A(2,3)**3
    Q = LEN(NAME)*B**2
    END
"""


def expected(x, calls=1, scale=1):
    bands = [np.full(len(x) - 1, -1.0 * scale), (calls + 3) * np.exp(x), -2 * x[1:]]
    return sparse.diags_array(bands, offsets=[-1, 0, 1])


def test_sweeps_do_not_run_the_original_and_outlast_other_calls(fortran):
    f = odyssey.load(fortran(RESIDUAL), "f", "x", "r")
    x, v = np.linspace(0.1, 1, 5), np.arange(5.0)
    push, pull = f.linearize(x, scale=2)[1], f.vjp(x, scale=3)[1]
    other = f.vjp(2 * x[:3])[1]
    for _ in range(2):
        assert_allclose(push(v), expected(x, 1, 2) @ v)
        assert_allclose(pull(v), v @ expected(x, 2, 3))
        assert_allclose(other(v[:3]), v[:3] @ expected(2 * x[:3], 3, 0))
    del pull, other
    assert_allclose(f.vjp(x)[1](v), v @ expected(x, 4, 0))
    operator = f.operator(x, scale=1)
    assert_allclose(expected(x, 5) @ gmres(operator, v, rtol=1e-12)[0], v, atol=1e-9)
    assert_allclose(operator.T @ (1j * v), 1j * v @ expected(x, 5))
    assert f(np.zeros(1)) == 6 + 3


def test_strong_zeros_hide_no_entry_of_a_pattern(fortran):
    source = """
        SUBROUTINE F(X,R)
        DOUBLE PRECISION X(2),R(2)
        R(1) = X(1)*X(2)
        R(2) = MIN(X(1),1/X(2))
        END
    """
    f = odyssey.load(fortran(source), "f", "x", "r", strong_zeros=True)
    assert f.sparsity(np.zeros(2)).nnz == 4
    assert_allclose(f.jacobian(np.zeros(2)), [[0, 0], [1, 0]])


def test_a_tridiagonal_jacobian_takes_three_directions(fortran):
    f = odyssey.load(fortran(RESIDUAL), "f", "x", "r")
    x = np.linspace(0.1, 1, 10_000)
    assert_allclose(f.jacobian(x[:70], scale=1), expected(x[:70]).toarray())
    pattern = f.sparsity(0 * x, scale=0)  # where two of the bands happen to be zero
    assert (pattern.nnz, colours(pattern).max() + 1) == (3 * len(x) - 2, 3)
    assert abs(f.sparse_jacobian(x, pattern, scale=1) - expected(x, 3)).max() < 1e-12
    assert abs(f.sparse_jacobian(x[:9], scale=1) - expected(x[:9], 4)).max() < 1e-12
    with pytest.raises(ValueError, match="pattern has"):
        f.sparse_jacobian(x[:9], pattern)


@pytest.mark.parametrize("shape", [(1, 1), (4, 1), (1, 9), (30, 70), (70, 30)])
def test_any_pattern_is_found_and_filled(shape):
    random = np.random.default_rng(0)
    matrix = sparse.csr_array(random.normal(size=shape) * (random.random(shape) < 0.1))
    matrix += sparse.eye_array(*shape)

    def sums(of):
        return lambda groups, seed: np.array(
            [of @ np.where(groups == k, seed, 0) for k in range(groups.max() + 1)]
        )

    pattern = detect(sums(matrix), *shape)
    assert_array_equal(pattern.toarray(), matrix.toarray() != 0)
    found = recover(sums(matrix), sums(matrix.T), pattern, shape)
    assert_allclose(found.toarray(), matrix.toarray())


def test_shapes_are_the_outputs_then_the_inputs(fortran):
    source, a = fortran(SEVERAL), np.arange(1.0, 7).reshape(2, 3)
    f = odyssey.load(source, "f", ["a", "b"], ["p", "q"])
    (pa, pb), (qa, qb) = f.jacobian((a, 10), name="abc")
    assert_array_equal(pa, [[[0, 40, 0], [20, 0, 0]], [[0, 0, 0], [0, 0, 108]]])
    assert (pb.tolist(), qa.shape, qb) == ([8, 0], (2, 3), 60)
    ((paa, pab), (pba, _)), (_, (_, qbb)) = f.hessian((a, 10), name="abc")
    assert (paa.shape, paa[0, 0, 1, 1, 0], paa[1, 1, 2, 1, 2], qbb) == ((2, 2, 3, 2, 3), 10, 36, 6)
    assert_array_equal(pab, pba)
    with pytest.raises(ValueError, match="one real number"):
        f.hvp((a, 10), (a, 1), name="abc")
    assert odyssey.load(source, "f", "b", "q").hvp(10, 0.5, a=a, name="ab") == 2
