"""Puts printed units into files: in the form of the head's source, and beside what they need."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from odyssey.diagnostics import Diagnostic, Position
from odyssey.emit.free_form import as_free_form
from odyssey.emit.units import in_module
from odyssey.frontend.source.files import is_free_form
from odyssey.immutable import immutable
from odyssey.ir import GlobalName, Program, Routine
from odyssey.ir.boundary import HEAP_MODULE, Boundary, Replacement, hidden_modules
from odyssey.ir.names import root_of
from odyssey.ir.threads import uses_openmp
from odyssey.ir.traverse import walk
from odyssey.normalise.mpi.wiring import has_messages
from odyssey.runtime import HEAP_FILE, heap_source, runtime_files


@immutable()
class Packing:
    program: Program
    head: Routine
    names: Sequence[str]  # of the routines that the user calls
    boundary: Boundary | None = None
    outer: Sequence[Routine] = ()
    replaces_all: bool = False

    @cached_property
    def _replacements(self) -> dict[str, Replacement]:
        """By the names of their files."""
        statements = (statement for routine in self.outer for statement in walk(routine.body))
        modules = hidden_modules(statements, (d for routine in self.outer for d in routine.dummies))
        known = self.boundary.replacements if self.boundary else {}
        found = (known[name] for name in (known if self.replaces_all else modules))
        return {f"{each.path.stem}_odyssey{each.path.suffix}": each for each in found}

    @property
    def replaced(self) -> tuple[tuple[Path, str], ...]:
        return tuple((each.path, name) for name, each in self._replacements.items())

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return tuple(
            Diagnostic(
                "note",
                "replacement",
                f"derived code may need what this file keeps PRIVATE, so {name} replaces it",
                Position(str(path), 1, 1),
                "Compile that in its place. --with-sources prints all files in compile order.",
            )
            for path, name in self.replaced
        )

    def with_module(self, texts: dict[GlobalName, str]) -> dict[GlobalName, str]:
        """A head that needs an explicit interface is in a module named after it."""
        if not (self.boundary and self.boundary.needs_interface):
            return texts
        module = in_module(f"{self.names[0]}_MOD", [texts[name] for name in self.names])
        others = {name: text for name, text in texts.items() if name not in self.names}
        return {self.names[0]: module, **others}

    def files(self, texts: dict[GlobalName, str]) -> dict[str, str]:
        """In compile order."""
        found = {name: each.text for name, each in self._replacements.items()}
        found |= runtime_files(
            with_mpi=has_messages(self.program), with_threads=uses_openmp(self.program)
        )
        if self.boundary and any(f"USE {HEAP_MODULE}" in text for text in texts.values()):
            found[HEAP_FILE] = heap_source()
        is_free = is_free_form(Path(self.head.position.file))
        for name, text in texts.items():
            stem = root_of(name).lower()
            found |= {f"{stem}.f90": as_free_form(text)} if is_free else {f"{stem}.f": text}
        return found
