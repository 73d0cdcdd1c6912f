"""Finding source files, and their bytes as text."""

import codecs
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from odyssey.diagnostics import Position, SourceError, UsageError, nearest

MOST_BYTES = 128 * 2**20
DESCRIPTION = ".odyssey.toml"  # ends the name of a file that describes routines

_FIXED_FORM = (".f", ".for", ".ftn", ".fpp", ".f77")
_FREE_FORM = (".f90", ".f95", ".f03", ".f08")
_PREPROCESSED = (".F", ".FOR", ".FTN", ".FPP", ".fpp", ".F77", ".F90", ".F95", ".F03", ".F08")


def is_free_form(path: Path) -> bool:
    return path.suffix.lower() in _FREE_FORM


def has_cpp_suffix(path: Path) -> bool:
    return path.suffix in _PREPROCESSED


def find(paths: Sequence[Path], exclude: Sequence[str]) -> list[Path]:
    """The files named and the Fortran files in the folders named, each once."""
    if absent := [path for path in paths if not os.path.exists(path)]:
        raise UsageError("\n".join(map(_not_found, absent)))
    found: dict[str, Path] = {}
    for path in paths:
        if not _is_excluded(path, path, exclude):
            for file in _walk(path, exclude) if path.is_dir() else [path]:
                found.setdefault(os.path.realpath(file), file)
    if not found:
        left_out = ", or --exclude leaves them all out" if exclude else ""
        raise UsageError(f"There are no Fortran files in {', '.join(map(str, paths))}{left_out}.")
    return list(found.values())


def _not_found(path: Path) -> str:
    siblings = [str(sibling) for sibling in path.parent.glob("*")]
    return f"There is no file or folder {path}.{nearest(str(path), siblings)}"


def _walk(root: Path, exclude: Sequence[str]) -> Iterator[Path]:
    visited = set()  # links may lead in a circle
    for folder, folders, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        for names in (folders, files):
            names[:] = [
                name
                for name in sorted(names)
                if not name.startswith(".") and not _is_excluded(Path(folder, name), root, exclude)
            ]
        for name in files:
            if name.lower().endswith((*_FIXED_FORM, *_FREE_FORM, DESCRIPTION)):
                yield Path(folder, name)


def _is_excluded(path: Path, root: Path, patterns: Sequence[str]) -> bool:
    """A pattern may match the path as given, or any end of it that lies within `root`."""
    if not patterns:
        return False
    ends = ["/".join(path.parts[start:]) for start in range(len(root.parts), len(path.parts))]
    spellings = [path.as_posix(), f"./{path.as_posix()}", path.name, *ends]
    return any(
        fnmatchcase(spelling, pattern.rstrip("/"))
        for pattern in patterns
        for spelling in ([os.path.abspath(path)] if os.path.isabs(pattern) else spellings)
    )


def load(path: Path) -> str:
    """A file's text. Like gfortran, this drops carriage returns and takes a byte for a column."""
    start = Position(str(path), 1, 1)
    if not os.path.isfile(path):
        raise SourceError("unreadable-file", "this is not a regular file", start)
    try:
        if path.stat().st_size > MOST_BYTES:
            raise SourceError("too-large", f"this file is over {MOST_BYTES >> 20} MB", start)
        data = path.read_bytes()
    except OSError as error:
        message = f"this file cannot be read: {error.strerror}"
        raise SourceError("unreadable-file", message, start) from None
    if b"\0" in data:
        advice = "Sources are text in ASCII, Latin-1 or UTF-8."
        raise SourceError("unreadable-file", "this is a binary file", start, advice)
    if b"\r" in data.rstrip() and b"\n" not in data:
        message = "lines end in bare carriage returns, which gfortran does not take for line ends"
        raise SourceError("unreadable-file", message, start)
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\r", b"").rstrip(b"\x1a").decode("latin-1")
