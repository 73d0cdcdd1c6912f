"""`odyssey package`."""

from pathlib import Path
from typing import Any

import click

from odyssey import driver
from odyssey.cli.checkpoint_options import checkpoint_options
from odyssey.cli.model_options import model_options
from odyssey.cli.options import (
    PATH,
    Reading,
    list_option,
    print_paths,
    reading_options,
    selection_options,
)
from odyssey.cli.progress_bar import showing_progress
from odyssey.cli.running import library_options, setup_option


@click.command()
@selection_options()
@click.option("--name", "title", required=True, metavar="NAME", help="What users will import.")
@click.option("--version", default="0.1.0", metavar="VERSION", help="The wheel's. [0.1.0]")
@click.option("-o", "--output", type=PATH, metavar="DIR", help="The project's folder. [NAME]")
@list_option(
    "--only",
    "CALL",
    "Compile only these: grad, jvp, vjp, linearize, jacobian, sparsity, hessian. [all]",
)
@setup_option
@library_options
@model_options
@checkpoint_options
@reading_options
def package(
    reading: Reading,
    title: str,
    version: str,
    output: Path | None,
    only: tuple[str, ...],
    setup: str,
    libraries: tuple[str, ...],
    folders: tuple[Path, ...],
    **selection: Any,
) -> None:
    """Write a Python project that holds the compiled model.

    `pip wheel DIR` then builds a wheel that needs NumPy, but neither Odyssey nor a compiler. The
    variables FC and FFLAGS choose the compiler and its flags. Prints the project's folder.
    """
    from odyssey.api.packaging import Distribution, compile_calls, write_project
    from odyssey.native.builder import Builder
    from odyssey.native.compile_flags import environment_flags
    from odyssey.native.compiler import find_compiler

    distribution, request = Distribution(title, version), driver.Request(**selection)
    reading = reading.after(environment_flags())
    sources = reading.callable(request.head, [*request.wrt, *request.of], setup)
    compiler = find_compiler(["-O2"], libraries, folders)
    builder = Builder(sources, reading.options, request, setup, compiler)
    with showing_progress():
        compiled = compile_calls(builder, only)
    reading.show(builder.diagnostics)
    write_project(builder, compiled, distribution, folder := output or Path(title))
    for call, error in compiled.lacking.items():
        click.echo(f"odyssey: note: the model has no `{call}`: {error}", err=True)
    if compiled.needed:
        names = ", ".join(compiled.needed)
        click.echo(f"odyssey: note: the project holds copies of {names}.", err=True)
    print_paths([folder])
