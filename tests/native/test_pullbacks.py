"""A pullback owns its tape, and shares a library with all the others."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import odyssey

# The backward sweep reads arguments, COMMON, SAVE variables and an EQUIVALENCE where they stand,
# and derivatives pass through a file.
STATEFUL = """
    SUBROUTINE F(N,X,W,Y)
    DOUBLE PRECISION X(N),W(N),Y,C(50),RATE,KEPT(50),U(50),V(50),Z
    COMMON /WORK/ C /GIVEN/ RATE
    EQUIVALENCE (U(2),V(1))
    SAVE KEPT
    PRINT '(A)', 'run'
    DO 10 I = 1, N
    W(I) = COS(X(I))
    C(I) = SIN(X(I))
    KEPT(I) = EXP(X(I))
    10 U(I) = X(I)
    OPEN (3,STATUS='SCRATCH',FORM='UNFORMATTED')
    WRITE (3) X(1)*X(N)
    REWIND 3
    READ (3) Z
    CLOSE (3)
    Y = Z*Z
    DO 20 K = 1, 8
    DO 20 I = 1, N - 1
    20 V(I) = V(I) + RATE*SIN(U(I))*W(I)*C(I)*KEPT(I)
    Y = Y + U(N)**2
    END
"""
LONG_RUN = """
    SUBROUTINE F(N,X,Y)
    DOUBLE PRECISION X,Y,U(1000)
    COMMON /C/ KOUNT
    KOUNT = KOUNT + 1
    PRINT '(A)', 'run'
    DO 10 I = 1, 1000
    10 U(I) = X*KOUNT
    DO 20 K = 1, N
    DO 20 I = 1, 1000
    20 U(I) = U(I) - 1D-4*U(I)*U(1001-I)
    Y = U(1)
    END
"""


def slope(function, x, step=1e-6):
    return [(function(x + e) - function(x - e)) / (2 * step) for e in step * np.eye(len(x))]


@pytest.mark.filterwarnings("ignore::odyssey.SourceWarning")
@pytest.mark.parametrize("bound", [{}, {"checkpoints": "f:20=2"}])
def test_pullbacks_are_right_in_any_order(fortran, capfd, bound):
    f = odyssey.load(fortran(STATEFUL), "f", "x", "y", **bound)
    random = np.random.default_rng(0)
    cases = [(random.random(n), rate) for n, rate in [(4, 0.1), (4, 0.2), (9, 0.3), (4, 0.4)]]
    pullbacks = [f.vjp(x, rate=rate)[1] for x, rate in cases]
    found = {k: pullbacks[k](1.0) for k in (2, 0, 3, 1)}
    assert capfd.readouterr().out == "run\n" * 4
    for k, (x, rate) in enumerate(cases):
        assert_allclose(found[k], slope(lambda x, r=rate: f(x, rate=r), x), atol=1e-7)
        assert_allclose(pullbacks[k](2.0), 2 * found[k], rtol=1e-12)


def test_a_spent_tape_is_recorded_again_from_its_own_start(fortran, capfd):
    f = odyssey.load(fortran(LONG_RUN), "f", "x", "y", memory="100K")
    short, long, other = (f.vjp(1.0, n=n)[1] for n in (3, 3000, 2000))
    capfd.readouterr()
    found = [short(1), long(1), other(1), short(1)]
    assert capfd.readouterr().out == ""  # the short one's tape fits, and so stays whole
    assert long(1) == found[1]
    assert capfd.readouterr().out == "run\n"
    assert f(1.0, n=0) == 4
    for k, n in enumerate([3, 3000, 2000]):
        assert_allclose(found[k], slope(lambda x, n=n, k=k: f(x, n=n, kount=k), np.ones(1)), 1e-6)


def test_forks_share_no_scratch_file(fortran):
    f = odyssey.load(fortran(LONG_RUN), "f", "x", "y", memory="20K", fresh=True)
    gradient, pullback = f.grad(1.0, n=500), f.vjp(1.0, n=500)[1]
    if not (child := os.fork()):
        os._exit(int(not np.allclose([pullback(1), f.grad(1.0, n=500)], gradient, rtol=1e-12)))
    others = [f.grad(2.0, n=500) for _ in range(3)]
    assert os.waitpid(child, 0)[1] == 0
    assert len(set(others)) == 1
    assert_allclose(pullback(1), gradient, rtol=1e-12)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="it reads /proc")
def test_dropped_pullbacks_leave_nothing_behind(fortran):
    source = fortran("SUBROUTINE F(X,Y)\nY = X\nDO 10 I = 1, 9\n10 Y = SIN(Y)\nEND")
    script = f"""if True:
        import gc, odyssey
        f = odyssey.load({source!r}, "f", "x", "y")
        def used_after(rounds):
            for _ in range(rounds):
                pullbacks = [f.vjp(1.0)[1] for _ in range(100)]
                pullbacks.append(pullbacks)  # so that the collector frees them, in any order
                del pullbacks
                gc.collect(1)
            pages = int(open("/proc/self/statm").read().split()[0])
            return pages, len(open("/proc/self/maps").readlines())
        print(*used_after(5), *used_after(100))
    """
    printed = subprocess.check_output([sys.executable, "-c", script])
    pages, maps, later_pages, later_maps = map(int, printed.split())
    assert later_pages - pages < 300 and later_maps - maps < 5
