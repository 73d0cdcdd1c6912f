"""Put off the shifted additions of a scatter that is too costly to become a gather as it is.

DO I = 1, N                          DO FIRST = 1, N, 512
   D = SQRT(A(I))                       LAST = MIN(FIRST+511, N)
   B(I) = B(I) + D                      DO I = FIRST, LAST
   B(I+1) = B(I+1) - D        to           D = SQRT(A(I))
                                           B(I) = B(I) + D
                                           ROW(I-FIRST+1) = -D
                                        DO I = FIRST, LAST
                                           B(I+1) = B(I+1) + ROW(I-FIRST+1)
"""

from dataclasses import replace

from odyssey.analysis.accesses import accesses, mentioned
from odyssey.analysis.dependence import Iterations, increment
from odyssey.ir import Assign, Body, Derivative, Do, Expr, Range, Ref, Statement, Symbol
from odyssey.ir.build import ONE, add, function, number, sub, temporary
from odyssey.optimise.gather import is_cheap, repeated, shifts_of

_BLOCK = 512  # iterations, whose addends stay in the nearest cache


def expanded(loop: Do, found: Iterations) -> Body | None:
    """For a loop as `gathered` takes it. None if that needs no help, or this would give none."""
    if all(map(is_cheap, repeated(found))):
        return None
    at, counter, shifts = loop.position.uncommented, loop.counter, shifts_of(found)
    first, last = (temporary(name, counter.type) for name in ("FIRST", "LAST"))
    shape, index = (Range(ONE, number(_BLOCK)),), add(sub(counter, first), ONE)
    rows: dict[Expr, Ref] = {}  # the addends that have been stored
    now: list[Statement] = []
    later: list[Statement] = []
    for statement in loop.body:
        if not (type(statement) is Assign and shifts.get(statement)):
            changed = {ref.symbol for ref in accesses(statement).writes}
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
    block = (
        Assign(last, function("MIN", add(first, number(_BLOCK - 1)), loop.stop), at),
        replace(loop, start=first, stop=last, body=tuple(now)),
        Do(counter, first, last, ONE, tuple(later), at),
    )
    return (Do(first, loop.start, loop.stop, number(_BLOCK), block, at),)
