"""Generation and analysis, and the arguments that say how to read the sources."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, TypeVar, Unpack

from odyssey import frontend
from odyssey.diagnostics import Diagnostic, UsageError
from odyssey.frontend.fflags import options_from, shorthands, split_flags

if TYPE_CHECKING:
    from odyssey.driver.facts import Analysis

Item = TypeVar("Item")
Names = str | Sequence[str]
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

RECURSION_LIMIT = 100_000
STACK_BYTES = 512 << 20


class Reading(TypedDict, total=False):
    """As `-I`, `-D`, `--line-length`, `--real8`, `--fflags`, `--exclude` and `--rules`."""

    include_dirs: Paths
    defines: Names
    line_length: int
    real8: bool
    fflags: Names
    exclude: Names
    rules: bool


class Keywords(Reading, total=False):
    """And as `--fixed-point`, `--linear-solve`, `--passive`, `--fresh` and `--strong-zeros`."""

    fixed_point: Names
    linear_solve: Names
    passive: Names
    fresh: bool
    strong_zeros: bool


@dataclass(frozen=True)
class Meaning:
    """What the program means to compute, as those fields of `driver.Request`."""

    fixed_point: tuple[str, ...] = ()
    linear_solve: tuple[str, ...] = ()
    passive: tuple[str, ...] = ()
    fresh: bool = False
    strong_zeros: bool = False


@dataclass(frozen=True)
class Generated:
    routine: str  # the name of the derived head
    files: dict[str, str]  # their names and text, in compile order
    diagnostics: tuple[Diagnostic, ...]

    def write(self, folder: str | os.PathLike[str]) -> list[Path]:
        """As the commands write them. Returns the files to compile, in order."""
        from odyssey.driver.writing import placed, write_files

        files = placed(self.files, Path(folder))
        write_files(files)
        return list(files)


def several(items: str | Sequence[str]) -> tuple[str, ...]:
    if isinstance(items, Mapping):  # its values would be lost
        raise TypeError(f"Give strings such as 'NAME=VALUE', not {items}.")
    return (items,) if isinstance(items, str) else tuple(items)


def names(items: Names) -> tuple[str, ...]:
    return tuple(name.strip() for item in several(items) for name in item.split(","))


def paths(items: Paths) -> tuple[Path, ...]:
    return tuple(map(Path, [items] if isinstance(items, str | os.PathLike) else items))


def meaning(keywords: Keywords) -> Meaning:
    return Meaning(
        names(keywords.get("fixed_point", ())),
        names(keywords.get("linear_solve", ())),
        names(keywords.get("passive", ())),
        keywords.get("fresh", False),
        keywords.get("strong_zeros", False),
    )


def options(reading: Keywords, first_flags: Sequence[str] = ()) -> frontend.Options:
    if unknown := sorted(reading.keys() - Keywords.__annotations__.keys()):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    own = shorthands(
        paths(reading.get("include_dirs", ())),
        several(reading.get("defines", ())),
        reading.get("line_length", 72),
        reading.get("real8", False),
    )
    flags = [*first_flags, *own, *split_flags(several(reading.get("fflags", ())))]
    how = options_from(flags, several(reading.get("exclude", ())))
    return replace(how, rules=reading.get("rules", False))


def on_deep_stack(work: Callable[[], Item]) -> Item:
    """Passes recurse over the IR, and structuring GO TOs can nest it deeply."""
    limit, size = sys.getrecursionlimit(), threading.stack_size(STACK_BYTES)
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(work)
            threading.stack_size(size)
            return running.result()
    finally:
        sys.setrecursionlimit(limit)


def generate(
    sources: Paths,
    head: str,
    wrt: Names = (),
    of: Names = (),
    *,
    mode: Literal["tangent", "cotangent"],
    sizes: Names = (),
    name: str = "",
    values: bool = True,
    vector: bool = False,
    order: int = 1,
    split: bool = False,
    reuse: bool = False,
    checkpoints: Names = (),
    memory: str | int | None = None,
    file_per_routine: bool = False,
    **keywords: Unpack[Keywords],
) -> Generated:
    """Fortran for a derivative, as `odyssey tangent` and `odyssey cotangent` write it."""
    from odyssey import driver

    if mode not in ("tangent", "cotangent"):
        raise UsageError(f"The mode is 'tangent' or 'cotangent', not {mode!r}.")
    request = driver.Request(
        head,
        names(wrt),
        names(of),
        mode,
        name=name,
        sizes=several(sizes),
        values=values,
        vector=vector,
        order=order,
        split=split,
        reuse=reuse,
        checkpoints=several(checkpoints),
        memory=driver.memory_limit(memory),
        file_per_routine=file_per_routine,
        **asdict(meaning(keywords)),
    )

    def work() -> Generated:
        read = frontend.read(paths(sources), options(keywords), [head])
        output = driver.generate(read.program, request)
        return Generated(output.routine, output.files, read.diagnostics + output.diagnostics)

    return on_deep_stack(work)


def analyze(
    sources: Paths,
    head: str = "",
    wrt: Names = (),
    of: Names = (),
    *,
    sizes: Names = (),
    **keywords: Unpack[Keywords],
) -> Analysis:
    """The call graph, the facts about each routine and the diagnostics of `odyssey analyze`."""
    from odyssey.driver import Request
    from odyssey.driver.facts import analyze_sources

    meant = asdict(meaning(keywords))
    request = Request(head, names(wrt), names(of), sizes=several(sizes), **meant)
    if not head and request != Request(""):
        raise UsageError("wrt, of, sizes and the keywords for solvers need a head.")
    read = partial(frontend.read, paths(sources), options(keywords), [head] if head else [])
    return on_deep_stack(lambda: analyze_sources(read, request))
