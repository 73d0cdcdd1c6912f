"""The rules that the samples do not reach, each alone."""

import pytest
from harness import CHECKED
from internals import generate

from derivatives.harness import MODES, Variant, case_of

REAL = """
    ASINH(A) ACOSH(1+A) ATANH(A/2) ERF(A) ERFC(A) HYPOT(A,B) MODULO(-7*A,B) SCALE(A,3)
    MERGE(A*A,B,A.LT.B) MIN(A,B,A*B) SIGN(-A,-B) A**(N-N) (-A)**2.0 (A-B)**N A/3. A*1.1*1.1
    BESJ0(A) DBESY1(A) BESJN(N-2,A) BESSEL_YN(N,A) NEAREST(A,B)*B A+SPACING(B)
    SIND(A) COSD(A) TAND(A) ASIND(A/2) ACOSD(A/2) ATAND(A) GAMMA(A/9) GAMMA(-A) DLGAMA(30*B)
""".split()  # noqa: SIM905
COMPLEX = """
    ABS(Z)*Z DIMAG(Z*Z)*Z DCONJG(Z*Z)*Z Z**Z A**Z Z**A Z**3 COS(Z) TAN(Z) TANH(Z) SINH(Z) 1/Z
    DCMPLX(DBLE(Z*Z),B) DCONJG(Z)+Z LOG(Z) SQRT(Z)
""".split()  # noqa: SIM905


def case_for(statements, count, folder):
    head = "SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N),Y(M)\nCOMPLEX*16 Z,W\n"
    body = "A = X(1)\nB = X(2)\nZ = DCMPLX(A,-B)\n" + "\n".join(statements) + "\nEND"
    return case_of(head + body, folder, 2, count)


def test_each_rule(tmp_path):
    statements = [f"Y({k}) = {text}" for k, text in enumerate(REAL, 1)]
    for k, text in enumerate(COMPLEX, len(REAL) + 1):
        statements += [f"W = {text}", f"Y({k}) = DBLE(W) + 3*DIMAG(W)"]
    case = case_for(statements, len(REAL) + len(COMPLEX), tmp_path)
    case.check([Variant(mode) for mode in MODES], CHECKED, case.truth())


@pytest.mark.slow
def test_a_long_list_of_extremes_gives_code_in_proportion(tmp_path):
    def case_with(count):
        args = ",".join(f"A*{k % 37}-B*{k % 41}" for k in range(count))
        return case_for([f"Y(1) = MAX({args})", f"Y(2) = MIN({args})"], 2, tmp_path)

    def length(case):
        return len(generate(case.program, case.request(mode="tangent")).files["toptl.f"])

    case = case_with(100)
    case.check([Variant(mode) for mode in MODES], CHECKED, case.truth())
    assert length(case_with(400)) < 5 * length(case)
