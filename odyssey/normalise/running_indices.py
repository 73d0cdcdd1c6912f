"""Compute a running index, as in `K = K + INC`, from the counter of its loop.

The backward sweep can then compute it too, where it would have had to keep every value.
"""

from collections import Counter
from dataclasses import replace

from odyssey.analysis.accesses import mentioned
from odyssey.analysis.dependence import increment
from odyssey.analysis.locals import Locals
from odyssey.analysis.owner import Analyses
from odyssey.ir import INTEGER, Assign, Body, Do, Expr, Program, Routine, Statement
from odyssey.ir.arrays import is_scalar
from odyssey.ir.build import add, mul, sub, temporary
from odyssey.ir.constants import integer_value
from odyssey.ir.edit import edit
from odyssey.ir.traverse import references, subexpressions, walk
from odyssey.ir.types import is_default_integer
from odyssey.normalise.guards import is_harmless


def close_indices(analyses: Analyses) -> Program:
    return {name: with_closed_indices(routine) for name, routine in analyses.program.items()}


def with_closed_indices(routine: Routine) -> Routine:
    variables = Locals(routine)

    def change(statement: Statement) -> Body:
        if type(statement) is Do and integer_value(statement.step) in (1, -1):
            return _closed(statement, variables)
        return (statement,)

    return edit(routine, change)


def _closed(loop: Do, variables: Locals) -> Body:
    """Each trip starts by setting the index to the value that it has anyway."""
    steps = {
        statement.target: added
        for statement in loop.body
        if type(statement) is Assign
        and is_scalar(statement.target)
        and statement.target.type == loop.counter.type
        and is_default_integer(loop.counter.type)
        and (added := increment(statement))
    }
    if not steps:
        return (loop,)
    writers = Counter(place for inner in loop.body for place in variables.written([inner]))
    writers[variables.location(loop.counter.symbol)] += 1
    used = (ref for inner in walk(loop.body) for ref in references(inner))
    subscripts = set(mentioned(subscript for ref in used for subscript in ref.subscripts))

    def is_fixed(expr: Expr) -> bool:
        is_changed = any(writers[variables.location(symbol)] for symbol in mentioned([expr]))
        return not is_changed and all(map(is_harmless, subexpressions(expr)))

    done, at = mul(sub(loop.counter, loop.start), loop.step), loop.position.uncommented
    before, first = [], []
    for index, added in steps.items():
        is_own = index.symbol in subscripts and writers[variables.location(index.symbol)] == 1
        if is_own and is_fixed(added) and is_fixed(loop.start):
            origin = temporary(f"{index.symbol.name}0", INTEGER)
            before.append(Assign(origin, index, at))
            first.append(Assign(index, add(origin, mul(done, added)), at))
    return (*before, replace(loop, body=(*first, *loop.body)))
