"""Symmetric and Hermitian eigenproblems, and the singular value decomposition."""

from collections.abc import Iterator, Sequence

from odyssey.ir.types import INTEGER, real_of
from odyssey.rules.linalg.algebra import (
    add,
    add_product,
    all_undefined,
    copy,
    multiply,
    product,
    put,
    skippable,
    solve,
    zeros,
    zeros_like,
)
from odyssey.rules.linalg.calls import Actuals, call
from odyssey.rules.linalg.entries import Arguments, rule
from odyssey.rules.linalg.matrices import Matrix
from odyssey.rules.linalg.recording import assign, do, let, undefined, when
from odyssey.rules.linalg.scalars import (
    Operand,
    Scalar,
    choice,
    greatest,
    imaginary_unit,
    least,
    limit,
    sqrt,
)
from odyssey.rules.linalg.systems import Definite

_BLOCK = 64  # columns of workspace, for the library's blocked code
_DESTROYED = "A is read after it was destroyed"
_REPEATED = "a vector of a repeated eigenvalue or singular value is used"


def _resolution(values: Matrix) -> Scalar:
    """Sorted values that are this close cannot be told from equal ones."""
    n = values.rows
    return let((8 + n) * limit("EPSILON", values.type) * greatest(abs(values[1]), abs(values[n])))


def _pairs(values: Matrix, *rotations: Matrix) -> Iterator[tuple[Scalar, Scalar]]:
    """Loops over each two values that differ. The rotation of a repeated one is undefined."""
    resolution, n = _resolution(values), values.rows
    for j in do(1, n):
        below, above = values[greatest(1, j - 1)], values[least(n, j + 1)]
        is_repeated = ((j > 1) & (abs(values[j] - below) <= resolution)) | (
            (j < n) & (abs(above - values[j]) <= resolution)
        )
        with when(~is_repeated):
            for i in do(1, n):
                with when(i.ne(j)):
                    yield i, j
        with when(is_repeated):
            for i in do(1, n):
                for rotation in rotations:
                    undefined(Scalar(values[j].expr, rotation.element(i, j)), _REPEATED)


def _refuse_if_all_equal(values: Matrix, *vectors: Matrix) -> None:
    """Then even a zero adjoint misleads, as in V log(W) V' at the identity."""
    n = values.rows
    with when((n > 1) & (abs(values[n] - values[1]) <= _resolution(values))):
        for each in vectors:
            undefined(Scalar(values[1].expr, each.d.element(1, 1)), _REPEATED, is_fatal=True)


def _set_to_inner_products(target: Matrix, left: Matrix, right: Matrix) -> None:
    """The diagonal of left' right."""
    for j in do(1, target.rows):
        target[j] = 0
        for i in do(1, left.rows):
            target[j] += left[i, j].conj * right[i, j]


def _keep_real(reference: Matrix, row: Operand, vectors: Sequence[Matrix]) -> None:
    """The library gives each complex vector the phase that makes one of its elements real."""
    for j in do(1, reference.columns) if reference.is_complex else ():
        with when(abs(reference[row, j]) > sqrt(limit("EPSILON", reference.type))):
            turn = let(reference.d[row, j].im / reference[row, j].re)
            for each in vectors:
                for i in do(1, each.rows):
                    each.d[i, j] -= imaginary_unit(each.type) * each[i, j] * turn


def _put_aligned(given: Matrix, own: Matrix) -> None:
    """Our vectors are the caller's but for their signs, and so are their tangents."""
    _set_to_inner_products(signs := zeros(given.columns, 1, given.type), own, given)
    for i, j in given.positions():
        given.d[i, j] = choice(signs[j].re < 0, -1, 1) * own.d[i, j]


def _eigen_tangent(change: Matrix, w: Matrix, v: Matrix, real_row: Operand) -> None:
    """From dA V. With K = V' dA V: dW = diag(K), and dV = V F for F(i,j) = K(i,j)/(W(j) - W(i))."""
    _set_to_inner_products(w.d, v, change)
    with skippable(v.d):
        k, f = product(v.H, change), zeros_like(change)
        for i, j in _pairs(w, f):
            f[i, j] = k[i, j] / (w[j] - w[i])
        put(v.d, product(v, f))
        _keep_real(v, real_row, [v])
    _refuse_if_all_equal(w, v)


