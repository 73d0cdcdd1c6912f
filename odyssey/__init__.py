"""Automatic differentiation of Fortran."""

from importlib import import_module
from typing import TYPE_CHECKING

from odyssey.diagnostics import Diagnostic, Position, SourceError, UsageError

if TYPE_CHECKING:
    from odyssey.api.bounds import Bounds, bounds
    from odyssey.api.builds import SourceWarning
    from odyssey.api.frameworks import to_jax, to_torch
    from odyssey.api.model import Model
    from odyssey.api.recipe import load
    from odyssey.api.sources import Generated, analyze, generate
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
    "to_jax",
    "to_torch",
]

_HOMES = {
    "Bounds": "api.bounds",
    "FortranError": "native.loading",
    "Generated": "api.sources",
    "Model": "api.model",
    "SourceWarning": "api.builds",
    "analyze": "api.sources",
    "bounds": "api.bounds",
    "generate": "api.sources",
    "load": "api.recipe",
    "to_jax": "api.frameworks",
    "to_torch": "api.frameworks",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        """The API is imported on first use, so that the command line starts without NumPy."""
        if name not in _HOMES:
            raise AttributeError(f"module 'odyssey' has no attribute {name!r}")
        return getattr(import_module(f"odyssey.{_HOMES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
