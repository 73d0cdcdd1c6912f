import numpy as np
from scipy.optimize import minimize

import odyssey

misfit = odyssey.load("src", head="misfit", wrt="p", of="j", fresh=True)
t, obs = [500, 600, 700, 800], [0.902, 0.720, 0.486, 0.267]
fit = minimize(lambda p: misfit.value_and_grad(p, t=t, obs=obs), np.ones(2), jac=True)
print(fit.x.round(2))
