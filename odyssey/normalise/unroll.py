"""Write out tiny loops. Elements then have known places, so each is kept once or is a scalar."""

from collections.abc import Callable, Container
from dataclasses import replace

from odyssey.analysis.accesses import accesses
from odyssey.analysis.callgraph import repeated
from odyssey.analysis.effects import Effects
from odyssey.analysis.locals import Locals
from odyssey.ir import (
    Assign,
    Block,
    Body,
    Do,
    Exit,
    Expr,
    GlobalName,
    If,
    Loop,
    Op,
    Program,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.constants import element_count, integer_value
from odyssey.ir.traverse import (
    bodies,
    map_bodies,
    references,
    rewrite,
    subexpressions,
    transform,
    walk,
)
from odyssey.normalise.folding import MOST_TRIPS, Folder, is_tiny

_SHORT_NEST = 40  # statements, once written out
_LONG_NEST = 400
_MOST_ELEMENTS = 16
_LINEAR = ("+", "-", "neg", "paren", "convert")


def unroll(effects: Effects, staying: Container[GlobalName]) -> Program:
    """The nests that run often and would tape their operands in each trip."""
    often = repeated(effects.graph, effects.program)

    def changed(routine: Routine) -> Routine:
        if routine.name in staying or routine.rule:
            return routine
        loops = (s for s in walk(routine.body) if isinstance(s, Do | Loop))
        hot = set(
            walk(routine.body if routine.name in often else (s for x in loops for s in x.body))
        )
        return unrolled(routine, lambda loop: loop in hot and _is_nonlinear(loop), _LONG_NEST)

    return {name: changed(routine) for name, routine in effects.program.items()}


def _is_nonlinear(loop: Do) -> bool:
    def varies(expr: Expr) -> bool:
        variables = (ref for ref in references(expr) if ref.symbol.role is not Role.CONSTANT)
        return any(ref.type.is_differentiable for ref in variables)

    exprs = (e for s in walk(loop.body) if type(s) is Assign for e in subexpressions(s.value))
    return any(
        all(map(varies, op.args)) if op.name == "*" else varies(op.args[op.name == "/"])
        for op in exprs
        if type(op) is Op and op.name not in _LINEAR and op.args
    )


def unrolled(
    routine: Routine, is_wanted: Callable[[Do], bool] = bool, most: int = _SHORT_NEST
) -> Routine:
    """Each nest that then has no loop or call left, and at most so many statements."""
    if not any(map(is_tiny, walk(routine.body))):
        return routine
    folder = Folder(routine, unrolls=True)

    def written_out(statement: Statement) -> Body:
        if type(statement) is Do and is_tiny(statement) and is_wanted(statement):
            new = folder.apart(statement) if _size_at_most(statement) <= 8 * most else (statement,)
            inside = [*walk(new)]
            if len(inside) <= most and all(type(s) in (Assign, If, Block, Exit) for s in inside):
                return new
        return (map_bodies(statement, visit),)

    def visit(body: Body) -> Body:
        return tuple(new for statement in body for new in written_out(statement))

    body = visit(routine.body)
    return routine if body == routine.body else replace(routine, body=body)


def _size_at_most(statement: Statement) -> int:
    inside = sum(_size_at_most(inner) for body in bodies(statement) for inner in body)
    return MOST_TRIPS * inside if type(statement) is Do else 1 + inside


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
    trial = unrolled(routine).body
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

    def uses_one(loop: Do) -> bool:
        return any(ref.symbol in arrays for inner in walk(loop.body) for ref in references(inner))

    body = unrolled(routine, uses_one).body
    return replace(routine, body=transform(body, lambda statement: [rewrite(statement, scalar)]))
