"""`load` and `check` with FC=flang."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from harness import assert_close, fixed_form

import odyssey
from odyssey.cli import odyssey as command_line

ENDINGS = """
    SUBROUTINE F(K,X,Y)
    DIMENSION W(3000000)
    CHARACTER*3 WORD
    W(K+1) = X
    WORD = 'abc'
    IF (K.EQ.1) STOP 'BAD'
    IF (K.EQ.2) STOP 7
    IF (K.EQ.3) CALL EXIT(3)
    IF (K.EQ.4) OPEN (4,FILE='absent',STATUS='OLD')
    IF (K.EQ.5) READ (WORD,*) J
    OPEN (3,STATUS='SCRATCH')
    IF (K.EQ.6) READ (3,*) J
    READ (3,*,END=10) J
    10 CLOSE (3)
    IF (K.EQ.7) PRINT *, NEVER()
    IF (K.EQ.8) PAUSE 'HERE'
    PRINT '(A)', 'done'
    Y = W(K+1)*X
    END
    FUNCTION NEVER()
    STOP
    END
    SUBROUTINE UNREACHED
    CALL GONE
    END
"""
INLINED_TWICE = """
    SUBROUTINE F(N,X,Y)
    DIMENSION X(N),Y(N),U(8),V(8),W(8)
    CALL AXPY(N,X,X,X,U)
    CALL AXPY(N,U,X,X,V)
    CALL AXPY(4,V,U,X,W)
    CALL AXPY(N,W,X,V,Y)
    END
    SUBROUTINE AXPY(N,A,B,C,D)
    DIMENSION A(N),B(N),C(N),D(N)
    DO 10 I = 1, N
    10 D(I) = A(I) + B(I)*C(I)
    END
"""


@pytest.fixture(autouse=True)
def with_flang(flang, tmp_path, monkeypatch):
    monkeypatch.setenv("FC", flang)
    monkeypatch.chdir(tmp_path)


def check(source, status, *options):
    Path("f.f").write_text(fixed_form(source))
    arguments = f"check f.f --head f --wrt x --of y --format json {' '.join(options)}"
    result = CliRunner().invoke(command_line, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def test_a_model_outlives_each_way_to_end_a_program(capfd):
    Path("f.f").write_text(fixed_form(ENDINGS))
    f = odyssey.load("f.f", "f", "x", "y")
    endings = ["STOP BAD", "STOP 7", r"EXIT\(3\)", "No such file", "Run-time", "End of", "STOP$"]
    for k, words in enumerate([*endings, "PAUSE HERE"], 1):
        with pytest.raises(odyssey.FortranError, match=words):
            f.grad(2.0, k=k)
        assert f.grad(2.0, k=0) == 4
        assert "done" in capfd.readouterr().out


def test_a_routine_that_is_inlined_twice_has_the_right_gradient():
    Path("f.f").write_text(fixed_form(INLINED_TWICE))
    x = np.array([0.5, 1, 1.5, 2])
    _, pull = odyssey.load("f.f", "f", "x", "y").vjp(x, n=4)
    assert_close(pull(np.ones(4)), 1 + 8 * x + 9 * x**2)  # of x + 4 x**2 + 3 x**3


def test_check_says_that_it_has_no_quadruple_precision():
    report = check("SUBROUTINE F(X,Y)\nY = SIN(X)*(EXP(LOG(X)) - X)\nEND", 0)
    assert "flang has no flag" in report["notes"][-1]


def test_check_places_a_failure():
    cause = check("SUBROUTINE F(X,Y)\nY = ABS(X-1)\nEND", 1, "--set x=1")["cause"]
    assert (cause["code"], cause["line"]) == ("kink", 3)


def test_a_missing_routine_that_is_reached_is_named():
    cause = check("SUBROUTINE F(X,Y)\nCALL GONE\nY = X\nEND", 1)["cause"]
    assert (cause["code"], "GONE" in cause["message"]) == ("link-error", True)
