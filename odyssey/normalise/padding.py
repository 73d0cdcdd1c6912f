"""A warning where the compiler's padding decides which variables of COMMON share storage.

gfortran aligns each member unless told not to, and Intel's compilers do so only when told.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

from odyssey.diagnostics import Diagnostic
from odyssey.ir import Common, GlobalName, Program, Routine, Symbol
from odyssey.ir.constants import element_count
from odyssey.ir.storage_layout import Place, alignment_of, layout


class _Member(NamedTuple):
    symbol: Symbol
    aligned: Place
    packed: Place


def padding_matters(program: Program) -> Iterator[Diagnostic]:
    """For blocks of which the flags do not say whether they are padded."""
    padded = {c.name for routine in program.values() for c in routine.commons if _has_gap(c)}
    views: dict[GlobalName, dict[object, list[_Member]]] = defaultdict(dict)
    for routine in program.values():
        for common in (c for c in routine.commons if c.name in padded):
            members = _members(routine, common)
            views[common.name].setdefault(tuple(member[1:] for member in members), members)
    for name, different in views.items():
        pairs = (pair for two in combinations(different.values(), 2) for pair in product(*two))
        if pair := next((pair for pair in pairs if _are_moved_apart(*pair)), None):
            first, second = (member.symbol for member in pair)
            yield Diagnostic(
                "warning",
                "common-padding",
                f"whether {second.name} shares storage with {first.name}, at {first.position}, "
                f"depends on the padding of /{name}/",
                second.position,
                "It is read as gfortran pads it. Give --fflags=-falign-commons to confirm that, or "
                "--fflags=-fno-align-commons for no padding, which is Intel's default.",
            )


def _has_gap(common: Common) -> bool:
    offset = 0
    for member in common.members if common.alignment is None else ():
        if offset % alignment_of(member.type):
            return True
        offset += (element_count(member) or 0) * member.type.size
    return False


def _members(routine: Routine, common: Common) -> list[_Member]:
    unpadded = tuple(replace(each, alignment=1) for each in routine.commons)
    aligned, packed = layout(routine), layout(replace(routine, commons=unpadded))
    return [_Member(member, aligned[member], packed[member]) for member in common.members]


def _are_moved_apart(one: _Member, other: _Member) -> bool:
    shift, other_shift = (member.aligned.start - member.packed.start for member in (one, other))
    return shift != other_shift and (
        one.aligned.overlaps(other.aligned) or one.packed.overlaps(other.packed)
    )
