"""QR, LQ and least squares. Q is a product of reflectors I - tau v v', which A and TAU hold."""

from collections.abc import Iterator

from odyssey.ir.build import FALSE, TRUE
from odyssey.rules.linalg.algebra import (
    add,
    add_product,
    add_tangent,
    all_undefined,
    clear,
    copy,
    copy_with_tangent,
    identity,
    product,
    put,
    skippable,
    solve,
    zeros,
    zeros_like,
)
from odyssey.rules.linalg.calls import call
from odyssey.rules.linalg.entries import Arguments, rule
from odyssey.rules.linalg.matrices import Matrix
from odyssey.rules.linalg.recording import Apply, assign, do, let, record, when
from odyssey.rules.linalg.scalars import Scalar, choice, greatest, imaginary_unit, least
from odyssey.rules.linalg.spectra import singular_values_tangent
from odyssey.rules.linalg.systems import lu_tangent

_BLOCK = 64  # columns of workspace, for the library's blocked code


def _reflect(v: Matrix, tau: Matrix, x: Matrix, trans: str = "N") -> None:
    """X = op(Q) X"""
    record(Apply(x, (copy(v) if v.is_transposed else v).op(trans), tau=tau))


def _reflect_tangent(v: Matrix, tau: Matrix, c: Matrix, trans: str) -> None:
    """Of C = op(Q) C, a reflector at a time: S = v' C, W = tau S, C = C - v W."""
    v, m, n, k = copy_with_tangent(v.triangle("L", "U")), c.rows, c.columns, v.columns
    tau, s, w = tau if trans == "N" else tau.conj, zeros(n, k, c.type).H, zeros(n, k, c.type).H

    def reflectors(x: Matrix, keeps_order: bool = False) -> Iterator[tuple[Scalar, Matrix, Matrix]]:
        """Each index and vector, and the rows of X that it changes."""
        for j in do(k, 1, -1, keeps_order) if trans == "N" else do(1, k, 1, keeps_order):
            yield j, v.block(m - j + 1, 1, j - 1, j - 1), x.block(m - j + 1, n, j - 1)

    for j, vector, rows in reflectors(copy(c.old)):
        add_product(s.block(1, n, j - 1), vector.H, rows)
        for i in do(1, n):
            w[j, i] = tau[j] * s[j, i]
        add_product(rows, vector, w.block(1, n, j - 1), -1)
    for j, vector, rows in reflectors(copy(c.old), keeps_order=True):
        add_product(s.d.block(1, n, j - 1), vector.d.H, rows)
        add_product(rows, vector, w.block(1, n, j - 1), -1)
    for j, vector, rows in reflectors(c.d):
        add_product(s.d.block(1, n, j - 1), vector.H, rows)
        for i in do(1, n):
            w.d[j, i] = (tau[j] * s[j, i]).d
        add_tangent(rows, vector, w.block(1, n, j - 1), -1)


def _qr_tangent(a: Matrix, tau: Matrix) -> None:
    """Takes dA to the tangents of R, of the reflectors and of TAU, where those have any."""
    is_degenerate = let(Scalar(FALSE), "IS_DEGENERATE")
    for j in do(1, tau.rows if a.is_complex else least(tau.rows, a.rows - 1)):
        with when(tau[j].eq(0)):
            assign(is_degenerate, Scalar(TRUE))
    with when(~is_degenerate):
        _reflectors_tangent(a, tau, _r_tangent(a, tau))
    with when(is_degenerate):
        for output in a, tau:
            all_undefined(output, "a column is already zero below the diagonal, so Q jumps there")


def _r_tangent(a: Matrix, tau: Matrix) -> Matrix:
    """Q' dA = W R + dR, where W = Q' dQ is skew. Sets dR, and returns W."""
    m, n, k = a.rows, a.columns, tau.rows
    _reflect(a.block(m, k), tau, both := copy(a.d), "C")
    solve(copy(a.block(k, k)).triangle("U").T, (w := copy(both.block(m, k))).T)
    for j in do(1, k):
        for i in do(1, j - 1):
            w[i, j] = -w[j, i].conj
        w[j, j] = imaginary_unit(a.type) * w[j, j].im  # the diagonal of R is real
    add_product(both.block(k, n), w.block(k, k), copy(a.block(k, n).triangle("U")), -1)
    put(a.d.block(k, n).triangle("U"), both)
    return w


