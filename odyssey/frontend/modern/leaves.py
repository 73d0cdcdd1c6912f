"""The scalars and arrays of intrinsic type in a variable, as Python passes them one by one."""

from collections.abc import Iterator

from odyssey.frontend.modern import outside
from odyssey.frontend.modern.records import Declared, Record
from odyssey.frontend.modern.storage import Named, Outside
from odyssey.ir import Assign
from odyssey.ir.boundary import Leaf, hidden_modules


def leaves(
    declared: Declared, outer: Outside, cell: Named, module: str, name: str = ""
) -> Iterator[Leaf]:
    """One without a `type` is a part that cannot be passed so."""
    name, ref = f"{name}%{declared.name}" if name else declared.name, outer.designator
    is_hidden = bool(hidden_modules([Assign(ref, ref, declared.scope.unit.position)], ()))
    is_special = declared.is_pointer or declared.is_procedure or declared.is_text or is_hidden
    if isinstance(record := declared.type, Record):
        if is_special or declared.rank or declared.is_dynamic:
            yield Leaf(name, module, ref, None, declared.rank, None)
            return
        for field, part in record.components():
            yield from leaves(
                part, outside.part(outer, record, field), cell.part(field), module, name
            )
    elif is_special or declared.is_dynamic:
        yield Leaf(name, module, ref, None if is_special else record, declared.rank, None)
    else:
        yield Leaf(name, module, ref, record, declared.rank, cell.ref(record).symbol)
