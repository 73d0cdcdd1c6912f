"""Short declarations of large COMMON blocks: one array stands for each run of unused members.

A run has one type as spelt, so it has no padding inside. Every offset and the block's size then
stay the same under any flag that promotes or aligns.
"""

from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import groupby

from odyssey.ir import INTEGER, LONG, Base, Common, Range, Symbol, Type
from odyssey.ir.build import ONE, number, temporary
from odyssey.ir.constants import element_count
from odyssey.ir.types import character

_LEAST_SAVING = 8  # names and dimensions; a block that would save fewer stays as the user wrote it


def with_fillers(common: Common, kept: Container[Symbol]) -> Common:
    """The same storage, in which the members that are `kept` lie where they did."""

    def run_of(member: Symbol) -> Symbol | tuple[Type, str]:
        if member in kept or element_count(member) is None:
            return member
        return _element_type(member), member.type.spelling

    members: list[Symbol] = []
    for key, group in groupby(common.members, run_of):
        run = list(group)
        members += run if isinstance(key, Symbol) or _length(run) <= 2 else [_filler(run)]
    if _length(common.members) - _length(members) < _LEAST_SAVING:
        return common
    return replace(common, members=tuple(members))


def _length(members: Sequence[Symbol]) -> int:
    """How many names and dimensions declare them. A filler has one of each."""
    return sum(1 + len(member.shape) for member in members)


def _element_type(member: Symbol) -> Type:
    return character(1) if member.type.base is Base.CHARACTER else member.type


def _filler(run: Sequence[Symbol]) -> Symbol:
    type = _element_type(run[0])
    count = sum((element_count(member) or 0) * member.type.size for member in run) // type.size
    last = number(count, INTEGER if count < 2**31 else LONG)
    return temporary("UNUSED", type, (Range(ONE, last),)).symbol
