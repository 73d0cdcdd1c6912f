"""From standard source comes standard Fortran 2008, however large its statements grow."""

from dataclasses import replace

import pytest
from harness import assert_close, fixed_form, gfortran, numbers, program_of, runtime
from internals import Request, generate

from emit.running import AT, main, output, show
from odyssey.emit import RUNTIME_FILE, emit_units
from odyssey.ir import DOUBLE, Assign, Common, Const, Ref, Symbol
from odyssey.ir.build import add, function, number

STANDARD = ("-std=f2008", "-pedantic-errors", "-Werror")  # too many continuations is a warning

SOURCE = """
    SUBROUTINE TOP(N,X,Y,WORD)
    CHARACTER(*) WORD
    DIMENSION X(N)
    COMPLEX Z
    COMPLEX(KIND(0D0)) W
    COMMON /C/ U(9)
    Z = (1.0,2.0)
    DO 10 K = 1, 5
    DO I = 1, N
    IF (X(I).GT.Y .AND. WORD.NE.'NO') Y = Y + X(I)
    W = Z*Y
    Y = SIN(ABS(W*(Z*X(I))))*U(I)
    END DO
    CALL STEP(U,U(K+1),Y)
    10 CONTINUE
    END
    SUBROUTINE STEP(A,B,Y)
    DIMENSION A(4),B(4)
    A(2) = B(1)*Y
    END
"""
OPTIONS = [
    {"mode": "tangent", "order": 2},
    {"mode": "tangent", "reuse": True},
    {"mode": "cotangent", "vector": True},
    {"mode": "cotangent", "memory": 1000},
]


def test_each_mode_is_standard(tmp_path):
    program = program_of(SOURCE, tmp_path)
    gfortran(tmp_path, *STANDARD[:2], "-fsyntax-only", "original.f")
    requests = (Request("TOP", ("x",), ("y",), name=f"D{k}", **o) for k, o in enumerate(OPTIONS))
    files = (file for request in requests for file in generate(program, request).files.items())
    (tmp_path / "derived.f").write_text("".join(t for name, t in files if name != RUNTIME_FILE))
    gfortran(tmp_path, *STANDARD, "-fsyntax-only", runtime()[0], "derived.f")


@pytest.mark.parametrize("flags", ["-fdefault-integer-8 -fdefault-real-8", "-freal-8-real-16"])
def test_flags_promote_the_standard_spellings_as_they_do_the_others(flags, tmp_path):
    source = """
        SUBROUTINE TOP
        INTEGER*4 I
        REAL*8 R
        COMPLEX*16 C
        DOUBLE COMPLEX Z
        DATA I, R, C, Z /1, 1, 2*(1,0)/
        PRINT *, I, R/3, C/3, Z/3, DCMPLX(I,I)/3
        END
    """
    ours, caller = emit_units([program_of(source, tmp_path)["TOP"]]), fixed_form("CALL TOP\nEND")
    found = output(tmp_path, ours + caller, *STANDARD, *flags.split())
    assert found == output(tmp_path, caller, "original.f", *flags.split())


def test_no_statement_has_too_many_lines(tmp_path):
    def total(terms):
        half = len(terms) // 2
        return add(total(terms[:half]), total(terms[half:])) if half else terms[0]

    variables = [Ref(Symbol(f"{'V' * 50}{k}", DOUBLE)) for k in range(600)]
    sums = Ref(Symbol("S", DOUBLE))
    program = main(
        *(Assign(v, Const(float(k), DOUBLE), AT) for k, v in enumerate(variables)),
        Assign(sums, total([function("ABS", v) for v in variables]), AT),
        show(sums, *variables[:280], number(7)),
    )
    program = replace(program, commons=(Common("B", tuple(v.symbol for v in variables)),))
    found = numbers(output(tmp_path, emit_units([program]), *STANDARD))
    assert_close(found, [sum(range(600)), *range(280), 7])
