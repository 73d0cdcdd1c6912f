"""Random programs. ODYSSEY_SEEDS=1000:1500 runs those seeds in place of the usual ones."""

import os

import pytest

from derivatives.harness import CHECKED, FAST, MODES, Case, Variant
from derivatives.programs import program
from odyssey.pipeline import OPTIMISATIONS

SEEDS = range(*map(int, os.environ.get("ODYSSEY_SEEDS", "0:24").split(":")))


def variants(seed):
    """All optimisations, none, and all but one."""
    one = sorted(OPTIMISATIONS)[seed % len(OPTIMISATIONS)]
    choices = [frozenset(), frozenset(OPTIMISATIONS), frozenset([one])]
    return [Variant(mode, {"without": without}) for without in choices for mode in MODES]


@pytest.mark.parametrize("seed", SEEDS)
def test_program(seed, tmp_path):
    path = tmp_path / "top.f"
    path.write_text(program(seed))
    case = Case(path, tmp_path)
    truth = case.truth()
    if max(map(abs, truth["y"] + truth["jacobian"])) > 1e4:
        pytest.skip("ill-conditioned")
    case.check(variants(seed), CHECKED, truth)
    case.check(variants(seed)[: len(MODES)], FAST, truth)
