"""The elements of an array whose values are known, because they were just read or assigned."""

from odyssey.analysis.overlap import Address
from odyssey.ir import Expr

_MOST_KNOWN = 256  # each assignment compares its element with them all


KnownElements = dict[Address, Expr]


def after_store(
    known: KnownElements, target: Address, value: Expr, is_collapsed: bool
) -> KnownElements:
    latest = [*known.items()][-_MOST_KNOWN:]
    left = {place: held for place, held in latest if not place.may_be(target, is_collapsed)}
    return left | {target: value}