def _workspaces(a: Matrix, size: Scalar, real_size: Scalar) -> Actuals:
    """For divide and conquer. The sizes leave out what is only in proportion to A's order."""
    more = _BLOCK * (a.rows + a.columns)
    return {
        "WORK": zeros(size + more, 1, a.type),
        "RWORK": zeros(real_size + more, 1, real_of(a.type)),
        "IWORK": zeros(more, 1, INTEGER),
    }


def _decomposed(parts: Sequence[Matrix], uplo: str, real_row: Operand) -> tuple[Matrix, Matrix]:
    """All the eigenvalues and vectors of a sum, with their tangents."""
    n, type = parts[0].rows, parts[0].type
    v, w = zeros(n, n, type), zeros(n, 1, real_of(type))
    for part in parts:
        add(v, part.old)
    call("SYEVD HEEVD", JOBZ="V", UPLO=uplo, N=n, A=v, W=w, **_workspaces(v, 2 * n * n, 2 * n * n))
    change = zeros_like(v.d)
    for part in parts:
        add_product(change, part.d, v)
    _eigen_tangent(change, w, v, real_row)
    return w, v


def _real_row(r: Arguments) -> Operand:
    """That which the reduction to tridiagonal form leaves alone."""
    return r.n if r["UPLO"] == "U" and "KD" not in r else 1


_WORK = ">WORK() LWORK >RWORK():rz >INFO"
_DIVIDED = ">WORK() LWORK >RWORK():rz LRWORK:z >IWORK() LIWORK >INFO"


@rule("[SD]SYEV [CZ]HEEV", f"JOBZ UPLO N =A LDA >W():r {_WORK}")
@rule("[SD]SYEVD [CZ]HEEVD", f"JOBZ UPLO N =A LDA >W():r {_DIVIDED}")
def syev(r: Arguments) -> None:
    r.only_if(r.n > 0)
    a, w = r.symmetric("A", r.n), r.vector("W", r.n)
    if r["JOBZ"] == "V":
        v = r.matrix("A", r.n, r.n)
        _eigen_tangent(product(a.d, v), w, v, _real_row(r))
    else:
        put(w.d, _decomposed([a], r["UPLO"], _real_row(r))[0].d)
        all_undefined(a, _DESTROYED)


@rule("[SD]SPEV [CZ]HPEV", "JOBZ UPLO N =A() >W():r >Z LDZ >WORK() >RWORK():rz >INFO")
@rule("[SD]SBEV [CZ]HBEV", "JOBZ UPLO N KD =A LDA >W():r >Z LDZ >WORK() >RWORK():rz >INFO")
def spev(r: Arguments) -> None:
    r.only_if(r.n > 0)
    a, w = r.symmetric("A", r.n), r.vector("W", r.n)
    if r["JOBZ"] == "V":
        z = r.matrix("Z", r.n, r.n)
        _eigen_tangent(product(a.d, z), w, z, _real_row(r))
    else:
        put(w.d, _decomposed([a], r["UPLO"], _real_row(r))[0].d)
    all_undefined(a, _DESTROYED)


@rule("[SD]STEV", "JOBZ N =D() =E() >Z LDZ >WORK() >INFO")
def stev(r: Arguments) -> None:
    r.only_if(r.n > 0)
    d, e = r.vector("D", r.n), r.vector("E", r.n - 1)
    parts = [e.as_diagonal(r.n, -1), d.as_diagonal(r.n), e.as_diagonal(r.n, 1)]
    w, v = _decomposed(parts, "L", 1)
    put(d.d, w.d)
    if r["JOBZ"] == "V":
        _put_aligned(r.matrix("Z", r.n, r.n), v)
    all_undefined(e, "E is read after it was destroyed")


_SOME = "JOBZ RANGE UPLO N =A LDA VL:r VU:r IL IU ABSTOL:r >M =W():r =Z LDZ"


