"""The rules among the rest: solves that share factors, failures, other orders, the commands."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import fixed_form, launch, numbers, run

import odyssey as package

from .harness import Cases

SOLVE = Path(__file__).parents[2] / "examples/solve"
FACTORS = """
    SUBROUTINE PREPARE(B)
    DIMENSION B(6,6)
    COMMON /LU/ A(3,3),IP(3)
    CALL DLACPY('A',3,3,B,6,A,3)
    CALL DGETRF(3,3,A,3,IP,INFO)
    END
    SUBROUTINE STEPS(B,U)
    DIMENSION B(6,6),U(3)
    COMMON /LU/ A(3,3),IP(3)
    DO 10 K = 1, 4
    IF (MOD(K,2).EQ.1) CALL PREPARE(B)
    CALL DGETRS('T',3,1,A,3,IP,U,3,INFO)
    10 B(1,1) = B(1,1) + SIN(U(2))/9
    END
"""
PICKING = """
    SUBROUTINE PICK(T,INC,A,U,V,GEMV)
    CHARACTER T*(*)
    DIMENSION A(6,6),U(*),V(*)
    EXTERNAL GEMV
    CALL GEMV(T,3,2,A(6,6),A,6,U,INC,0D0,V,INC)
    END
    SUBROUTINE BOTH(A,U,V,K)
    DIMENSION A(6,6),U(*),V(*)
    CHARACTER*4 T
    LOGICAL LSAME
    EXTERNAL DGEMV
    T = 'nTc'
    CALL PICK(T(K:),-K,A,U,V,DGEMV)
    CALL PICK(T(K+1:),K+1,A,V,U,DGEMV)
    IF (LSAME(T,'N')) U(1) = U(1)*MIN(2,ILAENV(1,'DGETRF',' ',3,3,-1,-1))
    END
"""
_EIGEN = "?LASET('A',3,3,ZERO,AL,A,LD); A(3,3)=5+BE; ?SYEV('V','L',3,A,LD,P,WK,LW,INFO)"
_SINGULAR = "?COPY(3,A,1,A(1,2),1); ?SCAL(3,ZERO,A(1,3),1); ?GESV(3,1,A,LD,IP,U,LD,INFO)"


def test_factors_that_only_solves_read_get_no_derivative(tmp_path):
    refilled = (
        "+A(1,7); DO K=1,3; ?LACPY('L',3,3,A,LD,WK,3); WK(1)=WK(1)+U(1); ?POTRF('L',3,WK,3,INFO);"
        " IF (INFO.NE.0) EXIT; ?POTRS('L',3,1,WK,3,U,LD,INFO); END DO > U"
    )
    cases = Cases([("+A(1,7); STEPS(A,U) > U", "D"), (refilled, "D")], tmp_path, FACTORS)
    for mode, options in [
        ("tangent", {}),
        ("cotangent", {"checkpoints": ("STEPS:10=2",), "memory": 1 << 20, "values": False}),
    ]:
        assert cases.faults(mode, **options) == []
        assert "DTRM" not in cases.text  # with which the derivative of an LU ends


def test_factors_that_are_read_or_changed_keep_their_derivative(tmp_path):
    more = "SUBROUTINE DET(Y)\nCOMMON /LU/ A(3,3),IP(3)\nY = A(1,1)*A(2,2)*A(3,3)\nEND"
    texts = [
        "+A(1,7); STEPS(A,U); CALL DET(RA) > U RA",
        "+A(1,7); ?POTRF('L',3,A,LD,INFO); A(2,1)=0; ?POTRS('L',3,1,A,LD,U,LD,INFO) > U",
        "+C(1,7); DO K=1,2; C(1,1)=9+AL; ?SYTRF('L',3,C,LD,IP,WK,LW,INFO); END DO;"
        " ?SYTRS('L',3,1,C,LD,IP,U,LD,INFO) > U",
        "+A(1,7); ?POTRF('U',3,A,LD,INFO); ?POTRS('U',2,1,A(2,2),LD,U,LD,INFO) > U",
    ]
    assert (
        Cases([(text, "D") for text in texts], tmp_path, FACTORS + more).faults("cotangent") == []
    )


@pytest.mark.slow
def test_what_has_no_derivative_does_no_harm_where_it_is_not_used(tmp_path):
    texts = [
        f"{_EIGEN}; RA=P(1)+P(2)+P(3)*A(3,3)**2 > RA",
        "A(1,1)=-1; ?POSV('L',3,1,A,LD,U,LD,INFO);"
        " IF (INFO.NE.0) CALL DGESV(3,1,B,LD,IP,U,LD,INFO) > U",
        "BOTH(A,U,V,K1) > U V",
    ]
    cases = Cases([(text, "D") for text in texts], tmp_path, PICKING)
    assert cases.faults("tangent") + cases.faults("covector") == []


@pytest.mark.parametrize(
    ("text", "mode", "said"),
    [
        (
            f"{_EIGEN}; RA=A(1,1) > RA",
            "cotangent",
            "DSYEV has no derivative here: a vector of a rep",
        ),
        (f"{_EIGEN.replace('5+BE', 'AL')}; RA=A(1,1)*(P(1)-P(2)) > RA", "cotangent", "repeated"),
        (f"{_SINGULAR}; RA=A(1,2) > RA", "covector", "INFO is not zero"),
    ],
)
def test_where_it_is_used_a_tangent_is_nan_and_a_cotangent_stops(text, mode, said, tmp_path):
    cases = Cases([(text, "D")], tmp_path)
    cases.build("tangent")
    assert np.isnan(numbers(run(tmp_path))[0])
    cases.build(mode)
    done = launch(tmp_path)
    assert done.returncode and said in done.stderr


@pytest.mark.slow
def test_rows_where_complex_storage_is_used_as_real(tmp_path):
    text = "CALL DSCAL(6,RA,U,1); ?GEMV('C',3,2,AL,A,LD,U,1,BE,V,1) > V"
    assert Cases([(text, "Z")], tmp_path).faults("vector") == []


@pytest.mark.parametrize("mode", ["hessian", pytest.param("order 3", marks=pytest.mark.slow)])
def test_higher_orders(mode, tmp_path):
    texts = ["?GESV(3,1,A,LD,IP,U,LD,INFO); RA=?DOT(3,U,1,U,1) > RA", "?SCAL(2,AL-AL,U,1) > U"]
    cases = Cases([(text, "D") for text in texts], tmp_path)
    assert cases.faults(mode) == []


CUBE = """
    SUBROUTINE F(X,Y)
    DIMENSION X(2)
    CALL CUBE(X(1)*X(2),Y)
    END
    SUBROUTINE CUBE(A,B)
    B = A**3
    END
    SUBROUTINE DCUBE(A,B,DA,DB)
    CALL CUBE(A,B)
    DB = 0
    IF (DA.EQ.0) RETURN
    DB = 3*B/A*DA
    END
    SUBROUTINE BCUBE(A,B,DA,DB)
    DA = DA + 3*A*A*DB
    DB = 0
    END
