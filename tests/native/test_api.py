"""Loading a routine, calling it and its derivatives, and generating from Python."""

import multiprocessing
import os
import pickle
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import odyssey

COST = """
    DOUBLE PRECISION FUNCTION COST(N,X,W)
    DOUBLE PRECISION X(N),W(2*N),SCALE
    COMMON /C/ SCALE,CALLS
    INTEGER CALLS
    CALLS = CALLS + 1
    COST = 0
    DO 10 I = 1, N
    W(I) = W(I) + X(I)**3
    X(I) = 0
    10 COST = COST + SCALE*W(I)
    IF (COST.LT.0) STOP 'NEGATIVE'
    END
    BLOCK DATA
    DOUBLE PRECISION SCALE
    INTEGER CALLS
    COMMON /C/ SCALE,CALLS
    DATA SCALE,CALLS /2D0,0/
    END
"""
COUNTING = """
    SUBROUTINE F(X,Y)
    COMMON /C/ K
    K = K + 1
    Y = K*X*X
    END
    SUBROUTINE INIT
    COMMON /C/ K
    K = 10
    END
"""


@pytest.fixture
def cost(fortran):
    return odyssey.load(fortran(COST), head="cost", wrt="x", of="cost")


def test_values_and_derivatives(cost):
    x, v = np.array([1.0, 2.0, 3.0]), np.array([1.0, 0.0, -1.0])
    assert cost(x) == cost([1, 2, 3], n=3) == 72
    assert cost(x, scale=1) == cost(x, **{"/c/Scale": 1}) == 36
    value, gradient = cost.value_and_grad(x)
    assert_array_equal(cost.grad(x[::-1]), 6 * x[::-1] ** 2)
    assert value == 72
    assert_array_equal(gradient, 6 * x**2)
    assert cost.jvp(x, v) == (72, gradient @ v)
    assert_array_equal(x, [1, 2, 3])


