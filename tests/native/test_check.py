"""`odyssey check` passes what is right, and fails and places what is not."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from harness import gfortran

from odyssey import cache, jobs
from odyssey.check import causes
from odyssey.check import run as checking
from odyssey.cli import odyssey
from odyssey.derive.reverse import sweeps
from odyssey.ir import DOUBLE, Const
from odyssey.ir.build import function
from odyssey.rules import partials

SAMPLES = Path(__file__).parents[2] / "fortran_samples"

# The callee's line 12 is first reached in its second call.
NESTED = """
    SUBROUTINE F(X,Y)
    DOUBLE PRECISION X(2),Y
    Y = X(1)*X(2)
    DO 10 K = 1, 3
    10 CALL STEP(K,X(2),Y)
    END
    SUBROUTINE STEP(K,P,U)
    DOUBLE PRECISION P,U
    IF (K.EQ.1) THEN
    U = U*P
    ELSE
    U = U*SIN(P+U)
    END IF
    END
"""


def run(arguments, status):
    result = CliRunner().invoke(odyssey, f"check {arguments}", catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def check(options="", status=0, source="f.f --head f --wrt x --of y"):
    report = json.loads(run(f"{source} --format json {options}", status).stdout)
    assert report["passed"] == (status == 0)
    return report


def cause(options=""):
    found = check(options, 1)["cause"]
    return found["code"], found["line"], found["message"]


def digits(report):
    return {test["name"]: test["digits"] for test in report["tests"]}


def scalar(*statements):
    return "\n".join(["SUBROUTINE F(X,Y)", "IMPLICIT REAL*8 (A-H,O-Z)", *statements, "END"])


@pytest.mark.parametrize(
    ("sample", "n", "m", "least"),
    [("basics/calls", 3, 3, 14), ("language/single", 3, 2, 6), ("hazards/spill", 6, 2, 14)],
)
def test_a_sample_passes(sample, n, m, least):
    source = f"{SAMPLES / sample}.f --head {Path(sample).name} --wrt x --of y"
    report = check(f"--set n={n} --set m={m}", source=source)
    assert list(digits(report)) == ["values", "tangent", "dot product", "second call"]
    assert min(digits(report).values()) >= least
    assert report["taylor_order"] == pytest.approx(2, abs=0.01)


def test_the_table_and_the_plot(fortran):
    pytest.importorskip("matplotlib")
    fortran(NESTED)
    lines = run("f.f --head f --plot steps.svg", 0).stdout.splitlines()
    assert lines[0] == "F: derivatives of X, Y with respect to X, Y, in double precision"
    assert any(line.split()[:1] == ["tangent"] and "quadruple" in line for line in lines)
    assert lines[-1] == "Passed."
    assert "quadruple precision" in Path("steps.svg").read_text()


@pytest.fixture
def uncached(monkeypatch):
    """For a test that puts a fault into Odyssey, which no key of the cache would show."""
    forgetful = SimpleNamespace(key=cache.key, fetch=lambda _: None, store=lambda *_: None)
    monkeypatch.setattr(jobs, "cache", forgetful)


@pytest.mark.parametrize("factor", [-1.0, 1 + 2**-27])
def test_a_wrong_rule_is_placed(fortran, uncached, monkeypatch, factor):
    def wrong(x, value):
        return partials.Partial((Const(factor, DOUBLE), function("COS", x)))

    monkeypatch.setitem(partials._UNARY, "SIN", wrong)
    fortran(NESTED)
    report = check(status=1)
    assert [test["name"] for test in report["tests"] if not test["passed"]] == ["tangent"]
    assert report["taylor_order"] < 1.5
    found = report["cause"]
    assert (found["code"], found["line"], found["chain"]) == ("wrong-tangent", 12, ["F", "STEP"])
    assert "call 2 of STEP, made at f.f:5" in found["message"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda parts: parts[:-1],
        lambda parts: [replace(part, terms=part.terms[-1:]) for part in parts],
    ],
    ids=["no reset", "no sum"],
)
def test_a_wrong_transpose_is_placed(fortran, uncached, monkeypatch, spoil):
    right = sweeps.transposed

    def wrong(linear, may_overlap):
        parts = right(linear, may_overlap)
        return spoil(parts) if str(linear.position) == "f.f:12" else parts

    monkeypatch.setattr(sweeps, "transposed", wrong)
    fortran(NESTED)
    code, line, message = cause()
    assert (code, line) == ("wrong-cotangent", 12)
    assert "of STEP" in message


def many(*statements):
    loop = "DO 10 I = 1, 999\n10 Y(I) = 1D13*X(1) + 1D9*X(I)*MIN(ABS(I-7),1)"
    return scalar("DIMENSION X(999),Y(999)", loop, *statements)


@pytest.fixture
def unplaced(monkeypatch):
    """Spares the build in which a failure's statement is sought."""
    monkeypatch.setattr(checking, "locate_cause", lambda *_: None)


