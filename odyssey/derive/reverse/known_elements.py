"""The elements of an array whose values are known, because they were just read or assigned."""

from typing import NamedTuple

from odyssey.analysis.overlap import Form, may_meet
from odyssey.ir import Expr, Symbol

_MOST_KNOWN = 256  # each assignment compares its element with them all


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


KnownElements = dict[Address, Expr]


def after_store(
    known: KnownElements, target: Address, value: Expr, is_collapsed: bool
) -> KnownElements:
    latest = [*known.items()][-_MOST_KNOWN:]
    left = {place: held for place, held in latest if not place.may_be(target, is_collapsed)}
    return left | {target: value}
