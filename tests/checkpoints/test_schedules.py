"""Steps and memory, counted in the compiled code."""

from math import comb

import pytest
from harness import assert_close, launch

from checkpoints.running import built, runs

STATE = 8 * 500  # bytes
MODEL = """
SUBROUTINE TOP(N,X,Y)
DIMENSION X(3),U(2000),W(2000)
DO 10 I = 1, 500
10 U(I) = X(1) + X(2)/I
{loop}
Y = U(1)*U(500)
END
SUBROUTINE STEP(U,W,P)
DIMENSION U(*),W(*)
CALL TICK
DO 10 I = 1, 500
10 W(I) = U(501-I)
DO 20 I = 1, 500
20 U(I) = U(I) + 1D-4*SIN(P*W(I))
END
"""
CALL = "CALL STEP(U,W,X(3))"
COUNTED = MODEL.format(loop=f"DO 20 K = 3*N, 1, -3\n20 {CALL}")
# Loops that only count, and so become DO loops.
COUNTING = {
    "while": f"K = 0\nDO 20 WHILE (K.LT.N)\nK = K+1\n{CALL}\n20 CONTINUE",
    "go to": f"K = 0\n20 K = K+1\n{CALL}\nIF (K.LT.N) GO TO 20",
}
OPEN = {
    "while": f"T = 0\nDO 20 WHILE (T.LT.N)\nT = T+1\n{CALL}\n20 CONTINUE",
    "go to": f"T = 0\n20 T = T+1\n{CALL}\nIF (T.LT.N) GO TO 20",
    "exit": f"DO 20 K = 1, 99999\n{CALL}\nIF (K.EQ.N) GO TO 30\n20 CONTINUE\nU(1) = 0\n30 CONTINUE",
}


def least_steps(n, s):
    r = next(r for r in range(n + 1) if comb(s + r, s) >= n)
    return n + r * n - comb(s + r, s + 1)


def agree(found, expected):
    for run, plain in zip(found, expected, strict=True):
        assert_close(run.results, plain.results)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = built(tmp_path_factory.mktemp("plain"), COUNTED)
    return lambda *lengths: runs(folder, *lengths)


@pytest.mark.parametrize(
    ("snapshots", "n", "steps"),
    [(1, 9, 45), (3, 10, 25), (5, 100, 416), (10, 1000, 4636), (20, 10000, 47976)],
)
def test_counted_loops_take_the_least_steps(snapshots, n, steps, plain, tmp_path):
    lengths = [n, *range(40)]
    found = runs(built(tmp_path, COUNTED, checkpoints=(f"top:20={snapshots}",)), *lengths)
    assert [run.steps for run in found] == [steps, *(least_steps(k, snapshots) for k in range(40))]
    agree(found, plain(*lengths))
    # Neither W nor the unused part of U is in a snapshot.
    assert found[0].peak - found[2].peak == pytest.approx(snapshots * STATE, rel=0.03)


@pytest.mark.parametrize(
    ("loop", "passes"),
    [*((loop, 1) for loop in OPEN.values()), *((loop, 0) for loop in COUNTING.values())],
    ids=[*OPEN, *(f"counting {kind}" for kind in COUNTING)],
)
def test_other_loops_take_at_most_one_more_pass(loop, passes, plain, tmp_path):
    lengths = [1, 2, 10, 35, 36, 100]
    folder = built(tmp_path, MODEL.format(loop=loop), checkpoints=("top:20=4",))
    found = runs(folder, *lengths)
    assert [run.steps for run in found] == [passes * n + least_steps(n, 4) for n in lengths]
    agree(found, plain(*lengths))


@pytest.mark.parametrize("directive", ["!$ODYSSEY CHECKPOINT 3", "!$AD BINOMIAL-CKP N+1 N/3 1"])
def test_a_comment_marks_the_loop(directive, tmp_path):
    source = MODEL.format(loop=f"{directive}\nDO K = 1, N\n{CALL}\nEND DO")
    assert runs(built(tmp_path, source), 10)[0].steps == 25


def test_a_call_is_run_again_for_its_backward_sweep(plain, tmp_path):
    found = runs(built(tmp_path, COUNTED, checkpoints=("top:step",)), 50)
    assert found[0].steps == 100
    assert found[0].peak < 0.6 * plain(50)[0].peak
    agree(found, plain(50))


@pytest.mark.parametrize(
    "loop",
    [
        f"DO 20 K = 1, N\n20 {CALL}",
        OPEN["while"],
        f"DO 20 J = 1, 2\nDO 20 K = 1, N/2\n20 {CALL}",
        f"DO 20 K = 1, N/2\n20 {CALL}\nDO 30 K = 1, N/2\n30 {CALL}",
    ],
    ids=["counted", "open", "nested", "successive"],
)
def test_a_limit_is_kept_and_costs_nothing_while_the_tape_fits(loop, plain, tmp_path):
    limit, lengths = 500_000, [0, 2, 40, 80, 1000]
    folder = built(tmp_path, MODEL.format(loop=loop), memory=limit)
    found = runs(folder, *lengths, before="ulimit -f 0")
    assert [run.steps for run in found[:3]] == lengths[:3]
    assert all(run.steps <= 4 * n for run, n in zip(found, lengths, strict=True))
    assert max(run.peak for run in found) <= limit
    agree(found, plain(*lengths))


def test_steps_of_growing_size_stay_within_the_limit(plain, tmp_path):
    loop = f"DO 20 J = 1, 15\nDO 20 K = 1, J\n20 {CALL}"
    found = runs(built(tmp_path, MODEL.format(loop=loop), memory=300_000), 0)
    assert found[0].peak < 450_000
    agree(found, plain(120))


def test_large_chunks_come_back_from_the_disk_too(tmp_path):
    source = COUNTED.replace("2000", "40000").replace("500", "40000").replace("501", "40001")
    found = runs(built(tmp_path / "spilling", source, memory=2**21), 40, 30)
    assert found[0].peak > 2**21
    agree(found, runs(built(tmp_path / "plain", source), 40, 30))


def test_what_cannot_fit_is_spilled_and_leaves_no_file(plain, tmp_path):
    folder = built(tmp_path, COUNTED, memory=6 * STATE)
    before = sorted(folder.iterdir())
    found = runs(folder, 2000, 3, 500)
    assert found[0].peak > 30 * STATE
    assert found[0].steps < 3 * 2000
    agree(found, plain(2000, 3, 500))
    assert sorted(folder.iterdir()) == before

    full = launch(folder, "2000\n", "ulimit -f 64; trap '' XFSZ")
    assert full.returncode == 1
    assert "needs at least" in full.stderr and "--memory" in full.stderr
    assert sorted(folder.iterdir()) == before
