"""Sorts inputs or outputs into a few groups, so that none is tested beside a far larger one."""

from collections.abc import Iterator

import numpy as np

from odyssey.check.bench import Vector
from odyssey.ir import Base
from odyssey.native.loading import Array

MOST_GROUPS = 8
_LEAST_WIDTH = 3  # of a band of sizes, in decades


def joined(vector: Vector) -> Array:
    return np.concatenate(list(vector.values()))


def in_groups(vector: Vector, sizes: Array) -> Iterator[Vector]:
    """For each group, the vector with all other elements zero. The smallest come first."""
    labels = _labels(sizes)
    ends = np.cumsum([len(array) for array in vector.values()])
    for label in np.unique(labels)[::-1]:
        masks = np.split(labels == label, ends[:-1])
        yield {s: array * mask for (s, array), mask in zip(vector.items(), masks, strict=True)}


def _labels(sizes: Array) -> Array:
    """A few elements are each alone. Many go into bands by size, and the zeros into their own."""
    if len(sizes) <= MOST_GROUPS:
        return np.arange(len(sizes))[::-1]
    decades = np.log10(sizes, where=sizes > 0, out=np.full(len(sizes), np.nan))
    bands = np.full(len(sizes), MOST_GROUPS - 1)
    if (sized := np.isfinite(decades)).any():
        depths = decades[sized].max() - decades[sized]
        bands[sized] = depths // max(_LEAST_WIDTH, depths.max() / (MOST_GROUPS - 1.01))
    parts = MOST_GROUPS // len(np.unique(bands))  # groups to spare divide the bands
    labels: Array = bands * parts + np.arange(len(sizes)) % parts
    return labels


def name_of(vector: Vector, chosen: Array) -> str:
    """Of the elements at these places in the joined vector."""
    names, start = [], 0
    for symbol, array in vector.items():
        own = chosen[(start <= chosen) & (chosen < start + len(array))] - start
        start += len(array)
        if len(own) == 1 and symbol.shape:
            parts = 2 if symbol.type.base is Base.COMPLEX else 1
            names.append(f"element {own[0] // parts + 1} of {symbol.name}")
        elif len(own):
            names.append(f"part of {symbol.name}" if symbol.shape else symbol.name)
    return ", ".join(names)
