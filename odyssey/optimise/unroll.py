"""Write out tiny loops, so that a small local array can become scalars."""

from dataclasses import replace

from odyssey.ir import Assign, Body, Do, Expr, If, Loop, Op, Ref, Routine, Statement, Symbol, build
from odyssey.ir.constants import element_count, integer_value
from odyssey.ir.traverse import references, rewrite, substitute, transform, walk
from odyssey.optimise.variables import Variables, reads

_MOST_TRIPS = 6
_MOST_STATEMENTS = 40
_MOST_ELEMENTS = 16


def unrolled(body: Body) -> Body:
    return transform(body, lambda s: (type(s) is Do and _written_out(s)) or [s])


def _written_out(loop: Do) -> list[Statement] | None:
    start, stop, step = map(integer_value, (loop.start, loop.stop, loop.step))
    if start is None or stop is None or not step:
        return None
    trips = range(start, stop + (1 if step > 0 else -1), step)
    if not 0 < len(trips) <= _MOST_TRIPS or len(trips) * len(loop.body) > _MOST_STATEMENTS:
        return None
    if any(type(statement) is not Assign for statement in loop.body):
        return None

    def set_counter(value: int) -> Assign:
        return Assign(loop.counter, build.number(value, loop.counter.type), loop.position)

    result: list[Statement] = []
    for trip in trips:
        copies = [_at(statement, loop.counter.symbol, trip) for statement in loop.body]
        if any(loop.counter.symbol in reads(copy) for copy in copies):
            result.append(set_counter(trip))
        result += copies
    return [*result, set_counter(trips[-1] + step)]


def _at(statement: Statement, counter: Symbol, trip: int) -> Statement:
    """Only subscripts get the constant: a compiler rejects 1.0/(1-1), and rounds SIN(1.0) anew."""

    def subscript(expr: Expr) -> Expr:
        expr = substitute(expr, {counter: build.number(trip, counter.type)})
        value = integer_value(expr) if type(expr) is Op else None
        return expr if value is None else build.number(value)

    def change(expr: Expr) -> Expr:
        if type(expr) is Ref and expr.subscripts:
            return replace(expr, subscripts=tuple(map(subscript, expr.subscripts)))
        return expr

    return replace(rewrite(statement, change))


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
    variables = Variables(routine)
    arrays = {
        symbol
        for statement in walk(routine.body)
        for symbol in reads(statement)
        if symbol.shape
        and variables.is_local(symbol)
        and 0 < (element_count(symbol) or 0) <= _MOST_ELEMENTS
    }
    if not arrays:
        return routine
    trial = unrolled(routine.body)
    in_loops = (s for loop in walk(trial) if type(loop) in (Do, Loop) for s in walk([loop]))
    arrays &= {symbol for statement in in_loops for symbol in reads(statement)}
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
        return Ref(symbol, (), expr.substring)

    def split(statement: Statement) -> Body:
        if type(statement) is Do and any(
            ref.symbol in arrays for inner in walk(statement.body) for ref in references(inner)
        ):
            return unrolled((statement,))
        return (statement,)

    body = transform(routine.body, split)
    return replace(routine, body=transform(body, lambda statement: [rewrite(statement, scalar)]))
