"""A test for an exact value that only saves work must not lose the derivative."""

import pytest
from harness import CHECKED
from internals import generate

import odyssey
from derivatives.harness import Variant, case_of

HEAD = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M)
    DO I = 1, M
    Y(I) = X(I+2)**2
    END DO
"""
# X(1) is 0, X(2) is 1, and X(4) is 0.
POINT = "C     X=0.0,1.0,0.5,0.0,1.25,0.75,1.5,2.0\n"
SHORTCUTS = {
    "axpy": """
        CALL AXPY(6,X(1),X(3),1,Y)
        CALL AXPY(3,X(4),X(3),2,Y)
        CALL AXPY(3,X(1)*X(3),X(5),1,Y)
        CALL AXPY(6,X(3),X,1,Y)
        END
        SUBROUTINE AXPY(N,A,X,INC,Y)
        DIMENSION X(*),Y(*)
        IF (N.LE.0) RETURN
        IF (A.EQ.0D0) RETURN
        IF (INC.EQ.1) GO TO 20
        IX = 1
        DO 10 I = 1, N
        Y(I) = Y(I) + A*X(IX)
        IX = IX + INC
        10 CONTINUE
        RETURN
        20 M = MOD(N,4)
        IF (M.EQ.0) GO TO 40
        DO 30 I = 1, M
        30 Y(I) = Y(I) + A*X(I)
        IF (N.LT.4) RETURN
        40 DO 50 I = M+1, N, 4
        Y(I) = Y(I) + A*X(I)
        Y(I+1) = Y(I+1) + A*X(I+1)
        Y(I+2) = Y(I+2) + A*X(I+2)
        Y(I+3) = Y(I+3) + A*X(I+3)
        50 CONTINUE
        END""",
    "ger": """
        CALL GER(2,3,X(1),X(5),X(3),Y)
        CALL GER(2,3,X(7),X(5),X(3),Y)
        CALL GER(0,3,X(1),X(5),X(3),Y)
        END
        SUBROUTINE GER(M,N,ALPHA,X,Y,A)
        PARAMETER (ZERO=0D0)
        DIMENSION X(*),Y(*),A(2,*)
        IF ((M.EQ.0).OR.(N.EQ.0).OR.(ALPHA.EQ.ZERO)) RETURN
        JY = 1
        DO J = 1, N
        IF (Y(JY).NE.ZERO) THEN
        TEMP = ALPHA*Y(JY)
        DO I = 1, M
        A(I,J) = A(I,J) + X(I)*TEMP
        END DO
        END IF
        JY = JY + 1
        END DO
        END""",
    "trsm": """
        Y(6) = X(1)
        DO K = M, 1, -1
        IF (Y(K).NE.0) THEN
        IF (N.GT.1) Y(K) = Y(K)/X(7)
        DO I = 1, K-1
        Y(I) = Y(I) - Y(K)*X(I+2)
        END DO
        END IF
        END DO
        END""",
    "scale": """
        IF (X(2).NE.1) Y(1) = X(2)*Y(1)
        IF (X(2).NE.1) Y(3) = Y(3)/X(2)
        END""",
    "cycle": """
        DATA ZERO /0D0/
        DO 10 I = 1, M
        IF (X(I).EQ.ZERO) GO TO 10
        Y(1) = Y(1) + X(I)*EXP(Y(3))
        10 CONTINUE
        END""",
    "either": """
        IF (X(1).NE.0 .OR. X(4).NE.0) Y(1) = Y(1) + X(1)*X(3) - X(4)*X(5)
        IF (N.LT.0 .AND. X(1).NE.0) Y(3) = Y(3) + X(1)
        END""",
    "complex": """
        CALL ZAXPY(DCMPLX(X(1),X(4)),X(5),Y)
        END
        SUBROUTINE ZAXPY(A,X,Y)
        DOUBLE COMPLEX A
        DIMENSION X(*),Y(*)
        IF (A.NE.(0D0,0D0)) Y(1) = Y(1) + A*DCMPLX(X(1),X(2))
        END""",
    "arithmetic_if": """
        IF (X(1)) 10, 20, 10
        10 Y(1) = Y(1) + X(1)*X(3)
        20 END""",
}


@pytest.mark.parametrize("name", SHORTCUTS)
def test_a_shortcut_has_its_derivative(name, tmp_path):
    case = case_of(HEAD + SHORTCUTS[name], tmp_path, 8, 6, POINT)
    modes = ["tangent", "cotangent", *(["vector", "split"] if name == "ger" else [])]
    case.check([*map(Variant, modes)], CHECKED, case.truth())
    found = generate(case.program, case.request()).diagnostics
    assert "skipped-branch" not in [diagnostic.code for diagnostic in found]


def test_second_derivatives(tmp_path):
    case = case_of(HEAD + SHORTCUTS["ger"], tmp_path, 8, 6, POINT)
    case.check([Variant("order2"), Variant("hessian")], CHECKED, case.truth(2))


def test_under_a_checkpoint(tmp_path):
    case = case_of(HEAD + SHORTCUTS["cycle"], tmp_path, 8, 6, POINT)
    case.check([Variant("cotangent", {"checkpoints": ("top:10=2",)})], CHECKED, case.truth())


def test_values_stay_beside_a_nan(tmp_path):
    source = "IF (X(1).NE.0) Y(1) = Y(1) + X(1)*SQRT(-X(3))\nEND"
    case = case_of(HEAD + source, tmp_path, 8, 6, POINT)
    model = odyssey.load(case.path, "top", "x", "y")
    values, _ = model.jvp(case.point, [1.0] * 8, m=6)
    assert values[0] == 0.25


@pytest.mark.parametrize(
    "work",
    [
        "Y(1) = Y(1) + X(1)*LOG(X(1))",
        "T = 2*X(1)\nR = 1/T\nY(1) = Y(1) + X(1)*R",
        "Y(1) = Y(1) + X(1)\nK = K + 1",
        "Y(1) = Y(1) + X(1) + X(3)",
        "Y(1) = Y(1) + X(1)\nPRINT *, K",
    ],
)
def test_work_that_would_change_something_is_not_copied(work, tmp_path):
    source = f"K = 1\nIF (X(1).NE.0) THEN\n{work}\nEND IF\nY(2) = K*Y(2)\nEND"
    case = case_of(HEAD + source, tmp_path, 8, 6, POINT)
    text = generate(case.program, case.request()).files["toptl.f"]
    assert "ELSE" not in text and "WORKS" not in text


def test_a_passive_test_is_left_alone(tmp_path):
    source = "A = N\nIF (A.NE.0) Y(1) = Y(1) + A*X(3)\nEND"
    case = case_of(HEAD + source, tmp_path, 8, 6, POINT)
    assert "WORKS" not in generate(case.program, case.request()).files["toptl.f"]
