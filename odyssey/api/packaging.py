"""A Python project for one head: its libraries, and the part of Odyssey that calls them."""

import ast
import keyword
import pickle
import re
import shutil
import sys
import sysconfig
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from string import Template

from odyssey.api import packaged
from odyssey.api.builds import Built
from odyssey.api.explanation import explained, manual
from odyssey.diagnostics import SourceError, UsageError, nearest
from odyssey.driver.writing import write_files
from odyssey.native.builder import Builder
from odyssey.native.compiled_modes import COPY, MODES, ORIGINAL
from odyssey.native.loading import Library
from odyssey.native.needed import needed_libraries

# The modes that each kind of call uses.
CALLS = {
    "grad": ("cotangent",),
    "jvp": ("tangent",),
    "vjp": ("split",),
    "linearize": ("reuse",),
    "jacobian": ("vector", "covector"),
    "sparsity": ("pattern",),
    "hessian": ("hessian", "curvature"),
}
_ESSENTIAL = ("grad", "jvp")
_OWN = Path(__file__).parents[1]
_COPY = "_odyssey"


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z]([\w-]*[A-Za-z\d])?", self.name, re.ASCII):
            raise UsageError(f"--name {self.name}: give letters, digits, - and _, a letter first.")
        taken = {*sys.stdlib_module_names, *keyword.kwlist, "numpy", "odyssey", "hatch_build"}
        if self.module in taken:
            raise UsageError(f"--name {self.name}: Python already has a use for that name.")
        if not re.fullmatch(
            r"\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?", self.version, re.ASCII
        ):
            raise UsageError(f"--version {self.version}: give one such as 1.2.0 or 2.0rc1.")

    @property
    def module(self) -> str:
        return self.name.replace("-", "_")


@dataclass(frozen=True)
class Compiled:
    modes: dict[str, Built | Exception]  # an exception is raised by the call that needs the mode
    lacking: dict[str, Exception]  # the calls that could not be had, and why
    needed: dict[str, Path]


def compile_calls(builder: Builder, only: Collection[str]) -> Compiled:
    """Those named, or else all that the sources allow."""
    for call in only:
        if call not in CALLS:
            hint = nearest(call, CALLS) or f" Choose from {', '.join(CALLS)}."
            raise UsageError(f"--only {call}: there is no such call.{hint}")
    modes: dict[str, Built | Exception] = {m: _compiled(builder, m) for m in (ORIGINAL, COPY)}
    lacking: dict[str, Exception] = {}
    for call, wanted in CALLS.items():
        if only and call not in only:
            left_out = UsageError(f"This model was packaged without `{call}`. Add it to --only.")
            modes |= dict.fromkeys(wanted, left_out)
            continue
        try:
            modes |= {mode: _compiled(builder, mode) for mode in wanted}
        except (SourceError, UsageError) as error:
            if only or call in _ESSENTIAL:
                raise
            lacking[call] = error
            modes |= dict.fromkeys(wanted, error)
    assert modes.keys() == MODES.keys()
    images = [built.binary.image for built in modes.values() if isinstance(built, Built)]
    return Compiled(modes, lacking, needed_libraries(images))


def _compiled(builder: Builder, mode: str) -> Built:
    built = explained(builder, mode)
    Library(built.binary, built.interface)  # a routine that is missing shows only on loading
    return built


def write_project(
    builder: Builder, compiled: Compiled, distribution: Distribution, folder: Path
) -> None:
    module, python = distribution.module, sysconfig.get_config_var("py_version_nodot")
    platform = re.sub(r"\W", "_", sysconfig.get_platform())
    fields = {
        "name": distribution.name,
        "version": distribution.version,
        "module": module,
        "head": builder.interface.head,
        "manual": manual(builder.interface),
        "python": sysconfig.get_python_version(),
        "tag": f"cp{python}-cp{python}{sys.abiflags}-{platform}",
        "is_fresh": builder.request.fresh,
    }
    files = {}
    for template in sorted((_OWN / "api" / "project").glob("*.in")):
        path = folder / (module if template.stem == "__init__.py" else "") / template.stem
        files[path] = Template(template.read_text()).substitute(fields).encode()
    write_files(files, builder.sources.files)
    private = folder / module / _COPY
    shutil.rmtree(private, ignore_errors=True)
    contents = {**_own_modules(f"{module}.{_COPY}"), **dict(_libraries(compiled))}
    write_files({private / name: data for name, data in contents.items()})


def _libraries(compiled: Compiled) -> Iterator[tuple[Path, bytes]]:
    for name, file in compiled.needed.items():
        yield Path(packaged.NEEDED, name), file.read_bytes()
    folder = partial(packaged.loading_folder, tuple(compiled.needed))
    for mode, built in compiled.modes.items():
        if isinstance(built, Built):
            yield Path(packaged.BUILT, f"{mode}.so"), built.binary.image
            binary = replace(built.binary, image=b"", loading_folder=folder)
            built = replace(built, binary=binary)
        yield Path(packaged.BUILT, f"{mode}.pickle"), pickle.dumps(built)


def _own_modules(root: str) -> Mapping[Path, bytes]:
    """What `packaged` and `frameworks` import, to be imported from `root`.

    A package's `__init__.py` is left empty unless something is imported from it.
    """
    texts: dict[Path, str] = {}
    pending = [Path("api/packaged.py"), Path("api/frameworks.py")]
    for file in pending:
        if file not in texts:
            texts[file] = (_OWN / file).read_text()
            pending += _imported(texts[file])
    texts = {folder / "__init__.py": "" for file in texts for folder in file.parents} | texts
    return {
        file: re.sub(r"(?m)^( *from )odyssey\b", rf"\g<1>{root}", text).encode()
        for file, text in texts.items()
    }


def _imported(text: str) -> Iterator[Path]:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("odyssey"):
            parent = Path(*(node.module or "").split(".")[1:])
            for alias in node.names:
                choices = parent / f"{alias.name}.py", Path(f"{parent}.py"), parent / "__init__.py"
                yield next(choice for choice in choices if (_OWN / choice).is_file())
