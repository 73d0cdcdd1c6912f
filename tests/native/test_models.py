"""The options for solvers and caches: in Python, in `check`, and in the other commands."""

import json
import pickle
from pathlib import Path

import pytest
from click.testing import CliRunner
from harness import build, numbers, run
from numpy.testing import assert_allclose

import odyssey
from odyssey.check.remedies import MOST_TRIES, diagnose
from odyssey.check.results import Results, Verdict
from odyssey.cli import odyssey as command_line
from odyssey.driver import Request

pytestmark = pytest.mark.filterwarnings("ignore::odyssey.SourceWarning")

# Every kind of SAVE variable counts calls, and the head calls itself.
STATEFUL = """
    RECURSIVE SUBROUTINE F(N,X,Y)
    DOUBLE PRECISION X,Y,SUM
    SAVE SUM
    SUM = SUM + X*X
    IF (N.GT.0) CALL F(N-1,X,Y)
    DO 10 K = 1, 5
    10 CALL STEP(X,SUM)
    Y = SUM
    END
    SUBROUTINE STEP(X,S)
    DOUBLE PRECISION X,S,A(2),B(3),T(2,2),W
    CHARACTER*4 WORD
    SAVE
    EQUIVALENCE (A(2),B(1))
    DATA B /1D0,2D0,3D0/, T /4*0.5D0/, WORD /'NEW'/, CALLS /1/
    W = SIN(X)
    IF (WORD.EQ.'NEW') B(3) = B(3)*X
    WORD = 'OLD'
    CALLS = CALLS + 1
    A(1) = A(1) + W
    A(2) = A(2)*X
    T(2,2) = T(2,2)*W
    S = S + SIN(A(1) + B(1)*B(3) + T(2,2))/CALLS
    END
"""
COUNTING = """
    DOUBLE PRECISION FUNCTION F(X)
    DOUBLE PRECISION X
    COMMON /C/ K
    DATA L /1/
    K = K + 10
    L = L + 1
    F = (K + L)*X
    END
    SUBROUTINE START
    COMMON /C/ K
    K = 100
    END
"""
MEMO = """
    SUBROUTINE F(X,Y)
    DOUBLE PRECISION X,Y,LAST,KEPT
    SAVE LAST,KEPT
    IF (X.NE.LAST) KEPT = SIN(X)
    LAST = X
    Y = KEPT
    END
"""
# At X = 4 it starts at its answer.
ROOT = """
    SUBROUTINE F(X,Y)
    DOUBLE PRECISION X,Y,U
    COMMON /C/ START
    U = START
    DO 10 K = 1, 200
    IF (ABS(U*U-X).LT.1D-7) GO TO 20
    U = U - (U*U-X)/5
    10 CONTINUE
    20 Y = U
    END
    SUBROUTINE GUESS
    COMMON /C/ START
    START = 2
    END
"""
SELECTION = "f.f --head f --wrt x --of y"