"""
CUBE_RULE = """version = 1
[[routine]]
interface = "SUBROUTINE CUBE(A,B)\\nDOUBLE PRECISION A, B"
reads = ["A"]
writes = ["B"]
wrt = ["A"]
of = ["B"]
tangent = "DCUBE"
backward = "BCUBE"
"""


@pytest.mark.slow
def test_a_users_rule_has_higher_orders_by_its_tangent(tmp_path):
    (tmp_path / "f.f").write_text(fixed_form(CUBE))
    (tmp_path / "cube.odyssey.toml").write_text(CUBE_RULE)
    hessian = package.load(tmp_path, "f", "x", "y").hessian([2.0, 3.0])
    np.testing.assert_allclose(hessian, [[324, 324], [324, 144]])


@pytest.mark.slow
def test_load_links_the_library_and_agrees_with_a_users_rule(tmp_path):
    shutil.copytree(SOLVE, tmp_path / "solve")
    point = [1.0, 2.0, 3.0]
    ours, theirs = (
        package.load(sources, "cost", "c", "j").hessian(point, n=3)
        for sources in (tmp_path / "solve/cost.f", tmp_path / "solve")
    )
    assert ours.diagonal().min() > 0
    np.testing.assert_allclose(ours, theirs, atol=1e-14)


def _write(*lines):
    body = "\n".join(lines)
    Path("f.f").write_text(fixed_form(f"SUBROUTINE F(X,Y)\nDIMENSION X(9),W(9)\n{body}\nEND"))


def test_a_source_is_derived_unless_the_rules_are_asked_for(odyssey):
    _write(
        "Y = DASUM(9,X,1)", "END", "FUNCTION DASUM(N,X,INC)", "DIMENSION X(N)", "DASUM = X(N)**7"
    )
    assert "--rules" in odyssey("tangent f.f --head f").stderr
    assert "**6" in Path("generated/ftl.f").read_text()
    assert odyssey("tangent f.f --head f --rules").stderr == ""
    assert "SIGN" in Path("generated/ftl.f").read_text()


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("DGEBAL('B',3,X,3,I,J,W,INFO)", "[missing-source]"),
        ("DSCAL(9,X)", "[missing-source]"),
        ("DCOPY(8,X,1,X(2),1)", "[aliased-arguments]"),
        ("DLASCL('H',0,0,1D0,2D0,3,3,X,3,INFO)", "[missing-rule]"),
    ],
)
def test_a_call_that_no_rule_covers_is_an_error_at_its_line(odyssey, call, said):
    _write(f"CALL {call}", "Y = X(2)")
    message = odyssey("tangent f.f --head f --wrt x --of y", 1).stderr
    assert said in message and "f.f:4" in message
