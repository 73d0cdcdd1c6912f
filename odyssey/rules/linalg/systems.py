"""LAPACK's linear systems. Each kind of matrix has a class, and all share four rules."""

from collections.abc import Sequence
from dataclasses import replace

from odyssey.rules.linalg.algebra import (
    add,
    add_product,
    clear,
    copy,
    multiply,
    product,
    put,
    skippable,
    solve,
    swap,
    zeros,
)
from odyssey.rules.linalg.calls import call
from odyssey.rules.linalg.entries import Arguments, Variable, rule
from odyssey.rules.linalg.factors import (
    BunchKaufman,
    Eliminations,
    Factor,
    Interchanges,
    Triangular,
    solve_tangent,
    transposed,
)
from odyssey.rules.linalg.matrices import Implied, Matrix, banded
from odyssey.rules.linalg.recording import do, when
from odyssey.rules.linalg.scalars import least, scalar


class System:
    """The arrays of a call. Its `parts` add up to the matrix, and the factors take their place."""

    parts: Sequence[Matrix]

    def factors(self) -> list[Factor]:
        raise NotImplementedError

    def factor_tangent(self) -> None:
        """Takes the tangent of the matrix to that of the factors."""
        raise NotImplementedError

    def unpack_tangent(self) -> None:
        """Where `factors` are copies, gives them their tangents."""


class General(System):
    """A = P L U"""

    def __init__(self, r: Arguments, is_old: bool) -> None:
        a = r.matrix("A", r.m if "M" in r else r.n, r.n)
        self.a, self.k = a.old if is_old else a, least(a.rows, a.columns)
        self.parts, self.swaps = [a], Interchanges(r.vector("IPIV", self.k), 1, self.k)

    def factors(self) -> list[Factor]:
        return [self.swaps, Triangular(self.a.triangle("L", "U")), Triangular(self.a.triangle("U"))]

    def factor_tangent(self) -> None:
        self.swaps.solve(self.a.d)
        lu_tangent(self.a)


def lu_tangent(a: Matrix) -> None:
    """With F = inverse(L) dA inverse(U): dL = L lower(F), and dU = upper(F) U."""
    m, n = a.rows, a.columns
    square = a.block(k := least(m, n), k)
    l, u = square.triangle("L", "U"), square.triangle("U")  # noqa: E741
    solve(l, a.d.block(k, n))
    solve(u.T, a.d.block(m, k).T)
    lower, upper = copy(l.d), copy(u.d)
    if m != n:
        with when(n > k):
            add_product(a.d.block(k, n - k, 0, k), lower, a.block(k, n - k, 0, k), -1)
        with when(m > k):
            add_product(a.d.block(m - k, k, k), a.block(m - k, k, k), upper, -1)
    multiply(l, lower)
    multiply(u.T, upper.T)
    put(l.d, lower)
    put(u.d, upper)


class Banded(System):
    """A = L U, where the interchanges give U as many more diagonals as L has."""

    def __init__(self, r: Arguments, is_old: bool) -> None:
        self.kl, self.ku = r.kl, r.ku
        self.a = r.band("AB", r.m if "M" in r else r.n, r.n, r.kl, r.kl + r.ku)
        self.pivots = r.vector("IPIV", least(self.a.rows, r.n))
        self.parts = [self.a.diagonals(r.kl, r.ku)]

    def factors(self) -> list[Factor]:
        return [Eliminations(self.a, self.pivots), Triangular(self.a.triangle("U"))]

    def factor_tangent(self) -> None:
        a, m, n = self.a, self.a.rows, self.a.columns
        clear(a.d.diagonals(-self.ku - 1, None))
        for j in do(1, least(m, n)):
            bottom, right = least(m, j + self.kl), least(n, j + self.kl + self.ku)
            for k in do(j, right):
                swap(a.d[j, k], a.d[self.pivots[j], k])
            for i in do(j + 1, bottom):
                a.d[i, j] = (a.d[i, j] - a[i, j] * a.d[j, j]) / a[j, j]
            for k in do(j + 1, right):
                for i in do(j + 1, bottom):
                    a.d[i, k] -= (a[i, j] * a[j, k]).d


class Tridiagonal(Banded):
    """Its diagonals are copied into a band. xGTSV does not keep L, which is worked out again."""

    def __init__(self, r: Arguments, is_old: bool) -> None:
        n, self.kl, self.ku = r.n, scalar(1), scalar(1)
        given = {k: r.vector(name, n - abs(k)) for k, name in enumerate(("DL", "D", "DU"), -1)}
        self.parts = [vector.as_diagonal(n, k) for k, vector in given.items()]
        if "DU2" in r:
            self.pivots, given[2] = r.vector("IPIV", n), r.vector("DU2", n - 2)
            values = given
        else:
            values = {k: zeros(n, 1, given[0].type) for k in (-1, 0, 1, 2)}
            for k, vector in given.items():
                put(values[k].block(vector.rows, 1), vector.old)
            self.pivots = zeros(n, 1, r.case.kinds.integer)
            call(
                "GTTRF",
                N=n,
                DL=values[-1],
                D=values[0],
                DU=values[1],
                DU2=values[2],
                IPIV=self.pivots,
            )
            given[2] = given.pop(-1)
        self.outputs = [vector.as_diagonal(n, k) for k, vector in given.items()]
        self.a = banded(zeros(4, n, given[0].type).store, n, scalar(1), scalar(2))
        for k, vector in values.items():
            add(self.a, vector.as_diagonal(n, k))

    def unpack_tangent(self) -> None:
        for diagonal in self.outputs:
            add(self.a.d, diagonal.d)

    def factor_tangent(self) -> None:
        for diagonal in self.parts:
            add(self.a.d, diagonal.d)
        super().factor_tangent()
        for diagonal in self.outputs:
            put(diagonal.d, self.a.d)


