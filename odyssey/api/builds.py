"""A model's libraries, wherever they come from: a recipe, a package or a parent process."""

import inspect
import warnings
from dataclasses import dataclass
from typing import Protocol

from odyssey.diagnostics import Diagnostic
from odyssey.native.compiled_modes import ORIGINAL
from odyssey.native.interface import Interface
from odyssey.native.loading import Binary
from odyssey.report.text import format_diagnostic


class SourceWarning(UserWarning):
    """A warning about the Fortran sources. Its text is as the command line gives it."""


@dataclass(frozen=True)
class Built:
    """The library of one mode."""

    interface: Interface
    binary: Binary
    diagnostics: tuple[Diagnostic, ...]
    summary: str  # for `repr`
    manual: str  # for `help`


class Supplier(Protocol):
    @property
    def is_fresh(self) -> bool:
        """Whether each call starts from the same state."""

    def build(self, mode: str) -> Built: ...


class Builds:
    """Asks for each mode once, and issues its warnings."""

    def __init__(self, supplier: Supplier) -> None:
        self.supplier = supplier
        self.diagnostics: list[Diagnostic] = []
        # Held here because the cache may evict a library after its sources have been edited.
        self._built: dict[str, Built] = {}
        self.interface = self[ORIGINAL].interface

    def __getitem__(self, mode: str) -> Built:
        if mode not in self._built:
            self._built[mode] = self.supplier.build(mode)
        for diagnostic in self._built[mode].diagnostics:
            if diagnostic not in self.diagnostics:
                self.diagnostics.append(diagnostic)
                if diagnostic.severity == "warning":
                    warnings.warn(format_diagnostic(diagnostic), SourceWarning, _callers_level())
        return self._built[mode]


def _callers_level() -> int:
    """The `stacklevel` of the nearest frame outside this package."""
    level, frame = 0, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    return level
