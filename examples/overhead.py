"""What Python adds: the CPU time of a load, and of a call that does next to nothing.

The first run fills the cache, so take the figures of the second.
"""

import time
from pathlib import Path

import odyssey

started = time.process_time()
cost = odyssey.load(Path(__file__).parent / "predators/src", head="cost", wrt="p", of="j")
print(f"load: {time.process_time() - started:.2f} s")

import numpy as np  # noqa: E402 (so that the load pays for it)

rates, nothing = np.ones(4), np.ones((2, 0))
cost.grad(rates, obs=nothing)
started = time.process_time()
for _ in range(100_000):
    cost.value_and_grad(rates, obs=nothing)
print(f"value_and_grad: {(time.process_time() - started) * 10:.1f} µs")
