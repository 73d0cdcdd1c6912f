import pytest
from harness import every_second

from mpi.ranks import MODES, PROGRAMS, assert_modes_agree, needs_mpi

pytestmark = needs_mpi

# Each mode has a program here. `make test-slow` gives each program more modes.
QUICK = {
    "point": ("tangent", "split", "reuse"),
    "waits": ("cotangent",),
    "hidden": ("cotangent",),
    "moves": ("covector",),
    "reduce": ("order2",),
    "shapes": ("cotangent",),
    "spans": ("memory", "hessian"),
    "modules": ("cotangent",),
    "rules": ("order2",),
    "threads": ("cotangent",),
    "solves": ("cotangent", "vector"),
}
FOR_SOLVERS = ("tangent", "cotangent", "vector", "covector", "split", "memory")


@pytest.mark.parametrize("name", QUICK)
def test_derivatives_on_ranks_agree_with_differences(name, tmp_path):
    assert_modes_agree(tmp_path, next(PROGRAMS.glob(f"{name}.f*")), QUICK[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", QUICK)
def test_other_modes_do_too(name, tmp_path):
    modes = [
        mode for mode in (FOR_SOLVERS if name == "solves" else MODES) if mode not in QUICK[name]
    ]
    modes = every_second(modes, [*QUICK].index(name))
    assert_modes_agree(tmp_path, next(PROGRAMS.glob(f"{name}.f*")), modes)
