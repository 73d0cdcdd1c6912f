"""Prints the IR as fixed-form Fortran. No other package writes Fortran.

`emit_units` prints a file. To print its units apart, take the `header` of each, get their
`surroundings` from all the headers, and give each unit with its own to `emit_unit`.
"""

from odyssey.emit.expressions import fortran
from odyssey.emit.headers import UnitHeader, header
from odyssey.emit.units import banner, emit_unit, emit_units, tapenade_directions
from odyssey.emit.whole_file import Surroundings, surroundings
from odyssey.runtime import RUNTIME_FILE, runtime_files, runtime_source

__all__ = [
    "RUNTIME_FILE",
    "Surroundings",
    "UnitHeader",
    "banner",
    "emit_unit",
    "emit_units",
    "fortran",
    "header",
    "runtime_files",
    "runtime_source",
    "surroundings",
    "tapenade_directions",
]
