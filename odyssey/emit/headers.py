"""What other units need to know of a unit, as plain data without its body."""

from typing import NamedTuple

from odyssey.immutable import immutable
from odyssey.ir import (
    BlockData,
    Call,
    Expr,
    GlobalName,
    Purpose,
    Range,
    Ref,
    Role,
    Routine,
    Type,
)
from odyssey.ir.constants import element_count
from odyssey.ir.expressions import Used
from odyssey.ir.names import has_purpose, root_of
from odyssey.ir.storage_layout import byte_offset
from odyssey.ir.traverse import calls


class Argument(NamedTuple):
    """What gfortran compares between an actual argument and a dummy."""

    type: tuple[int, int]  # base and kind
    is_array: bool | None  # None for an array element, which may be passed as either


class Signature(NamedTuple):
    """Of a routine, or of a call of one."""

    arguments: tuple[Argument, ...]
    elements: tuple[int | None, ...]  # how many each argument holds, where that is a constant
    result: tuple[int, int, int | None] | None  # base, kind and length


class CallHeader(NamedTuple):
    ordinal: int  # among the unit's calls
    callee: GlobalName | int  # the number is the position of a dummy procedure
    is_external: bool  # goes to the user's routine, even if a unit has that name before linking
    signature: Signature


@immutable(slots=True)
class UnitHeader:
    name: GlobalName
    signature: Signature | None  # None for BLOCK DATA
    calls: tuple[CallHeader, ...]
    blocks: tuple[GlobalName, ...]
    equivalenced: tuple[GlobalName, ...]  # the blocks that have a member in an EQUIVALENCE


def header(unit: Routine | BlockData) -> UnitHeader:
    """The unit need not be linked, so long as no unit whose header it meets is."""
    blocks = tuple(common.name for common in unit.commons)
    shared = {ref.symbol for group in unit.equivalences for ref in group}
    equivalenced = tuple(c.name for c in unit.commons if not shared.isdisjoint(c.members))
    if isinstance(unit, BlockData):
        return UnitHeader(unit.name, None, (), blocks, equivalenced)
    result = unit.result.type if unit.result and not unit.alternates else None
    signature = _signature(tuple(map(Ref, unit.dummies)), result)
    called = tuple(
        _call(ordinal, call, unit)
        for ordinal, call in enumerate(calls(unit.body))
        if call.callee.role is not Role.INTRINSIC and type(call.callee.origin) is not Used
    )
    return UnitHeader(unit.name, signature, called, blocks, equivalenced)


def _call(ordinal: int, call: Call, caller: Routine) -> CallHeader:
    result = call.callee.type if call.result and not call.alternates else None
    signature, name = _signature(call.args, result), call.callee_name
    if has_purpose(name, Purpose.STUB):
        return CallHeader(ordinal, root_of(name), True, signature)
    if call.callee in caller.dummies:
        return CallHeader(ordinal, caller.dummies.index(call.callee), True, signature)
    return CallHeader(ordinal, name, False, signature)


def _signature(args: tuple[Expr, ...], result: Type | None) -> Signature:
    returned = (int(result.base), result.kind, result.length) if result else None
    return Signature(tuple(map(_argument, args)), tuple(map(_elements, args)), returned)


def _argument(expr: Expr) -> Argument:
    is_array: bool | None = False
    if isinstance(expr, Ref) and expr.symbol.shape:
        if not expr.subscripts or Range in map(type, expr.subscripts):
            is_array = True
        elif expr.symbol.role is not Role.VIEW:  # an element of a pointer is only a scalar
            is_array = None
    return Argument((int(expr.type.base), expr.type.kind), is_array)


def _elements(expr: Expr) -> int | None:
    """From the element that is passed to the end of its array."""
    if not isinstance(expr, Ref) or not expr.symbol.shape or expr.symbol.role is Role.VIEW:
        return None
    count = element_count(expr.symbol)
    return None if count is None else count - (byte_offset(expr) or 0) // (expr.type.size or 1)
