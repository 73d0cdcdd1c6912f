"""--passive: the derivative is that of a program in which those values are constants."""

import pytest
from derivatives.harness import MODES, Variant, case_of
from harness import CHECKED
from internals import generate

from odyssey.diagnostics import UsageError

# {x} is X(1) in the program, and its value at the point in the truth.
MODEL = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M),W(3)
    COMMON /C/ G
    DO 1 I = 1, 3
    1 W(I) = X(I)**2
    G = X(2)
    {statements}
    Y(1) = H*X(1) + W(1)*W(2)*W(3) + G
    END
    SUBROUTINE SCALE(A,W,H)
    DIMENSION W(*)
    W(2) = A
    H = RNORM(A)
    END
    FUNCTION RNORM(A)
    RNORM = SQRT(1 + A*A)
    END
    SUBROUTINE SHIFT(A,B)
    COMMON /C/ G
    G = G*A + B
    END
"""


@pytest.mark.parametrize(
    ("option", "statements"),
    [
        ("rnorm", "H = X(2)*RNORM({x})"),
        ("scale", "CALL SCALE({x},W,H)"),
        ("top:h", "H = EXP({x})"),
        ("top:h", "CALL SCALE({x},W,H)\nW(2) = X(3)"),
        ("shift:a", "H = 1\nCALL SHIFT({x},X(1))"),
        ("scale:a", "CALL SCALE({x},W,H)"),
        ("top:t", "T = {x}*3\nH = RNORM(T)*T"),
    ],
)
def test_no_derivative_leaves(option, statements, tmp_path):
    def case(x):
        text = MODEL.format(statements=statements.format(x=x))
        return case_of(text, tmp_path, 3, 1, "C     X=0.75,1.25,1.5\n")

    truth = case("0.75D0").truth()
    case("X(1)").check([Variant(mode, {"passive": (option,)}) for mode in MODES], CHECKED, truth)


def test_a_routine_without_source_may_be_given_active_data_and_run_again(tmp_path):
    text = MODEL.format(statements="DO 2 K = 1, 9\n2 CALL METER(X(1),H)")
    case = case_of(text, tmp_path, 3, 1)
    request = case.request(mode="cotangent", passive=("meter",), checkpoints=("top:2=2",))
    assert not generate(case.program, request).diagnostics


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("top", "that is the head"),
        ("scael", "Did you mean SCALE"),
        ("top:i", "no real or complex variable I"),
    ],
)
def test_a_wrong_option(option, words, tmp_path):
    case = case_of(MODEL.format(statements="CALL SCALE(X(1),W,H)"), tmp_path, 3, 1)
    with pytest.raises(UsageError, match=words):
        generate(case.program, case.request(passive=(option,)))
