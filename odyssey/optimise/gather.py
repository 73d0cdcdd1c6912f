"""Turn the scatter that reversing a stencil gives into a gather, which vectorises.

DO I = 1, N                            B(1) = B(1) + C(1)
   B(I) = B(I) + C(I)          to      DO I = 2, N
   B(I+1) = B(I+1) - C(I)                 B(I) = B(I) + C(I) - C(I-1)
                                       B(N+1) = B(N+1) - C(N)
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from odyssey.analysis.accesses import accesses
from odyssey.analysis.dependence import ElementUse, Iterations
from odyssey.ir import Assign, Body, Do, Expr, If, Op, Ref, Statement, build
from odyssey.ir.constants import integer_value
from odyssey.ir.operations import SIMPLE
from odyssey.ir.traverse import Node, map_operands, subexpressions

_WIDEST = 8  # elements between the ends of a stencil
_ARITHMETIC = {"+": build.add, "-": build.sub, "*": build.mul}


def gathered(loop: Do, found: Iterations) -> Body | None:
    """Loops that do the same, for a loop with step 1 whose iterations may run in any order."""
    if not (slices := _slices(found)) or not all(map(is_cheap, repeated(found))):
        return None
    parts, rest = slices
    least, most = min(parts), max(parts)
    # The gather does the iterations FIRST-S to LAST-S of the part that is shifted by S.
    first, last = _plus(loop.start, most), _plus(loop.stop, least)
    heads, tails = [], []
    for shift, part in parts.items():
        for step in range(most - shift):
            at = _plus(loop.start, step)
            heads.append(_iteration(loop, part, at, build.compare(at, ".LE.", loop.stop)))
        for step in reversed(range(shift - least)):
            at = _plus(loop.stop, -step)
            tails.append(
                _iteration(loop, part, at, build.compare(at, ".GE.", _plus(first, -shift)))
            )
    middle = [
        replace(moved(statement, loop.counter, _plus(loop.counter, -shift)))
        for shift, part in parts.items()
        for statement in part
    ]
    after = [replace(loop, body=rest)] if rest else []
    return (*heads, replace(loop, start=first, stop=last, body=(*middle,)), *tails, *after)


def repeated(found: Iterations) -> list[Statement]:
    """The statements that a gather would run more than once for an iteration."""
    parts, rest = _slices(found) or ({}, ())
    return [s for s in found.loop.body if sum(s in part for part in (*parts.values(), rest)) > 1]


def _slices(found: Iterations) -> tuple[dict[int, Body], Body] | None:
    """The statements for each shift, and the others."""
    shifts = shifts_of(found)
    if not shifts or not _can_separate(found, shifts):
        return None
    parts = {
        shift: _slice(found, [s for s in shifts if shifts[s] == shift])
        for shift in sorted({*shifts.values()})
    }
    assigns = (statement for statement in found.loop.body if type(statement) is Assign)
    results = (assign for assign in assigns if assign.target.symbol not in found.private)
    return parts, _slice(found, [s for s in results if s not in shifts])


def _iteration(loop: Do, body: Body, at: Expr, condition: Expr) -> If:
    return If(condition, _statements_at(loop, body, at), (), loop.position)


def _statements_at(loop: Do, body: Body, value: Expr) -> Body:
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


def _plus(expr: Expr, constant: int) -> Expr:
    return build.add(expr, build.number(constant))


def shifts_of(found: Iterations) -> dict[Statement, int]:
    """How far ahead of the counter each addition works, in the rows where that differs."""
    counter = found.loop.counter
    rows: dict[object, dict[Statement, int]] = defaultdict(dict)
    for group in found.accesses.values():
        if not all(access.commutes for access in group):
            continue
        for access in group:
            along, *across = access.subscripts
            if along is not None and along.multiple(counter) == 1 and None not in across:
                rows[access.ref.symbol, along.varying, *across][access.statement] = along.offset
    shifts: dict[Statement, int] = {}
    for offsets in rows.values():
        if len({*offsets.values()}) > 1:
            origin = min(offsets.values(), key=abs)
            shifts |= {statement: offset - origin for statement, offset in offsets.items()}
    return shifts if shifts and max(shifts.values()) - min(shifts.values()) <= _WIDEST else {}


def has_plain_limits(found: Iterations) -> bool:
    """Whether the loop's limits can be used again, in arithmetic on its counter."""
    limits = found.loop.start, found.loop.stop
    return all(found.is_invariant(end) and end.type == found.loop.counter.type for end in limits)


def _can_separate(found: Iterations, moved: Collection[Statement]) -> bool:
    """Whether the moved statements can all be done before the others, with the same limits."""
    loop = found.loop
    if any(type(statement) is not Assign for statement in loop.body) or not has_plain_limits(found):
        return False
    place = {statement: index for index, statement in enumerate(loop.body)}
    needed = _slice(found, moved)

    def follows(read: ElementUse, write: ElementUse) -> bool:
        return read.statement in needed and place[read.statement] > place[write.statement]

    return not any(
        write.is_write and not read.is_write and follows(read, write)
        for group in found.accesses.values()
        for write in group
        for read in group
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
            needed |= {*accesses(statement).uses}.intersection(found.private)
    return tuple(reversed(kept))


def is_cheap(statement: Statement) -> bool:
    return all(
        expr.name in SIMPLE or (expr.name == "**" and integer_value(expr.args[1]) in (2, 3))
        for expr in subexpressions(statement)
        if type(expr) is Op
    )
