"""The results as a bar chart."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmark.measure import ENTRANTS, Measurement

LABELS = {
    "tangent": "Odyssey tangent",
    "cotangent": "Odyssey cotangent",
    "reference": "Reference adjoint",
    "tapenade": "Tapenade adjoint, default options",
}


def plot(results: dict[str, dict[str, Measurement]], path: Path) -> None:
    """`results` is by kernel, then by entrant."""
    entrants = [name for name in ENTRANTS if any(name in row for row in results.values())]
    width = 0.8 / len(entrants)
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    time, memory = figure.subplots(2, sharex=True)
    for column, entrant in enumerate(entrants):
        bars = [(i, row[entrant]) for i, row in enumerate(results.values()) if entrant in row]
        centres = [i - 0.4 + (column + 0.5) * width for i, _ in bars]
        time.bar(centres, [result.ratio for _, result in bars], width, label=LABELS[entrant])
        memory.bar(centres, [result.megabytes for _, result in bars], width)
    for axes, label in (time, "Time / original's"), (memory, "Memory added (MB)"):
        axes.set_yscale("symlog", linthresh=1, linscale=0.3)
        axes.set_ylabel(f"{label}, log scale")
        axes.yaxis.set_major_formatter("{x:g}")
        for group in axes.containers:
            axes.bar_label(group, fmt=_rounded, fontsize=7)
        axes.set_ylim(0, 2.5 * axes.get_ylim()[1])
    memory.set_xticks(range(len(results)), list(results))
    figure.legend(loc="outside upper center", ncols=len(entrants), frameon=False)
    figure.savefig(path, dpi=120)


def _rounded(value: float) -> str:
    return f"{value:.1f}" if value < 10 else f"{value:.0f}"
