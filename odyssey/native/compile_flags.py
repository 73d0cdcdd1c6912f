"""The flags with which `check` and `load` compile, so that the sources mean what was read."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from odyssey.diagnostics import UsageError
from odyssey.frontend import Options
from odyssey.frontend.fflags import split_flags
from odyssey.frontend.options import Dialect

# These say what to make, or hold the code to an older standard than generated code follows.
_NOT_FOR_A_LIBRARY = re.compile(
    r"-(c|S|E|o.+|J.+|M[MD]*P?|static|f?pie|fPIE|fpic|fno-(pic|PIC|pie)|fwhole-program"
    r"|std=f\d+|pedantic(-errors)?|Werror.*|Wl,-Map.*)"
)


def environment_flags() -> list[str]:
    """Those in FC and FFLAGS, which come before any that are given."""
    command, flags = (split_flags([os.environ.get(name, "")], name) for name in ("FC", "FFLAGS"))
    return [*dropwhile(lambda word: not word.startswith("-"), command), *flags]


def source_flags(options: Options) -> list[str]:
    """For the user's files alone: generated code has their lines and macros worked in."""
    d_lines = {None: [], True: ["-fd-lines-as-code"], False: ["-fd-lines-as-comments"]}
    return [
        *(f"-U{name}" for name in options.undefines),
        *d_lines[options.d_lines],
        *["-fno-pad-source"] * (not options.pads_lines),
    ]


def shared_flags(options: Options, widened: Sequence[int] = ()) -> list[str]:
    """For all files. Reals of the `widened` kinds are made quadruple."""
    dialect = options.dialect
    return [
        *(flag for flag in options.other_flags if not _NOT_FOR_A_LIBRARY.fullmatch(flag)),
        *_kind_flags(dialect, widened),
        *["-fno-align-commons"] * (dialect.common_alignment in (1, 4)),
        *["-fno-automatic"] * dialect.static_locals,
        *["-fbackslash"] * dialect.backslash,
        *_first_value_flags(dialect),
    ]


def _kind_flags(dialect: Dialect, widened: Sequence[int]) -> Iterator[str]:
    kinds = dialect.real, dialect.double, dialect.real4, dialect.real8
    real, double, real4, real8 = (16 if kind in widened else kind for kind in kinds)
    for written, kind in (4, real4), (8, real8):
        if kind != written:
            yield f"-freal-{written}-real-{kind}"
    has_default = real != real4 or (double != real8 and real > 4)
    if has_default:
        yield f"-fdefault-real-{real}"
    if double != (16 if has_default else real8):
        if double != 8:
            raise UsageError("gfortran cannot compile as -double-size 128 does, without -r8.")
        yield "-fdefault-double-8"
    if dialect.integer == 8:
        yield "-finteger-4-integer-8" if dialect.integer4 == 8 else "-fdefault-integer-8"


def _first_value_flags(dialect: Dialect) -> Iterator[str]:
    if dialect.first_real is not None:
        yield "-finit-real=zero"
    if dialect.first_integer is not None:
        yield f"-finit-integer={dialect.first_integer}"
    if dialect.first_logical is not None:
        yield f"-finit-logical={str(dialect.first_logical).lower()}"