def _reflectors_tangent(a: Matrix, tau: Matrix, w: Matrix) -> None:
    """I - Q = V S is an LU factorisation, in which the diagonal of S is TAU."""
    m, k = a.rows, tau.rows
    v, lu = a.block(m, k), copy(a.block(m, k))
    _reflect(v, tau, q := identity(m, k, a.type))
    add(s := identity(k, k, a.type), q.block(k, k), -1)
    solve(lu.block(k, k).triangle("L", "U"), s)
    put(lu.triangle("U"), s)
    for j in do(1, k):
        lu[j, j] = choice(tau[j].eq(0), 1, tau[j])  # the last may be zero, and then cancels
    _reflect(v, tau, w)
    add(lu.d, w, -1)
    lu_tangent(lu)
    put(v.triangle("L", "U").d, lu.d)
    for j in do(1, k):
        tau.d[j] = lu.d[j, j]


def _is_lq(r: Arguments) -> bool:
    """Then the adjoint of A is as for QR, and so is that of Q."""
    return r.entry.name.endswith("LQ") or r.entry.name.endswith("LQF")


@rule("?GEQRF ?GELQF", "M N =A LDA >TAU() >WORK() LWORK >INFO")
@rule("?GEQP3", "M N =A LDA =JPVT() >TAU() >WORK() LWORK >RWORK():rz >INFO")
def geqrf(r: Arguments) -> None:
    a, tau = r.matrix("A", r.m, r.n), r.vector("TAU", least(r.m, r.n))
    if "JPVT" in r:
        r.workspace("RWORK", 2 * r.n)
        pivots, before = r.vector("JPVT", r.n), copy(a.d)
        for i, j in a.positions():
            a.d[i, j] = before[i, pivots[j]]
    with skippable(a.d, tau.d):
        _qr_tangent(a.H if _is_lq(r) else a, tau)


@rule("[SD]ORGQR [CZ]UNGQR [SD]ORGLQ [CZ]UNGLQ", "M N K =A LDA TAU() >WORK() LWORK >INFO")
def orgqr(r: Arguments) -> None:
    a = r.matrix("A", r.m, r.n).op("C" if _is_lq(r) else "N")
    q = identity(a.rows, a.columns, a.type)
    _reflect_tangent(a.old.block(a.rows, r.k), r.vector("TAU", r.k), q, "N")
    put(a.d, q.d)


@rule(
    "[SD]ORMQR [CZ]UNMQR [SD]ORMLQ [CZ]UNMLQ",
    "SIDE TRANS M N K A LDA TAU() =C LDC >WORK() LWORK >INFO",
    TRANS="N CT",
)
def ormqr(r: Arguments) -> None:
    is_right = r["SIDE"] == "R"  # C Q is the adjoint of Q' C'
    c, tau = r.matrix("C", r.m, r.n).op("C" if is_right else "N"), r.vector("TAU", r.k)
    v = r.matrix("A", r.k, c.rows).H if _is_lq(r) else r.matrix("A", c.rows, r.k)
    trans = "NC"[(r["TRANS"] == "C") ^ is_right ^ _is_lq(r)]
    if r.varies("A", "TAU"):
        _reflect_tangent(v, tau, c, trans)
    else:
        _reflect(v, tau, c.d, trans)


