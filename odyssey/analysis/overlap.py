"""Whether two elements of one array can be the same, judged from their subscripts.

Elements that differ in a subscript are apart only while no subscript runs on into the next column.
`Routine.collapsed` says where one may. Such an array is *collapsed*; every test allows for it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from odyssey.analysis.storage import Storage
from odyssey.ir import Expr, Range, Ref, Routine, Symbol
from odyssey.ir.affine import Affine, affine
from odyssey.ir.expressions import primal_of

Form = Affine[Expr]
Subscripts = Sequence[Form | None]  # None for one of which nothing is known


def differ(first: Form, second: Form) -> bool:
    return bool((first - second).constant)


def may_meet(
    first: Subscripts,
    second: Subscripts,
    is_collapsed: bool,
    never_equal: Callable[[Form, Form], bool] = differ,
) -> bool:
    pairs = list(zip(first, second, strict=False))
    if is_collapsed:  # then only rows of one and the same column can be told apart
        if any(a is None or a != b for a, b in pairs[1:]):
            return True
        pairs = pairs[:1]
    return not any(a is not None and b is not None and never_equal(a, b) for a, b in pairs)


class Address(NamedTuple):
    """Each subscript is a constant offset from a base, which is a sum of numbered values."""

    array: Symbol
    bases: tuple[Form, ...]
    offsets: tuple[int, ...]

    @staticmethod
    def of(array: Symbol, subscripts: list[Form]) -> "Address":
        bases = tuple(form.varying for form in subscripts)
        return Address(array, bases, tuple(form.offset for form in subscripts))

    def subscripts(self) -> list[Form]:
        return [base + offset for base, offset in zip(self.bases, self.offsets, strict=True)]

    def may_be(self, other: "Address", is_collapsed: bool) -> bool:
        if self.array is not other.array:  # two names for the same storage
            return True
        if self.bases == other.bases and not is_collapsed:
            return self.offsets == other.offsets
        return may_meet(self.subscripts(), other.subscripts(), is_collapsed)


def is_collapsed(array: Symbol, routine: Routine) -> bool:
    """For an array of a linearized or derived routine, or a copy or derivative of one."""
    return bool(routine.collapsed) and any(s in routine.collapsed for s in array.lineage())


def may_coincide(first: Ref, second: Ref, routine: Routine, storage: Storage) -> bool:
    """For two elements, or the derivatives of two, in one statement."""
    if first.symbol is not second.symbol:
        return storage.may_overlap(primal_of(first.symbol), primal_of(second.symbol))
    one, other = ([*map(affine, ref.subscripts)] for ref in (first, second))
    if Range in map(type, (*first.subscripts, *second.subscripts)):
        return True
    return may_meet(one, other, is_collapsed(first.symbol, routine))
