"""A way round a fault of gfortran 12, which gives a COMMON block one type for the whole file.

If that type is a record, because it comes from a unit with no EQUIVALENCE into the block, then -O2
takes variables that another unit equivalences there for disjoint.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from odyssey.ir import BlockData, GlobalName, Ref, Routine


def with_unions_alike(units: Sequence[Routine | BlockData]) -> Iterator[Routine | BlockData]:
    """Where one unit has an EQUIVALENCE into a block, give one to all that declare it."""
    unions = [_equivalenced_blocks(unit) for unit in units]
    anywhere = {name for own in unions for name in own}
    for unit, own in zip(units, unions, strict=True):
        firsts = [c.members[0] for c in unit.commons if c.name in anywhere and c.name not in own]
        idle = [(Ref(first), Ref(replace(first, name="OVERLAY", shape=()))) for first in firsts]
        yield replace(unit, equivalences=(*unit.equivalences, *idle))


def _equivalenced_blocks(unit: Routine | BlockData) -> set[GlobalName]:
    shared = {ref.symbol for group in unit.equivalences for ref in group}
    return {common.name for common in unit.commons if not shared.isdisjoint(common.members)}
