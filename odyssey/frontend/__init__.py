"""Files to IR."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from odyssey.frontend.cached_work import CachedWork
from odyssey.frontend.openmp_warnings import with_openmp_warnings
from odyssey.frontend.options import Options
from odyssey.frontend.reach import Sources, everything, reached
from odyssey.frontend.source.tree import FileReader, SourceTree
from odyssey.ir import Expr, Program, Routine

__all__ = ["Options", "Sources", "head_in", "read", "read_expression"]


def read(
    paths: Sequence[Path],
    options: Options = Options(),  # noqa: B008 (it is frozen)
    heads: Sequence[str] = (),
) -> Sources:
    """Read what the heads reach in these files and folders, or with no heads everything.

    The errors in all units that a head reaches make one `SourceError`. With no heads they are
    diagnostics, and the other units are still read.
    """
    with CachedWork(FileReader(options)) as jobs:
        tree = SourceTree(paths, jobs)
        sources = reached(tree, heads) if heads else everything(tree)
    return replace(sources, diagnostics=with_openmp_warnings(sources, options))


def head_in(program: Program, name: str) -> Routine | None:
    """The routine for a head that was read, which may be named as MODULE::NAME."""
    heads = (r for r in program.values() if r.boundary and name.upper() in r.boundary.names)
    return next(heads, None) or program.get(name.upper())


def read_expression(text: str, routine: Routine) -> Expr:
    """An integer expression in a routine's scope, as `--size` takes it."""
    from odyssey.frontend.lower import routines  # slow to import

    return routines.read_expression(text, routine)
