"""Derivatives where values are very large or small, and where infinities go unused."""

from pathlib import Path
from string import Template

import pytest
from harness import CHECKED, FAST, build, fixed_form, run
from internals import Request, generate

from derivatives.harness import Variant, case_of
from odyssey.emit import RUNTIME_FILE
from odyssey.frontend import read

SWEEP = Template(Path(__file__).with_name("range.f90.in").read_text())

# A function of A, and its first and second derivatives in terms of its value F. Z is C times A.
RULES = """
    A*B              B                        0
    A/B              1/B                      0
    B/A              -F/A                     2*F/A**2
    B/A**2           -2*F/A                   6*F/A**2
    B/SQRT(A)        -F/A/2                   3*F/A**2/4
    A*B*B            B*B                      0
    A**3             3*A**2                   6*A
    A**(-2)          -2*F/A                   6*F/A**2
    A**(K-K-2)       -2*F/A                   6*F/A**2
    A**(K-K+3)       3*A**2                   6*A
    A**1.5           1.5*F/A                  0.75*F/A**2
    A**(-0.5)        -F/A/2                   3*F/A**2/4
    A**(K-K-1.5)     -1.5*F/A                 3.75*F/A**2
    B**A             F*LOG(B)                 F*LOG(B)**2
    SQRT(A)          F/A/2                    -F/A**2/4
    EXP(A)           F                        F
    B*EXP(A)         F                        F
    LOG(A)           1/A                      -1/A**2
    LOG10(A)         1/A/LOG(10Q0)            -1/A**2/LOG(10Q0)
    SIN(A)           COS(A)                   -F
    COS(A)           -SIN(A)                  -F
    TAN(A)           1+F*F                    2*F*(1+F*F)
    ASIN(A)          1/SQRT(1-A*A)            A/SQRT(1-A*A)**3
    ACOS(A)          -1/SQRT(1-A*A)           -A/SQRT(1-A*A)**3
    ATAN(A)          1/(1+A*A)                -2*A/(1+A*A)**2
    ATAND(A)         1/(1+A*A)/DEGREE         -2*A/(1+A*A)**2/DEGREE
    ATAN2(A,B)       B/(A*A+B*B)              -2*A*B/(A*A+B*B)**2
    ATAN2(B,A)       -B/(A*A+B*B)             2*A*B/(A*A+B*B)**2
    HYPOT(A,B)       A/F                      B*B/F**3
    SINH(A)          COSH(A)                  F
    COSH(A)          SINH(A)                  F
    TANH(A)          1/COSH(A)**2             -2*F/COSH(A)**2
    ASINH(A)         1/SQRT(1+A*A)            -A/SQRT(1+A*A)**3
    ACOSH(A)         1/SQRT(A*A-1)            -A/SQRT(A*A-1)**3
    ATANH(A)         1/(1-A*A)                2*A/(1-A*A)**2
    ERF(A)           2*EXP(-A*A)/SQRT(PI)     -4*A*EXP(-A*A)/SQRT(PI)
    ERFC(A)          -2*EXP(-A*A)/SQRT(PI)    4*A*EXP(-A*A)/SQRT(PI)
    ABS(A)           F/A                      0
    SCALE(A,100)     2Q0**100                 0
    1/(1+EXP(A))     -1/COSH(A/2)**2/4        TANH(A/2)/COSH(A/2)**2/4
    1/COSH(A)**2     -2*F*TANH(A)             F*(4-6*F)
    LOG(1+EXP(A))    1/(1+EXP(-A))            1/COSH(A/2)**2/4
    ABS(Z*Z)         2*F/A                    2*F/A**2
    REAL(LOG(Z))     1/A                      -1/A**2
    REAL(B/Z)        -F/A                     2*F/A**2
    AIMAG(SQRT(Z))   F/A/2                    -F/A**2/4
    REAL(ATAN(Z))    REAL(C/(1+Z*Z))          REAL(-2*C*C*Z/(1+Z*Z)**2)
    REAL(TANH(Z))    REAL(C/COSH(Z)**2)       REAL(-2*C*C*TANH(Z)/COSH(Z)**2)
"""
SWEPT_MODES = ("tangent", 1), ("cotangent", 1), ("tangent", 2), ("cotangent", 2)


@pytest.mark.parametrize(("kind", "tolerance"), [(4, "1e-4"), (8, "1e-11")])
def test_each_rule_across_the_range(tmp_path, kind, tolerance):
    rules = [*enumerate(map(str.split, RULES.strip().splitlines()), 1)]
    head = f"SUBROUTINE TOP(K,A,B,Y)\nREAL*{kind} A,B,Y\nCOMPLEX*{2 * kind} Z\n"
    body = "".join(f"IF (K.EQ.{k}) Y = {value}\n" for k, (value, *_) in rules)
    source = tmp_path / "top.f"
    source.write_text(fixed_form(f"{head}Y = 0\nZ = A*(1.0,0.25)\n{body}END", double=False))
    program, files = read([source], heads=["TOP"]).program, {}
    for mode, order in SWEPT_MODES:
        files |= generate(program, Request("TOP", ("A",), ("Y",), mode, order=order)).files
    del files[RUNTIME_FILE]
    (tmp_path / "derived.f").write_text("".join(files.values()))
    cases = "".join(
        f"case ({k})\nf = {value}\nfirst = {first}\nsecond = {second}\n"
        for k, (value, first, second) in rules
    )
    (tmp_path / "main.f90").write_text(
        SWEEP.substitute(kind=kind, tolerance=tolerance, count=len(rules), cases=cases)
    )
    build(tmp_path, "top.f", "derived.f", "main.f90")
    assert run(tmp_path) == ""


