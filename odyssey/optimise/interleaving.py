"""Loops that gfortran 12 gets wrong if it vectorises them, and that are marked so that it does not.

Their iterations work on several neighbouring elements each, and depend on each other, as in the
transpose of a stencil over F(1:5,K). The vectoriser then moves loads past the stores before them.
"""

from collections import defaultdict
from dataclasses import replace

from odyssey.ir import Assign, Do, If, Routine, Statement
from odyssey.ir.affine import affine
from odyssey.ir.traverse import references, transform, walk
from odyssey.normalise.folding import known_trips

_MOST_UNROLLED = 16  # trips of an inner loop that the compiler may write out first


def mark_interleaved(routine: Routine) -> Routine:
    def marked(statement: Statement) -> list[Statement]:
        if type(statement) is Do and not statement.simd and _is_interleaved(statement):
            return [replace(statement, is_scalar=True)]
        return [statement]

    return replace(routine, body=transform(routine.body, marked))


def _is_interleaved(loop: Do) -> bool:
    statements = [*walk(loop.body)]
    if not all(type(s) in (Assign, If) or _is_short(s) for s in statements):
        return False
    written = {s.target.symbol for s in statements if type(s) is Assign}
    offsets: dict[object, set[int]] = defaultdict(set)
    for ref in (ref for s in statements for ref in references(s) if ref.symbol in written):
        for axis, form in enumerate(map(affine, ref.subscripts)):
            stride = abs(form.multiple(loop.counter))
            if stride > 1 or (stride and axis):
                offsets[ref.symbol, axis, form.varying].add(form.offset)
    return any(len(found) > 1 for found in offsets.values())


def _is_short(statement: Statement) -> bool:
    trips = known_trips(statement)
    return trips is not None and not trips[_MOST_UNROLLED:]
