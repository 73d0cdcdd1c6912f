"""What `odyssey bounds` found, as text, JSON and a plot."""

import json
import math
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import combinations_with_replacement, islice
from pathlib import Path
from typing import Any

import numpy as np

from odyssey.bounding.enclosure import Enclosure
from odyssey.bounding.problem import Problem
from odyssey.diagnostics import Diagnostic
from odyssey.report.check import diagnostic_as_json

VERSION = 1
DIGITS = 6
MOST_PLOTTED = 40  # entries of each order


def _entries(problem: Problem, order: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    """The name and the index of each distinct derivative."""
    inputs = problem.labels(problem.interface.wrt)
    for row, output in enumerate(problem.labels(problem.interface.of)):
        for columns in combinations_with_replacement(range(len(inputs)), order):
            below = " ".join(f"d{inputs[column]}" for column in columns)
            name = f"d{order if order > 1 else ''}{output}/{below}" if order else output
            yield name, (row, *columns)


def _rounded(number: float, rounding: str) -> str:
    """Rounded outwards, so that what is printed is a bound too."""
    if math.isinf(number) or number == 0:
        return f"{number + 0:g}"
    return f"{Context(DIGITS, rounding).create_decimal(float(number)):g}"


def _verdict(both: str, first: str, second: str, is_first: bool, is_second: bool) -> str | None:
    return (both if is_second else first) if is_first else second if is_second else None


def _monotone(found: Enclosure) -> list[list[str | None]]:
    return [
        [_verdict("constant", "increasing", "decreasing", *pair) for pair in zip(*row, strict=True)]
        for row in zip(*found.monotone(), strict=True)
    ]


def _convex(found: Enclosure) -> list[str | None]:
    pairs = zip(*found.convex(), strict=True)
    return [_verdict("linear", "convex", "concave", *pair) for pair in pairs]


def as_text(problem: Problem, found: Enclosure, domain: str) -> str:
    highest = len(found.derivatives) - 1
    monotone = _monotone(found) if highest >= 1 else []
    convex = _convex(found) if highest >= 2 else []
    rows = [("", "low", "high", "")]
    for order, bounds in enumerate(found.derivatives):
        for name, index in _entries(problem, order):
            verdict = convex[index[0]] if convex and order == 0 else None
            verdict = monotone[index[0]][index[1]] if order == 1 else verdict
            low, high = bounds.low[index], bounds.high[index]
            rows.append(
                (name, _rounded(low, ROUND_FLOOR), _rounded(high, ROUND_CEILING), verdict or "")
            )
    width = max(len(row[0]) for row in rows)
    lines = [f"{problem.interface.head}: bounds over the box, by {domain}s", ""]
    lines += (f"  {a:{width}} {b:>13} {c:>13}  {d}".rstrip() for a, b, c, d in rows)
    if highest >= 1 and found.is_continuous:
        largest, euclid = (_rounded(found.lipschitz(n), ROUND_CEILING) for n in (math.inf, 2))
        lines += ["", f"Lipschitz constant: {largest} in the maximum norm, {euclid} in the 2-norm"]
    elif highest >= 1:
        lines += ["", "No Lipschitz constant follows: there may be a jump or a singularity."]
    return "\n".join(lines)


def _listed(array: Any) -> Any:
    """As nested lists, with None for an infinity, which JSON lacks."""
    return np.where(np.isfinite(array), array, np.array(None)).tolist()


def as_json(problem: Problem, found: Enclosure, domain: str, diagnostics: list[Diagnostic]) -> str:
    order = len(found.derivatives) - 1
    report = {
        "version": VERSION,
        "head": problem.interface.head,
        "domain": domain,
        "inputs": problem.labels(problem.interface.wrt),
        "outputs": problem.labels(problem.interface.of),
        "derivatives": [
            {"low": _listed(d.low), "high": _listed(d.high)} for d in found.derivatives
        ],
        "continuous": found.is_continuous,
        "lipschitz": _listed(found.lipschitz()) if order >= 1 else None,
        "monotone": _monotone(found) if order >= 1 else None,
        "convex": _convex(found) if order >= 2 else None,
        "diagnostics": list(map(diagnostic_as_json, diagnostics)),
    }
    return json.dumps(report, indent=2)


def plot(
    problem: Problem, found: dict[str, Enclosure], samples: Sequence[Enclosure], path: Path
) -> None:
    """A panel for each order, with a bar for each domain. The suffix gives the format."""
    from matplotlib.figure import Figure

    orders = max(len(enclosure.derivatives) for enclosure in found.values())
    figure = Figure((9, 3.2 * orders), layout="constrained")
    for order, axes in enumerate(figure.subplots(orders, squeeze=False)[:, 0]):
        axes.use_sticky_edges = False
        names, entries = zip(*islice(_entries(problem, order), MOST_PLOTTED), strict=True)
        index, ticks = tuple(np.transpose(entries)), np.arange(len(names))
        for number, (domain, enclosure) in enumerate(found.items()):
            bounds = enclosure.derivatives[order][index]
            shown = np.isfinite(bounds.magnitude)
            low, high = bounds.low[shown], bounds.high[shown]
            axes.bar(ticks[shown], high - low, 0.7 - 0.3 * number, low, alpha=0.5, label=domain)
        points = np.ravel([sample.derivatives[order][index].low for sample in samples])
        axes.plot(np.tile(ticks, len(samples)), points, "k.", markersize=2, label="samples")
        axes.set_xticks(ticks, names, rotation=45, ha="right", parse_math=False)
    figure.axes[0].legend()
    figure.suptitle(f"{problem.interface.head}: bounds over the box", parse_math=False)
    figure.savefig(path)
