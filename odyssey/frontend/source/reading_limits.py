"""How much one source file may come to, with all that it includes."""

from collections.abc import Sequence
from pathlib import Path

from odyssey.diagnostics import Position, SourceError

MOST_DEPTH = 100
_MOST = {
    "lines": 2_000_000,
    "#include lines": 10_000,
    "expansions of macros": 200_000,
    "characters from macros": 5_000_000,
}


def check_depth(chain: Sequence[Path], position: Position) -> None:
    if len(chain) > MOST_DEPTH:
        message = f"included files are nested more than {MOST_DEPTH} deep"
        raise SourceError("too-large", message, position)


def check_count(unit: str, count: int, position: Position) -> None:
    if count > _MOST[unit]:
        message = f"with what it includes, the file has more than {_MOST[unit]:,} {unit}"
        raise SourceError("too-large", message, position)
