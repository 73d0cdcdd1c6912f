from odyssey.analysis.owner import Analyses
from odyssey.ir import Assign
from odyssey.normalise.running_indices import close_indices

from .rewriting import assert_same, program_of, source, statements

LOOPS = {  # and how many indices are computed from the counter
    "K = 0\nDO I = 1, N\nK = K + 1\nY(K) = X(I)\nENDDO\nS = K": 1,
    "K = 19\nL = -1\nDO I = N, 2, -1\nY(K) = X(I)\nK = L + K\nS = S*X(K)\nENDDO\nS = S*K": 1,
    "K = 1\nL = 20\nDO I = 0, N\nIF (X(K).LT.0) EXIT\nK = K + 1\nL = L - 1\nY(L) = K\nENDDO": 2,
    "K = 0\nDO J = 1, N/4\nDO I = J, N/4\nK = K + 1\nY(K) = I\nENDDO\nENDDO": 1,
    "K = 0\nDO I = 1, N/4\nK = K + I\nY(K) = I\nENDDO": 0,
    "K = 0\nDO I = 1, N/2\nIF (X(I).GT.0) K = K + 1\nK = K + 1\nY(K) = I\nENDDO": 0,
    "K = 2\nDO I = K, N\nK = K + 1\nY(K) = I\nENDDO": 0,
    "K = 0\nDO I = 1, N\nK = K + 1\nENDDO\nS = K": 0,
}


def test_a_running_index_is_computed_where_every_trip_adds_the_same(tmp_path):
    text = "".join(source(body, f"F{place}") for place, body in enumerate(LOOPS))
    before = program_of(text, tmp_path)
    after = close_indices(Analyses(before))
    added = [len(statements(after[f], Assign)) - len(statements(before[f], Assign)) for f in before]
    assert added == [2 * count for count in LOOPS.values()]
    assert_same(before, after, tmp_path, ())
