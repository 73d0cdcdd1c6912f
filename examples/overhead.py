"""What Python adds: the CPU time of a load, and of a call that does next to nothing.

The first run fills the cache, so take the figures of the second.
"""

import time
import timeit
from importlib.util import find_spec
from pathlib import Path

import odyssey

started = time.process_time()
cost = odyssey.load(Path(__file__).parent / "predators/src", head="cost", wrt="p", of="j")
print(f"load: {time.process_time() - started:.2f} s")

import numpy as np  # noqa: E402 (so that the load pays for it)


def report(name, call, count=10_000):
    """The least of five rounds."""
    call()
    seconds = min(timeit.repeat(call, timer=time.process_time, number=count))
    print(f"{name}: {seconds / count * 1e6:.0f} µs")


rates, nothing = np.ones(4), np.ones((2, 0))
report("value_and_grad", lambda: cost.value_and_grad(rates, obs=nothing))
report("vjp and its pullback", lambda: cost.vjp(rates, obs=nothing)[1](1.0))

if find_spec("jax"):
    import jax

    gradient, point = jax.jit(jax.grad(odyssey.to_jax(cost, obs=nothing))), jax.numpy.ones(4)
    report("jitted gradient", lambda: gradient(point).block_until_ready(), 2000)

if find_spec("torch"):
    import torch

    layer, tensor = odyssey.to_torch(cost, obs=nothing), torch.ones(4, requires_grad=True)
    report("PyTorch, forward and backward", lambda: layer(tensor).backward(), 1000)
