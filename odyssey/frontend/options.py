"""How the sources are to be read."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    """What a compiler would be told: `-I`, `-D NAME[=VALUE]`, the line length (0 for no limit)
    and `-fdefault-real-8`; and the patterns of files to leave out."""

    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    line_length: int = 72
    real8: bool = False
    exclude: tuple[str, ...] = ()
