"""--fflags: what flags mean, what comes of a mismatch, and the warnings where they are missing."""

import subprocess

import pytest
from harness import fixed_form, gfortran, run

import odyssey
from odyssey.frontend import read
from odyssey.frontend.fflags import options_from
from odyssey.native.compile_flags import shared_flags

TYPES = (
    "INTEGER",
    "LOGICAL",
    "INTEGER*4",
    "REAL",
    "DOUBLE PRECISION",
    "DOUBLE COMPLEX",
    "REAL*4",
    "COMPLEX*16",
    "REAL(KIND(1D0))",
)


@pytest.mark.parametrize(
    "flags",
    [
        "-fdefault-real-8",
        "-fdefault-real-16 -fdefault-real-8 -fdefault-double-8 -fdefault-integer-8",
        "-freal-4-real-8 -finteger-4-integer-8",
        "-fdefault-real-16 -freal-8-real-10",
    ],
)
def test_kinds_are_gfortrans_and_are_compiled_as_read(flags, tmp_path):
    declared = "\n".join(f"{type} V{k}" for k, type in enumerate(TYPES))
    shown = ",".join(f"KIND(V{k})" for k in range(len(TYPES)))
    text = f"PROGRAM P\n{declared}\nPRINT *,{shown},KIND(1),KIND(.TRUE.),KIND(1.),KIND(1._8)\nEND"
    (tmp_path / "p.f").write_text(fixed_form(text))
    options = options_from(flags.split())
    (printing,) = read([tmp_path / "p.f"], options).program["P"].body
    for spelling in flags.split(), shared_flags(options):
        gfortran(tmp_path, *spelling, "p.f", "-o", "run")
        assert [str(item.value) for item in printing.items] == run(tmp_path).split()


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("-r8 -i8", "-fdefault-real-8 -fdefault-double-8 -fdefault-integer-8"),
        ("-double-size 128 -real_size 64", "-fdefault-real-8"),
        ("-r8 -r4 -save -auto -xHost -fp-model precise -check bounds -traceback", ""),
        ("-save -init=zero,arrays", "-fno-automatic -finit-local-zero"),
        ("-extend-source -align nocommons", "-ffixed-line-length-132 -fno-align-commons"),
        ("-extend_source 80 -d-lines -fpp", "-ffixed-line-length-80 -fd-lines-as-code -cpp"),
        ("-convert BIG_ENDIAN -assume byterecl,bscc", "-fconvert=big-endian -fbackslash"),
        ("-qopenmp -I -save -D A=1 -Wp,-DB,-UA", "-fopenmp -I-save -DB -UA"),
    ],
)
def test_other_spellings(given, meant):
    assert options_from(given.split()) == options_from(meant.split())


@pytest.mark.parametrize(
    "flag",
    [
        "-onetrip",
        "-ffree-form",
        "-fconvert=vaxd",
        "-ffixed-line-length-3",
        "-I",
        "-freal-8-real-16 -freal-4-real-8",
    ],
)
def test_what_cannot_be_honoured_is_refused(flag):
    with pytest.raises(odyssey.UsageError, match=flag.split()[0][-4:]):
        options_from(flag.split())


PLAIN = "SUBROUTINE F(N,X,Y)\nREAL X\nY = X**N\nEND"
MIXED = "SUBROUTINE F(X,Y)\nINTEGER I(4)\nEQUIVALENCE (I(3),T)\nT = X\nY = T*T\nEND"


@pytest.mark.parametrize(
    ("text", "told", "compiled", "named"),
    [
        (PLAIN, "", "-fdefault-integer-8", "-fdefault-integer-8"),
        (PLAIN, "", "-freal-4-real-8", "-freal-4-real"),
        (PLAIN, "-r8", "", "-fdefault-real-8"),
        (PLAIN, "-r8", "-fdefault-real-8", "-fdefault-double-8"),
        (PLAIN, "-r8", "-fdefault-real-8 -fdefault-double-8", ""),
        (PLAIN, "", "-freal-4-real-16 -freal-8-real-16 -std=f2008 -Wall -Werror", ""),
        (MIXED, "", "-freal-8-real-16", "-freal-8"),
    ],
)
def test_other_kinds_do_not_compile(text, told, compiled, named, tmp_path):
    (tmp_path / "f.f").write_text(fixed_form(text))
    code = odyssey.generate(tmp_path / "f.f", "f", "x", "y", mode="tangent", fflags=told)
    command = ["gfortran", "-fsyntax-only", *compiled.split(), code.write(tmp_path)[-1]]
    done = subprocess.run(command, capture_output=True, text=True)
    assert bool(done.returncode) == bool(named), done.stderr
    assert named in done.stderr


def assert_warned(code, text, flags, folder):
    """At just the lines that are marked with a remark `!?`."""
    (folder / "f.F").write_text(text)
    found = odyssey.analyze(folder / "f.F", "f", "x", "y", fflags=flags).diagnostics
    marked = [number for number, line in enumerate(text.split("\n"), 1) if "!?" in line]
    assert sorted(d.position.line for d in found if d.code == code) == marked


@pytest.mark.parametrize(
    "lines", ["C$    Y = 2*Y !?", "*$OMP BARRIER !?", "#ifdef _OPENMP /*!?*/\n#endif", "C$Id: f $"]
)
def test_openmp_is_not_dropped_in_silence(lines, tmp_path):
    assert_warned(
        "openmp", f"      SUBROUTINE F(X,Y)\n      Y = X\n{lines}\n      END\n", "", tmp_path
    )


FIRST_CALLS = """
    SUBROUTINE F(X,Y,MODE,INIT)
    LOGICAL FIRST, INIT
    DIMENSION TABLE(3)
    DATA FIRST /.TRUE./
    IF (.NOT.FIRST .OR. MODE.LT.0) GO TO 10
    OLD = 0
    PI = 3
    SUM = 0
    FIRST = .FALSE.
    10 IF (X.GT.0) Y = PI*X !?
    DO 20 I = 1, MODE
    Y = Y - OLD !?
    OLD = X
    20 SUM = SUM + X !?
    IF (INIT) CALL FILL(TABLE)
    CALL USE(TABLE,Y) !?
    IF (MODE.EQ.1) A = 1
    IF (MODE.EQ.2) A = 2
    IF (MODE.GT.0) B = A
    IF (MODE.GT.0) Y = Y*B
    END
    SUBROUTINE FILL(T)
    DIMENSION T(3)
    T(1) = 1
    END
    SUBROUTINE USE(T,Y)
    DIMENSION T(3)
    Y = Y*T(1)
    END
"""
PADDED = """
    SUBROUTINE F(X,Y)
    COMMON /C/ K, P, L, Q /D/ M, R
    Q = X
    CALL G(Y)
    END
    SUBROUTINE G(Y)
    COMMON /C/ I(4), Q !?
    COMMON /D/ M, R, S
    Y = Q + R
    END
"""


@pytest.mark.parametrize(
    ("code", "text", "flag"),
    [("uninitialised", FIRST_CALLS, "-save"), ("common-padding", PADDED, "-fno-align-commons")],
)
def test_a_warning_until_the_flag_is_given(code, text, flag, tmp_path):
    assert_warned(code, fixed_form(text), "", tmp_path)
    assert_warned(code, fixed_form(text).replace("!?", ""), flag, tmp_path)
