"""JAX's time for the value and gradient of these kernels, as a multiple of its time for the value.

pip install jax && taskset -c 0 python benchmark/library/peer.py
"""

import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import jax.scipy.linalg as linalg
import numpy as np

jax.config.update("jax_enable_x64", True)
N = 1000
Array = jax.Array


def _system(x: Array) -> tuple[Array, Array]:
    return x[:N] - 1 + 40 * jnp.eye(N), x[N]


def gesv(x: Array) -> Array:
    return jnp.sum(jnp.linalg.solve(*_system(x)) ** 2)


def posv(x: Array) -> Array:
    a, b = _system(x)
    return jnp.sum(linalg.solve((a + a.T) / 2, b, assume_a="pos") ** 2)


def gemm(x: Array) -> Array:
    return jnp.sum((1e-3 * x[0] @ x[1]) ** 2)


def syev(x: Array) -> Array:
    values, vectors = jnp.linalg.eigh(x - 1 + jnp.diag(jnp.arange(1.0, N + 1)))
    return jnp.sum(values * vectors**4) / N


def ratio(kernel: Callable[[Array], Array], shape: tuple[int, ...]) -> tuple[float, float]:
    """And the value's seconds. The two run turn about, and the least time of each counts."""
    x = jnp.asarray(np.random.default_rng(0).uniform(0.5, 1.5, shape))
    entrants, best = (jax.jit(kernel), jax.jit(jax.value_and_grad(kernel))), [np.inf, np.inf]
    for _ in range(8):
        for k, entrant in enumerate(entrants):
            start = time.process_time()
            jax.block_until_ready(entrant(x))
            best[k] = min(best[k], time.process_time() - start)
    return best[1] / best[0], best[0]


if __name__ == "__main__":
    for kernel, shape in (gesv, (N + 1, N)), (posv, (N + 1, N)), (gemm, (2, N, N)), (syev, (N, N)):
        times, seconds = ratio(kernel, shape)
        print(f"{kernel.__name__}: {times:.2f} times {seconds:.3f} s", flush=True)
