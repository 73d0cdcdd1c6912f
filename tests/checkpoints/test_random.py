"""Random checkpoints in random programs. ODYSSEY_SEEDS=1000:1500 runs other seeds."""

from random import Random

import pytest
from derivatives.harness import Variant, random_case
from derivatives.programs import seeds
from harness import CHECKED
from internals import normalise, site_of

from odyssey.ir.traverse import walk


def options(case, random, share):
    routines = normalise(case.program, case.head).program.values()
    sites = (
        site_of(routine, statement) for routine in routines for statement in walk(routine.body)
    )
    lines = dict.fromkeys((site.routine, site.position.line) for site in sites if site)
    chosen = (line for line in lines if random.random() < share)
    return tuple(f"{name}:line{line}={random.randint(1, 3)}" for name, line in chosen)


@pytest.mark.parametrize("seed", seeds(6))
def test_program(seed, tmp_path):
    random = Random(seed)
    case, truth = random_case(seed, tmp_path)
    choices = [
        {"checkpoints": options(case, random, 0.6), "values": seed % 3 > 0},
        {"checkpoints": options(case, random, 0.2), "memory": random.choice([1, 1000, 3000])},
    ]
    case.check([Variant("cotangent", choice) for choice in choices], CHECKED, truth)
