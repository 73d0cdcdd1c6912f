"""Prints the IR as fixed-form Fortran, and supplies the run-time module that it may use."""

from odyssey.emit.units import emit_units, fortran
from odyssey.runtime import RUNTIME_FILE, runtime_source

__all__ = ["RUNTIME_FILE", "emit_units", "fortran", "runtime_source"]
