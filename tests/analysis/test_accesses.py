"""What statements read and write, what is live, and which elements can meet."""

import random
from itertools import combinations, product

import pytest
from harness import program_of

from odyssey.analysis.accesses import accesses
from odyssey.analysis.liveness import live_on_entry, own_uses_and_kills
from odyssey.analysis.overlap import may_meet
from odyssey.derive.reverse.min_cut import SINK, SOURCE, sink_side
from odyssey.ir.affine import Affine


def body_of(statements, folder):
    source = f"SUBROUTINE TOP\nDIMENSION A(9),B(9)\n{statements}\nEND"
    return program_of(source, folder)["TOP"].body


def names(refs):
    return "".join(sorted({ref.symbol.name for ref in refs}))


@pytest.mark.parametrize(
    ("statement", "reads", "writes", "passed"),
    [
        ("A(I) = B(J) + X", "BIJX", "A", ""),
        ("X = EPSILON(Y)", "", "X", ""),
        ("CALL S(A(I), X + 1, Y)", "IX", "", "AY"),
        ("READ (K, *, IOSTAT=L) A(J)", "JK", "AL", ""),
        ("CALL FLUSH(K)", "K", "", ""),
        ("CALL FSEEK(K, L, 0, M)", "KL", "", "M"),
    ],
)
def test_accesses(statement, reads, writes, passed, tmp_path):
    found = accesses(body_of(statement, tmp_path)[0])
    assert [*map(names, (found.reads, found.writes, found.passed))] == [reads, writes, passed]


@pytest.mark.parametrize(
    ("statements", "live"),
    [
        ("X = Y\nZ = X", "Y"),
        ("A(1) = Y\nZ = A(1)", "AY"),
        ("IF (K.GT.0) X = Y\nZ = X", "KXY"),
        ("DO I = 1, N\nZ = X + I\nX = Y\nEND DO", "NXY"),
        ("READ *, X\nZ = X", "X"),
    ],
)
def test_liveness(statements, live, tmp_path):
    found = live_on_entry(body_of(statements, tmp_path), (), own_uses_and_kills)
    assert "".join(sorted(symbol.name for symbol in found)) == live


@pytest.mark.parametrize("is_collapsed", [False, True])
def test_elements_are_told_apart_only_if_their_addresses_differ(is_collapsed):
    rows = 3
    elements = [*product(range(2 * rows if is_collapsed else rows), range(3))]
    apart = 0
    for (i, j), (k, m) in product(elements, elements):
        one, other = [Affine({}, i), Affine({}, j)], [Affine({}, k), Affine({}, m)]
        if not may_meet(one, other, is_collapsed):
            assert i + rows * j != k + rows * m
            apart += 1
    assert apart


@pytest.mark.parametrize("seed", range(20))
def test_the_cut_is_the_least_of_all(seed):
    rng, inner = random.Random(seed), range(2, 8)
    pairs = [(a, b) for a in (SOURCE, *inner) for b in (*inner, SINK) if a != b]
    edges = [(a, b, rng.randint(0, 9)) for a, b in pairs if rng.random() < 0.5]

    def capacity(beyond):
        return sum(size for a, b, size in edges if a not in beyond and b in beyond)

    every = ({SINK, *some} for count in range(7) for some in combinations(inner, count))
    assert capacity(sink_side(edges)) == min(map(capacity, every))
