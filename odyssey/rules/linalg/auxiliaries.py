"""LAPACK's norms, copies and inquiries."""

from odyssey.rules.linalg.algebra import all_undefined, put, swap, zeros
from odyssey.rules.linalg.entries import Arguments, rule
from odyssey.rules.linalg.matrices import Matrix
from odyssey.rules.linalg.recording import assign, do, let, when
from odyssey.rules.linalg.scalars import least

_NORM = ">WORK():r >RESULT:r"


@rule("?LANGE", f"NORM M N A LDA {_NORM}")
@rule("?LANGB", f"NORM N KL KU A LDA {_NORM}")
@rule("?LANSY [CZ]LANHE", f"NORM UPLO N A LDA {_NORM}")
@rule("?LANSP [CZ]LANHP", f"NORM UPLO N A() {_NORM}")
@rule("?LANSB [CZ]LANHB", f"NORM UPLO N K A LDA {_NORM}")
@rule("?LANTR", f"NORM UPLO DIAG M N A LDA {_NORM}")
def lange(r: Arguments) -> None:
    if "DIAG" in r:
        a = r.matrix("A", r.m, r.n, lambda whole: whole.triangle(r["UPLO"], r["DIAG"]))
    elif "UPLO" in r:
        a = r.symmetric("A", r.n)
    else:
        a = r.band("A", r.n, r.n, r.kl, r.ku) if "KL" in r else r.matrix("A", r.m, r.n)
    r.workspace("WORK", a.rows if r["NORM"] == "I" or (a.is_mirrored and r["NORM"] == "O") else 0)
    norm = r.vector("RESULT")
    norm.d[1] = 0
    with when(norm[1] > 0):
        if r["NORM"] == "F":
            for _, _, value in a.entries():
                norm.d[1] += value.conj / norm[1] * value.d
        elif r["NORM"] == "M":
            _largest_element(a, norm)
        else:
            _largest_column(a.T if r["NORM"] == "I" else a, norm)


def _largest_element(a: Matrix, norm: Matrix) -> None:
    row, column, largest = let(0, "ROW"), let(0, "COLUMN"), let(0, "LARGEST", norm.type)
    for i, j, value in a.entries():
        with when(abs(value) > largest):
            for variable, now in (row, i), (column, j), (largest, abs(value)):
                assign(variable, now)
    for i, j, value in a.entries():
        with when(i.eq(row) & j.eq(column)):
            norm.d[1] += abs(value).d


def _largest_column(a: Matrix, norm: Matrix) -> None:
    sums, column = zeros(a.columns, 1, norm.type), let(1, "COLUMN")
    for _, j, value in a.entries():
        sums[j] += abs(value)
    for j in do(2, a.columns):
        with when(sums[j] > sums[column]):
            assign(column, j)
    for _, j, value in a.entries():
        with when(j.eq(column)):
            norm.d[1] += abs(value).d


def _part(r: Arguments, name: str) -> Matrix:
    return r.matrix(name, r.m, r.n, lambda a: a if r["UPLO"] == "G" else a.triangle(r["UPLO"]))


@rule("?LACPY", "UPLO M N A LDA >B LDB", UPLO="U L G")
def lacpy(r: Arguments) -> None:
    put(_part(r, "B").d, _part(r, "A").d)


@rule("?LASET", "UPLO M N ALPHA BETA >A LDA", UPLO="U L G")
def laset(r: Arguments) -> None:
    alpha, beta, a = r.number("ALPHA"), r.number("BETA"), _part(r, "A")
    for i, j in a.positions():
        a.d[i, j] = alpha.d
    for i in do(1, least(r.m, r.n)):
        a.d[i, i] = beta.d


@rule("?LASCL", "UPLO KL KU CFROM:r CTO:r M N =A LDA >INFO", UPLO="U L HBQZ G")
def lascl(r: Arguments) -> None:
    r.lack = "a band or a Hessenberg matrix" * (r["UPLO"] == "H")
    factor, a = r.number("CTO") / r.number("CFROM"), _part(r, "A")
    for i, j in a.positions():
        a.d[i, j] = (factor * a.old[i, j]).d


@rule("?LASWP", "N =A LDA K1 K2 IPIV() INCX")
def laswp(r: Arguments) -> None:
    a, pivots = r.matrix("A", r.lda, r.n), r.vector("IPIV", r.k1 + (r.k2 - r.k1) * abs(r.incx))
    r.variables["A"].is_only_permuted = True
    for test, limits in (r.incx > 0, (r.k1, r.k2, 1)), (r.incx < 0, (r.k2, r.k1, -1)):
        with when(test):
            for j in do(1, r.n):
                for i in do(*limits):
                    swap(a.d[i, j], a.d[pivots[r.k1 + (i - r.k1) * abs(r.incx)], j])


@rule("[CZ]LACGV", "N =X INCX")
def lacgv(r: Arguments) -> None:
    x = r.vector("X", r.n)
    put(x.d, x.d.conj)


@rule("[SD]GECON [SD]POCON", "WHICH:t N A LDA ANORM >RCOND >WORK() >IWORK() >INFO")
@rule("[CZ]GECON [CZ]POCON", "WHICH:t N A LDA ANORM:r >RCOND:r >WORK() >RWORK():r >INFO")
def gecon(r: Arguments) -> None:
    """An estimate is good for a test, and is not a smooth function."""
    sources = r.matrix("A", r.n, r.n), r.vector("ANORM")
    all_undefined(r.vector("RCOND"), "RCOND is only an estimate", *sources)


@rule("[SD]LAMCH", "CMACH:t >RESULT")
@rule("ILAENV=D", "ISPEC NAME:t OPTS:t N1 N2 N3 N4 >RESULT:i")
@rule("LSAME=D", "CA:t CB:t >RESULT:l")
def inquiry(r: Arguments) -> None:
    """Their results depend on no real."""
