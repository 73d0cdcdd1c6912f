"""`odyssey tangent` and `odyssey cotangent`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import click

from odyssey import driver, frontend
from odyssey.cli.checkpoint_options import checkpoint_options
from odyssey.cli.model_options import model_options
from odyssey.cli.options import (
    PATH,
    Decorator,
    Reading,
    list_option,
    options,
    print_paths,
    reading_options,
    selection_options,
)
from odyssey.cli.progress_bar import showing_progress
from odyssey.diagnostics import UsageError, nearest
from odyssey.driver.tapenade import as_tapenade
from odyssey.driver.writing import listed, placed, write_files
from odyssey.immutable import immutable

CONVENTIONS = {"odyssey": driver.generate, "tapenade": as_tapenade}


@immutable()
class Job:
    """One head in one mode."""

    reading: Reading
    request: driver.Request
    folder: Path
    convention: str = "odyssey"
    with_sources: bool = False

    def generate(self, sources: frontend.Sources) -> dict[Path, bytes]:
        """The files, in compile order."""
        return placed(self.output(sources).files, self.folder)

    def output(self, sources: frontend.Sources) -> driver.Output:
        with showing_progress():
            output = CONVENTIONS[self.convention](sources.program, self.request)
        self.reading.show(output.diagnostics)
        return output


without_option = list_option(
    "--without", "NAME", f"Switch optimisations off: {', '.join(driver.OPTIMISATIONS)}, all."
)


def mode_options(mode: str) -> Decorator:
    kept = "--reuse" if mode == "tangent" else "--split"
    return options(
        click.option("--vector", is_flag=True, help="Take any number of directions in one call."),
        click.option("--order", default=1, metavar="D", help="Derivatives of this order. [1]"),
        click.option(kept, is_flag=True, help="Run the original once, for many later directions."),
    )


def job_command(
    mode: Literal["tangent", "cotangent"], action: Callable[[Job], object], help: str = ""
) -> click.Command:
    """A command that hands its options to `action` as a job. The project file uses it too."""

    @click.command(mode, help=help)
    @selection_options()
    @click.option(
        "-o",
        "--output",
        type=PATH,
        default="generated",
        metavar="DIR",
        help="The folder to write to. [generated]",
    )
    @click.option("--name", default="", metavar="NAME", help="Another name for the derived head.")
    @click.option("--no-values", is_flag=True, help="Keep only what the derivatives need.")
    @click.option(
        "--file-per-routine", is_flag=True, help="Write each routine to a file of its own."
    )
    @click.option(
        "--with-sources", is_flag=True, help="Print your own files too, all in compile order."
    )
    @mode_options(mode)
    @click.option(
        "--convention",
        type=click.Choice(list(CONVENTIONS)),
        default="odyssey",
        help="Whose names and argument order the head has. [odyssey]",
    )
    @model_options
    @without_option
    @(checkpoint_options if mode == "cotangent" else options())
    @reading_options
    def command(
        reading: Reading, output: Path, no_values: bool, without: tuple[str, ...], **fields: Any
    ) -> object:
        off, convention = switched_off(without), fields.pop("convention")
        with_sources = fields.pop("with_sources")
        fields["replaces_all"] = with_sources  # so that the lists of several heads can be joined
        request = driver.Request(mode=mode, values=not no_values, without=off, **fields)
        return action(Job(reading, request, output, convention, with_sources))

    return command


def switched_off(names: tuple[str, ...]) -> frozenset[str]:
    known = [*driver.OPTIMISATIONS, "all"]
    for name in names:
        if name not in known:
            hint = nearest(name, known) or f" Choose from {', '.join(known)}."
            raise UsageError(f"--without {name}: there is no such optimisation.{hint}")
    return frozenset(driver.OPTIMISATIONS if "all" in names else names)


def _run(job: Job) -> None:
    sources = job.reading.load(job.request.head)
    output = job.output(sources)
    files = placed(output.files, job.folder)
    write_files(files, sources.files)
    print_paths(listed(output, job.folder, sources.files) if job.with_sources else files)


_PRINTS = "\n\nSOURCES are files or folders. Prints the files to compile, in compile order."
tangent = job_command("tangent", _run, f"Write Fortran for a directional derivative.{_PRINTS}")
cotangent = job_command("cotangent", _run, f"Write Fortran for a gradient (or: adjoint).{_PRINTS}")
