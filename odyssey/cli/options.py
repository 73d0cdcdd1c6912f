"""What the commands share: reading the sources, choosing the head, showing the outcome."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from odyssey import frontend
from odyssey.cli.progress_bar import showing_progress
from odyssey.diagnostics import Diagnostic, UsageError, nearest
from odyssey.frontend.fflags import options_from, shorthands, split_flags
from odyssey.immutable import immutable
from odyssey.report.codes import WHY
from odyssey.report.text import format_diagnostic

Callback = Callable[..., Any]
Decorator = Callable[[Callback], Callback]
PATH = click.Path(path_type=Path)


@immutable()
class Reading:
    """The sources, how to read them, and what to make of the diagnostics."""

    paths: tuple[Path, ...]
    options: frontend.Options
    silenced: tuple[str, ...]
    strict: bool
    flags: tuple[str, ...]  # that the options come from

    def after(self, flags: Sequence[str]) -> "Reading":
        """As if these flags had been given first."""
        how = options_from([*flags, *self.flags], self.options.exclude)
        return replace(self, options=replace(how, rules=self.options.rules))

    def load(self, *heads: str) -> frontend.Sources:
        """Read what the heads reach, and show the reader's diagnostics."""
        sources = self.read(*heads)
        self.show(sources.diagnostics)
        return sources

    def read(self, *heads: str) -> frontend.Sources:
        with showing_progress():
            return frontend.read(self.paths, self.options, heads)

    def callable(self, head: str, named: Sequence[str], setup: str) -> frontend.Sources:
        """For a head that is to be run from here."""
        from odyssey.native.adapter import read_callable  # slow to import

        with showing_progress():
            return read_callable(self.paths, self.options, head, named, setup)

    def show(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Print them to standard error, and end the command if they fail it."""
        kept = self.kept(diagnostics)
        shown = click.get_current_context().meta.setdefault("shown", set())  # by a project's jobs
        for diagnostic in kept:
            if diagnostic not in shown:
                click.echo(format_diagnostic(diagnostic), err=True)
        shown.update(kept)
        self.judge(kept)

    def kept(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        """Each once, without the silenced ones. An error cannot be silenced."""
        unique = dict.fromkeys(diagnostics)
        return [d for d in unique if d.severity == "error" or d.code not in self.silenced]

    def judge(self, diagnostics: Iterable[Diagnostic]) -> None:
        severities = {diagnostic.severity for diagnostic in diagnostics}
        if "error" in severities:
            raise click.exceptions.Exit(1)
        if self.strict and "warning" in severities:
            click.echo("odyssey: error: --strict allows no warnings.", err=True)
            raise click.exceptions.Exit(1)


def print_paths(paths: Iterable[Path]) -> None:
    for path in paths:
        click.echo(os.fsencode(path))


def options(*decorators: Decorator) -> Decorator:
    """Several options as one decorator; --help lists them in this order."""
    return lambda callback: functools.reduce(lambda f, d: d(f), reversed(decorators), callback)


def list_option(flag: str, metavar: str, help: str) -> Decorator:
    """An option that may be repeated, and takes words separated by commas."""

    def split(_: click.Context, __: click.Parameter, values: Sequence[str]) -> tuple[str, ...]:
        words = tuple(word.strip() for value in values for word in value.split(","))
        if not all(words):
            raise click.BadParameter("a name is empty.")
        return words

    return click.option(flag, multiple=True, metavar=f"{metavar},...", callback=split, help=help)


def selection_options(*, head_required: bool = True) -> Decorator:
    """Passes `head` ("" if there is none), `wrt`, `of` and `sizes`."""

    def check_head(_: click.Context, __: click.Parameter, head: str | None) -> str:
        if head is not None and not head.strip():
            raise click.BadParameter("the name is empty.")
        return (head or "").strip()

    return options(
        click.option(
            "--head",
            required=head_required,
            callback=check_head,
            metavar="ROUTINE",
            help="The routine to start from.",
        ),
        list_option(
            "--wrt", "NAME", "The inputs: arguments or COMMON variables. [all real arguments]"
        ),
        list_option("--of", "NAME", "The outputs. [all real arguments, and the result]"),
        click.option(
            "--size",
            "sizes",
            multiple=True,
            metavar="NAME=EXPR",
            help="The extent of an array, where the program does not give it.",
        ),
    )


_READING = options(
    click.argument("sources", nargs=-1, required=True, type=PATH),
    click.option(
        "-I",
        "--include",
        multiple=True,
        type=PATH,
        metavar="DIR",
        help="Look for included files here too.",
    ),
    click.option(
        "-D", "--define", multiple=True, metavar="NAME[=V]", help="Define a macro for .F files."
    ),
    click.option(
        "--line-length",
        type=click.IntRange(min=0),
        default=72,
        metavar="N",
        help="The last column that holds code; 0 for no limit. [72]",
    ),
    click.option("--real8", is_flag=True, help="Read as gfortran -fdefault-real-8 does."),
    click.option(
        "--fflags",
        multiple=True,
        metavar="FLAGS",
        help="The flags that the sources are compiled with, as gfortran or Intel spells them.",
    ),
    click.option("--exclude", multiple=True, metavar="GLOB", help="Leave these files out."),
    click.option(
        "--rules", is_flag=True, help="Use the BLAS and LAPACK rules even where there is source."
    ),
    list_option("--silence", "CODE", "Leave out the warnings and notes with these codes."),
    click.option("--strict", is_flag=True, help="Fail if there is a warning."),
)


def reading_options(callback: Callback) -> Callback:
    """SOURCES and the options for reading them, passed as one argument, `reading`."""

    @functools.wraps(callback)
    def gather(
        sources: tuple[Path, ...],
        include: tuple[Path, ...],
        define: tuple[str, ...],
        line_length: int,
        real8: bool,
        fflags: tuple[str, ...],
        exclude: tuple[str, ...],
        rules: bool,
        silence: tuple[str, ...],
        strict: bool,
        **others: Any,
    ) -> Any:
        for code in silence:
            if code not in WHY:
                hint = nearest(code, WHY)
                raise UsageError(f"--silence {code}: no warning or note has that code.{hint}")
        flags = (*shorthands(include, define, line_length, real8), *split_flags(fflags))
        how = replace(options_from(flags, exclude), rules=rules)
        return callback(reading=Reading(sources, how, silence, strict, flags), **others)

    return _READING(gather)
