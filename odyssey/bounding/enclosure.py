"""Bounds, and what follows from them."""

import math
from dataclasses import dataclass

import numpy as np

from odyssey.bounding.interval import EPSILON, Array, Interval, up
from odyssey.diagnostics import Diagnostic, Position, UsageError

JUMP, KINK, SINGULARITY = "possible-jump", "possible-kink", "possible-singularity"

_NOTHING_FOLLOWS = "no Lipschitz constant, monotonicity or convexity follows from them."


def flaw(code: str, position: Position | None) -> Diagnostic:
    if code == KINK:
        advice = "Both slopes are covered. Higher derivatives are bounded only away from the kink."
        return Diagnostic("note", code, "there may be a kink in the box", position, advice)
    if code == JUMP:
        advice = f"The bounds hold on both sides, but {_NOTHING_FOLLOWS}"
        return Diagnostic("warning", code, "a value may jump within the box", position, advice)
    advice = f"The bounds hold for the other inputs, but {_NOTHING_FOLLOWS}"
    message = "some inputs in the box may have no value here"
    return Diagnostic("warning", code, message, position, advice)


@dataclass(frozen=True)
class Enclosure:
    """Bounds on the derivatives of each order. Outputs are numbered in one list; so are inputs."""

    derivatives: tuple[Interval, ...]  # of order k, with an axis of outputs and k of inputs
    diagnostics: tuple[Diagnostic, ...]

    @property
    def is_continuous(self) -> bool:
        return all(diagnostic.code == KINK for diagnostic in self.diagnostics)

    def of_order(self, order: int) -> Interval:
        if order not in range(len(self.derivatives)):
            raise UsageError(f"That needs bounds of order {order} or more.")
        return self.derivatives[order]

    def lipschitz(self, norm: float = math.inf) -> float:
        if norm not in (1, 2, math.inf):
            raise UsageError(f"The norm is 1, 2 or math.inf, not {norm!r}.")
        sizes = self.of_order(1).magnitude
        if not (self.is_continuous and np.isfinite(sizes).all()):
            return math.inf
        return _norm(sizes, norm)

    def monotone(self) -> Array:
        """For each output and input: whether it never falls, and whether it never rises."""
        slopes = self.of_order(1)
        return (slopes.low >= 0) & self.is_continuous, (slopes.high <= 0) & self.is_continuous

    def convex(self) -> tuple[list[bool], list[bool]]:
        """For each output: whether it is convex, and whether it is concave."""
        hessians = self.of_order(2)
        is_smooth, each = not self.diagnostics, [hessians[i] for i in range(len(hessians.low))]
        convex = [is_smooth and _is_semidefinite(hessian) for hessian in each]
        return convex, [is_smooth and _is_semidefinite(-hessian) for hessian in each]


def _norm(sizes: Array, norm: float) -> float:
    """An upper bound on the norm, allowing for rounding in sums and in singular values."""
    if not sizes.any():
        return 0.0
    return float(up(np.linalg.norm(sizes, norm) * (1 + 16 * sum(sizes.shape) * EPSILON)))


def _is_semidefinite(matrix: Interval) -> bool:
    """Proved by Gershgorin's discs, or by the centre's least eigenvalue exceeding the radius."""
    sizes, count = matrix.magnitude, len(matrix.low)
    others = np.where(np.eye(count, dtype=bool), 0, sizes).sum(1)
    if np.all(matrix.low.diagonal() >= others * (1 + count * EPSILON)):
        return True
    if not np.isfinite(sizes).all():
        return False
    centre, radius = matrix.low / 2 + matrix.high / 2, matrix.high / 2 - matrix.low / 2
    slack = 16 * count * EPSILON * _norm(sizes, 2)
    return bool(np.linalg.eigvalsh(centre)[0] >= _norm(radius, 2) + slack)