class Definite(System):
    """A = L L'"""

    def __init__(self, r: Arguments, is_old: bool, name: str = "A") -> None:
        self.parts = [a := r.symmetric(name, r.n)]
        stored = a.stored.old if is_old else a.stored
        self.lower = stored if r["UPLO"] == "L" else stored.H

    def factors(self) -> list[Factor]:
        return [Triangular(self.lower), Triangular(self.lower.H)]

    def factor_tangent(self) -> None:
        if self.lower.is_dense:
            self._by_products()
        else:
            self._by_columns()

    def _by_products(self) -> None:
        """dL = L F, where F is lower and F + F' = inverse(L) dA inverse(L')."""
        solve(self.lower, both := copy(self.parts[0].d))
        solve(self.lower, both.H)
        half = copy(both.triangle("L"))
        for i in do(1, half.rows):
            half[i, i] = half[i, i].re / 2
        multiply(self.lower, half)
        put(self.lower.d, half)

    def _by_columns(self) -> None:
        a, stored = self.lower, self.parts[0]
        width = stored.below if stored.uplo == "L" else stored.above
        for j in do(1, a.rows):
            last = a.rows if width is None else least(a.rows, j + width)
            a.d[j, j] = a.d[j, j].re / (2 * a[j, j].re)
            for i in do(j + 1, last):
                a.d[i, j] = (a.d[i, j] - a[i, j] * a.d[j, j]) / a[j, j].re
            for k in do(j + 1, last):
                for i in do(k, last):
                    a.d[i, k] -= (a[i, j] * a[k, j].conj).d


class DefiniteTridiagonal(System):
    """A = L D L'"""

    def __init__(self, r: Arguments, is_old: bool) -> None:
        self.d, self.e = r.vector("D", r.n), r.vector("E", r.n - 1)
        is_upper = r["UPLO"] == "U"
        below = self.e.as_diagonal(r.n, 1).H if is_upper else self.e.as_diagonal(r.n, -1)
        self.parts = [below, self.d.as_diagonal(r.n), below.H]

    def factors(self) -> list[Factor]:
        lower = replace(self.parts[0], implied=Implied.ONES)
        return [Triangular(lower), Triangular(self.parts[1]), Triangular(lower.H)]

    def factor_tangent(self) -> None:
        d, e = self.d, self.e
        for j in do(1, e.rows):
            e.d[j] = (e.d[j] - e[j] * d.d[j]) / d[j]
            d.d[j + 1] -= (e[j] * e[j].conj * d[j]).d


class Indefinite(System):
    """A = P L D L' P'"""

    def __init__(self, r: Arguments, is_old: bool) -> None:
        self.parts = [a := r.symmetric("A", r.n)]
        self.form = BunchKaufman(a.old if is_old else a, r.vector("IPIV", r.n))

    def factors(self) -> list[Factor]:
        return self.form.factors()

    def unpack_tangent(self) -> None:
        self.form.unpack_tangent()

    def factor_tangent(self) -> None:
        """inverse(P L) dA inverse(L' P') = F D + dD + D F', where dL = L F."""
        form, both = self.form, copy(self.parts[0].d)
        for side in both, both.op(form.flip):
            form.swaps.solve(side)
            solve(form.triangle, side)
        form.split(half := copy(both.triangle(form.uplo)), form.middle.d)
        multiply(form.triangle, change := product(half, form.inverse))
        form.pack_tangent(change)


class Triangle(System):
    def __init__(self, r: Arguments, is_old: bool) -> None:
        a = r.triangle("A", r.n)
        self.parts = [a.old if is_old else a]

    def factors(self) -> list[Factor]:
        return [Triangular(self.parts[0])]


def system(r: Arguments, is_old: bool = False) -> System:
    """With `is_old`, the routine overwrites the factors that it is given."""
    for letters, kind in (
        ("GE", General),
        ("GB", Banded),
        ("GT", Tridiagonal),
        ("PO PB PP", Definite),
        ("PT", DefiniteTridiagonal),
        ("SY HE SP HP", Indefinite),
    ):
        if r.entry.storage in letters.split():
            return kind(r, is_old)
    return Triangle(r, is_old)


def _factor_tangent(r: Arguments, a: System, factors: Sequence[Variable]) -> None:
    if not r.case.by_matrix:
        with skippable(*(each.used.d for each in factors)):
            a.factor_tangent()