def failed(report):
    return {test["name"]: test["detail"] for test in report["tests"] if not test["passed"]}


@pytest.mark.parametrize("small", ["Y(7) = 1D-9*EXP(X(9))", "Y(9) = Y(9) + EXP(X(7))"])
def test_a_wrong_element_fails_beside_larger_ones(fortran, uncached, unplaced, monkeypatch, small):
    monkeypatch.setitem(partials._UNARY, "EXP", lambda x, value: partials.Partial())
    fortran(many(small))
    assert failed(check(status=1))["tangent"].startswith(f"element {small[2]} of Y with respect")


def test_a_wrong_transpose_fails_beside_larger_ones(fortran, uncached, unplaced, monkeypatch):
    right = sweeps.transposed

    def wrong(linear, may_overlap):
        parts = right(linear, may_overlap)
        return parts[-1:] if linear.position.line == 6 else parts

    monkeypatch.setattr(sweeps, "transposed", wrong)
    fortran(many("Y(7) = 1D-9*EXP(X(9))"))
    assert failed(check(status=1))["dot product"].startswith("element 7 of Y")


def test_a_slope_that_goes_through_an_integer_fails(fortran, unplaced):
    fortran(many("Y(7) = X(7) + NINT(1D5*X(7))/1D5"))
    assert cause()[0] in ("missed-slope", "lost-derivative")


@pytest.mark.slow
def test_zeros_kinks_and_ripples_are_no_alarm(fortran):
    cases = [
        "Y(I,1) = X(I)/X(1)*X(1) - X(I) + SIN(X(I))**2 + COS(X(I))**2 - 1",
        "Y(I,2) = ABS(X(I)-1) + INT(X(I)) + 1D-9*SIN(1D6*X(I))",
        "Y(I,3) = EXP(-I*X(1))",
        "10 Z = Z + SIN(X(I))*(EXP(LOG(X(I))) - X(I))",
    ]
    head = "SUBROUTINE F(X,Y,Z)\nIMPLICIT REAL*8 (A-H,O-Z)\nDIMENSION X(500),Y(500,3)\nZ = 0"
    fortran("\n".join([head, "DO 10 I = 1, 500", *cases, "END"]))
    check(source="f.f --head f --wrt x --of y,z")


def test_the_verdict_comes_first_and_the_search_has_a_deadline(fortran, monkeypatch):
    def endless(*_):
        subprocess.run(["sleep", "100"], check=True)

    monkeypatch.setattr(causes, "Trace", endless)
    monkeypatch.setattr(checking, "LEAST_SEARCH", 0)
    fortran(scalar("Y = LOG(-X)"))
    *_, verdict, after = run("f.f --head f --wrt x --of y --timeout 1", 1).stdout.splitlines()
    assert (verdict, "given up" in after) == ("Failed.", True)


def test_a_checkpointed_cotangent_is_checked(fortran):
    fortran(NESTED)
    assert digits(check("--checkpoint f:10=2 --memory 1M"))["dot product"] >= 14
    assert "99" in run("f.f --head f --checkpoint f:99=2", 2).output


@pytest.mark.slow
def test_a_fault_late_in_a_long_run_is_placed(fortran, uncached, monkeypatch):
    monkeypatch.setitem(partials._UNARY, "EXP", lambda x, value: partials.Partial())
    fortran(scalar("S = 0", "DO 10 I = 1, 300000", "10 S = S + X/300000", "Y = EXP(S)"))
    assert cause()[:2] == ("wrong-tangent", 6)


