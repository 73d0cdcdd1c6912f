"""What lets the user's threads call a derivative at once, as they could the original.

The tape is each thread's own. So is a small block of derivatives in COMMON. Where other blocks of
ours remain, the head runs in a critical section.
"""

from collections.abc import Iterable
from typing import NamedTuple

from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Cell, Location, is_global
from odyssey.ir import OwnName, Purpose
from odyssey.ir.storage_layout import Area, layout
from odyssey.ir.threads import teams

# Bytes of the user's blocks. The C library takes a thread's own storage out of its stack.
_MOST_PRIVATE = 1 << 17
_STATE = (Purpose.SAVED, Purpose.START)  # which the original shares just as much


class Reentrancy(NamedTuple):
    private: frozenset[Area] = frozenset()  # the blocks whose shadows are THREADPRIVATE
    is_exclusive: bool = False


def reentrancy(active: Iterable[Location], analyses: Analyses, has_blocks: bool) -> Reentrancy:
    """Without `has_blocks`, derivatives lie in memory that each call borrows."""
    storage, program = analyses.storage, analyses.program
    shared = [
        cell for cell in storage.cells if is_global(cell) and cell not in storage.threadprivate
    ]
    sizes = {cell.place.area: cell.place.end for cell in sorted(shared, key=lambda c: c.place.end)}
    shadowed = {p.place.area for p in active if type(p) is Cell and has_blocks} & sizes.keys()
    touched = (p for team in teams(program) for p in analyses.effects.summaries[team.name].touches)
    barred = {place.place.area for place in touched if type(place) is Cell}
    for routine in (routine for routine in program.values() if routine.equivalences):
        barred.update(layout(routine)[ref.symbol].area for g in routine.equivalences for ref in g)
    private = shadowed - barred
    if sum(sizes[area] for area in private) > _MOST_PRIVATE:
        private = set()
    has_own = any(type(area) is OwnName and area.purpose not in _STATE for area in sizes)
    return Reentrancy(frozenset(private), has_own or private != shadowed)