def check(case, modes, flags, order="", **options):
    case.check([Variant(mode, options) for mode in modes], flags, case.truth(order))


FIRST_ORDER = ("tangent", "cotangent", "vector", "covector", "split", "reuse")
SECOND_ORDER = ("order2", "hessian")

SATURATING = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M),W(2)
    Z = 2000*X(1)
    Y(1) = X(2)**2 + X(2)/(1+EXP(Z))
    E = EXP(Z)
    D = 1 + X(2)*E - X(1)*SINH(-Z)
    S = 1/D
    Y(2) = X(2)*(X(1) + S)
    Y(3) = X(2)*(ATAN(E) + TANH(Z) + EXP(-E) + MIN(E,X(1)))
    C = COSH(Z/2)
    Y(4) = X(2)**2 + X(2)/C**2 + C**(-3) + 1/(1+(9*X(1))**(500*X(2)))
    SOFT = LOG(1+EXP(Z))
    IF (Z.GT.40) SOFT = Z
    Y(5) = SOFT*X(2)/2000
    DO 10 I = 1,2
    10 W(I) = 10**(400*X(I))
    Y(6) = X(1)*X(2) + X(1)/(1+W(1)) + 1/(1+W(2))
    NEAR = 708
    E = EXP(NEAR*X(1))
    Y(7) = X(1)*X(2) + 1/(1+E)
    CALL INVERT(RATE(Z)*X(2),Y(8))
    Y(8) = Y(8) + X(1)*X(2)
    END
    FUNCTION RATE(Z)
    RATE = EXP(Z)
    END
    SUBROUTINE INVERT(E,F)
    F = 1/(1+E)
    END
"""


def test_an_overflow_that_the_program_absorbs(tmp_path):
    case = case_of(SATURATING, tmp_path, 2, 8, "C     X=1.0,1.25\n")
    check(case, ("tangent", "cotangent"), FAST)
    check(case, SECOND_ORDER, CHECKED, "2")


SINGLE = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M)
    REAL DENS(2),VOL,R,R2,F,PULL
    COMPLEX Z
    COMMON /STATE/ K,R2,Z
    DO 10 I = 1,2
    10 DENS(I) = 2.5E-25*X(I)
    CALL VOLUME(DENS,VOL)
    Y(1) = VOL
    R = 3E-18*X(2)
    R2 = R*R
    F = PULL(2E-3*REAL(X(1)))
    Y(2) = F
    Z = CMPLX(DENS(1),DENS(2))
    Z = 1/Z
    Y(3) = AIMAG(Z)
    END
    SUBROUTINE VOLUME(DENS,VOL)
    REAL DENS(2),VOL
    VOL = 1/DENS(1) + 1/DENS(2)
    END
    FUNCTION PULL(EM)
    REAL PULL,EM,W
    COMMON /STATE/ W(4)
    PULL = 6.67E-8*EM/W(2)
    END
"""


def test_derivatives_of_single_variables_may_leave_their_range(tmp_path):
    """Those of DENS and R2 are above 1E45, in arrays, dummies and COMMON."""
    case = case_of(SINGLE, tmp_path, 2, 3, "C     TOL=1e-4\n")
    check(case, ("tangent", "cotangent", "covector", "split"), CHECKED)


def test_higher_derivatives_of_a_power_at_zero_and_of_a_long_sum(tmp_path):
    source = """
        SUBROUTINE TOP(N,X,M,Y)
        DIMENSION X(N),Y(M)
        DO 10 I = 1,4
        P = I - 1
        10 Y(I) = X(1)**P*X(2) + X(1)**(I-1)
        Y(5) = SIN(X(1)*X(2) + X(3)*X(4) + X(5)*X(6))
        END
    """
    case = case_of(source, tmp_path, 6, 5, "C     X=0.0,1.5,0.7,0.9,1.1,0.6\n")
    check(case, SECOND_ORDER, CHECKED, "2")


UNUSED = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M),R(3),S(3)
    Y(1) = 0
    DO 20 IT = 1,3
    DO 10 I = 1,3
    R(I) = (X(I) + Y(1))/(X(I)-X(1))
    10 S(I) = R(I)*R(I)*LOG(X(I)-X(1))
    20 Y(1) = R(2)/9 + S(3)/99
    Y(2) = X(2)*MIN(R(1),X(3))
    END
"""


def test_strong_zeros_stop_infinities_that_are_not_used(tmp_path):
    case = case_of(UNUSED, tmp_path, 3, 2, "C     X=0.5,1.25,2.0\n")
    replayed = {"strong_zeros": True, "checkpoints": ("TOP:20=2",)}
    variants = [Variant(mode, {"strong_zeros": True}) for mode in FIRST_ORDER]
    case.check([*variants, Variant("cotangent", replayed)], FAST, case.truth())
    check(case, SECOND_ORDER, FAST, "2", strong_zeros=True)
