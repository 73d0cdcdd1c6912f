"""`odyssey check`."""

from pathlib import Path
from typing import Any

import click

from odyssey import driver
from odyssey.check.results import Results
from odyssey.cli.checkpoint_options import checkpoint_options
from odyssey.cli.model_options import model_options
from odyssey.cli.options import Reading, options, reading_options, selection_options
from odyssey.cli.progress_bar import showing_progress
from odyssey.cli.running import input_options, library_options, result_options
from odyssey.report.check import as_json, explanation, plot, verdict_as_text

_OWN = options(
    input_options,
    click.option(
        "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="For random values. [0]"
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 1e6, min_open=True),
        default=60,
        metavar="SECONDS",
        help="The time limit for one run. [60]",
    ),
    library_options,
    result_options("Plot error against step."),
)


@click.command()
@selection_options()
@_OWN
@model_options
@checkpoint_options
@reading_options
def check(
    reading: Reading,
    values: tuple[str, ...],
    inputs: Path | None,
    setup: str,
    seed: int,
    timeout: float,
    libraries: tuple[str, ...],
    folders: tuple[Path, ...],
    picture: Path | None,
    form: str,
    **selection: Any,
) -> None:
    """Build the derivatives and test them against the original.

    SOURCES are files or folders. Real inputs that are not given are random. The variables FC and
    FFLAGS choose the compiler and its flags, which are read as --fflags is.
    """
    from odyssey.check import run
    from odyssey.native.builder import Builder
    from odyssey.native.compile_flags import environment_flags
    from odyssey.native.compiler import find_compiler

    request = driver.Request(**selection)
    reading = reading.after(environment_flags())
    sources = reading.read(request.head, *filter(None, [setup]))
    compiler = find_compiler([], libraries, folders)
    builder = Builder(sources, reading.options, request, setup, compiler)
    with showing_progress() as clear:

        def announce(results: Results) -> None:
            if form == "text":
                clear()
                click.echo(verdict_as_text(results))

        settings = run.Settings(values, inputs, seed, timeout, bool(picture))
        results = run.check(builder, settings, announce)
    diagnostics = reading.kept([*builder.diagnostics, *filter(None, [results.cause])])
    for text in [as_json(results, diagnostics)] if form == "json" else explanation(results):
        click.echo(text)
    if picture and results.error_curves:
        plot(results, picture)
    (reading.judge if form == "json" else reading.show)(diagnostics)
