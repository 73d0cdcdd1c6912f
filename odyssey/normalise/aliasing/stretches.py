"""A test at run time that a callee works on separate stretches of one vector.

A merged clone needs it: the extents of its pieces may depend on the data, and so be known only
where it passes them on.
"""

from odyssey.analysis.aliasing import actual
from odyssey.analysis.owner import Analyses
from odyssey.ir import Call, Expr, Role, Routine
from odyssey.ir.build import ONE, add, both, compare, sub
from odyssey.ir.traverse import bindings, substitute, symbols
from odyssey.normalise.flat_views import Prologue


def stretches_meet(
    analyses: Analyses, call: Call, callee: Routine, pair: tuple[int, int]
) -> Expr | None:
    """It holds whenever what is touched through these two arguments can meet."""
    if actual(call, pair[0]).symbol is not actual(call, pair[1]).symbol:
        return None
    one, other = (_stretch(analyses, call, callee, index) for index in pair)
    if not (one and other):
        return None
    return both(compare(one[0], ".LE.", other[1]), compare(other[0], ".LE.", one[1]))


def _stretch(analyses: Analyses, call: Call, callee: Routine, index: int) -> list[Expr] | None:
    """The least and the greatest subscript of the vector that the callee may touch."""
    piece, dummy = actual(call, index), callee.dummies[index]
    if len(piece.subscripts) != 1 or piece.type != dummy.type:
        return None
    if not (corners := analyses.sections.corners(callee, dummy)):
        return None
    ends = [*map(Prologue(callee).index, corners)]
    given = {d: arg for d, arg in bindings(call, callee).items() if d.type == arg.type}
    used = {symbol for end in ends for symbol in symbols(end) if symbol.role is not Role.CONSTANT}
    if any(symbol.shape or symbol not in given for symbol in used):
        return None
    return [add(piece.subscripts[0], sub(substitute(end, given), ONE)) for end in ends]
