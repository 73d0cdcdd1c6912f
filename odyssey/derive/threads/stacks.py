"""Keep our large arrays off the stack, where OpenMP puts all locals and there is little room."""

from dataclasses import replace
from functools import reduce

from odyssey.analysis.locals import Locals
from odyssey.ir import LONG, Point, Role, Routine, Statement
from odyssey.ir.build import ZERO, extent, function, mul, number, runtime_call, temporary
from odyssey.ir.constants import element_count
from odyssey.ir.edit import with_symbols
from odyssey.ir.traverse import symbols, walk

_LARGE = 1 << 17  # bytes


def with_borrowed_arrays(routine: Routine) -> Routine:
    """An automatic array is on the heap, unless it is private to a parallel region."""
    variables, at = Locals(routine), routine.position.uncommented
    views = {}
    for array in dict.fromkeys(s for statement in walk(routine.body) for s in symbols(statement)):
        if array.is_temporary and array.type.is_differentiable and variables.is_local(array):
            count = element_count(array)
            if routine.threads.team if count is None else count * array.type.size >= _LARGE:
                views[array] = replace(array, role=Role.VIEW)
    before: list[Statement] = []
    address = temporary("ADDRESS", LONG)
    for view in views.values():
        extents = (function("MAX", extent(bounds), ZERO) for bounds in view.shape)
        size = reduce(mul, [number(view.type.size, LONG), *extents])
        before += (
            runtime_call("ODYSSEY_BORROW", (size,), at, address),
            Point(view, view.shape, address, at),
        )
    after = (runtime_call("ODYSSEY_GIVE_BACK", (), at) for _ in views)
    return replace(routine, body=(*before, *with_symbols(routine.body, views), *after))
