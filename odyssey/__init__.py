"""Automatic differentiation of Fortran 77."""

from importlib import import_module
from typing import TYPE_CHECKING

from odyssey.diagnostics import Diagnostic, Position, SourceError, UsageError

if TYPE_CHECKING:
    from odyssey.api.bounds import Bounds, bounds
    from odyssey.api.model import Model, load
    from odyssey.api.sources import Generated, SourceWarning, analyze, generate
    from odyssey.native.loading import FortranError

__all__ = [
    "Bounds",
    "Diagnostic",
    "FortranError",
    "Generated",
    "Model",
    "Position",
    "SourceError",
    "SourceWarning",
    "UsageError",
    "analyze",
    "bounds",
    "generate",
    "load",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        """The API is imported on first use, so that the command line starts without NumPy."""
        if name not in __all__:
            raise AttributeError(f"module 'odyssey' has no attribute {name!r}")
        for module in ("api.sources", "api.model", "native.loading", "api.bounds"):
            if found := getattr(import_module(f"odyssey.{module}"), name, None):
                return found

    def __dir__():
        return sorted({*globals(), *__all__})
