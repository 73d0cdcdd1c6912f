"""Turn a GO TO or DO WHILE loop that only counts into a DO, which the analyses understand.

The user's variable is still stepped in the body, so it is right wherever the loop is left.
"""

from collections.abc import Iterator
from dataclasses import replace

from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.ir import (
    INTEGER,
    Assign,
    Block,
    Body,
    Do,
    Exit,
    Expr,
    If,
    Loop,
    Op,
    Program,
    Ref,
    Statement,
)
from odyssey.ir.build import (
    add,
    bare,
    function,
    is_number,
    negation,
    number,
    offset,
    temporary,
)
from odyssey.ir.edit import edit
from odyssey.ir.traverse import subexpressions, walk
from odyssey.ir.types import is_default_integer
from odyssey.normalise.guards import is_harmless

_MIRRORED = {".LT.": ".GT.", ".LE.": ".GE.", ".GT.": ".LT.", ".GE.": ".LE."}
# For leaving at `I relation B`: the direction in which I must go, and its last value less B.
_ENDS = {".GT.": (1, 0), ".GE.": (1, -1), ".LT.": (-1, 0), ".LE.": (-1, 1)}


def count_loops(analyses: Analyses) -> Program:
    program = analyses.program
    looping = [r for r in program.values() if Loop in map(type, walk(r.body))]

    def change(statement: Statement) -> Body:
        if type(statement) is Loop and (body := statement.body):
            counted = _as_do(statement, body[0], body[1:], analyses.effects)
            return (
                counted or _as_do(statement, body[-1], body[:-1], analyses.effects) or (statement,)
            )
        return _without_last_exit(statement) if type(statement) is Block else (statement,)

    return program | {routine.name: edit(routine, change) for routine in looping}


def _without_last_exit(block: Block) -> Body:
    match block.body:
        case [*rest, Exit(block.tag)]:
            is_needed = any(type(s) is Exit and s.tag is block.tag for s in walk(rest))
            return (replace(block, body=tuple(rest)),) if is_needed else tuple(rest)
    return (block,)


def _as_do(loop: Loop, test: Statement, rest: Body, effects: Effects) -> Body:
    """Nothing, unless the test leaves when a counter has passed a fixed bound."""
    if type(test) is not If or test.otherwise or [*map(type, test.then)] != [Exit]:
        return ()
    for counter, relation, bound in _comparisons(test.condition):
        step, (sign, beyond) = _step(counter, bound, rest, effects), _ENDS[relation]
        last = add(bound, number(beyond))
        if test is not loop.body[0]:  # one trip is always made, and may leave before the test
            last = function("MAX" if sign > 0 else "MIN", counter, last)
            step *= all(map(is_harmless, subexpressions(bound)))
        if step * sign > 0:
            trip, at = temporary("TRIP", INTEGER), loop.position.uncommented
            body = (Assign(counter, trip, at), *rest)
            return Do(
                trip, counter, last, number(step), body, loop.position, loop.label
            ), *test.then
    return ()


def _comparisons(condition: Expr) -> Iterator[tuple[Ref, str, Expr]]:
    """The ways to read it as an integer variable, a relation and a bound."""
    match bare(condition):
        case Op(".NOT.", (inner,)) if (opposite := negation(inner)) != bare(condition):
            yield from _comparisons(opposite)
        case Op(name, (Op("-", (left, right)), zero)) if name in _MIRRORED and (
            is_number(zero, 0) and is_default_integer(zero.type)
        ):
            yield from _comparisons(Op(name, (left, right), condition.type))
        case Op(name, (left, right)) if name in _MIRRORED and (
            is_default_integer(left.type) and is_default_integer(right.type)
        ):
            for one, relation, other in (left, name, right), (right, _MIRRORED[name], left):
                if type(one) is Ref and not one.symbol.shape:
                    yield one, relation, other


def _step(counter: Ref, bound: Expr, body: Body, effects: Effects) -> int:
    """What each trip adds to the counter. Zero if that is not known, or the bound may change."""
    place, fixed = effects.storage.location(counter.symbol), effects.locations([bound])
    if any(fixed & effects.may_change(statement) for statement in body):
        return 0
    match [statement for statement in body if place in effects.may_change(statement)]:
        case [Assign(target, value)] if target == counter == offset(value)[0]:
            return offset(value)[1]
    return 0
