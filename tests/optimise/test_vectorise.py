import random

import pytest

from odyssey.ir import Assign, Do
from odyssey.ir.constants import integer_value
from odyssey.optimise import accumulate, expand, jam, vectorise

from .rewriting import assert_same, program_of, source, statements

SIMD = ("-O2", "-fopenmp-simd")


def random_loop(seed):
    rng = random.Random(seed)
    pick = rng.choice

    def index():
        return pick(["I"] * 6 + ["I+1", "I+1", "I-1", "I-2", "K", "J", "J-1", "1", "N-I"])

    def element(array):
        return f"{array}({index()},{pick(['J', 'J', 'J+1', 'L'])})"

    def term():
        derivative = pick(["YD(I)", "YD(I)", "AD", "AD", f"YD({index()})", element("GD")])
        return f"{pick('+-')}X({index()})*{derivative}"

    def statement():
        target = pick([f"XD({index()})"] * 3 + [element("GD"), "SD"])
        others = [
            f"YD({index()}) = 0D0",
            "YD(I) = X(I)*YD(I)",
            f"AD = {term()}",
            f"Y({index()}) = 0.5D0*Y(I) + X(I)",
            f"IF (X(I).GT.0) {target} = {target}{term()}",
        ]
        return pick([f"{target} = {target}{term()}"] * 10 + others)

    limits = pick(["N, 1, -1", "N, J, -1", "N, J+1, -1", "2, N", "1, N, 2"])
    body = "\n".join(statement() for _ in range(rng.randrange(2, 6)))
    start = pick(["AD = YD(I)"] * 4 + [""])
    ending = pick(["Y(0) = I", "YD(0) = AD", *[""] * 8])
    loop = f"DO I = {limits}\nK = I+1\n{start}\n{body}\nENDDO"
    outer = f"DO J = {pick(['2, 3', '3, 2, -1'])}\nDO L = J-{pick('01')}, 1, -1"
    return f"AD = SD\n{outer}\n{loop}\n{ending}\nENDDO\nENDDO"


@pytest.mark.parametrize(("flags", "seeds"), [(("-fcheck=bounds",), 150), (SIMD, 50)])
def test_random_loops_keep_their_results(flags, seeds, tmp_path):
    text = "".join(source(random_loop(seed), f"F{seed}") for seed in range(seeds))
    before = program_of(text, tmp_path)
    after = {name: vectorise(routine) for name, routine in before.items()}
    loops = [statements(routine, Do) for routine in after.values()]
    assert any(len(found) > 3 for found in loops)
    assert any(loop.simd for found in loops for loop in found)
    assert_same(before, after, tmp_path, flags)


@pytest.fixture
def loops(tmp_path):
    return lambda body: statements(vectorise(program_of(source(body), tmp_path)["F"]), Do)


def test_a_scatter_becomes_a_gather(loops):
    found = loops("DO I = N, 1, -1\nXD(I) = XD(I) + YD(I)\nXD(I+1) = XD(I+1) - YD(I)\nENDDO")
    for loop in found:
        assert integer_value(loop.step) == 1
        assert len({statement.target for statement in loop.body}) == 1


def test_an_invariant_element_is_summed_in_a_scalar(loops):
    _, inner = loops(
        """DO J = 1, N
        DO I = J-1, 1, -1
        XD(J) = XD(J) + YD(I)
        XD(I) = XD(I) - YD(I)
        ENDDO
        ENDDO"""
    )
    assert len(inner.simd.sums) == 1


@pytest.mark.parametrize(("last", "is_independent"), [("J-1", True), ("J", False)])
def test_outer_limits_keep_columns_apart(loops, last, is_independent):
    *_, inner = loops(
        f"""DO J = 1, N
        DO K = 1, {last}
        DO I = 1, N
        G(I,J) = G(I,J) - G(I-1,K)
        ENDDO
        ENDDO
        ENDDO"""
    )
    assert bool(inner.simd) == is_independent


def test_the_users_sum_keeps_its_direction(loops):
    (loop,) = loops("DO I = N, 1, -1\nS = S + X(I)\nENDDO")
    assert integer_value(loop.step) == -1