def test_wrong_calls_raise(cost):
    for error, words, call in [
        (ValueError, "shape", lambda: cost(np.ones(3), n=4)),
        (ValueError, "rank 1", lambda: cost(np.ones((3, 1)))),
        (ValueError, "scalar", lambda: cost(np.ones(3), n=[3, 3])),
        (ValueError, "too large", lambda: cost(np.ones(3), calls=2**40)),
        (ValueError, "derivative of X", lambda: cost.jvp(np.ones(3), 1.0)),
        (TypeError, "X is REAL", lambda: cost(np.ones(3, complex))),
        (TypeError, "N is INTEGER", lambda: cost(np.ones(3), n=3.0)),
        (TypeError, "Did you mean SCALE", lambda: cost(np.ones(3), scael=1)),
        (TypeError, "twice", lambda: cost(np.ones(3), x=np.ones(3))),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_a_stop_raises_and_the_next_call_is_right(cost):
    for call in (cost, cost.grad):
        with pytest.raises(odyssey.FortranError, match="STOP NEGATIVE"):
            call([1.0, 2.0], scale=-1)
        assert_array_equal(cost.grad([1.0, 2.0]), [6, 24])


def test_an_error_of_input_raises_and_the_next_call_is_right(fortran, capfd):
    source = fortran("""
        SUBROUTINE F(X,Y)
        OPEN (3,FILE='data',STATUS='OLD')
        READ (3,*) A
        READ (3,*,END=10) B
        A = A*B
        10 WRITE (*,*) G(X)
        CLOSE (3)
        Y = A*X
        END
        FUNCTION G(X)
        IF (X.LT.0) STOP 3
        G = X
        END
    """)
    f = odyssey.load(source, "f", "x", "y")
    with pytest.raises(odyssey.FortranError, match=r"line 2 .*Cannot open file 'data'"):
        f(1)
    for text, words in [("", "End of file"), ("2\nword\n", "Bad real number")]:
        Path("data").write_text(text)
        with pytest.raises(odyssey.FortranError, match=words):
            f(1)
    Path("data").write_text("2\n")
    with pytest.raises(odyssey.FortranError, match="STOP 3"):
        f(-1)
    assert f(4) == 8
    assert float(capfd.readouterr().out) == 4


def test_arguments_of_every_kind(fortran):
    source = fortran("""
        SUBROUTINE F(M,N,A,Z,NAME,TWICE,B,U,V,TAG)
        REAL*8 A(0:M,-1:N,2),B(M+1,*),V(*)
        COMPLEX*16 Z,U
        CHARACTER NAME*(*),TAG*4
        LOGICAL TWICE
        DO 10 J = -1, N
        DO 10 I = 0, M
        10 B(I+1,J+2) = A(I,J,1)*A(I,J,2)*LEN(NAME)
        U = Z*Z
        IF (TWICE .AND. TAG.EQ.'ab') U = 2*U
        V(3) = 1
        END
    """)
    f = odyssey.load(source, "f", wrt=["a", "z"], of="b,u")
    a, z = np.arange(12.0).reshape(2, 3, 2), 1 + 2j
    others = {"name": "abc", "twice": True, "tag": "ab"}
    for point in (a, np.asfortranarray(a)):
        b, u = f((point, z), **others)
        assert_array_equal(b, 3 * a[..., 0] * a[..., 1])
        assert u == 2 * z * z
    _, (db, du) = f.jvp((a, z), (a, 1j), **others)
    assert_array_equal(db, 2 * b)
    assert du == 4j * z
    da, dz = f.vjp((a, z), **others)[1]((np.ones((2, 3)), 1))
    assert_array_equal(da, 3 * a[..., ::-1])
    assert dz == np.conj(4 * z)
    with pytest.raises(TypeError, match="reads TWICE, TAG"):
        f((a, z), name="abc")
    with pytest.raises(ValueError, match="at most 4"):
        f((a, z), **others | {"tag": "abcde"})
    with pytest.raises(ValueError, match="V has shape"):
        f((a, z), v=[0.0], **others)
    with pytest.raises(ValueError, match="one real number"):
        f.grad((a, z), **others)


def test_common_variables_as_point_and_size(fortran):
    source = fortran("""
        SUBROUTINE F(W,Y)
        COMMON /SIZES/ N
        DIMENSION W(N)
        Y = W(N)*G()
        END
        FUNCTION G()
        COMMON RATE(2)
        G = RATE(1)*RATE(2)
        END
    """)
    f = odyssey.load(source, "f", wrt="rate", of="y")
    assert_array_equal(f.grad([2, 3], w=[0, 10]), [30, 20])
    assert_array_equal(f.grad([2, 3], w=[0, 0, 1]), [3, 2])


def test_common_lasts_across_modes_and_is_not_shared_between_models(fortran):
    source = fortran(COUNTING)
    f, g = (odyssey.load(source, "f", "x", "y", setup="init") for _ in range(2))
    assert (f(1), f.grad(1), f.jvp(1, 1), f(1)) == (11, 24, (13, 26), 14)
    assert g(1) == 11
    value, pullback = g.vjp(1)
    assert (value, g(1), pullback(1), g.grad(5), pullback(2), g(1)) == (12, 13, 24, 140, 48, 15)


def test_a_pullback_matches_its_value_whatever_the_saved_state(fortran):
    f = odyssey.load(fortran(COUNTING.replace("COMMON /C/ K", "DATA K /0/")), "f", "x", "y")
    with pytest.warns(odyssey.SourceWarning, match="saved-state"):
        f.grad(1)
    assert [diagnostic.code for diagnostic in f.diagnostics] == ["saved-state"]
    for _ in range(3):
        value, pullback = f.vjp(1)
        assert pullback(1) == 2 * value


def test_an_ensemble_builds_in_several_processes_at_once(fortran):
    f = odyssey.load(fortran(COST.replace("**3", "**2")), "cost", "x", "cost")
    points = np.arange(12.0).reshape(6, 2)
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        assert_array_equal(pool.map(f.grad, points), 4 * points)


def test_copies_share_nothing_and_do_not_pile_up(fortran):
    pickled = pickle.dumps(odyssey.load(fortran(COUNTING), "f", "x", "y"))
    first, second = pickle.loads(pickled), pickle.loads(pickled)
    assert (first(1), first(1), second(1)) == (1, 2, 1)
    assert [pickle.loads(pickled)(1) for _ in range(3)] == [1, 2, 3]


def test_many_calls_leak_nothing(cost):
    def peak_after(calls):
        for _ in range(calls):
            cost.value_and_grad(x)
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    x = np.ones(100)
    before = peak_after(100), sys.getallocatedblocks()
    assert peak_after(20_000) - before[0] < 1000
    assert sys.getallocatedblocks() - before[1] < 100


def test_a_warm_load_parses_and_compiles_nothing_until_an_included_file_changes(fortran):
    fortran("SUBROUTINE F(X,Y)\nINCLUDE 'a.inc'\nY = C*X\nEND", "src/f.f")
    fortran("PARAMETER (C=2)", "src/a.inc")
    f = odyssey.load("src", "f", "x", "y")
    assert f.grad(1) == 2
    script = """if True:
        import subprocess, sys, odyssey
        subprocess.Popen = None
        print(odyssey.load("src", "f", "x", "y").grad(1), {"fparser", "networkx"} & {*sys.modules})
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2.0 set()\n"
    fortran("INCLUDE 'b.inc'", "src/a.inc")
    for c in (3, 4):
        fortran(f"PARAMETER (C={c})", "src/b.inc")
        assert odyssey.load("src", "f", "x", "y")(1) == c
    with pytest.raises(ValueError, match="sources have changed"):
        f.jvp(1, 1)


def test_generation_and_analysis_need_no_compiler(fortran, monkeypatch):
    monkeypatch.setenv("FC", os.devnull)
    source = fortran(COUNTING)
    generated = odyssey.generate(source, "f", "x", "y", mode="cotangent", name="adj")
    assert "SUBROUTINE ADJ(" in generated.write("out")[-1].read_text()
    assert odyssey.generate(source, "f", mode="tangent", order=3).routine == "FT3"
    with pytest.raises(odyssey.UsageError, match="lots, is not a size"):
        odyssey.generate(source, "f", mode="cotangent", memory="lots")
    assert odyssey.analyze(source, "f", "x", "y").routines["F"].active == ("X", "Y")
    with pytest.raises(odyssey.SourceError) as caught:
        odyssey.generate(fortran("SUBROUTINE F(X,Y)\nY = (X\nEND"), "f", mode="tangent")
    assert caught.value.diagnostic.position.line == 2
    with pytest.raises(odyssey.UsageError, match="Did you mean F"):
        odyssey.analyze(source, "ff")


def test_flags_that_change_types_are_followed(fortran, monkeypatch):
    monkeypatch.setenv("FFLAGS", "-fdefault-real-8 -fdefault-integer-8")
    f = odyssey.load(fortran(COUNTING), "f", "x", "y")
    assert_allclose(f.grad(0.1, k=2), 0.6, rtol=1e-15)


LONG_RUN = """
    SUBROUTINE F(N,X,Y)
    DOUBLE PRECISION X,Y,U(1000)
    DO 10 I = 1, 1000
    10 U(I) = X
    DO 20 K = 1, N
    DO 20 I = 1, 1000
    20 U(I) = U(I) - 1D-4*U(I)*U(1001-I)
    Y = U(1)
    END
"""


@pytest.mark.parametrize("bound", ["memory='2M'", "checkpoints='f:20=30'"])
def test_a_long_run_keeps_to_its_memory_and_so_does_its_pullback(fortran, bound):
    script = f"""if True:
        import resource, odyssey
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        f = odyssey.load({fortran(LONG_RUN)!r}, "f", "x", "y", {bound})
        f.grad(1, n=2), f.vjp(1, n=2)
        before, gradient, pulled = peak(), f.grad(1, n=20_000), f.vjp(1, n=20_000)[1](1)
        print(peak() - before, gradient, pulled)
    """
    printed = subprocess.check_output([sys.executable, "-c", script])
    kilobytes, gradient, pulled = map(float, printed.split())
    assert kilobytes < 10_000  # the whole tape takes 160 MB or more
    assert_allclose(gradient, pulled, rtol=1e-12)


def test_writing_spares_what_is_not_generated_or_not_changed(fortran):
    generated = odyssey.generate(fortran(COUNTING), "f", mode="tangent")
    path = generated.write("out")[-1]
    written = path.stat().st_mtime_ns
    assert generated.write("out")[-1].stat().st_mtime_ns == written
    path.write_text("mine")
    with pytest.raises(odyssey.UsageError, match="not overwritten"):
        generated.write("out")


def test_an_error_is_a_finding_of_the_analysis_and_has_its_advice_when_raised(fortran):
    source = fortran("SUBROUTINE F(X,Y)\nCALL G(X,Y)\nEND")
    analysis = odyssey.analyze(source, "f")
    assert list(analysis.graph["F"]) == ["G"]
    assert "error" in [diagnostic.severity for diagnostic in analysis.diagnostics]
    with pytest.raises(odyssey.SourceError, match="odyssey describe"):
        odyssey.generate(source, "f", mode="tangent")
    with pytest.raises(TypeError, match="NAME=VALUE"):
        odyssey.analyze(source, defines={"N": 5})


def test_a_gradient_is_as_precise_as_its_point(fortran):
    f = odyssey.load(fortran("SUBROUTINE F(X,Y)\nY = X*X\nEND"), "f", "x", "y")
    assert [f.grad(x).dtype for x in (2.0, np.float32(2))] == [np.float64, np.float32]


def test_odd_settings_work_or_are_named(fortran, monkeypatch, tmp_path):
    monkeypatch.setenv("ODYSSEY_CACHE", str(tmp_path / "a, b"))
    assert odyssey.load(fortran(COUNTING), "f", "x", "y", library_dirs=tmp_path / "a, b")(2) == 4
    monkeypatch.setenv("FFLAGS", "-O2 '")
    with pytest.raises(odyssey.UsageError, match="FFLAGS"):
        odyssey.load(fortran(COUNTING), "f", "x", "y")
