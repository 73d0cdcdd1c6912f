"""`to_torch`, against PyTorch's own checkers."""

import gc

import torch
from numpy.testing import assert_allclose
from torch import func
from torch.autograd import gradcheck, gradgradcheck

import odyssey
from odyssey.native.tapes import Tape


def check(function, *point):
    tensors = [torch.tensor(part, requires_grad=True) for part in point]
    assert gradcheck(function, tensors, check_forward_ad=True)
    assert gradgradcheck(function, tensors, check_fwd_over_rev=True)


def test_several_real_and_complex_variables(several):
    model, point = several
    h = odyssey.to_torch(model)
    for found, expected in zip(h(point), model(point), strict=True):
        assert_allclose(found, expected)
    check(h, *point)


def test_jacobians_hessians_and_batches(several):
    h, (a, s, z) = odyssey.to_torch(several[0]), map(torch.tensor, several[1])

    def cost(a, s):
        b, u, s = h(a, s, z)
        return b @ b + abs(u) * s

    def written(a, s):
        b = torch.sin(a[:, 0] * s) * a[:, 1] + z.imag**2
        return b @ b + abs(z * z * s + z.conj() * a[0, 1]) * s * b[0]

    many = torch.stack([a, 2 * a], -1), s * torch.arange(1, 4)
    for transformed, arguments in [
        (func.hessian, (a, s)),
        (lambda f: func.jacrev(func.jacfwd(f, 1)), (a, s)),
        (lambda f: func.jacfwd(func.jacfwd(f, 1)), (a, s)),
        (lambda f: func.vmap(func.vmap(func.grad(f), (2, None)), (None, 0)), many),
        (lambda f: func.grad(lambda a, s: func.vmap(f, (None, 0))(a, s).sum()), (a, many[1])),
    ]:
        found, expected = (transformed(f)(*arguments) for f in (cost, written))
        assert_allclose(found, expected, atol=1e-12)


def test_the_backward_pass_does_not_run_the_model(stepper, runs):
    h, x = odyssey.to_torch(stepper, n=300), torch.tensor([0.5, 0.8])
    expected = stepper.grad(x.numpy(), n=300)

    def by_backward(x):
        h(x := x.clone().requires_grad_()).mul_(2).backward()
        return x.grad / 2

    for gradient, count in [
        (by_backward, 1),
        (func.grad(h), 1),
        (lambda x: func.vmap(func.grad(h))(torch.stack([2 * x, x]))[1], 2),
        (lambda x: func.grad(lambda xs: func.vmap(h)(xs).sum())(torch.stack([2 * x, x]))[1], 2),
    ]:
        runs()
        found = gradient(x)
        assert (found.dtype, runs()) == (torch.float32, count)
        assert_allclose(found, expected, rtol=1e-4)


def test_the_backward_pass_frees_the_tape(stepper):
    def tapes():
        return sum(type(each) is Tape for each in gc.get_objects())

    h, x = odyssey.to_torch(stepper, n=3), torch.ones(2, requires_grad=True)
    gc.collect()
    before, losses = tapes(), [h(x) for _ in range(10)]
    assert tapes() - before >= 9
    for loss in losses:
        loss.backward()
    assert tapes() - before <= 1
