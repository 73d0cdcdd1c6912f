"""Programs that once had a wrong derivative, or none. Each is the text after TOP's DIMENSION."""

import pytest
from prepare.harness import fixed_form

from derivatives.harness import CHECKED, FAST, MODES, Case, Variant
from odyssey.pipeline import OPTIMISATIONS

HEAD = "SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N),Y(M)\n"
PROGRAMS = {
    "an argument in COMMON that another routine of the file cuts plainly": """
        COMMON /BLOCK/ W(12)
        DO I = 1, 12
        W(I) = X(MOD(I,N)+1)
        END DO
        CALL FILL(N,W(N+3))
        CALL FILL(N,W(N+2))
        Y(1) = W(9) + W(10)*W(11)
        END
        SUBROUTINE FILL(N,U)
        DIMENSION U(*)
        COMMON /BLOCK/ A(5),B(5),S,T
        DO I = N-1, 2, -1
        U(I) = A(N-2)*S*0.4D0
        END DO
        END""",
    "an input that is overwritten and only partly used": """
        X(2) = X(2)*X(3)
        Y(1) = X(2)**2
        END""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, tmp_path):
    path = tmp_path / "top.f"
    path.write_text("C     N=5 M=5\n" + fixed_form(HEAD + PROGRAMS[name]))
    case = Case(path, tmp_path)
    truth, plain = case.truth(), {"without": frozenset(OPTIMISATIONS)}
    case.check(
        [Variant(mode, options) for mode in MODES for options in ({}, plain)], CHECKED, truth
    )
    case.check([Variant(mode) for mode in MODES], FAST, truth)
