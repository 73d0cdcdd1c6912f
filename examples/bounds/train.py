"""Trains the networks of networks.f, and writes their weights for `odyssey bounds --inputs`.

    python train.py FOLDER

Needs SciPy, and scikit-learn for its 8 by 8 digits.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

DEPTHS = (3, 4, 5)  # of the classifiers, in layers
WIDTH = 100


def forward(layers, x):
    """The input of each layer, and the last one's output before any softplus."""
    inputs = [x]
    for weights, biases in layers[:-1]:
        inputs.append(np.logaddexp(0, inputs[-1] @ weights.T + biases))
    return inputs, inputs[-1] @ layers[-1][0].T + layers[-1][1]


def train(sizes, x, loss, seed, steps):
    """`loss` gives its value and its gradient in the last layer's output."""
    shapes = [(outputs, inputs + 1) for inputs, outputs in pairwise(sizes)]
    ends = np.cumsum([rows * columns for rows, columns in shapes])

    def layers_of(flat):
        matrices = map(np.reshape, np.split(flat, ends[:-1]), shapes)
        return [(matrix[:, :-1], matrix[:, -1]) for matrix in matrices]

    def objective(flat):
        layers, gradient = layers_of(flat), []
        inputs, output = forward(layers, x)
        value, back = loss(output)
        for (weights, _), h in zip(layers[::-1], inputs[::-1], strict=True):
            gradient.insert(0, np.c_[back.T @ h, back.sum(0)].ravel())
            back = back @ weights * -np.expm1(-h)  # the slope of the softplus, from its value
        return value + 1e-5 * flat @ flat, np.concatenate(gradient) + 2e-5 * flat

    random = np.random.default_rng(seed)
    start = np.concatenate([random.normal(0, s[1] ** -0.5, s).ravel() for s in shapes])
    fit = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": steps})
    return layers_of(fit.x)


def polynomial(seed=0, steps=300):
    """The arguments of NET, fitted to a quadratic in five inputs with five interactions."""
    x = np.random.default_rng(seed).random((500, 5))
    target = (x @ [1, 0.8, 0.6, 0.4, 0.2] + (x * np.roll(x, 1, 1)) @ [1, -1, 0.5, -0.5, 1])[:, None]

    def loss(z):
        miss = np.logaddexp(0, z) - target
        return (miss**2).mean(), 2 * miss * expit(z) / len(z)

    layers = train((5, 64, 10, 1), x, loss, seed, steps)
    return {
        f"{k}{i}": a for i, layer in enumerate(layers, 1) for k, a in zip("wb", layer, strict=True)
    }


def classifier(depth, steps=150):
    """The arguments of HAZE, the held-out images that it gets right, and their share."""
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    images, is_held = images / 16, np.arange(len(labels)) % 5 == 0
    wanted = np.eye(10)[labels[~is_held]]

    def loss(z):
        logs = log_softmax(z, 1)
        return -(logs * wanted).sum() / len(z), (np.exp(logs) - wanted) / len(z)

    layers = train((64, *[WIDTH] * (depth - 1), 10), images[~is_held], loss, depth, steps)
    is_right = forward(layers, images)[1].argmax(1) == labels
    (w1, b1), *hidden, (wo, bo) = layers
    wh, bh = (np.stack(parts, -1) for parts in zip(*hidden, strict=True))
    arguments = {"w1": w1, "b1": b1, "wh": wh, "bh": bh, "wo": wo, "bo": bo}
    return arguments, images[is_held & is_right], is_right[is_held].mean()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "net.npz", **polynomial())
    for depth in DEPTHS:
        arguments, images, accuracy = classifier(depth)
        np.savez(folder / f"haze{depth}.npz", x=images[0], **arguments)
        np.save(folder / f"images{depth}.npy", images)
        print(f"{depth} layers: {accuracy:.1%} of the held-out digits are right")
