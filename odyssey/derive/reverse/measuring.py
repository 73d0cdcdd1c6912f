"""The statements that find the bounds of a measured copy, as the loops that read it run."""

from collections.abc import Iterator

from odyssey.derive.reverse.section_copies import Copy
from odyssey.diagnostics import Position
from odyssey.ir import Assign, Body, If, Ref
from odyssey.ir.build import ONE, ZERO, compare, convert, function, number


def emptied(copy: Copy, at: Position) -> Body:
    """Before the loops."""
    return tuple(
        Assign(end, number(sign * (2 ** (8 * end.type.kind - 1) - 1), end.type), at)
        for low, high in _ends(copy)
        for end, sign in ((low, 1), (high, -1))
    )


def widened(copy: Copy, element: Ref, at: Position) -> Body:
    """Before each read."""
    return tuple(
        Assign(end, function(extreme, end, convert(subscript, end.type)), at)
        for (low, high), subscript in zip(_ends(copy), element.subscripts, strict=True)
        for end, extreme in ((low, "MIN"), (high, "MAX"))
    )


def settled(copy: Copy, at: Position) -> Body:
    """After the loops. If they read nothing, the bounds as they stand would overflow a size."""
    return tuple(
        If(compare(high, ".LT.", low), (Assign(low, ONE, at), Assign(high, ZERO, at)), (), at)
        for low, high in _ends(copy)
    )


def _ends(copy: Copy) -> Iterator[tuple[Ref, Ref]]:
    for bounds in copy.bounds:
        assert type(bounds.lower) is Ref and type(bounds.upper) is Ref
        yield bounds.lower, bounds.upper
