"""Put off the shifted additions of a scatter that is too costly to become a gather as it is.

DO I = 1, N                          DO FIRST = 1, N, 512
   D = SQRT(A(I))                       LAST = MIN(FIRST+511, N)
   B(I) = B(I) + D                      DO I = FIRST, LAST
   B(I+1) = B(I+1) - D        to           D = SQRT(A(I))
                                           B(I) = B(I) + D
                                           ROW(I-FIRST+1) = -D
                                        DO I = FIRST, LAST
                                           B(I+1) = B(I+1) + ROW(I-FIRST+1)

The same frees the transpose of a stencil that is updated in place, which adds to elements that
earlier iterations have set.
"""

from collections.abc import Container
from dataclasses import replace

from odyssey.analysis.accesses import accesses, mentioned
from odyssey.analysis.dependence import ElementUse, Iterations, increment
from odyssey.ir import (
    INTEGER,
    Assign,
    Body,
    Derivative,
    Do,
    Expr,
    If,
    Op,
    Range,
    Ref,
    Statement,
    Symbol,
)
from odyssey.ir.build import ONE, add, function, number, sub, temporary
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import subexpressions, walk
from odyssey.optimise.gather import has_plain_limits, is_cheap, repeated, shifts_of

_BLOCK = 512  # iterations, whose addends stay in the nearest cache


def expanded(loop: Do, found: Iterations) -> Body | None:
    """For a loop as `gathered` takes it. None if that needs no help, or this would give none."""
    shifted = [statement for statement, shift in shifts_of(found).items() if shift]
    has_branches = {type(statement) for statement in walk(loop.body)} == {Assign, If}
    if has_branches and shifted and {*shifted} <= {*loop.body} and has_plain_limits(found):
        return _put_off(loop, found, shifted)
    return None if all(map(is_cheap, repeated(found))) else _put_off(loop, found, shifted)


def expanded_in_place(found: Iterations) -> Body | None:
    """For a loop whose order matters only because it adds to elements that it has finished with."""
    loop, step = found.loop, integer_value(found.loop.step)
    if found.is_unordered or found.carried or found.leaves_counter or step not in (1, -1):
        return None
    if not has_plain_limits(found) or not all(map(_has_no_branch, loop.body)):
        return None

    def trails(addition: ElementUse, other: ElementUse) -> bool:
        """Whether the other gets to each element in an earlier iteration."""
        (along, *across), (theirs, *their_across) = addition.subscripts, other.subscripts
        if not (addition.commutes and along and theirs and across == their_across):
            return False
        is_fixed = all(form and not form.multiple(loop.counter) for form in across)
        lead = (along - theirs).constant or 0  # how much greater the counter is for the other
        return is_fixed and along.multiple(loop.counter) == 1 and lead * (step or 0) < 0

    late = {
        addition
        for group in found.accesses.values()
        if (ordered := [use for use in group if not use.commutes])
        for addition in group
        if all(trails(addition, use) for use in ordered)
    }
    is_freed = all(
        one in late or other in late or (one.commutes and other.commutes)
        for one, other in found.conflicts
    )
    return _put_off(loop, found, {use.statement for use in late}) if is_freed else None


def _has_no_branch(statement: Statement) -> bool:
    operations = (expr.name for expr in subexpressions(statement) if type(expr) is Op)
    return type(statement) is Assign and "guarded" not in operations


def _put_off(loop: Do, found: Iterations, late: Container[Statement]) -> Body | None:
    """These additions are done after each block of iterations. The step is 1 or -1."""
    at, counter, step = loop.position.uncommented, loop.counter, integer_value(loop.step) or 1
    if counter.type.kind < INTEGER.kind:  # the limits of a block might not fit
        return None
    first, last = (temporary(name, counter.type) for name in ("FIRST", "LAST"))
    low, high = (first, last)[::step]
    shape, index = (Range(ONE, number(_BLOCK)),), add(sub(counter, low), ONE)
    rows: dict[Expr, Ref] = {}  # the addends that have been stored
    now: list[Statement] = []
    later: list[Statement] = []
    for statement in loop.body:
        if not (type(statement) is Assign and statement in late):
            changed = {ref.symbol for s in walk([statement]) for ref in accesses(s).writes}
            rows = {e: row for e, row in rows.items() if changed.isdisjoint(mentioned([e]))}
            now.append(statement)
            continue
        target, addend = statement.target, increment(statement)
        if addend is None or not {*found.private}.isdisjoint(mentioned(target.subscripts)):
            return None
        if addend not in rows:
            rows[addend] = Ref(Symbol("ROW", target.type, shape, origin=Derivative()), (index,))
            now.append(Assign(rows[addend], addend, statement.position))
        later.append(Assign(target, add(target, rows[addend]), statement.position))
    end = function("MIN" if step > 0 else "MAX", add(first, number(step * (_BLOCK - 1))), loop.stop)
    block = (
        Assign(last, end, at),
        replace(loop, start=first, stop=last, body=tuple(now)),
        Do(counter, low, high, ONE, tuple(later), at),
    )
    return (Do(first, loop.start, loop.stop, number(step * _BLOCK), block, at),)
