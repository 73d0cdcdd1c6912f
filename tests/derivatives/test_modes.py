"""Many directions, kept sweeps and higher orders, on the samples and on random programs.

Each case takes some of the modes, in turn. With ODYSSEY_ALL_MODES=1 it takes them all.
"""

import os

import pytest
from normalise.harness import fixed_form

from derivatives.harness import CHECKED, FAST, UNSET, Case, Variant
from derivatives.programs import program
from derivatives.test_samples import OUT_OF_BOUNDS, SAMPLES
from odyssey.driver import OPTIMISATIONS

SEEDS = range(*map(int, os.environ.get("ODYSSEY_SEEDS", "0:9").split(":")))
TURNS = [("", ["vector", "reuse"]), ("", ["covector", "split"]), (2, ["order2", "hessian"])]
SMOOTH = [path for path in SAMPLES if path.parent.name in ("basics", "language", "hazards")]


def check(case, number, flags, **options):
    turns = TURNS if os.environ.get("ODYSSEY_ALL_MODES") else [TURNS[number % len(TURNS)]]
    for order, modes in turns:
        truth = case.truth(order)
        if not all(abs(number) < 1e4 for row in truth.values() for number in row):
            pytest.skip("ill-conditioned")
        case.check([Variant(mode, options) for mode in modes], flags, truth)


@pytest.mark.parametrize("path", SMOOTH, ids=lambda path: path.stem)
def test_sample(path, tmp_path):
    check(
        Case(path, tmp_path), SMOOTH.index(path), UNSET if path.stem in OUT_OF_BOUNDS else CHECKED
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(seed, tmp_path):
    path = tmp_path / "top.f"
    path.write_text(program(seed))
    without = frozenset(OPTIMISATIONS if seed % 4 == 3 else ())
    check(Case(path, tmp_path), seed, FAST if seed % 4 == 1 else CHECKED, without=without)


def test_storage_that_is_real_and_complex(tmp_path):
    source = """
        SUBROUTINE TOP(N,X,M,Y)
        DIMENSION X(N),Y(M),R(4)
        DOUBLE COMPLEX Z(2)
        COMMON /C/ Z
        EQUIVALENCE (Z,R)
        CALL PROD(X,X(3),Z(2))
        Z(1) = Z(2)*R(3) + X(1)
        CALL PROD(R(2),Z(2),Y)
        END
        SUBROUTINE PROD(A,B,C)
        DOUBLE COMPLEX A,B,C
        C = A*CONJG(B)
        C = C*C
        END
    """
    (path := tmp_path / "top.f").write_text("C     N=4 M=2\n" + fixed_form(source))
    case = Case(path, tmp_path)
    case.check([Variant("vector"), Variant("covector")], CHECKED, case.truth())
    case.check([Variant("order2")], CHECKED, case.truth(2))


@pytest.mark.parametrize("name", ["intrin", "cmplex", "common", "recurs"])
def test_fourth_order(name, tmp_path):
    case = Case(next(path for path in SAMPLES if path.stem == name), tmp_path)
    case.tolerance = 1e-7
    case.check([Variant("order4")], CHECKED, case.truth(4))
