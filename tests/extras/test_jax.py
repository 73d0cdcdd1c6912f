"""`to_jax`, against JAX's own checker."""

import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose

import odyssey
from odyssey.native.tapes import Tape

jax.config.update("jax_enable_x64", True)
X = jnp.array([0.5, 0.8], jnp.float32)


def test_several_real_and_complex_variables(several):
    model, point = several
    g = odyssey.to_jax(model)
    jax.tree.map(assert_allclose, g(point), model(point))
    check_grads(g, point, order=2)
    check_grads(jax.jit(lambda s: g(point[0], s, 0.5)[0]), [point[1]], order=2)


def test_jacobians_hessians_and_batches(several):
    model, (a, s, z) = several
    g = odyssey.to_jax(model)

    def cost(a, s):
        b, u, s = g(a, s, z)
        return b @ b + abs(u) * s

    def written(a, s):
        b = jnp.sin(a[:, 0] * s) * a[:, 1] + z.imag**2
        return b @ b + abs(z * z * s + z.conj() * a[0, 1]) * s * b[0]

    many = jnp.stack([a, 2 * a], -1), jnp.array([0.1, 0.2, 0.3])
    for transformed, arguments in [
        (jax.hessian, (a, s)),
        (lambda f: jax.jacrev(jax.jacfwd(f, 1)), (a, s)),
        (lambda f: jax.jit(jax.vmap(jax.vmap(jax.grad(f), (2, None)), (None, 0))), many),
        (lambda f: jax.grad(lambda a, s: jax.vmap(f, (None, 0))(a, s).sum()), (a, many[1])),
        (lambda f: jax.grad(jax.checkpoint(f)), (a, s)),
        (lambda f: jax.vmap(f, (None, 0)), (a, jnp.zeros(0))),
    ]:
        found, expected = (transformed(f)(*arguments) for f in (cost, written))
        assert_allclose(found, expected, atol=1e-12)


def test_the_backward_pass_does_not_run_the_model(stepper, runs):
    g, expected = odyssey.to_jax(stepper, n=300), stepper.grad(X, n=300)

    def scanned(x):
        return jax.lax.scan(
            lambda total, _: (total + g(x + 0 * total) / 3, None), 0 * x[0], None, 3
        )[0]

    for gradient, count in [
        (jax.grad(g), 1),
        (jax.jit(jax.grad(g)), 1),
        (jax.grad(jax.jit(g)), 1),
        (jax.jit(jax.grad(scanned)), 3),
        (lambda x: jax.vmap(jax.grad(g))(jnp.stack([2 * x, x]))[1], 2),
    ]:
        runs()
        assert_allclose(gradient(X), expected, rtol=1e-4)
        assert runs() == count


def test_tapes_are_freed(stepper):
    def tapes():
        gc.collect()
        return sum(type(each) is Tape for each in gc.get_objects())

    g = odyssey.to_jax(stepper, n=3)
    before = tapes()
    for step in [
        jax.jit(jax.grad(g)),
        jax.jit(lambda x: jax.value_and_grad(g)(x)[0]),
        lambda x: jax.vjp(g, x),
    ]:
        for _ in range(10):
            jax.block_until_ready(step(X))
    assert tapes() - before <= 2


def test_the_value_is_as_precise_as_the_point(stepper):
    g = odyssey.to_jax(stepper, n=3)
    for dtype in jnp.float32, jnp.float64:
        value, gradient = jax.value_and_grad(g)(X.astype(dtype))
        assert value.dtype == gradient.dtype == dtype
    with jax.enable_x64(False):
        check_grads(g, [X], order=2, eps=1e-2)


def test_faults_are_named(stepper, counting):
    g = odyssey.to_jax(stepper, n=3)
    for error, words, call in [
        (odyssey.FortranError, "TOO LARGE", lambda: g(100 * X)),
        (RuntimeError, "TOO LARGE", lambda: jax.jit(jax.grad(g))(100 * X).block_until_ready()),
        (ValueError, "X has shape", lambda: jax.jit(g)(jnp.ones(3))),
        (ValueError, "no higher", lambda: jax.jacfwd(jax.hessian(g))(X)),
        (TypeError, "twice", lambda: odyssey.to_jax(stepper, x=X)),
        (TypeError, "takes a model", lambda: odyssey.to_jax(g)),
        (odyssey.FortranError, "fresh=True", lambda: jax.jacfwd(odyssey.to_jax(counting))(1.0)),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert np.isfinite(jax.jit(jax.grad(g))(X)).all()
