"""Elemental operations on values of any rank."""

from collections.abc import Callable, Sequence

from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.storage import Subscripts
from odyssey.frontend.modern.values import Computed, Value, extents, rank, type_of
from odyssey.frontend.syntax.nodes import invalid
from odyssey.ir import Expr, Type
from odyssey.ir.build import temporary


def elementwise(code: Code, operation: Callable[..., Expr], operands: Sequence[Value]) -> Value:
    arrays = [operand for operand in operands if rank(operand)]
    if not arrays:
        return operation(*map(code.scalar, operands))
    if len({*map(rank, arrays)}) > 1:
        raise invalid("these arrays have different ranks")
    each = [code.broadcast(operand) for operand in operands]

    def element(indices: Subscripts) -> Value:
        return operation(*(code.item_at(operand, indices) for operand in each))

    samples = [_sample(operand) if rank(operand) else code.scalar(operand) for operand in each]
    spellings = frozenset().union(*(_spellings(array) for array in arrays))
    constant = (extents(array) for array in arrays if code.few(extents(array), 1 << 8) is not None)
    lengths = next(constant, extents(arrays[0]))
    return Computed(operation(*samples).type, lengths, element, spellings)


def _sample(array: Value) -> Expr:
    if not isinstance(type := type_of(array), Type):
        raise invalid(f"this operation is not defined for the type {type.name}")
    return temporary("ELEMENT", type)


def _spellings(array: Value) -> frozenset[Subscripts]:
    return frozenset({extents(array)}) | (array.alike if isinstance(array, Computed) else set())
