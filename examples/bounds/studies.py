"""The two case studies of Laurel et al. (2022), on the networks that train.py wrote to FOLDER.

python studies.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from train import DEPTHS

import odyssey

SOURCE = Path(__file__).with_name("networks.f")
DOMAINS = ("interval", "zonotope")
HAZES = (0.001, 0.01, 0.03, 0.1, 0.3)
IMAGES = 10


def interpretation(folder):
    """How much narrower zonotopes make the gradient and the Hessian, in five small boxes."""
    net, at = odyssey.load(SOURCE, "net", "x", "y"), dict(np.load(folder / "net.npz"))
    found = [
        [odyssey.bounds(net, (x - 0.01, x + 0.01), at=at, order=2, domain=d) for d in DOMAINS]
        for x in np.random.default_rng(0).random((5, 5))
    ]
    for order, name in ((1, "gradient"), (2, "Hessian")):
        widths = np.array([[np.ptp(b.derivative(order), axis=0) for b in pair] for pair in found])
        print(f"{name}: {np.exp(np.log(widths[:, 0] / widths[:, 1]).mean()):.1f} times narrower")


def haze(folder):
    """The mean Lipschitz constant of the scores in the haze, from 0 up to each amount."""
    scores = odyssey.load(SOURCE, "haze", "alpha", "y")
    print("layers   haze   interval   zonotope    sampled")
    for depth in DEPTHS:
        weights = dict(np.load(folder / f"haze{depth}.npz"))
        cases = [weights | {"x": x} for x in np.load(folder / f"images{depth}.npy")[:IMAGES]]
        for most in HAZES:
            means = [
                np.mean(
                    [odyssey.bounds(scores, (0, most), at=at, domain=d).lipschitz() for at in cases]
                )
                for d in DOMAINS
            ]
            slopes = [[scores.jvp(a, 1, **at)[1] for a in np.linspace(0, most, 9)] for at in cases]
            means.append(np.abs(slopes).max((1, 2)).mean())
            print(f"{depth:6} {most:6}", *(f"{mean:10.1f}" for mean in means))


if __name__ == "__main__":
    interpretation(Path(sys.argv[1]))
    haze(Path(sys.argv[1]))
