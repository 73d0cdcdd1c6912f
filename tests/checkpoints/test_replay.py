"""Replay is unseen, and what cannot be replayed is refused."""

import json
import subprocess
import sys

import pytest
from harness import assert_close, fixed_form, program_of
from internals import Request, generate

from checkpoints.running import built, derived, runs
from odyssey.diagnostics import SourceError, UsageError

TALKING = """
SUBROUTINE TOP(N,X,Y)
DIMENSION X(3),F(4),G(4),P(2)
CHARACTER*8 TEXT, WORDS(2)
COMMON /C/ Q, CALLS
NAMELIST /GROUP/ R
OPEN (11, FILE='input.txt')
CALL SRAND(7)
A = X(1)
P(1) = X(2)
P(2) = X(3)
Q = X(2)**2
R = 0
CALLS = 0
WORDS(1) = '1'
WORDS(2) = '2'
DO 5 J = 1, 4
5 G(J) = J
DO 20 K = 1, N
READ (11,*,END=30) M, (F(J), J=1,M)
READ (11,*,IOSTAT=IOS) (J, G(J), L=1,2)
READ (11,GROUP)
WRITE (*,*) K, (F(I), I=1,M)
TEXT = WORDS(1)
READ (TEXT,*) I2
WORDS(1) = WORDS(2)
WRITE (WORDS(2),'(I8)') I2 + K
DO 10 L = 1, 3
CALL NOISE(B)
10 A = SIN(A*P(1) + B + Q*F(M) + P(2)*G(2)*I + R + I2 + IOS)
20 CONTINUE
30 P(1) = 0
Q = 0
Y = A*RAND()
READ (11,*,IOSTAT=IOS) M
CLOSE (11)
PRINT *, K, M, IOS, CALLS, WORDS
END
SUBROUTINE NOISE(B)
COMMON /C/ Q, CALLS
CALLS = CALLS + 1
B = RAND() + CALLS
IF (MOD(CALLS,7D0).EQ.0) PRINT *, 'NOISE', B
END
"""


def test_input_output_and_random_numbers_happen_once(tmp_path):
    lines = (f"{k % 3 + 1} .{k} .5 .25\n2 .{k}1 3 .7\n&GROUP R=.{k}3 /\n" for k in range(12))
    text, found = "".join(lines), []
    choices = [{}, {"checkpoints": ("top:20=2", "top:10=1", "top:noise")}, {"memory": 900}]
    for number, options in enumerate(choices):
        folder = built(tmp_path / str(number), TALKING, **options)
        (folder / "input.txt").write_text(text)
        found.append(runs(folder, 9, 20))
    for other in found[1:]:
        for run, plain in zip(other, found[0], strict=True):
            assert run.printed == plain.printed
            assert_close(run.results, plain.results)


def test_a_loop_in_a_recursive_routine_with_changed_bounds(tmp_path):
    source = """
    SUBROUTINE TOP(N,X,Y)
    DIMENSION X(3),U(3,2)
    DO 10 I = 1, 3
    U(I,1) = X(I)
    10 U(I,2) = X(I)**2
    L = 3
    CALL DEEP(N,L,U,X)
    Y = U(1,1)*U(2,2)
    END
    RECURSIVE SUBROUTINE DEEP(N,L,U,X)
    DIMENSION U(L,2),X(*)
    L = L - 1
    DO 10 K = 1, N
    U(1,1) = SIN(U(1,1) + U(L,2)*X(3))
    U(2,2) = U(2,2)*COS(U(1,1))
    M = 3
    IF (K.EQ.2) CALL DEEP(N-1,M,U,X)
    10 CONTINUE
    END
    """
    (plain,) = runs(built(tmp_path / "plain", source), 5)
    (found,) = runs(built(tmp_path / "kept", source, checkpoints=("deep:10=2",)), 5)
    assert_close(found.results, plain.results)


def test_a_number_of_snapshots_that_is_an_argument_reaches_a_nested_loop(tmp_path):
    inner = "!$ODYSSEY CHECKPOINT N-2", "DO 5 J = 1, 4", "5 Y = SIN(Y*X(2))"
    source = looping("DO 10 K = 1, 3", *inner, "10 CONTINUE")
    (plain,) = runs(built(tmp_path / "plain", source), 5)
    (found,) = runs(built(tmp_path / "kept", source, checkpoints=("top:10=2",)), 5)
    assert_close(found.results, plain.results)


