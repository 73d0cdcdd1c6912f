"""Sparse Jacobians: their patterns, and columns that can share a direction."""

from collections.abc import Callable
from typing import Any

import networkx as nx
import numpy as np
from scipy import sparse

from odyssey.diagnostics import UsageError
from odyssey.native.loading import Array

Pattern = Any  # a sparse array of booleans
# Given a group for each column, and a seed: each group's sum of columns, as a row.
Sums = Callable[[Array, float], Array]

_FANOUT = 8


def colours(pattern: Pattern) -> Array:
    """A number for each column, such that columns with one number have no row in common."""
    count = pattern.shape[1]
    if 2 * pattern.sum(axis=1).max(initial=0) > count:  # too dense for colouring to pay
        return np.arange(count)
    graph = nx.empty_graph(count)
    meeting = sparse.triu(pattern.T @ pattern, 1, "coo")
    graph.add_edges_from(zip(meeting.row.tolist(), meeting.col.tolist(), strict=True))
    found = nx.greedy_color(graph)
    return np.array([found[column] for column in range(count)], int)


def detect(sums: Sums, rows: int, columns: int) -> Pattern:
    """Find the pattern by seeding NaNs, which reach all that depends on them even at zero slope.

    Blocks of columns are refined to single columns. Blocks with no row in common share a direction.
    """
    width, index = _FANOUT, np.arange(columns)
    while width < columns:
        width *= _FANOUT
    pattern = sparse.coo_array(np.ones((rows, min(columns, 1)), bool))
    while width > 1:
        colour, width = colours(pattern), width // _FANOUT
        block = np.arange(-(-columns // width))
        group = colour[block // _FANOUT] * _FANOUT + block % _FANOUT
        reached = np.isnan(sums(group[index // width], np.nan))
        parts = sparse.kron(pattern, np.ones((1, _FANOUT), bool), "csr")[:, : len(block)].tocoo()
        is_there = reached[group[parts.col], parts.row]
        entries = parts.row[is_there], parts.col[is_there]
        pattern = sparse.coo_array((is_there[is_there], entries), parts.shape)
    return pattern.tocsr()


def recover(forward: Sums, reverse: Sums, given: Any, shape: tuple[int, int]) -> Any:
    """The matrix with that pattern, by columns or by rows, whichever should need fewer colours."""
    pattern = sparse.coo_array(sparse.csr_array(given).astype(bool))
    if pattern.shape != shape:
        raise UsageError(f"The Jacobian has shape {shape}, but the pattern has {pattern.shape}.")
    across, down = (pattern.sum(axis=axis).max(initial=0) for axis in (1, 0))
    if down < across:
        return _by_columns(reverse, pattern.T).T.tocsr()
    return _by_columns(forward, pattern)


def _by_columns(sums: Sums, pattern: Pattern) -> Any:
    colour = colours(pattern)
    found = sums(colour, 1.0)
    entries = colour[pattern.col], pattern.row
    values = found[entries]
    found[entries] = 0
    if found.any():
        raise UsageError("The Jacobian has an entry that the pattern lacks.")
    return sparse.csr_array((values, (pattern.row, pattern.col)), pattern.shape)
