"""How the sources are to be read. `fflags.py` makes this from a compiler's flags."""

from pathlib import Path
from typing import NamedTuple

from odyssey.frontend.source.files import has_cpp_suffix
from odyssey.immutable import immutable


class Dialect(NamedTuple):
    """What a unit's statements mean, once its lines are read. The defaults are gfortran's."""

    integer: int = 4  # the kind of INTEGER and LOGICAL
    real: int = 4  # of REAL and COMPLEX
    double: int = 8
    integer4: int = 4  # what INTEGER*4 becomes
    real4: int = 4
    real8: int = 8
    common_alignment: int | None = None  # the most bytes to which a member of COMMON is aligned
    static_locals: bool = False
    first_real: int | None = None  # the value with which a local starts
    first_integer: int | None = None
    first_logical: bool | None = None
    backslash: bool = False  # whether it starts an escape in a string
    threads: bool = False  # whether OpenMP's directives for them count


GFORTRAN = Dialect()  # without flags


@immutable()
class Options:
    """What a compiler would be told, and the patterns of files to leave out.

    None stands where the flags do not say.
    """

    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()  # each NAME[=VALUE]
    line_length: int = 72  # 0 for no limit
    dialect: Dialect = GFORTRAN
    exclude: tuple[str, ...] = ()
    undefines: tuple[str, ...] = ()
    cpp: bool | None = None
    pads_lines: bool = True
    d_lines: bool | None = None  # whether they are code
    openmp: bool | None = None
    byte_order: str = "native"  # of unformatted files, as -fconvert spells it
    record_marker: int = 4  # bytes
    other_flags: tuple[str, ...] = ()  # for the compiler alone
    rules: bool = False  # whether the built-in rules come before the BLAS's and LAPACK's sources

    def is_preprocessed(self, path: Path) -> bool:
        return has_cpp_suffix(path) if self.cpp is None else self.cpp