@rule("[SD]SYEVR [CZ]HEEVR", f"{_SOME} >ISUPPZ() {_DIVIDED}", RANGE="A I V")
@rule(
    "[SD]SYEVX [CZ]HEEVX",
    f"{_SOME} >WORK() LWORK >RWORK():rz >IWORK() >IFAIL() >INFO",
    RANGE="A I V",
)
def syevx(r: Arguments) -> None:
    r.only_if(r.n > 0)
    a, w, has_vectors = r.symmetric("A", r.n), r.vector("W", r.n), r["JOBZ"] == "V"
    all_values, v = _decomposed([a], r["UPLO"], _real_row(r))
    skipped, count = (r.il - 1, r.iu - r.il + 1) if r["RANGE"] == "I" else (let(0), r.n)
    if r["RANGE"] == "V":
        r.lack = "RANGE = 'V' with vectors" * has_vectors
        count, lowest = r.vector("M")[1], r.number("VL")
        for i in do(1, r.n - count):
            with when(all_values[i] <= lowest):
                assign(skipped, i)
    put(w.d.block(count, 1), all_values.d.block(count, 1, skipped))
    if has_vectors:
        z = r.matrix("Z", r.n, r.n if r.lack else count)
        _put_aligned(z, v.block(r.n, count, 0, skipped))
    all_undefined(a, _DESTROYED)


@rule("[SD]SYGV [CZ]HEGV", f"ITYPE JOBZ UPLO N =A LDA =B LDB >W():r {_WORK}")
@rule("[SD]SYGVD [CZ]HEGVD", f"ITYPE JOBZ UPLO N =A LDA =B LDB >W():r {_DIVIDED}")
def sygv(r: Arguments) -> None:
    """With B = L L', it solves C Y = Y W for C = G A G'. G is inverse(L) in type 1, and else L'.

    The vectors are L Y in type 3, and else inverse(L') Y.
    """
    r.only_if(r.n > 0)
    a, b = r.symmetric("A", r.n), Definite(r, False, "B")
    b.factor_tangent()
    add((c := copy(a.old)).d, a.d)
    for _ in range(2):
        c = _times(b.lower, b.lower.H, r.itype.eq(1), c).H
    w, y = _decomposed([c], r["UPLO"], _real_row(r))
    put(r.vector("W", r.n).d, w.d)
    if r["JOBZ"] == "N":
        all_undefined(a, _DESTROYED)
        return
    x, ours = r.matrix("A", r.n, r.n), _times(b.lower.H, b.lower, r.itype.ne(3), y)
    _put_aligned(x, ours)


def _times(divisor: Matrix, factor: Matrix, divides: Scalar, x: Matrix) -> Matrix:
    """inverse(divisor) X or else factor X, with its tangent."""
    y = copy(x)
    with when(divides):
        solve(divisor, y)
    with when(~divides):
        multiply(factor, y)
    add(y.d, x.d)
    with when(divides):
        add_product(y.d, divisor.d, y, -1)
        solve(divisor, y.d)
    with when(~divides):
        multiply(factor, y.d)
        add_product(y.d, factor.d, x)
    return y


def _svd_tangent(a: Matrix, s: Matrix, u: Matrix, v: Matrix) -> None:
    """For A = U S V', with as many columns in U and V as there are values. P is U' dA V."""
    from_right, from_left = product(a.d, v), product(a.d.H, u)
    _set_to_inner_products(s.d, u, from_right)
    with skippable(u.d, v.d):
        p = product(u.H, from_right)
        left, right, resolution = zeros_like(p), zeros_like(p), _resolution(s)
        for i, j in _pairs(s, left, right):
            gap, total = s[j] - s[i], s[j] + s[i]
            left[i, j] = (s[j] / total * p[i, j] + s[i] / total * p[j, i].conj) / gap
            right[i, j] = (s[i] / total * p[i, j] + s[j] / total * p[j, i].conj) / gap
        for j in _positive(s, resolution, left) if a.is_complex else ():
            left[j, j] = imaginary_unit(a.type) * p[j, j].im / s[j]
        for x, rotation, change, inside in (u, left, from_right, p), (v, right, from_left, p.H):
            put(x.d, product(x, rotation))
            with when(x.rows > s.rows):  # the part of the change that is outside the span of X
                add_product(change, x, inside, -1)
                for j in _positive(s, resolution, x.d):
                    for i in do(1, x.rows):
                        x.d[i, j] += change[i, j] / s[j]
        for reference, test in (v, a.rows >= a.columns), (u, a.rows < a.columns):
            with when(test):
                _keep_real(reference, 1, [u, v])
    _refuse_if_all_equal(s, u, v)


