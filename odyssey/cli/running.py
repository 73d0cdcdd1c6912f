"""The options of the commands that run a head: its inputs, and the form of the results."""

from importlib.util import find_spec
from pathlib import Path

import click

from odyssey.cli.options import PATH, Decorator, options
from odyssey.diagnostics import UsageError

_PLOT_FORMATS = (".png", ".svg", ".pdf")

setup_option = click.option(
    "--setup", default="", metavar="ROUTINE", help="Call this first, to fill COMMON."
)
library_options = options(
    click.option(
        "-l", "libraries", multiple=True, metavar="NAME", help="Link this library, or file."
    ),
    click.option(
        "-L",
        "folders",
        multiple=True,
        type=PATH,
        metavar="DIR",
        help="Look for libraries here too.",
    ),
)
input_options = options(
    click.option(
        "--set",
        "values",
        multiple=True,
        metavar="NAME=V[,V...]",
        help="The value of an argument or a COMMON variable.",
    ),
    click.option(
        "--inputs", type=PATH, metavar="F.npz", help="Values, by name, from a NumPy file."
    ),
    setup_option,
)


def result_options(plot_help: str) -> Decorator:
    return options(
        click.option(
            "--plot", "picture", type=PATH, callback=_plottable, metavar="FILE", help=plot_help
        ),
        click.option(
            "--format", "form", type=click.Choice(["text", "json"]), default="text", help="[text]"
        ),
    )


def _plottable(_: click.Context, __: click.Parameter, picture: Path | None) -> Path | None:
    if picture and picture.suffix not in _PLOT_FORMATS:
        raise UsageError(f"--plot {picture}: the name must end in {' or '.join(_PLOT_FORMATS)}.")
    if picture and not find_spec("matplotlib"):
        raise UsageError("--plot needs Matplotlib: pip install matplotlib")
    return picture
