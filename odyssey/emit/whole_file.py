"""What a unit must do because of the other units in its file, which gfortran sees together.

Old programs pass part of a REAL array as an INTEGER one, or a scalar as an array. That compiles
while caller and callee are in different files, but we print them in one. Such a call goes through
a procedure pointer, whose target the compiler does not check.

gfortran 12 gives a COMMON block one type for the whole file: a union if the unit that it takes the
type from has an EQUIVALENCE into the block, and otherwise a record. With a record, -O2 assumes that
variables which another unit equivalences there do not overlap. So if one unit has an EQUIVALENCE
into a block, all get one.
"""

from collections import defaultdict
from collections.abc import Sequence

from odyssey.emit.headers import Argument, CallHeader, Signature, UnitHeader
from odyssey.immutable import immutable


@immutable(slots=True)
class Surroundings:
    mismatches: tuple[int, ...] = ()  # ordinals of the calls that go through a pointer
    unions: tuple[int, ...] = ()  # ordinals of the blocks that need an unused EQUIVALENCE


def surroundings(headers: Sequence[UnitHeader]) -> list[Surroundings]:
    """For each unit of a file, in the order in which they are printed."""
    defined = {unit.name: unit.signature for unit in headers if unit.signature}
    unions = {block for unit in headers for block in unit.equivalenced}
    earlier: dict[object, set[tuple[Argument, ...]]] = defaultdict(set)

    def is_accepted(call: CallHeader, caller: UnitHeader) -> bool:
        if not (call.is_external or isinstance(call.callee, int)) and call.callee in defined:
            return _fits(call.signature, defined[call.callee])
        # With no definition in the file, the compiler compares a call with the earlier ones.
        seen = earlier[(caller.name, call.callee) if isinstance(call.callee, int) else call.callee]
        if agrees := all(_agree(call.signature.arguments, other) for other in seen):
            seen.add(call.signature.arguments)
        return agrees

    return [
        Surroundings(
            tuple(call.ordinal for call in unit.calls if not is_accepted(call, unit)),
            tuple(
                ordinal
                for ordinal, block in enumerate(unit.blocks)
                if block in unions and block not in unit.equivalenced
            ),
        )
        for unit in headers
    ]


def _fits(call: Signature, callee: Signature) -> bool:
    return (
        call.result == callee.result
        and _agree(call.arguments, callee.arguments)
        and all(
            held is None or needed is None or needed <= held
            for held, needed in zip(call.elements, callee.elements, strict=True)
        )
    )


def _agree(first: Sequence[Argument], second: Sequence[Argument]) -> bool:
    return len(first) == len(second) and all(
        a.type == b.type and {a.is_array, b.is_array} != {True, False}
        for a, b in zip(first, second, strict=True)
    )
