"""Write out tiny loops, so that a small local array can become scalars."""

from dataclasses import replace

from odyssey.analysis.accesses import accesses
from odyssey.analysis.locals import Locals
from odyssey.ir import Assign, Body, Do, Expr, If, Loop, Op, Ref, Routine, Statement, Symbol, build
from odyssey.ir.constants import element_count, integer_value
from odyssey.ir.traverse import Node, map_operands, references, rewrite, transform, walk
from odyssey.normalise.folding import counter_values

MOST_TRIPS = 6
_MOST_STATEMENTS = 40
_MOST_ELEMENTS = 16
_ARITHMETIC = {"+": build.add, "-": build.sub, "*": build.mul}


def is_tiny(statement: Statement) -> bool:
    values = counter_values(statement) if type(statement) is Do else None
    return values is not None and len(values) <= MOST_TRIPS


def unrolled(body: Body) -> Body:
    return transform(body, lambda s: (type(s) is Do and _written_out(s)) or [s])


def _written_out(loop: Do) -> list[Statement] | None:
    start, stop, step = map(integer_value, (loop.start, loop.stop, loop.step))
    if start is None or stop is None or not step:
        return None
    trips = range(start, stop + (1 if step > 0 else -1), step)
    if not 0 < len(trips) <= MOST_TRIPS or len(trips) * len(loop.body) > _MOST_STATEMENTS:
        return None
    if any(type(statement) is not Assign for statement in loop.body):
        return None
    *values, past = (build.number(at, loop.counter.type) for at in (*trips, trips[-1] + step))
    copies = [statement for value in values for statement in iteration(loop, loop.body, value)]
    return [*copies, Assign(loop.counter, past, loop.position)]


def iteration(loop: Do, body: Body, value: Expr) -> Body:
    """New statements that do what these do in one iteration of the loop.

    Only subscripts get the value itself: a compiler rejects 1.0/(1-1), and rounds SIN(1.0) anew.
    """

    def change(expr: Expr) -> Expr:
        is_indexed = type(expr) is Ref and expr.subscripts
        return moved(expr, loop.counter, value) if is_indexed else map_operands(expr, change)

    copies = tuple(replace(map_operands(statement, change)) for statement in body)
    if any(loop.counter.symbol in accesses(copy).uses for copy in copies):
        return (Assign(loop.counter, value, loop.position), *copies)
    return copies


def moved(node: Node, counter: Ref, value: Expr) -> Node:
    """With the value in place of the counter, and the integer arithmetic on it worked out."""

    def change(expr: Expr) -> Expr:
        if expr == counter:
            return value
        new = map_operands(expr, change)
        if new is expr or type(new) is not Op or new.type != counter.type:
            return new
        return _ARITHMETIC[new.name](*new.args) if new.name in _ARITHMETIC else new

    return map_operands(node, change)


def constant_subscripts(ref: Ref) -> tuple[int, ...] | None:
    """Those of an element that is known, and lies within constant bounds."""
    found = []
    for subscript, bounds in zip(ref.subscripts, ref.symbol.shape, strict=False):
        lower, index, upper = map(integer_value, (bounds.lower, subscript, bounds.upper))
        if lower is None or index is None or upper is None or not lower <= index <= upper:
            return None
        found.append(index)
    return tuple(found) or None


def split_arrays(routine: Routine) -> Routine:
    """Make scalars of the small local arrays that loops use, which then need no tape."""
    variables = Locals(routine)
    arrays = {
        symbol
        for statement in walk(routine.body)
        for symbol in accesses(statement).uses
        if symbol.shape
        and variables.is_local(symbol)
        and 0 < (element_count(symbol) or 0) <= _MOST_ELEMENTS
    }
    if not arrays:
        return routine
    trial = unrolled(routine.body)
    in_loops = (s for loop in walk(trial) if type(loop) in (Do, Loop) for s in walk([loop]))
    arrays &= {symbol for statement in in_loops for symbol in accesses(statement).uses}
    for statement in walk(trial):
        for ref in references(statement):
            # Elsewhere an element may stand for the rest of its array.
            is_value = type(statement) in (Assign, If, Do)
            if ref.symbol in arrays and not (is_value and constant_subscripts(ref)):
                arrays.remove(ref.symbol)
    if not arrays:
        return routine
    scalars: dict[tuple[Symbol, tuple[int, ...]], Symbol] = {}

    def scalar(expr: Expr) -> Expr:
        if type(expr) is not Ref or expr.symbol not in arrays:
            return expr
        array, place = expr.symbol, constant_subscripts(expr) or ()
        name = array.name + "".join(str(index).replace("-", "M") for index in place)
        symbol = scalars.setdefault((array, place), replace(array, name=name, shape=()))
        return Ref(symbol, (), expr.path)

    def split(statement: Statement) -> Body:
        if type(statement) is Do and any(
            ref.symbol in arrays for inner in walk(statement.body) for ref in references(inner)
        ):
            return unrolled((statement,))
        return (statement,)

    body = transform(routine.body, split)
    return replace(routine, body=transform(body, lambda statement: [rewrite(statement, scalar)]))
