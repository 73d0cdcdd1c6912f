"""Random programs. ODYSSEY_SEEDS=1000:1500 runs those seeds in place of the usual ones."""

import pytest
from harness import CHECKED, FAST
from internals import OPTIMISATIONS

from derivatives.harness import MODES, Variant, random_case
from derivatives.programs import seeds


def variants(seed):
    """All optimisations, none, and all but one, with or without the values."""
    one = sorted(OPTIMISATIONS)[seed % len(OPTIMISATIONS)]
    choices = [{}, {"without": frozenset(OPTIMISATIONS)}]
    choices.append({"without": frozenset([one]), "values": seed % 3 > 0})
    return [Variant(mode, options) for options in choices for mode in MODES]


@pytest.mark.parametrize("seed", seeds(20))
def test_program(seed, tmp_path):
    case, truth = random_case(seed, tmp_path)
    case.check(variants(seed), CHECKED, truth)
    case.check(variants(seed)[: len(MODES)], FAST, truth)


@pytest.mark.parametrize("single", [False, True], ids=["double", "single"])
@pytest.mark.parametrize("seed", seeds(8))
def test_legacy_program(seed, single, tmp_path):
    case, truth = random_case(2 * seed + single, tmp_path, legacy=True, single=single)
    case.check([Variant(mode) for mode in MODES], FAST, truth)