@pytest.mark.parametrize("kink", ["T = ABS(T)", "IF (T.LT.0) T = 0"])
@pytest.mark.slow
def test_a_kink_is_not_a_wrong_derivative(fortran, kink):
    fortran(scalar("T = X - 1", kink, "Y = T + X*X"))
    assert cause("--set x=1")[:2] == ("kink", 4)
    check("--set x=1.0001")


@pytest.mark.parametrize("tolerance", ["1D-14", "1D-6"])
@pytest.mark.slow
def test_a_solver_that_starts_at_its_answer_fails(fortran, tolerance):
    test = f"10 IF (ABS(Y*Y-X).LT.{tolerance}) RETURN"
    fortran(scalar("Y = 2", test, "Y = (Y + X/Y)/2", "GO TO 10"))
    assert cause("--set x=4")[:2] == ("skipped-steps", 4)
    check("--set x=9")


def test_a_solver_that_starts_from_its_last_answer_fails(fortran):
    solve = ["10 Y = U", "IF (ABS(U*U-X).LT.1D-14) RETURN", "U = (U + X/U)/2", "GO TO 10"]
    fortran(scalar("SAVE U", "DATA U /3D0/", *solve))
    assert cause()[0] == "second-call"


def test_bisection_fails(fortran):
    halve = ["10 C = (A+B)/2", "IF (C*C.GT.X) B = C", "IF (B.NE.C) A = C"]
    fortran(scalar("A = 0", "B = 2", *halve, "IF (B-A.GT.1D-8) GO TO 10", "Y = C + X"))
    assert cause()[:2] == ("branch-dependence", 6)


def test_chaos_is_not_a_wrong_derivative(fortran):
    fortran(scalar("Y = X/2", "DO 10 I = 1, 200", "10 Y = 3.9*Y*(1-Y)"))
    assert cause()[0] == "unsettled"


def test_a_check_of_nothing_is_pointed_out(fortran):
    loop = "DO 10 I = 1, NSTEP\n10 Y = Y*X(N)"
    fortran(f"SUBROUTINE F(N,X,Y)\nDIMENSION X(N)\nCOMMON NSTEP\n{loop}\nEND")
    assert "NSTEP" in check("--set n=1")["notes"][0]
    assert check("--set n=1 --set nstep=2")["notes"] == []
    assert "no elements" in run("f.f --head f --wrt x --set n=0", 2).stderr
    assert "of its own" in run("f.f --head f --set n=1,nstep=2", 2).stderr


def test_the_first_nan_is_placed(fortran):
    fortran(scalar("A = X - 2", "B = LOG(A)", "Y = B*X"))
    assert cause()[:2] == ("nan", 4)


def test_rounding_is_told_from_a_fault(fortran):
    fortran(scalar("A = EXP(1D-9*X)", "B = EXP(-1D-9*X)", "Y = A*X - B*X"))
    report = check()
    assert 6 <= report["digits_lost"]["tangent"] <= 10
    assert "rounding" in report["tests"][1]["detail"]


def test_a_linear_function_has_no_taylor_order(fortran):
    fortran(scalar("Y = X/3"))
    assert check()["taylor_order"] is None


def test_a_conserved_quantity_passes(fortran):
    fortran(scalar("A = EXP(X)/3", "Y = LOG(3*A)/X + SIN(A)**2 + COS(A)**2"))
    check()


def test_code_that_reads_its_own_bits_gets_a_sweep(fortran):
    bits = ["INTEGER K(2)", "EQUIVALENCE (C,K)", "C = 1", "IF (K(1)+K(2).EQ.0) STOP 778"]
    fortran(scalar(*bits, "Y = SIN(X)"))
    report = check()
    assert list(report["sweeps"]) == ["double"]
    assert "STOP 778" in report["notes"][0]
    assert digits(report)["tangent"] >= 9


