"""The warnings about OpenMP that concern whole files."""

import re
from collections.abc import Iterator
from contextlib import suppress

from odyssey.diagnostics import Diagnostic, Position, SourceError
from odyssey.frontend.fflags import OPENMP_MACRO
from odyssey.frontend.options import Options
from odyssey.frontend.reach import Sources
from odyssey.frontend.source.files import load
from odyssey.frontend.source.sentinels import unsaid

_TEST = re.compile(rf"(?m)^#.*\b{OPENMP_MACRO}\b")


def with_openmp_warnings(sources: Sources, options: Options) -> tuple[Diagnostic, ...]:
    """The diagnostics. Where the flags do not say whether OpenMP counts, one warning a file."""
    if options.openmp is not None:
        return sources.diagnostics
    kept: dict[object, Diagnostic] = {}
    for found in (*sources.diagnostics, *_tests_of_the_macro(sources, options)):
        kept.setdefault(
            found.position.file if found.code == "openmp" and found.position else found, found
        )
    return tuple(kept.values())


def _tests_of_the_macro(sources: Sources, options: Options) -> Iterator[Diagnostic]:
    given = (*options.undefines, *(define.partition("=")[0] for define in options.defines))
    files = [path for path in sources.files if options.is_preprocessed(path)]
    for path in (*files, *sources.included) if files and OPENMP_MACRO not in given else ():
        with suppress(SourceError):  # a header that no reached file includes
            text = load(path)
            if OPENMP_MACRO in text and (test := _TEST.search(text)):
                yield unsaid(Position(str(path), text.count("\n", 0, test.start()) + 1, 1))