def _positive(s: Matrix, resolution: Scalar, x: Matrix) -> Iterator[Scalar]:
    """Loops over the singular values that are not zero. For the others, X's column is undefined."""
    for j in do(1, s.rows):
        with when(s[j] > resolution):
            yield j
        with when(s[j] <= resolution):
            for i in do(1, x.rows):
                value = Scalar(s[j].expr, x.element(i, j))
                undefined(value, "a vector of a singular value that is zero is used")


def singular_values_tangent(a: Matrix, s: Matrix) -> tuple[Matrix, Matrix]:
    """The vectors are worked out again, and returned with their tangents."""
    m, n, k = a.rows, a.columns, s.rows
    u, vt, values = zeros(m, k, a.type), zeros(k, n, a.type), zeros(k, 1, s.type)
    work = _workspaces(a, 4 * k * k, k * (5 * k + 2 * (m + n)))
    call("GESDD", JOBZ="S", M=m, N=n, A=copy(a.old), S=values, U=u, VT=vt, **work)
    _svd_tangent(a, values, u, vt.H)
    put(s.d, values.d)
    return u, vt.H


def _svd(a: Matrix, s: Matrix, u: Matrix | None, v: Matrix | None) -> None:
    """Each of U and V may be missing, have further columns, or take the place of A."""
    k = s.rows
    if u and v:
        own = copy(u.block(u.rows, k)), copy(v.block(v.rows, k))
        _svd_tangent(a, s, *own)
    else:
        own = singular_values_tangent(a, s)
    if not any(given and given.store.symbol is a.store.symbol for given in (u, v)):
        all_undefined(a, _DESTROYED)
    for given, ours in zip((u, v), own, strict=True):
        if given and given.store.symbol is a.store.symbol:
            all_undefined(given.block(given.rows, given.columns - k, 0, k), _DESTROYED)
        elif given and given.columns != k:
            _complement_tangent(given.block(given.rows, given.columns - k, 0, k), ours)
        if given:
            _put_aligned(given.block(given.rows, k), ours)


def _complement_tangent(rest: Matrix, x: Matrix) -> None:
    """Vectors beyond those of the singular values are arbitrary, unless there is one real one."""
    is_unique = rest.columns.eq(0 if x.is_complex else 1)
    with when(is_unique & (rest.columns > 0)):
        add_product(change := zeros_like(rest.d), x, product(x.d.H, rest), -1)
        put(rest.d, change)
    with when(~is_unique):
        all_undefined(rest, "a singular vector that has no singular value is used")


_SVD = "M N =A LDA >S():r >U LDU >VT LDVT >WORK() LWORK >RWORK():rz"


@rule("?GESVD", f"JOBU JOBVT {_SVD} >INFO", JOBU="A S O N", JOBVT="A S O N")
@rule("?GESDD", f"JOBZ {_SVD} >IWORK() >INFO", JOBZ="A S O N")
def gesvd(r: Arguments) -> None:
    m, n, k = r.m, r.n, least(r.m, r.n)
    r.only_if(k > 0)
    a, s = r.matrix("A", m, n), r.vector("S", k)
    left, right = (r["JOBZ"], r["JOBZ"]) if "JOBZ" in r else (r["JOBU"], r["JOBVT"])
    if left == right == "O":  # the larger of the two takes the place of A
        u, vt = r.matrix("U", m, choice(m < n, m, 0)), r.matrix("VT", n, choice(m < n, 0, n))
        with when(m >= n):
            _svd(a, s, a, vt.block(k, n).H)
        with when(m < n):
            _svd(a, s, u.block(m, k), a.H)
        return
    u = r.matrix("U", m, m if left == "A" else k) if left in "AS" else a
    vt = r.matrix("VT", n if right == "A" else k, n) if right in "AS" else a
    _svd(a, s, None if left == "N" else u, None if right == "N" else vt.H)
