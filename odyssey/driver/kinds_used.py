"""What generated code assumes of the kinds of types."""

from odyssey.analysis.storage import Storage
from odyssey.emit.kind_guard import kind_guard
from odyssey.ir import Maker, Program, Type
from odyssey.ir.traverse import symbols, walk


def guard_for(head: str, program: Program, storage: Storage) -> str:
    """Raising a precision moves variables, which matters where storage has types of two sizes."""
    types: dict[str, Type] = {}
    for routine in program.values():
        used = {s for statement in walk(routine.body) for s in symbols(statement)}
        used.update(routine.formals, *(common.members for common in routine.commons))
        types |= {s.type.spelling: s.type for s in used if s.origin is Maker.USER}
    is_mixed = any(
        len({member.type.is_differentiable and member.type.kind for member in cell.members}) > 1
        for cell in storage.cells
    )
    return kind_guard(head, types.values(), may_be_quadruple=not is_mixed)