@pytest.mark.parametrize("options", [{"checkpoints": ("run:20=2",)}, {"memory": 100}])
def test_sizes_come_from_the_owners_of_arrays(options, tmp_path):
    source = """
    SUBROUTINE TOP(N,X,Y)
    DIMENSION X(3),U(3,2),W(12),V(2)
    DO 10 I = 1, 3
    10 U(I,1) = X(I)
    W(1) = 1
    CALL MIDDLE(N,U,W(2),V)
    Y = U(1,1)*U(3,2)*W(1)
    END
    SUBROUTINE MIDDLE(N,U,W,V)
    DIMENSION U(3,*),W(*)
    CALL RUN(N,U,W(4),V)
    END
    SUBROUTINE RUN(N,U,W,V)
    DIMENSION U(3,*),W(*)
    L = 1
    DO 20 K = 1, N
    DO 10 I = 1, 3
    W(I*L) = U(I,L)
    10 U(I,3-L) = SIN(W(I*L)*W(L))+1
    CALL MIX(K,V,U(1,3-L))
    20 L = 3 - L
    END
    SUBROUTINE MIX(K,V,S)
    DIMENSION V(*)
    IF (K.EQ.1) V(2) = S
    V(2) = SIN(V(2)*S)
    S = S + V(2)
    END
    """
    assert not derived(tmp_path, source, **options).diagnostics
    (plain,) = runs(built(tmp_path / "plain", source), 5)
    (found,) = runs(built(tmp_path / "kept", source, **options), 5)
    assert_close(found.results, plain.results)


def looping(*lines):
    return "\n".join(["SUBROUTINE TOP(N,X,Y)", "DIMENSION X(*)", "Y = X(1)", *lines, "END"])


@pytest.mark.parametrize("options", [{"checkpoints": ("top:10=2",)}, {"memory": 10**6}])
def test_a_routine_without_source_cannot_be_replayed(options, tmp_path):
    source = looping("DO 10 K = 1, N", "CALL PLOT(N)", "10 Y = SIN(Y)")
    with pytest.raises(SourceError, match=r"top.f:5: .*cannot be replayed.*PLOT.*top.f:6"):
        derived(tmp_path, source, **options)


def test_an_array_of_unknown_size_is_an_error_if_asked_for_and_else_a_warning(tmp_path):
    source = """
    SUBROUTINE TOP(N,X,Y,L)
    DIMENSION L(*)
    Y = X
    DO 10 K = 1, N
    L(L(1)) = K
    10 Y = SIN(Y*L(2))
    END
    """
    with pytest.raises(SourceError, match="checkpointing needs a copy of L"):
        derived(tmp_path, source, checkpoints=("top:10=2",))
    assert [d.code for d in derived(tmp_path, source, memory=1000).diagnostics] == ["unknown-size"]
    assert not derived(tmp_path, source, memory=1000, sizes=("l=n",)).diagnostics


@pytest.mark.parametrize("option", ["top", "top:10", "top:10=0", "tip:10=2", "top:11=2", "top:f"])
def test_wrong_options(option, tmp_path):
    with pytest.raises(UsageError, match=f"--checkpoint {option}:"):
        derived(tmp_path, looping("DO 10 K = 1, N", "10 Y = SIN(Y)"), checkpoints=(option,))


@pytest.mark.parametrize(
    ("count", "statement"), [("2", "Y = Y*Y"), ("", "DO 10 K=1,N"), ("0", "DO 10 K=1,N")]
)
def test_wrong_comments(count, statement, tmp_path):
    source = looping(f"!$ODYSSEY CHECKPOINT {count}", statement, "10 Y = SIN(Y)")
    with pytest.raises(SourceError) as raised:
        derived(tmp_path, source)
    assert raised.value.diagnostic.code == "bad-directive"


def in_snapshot(source, folder, option):
    (folder / "top.f").write_text(fixed_form(source))
    options = ["--head=top", "--wrt=x", "--of=y", "--without=inline", "--format=json", option]
    command = [sys.executable, "-m", "odyssey", "cost", folder, *options]
    report = json.loads(subprocess.check_output(command))
    kept = (kept for row in report["tape"] for kept in row["kept"])
    return {item["what"] for item in kept if "snapshot" in item["why"]}


def test_the_cost_report_lists_the_snapshot(tmp_path):
    lines = ["DO 10 K = 1, N", "T = Y*X(2)", "CALL HALF(T,H)", "10 Y = SIN(H)"]
    source = looping(*lines) + "\nSUBROUTINE HALF(T,H)\nH = T/2\nEND"
    assert in_snapshot(source, tmp_path, "--memory=1.5M") == {"K", "Y"}


def test_a_snapshot_has_all_of_common_that_is_small_or_mostly_read_first(tmp_path):
    step = """
        SUBROUTINE STEP(Y)
        COMMON /C/ SMALL(8), U(1000), W(1000,3), TEMP(1000), V(1000), M
        CALL HALF(M,V,Y)
        DO 1 I = 2, 999
        1 Y = Y + U(I)*W(I,1)*SMALL(2)
        DO 2 I = 1, 1000
        TEMP(I) = SIN(Y*I)
        W(I,2) = TEMP(I)**2
        2 W(I,3) = TEMP(I)**3
        DO 3 I = 1, 1000
        U(I) = W(I,2)
        3 W(I,1) = W(I,3)
        SMALL(2) = Y
        V(1) = Y
        END
        SUBROUTINE HALF(M,V,Y)
        DIMENSION V(*)
        DO 1 I = 1, MIN(M,400)
        1 Y = Y + V(I)
        END
    """
    source = looping("DO 10 K = 1, N", "10 CALL STEP(Y)") + step
    kept = in_snapshot(source, tmp_path, "--checkpoint=top:10=3")
    (part,) = kept - {"K", "Y", "SMALL(1:8)", "U(1:1000)", "W(2:999,1:1)"}
    assert len(kept) == 6 and part.startswith("V(") and "400" in part


