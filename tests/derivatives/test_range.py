"""Derivatives where values are very large or small, and where infinities go unused."""

from pathlib import Path
from string import Template

import pytest
from harness import FAST, build, fixed_form, run
from internals import Request, generate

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
    ABS(Z)           F/A                      0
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
