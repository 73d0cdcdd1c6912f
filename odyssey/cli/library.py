"""`odyssey library` and `odyssey describe`."""

from pathlib import Path
from typing import Any

import click

from odyssey.cli.model_options import model_options
from odyssey.cli.options import PATH, Reading, print_paths, reading_options, selection_options
from odyssey.diagnostics import UsageError
from odyssey.driver import Request
from odyssey.driver import descriptions as descriptions
from odyssey.driver.writing import placed, write_files


@click.command()
@selection_options()
@click.option("-o", "--output", type=PATH, default="generated", metavar="DIR", help="[generated]")
@model_options
@reading_options
def library(reading: Reading, output: Path, **selection: Any) -> None:
    """Write both derivatives, and a summary for callers.

    The summary stands for the source. Prints the files to compile, in compile order.
    """
    sources = reading.load(selection["head"])
    texts, diagnostics = descriptions.library(sources.program, Request(**selection))
    reading.show(diagnostics)
    files = placed(texts, output)
    write_files(files, sources.files)
    print_paths([*files][:-1])


@click.command()
@selection_options()
@click.option("-o", "--output", type=PATH, default=".", metavar="DIR", help="[.]")
@reading_options
def describe(reading: Reading, output: Path, **selection: Any) -> None:
    """Write the skeleton of your own rule for a routine.

    The head is in SOURCES, or is called there. Prints the files to fill in.
    """
    sources = reading.read()
    if selection["head"].upper() in sources.program:
        sources = reading.load(selection["head"])
    texts = descriptions.skeleton(sources.program, Request(**selection))
    files = placed(texts, output)
    for path in filter(Path.exists, files):
        raise UsageError(f"{path} exists, and is not overwritten. Give another folder with -o.")
    write_files(files, sources.files)
    print_paths(files)
