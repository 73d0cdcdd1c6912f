"""Routines of systems and libraries that are known by name, where the sources lack them."""

import re

from odyssey.ir import Call

_SERVICES = re.compile(
    r"(C|D|E|I|W|CPU|WALL|USER|SYS|SYSTEM|MPI_W|OMP_GET_W)?_?(TIME|TIMER|TIMEF|CLOCK|CLOC)"
    r"|D?SECO?NDS?|[FI]?DATE|FLUSH|XERBLA|LSAME|ILAENV|[SD]LAMCH|[DIR]1MACH"
)
_SYSTEM_CLOCKS = re.compile(r"(E|CPU|WALL)_?TIME|TIMEF|CLOC|DSECND|FDATE")


def passes_no_data(name: str) -> bool:
    """Whether it is a clock or the like, which gives back nothing that it was given."""
    return bool(_SERVICES.fullmatch(name))


def is_system_clock(call: Call) -> bool:
    """Such a one is trusted to change no COMMON. A TIMER could be a model's own calendar."""
    return call.is_passive and bool(_SYSTEM_CLOCKS.fullmatch(call.callee.name))