class _LeastSquares:
    """For T = Q R, which is tall and has full rank. B has as many rows as T."""

    def __init__(self, t: Matrix, b: Matrix) -> None:
        self.t, self.b = t, b.block(t.rows, b.columns)
        self.qr, self.tau = copy(t.old), zeros(t.columns, 1, t.type)
        work = zeros(_BLOCK * t.columns, 1, t.type)
        call("GEQRF", M=t.rows, N=t.columns, A=self.qr, TAU=self.tau, WORK=work)
        self.r = self.qr.block(t.columns, t.columns).triangle("U")

    def top(self, x: Matrix) -> Matrix:
        return x.block(self.t.columns, x.columns)

    def tail(self, x: Matrix) -> Matrix:
        return x.block(self.t.rows - self.t.columns, x.columns, self.t.columns)

    def overdetermined(self) -> Matrix:
        """R dX = Q' (dB - dT X) + inverse(R') dT' (B - T X)"""
        t, b, x = self.t, self.b, self.top(self.b)
        add_product(residual := copy(b.old), t.old, x, -1)
        add_product(change := copy(b.d), t.d, x, -1)
        _reflect(self.qr, self.tau, change, "C")
        solve(self.r.H, turn := product(t.d.H, residual))
        add(self.top(change), turn)
        solve(self.r, self.top(change))
        return self.top(change)

    def underdetermined(self) -> Matrix:
        """X = T Z and T' X = B. So Q' dX is inverse(R') (dB - dT' X), then the rest of Q' dT Z."""
        t, x, z = self.t, self.b, copy(self.top(self.b.old))
        solve(self.r.H, z)
        solve(self.r, z)
        _reflect(self.qr, self.tau, change := product(t.d, z), "C")
        put(self.top(change), self.top(x.d))
        add_product(self.top(change), t.d.H, x, -1)
        solve(self.r.H, self.top(change))
        _reflect(self.qr, self.tau, change)
        return change

    def leftovers(self, has_residual: bool) -> None:
        """xGELS leaves the factors in A, and the rest of Q' B below the solution."""
        with skippable(self.t.d, *[self.tail(self.b.d)] * has_residual):
            add(self.qr.d, self.t.d)
            _qr_tangent(self.qr, self.tau)
            put(self.t.d, self.qr.d)
            if has_residual:
                _reflect_tangent(self.qr, self.tau, rotated := copy_with_tangent(self.b.old), "C")
                put(self.tail(self.b.d), self.tail(rotated.d))


def _by_shape(r: Arguments, a: Matrix, b: Matrix) -> Iterator[tuple[_LeastSquares, bool]]:
    """Under each test of A's shape: the problem, and whether it is overdetermined."""
    is_plain = r["TRANS"] == "N"
    for is_tall, test in (True, r.m >= r.n), (False, r.m < r.n):
        with when(test & (least(r.m, r.n, r.nrhs) > 0)):
            yield _LeastSquares(a if is_tall else a.H, b), is_tall == is_plain


@rule("?GELS", "TRANS M N NRHS =A LDA =B LDB >WORK() LWORK >INFO", TRANS="N CT")
def gels(r: Arguments) -> None:
    a, b = r.matrix("A", r.m, r.n), r.matrix("B", greatest(r.m, r.n), r.nrhs)
    for problem, is_over in _by_shape(r, a, b):
        change = problem.overdetermined() if is_over else problem.underdetermined()
        problem.leftovers(has_residual=is_over)
        put(b.d.block(change.rows, r.nrhs), change)
    with when(least(r.m, r.n).eq(0)):
        clear(b.d)


_RANK = "M N NRHS =A LDA =B LDB {} RCOND:r >RANK:i >WORK() LWORK >RWORK():rz {} >INFO"


@rule("?GELSS", _RANK.format(">S():r", ""))
@rule("?GELSD", _RANK.format(">S():r", ">IWORK()"))
@rule("?GELSY", _RANK.format("=JPVT()", ""))
def gelss(r: Arguments) -> None:
    a, b, k = r.matrix("A", r.m, r.n), r.matrix("B", greatest(r.m, r.n), r.nrhs), least(r.m, r.n)
    r.only_if(k > 0)
    if "S" in r:
        singular_values_tangent(a, r.vector("S", k))
    solution = zeros_like(b)
    with when(r.vector("RANK")[1].eq(k)):
        for problem, is_over in _by_shape(r, a, b):
            change = problem.overdetermined() if is_over else problem.underdetermined()
            put(solution.d.block(r.n, r.nrhs), change)
    with when(r.vector("RANK")[1].ne(k)):
        all_undefined(solution, "A does not have full rank")
    put(b.d.block(r.n, r.nrhs), solution.d)
    all_undefined(b.block(b.rows - r.n, r.nrhs, r.n), "B is read below the solution")
    all_undefined(a, "A is read after it was destroyed")