def _solve_tangent(a: System, x: Matrix, trans: str, by_matrix: bool) -> None:
    """A dX = dB - dA X, from the tangent of the matrix or from those of its factors."""
    factors = transposed(a.factors(), trans)
    if not by_matrix:
        a.unpack_tangent()
        solve_tangent(factors, x)
        return
    for part in a.parts:
        add_product(x.d, part.d.op(trans), x, -1)
    for each in factors:
        each.solve(x.d)


@rule("?GETRF ?GETRF2 ?GETF2", "M N =A LDA >IPIV() >INFO")
@rule("?GBTRF", "M N KL KU =AB LDAB >IPIV() >INFO")
@rule("?GTTRF", "N =DL() =D() =DU() >DU2() >IPIV() >INFO")
@rule("?POTRF ?POTRF2 ?POTF2", "UPLO N =A LDA >INFO")
@rule("?PBTRF", "UPLO N KD =A LDA >INFO")
@rule("?PPTRF", "UPLO N =A() >INFO")
@rule("?PTTRF", "N =D():r =E() >INFO")
@rule("?SYTRF [CZ]HETRF", "UPLO N =A LDA >IPIV() >WORK() LWORK >INFO")
@rule("?SPTRF [CZ]HPTRF", "UPLO N =A() >IPIV() >INFO")
def factor(r: Arguments) -> None:
    a = system(r)
    _factor_tangent(r, a, r.results())


@rule("?GETRS", "TRANS N NRHS A LDA IPIV() =B LDB >INFO")
@rule("?GBTRS", "TRANS N KL KU NRHS AB LDAB IPIV() =B LDB >INFO")
@rule("?GTTRS", "TRANS N NRHS DL() D() DU() DU2() IPIV() =B LDB >INFO")
@rule("?POTRS", "UPLO N NRHS A LDA =B LDB >INFO")
@rule("?PBTRS", "UPLO N KD NRHS A LDA =B LDB >INFO")
@rule("?PPTRS", "UPLO N NRHS A() =B LDB >INFO")
@rule("?PTTRS", "UPLO:z N NRHS D():r E() =B LDB >INFO")
@rule("?SYTRS [CZ]HETRS", "UPLO N NRHS A LDA IPIV() =B LDB >INFO")
@rule("?SPTRS [CZ]HPTRS", "UPLO N NRHS A() IPIV() =B LDB >INFO")
@rule("?TRTRS", "UPLO TRANS DIAG N NRHS A LDA =B LDB >INFO")
@rule("?TBTRS", "UPLO TRANS DIAG N KD NRHS A LDA =B LDB >INFO")
@rule("?TPTRS", "UPLO TRANS DIAG N NRHS A() =B LDB >INFO")
def solve_factored(r: Arguments) -> None:
    a = system(r)
    _solve_tangent(a, r.right_sides(), r["TRANS"], r.case.by_matrix)


@rule("?GESV", "N NRHS =A LDA >IPIV() =B LDB >INFO")
@rule("?GBSV", "N KL KU NRHS =AB LDAB >IPIV() =B LDB >INFO")
@rule("?GTSV", "N NRHS =DL() =D() =DU() =B LDB >INFO")
@rule("?POSV", "UPLO N NRHS =A LDA =B LDB >INFO")
@rule("?PBSV", "UPLO N KD NRHS =A LDA =B LDB >INFO")
@rule("?PPSV", "UPLO N NRHS =A() =B LDB >INFO")
@rule("?PTSV", "N NRHS =D():r =E() =B LDB >INFO")
@rule("?SYSV [CZ]HESV", "UPLO N NRHS =A LDA >IPIV() =B LDB >WORK() LWORK >INFO")
@rule("?SPSV [CZ]HPSV", "UPLO N NRHS =A() >IPIV() =B LDB >INFO")
def factor_and_solve(r: Arguments) -> None:
    a = system(r)
    factors = r.results()
    x = r.matrix("B", r.n, r.nrhs) if "DL" in r else r.right_sides()  # xGTSV changes B as it goes
    _solve_tangent(a, x, "N", by_matrix=True)
    _factor_tangent(r, a, factors)


@rule("?GETRI", "N =A LDA IPIV() >WORK() LWORK >INFO")
@rule("?POTRI", "UPLO N =A LDA >INFO")
@rule("?PPTRI", "UPLO N =A() >INFO")
@rule("?SYTRI [CZ]HETRI", "UPLO N =A LDA IPIV() >WORK() >INFO")
@rule("?SPTRI [CZ]HPTRI", "UPLO N =A() IPIV() >WORK() >INFO")
@rule("?TRTRI", "UPLO DIAG N =A LDA >INFO")
@rule("?TPTRI", "UPLO DIAG N =A() >INFO")
def invert(r: Arguments) -> None:
    """The inverse solves A X = I."""
    if "LWORK" not in r:
        r.workspace("WORK", r.n)
    a = system(r, is_old=True)
    result = r.triangle("A", r.n) if "DIAG" in r else a.parts[0]
    _solve_tangent(a, x := copy(result), "N", r.case.by_matrix)
    put(result.d, x.d)
