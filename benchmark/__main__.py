import math
from pathlib import Path
from statistics import geometric_mean

import click

from benchmark.measure import ENTRANTS, Failure, Kernel, Measurement, can_enter, measure

KERNELS = Path(__file__).with_name("kernels")


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--entrant", "entrants", multiple=True, type=click.Choice(ENTRANTS), default=ENTRANTS)
@click.option("--plot", "picture", type=Path, help="Draw the results in this .svg or .png file.")
def main(files: tuple[Path, ...], entrants: tuple[str, ...], picture: Path | None) -> None:
    """Time the derivatives of FILES, or of all the kernels, and print a Markdown table.

    A cell has the time as a multiple of the original's, and the peak memory added. A result counts
    only if it agrees with finite differences and with the other entrants.

    Tapenade enters when $TAPENADE is its command and $TAPENADE_STACK its compiled stack library.
    It runs with its default options and, unlike the others, does not return the values.
    """
    if picture:
        from benchmark.plot import plot  # before the long run, in case matplotlib is missing
    try:
        results = _measure_all(
            [Kernel.read(f) for f in files or sorted(KERNELS.glob("*.f"))], entrants
        )
    except Failure as failure:
        raise click.ClickException(str(failure)) from failure
    if picture:
        plot(results, picture)


def _measure_all(
    kernels: list[Kernel], wanted: tuple[str, ...]
) -> dict[str, dict[str, Measurement]]:
    entrants = [name for name in wanted if all(can_enter(kernel, name) for kernel in kernels)]
    if not entrants:
        raise Failure("no entrant can run; see --help")
    _print_row("kernel", entrants)
    _print_row("-" * 14, ["-" * 17 + ":"] * len(entrants))
    results = {}
    for kernel in kernels:
        row = results[kernel.head] = _measure_kernel(kernel, entrants)
        _print_row(kernel.head, [f"{r.ratio:.2f}x {r.megabytes:6.1f} MB" for r in row.values()])
    means = [geometric_mean(row[name].ratio for row in results.values()) for name in entrants]
    _print_row("geometric mean", [f"{mean:.2f}x" + " " * 10 for mean in means])
    return results


def _measure_kernel(kernel: Kernel, entrants: list[str]) -> dict[str, Measurement]:
    row: dict[str, Measurement] = {}
    for entrant in entrants:
        try:
            row[entrant] = measure(kernel, entrant)
        except Failure as failure:
            raise Failure(f"{kernel.head}, {entrant}: {failure}") from failure
        if not math.isclose(row[entrant].product, row[entrants[0]].product, rel_tol=1e-9):
            raise Failure(f"{kernel.head}: {entrant} and {entrants[0]} disagree")
    return row


def _print_row(title: str, cells: list[str]) -> None:
    click.echo(f"| {title:14} | {' | '.join(f'{cell:>18}' for cell in cells)} |")


main()
