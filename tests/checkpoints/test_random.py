"""Random checkpoints in random programs. ODYSSEY_SEEDS=1000:1500 runs other seeds."""

import os
from random import Random

import pytest
from derivatives.harness import CHECKED, Case, Variant
from derivatives.programs import program

from odyssey.derive.checkpoint.sites import site_of
from odyssey.diagnostics import SourceError
from odyssey.ir.traverse import walk
from odyssey.normalise import normalise

SEEDS = range(*map(int, os.environ.get("ODYSSEY_SEEDS", "0:6").split(":")))


def options(case, random, share):
    routines = normalise(case.program, case.head).program.values()
    sites = (
        site_of(routine, statement) for routine in routines for statement in walk(routine.body)
    )
    lines = dict.fromkeys((site.routine, site.position.line) for site in sites if site)
    chosen = (line for line in lines if random.random() < share)
    return tuple(f"{name}:line{line}={random.randint(1, 3)}" for name, line in chosen)


@pytest.mark.parametrize("seed", SEEDS)
def test_program(seed, tmp_path):
    path, random = tmp_path / "top.f", Random(seed)
    path.write_text(program(seed))
    case = Case(path, tmp_path)
    truth = case.truth()
    if max(map(abs, truth["y"] + truth["jacobian"])) > 1e4:
        pytest.skip("ill-conditioned")
    choices = [
        {"checkpoints": options(case, random, 0.6), "values": seed % 3 > 0},
        {"checkpoints": options(case, random, 0.2), "memory": random.choice([1, 1000, 3000])},
    ]
    try:
        case.check([Variant("cotangent", choice) for choice in choices], CHECKED, truth)
    except SourceError as error:
        if error.diagnostic.code != "unknown-size":
            raise
        pytest.skip(str(error))
