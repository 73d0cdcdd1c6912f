"""The BLAS. A rule records the tangent; `x.d` is that of `x`, and `x.old` its value on entry."""

from odyssey.rules.linalg.algebra import (
    add,
    add_product,
    add_tangent,
    copy,
    multiply,
    put,
    scale,
    solve,
    swap,
    unless_zero,
    zeros_like,
)
from odyssey.rules.linalg.entries import Arguments, rule
from odyssey.rules.linalg.matrices import Matrix
from odyssey.rules.linalg.recording import do, when
from odyssey.rules.linalg.scalars import Scalar

# Level 1. The rotations have a file of their own.


@rule("?SWAP", "N =X INCX =Y INCY")
def exchange(r: Arguments) -> None:
    x, y = r.vector("X", r.n), r.vector("Y", r.n)
    for i in do(1, r.n):
        swap(x.d[i], y.d[i])


@rule("?SCAL", "N ALPHA =X INCX")
@rule("CSSCAL ZDSCAL", "N ALPHA:r =X INCX")
def scal(r: Arguments) -> None:
    r.only_if(r.incx > 0)
    scale(r.number("ALPHA"), r.vector("X", r.n))


@rule("?COPY", "N X INCX >Y INCY")
def copy_vector(r: Arguments) -> None:
    put(r.vector("Y", r.n).d, copy(r.vector("X", r.n).d))  # by way of a copy, as they may overlap


@rule("?AXPY", "N ALPHA X INCX =Y INCY")
def axpy(r: Arguments) -> None:
    alpha, x, y = r.number("ALPHA"), r.vector("X", r.n), r.vector("Y", r.n)
    with unless_zero(alpha):
        for i in do(1, r.n):
            y.d[i] += (alpha * x[i]).d


@rule("[SD]DOT [CZ]DOTU [CZ]DOTC", "N X INCX Y INCY >RESULT")
@rule("DSDOT=S", "N X INCX Y INCY >RESULT:d")
@rule("SDSDOT", "N B X INCX Y INCY >RESULT")
def dot(r: Arguments) -> None:
    x, y, result = r.vector("X", r.n), r.vector("Y", r.n), r.vector("RESULT")
    x = x.conj if r.entry.name.endswith("C") else x
    result.d[1] = r.number("B").d
    for one, other in (x, y), (y, x):  # a loop for each, as they may be one vector
        for i in do(1, r.n):
            result.d[1] += other[i].to(result.type) * one.d[i]


@rule("[SD]NRM2 SCNRM2=C DZNRM2=Z", "N X INCX >RESULT:r")
def nrm2(r: Arguments) -> None:
    x, norm = r.vector("X", r.n), r.vector("RESULT")
    norm.d[1] = 0
    with when(norm[1] > 0):
        for i in do(1, r.n):
            norm.d[1] += x[i].conj / norm[1] * x.d[i]


@rule("[SD]ASUM SCASUM=C DZASUM=Z", "N X INCX >RESULT:r")
def asum(r: Arguments) -> None:
    x, total = r.vector("X", r.n), r.vector("RESULT")
    total.d[1] = 0
    with when(r.incx > 0):
        for i in do(1, r.n):
            total.d[1] += (abs(x[i].re) + abs(x[i].im)).d


@rule("SCABS1=C DCABS1=Z", "Z >RESULT:r")
def cabs1(r: Arguments) -> None:
    z = r.number("Z")
    r.vector("RESULT").d[1] = (abs(z.re) + abs(z.im)).d


@rule("ISAMAX=S IDAMAX=D ICAMAX=C IZAMAX=Z", "N X INCX >RESULT:i")
def iamax(r: Arguments) -> None:
    r.vector("X", r.n)


# Levels 2 and 3


def _update(r: Arguments, a: Matrix, b: Matrix, c: Matrix) -> None:
    """C = alpha A B + beta C"""
    alpha = r.number("ALPHA")
    scale(r.number("BETA"), c)
    with unless_zero(alpha):
        add_tangent(c.d, a, b, alpha)


def _operand(r: Arguments, name: str, trans: str, rows: Scalar, columns: Scalar) -> Matrix:
    """op(A), which has that size."""
    return r.matrix(name, *((rows, columns) if trans == "N" else (columns, rows))).op(trans)


@rule("?GEMV", "TRANS M N ALPHA A LDA X INCX BETA =Y INCY")
@rule("?GBMV", "TRANS M N KL KU ALPHA A LDA X INCX BETA =Y INCY")
def gemv(r: Arguments) -> None:
    r.only_if((r.m > 0) & (r.n > 0))
    a = r.band("A", r.m, r.n, r.kl, r.ku) if "KL" in r else r.matrix("A", r.m, r.n)
    a = a.op(r["TRANS"])
    _update(r, a, r.vector("X", a.columns), r.vector("Y", a.rows))


@rule("[SD]SYMV [CZ]HEMV", "UPLO N ALPHA A LDA X INCX BETA =Y INCY")
@rule("[SD]SBMV [CZ]HBMV", "UPLO N K ALPHA A LDA X INCX BETA =Y INCY")
@rule("[SD]SPMV [CZ]HPMV", "UPLO N ALPHA A() X INCX BETA =Y INCY")
def symv(r: Arguments) -> None:
    _update(r, r.symmetric("A", r.n), r.vector("X", r.n), r.vector("Y", r.n))


