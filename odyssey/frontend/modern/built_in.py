"""Fortran that comes with Odyssey: modules that need no source, and the allocator."""

from collections.abc import Callable
from dataclasses import replace
from importlib.resources import files

from odyssey.frontend.lower.routines import read_unit
from odyssey.frontend.options import Dialect
from odyssey.frontend.resolve.omp_lib import OMP_CONSTANTS, OMP_MODULE
from odyssey.frontend.source.fixed_form import Card
from odyssey.frontend.source.free_form import statements
from odyssey.frontend.source.program_units import ProgramUnit, split
from odyssey.ir import Program
from odyssey.rules.mpi.constants import FUNCTIONS, NAMES
from odyssey.rules.mpi.signatures import ROUTINES

_ISO_FORTRAN_ENV = """
  integer, parameter :: int8 = 1, int16 = 2, int32 = 4, int64 = 8
  integer, parameter :: real32 = 4, real64 = 8, real128 = 16
  integer, parameter :: input_unit = 5, output_unit = 6, error_unit = 0
  integer, parameter :: iostat_end = -1, iostat_eor = -2
  integer, parameter :: character_storage_size = 8, file_storage_size = 8, numeric_storage_size = 32
  integer, parameter :: integer_kinds(*) = [1, 2, 4, 8, 16], logical_kinds(*) = integer_kinds
  integer, parameter :: real_kinds(*) = [4, 8, 10, 16], character_kinds(*) = [1, 4]
"""
_ISO_C_BINDING = """
  integer, parameter :: c_signed_char = 1, c_short = 2, c_int = 4, c_long = 8, c_long_long = 8
  integer, parameter :: c_int8_t = 1, c_int16_t = 2, c_int32_t = 4, c_int64_t = 8
  integer, parameter :: c_size_t = 8, c_intptr_t = 8, c_ptrdiff_t = 8, c_bool = 1, c_char = 1
  integer, parameter :: c_float = 4, c_double = 8, c_long_double = 10
  integer, parameter :: c_float_complex = 4, c_double_complex = 8, c_long_double_complex = 10
  character, parameter :: c_null_char = achar(0), c_new_line = achar(10)
"""


def _mpi() -> str:
    """No value here is used: each constant stands for the library's own."""
    constants = (f"integer, parameter :: {name} = 0" for name in sorted(NAMES))
    kinds = {"DOUBLE PRECISION": "DOUBLE PRECISION", "INTEGER": "INTEGER(8)"}
    functions = (f"{kinds[type]}, external :: {name}" for name, type in FUNCTIONS.items())
    routines = (f"external {name}" for name in ROUTINES if name not in FUNCTIONS)
    return "\n".join((*constants, *functions, *routines))


# The specification part of each, in free form. One with source of the same name comes first. A
# procedure that it declares EXTERNAL, or by an interface body, is called as any external one.
MODULES: dict[str, Callable[[], str]] = {
    "ISO_FORTRAN_ENV": lambda: _ISO_FORTRAN_ENV,
    "ISO_C_BINDING": lambda: _ISO_C_BINDING,
    "MPI": _mpi,
    "OMP_LIB": lambda: OMP_MODULE,
    "OMP_LIB_KINDS": lambda: OMP_CONSTANTS,
}


def units_in(text: str, file: str) -> list[ProgramUnit]:
    cards = (Card(line, file, number, file) for number, line in enumerate(text.split("\n"), 1))
    return list(split(statements(cards)))


def module(name: str) -> ProgramUnit | None:
    if name not in MODULES:
        return None
    return units_in(f"module {name}\n{MODULES[name]()}\nend module", f"<{name.lower()}>")[0]


def allocator(dialect: Dialect) -> Program:
    path = files(__package__) / "allocator.f90"
    read = [read_unit(unit.lines, dialect) for unit in units_in(path.read_text(), str(path))]
    routines = [found[0] for found in read if isinstance(found, tuple)]
    return {
        routine.name: replace(
            routine, copy_of=routine.source_name, position=routine.position.uncommented
        )
        for routine in routines
    }
