"""`mpif.h` is one library's own, so it is read as `USE MPI`, and need not be found."""

import re
from collections.abc import Sequence
from pathlib import Path

from odyssey.diagnostics import Position, SourceError
from odyssey.frontend.source.file_log import FileLog
from odyssey.frontend.source.fixed_form import Card

# Of Open MPI, and of MPICH and its relatives. Any other file is a serial stand-in, and is read.
_OF_A_LIBRARY = re.compile(r"(?i)mpif-config\.h|OMPI_MAJOR_VERSION|/MPIPRIV|/MPIFCMB")


def mpi_header(name: str, folders: Sequence[Path], log: FileLog, at: Position) -> list[Card]:
    """The line that stands for an included file, if that is MPI's header."""
    if Path(name).name != "mpif.h":
        return []
    try:
        is_mpis = bool(_OF_A_LIBRARY.search(log.load(log.find_included(name, folders, at))))
    except SourceError:
        is_mpis = True
    return [Card("      USE MPI", at.file, at.line, at.file)] * is_mpis
