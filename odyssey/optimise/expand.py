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
from odyssey.ir import Assign, Body, Derivative, Do, Expr, If, Range, Ref, Statement, Symbol
from odyssey.ir.build import ONE, add, function, number, sub, temporary
from odyssey.ir.traverse import walk
from odyssey.optimise.gather import has_plain_limits, is_cheap, repeated, shifts_of

_BLOCK = 512  # iterations, whose addends stay in the nearest cache


def expanded(loop: Do, found: Iterations) -> Body | None:
    """For a loop as `gathered` takes it. None if that needs no help, or this would give none."""
    at, counter, shifts = loop.position.uncommented, loop.counter, shifts_of(found)
    if all(map(is_cheap, repeated(found))) and not _has_only_branches(loop, found, shifts):
        return None
    first, last = (temporary(name, counter.type) for name in ("FIRST", "LAST"))
    shape, index = (Range(ONE, number(_BLOCK)),), add(sub(counter, first), ONE)
    rows: dict[Expr, Ref] = {}  # the addends that have been stored
    now: list[Statement] = []
    later: list[Statement] = []
    for statement in loop.body:
        if not (type(statement) is Assign and shifts.get(statement)):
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
    block = (
        Assign(last, function("MIN", add(first, number(_BLOCK - 1)), loop.stop), at),
        replace(loop, start=first, stop=last, body=tuple(now)),
        Do(counter, first, last, ONE, tuple(later), at),
    )
    return (Do(first, loop.start, loop.stop, number(_BLOCK), block, at),)


def _has_only_branches(loop: Do, found: Iterations, shifts: dict[Statement, int]) -> bool:
    """Whether IFs are all that keeps it from being a gather, and none holds a shifted addition."""
    kinds = {type(statement) for statement in walk(loop.body)}
    shifted = [statement for statement in shifts if shifts[statement]]
    return (
        kinds == {Assign, If}
        and bool(shifted)
        and all(statement in loop.body for statement in shifted)
        and has_plain_limits(found)
    )