@rule("?GEMM", "TRANSA TRANSB M N K ALPHA A LDA B LDB BETA =C LDC")
def gemm(r: Arguments) -> None:
    a, b = _operand(r, "A", r["TRANSA"], r.m, r.k), _operand(r, "B", r["TRANSB"], r.k, r.n)
    _update(r, a, b, r.matrix("C", r.m, r.n))


@rule("?SYMM [CZ]HEMM", "SIDE UPLO M N ALPHA A LDA B LDB BETA =C LDC")
def symm(r: Arguments) -> None:
    b, c = r.matrix("B", r.m, r.n), r.matrix("C", r.m, r.n)
    if r["SIDE"] == "L":
        _update(r, r.symmetric("A", r.m), b, c)
    else:
        _update(r, b, r.symmetric("A", r.n), c)


def _triangular(r: Arguments) -> tuple[Scalar, Matrix, Matrix]:
    """alpha, op(A) and B. For SIDE = 'R' they are transposed, so that A is on the left."""
    alpha = r.number("ALPHA")
    b = r.matrix("B", r.m, r.n) if "SIDE" in r else r.vector("X", r.n)
    scale(alpha, b)
    if r["SIDE"] == "R":
        return alpha, r.triangle("A", r.n).op(r["TRANS"]).T, b.T
    return alpha, r.triangle("A", b.rows).op(r["TRANS"]), b


@rule("?TRMV", "UPLO TRANS DIAG N A LDA =X INCX")
@rule("?TBMV", "UPLO TRANS DIAG N K A LDA =X INCX")
@rule("?TPMV", "UPLO TRANS DIAG N A() =X INCX")
@rule("?TRMM", "SIDE UPLO TRANS DIAG M N ALPHA A LDA =B LDB")
def trmm(r: Arguments) -> None:
    """dX = A d(alpha B) + alpha dA B"""
    alpha, a, b = _triangular(r)
    with unless_zero(alpha):
        multiply(a, b.d)
        add_product(b.d, a.d, b.old, alpha)


@rule("?TRSV", "UPLO TRANS DIAG N A LDA =X INCX")
@rule("?TBSV", "UPLO TRANS DIAG N K A LDA =X INCX")
@rule("?TPSV", "UPLO TRANS DIAG N A() =X INCX")
@rule("?TRSM", "SIDE UPLO TRANS DIAG M N ALPHA A LDA =B LDB")
def trsm(r: Arguments) -> None:
    """A dX = d(alpha B) - dA X"""
    alpha, a, x = _triangular(r)
    with unless_zero(alpha):
        add_product(x.d, a.d, x, -1)
        solve(a, x.d)


@rule("[SD]GER [CZ]GERU [CZ]GERC", "M N ALPHA X INCX Y INCY =A LDA")
def ger(r: Arguments) -> None:
    y = r.vector("Y", r.n).op("C" if r.entry.name.endswith("C") else "T")
    _update(r, r.vector("X", r.m), y, r.matrix("A", r.m, r.n))


@rule("[SD]SYR [CZ]HER", "UPLO N ALPHA:r X INCX =C LDC")
@rule("[SD]SPR [CZ]HPR", "UPLO N ALPHA:r X INCX =C()")
@rule("[SD]SYR2 [CZ]HER2", "UPLO N ALPHA X INCX Y INCY =C LDC")
@rule("[SD]SPR2 [CZ]HPR2", "UPLO N ALPHA X INCX Y INCY =C()")
def syr(r: Arguments) -> None:
    """C = C + alpha x x', or C + alpha x y' + conj(alpha) y x'"""
    alpha, x, c = r.number("ALPHA"), r.vector("X", r.n), r.triangle("C", r.n)
    y = r.vector("Y", r.n) if "Y" in r else x
    with unless_zero(alpha):
        add_tangent(c.d, x, y.H, alpha)
        if y is not x:
            add_tangent(c.d, y, x.H, alpha.conj)
        _make_diagonal_real(r, c.d)


@rule("?SYRK", "UPLO TRANS N K ALPHA A LDA BETA =C LDC", TRANS="N TC")
@rule("[CZ]HERK", "UPLO TRANS N K ALPHA:r A LDA BETA:r =C LDC", TRANS="N C")
@rule("?SYR2K", "UPLO TRANS N K ALPHA A LDA B LDB BETA =C LDC", TRANS="N TC")
@rule("[CZ]HER2K", "UPLO TRANS N K ALPHA A LDA B LDB BETA:r =C LDC", TRANS="N C")
def syrk(r: Arguments) -> None:
    """C = beta C + W + W', where W is alpha A B' or alpha A A' / 2"""
    alpha, c, flip = r.number("ALPHA"), r.triangle("C", r.n), "C" if r.is_hermitian else "T"
    a = _operand(r, "A", r["TRANS"], r.n, r.k)
    scale(r.number("BETA"), c)
    with unless_zero(alpha):
        w = zeros_like(c.d)
        if "B" in r:
            add_tangent(w, a, _operand(r, "B", r["TRANS"], r.n, r.k).op(flip), alpha)
        else:
            half = zeros_like(a.d)
            add(half, a.d, alpha)
            add(half, a, alpha.d / 2)
            add_product(w, half, a.op(flip))
        add(c.d, w)
        add(c.d, w.op(flip))
    _make_diagonal_real(r, c.d)


def _make_diagonal_real(r: Arguments, c: Matrix) -> None:
    for i in do(1, c.rows) if r.is_hermitian else ():
        c[i, i] = c[i, i].re
