"""The manual's network is trained through its time-stepper."""

import runpy
from pathlib import Path

import torch
from numpy.testing import assert_allclose


def test_the_reaction_is_learnt_and_plotted(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/reaction/train.py"))
    reaction, u = example["train"](cells=32, steps=12, iterations=40), torch.linspace(0, 0.9, 10)
    assert_allclose(reaction(u).detach(), example["true_reaction"](u), atol=0.06)
    example["plot"](reaction, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
