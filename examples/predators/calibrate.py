"""Recover a model's rates from its own output."""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import odyssey

src = Path(__file__).parent / "src"
simulate = odyssey.load(src, head="simul", wrt="p", of="path")
cost = odyssey.load(src, head="cost", wrt="p", of="j")

observed = simulate([1.1, 0.9, 0.8, 1.2], n=20)
bounds = [(0.5, 2)] * 4
fit = minimize(lambda p: cost.value_and_grad(p, obs=observed), np.ones(4), jac=True, bounds=bounds)
print("rates:", fit.x.round(4))
