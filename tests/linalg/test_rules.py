"""Every rule against differences, with the reference library and with OpenBLAS.

Each call gets one of the usual modes, one precision and one choice of its options.
With ODYSSEY_SWEEP set it gets all of them, which takes hours.
"""

import re
from pathlib import Path

import pytest
from harness import IS_SWEEP

from odyssey.rules.linalg import TABLE

from .calls import CASES
from .harness import MODES, Cases, expanded, source

_TURNS = ["cotangent", "tangent", "tangent", "covector", "tangent", "tangent"]


def _sample(mode):
    for k, template in enumerate(CASES):
        if _TURNS[k % len(_TURNS)] == mode or mode not in _TURNS:
            precisions = "DZSCZ"[k % 5 :] + "DZ"
            yield next(case for p in precisions for case in expanded(template, p, most=1))


@pytest.mark.parametrize(
    "mode",
    [
        *("tangent", "cotangent", "covector"),
        *(pytest.param(mode, marks=pytest.mark.slow) for mode in ("vector", "reuse", "split")),
    ],
)
def test_a_sample_of_each_rule(mode, tmp_path):
    cases = Cases([*_sample(mode)], tmp_path, is_partial=mode not in _TURNS)
    assert cases.faults(mode) == []


@pytest.mark.skipif(not IS_SWEEP, reason="ODYSSEY_SWEEP is not set")
@pytest.mark.parametrize("precision", "SDCZ" if IS_SWEEP else "D")
@pytest.mark.parametrize("template", CASES if IS_SWEEP else CASES[:1])
def test_every_option_in_every_mode(template, precision, tmp_path):
    if cases := expanded(template, precision):
        program = Cases(cases, tmp_path)
        assert [
            fault for mode in MODES if mode != "order 3" for fault in program.faults(mode)
        ] == []


def test_every_routine_has_a_case():
    cases = [case for template in CASES for p in "SDCZ" for case in expanded(template, p, most=1)]
    assert TABLE.keys() - set(re.findall(r"\w+", source(cases))) == set()


def test_the_manual_lists_the_routines_that_have_rules():
    page = (Path(__file__).parents[2] / "docs/linear-algebra.md").read_text()
    table = page.partition("## The routines")[2].partition("\n## ")[0]
    letters = {"x": "SDCZ", "r": "SD", "c": "CZ"}
    listed = {
        letter + name
        for mark, name in re.findall(r"`([xrc]?)([A-Z0-9]+)`", table)
        for letter in letters.get(mark, [""])
    }
    assert listed == TABLE.keys()
