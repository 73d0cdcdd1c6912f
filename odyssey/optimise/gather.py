"""Turn the scatter that reversing a stencil gives into a gather, which vectorises.

DO I = 1, N                            B(1) = B(1) + C(1)
   B(I) = B(I) + C(I)          to      DO I = 2, N
   B(I+1) = B(I+1) - C(I)                 B(I) = B(I) + C(I) - C(I-1)
                                       B(N+1) = B(N+1) - C(N)
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from odyssey.ir import Assign, Body, Do, Expr, Op, Ref, Statement, build
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import map_operands, subexpressions
from odyssey.optimise.dependence import Access, Iterations
from odyssey.optimise.variables import reads

_WIDEST = 8  # elements between the ends of a stencil
_CHEAP = frozenset("+ - * neg paren convert ABS MAX MIN SIGN MERGE .LT. .LE. .GT. .GE.".split())  # noqa: SIM905


def gathered(found: Iterations) -> Body | None:
    """Loops that do the same, for a loop with step 1 whose iterations may run in any order."""
    loop = found.loop
    shifts = _shifts(found)
    if not shifts or not _can_separate(found, shifts):
        return None
    parts = {
        shift: _slice(found, [s for s in shifts if shifts[s] == shift])
        for shift in sorted({*shifts.values()})
    }
    results = [s for s in loop.body if type(s) is Assign and s.target.symbol not in found.private]
    rest = _slice(found, [s for s in results if s not in shifts])
    slices = [*parts.values(), rest]
    if not all(_is_cheap(s) for s in loop.body if sum(s in part for part in slices) > 1):
        return None
    least, most = min(parts), max(parts)

    def copy(body: Body, start: Expr, stop: Expr) -> Do:
        return replace(loop, start=start, stop=stop, body=tuple(map(replace, body)), label=None)

    # The part that is shifted by S has the gather for its iterations FIRST-S to LAST-S.
    first, last = _plus(loop.start, most), _plus(loop.stop, least)
    heads = [
        copy(part, loop.start, build.function("MIN", _plus(first, -shift - 1), loop.stop))
        for shift, part in parts.items()
        if shift < most
    ]
    tails = [
        copy(part, build.function("MAX", _plus(last, 1 - shift), _plus(first, -shift)), loop.stop)
        for shift, part in parts.items()
        if shift > least
    ]
    middle = tuple(_shifted(s, loop.counter, -shift) for shift, part in parts.items() for s in part)
    after = [copy(rest, loop.start, loop.stop)] if rest else []
    return (*heads, copy(middle, first, last), *tails, *after)


def _plus(expr: Expr, constant: int) -> Expr:
    return build.add(expr, build.number(constant))


def _shifts(found: Iterations) -> dict[Statement, int]:
    """For each addition to an array that is only added to, how far ahead of its row it works."""
    counter = found.loop.counter
    rows: dict[object, dict[Statement, int]] = defaultdict(dict)
    for accesses in found.accesses.values():
        if not all(access.commutes for access in accesses):
            continue
        for access in accesses:
            along, *across = access.subscripts
            if along is None or along.get(counter) != 1 or None in across:
                return {}
            start = frozenset(item for item in along.items() if item[0] != build.ONE)
            row = (access.ref.symbol, start, *(frozenset((a or {}).items()) for a in across))
            rows[row][access.statement] = along.get(build.ONE, 0)
    shifts: dict[Statement, int] = {}
    for offsets in rows.values():
        origin = min(offsets.values(), key=abs)
        shifts |= {statement: offset - origin for statement, offset in offsets.items()}
    return shifts if shifts and 0 < max(shifts.values()) - min(shifts.values()) <= _WIDEST else {}


def _can_separate(found: Iterations, moved: Collection[Statement]) -> bool:
    """Whether the moved statements can all be done before the others, with the same limits."""
    loop = found.loop
    if any(type(statement) is not Assign for statement in loop.body):
        return False
    if not all(map(found.is_invariant, (loop.start, loop.stop))):
        return False
    if {loop.start.type, loop.stop.type} != {loop.counter.type}:
        return False
    place = {statement: index for index, statement in enumerate(loop.body)}
    needed = _slice(found, moved)

    def follows(read: Access, write: Access) -> bool:
        return read.statement in needed and place[read.statement] > place[write.statement]

    return not any(
        write.is_write and not read.is_write and follows(read, write)
        for accesses in found.accesses.values()
        for write in accesses
        for read in accesses
    )


def _slice(found: Iterations, wanted: Collection[Statement]) -> Body:
    """The statements, with the assignments to private scalars that they need."""
    kept: list[Statement] = []
    needed = set()
    for statement in reversed(found.loop.body):
        assert type(statement) is Assign
        if statement in wanted or statement.target.symbol in needed:
            kept.append(statement)
            needed.discard(statement.target.symbol)
            needed |= {*reads(statement)}.intersection(found.private)
    return tuple(reversed(kept))


def _is_cheap(statement: Statement) -> bool:
    return all(
        expr.name in _CHEAP or (expr.name == "**" and integer_value(expr.args[1]) in (2, 3))
        for expr in subexpressions(statement)
        if type(expr) is Op
    )


def _shifted(statement: Statement, counter: Ref, by: int) -> Statement:
    def change(expr: Expr) -> Expr:
        if expr == counter:
            return _plus(counter, by)
        match new := map_operands(expr, change):
            case Op("+" | "-" as sign, (left, right)) if (
                new is not expr and new.type == counter.type
            ):
                return (build.add if sign == "+" else build.sub)(left, right)
        return new

    return map_operands(statement, change) if by else statement