@pytest.mark.parametrize("option", ["run:20=3", "step:10=3", "run:step", "top:run"])
def test_a_checkpoint_is_not_lost_to_inlining(option, tmp_path):
    source = """
        SUBROUTINE TOP(N,X,Y)
        CALL RUN(N,X,Y)
        END
        SUBROUTINE RUN(N,X,Y)
        DO 20 K = 1, N
        20 CALL STEP(N,X,Y)
        END
        SUBROUTINE STEP(N,X,Y)
        DO 10 I = 1, N
        10 Y = SIN(X*Y)
        END"""
    request = Request("top", ("x",), ("y",), "cotangent", checkpoints=(option,))
    assert "ODYSSEY_NEXT" in generate(program_of(source, tmp_path), request).files["topcl.f"]


READERS = '''
[[routine]]
interface = """
  SUBROUTINE FORCE(N,F,TITLE)
  DOUBLE PRECISION F(*)
  CHARACTER*4 TITLE
  COMMON /RECORD/ NREC
"""
reads = ["N", "NREC"]
writes = ["F", "TITLE", "NREC"]
sections = ["F(1:N)"]
io = true
[[routine]]
interface = "DOUBLE PRECISION FUNCTION GUST()"
reads = []
writes = []
io = true
'''
FORCED = """
SUBROUTINE TOP(N,X,Y)
DIMENSION X(3),F(3)
CHARACTER*4 TITLE
COMMON /RECORD/ NREC
NREC = 0
Y = X(1)
DO 20 K = 1, N
CALL FORCE(2,F(2),TITLE)
IF (TITLE.EQ.'WIND') Y = Y*X(3)
20 Y = SIN(Y*F(2) + X(2)*F(3)*NREC*GUST())
END
SUBROUTINE FORCE(N,F,TITLE)
DIMENSION F(N)
CHARACTER*4 TITLE
COMMON /RECORD/ NREC
READ (11,*) TITLE, F
NREC = NREC + 1
PRINT *, NREC
END
FUNCTION GUST()
READ (11,*) GUST
END
"""


def test_a_described_routine_that_reads_is_called_once(tmp_path):
    text = "".join(f"{'WIND' if k % 3 else 'CALM'} .{k}1 .{k}7\n1.{k}\n" for k in range(9))
    found = []
    for number, options in enumerate([{}, {"checkpoints": ("top:20=2",)}, {"memory": 200}]):
        folder = built(tmp_path / str(number), FORCED, READERS, **options)
        (folder / "fort.11").write_text(text)
        found += runs(folder, 9)
    for run in found[1:]:
        assert run.printed == found[0].printed
        assert_close(run.results, found[0].results)


def test_what_a_described_reader_writes_needs_a_size(tmp_path):
    unsized = READERS.replace('sections = ["F(1:N)"]', "")
    with pytest.raises(SourceError, match="writing F, whose size is not known"):
        derived(tmp_path, FORCED, unsized, checkpoints=("top:20=2",))


def test_a_last_bound_of_one_is_meant_where_a_section_says_so(tmp_path):
    one = READERS.replace("F(*)", "F(2,1)").replace("F(1:N)", "F(1:2,1:1)")
    folder = built(tmp_path, FORCED, one, checkpoints=("top:20=2",))
    (folder / "fort.11").write_text("WIND .1 .7\n1.5\n" * 9)
    assert len(runs(folder, 9)[0].printed) == 9


SHARED_WITH_THE_STEPS = """
SUBROUTINE TOP(N, X, Y)
DOUBLE PRECISION X(9,9), Y
CALL TILES(X)
DO IT = 1, N
CALL TILES(X)
END DO
Y = X(2,2)
END
SUBROUTINE TILES(X)
DOUBLE PRECISION X(9,9)
DO J = 1, 9
CALL TILE(X(1,J))
END DO
END
SUBROUTINE TILE(X)
DOUBLE PRECISION X(9)
DO I = 1, 9
X(I) = SIN(X(I))
END DO
END
"""


def test_a_call_before_the_loop_puts_no_snapshot_into_its_steps(tmp_path):
    request = Request("TOP", ("x",), ("y",), "cotangent", memory=10**6, without=("inline",))
    text = generate(program_of(SHARED_WITH_THE_STEPS, tmp_path), request).files["topcl.f"]
    assert "TOP_LOOP" in text
    assert "TILES_LOOP" not in text
