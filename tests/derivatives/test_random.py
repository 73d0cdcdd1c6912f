"""Random programs. ODYSSEY_SEEDS=1000:1500 runs those seeds in place of the usual ones."""

import os

import pytest

from derivatives.harness import CHECKED, FAST, MODES, Case, Variant
from derivatives.programs import program
from odyssey.driver import OPTIMISATIONS

SEEDS = range(*map(int, os.environ.get("ODYSSEY_SEEDS", "0:24").split(":")))


def variants(seed):
    """All optimisations, none, and all but one, with or without the values."""
    one = sorted(OPTIMISATIONS)[seed % len(OPTIMISATIONS)]
    choices = [{}, {"without": frozenset(OPTIMISATIONS)}]
    choices.append({"without": frozenset([one]), "values": seed % 3 > 0})
    return [Variant(mode, options) for options in choices for mode in MODES]


@pytest.mark.parametrize("seed", SEEDS)
def test_program(seed, tmp_path):
    path = tmp_path / "top.f"
    path.write_text(program(seed))
    case = Case(path, tmp_path)
    truth = case.truth()
    if not all(abs(number) < 1e4 for row in truth.values() for number in row):
        pytest.skip("ill-conditioned")
    case.check(variants(seed), CHECKED, truth)
    case.check(variants(seed)[: len(MODES)], FAST, truth)
