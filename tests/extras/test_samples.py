"""The basic samples, to the second order, under each framework's own checker."""

from pathlib import Path

import jax
import numpy as np
import pytest
from derivatives.harness import Case
from jax.test_util import check_grads

import odyssey
from extras.test_torch import check

SAMPLES = sorted((Path(__file__).parents[2] / "fortran_samples/basics").glob("*.f"))


@pytest.mark.filterwarnings("ignore::odyssey.SourceWarning")
@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_sample(path):
    case = Case(path, None)
    model, point = odyssey.load(path, case.head, "x", "y", fresh=True), np.array(case.point)
    with jax.enable_x64(True):
        check_grads(odyssey.to_jax(model, n=case.n, m=case.m), [point], order=2, eps=1e-6)
    check(odyssey.to_torch(model, n=case.n, m=case.m), point)
