"""The order in which files compile: each after those whose modules it uses."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from odyssey.diagnostics import SourceError
from odyssey.frontend.source.program_units import UnitKind
from odyssey.frontend.source.tree import SourceTree


def defines_module(tree: SourceTree, path: Path) -> bool:
    return any(unit.kind is UnitKind.MODULE for unit in tree.units(path))


def in_compile_order(tree: SourceTree, files: Collection[Path]) -> tuple[Path, ...]:
    """These files, and those of the modules that any of their units uses."""
    done: dict[Path, None] = {}
    entered: set[Path] = set()

    def visit(path: Path) -> None:
        if path in entered:
            return
        entered.add(path)
        with suppress(SourceError):  # of a unit that is not reached
            for module in (name for unit in tree.units(path) for name in unit.modules):
                for other, unit in tree.definitions(module):
                    if unit.kind is UnitKind.MODULE and unit.names[0] == module:
                        visit(other)
                        break
        done[path] = None

    for path in tree.files:
        if path in files:
            visit(path)
    return tuple(done)