@pytest.mark.parametrize(("column", "step"), [("J", 1), ("J+1", -1)])
def test_an_outer_loop_runs_upwards_if_its_order_is_free(loops, column, step):
    outer, _ = loops(f"DO J = N, 1, -1\nDO I = 1, N\nGD(I,J) = X(I)*GD(I,{column})\nENDDO\nENDDO")
    assert integer_value(outer.step) == step


@pytest.mark.parametrize("rewrite", [accumulate, jam])
def test_random_nests_keep_their_results(rewrite, tmp_path):
    text = "".join(source(random_nest(seed), f"F{seed}") for seed in range(100))
    before = program_of(text, tmp_path)
    after = {name: rewrite(routine) for name, routine in before.items()}
    counts = [[len(statements(r, Assign)) for r in each.values()] for each in (before, after)]
    assert sum(old != new for old, new in zip(*counts, strict=True)) >= 10
    assert_same(before, after, tmp_path)


def random_nest(seed):
    pick = random.Random(seed).choice

    def statement():
        target = pick(["XD(I)"] * 5 + ["GD(I,J)"] * 3 + ["XD(I+1)", "XD(J)", "GD(I,J+1)", "TD"])
        term = pick(["T*G(I,J)"] * 4 + ["X(I)*YD(I)"] * 4 + ["GD(I,J)*X(I)", "XD(I-1)/4"])
        others = ["G(I,J) = G(I,J)/2 + X(I)", "T = X(I)", "XD(I) = 0D0", "S = S + X(I)"]
        return pick([f"{target} = {target} + {term}"] * 16 + others)

    outer, inner = pick(["1, N", "N, 2, -1"]), pick(["1, N"] * 4 + ["J, N"])
    body = "\n".join(statement() for _ in range(3))
    ending = pick(["YD(-J/4) = YD(-J/4)/2", "SD = SD + TD", "SD = SD + TD", "Y(J) = T"])
    return f"DO J = {outer}\nT = Y(J)\nTD = 0\nDO I = {inner}\n{body}\nENDDO\n{ending}\nENDDO"


def test_a_counter_too_narrow_for_a_block_keeps_its_loop(loops):
    body = "AD = XD(I)\nXD(I) = X(I)*AD\nXD(I+1) = XD(I+1) + AD"
    assert len(loops(f"INTEGER*1 I, L, M\nL = 1\nM = 9\nDO I = M, L, -1\n{body}\nENDDO")) == 1


def random_update_in_place(seed):
    pick = random.Random(seed).choice

    def index():
        return pick(["I+1", "I+1", "I-1", "I-1", "I-2", "I"])

    array = pick(["XD({})", "XD({})", "GD({},2)"])
    own = array.format("I")
    lines = [f"AD = {own}", f"{own} = {pick(['0D0', 'X(I)*AD'])}"]
    for _ in range(pick([1, 1, 2])):
        target = pick([array, array, array, "GD({},K)"]).format(index())
        lines.append(f"{target} = {target} + X({index()})*{pick(['AD'] * 4 + [own])}")
    lines.append(pick(["", "", "SD = SD + AD", f"YD(I) = {array.format(index())}"]))
    body = "\n".join(lines)
    return f"K = MOD(N,2) + 1\nDO I = {pick(['1, N', 'N, 1, -1'])}\n{body}\nENDDO"


@pytest.mark.parametrize("flags", [("-fcheck=bounds",), SIMD])
def test_random_updates_in_place_keep_their_results(flags, tmp_path, monkeypatch):
    monkeypatch.setattr(expand, "_BLOCK", 4)
    text = "".join(source(random_update_in_place(seed), f"F{seed}") for seed in range(100))
    before = program_of(text, tmp_path)
    after = {name: vectorise(routine) for name, routine in before.items()}
    steps = [integer_value(loop.step) for r in after.values() for loop in statements(r, Do)]
    assert min(steps.count(4), steps.count(-4)) >= 5
    assert_same(before, after, tmp_path, flags)
