"""Learn the reaction term r(u) that a Fortran diffusion model lacks, from one noisy run.

    python examples/reaction/train.py plot.png

The network gives r at each step, so its gradient passes through every step of the Fortran.
"""

import sys
from pathlib import Path

import torch
from matplotlib.figure import Figure

import odyssey

model = odyssey.load(Path(__file__).parent / "step.f", head="step", wrt="u,r", of="u")
step = odyssey.to_torch(model, d=0.004, dt=0.25)


def simulate(reaction, u, steps):
    """The state after each step."""
    states = []
    for _ in range(steps):
        u = step(u, reaction(u))
        states.append(u)
    return torch.stack(states)


def true_reaction(u):
    return 2 * u * (1 - u) * (u - 0.25)


def bump(cells, centre, width):
    return torch.exp(-(((torch.linspace(0, 1, cells) - centre) / width) ** 2))


def train(cells=64, steps=40, iterations=100):
    """The learnt reaction."""
    torch.manual_seed(0)
    start = bump(cells, 0.3, 0.2)
    observed = simulate(true_reaction, start, steps) + 0.01 * torch.randn(steps, cells)
    network = torch.nn.Sequential(torch.nn.Linear(1, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    optimiser = torch.optim.LBFGS(
        network.parameters(), max_iter=iterations, line_search_fn="strong_wolfe"
    )

    def reaction(u):
        return 0.1 * network(4 * u[:, None] - 2)[:, 0]

    def misfit():
        optimiser.zero_grad()
        loss = (simulate(reaction, start, steps) - observed).square().sum()
        loss.backward()
        return loss

    optimiser.step(misfit)
    return reaction


@torch.no_grad()
def plot(reaction, path):
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    u, unseen = torch.linspace(0, 1, 100), bump(100, 0.7, 0.15)
    for term, style, label in (true_reaction, "k-", "true"), (reaction, "C1--", "learnt"):
        left.plot(u, term(u), style, label=label)
        right.plot(u, simulate(term, unseen, 60)[9::25].T, style)
    right.plot(u, unseen, "k:", label="start")
    left.set(xlabel="u", ylabel="r(u)", title="The reaction term")
    right.set(xlabel="x", ylabel="u", title="Steps 10, 35 and 60 from an unseen start")
    left.legend()
    right.legend()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    plot(train(), sys.argv[1] if len(sys.argv) > 1 else "reaction.png")
