"""`odyssey bounds`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from odyssey import driver
from odyssey.cli.options import Reading, options, reading_options, selection_options
from odyssey.cli.running import input_options, result_options
from odyssey.diagnostics import SourceError

SAMPLES = 20

Ranges = dict[str, tuple[list[float], list[float]]]


def _ranges(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Ranges:
    ranges = {}
    for text in texts:
        name, _equals, ends = text.partition("=")
        try:
            low, high = (
                [float(word.upper().replace("D", "E")) for word in end.split(",")]
                for end in ends.split(":")
            )
        except ValueError:
            raise click.BadParameter(f"{text} is not like X=0:1, or X=0,2:1,3.") from None
        ranges[name] = low, high
    return ranges


_OWN = options(
    click.option(
        "--box",
        required=True,
        multiple=True,
        callback=_ranges,
        metavar="NAME=LOW:HIGH",
        help="The range of an input. An end is one number, or a list for an array.",
    ),
    input_options,
    click.option(
        "--order", type=int, default=1, metavar="D", help="The highest derivative to bound. [1]"
    ),
    click.option(
        "--domain",
        type=click.Choice(["interval", "zonotope"]),
        default="zonotope",
        help="[zonotope]",
    ),
    click.option(
        "--split",
        type=click.IntRange(1, 1 << 20),
        default=1,
        metavar="N",
        help="Cut the box into N pieces, for tighter bounds. [1]",
    ),
    result_options("Plot the bounds beside samples."),
)


@click.command()
@selection_options()
@_OWN
@reading_options
def bounds(
    reading: Reading,
    box: Ranges,
    values: tuple[str, ...],
    inputs: Path | None,
    setup: str,
    order: int,
    domain: str,
    split: int,
    picture: Path | None,
    form: str,
    **selection: Any,
) -> None:
    """Bound values and derivatives over a box of inputs.

    SOURCES are files or folders. Here --wrt defaults to the variables of --box, and --of to the
    real arguments that the head sets and its result. No compiler is needed.
    """
    import numpy as np

    from odyssey.bounding.problem import outputs_of, pose
    from odyssey.bounding.solve import enclose, samples
    from odyssey.check.inputs import given_values
    from odyssey.native.describe import interface_for
    from odyssey.report.bounds import as_json, as_text, plot

    head, wrt, of, sizes = (selection[key] for key in ("head", "wrt", "of", "sizes"))
    sources = reading.callable(head, (*wrt, *box, *of), setup)
    of = of or outputs_of(sources.program, head)
    interface = interface_for(
        sources.program, driver.Request(head, wrt or tuple(box), of, sizes=sizes)
    )
    shaped, listed = given_values(interface, values, inputs)
    ranges = {
        interface.variable(name): (np.squeeze(a), np.squeeze(b)) for name, (a, b) in box.items()
    }
    problem = pose(sources, interface, setup, shaped | listed, ranges)
    found = enclose(problem, order, domain, split)
    diagnostics = reading.kept([*sources.diagnostics, *found.diagnostics])
    if form == "json":
        click.echo(as_json(problem, found, domain, diagnostics))
    else:
        click.echo(as_text(problem, found, domain))
    if picture:
        bars = {domain: found}
        with suppress(SourceError):  # intervals leave more undecided
            bars = {"interval": enclose(problem, order, "interval", split)} | bars
        plot(problem, bars, samples(problem, order, SAMPLES), picture)
    (reading.judge if form == "json" else reading.show)(diagnostics)
