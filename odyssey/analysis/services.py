"""Routines of systems and libraries that are known by name, where the sources lack them."""

import re

_SERVICES = re.compile(
    r"(C|D|E|I|W|CPU|WALL|USER|SYS|SYSTEM|MPI_W|OMP_GET_W)?_?(TIME|TIMER|TIMEF|CLOCK|CLOC)"
    r"|D?SECO?NDS?|[FI]?DATE|FLUSH|XERBLA|LSAME|ILAENV|[SD]LAMCH|[DIR]1MACH"
)
_SYSTEM_CLOCKS = re.compile(r"(E|CPU|WALL|USER|SYS|SYSTEM)_?TIME|TIMEF|CLOC|DSECND|FDATE")


def passes_no_data(name: str) -> bool:
    """Whether it is a clock or the like, which gives back nothing that it was given."""
    return bool(_SERVICES.fullmatch(name))


def is_system_clock(name: str) -> bool:
    """It changes no COMMON. One such as TIMER could be a model's own calendar, which may."""
    return bool(_SYSTEM_CLOCKS.fullmatch(name))
