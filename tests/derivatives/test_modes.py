"""Many directions, kept sweeps and higher orders, on the samples and on random programs.

Each case takes some of the modes, in turn. With ODYSSEY_ALL_MODES=1 it takes them all.
"""

import os

import pytest
from harness import CHECKED, FAST, UNSET
from internals import OPTIMISATIONS

from derivatives.harness import Case, Variant, case_of, random_case
from derivatives.programs import seeds
from derivatives.test_samples import OUT_OF_BOUNDS, SAMPLES

TURNS = [("", ["vector", "reuse"]), ("", ["covector", "split"]), (2, ["order2", "hessian"])]
SMOOTH = [path for path in SAMPLES if path.parent.name in ("basics", "language", "hazards")]


def turns(number):
    return TURNS if os.environ.get("ODYSSEY_ALL_MODES") else [TURNS[number % len(TURNS)]]


@pytest.mark.parametrize("path", SMOOTH, ids=lambda path: path.stem)
def test_sample(path, tmp_path):
    case, flags = Case(path, tmp_path), UNSET if path.stem in OUT_OF_BOUNDS else CHECKED
    for order, modes in turns(SMOOTH.index(path)):
        case.check([*map(Variant, modes)], flags, case.truth(order))


@pytest.mark.parametrize("seed", seeds(9))
def test_random_program(seed, tmp_path):
    options = {"without": frozenset(OPTIMISATIONS if seed % 4 == 3 else ())}
    flags = FAST if seed % 4 == 1 else CHECKED
    for order, modes in turns(seed):
        case, truth = random_case(seed, tmp_path, order)
        case.check([Variant(mode, options) for mode in modes], flags, truth)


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
    case = case_of(source, tmp_path, 4, 2)
    case.check([Variant("vector"), Variant("covector")], CHECKED, case.truth())
    case.check([Variant("order2")], CHECKED, case.truth(2))


@pytest.mark.parametrize("name", ["intrin", "cmplex", "common", "recurs"])
@pytest.mark.slow
def test_fourth_order(name, tmp_path):
    case = Case(next(path for path in SAMPLES if path.stem == name), tmp_path)
    case.tolerance, case.floor = 1e-7, 1e-9  # the error of fourth differences
    case.check([Variant("order4")], CHECKED, case.truth(4))
