"""Each feature in several modes, and random programs that mix them."""

from pathlib import Path

import pytest
from derivatives.programs import seeds
from harness import every_second

from modern.random_programs import program
from modern.running import MODES, check_modes

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.f90"))
FIRST_ORDER = ["tangent", "cotangent"]


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_cotangent(path, tmp_path):
    check_modes(path, ["cotangent"], tmp_path)


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, marks=[pytest.mark.slow] * (path.stem != "steps")) for path in PROGRAMS],
    ids=lambda path: path.stem,
)
def test_other_modes(path, tmp_path):
    others = [mode for mode in MODES if mode != "cotangent"]
    check_modes(path, every_second(others, PROGRAMS.index(path)), tmp_path)


def test_a_checkpointed_loop_allocates_and_swaps_pointers(tmp_path):
    [path] = (path for path in PROGRAMS if path.stem == "steps")
    check_modes(path, ["cotangent"], tmp_path, checkpoints=("steps:line30=2",))


@pytest.mark.parametrize("seed", seeds(8))
def test_random_program(seed, tmp_path):
    (tmp_path / "top.f90").write_text(program(seed))
    check_modes(tmp_path / "top.f90", FIRST_ORDER, tmp_path)
