import pytest
from derivatives.harness import MODES, Variant, case_of
from harness import FAST, gfortran, runtime

LIMITED = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M),U(1000)
    DO 10 I = 1, N
    10 U(I) = X(I)*X(I)
    DO 40 K = 1, M
    DO 20 I = 1, N
    20 Y(I) = MAX(MIN(U(I)*X(I),U(I)),0.7D0)*SQRT(U(I)) + 1/SQRT(X(I))
    DO 30 I = 1, N
    30 U(I) = MAX(U(I) - Y(I)/3,X(I))**X(I) + SIN(X(I))**2
    40 CONTINUE
    END"""
POLES = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M)
    DO 10 I = 1, N
    10 Y(I) = MIN(1/(X(I)-1)**2,9D0) + MIN(EXP(900*X(I)),X(I)) + SQRT((X(I)-1)**4)
    END"""


@pytest.mark.parametrize("mode", MODES)
def test_kinks_roots_powers_and_sines_leave_a_loop_fit_to_vectorise(mode, tmp_path):
    case = case_of(LIMITED, tmp_path, 5, 5)
    case.check([Variant(mode)], FAST, case.truth())
    module, _ = runtime(*FAST)
    gfortran(
        tmp_path, module, "-S", "derived.f", "-O3", "-fopenmp-simd", "-fopt-info-vec-all=report"
    )
    report = (tmp_path / "report").read_text()
    assert "vectorized" in report
    assert "control flow in loop" not in report
    assert "sincos" not in (tmp_path / "derived.s").read_text()


def test_an_infinity_that_is_cut_off_has_no_slope(tmp_path):
    case = case_of(POLES, tmp_path, 2, 2, "C     X=1.0,1.5\n")
    case.check([Variant(mode) for mode in MODES], FAST, case.truth())