@pytest.mark.parametrize(
    ("statements", "code", "line", "words"),
    [
        (["IF (X.GT.0) STOP 'TOO BIG'"], "stop", 3, "STOP TOO BIG"),
        (["10 IF (X.GT.0) GO TO 10"], "hang", None, "0.5 s"),
        (["INTEGER A(2)", "K = 2000000000", "A(K) = 1"], "crash", None, "did not return"),
        (["OPEN (3,FILE='absent',STATUS='OLD')"], "run-time-error", 3, "absent"),
        (["CALL GONE"], "link-error", None, "GONE"),
    ],
)
def test_a_run_that_does_not_return_is_reported(fortran, statements, code, line, words):
    fortran(scalar(*statements, "Y = X*X"))
    found = cause("--timeout 0.5" if code == "hang" else "")
    assert found[:2] == (code, line)
    assert words in found[2]


def test_common_and_files_are_the_same_at_each_run(fortran):
    fortran("""
        SUBROUTINE F(Y)
        IMPLICIT REAL*8 (A-H,O-Z)
        COMMON /C/ X,S,N
        IF (N.NE.7 .OR. X.LT.99) STOP
        OPEN (3,FILE='count',STATUS='OLD')
        READ (3,*) K
        REWIND 3
        WRITE (3,*) K + 1
        CLOSE (3)
        S = S + 1
        Y = SIN(X)*K*S
        END
        SUBROUTINE INIT
        IMPLICIT REAL*8 (A-H,O-Z)
        COMMON /C/ X,S,N
        X = 100
        N = 7
        END
    """)
    Path("count").write_text("2\n")
    assert check("--setup init")["tests"][-1]["detail"] == "the original keeps state"
    assert Path("count").read_text() == "2\n"


def test_inputs_of_every_kind(fortran):
    fortran("""
        SUBROUTINE F(N,A,Z,L,WORD,LIST,X,Y)
        DOUBLE PRECISION A(2,N),X(*),Y
        COMPLEX*16 Z
        LOGICAL L
        CHARACTER*(*) WORD
        INTEGER LIST(2)
        IF (.NOT.L .OR. WORD.NE.'a,b' .OR. NINT(A(2,1)).NE.2) STOP
        Y = A(1,N)*ABS(Z)*X(LIST(1))*X(LIST(2))
        END
    """)
    source = "f.f --head f --wrt x,z,a --of y"
    assert "--set N=" in run(source, 2).stderr
    assert "--set L=VALUE --set WORD=VALUE --set LIST=VALUE" in run(f"{source} --set n=2", 2).stderr
    assert "do not fill" in run(f"{source} --set n=2 --set a=1,2,3", 2).stderr
    assert "INTEGER" in run(f"{source} --set n=2.5", 2).stderr
    assert "Did you mean WORD" in run(f"{source} --set ward=a", 2).stderr
    rest = "--set l=.true. --set word=a,b --set z=1-2j"
    report = check(f"{rest} --set n=2 --set a=1,2d0,3,4 --set list=3,9", source=source)
    assert report["random_inputs"] == ["X"]
    np.savez("point.npz", a=[[1, 3, 5], [2, 4, 6]], list=[1, 2000])
    found = check(f"{rest} --inputs point.npz", 1, source)["cause"]
    assert "--size X=" in found["advice"]
    check(f"{rest} --inputs point.npz --size x=2000", source=source)


def test_the_build_takes_flags_and_libraries_and_ignores_what_is_not_reached(fortran, monkeypatch):
    fortran("SUBROUTINE TALLY(K)\nK = 3\nEND", "tally.f")
    gfortran(".", "-c", "-fPIC", "tally.f")
    subprocess.run(["ar", "rc", "libtally.a", "tally.o"], check=True)
    fortran("PARAMETER (C=2)", "include/c.inc")
    wide = "Y = X**K" + " " * 70 + "*C*FACTOR"
    unreached = "CALL GONE\nEND\nSUBROUTINE OTHER\nCALL GONE\nEND"
    fortran(f"SUBROUTINE F(X,Y)\nINCLUDE 'c.inc'\nCALL TALLY(K)\n{wide}\nEND\n{unreached}", "f.F")
    source = "f.F --head f --wrt x --of y -I include -D FACTOR=0.1 --line-length 132 --real8"
    assert digits(check("-L . -l tally", source=source))["tangent"] >= 15
    monkeypatch.setenv("FFLAGS", "-fno-such-flag")
    assert "no-such-flag" in check(status=1, source=source)["cause"]["advice"]
    monkeypatch.setenv("FC", "no-such-compiler")
    assert "apt-get install gfortran" in run(source, 1).stderr
