"""The limit holds inside steps and outside checkpoints, and a lack of room is reported."""

import re
import signal

import pytest
from harness import launch

from checkpoints.running import built, runs
from checkpoints.test_schedules import agree

SCRIBBLING = "export MALLOC_PERTURB_=165 GLIBC_TUNABLES=glibc.malloc.tcache_count=0"

# The size of the block L is not known, and no size can be passed for an array that a bound
# mentions. So no loop round it is replayed. The inner loop has several slots a trip, and the copy
# of V is read while the tape of all the calls is popped.
UNCHECKPOINTED = """
SUBROUTINE TOP(N,X,Y)
DIMENSION X(3),U(500),V(500),L(2,2)
DO 10 I = 1, 500
V(I) = 1 + 1D-3/I
10 U(I) = X(1) + X(2)/I
L(1,2) = 2
CALL RUN(N,U,V,L(1,2))
Y = U(1)*U(500)*X(3)
END
SUBROUTINE RUN(N,U,V,L)
DIMENSION U(500),V(500),L(2,*),M(L(1,1))
M(1) = 3
DO 30 J = 1, M(1)
DO 10 K = 1, N
10 CALL STEP(U,V,L)
DO 20 I = 1, 500
20 V(I) = 1/V(I)
30 CONTINUE
END
SUBROUTINE STEP(U,V,L)
DIMENSION U(500),V(500),L(*)
L(L(1)) = L(L(1)) + 1
DO 10 I = 2, 500
A = SIN(U(I-1))
B = EXP(-A*U(I))
U(I-1) = U(I-1)*V(I) + 1D-4*TANH(B)
10 U(I) = U(I) + 1D-4*COS(A*B*U(I-1))
END
"""


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return built(tmp_path_factory.mktemp("plain"), UNCHECKPOINTED)


@pytest.mark.parametrize("memory", [1, 50_000])
def test_views_outlast_the_spilling_round_them(memory, plain, tmp_path):
    folder = built(tmp_path, UNCHECKPOINTED, memory=memory)
    assert "V_KEPT" in (folder / "topcl.f").read_text()
    agree(runs(folder, 20, 0, 3, before=SCRIBBLING), runs(plain, 20, 0, 3))


def test_a_tape_that_is_not_checkpointed_keeps_to_the_limit(plain, tmp_path):
    folder, small = built(tmp_path, UNCHECKPOINTED, memory=2**20), "ulimit -s 1024; ulimit -d 6000"
    found = runs(folder, 400, before=small)
    assert found[0].peak > 12 * 2**20
    agree(found, runs(plain, 400))
    assert "the tape needs" in launch(plain, "400\n", small).stderr


def test_the_tape_of_one_step_keeps_to_the_limit(plain, tmp_path):
    source = UNCHECKPOINTED.replace("L(2,*),M(L(1,1))", "L(2),M(2)")
    source = source.replace("DO 10 K = 1, N\n10 CALL STEP(U,V,L)", "CALL STEPS(N,U,V,L)")
    source += "SUBROUTINE STEPS(N,U,V,L)\nDIMENSION U(500),V(500),L(2,*),M(L(1,1))\n"
    source += "M(1) = N\nDO 10 K = 1, M(1)\n10 CALL STEP(U,V,L)\nEND"
    folder = built(tmp_path, source, memory=2**20, checkpoints=("run:30=2",))
    found = runs(folder, 800, before="ulimit -s 1024; ulimit -d 6000")
    assert found[0].peak > 8 * 2**20
    agree(found, runs(plain, 800))


LOGGING = """
SUBROUTINE TOP(N,X,Y)
DIMENSION X(3),R(1000)
Y = X(1)
DO 10 K = 1, ABS(N)
CALL RANDOM_NUMBER(R)
10 Y = SIN(Y*R(K))
IF (N.LT.0) STOP 3
END
"""


@pytest.mark.parametrize(
    ("n", "before", "status", "message"),
    [
        (-50, "", 3, "STOP 3"),
        (50, "ulimit -f 64", -signal.SIGXFSZ, ""),
        (50, "ulimit -f 64; trap '' XFSZ", 1, r"input failed, and needs at least \d{5,} .*TMPDIR"),
    ],
    ids=["stopped", "killed", "full"],
)
def test_a_run_that_ends_early_leaves_no_file(n, before, status, message, tmp_path):
    folder = built(tmp_path, LOGGING, memory=0 if status == 1 else 1, checkpoints=("top:10=9",))
    files = sorted(folder.iterdir())
    done = launch(folder, f"{n}\n", f"ulimit -c 0; {before}")
    assert done.returncode == status and re.search(message, done.stderr), done.stderr
    assert sorted(folder.iterdir()) == files


@pytest.mark.slow
def test_a_replay_without_room_for_its_arrays_says_so(tmp_path):
    source = """
    SUBROUTINE TOP(N,X,Y)
    DIMENSION X(3),W(4000000)
    Y = X(1)
    CALL RUN(N,W,Y)
    END
    SUBROUTINE RUN(N,W,Y)
    DIMENSION W(N)
    DO 10 K = 1, 3
    W(N) = Y*Y
    10 Y = SIN(W(N))
    END
    """
    folder = built(tmp_path, source, checkpoints=("run:10=2",))
    done = launch(folder, "4000000\n", "ulimit -d 110000")
    assert done.returncode == 1
    assert re.search("replay .* needs 32000000 more bytes", done.stderr), done.stderr
