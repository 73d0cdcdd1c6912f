"""`odyssey generate`, and the project file that it reads.

A key of the file is a long option of `tangent` or `cotangent`. The file is turned into their
command lines, so the two cannot drift apart.
"""

import glob
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from odyssey.cli.derive import Job, job_command
from odyssey.cli.options import PATH, print_paths
from odyssey.diagnostics import UsageError, nearest
from odyssey.driver.writing import stale, write_files

PROJECT_FILE = "odyssey.toml"
VERSION = 1
_COMMANDS = {mode: job_command(mode, lambda job: job) for mode in ("tangent", "cotangent")}


@click.command()
@click.argument("project", type=PATH, default=PROJECT_FILE)
@click.option("--check", is_flag=True, help="Write nothing, and fail if the output is stale.")
def generate(project: Path, check: bool) -> None:
    """Write every derivative that a project file lists.

    PROJECT is the file, or the folder that holds odyssey.toml. Prints the files to compile, in
    compile order.
    """
    files: dict[Path, bytes] = {}
    read: list[Path] = []
    for job in read_project(project / PROJECT_FILE if project.is_dir() else project):
        sources = job.reading.load(job.request.head)
        read += sources.files
        for path, data in job.generate(sources).items():
            if files.setdefault(path, data) != data:
                raise UsageError(f"two derivatives write {path}; give one a `name` or `output`.")
    if not check:
        write_files(files, read)
        print_paths(files)
    elif outdated := stale(files):
        for path in outdated:
            click.echo(f"{path}: error: stale or missing; run `odyssey generate`.", err=True)
        raise click.exceptions.Exit(1)


def read_project(path: Path) -> list[Job]:
    try:
        shared = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return [_relative_to(path.parent, job) for job in _jobs(shared)]
    except click.UsageError as error:
        raise UsageError(f"{path}: {error.format_message()}") from error
    except ValueError as error:  # bad TOML, bad UTF-8, or a UsageError
        raise UsageError(f"{path}: {error}") from error


def _jobs(shared: dict[str, Any]) -> Iterator[Job]:
    if shared.pop("version", None) != VERSION:
        raise UsageError(f"this Odyssey reads project files that say `version = {VERSION}`.")
    tables = shared.pop("derivative", None)
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise UsageError("each head needs a table headed [[derivative]].")
    for table in tables:
        settings = shared | table
        for key in "sources", "head", "modes":
            if not settings.get(key):
                raise UsageError(f"`{key}` is missing, from the top and from a [[derivative]].")
        modes, sources = _listed(settings, "modes"), _listed(settings, "sources")
        del settings["modes"], settings["sources"]
        for mode in modes:
            if mode not in _COMMANDS:
                raise UsageError(f"`modes` may hold {' and '.join(_COMMANDS)}, not {mode}.")
            command = _COMMANDS[mode]
            arguments = [*_options(command, settings), "--", *sources]
            yield command.invoke(command.make_context(mode, arguments))


def _options(command: click.Command, settings: dict[str, Any]) -> Iterator[str]:
    known = {
        flag.removeprefix("--"): option
        for option in command.params
        for flag in option.opts
        if isinstance(option, click.Option) and flag.startswith("--")
    }
    for key, value in settings.items():
        if command.name == "tangent" and key in ("checkpoint", "memory"):
            continue
        if key not in known:
            raise UsageError(f"{command.name} has no setting `{key}`.{nearest(key, known)}")
        if known[key].is_flag:
            if not isinstance(value, bool):
                raise UsageError(f"`{key}` must be true or false.")
            yield from [f"--{key}"] if value else []
        elif isinstance(value, list) and not known[key].multiple:
            raise UsageError(f"`{key}` takes one value, not a list.")
        else:
            yield from (f"--{key}={item}" for item in _listed(settings, key))


def _listed(settings: dict[str, Any], key: str) -> list[str]:
    items = settings[key] if isinstance(settings[key], list) else [settings[key]]
    if any(type(item) not in (str, int) for item in items):
        raise UsageError(f"`{key}` takes strings or whole numbers.")
    return [str(item) for item in items]


def _relative_to(folder: Path, job: Job) -> Job:
    reading = job.reading
    include_dirs = tuple(folder / path for path in reading.options.include_dirs)
    exclude = reading.options.exclude  # as written too, for a pattern such as `old_*.f`
    exclude += tuple(Path(glob.escape(str(folder)), pattern).as_posix() for pattern in exclude)
    reading = replace(
        reading,
        paths=tuple(folder / path for path in reading.paths),
        options=replace(reading.options, include_dirs=include_dirs, exclude=exclude),
    )
    return replace(job, reading=reading, folder=folder / job.folder)