def command(line, status=0):
    result = CliRunner().invoke(command_line, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.mark.parametrize(
    ("options", "call"),
    [
        ("tangent", "FTL(1,X,Y,ONE,D)"),
        ("cotangent --checkpoint f:10=2", "FCL(1,X,Y,D,ONE)"),
        ("cotangent --convention tapenade", "F_B(1,X,D,Y,ONE)"),
    ],
)
def test_each_fresh_call_is_like_the_first_of_the_original(fortran, options, call):
    fortran(STATEFUL)
    result = command(f"{options} {SELECTION} --fresh")
    assert "saved-state" not in result.stderr
    main = f"""
        DOUBLE PRECISION X,Y,D,ONE
        READ *, X
        CALL F(1,X,Y)
        PRINT *, Y
        DO 10 K = 1, 2
        D = 0
        ONE = 1
        CALL {call}
        10 PRINT *, Y, D
        END
    """
    files = [name for name in result.stdout.split() if name.endswith(".f")]
    build(".", fortran(main, "main.f"), "f.f", *files)
    (y, *found), (up, *_), (down, *_) = (numbers(run(".", x)) for x in ("0.7", ".70001", ".69999"))
    assert_allclose(found, [y, (up - down) / 2e-5] * 2, rtol=1e-7)


def test_a_fresh_model_starts_each_call_as_the_setup_left_it(fortran):
    f = odyssey.load(fortran(COUNTING), "f", "x", "f", setup="start", fresh=True)
    for _ in range(2):
        assert (f(1), f(1), f.grad(1), f.grad(1), f.vjp(1)[1](1)) == (112,) * 5
    assert f(1, k=0) == 12
    copy = pickle.loads(pickle.dumps(f))
    assert (copy(1), copy(1), f.diagnostics) == (112, 112, ())


def test_reset_starts_again_once(fortran):
    f = odyssey.load(fortran(COUNTING), "f", "x", "f", setup="start")
    for _ in range(3):
        assert (f(1), f(1), f.grad(1), f.grad(1)) == (112, 123, 132, 143)
        value, pullback = f.vjp(1)
        f.reset()
        assert value == pullback(1) == 152
        del pullback


def test_generate_and_analyze_take_the_keywords(fortran):
    def codes(result):
        return [diagnostic.code for diagnostic in result.diagnostics]

    given = fortran(ROOT), "f", "x", "y"
    assert "iterated-derivative" in codes(odyssey.analyze(*given))
    assert not codes(odyssey.analyze(*given, fixed_point="f:10"))
    assert not codes(odyssey.generate(*given, mode="tangent", fixed_point=["f:10"]))
    for keyword in "passive", "linear_solve":
        with pytest.raises(odyssey.UsageError, match="ABSENT"):
            odyssey.generate(*given, mode="tangent", **{keyword: "absent:b:u"})
    with pytest.raises(odyssey.UsageError, match="need a head"):
        odyssey.analyze("f.f", fresh=True)


def test_the_other_commands_take_the_options_or_refuse_them(fortran):
    fortran(ROOT)
    Path("odyssey.toml").write_text(
        'version = 1\nsources = "f.f"\nmodes = "cotangent"\nstrict = true\nfresh = true\n'
        '[[derivative]]\nhead = "f"\nwrt = "x"\nof = "y"\nfixed-point = ["f:10"]\n'
    )
    command("generate")
    for line in "library", "graph", "graph --show cotangent", "tangent --convention tapenade":
        command(f"{line} {SELECTION} --fixed-point f:10 --strict")
    assert "cannot take --fresh" in command(f"library {SELECTION} --fresh", 2).stderr


@pytest.mark.slow
def test_check_names_the_option_for_a_solver(fortran):
    fortran(ROOT)
    line = f"check {SELECTION} --set x=4 --setup guess"
    report = json.loads(command(f"{line} --format json", 1).stdout)
    assert report["remedy"] == "--fixed-point f:10"
    assert (report["reason"]["code"], report["reason"]["line"]) == ("iterated-derivative", 5)
    assert "Quadruple" not in command(f"{line} {report['remedy']}").stdout


def test_check_names_the_option_for_a_cache(fortran):
    fortran(MEMO)
    assert "Remedy: --fresh" in command(f"check {SELECTION}", 1).stdout


def test_check_gives_a_skipped_branch_as_the_reason(fortran):
    fortran("SUBROUTINE F(X,Y)\nREAL*8 X,Y\nY = 1\nIF (X.NE.1) Y = X*X\nEND")
    report = json.loads(command(f"check {SELECTION} --set x=1 --format json", 1).stdout)
    assert (report["reason"]["code"], report["remedy"]) == ("skipped-branch", None)


def test_check_fails_an_option_that_is_not_true(fortran):
    fortran(MEMO)
    assert "[unlike-model]" in command(f"check {SELECTION} --passive f:kept", 1).stderr


def test_an_option_that_does_not_cut_the_error_leaves_the_fault_ours():
    fault = odyssey.Diagnostic("error", "wrong-tangent", "")
    results = Results("F", [], [], tests=[Verdict("tangent", 1e-4, "", fault)])
    warnings = [
        odyssey.Diagnostic("warning", "iterated-derivative", "", remedies=(f"--passive f:h{k}",))
        for k in range(20)
    ]
    passing = Results("F", [], [], tests=[Verdict("tangent", 1e-4)])
    diagnose(results, warnings, Request("f"), lambda _: passing)
    assert (results.cause, results.remedy, len(results.tried)) == (fault, "", MOST_TRIES)
    assert any(options.count("--passive") == 20 for options in results.tried)
