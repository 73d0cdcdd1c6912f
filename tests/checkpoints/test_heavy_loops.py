"""With no option, a loop whose tape would leave the cache is run again in groups."""

import pytest

from checkpoints.running import built, derived, runs
from checkpoints.test_schedules import agree

MODEL = """
SUBROUTINE TOP(N,X,Y)
DIMENSION X(3)
COMMON /STATE/ U(200),V(200)
DO 10 I = 1, 200
U(I) = X(1)/I
10 V(I) = X(2)/(201-I)
DO 20 K = 1, 2
20 CALL RUN(N,X(3)/100)
Y = U(1)*V(200) + U(7)
END
SUBROUTINE RUN(N,S)
COMMON /STATE/ U(200),V(200)
C = SQRT(1 - S*S)
{loop}
{extra}
DO 20 J = 1, 40
DO 20 I = 1, 200
T = U(I)
U(I) = C*T - S*V(I)
20 V(I) = S*T + C*V(I)
{end}
END
"""
COUNTED = {"loop": "DO 30 K = 1, N", "end": "30 CONTINUE"}
OPEN = {"loop": "T0 = 0\n10 IF (T0.GE.N) RETURN", "end": "T0 = T0 + 1\nGO TO 10"}
WHOLE = frozenset(["replay"])


@pytest.mark.parametrize("loop", [COUNTED, OPEN], ids=["counted", "open"])
def test_the_tape_stays_small_and_nothing_else_changes(loop, tmp_path):
    source = MODEL.format(extra="IF (MOD(NINT(U(1)*1D3),40).EQ.0) PRINT *, 'SEEN'", **loop)
    lengths = 0, 1, 3, 17, 18, 19, 33, 150
    found = runs(built(tmp_path / "replayed", source), *lengths)
    expected = runs(built(tmp_path / "whole", source, without=WHOLE), *lengths)
    agree(found, expected)
    assert expected[-1].printed
    assert found[-1].peak < 6 * 2**20 < 30 * 2**20 < expected[-1].peak


@pytest.mark.parametrize("extra", ["READ *, C", "CALL RANDOM_NUMBER(C)", "CALL TICK"])
def test_a_step_that_needs_a_log_is_taped(extra, tmp_path):
    source = MODEL.format(extra=extra, **COUNTED)
    assert derived(tmp_path, source).files == derived(tmp_path, source, without=WHOLE).files


@pytest.mark.parametrize(("extent", "is_replayed"), [("3", False), ("N", True)])
def test_no_more_trips_are_guessed_than_an_array_is_long(extent, is_replayed, tmp_path):
    source = f"""
        SUBROUTINE TOP(N,X,Y)
        DIMENSION X({extent},{extent},{extent})
        DO 10 L = 1, N
        DO 10 K = 1, N
        DO 10 J = 1, N
        DO 10 I = 1, N
        10 X(I,J,K) = X(I,J,K)*X(K,I,J)
        Y = X(1,1,1)
        END"""
    chosen, whole = derived(tmp_path, source), derived(tmp_path, source, without=WHOLE)
    assert (chosen.files != whole.files) == is_replayed
