"""What Odyssey offers to programs, as a set of facts, one a line.

Run as a script, with a release on the path, it writes that release's surface.txt:

    python tests/releases/surface.py tests/releases/RELEASE
"""

import inspect
import json
import re
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from click.testing import CliRunner

import odyssey
from odyssey.cli import odyssey as command_line

TYPE = r"(?:INTEGER|REAL|DOUBLE PRECISION|DOUBLE COMPLEX|COMPLEX|LOGICAL|CHARACTER)(?:\*\d+)?"


def surface(folder):
    """The commands run in the folder, and leave their output there."""
    with chdir(folder):
        lines = Path("commands.txt").read_text().splitlines()
        runs = [f"run {k}: {fact}" for k, line in enumerate(lines, 1) for fact in _outcome(line)]
    return {*_options(), *_api(), *runs}


def _options():
    context = click.Context(command_line)
    names = command_line.list_commands(context)
    commands = {name: command_line.get_command(context, name) for name in names}
    for name, command in {"odyssey": command_line, **commands}.items():
        for option in command.params:
            if isinstance(option, click.Option):
                kind = "flag" if option.is_flag else "values" if option.multiple else "value"
                yield from (f"option {name} {flag} {kind}" for flag in option.opts)
                for choice in getattr(option.type, "choices", ()):
                    yield f"option {name} {option.opts[-1]}={choice}"
                if type(option.default) in (str, int, float):
                    yield f"option {name} {option.opts[-1]} default {option.default!r}"


def _api():
    for name in odyssey.__all__:
        value = getattr(odyssey, name)
        yield f"python {name}"
        if not inspect.isclass(value):
            yield from _parameters(name, value)
            continue
        for base in value.__mro__:
            if base.__module__ == "builtins":
                yield f"python {name} is a {base.__name__}"
        for member in (*vars(value), *inspect.get_annotations(value)):
            if member == "__call__" or not member.startswith("_"):
                yield f"python {name}.{member}"
                if inspect.isfunction(method := getattr(value, member, None)):
                    yield from _parameters(f"{name}.{member}", method)


def _parameters(name, function):
    for place, it in enumerate(inspect.signature(function).parameters.values()):
        if it.name == "self":
            continue
        if it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD):
            yield f"python {name} argument {place} {it.name}"
        if it.kind in (it.KEYWORD_ONLY, it.POSITIONAL_OR_KEYWORD):
            yield f"python {name} keyword {it.name}"
        if it.default is not it.empty:
            yield f"python {name} default {it.name}={it.default!r}"


def _outcome(line):
    result = CliRunner().invoke(command_line, line, catch_exceptions=False)
    yield f"status {result.exit_code}"
    if "--format" in line:
        yield from _fields(json.loads(result.stdout), "json ")
    elif not line.startswith(("graph", "--version")):
        for path in map(Path, result.stdout.split()):
            yield f"file {path.as_posix()}"
            if path.suffix == ".f":
                yield from _signatures(path)


def _fields(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, f"{path}.{key}")
    elif isinstance(value, list):
        yield f"{path} list"
        for item in value:
            yield from _fields(item, f"{path}[]")
    else:
        yield f"{path} {'number' if type(value) in (int, float) else type(value).__name__}"


def _signatures(path):
    """The routines of a generated file that users call, with their arguments' types and shapes."""
    stem = path.stem.upper()
    heads = {stem, re.sub("FW$", "BW", stem), re.sub("TS$", "TF", stem)}
    text = re.sub(r"\n     & *", " ", re.sub(r"(?m)^[C!].*\n", "", path.read_text()))
    for unit in re.split(r"(?m)^ +END(?: SUBROUTINE.*| FUNCTION.*)?$", text):
        header = re.search(r"(SUBROUTINE|FUNCTION) (\w+)\((.*)\)", unit)
        if header and (header[2] in heads or stem.endswith("_RULE")):
            declared = {
                name: f"{type} {name}{shape}"
                for type, names in re.findall(rf"(?m)^ +({TYPE}) (.*)", unit)
                for name, shape in re.findall(r"(\w+)(\(.*?\)(?=,|$))?", names.replace(" ", ""))
            }
            arguments = ", ".join(declared[name] for name in re.findall(r"\w+", header[3]))
            yield f"{header[1]} {header[2]}({arguments})"


if __name__ == "__main__":
    release = Path(sys.argv[1]).resolve()
    with TemporaryDirectory() as copy:
        facts = surface(shutil.copytree(release, copy, dirs_exist_ok=True))
    (release / "surface.txt").write_text("".join(f"{fact}\n" for fact in sorted(facts)))
