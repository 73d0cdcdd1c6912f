from odyssey.analysis.owner import Analyses
from odyssey.ir import Loop
from odyssey.normalise.counted_loops import count_loops

from .rewriting import assert_same, program_of, source, statements

LOOPS = {  # and how many are left
    "I = 0\nDO\nI = I + 1\nS = S*X(I) + I\nIF (I-N.GE.0) EXIT\nENDDO\nS = S*I": 0,
    "I = N\nDO WHILE (I.GT.1)\nS = S*X(I) + I\nI = I - 1\nENDDO\nS = S*I": 0,
    "I = 1\nDO WHILE (N.GE.I)\nS = S + Y(I)\nI = I + 2\nIF (S.GT.1) EXIT\nENDDO\nS = S + I": 0,
    "I = N + 3\nDO\nS = S + I\nI = I + 1\nIF (I.GT.N) EXIT\nENDDO\nS = S*I": 0,
    "I = 1\nJ = N\nDO WHILE (I.LT.J)\nS = S*X(I) + J\nI = I + 1\nJ = J - 1\nENDDO": 1,
    "I = 1\nDO WHILE (I.LT.N)\nIF (X(I).GT.0) I = I + 1\nS = S + I\nI = I + 1\nENDDO": 1,
}


def test_loops_that_only_count_become_do_loops(tmp_path):
    text = "".join(source(body, f"F{place}") for place, body in enumerate(LOOPS))
    before = program_of(text, tmp_path)
    after = count_loops(Analyses(before))
    assert [len(statements(routine, Loop)) for routine in after.values()] == [*LOOPS.values()]
    assert_same(before, after, tmp_path, ())
