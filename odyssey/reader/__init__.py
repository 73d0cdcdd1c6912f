"""Files to IR."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from odyssey.diagnostics import Diagnostic, SourceError
from odyssey.ir import BlockData, Program
from odyssey.reader.files import cards
from odyssey.reader.fixed_form import statements
from odyssey.reader.options import Options
from odyssey.reader.split import split

__all__ = ["Options", "Sources", "read"]


@dataclass(frozen=True)
class Sources:
    program: Program
    diagnostics: tuple[Diagnostic, ...]
    files: tuple[Path, ...]  # what to compile


def read(
    paths: Sequence[Path],
    options: Options = Options(),  # noqa: B008
    heads: Sequence[str] = (),
    progress: Callable[[int, int], None] | None = None,
) -> Sources:
    from odyssey.reader.units import read_unit

    files = [f for p in paths for f in (sorted(p.rglob("*.[fF]")) if p.is_dir() else [p])]
    program: Program = {}
    diagnostics: list[Diagnostic] = []
    for file in files:
        for unit in split(statements(cards(file, options), options.line_length)):
            diagnostics += unit.diagnostics
            for d in unit.diagnostics:
                if d.severity == "error":
                    raise SourceError(d.code, d.message, d.position, d.advice)
            if not isinstance(routines := read_unit(unit.lines, options.real8), BlockData):
                program |= {routine.name: routine for routine in routines}
    return Sources(program, tuple(diagnostics), tuple(files))
