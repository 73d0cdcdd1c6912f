"""Measures how much of each value and derivative is rounding.

A result that cancels is as noisy as its terms, whose size it does not show. So the program is run
at points very close together, and the noise is what a smooth curve through the results leaves.
"""

from typing import NamedTuple

import numpy as np

from odyssey.check.agreement import scaled
from odyssey.check.bench import Bench, Vector
from odyssey.check.child import RunFailure
from odyssey.native.loading import Array

# On one side only, and not at the point itself, lest a kink or a special case pass for noise.
_OFFSETS = np.sqrt(np.arange(2.5, 14)) - 1
_PARABOLAS = np.vander(_OFFSETS, 3)
_ROUGH_PART = np.eye(len(_OFFSETS)) - _PARABOLAS @ np.linalg.pinv(_PARABOLAS)
_CLOSE = 1e4  # in units of the last place


class Noise(NamedTuple):
    values: Vector
    derivatives: Vector


def noise(bench: Bench, mode: str, seeds: Vector, along: Vector, spacing: float = 0) -> Noise:
    """For each element. Seeds vary in size too, as that alone changes a linear part's rounding."""
    spacing = spacing or _CLOSE * bench.epsilon
    try:
        runs = [
            bench.run(mode, scaled(1 + offset, seeds), scaled(spacing * offset, along))
            for offset in _OFFSETS
        ]
    except RunFailure:  # the point is on the edge of the domain
        runs = [bench.run(mode, scaled(1 + offset, seeds)) for offset in _OFFSETS]
    slopes = [scaled(1 / (1 + k), run.derivatives) for k, run in zip(_OFFSETS, runs, strict=True)]
    outputs = bench.library.interface.of
    return Noise(
        {symbol: _rough([run.minus(runs[0], symbol) for run in runs]) for symbol in outputs},
        {symbol: _rough([slope[symbol] for slope in slopes]) for symbol in slopes[0]},
    )


def _rough(samples: list[Array]) -> Array:
    rough: Array = np.nan_to_num(abs(_ROUGH_PART @ np.array(samples)).max(axis=0), posinf=0)
    return rough
