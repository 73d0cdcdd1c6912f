"""Subscripts with the conditions under which they are reached, and their way out of a loop."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import combinations, islice, product
from typing import NamedTuple

from odyssey.ir import Base, Do, Expr, Op, Ref, build
from odyssey.ir.affine import Affine, affine, as_expression
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import references, rewrite, subexpressions

_MOST_TOUCHES = 32
_MOST_NODES = 60  # in one subscript or guard

Sum = Affine[Expr]
Guards = frozenset[Sum]  # each is at least zero

# Where a relation holds: in each case, the signs and offsets that make guards of LEFT - RIGHT.
_CASES = {
    ".GE.": [[(1, 0)]],
    ".GT.": [[(1, -1)]],
    ".LE.": [[(-1, 0)]],
    ".LT.": [[(-1, -1)]],
    ".EQ.": [[(1, 0), (-1, 0)]],
    ".NE.": [[(1, -1)], [(-1, -1)]],
}
_OPPOSITES = dict(zip(_CASES, (".LT.", ".LE.", ".GT.", ".GE.", ".NE.", ".EQ."), strict=True))


class UnknownError(Exception):
    """Something cannot be followed."""


class Touch(NamedTuple):
    """A subscript, which is reached only where the guards hold."""

    subscript: Sum
    guards: Guards = frozenset()
    is_sure: bool = True  # wherever they hold, the element must exist

    def covers(self, other: "Touch") -> bool:
        return self.is_sure >= other.is_sure and all(
            _follows(needed, other.guards)
            for needed in (self.subscript - other.subscript, *self.guards)
        )

    def changed(self, change: Callable[[Expr], Expr]) -> "Touch":
        """With every part changed. A guard is given up if `change` raises UnknownError for it."""
        guards, is_sure = set(), self.is_sure
        for guard in self.guards:
            try:
                guards.add(_changed(guard, change))
            except UnknownError:
                is_sure = False
        return Touch(_changed(self.subscript, change), frozenset(guards), is_sure)

    def upper_bound(self, lower: Expr) -> Expr:
        """Of a section that is empty where a guard fails. Some guards need no test for that."""
        last, before = as_expression(self.subscript), self.subscript - affine(lower)
        tests = [
            build.compare(as_expression(guard.varying), ".GE.", build.number(-guard.offset))
            for guard in sorted(self.guards, key=str)
            if not _follows(guard, frozenset([before]))
        ]
        none = build.sub(lower, build.ONE)
        return build.select(reduce(build.both, tests), last, none) if tests else last


def _changed(total: Sum, change: Callable[[Expr], Expr]) -> Sum:
    expr = change(rewrite(as_expression(total), change))
    if next(islice(subexpressions(expr), _MOST_NODES, None), None):
        raise UnknownError
    return affine(expr)


def _follows(needed: Sum, guards: Guards) -> bool:
    slacks = (needed.constant, *((needed - guard).constant for guard in guards))
    return any(slack is not None and slack >= 0 for slack in slacks)


def _can_hold(guards: Guards) -> bool:
    sums = (*guards, *(one + other for one, other in combinations(guards, 2)))
    return not any((total.constant or 0) < 0 for total in sums)


def furthest(touches: Iterable[Touch]) -> list[Touch]:
    kept: list[Touch] = []
    for touch in dict.fromkeys(touches):
        if _can_hold(touch.guards) and not any(other.covers(touch) for other in kept):
            needed = frozenset(g for g in touch.guards if not _follows(g, touch.guards - {g}))
            kept = [other for other in kept if not touch.covers(other)]
            kept.append(touch._replace(guards=needed))
    if len(kept) > _MOST_TOUCHES:
        raise UnknownError
    return kept


def in_branch(touch: Touch, condition: Expr, holds: bool) -> list[Touch]:
    """A mask, as in `IF (X(I).GT.0) Y(I) = 1`, may pick any element, so they all exist."""
    tested = (affine(subscript) for ref in references(condition) for subscript in ref.subscripts)
    if touch.subscript.terms and any(s.varying == touch.subscript.varying for s in tested):
        return [touch]
    return [
        Touch(touch.subscript, touch.guards | guards, touch.is_sure and is_exact)
        for guards, is_exact in _cases(condition, holds)
    ]


def _cases(condition: Expr, holds: bool) -> list[tuple[Guards, bool]]:
    """The ways in which it can be so, and whether the guards of each say all."""
    match condition:
        case Op("paren" | ".NOT." as name, (inner,)):
            return _cases(inner, holds == (name == "paren"))
        case Op(".AND." | ".OR." as name, (left, right)):
            one, other = _cases(left, holds), _cases(right, holds)
            if holds != (name == ".AND."):
                return one + other
            if len(one) * len(other) <= _MOST_TOUCHES:
                return [(g | h, p and q) for (g, p), (h, q) in product(one, other)]
        case Op(name, (left, right)) if name in _CASES and (
            left.type.base is right.type.base is Base.INTEGER
        ):
            ahead = affine(left) - affine(right)
            cases = _CASES[name if holds else _OPPOSITES[name]]
            return [(frozenset(ahead * sign + by for sign, by in case), True) for case in cases]
    return [(frozenset(), False)]


def over_trips(touch: Touch, loop: Do) -> Iterator[Touch]:
    """A subscript that is linear in the counter is greatest in the first trip or the last."""
    counter, step = loop.counter, integer_value(loop.step)
    if not step:
        raise UnknownError
    distance = affine(loop.stop) - affine(loop.start)
    fixed = frozenset(g for g in touch.guards if not _degree(as_expression(g), counter))
    guards = fixed | {distance * (1 if step > 0 else -1)}
    subscript = _capped(touch, counter, guards)
    is_sure = touch.is_sure and fixed == touch.guards and subscript == touch.subscript
    if _degree(as_expression(subscript), counter) > 1:
        raise UnknownError
    steps = build.div(as_expression(distance), loop.step)
    last = loop.stop if abs(step) == 1 else build.add(loop.start, build.mul(steps, loop.step))
    ends = [loop.start, last]
    slope = subscript.multiple(counter)
    if not _degree(as_expression(subscript - affine(counter) * slope), counter):
        ends = [ends[slope * step > 0]]
    for end in ends:
        yield Touch(_changed(subscript, putting(end, counter)), guards, is_sure)


def _capped(touch: Touch, counter: Ref, guards: Guards) -> Sum:
    """At most N, for the periodic `MOD(I,N)+1`, and for `I+1` where `I.LT.N`."""
    subscript = touch.subscript
    for part, multiple in subscript.terms.items():
        if type(part) is Op and part.name == "MOD" and multiple > 0:
            largest = affine(part.args[1]) - 1
            if _degree(part, counter) and _follows(largest, guards):
                subscript = subscript.substituted(part, largest)
    caps = (subscript + guard for guard in sorted(touch.guards - guards, key=str))
    return next((cap for cap in caps if not _degree(as_expression(cap), counter)), subscript)


def _degree(expr: Expr, counter: Ref) -> int:
    """As a polynomial. More than 1 if it is not one."""
    if type(expr) is Op and expr.type.base is Base.INTEGER:
        degrees = [_degree(arg, counter) for arg in expr.args]
        if expr.name in ("+", "-", "neg", "paren", "*"):
            return sum(degrees) if expr.name == "*" else max(degrees)
        return 2 * any(degrees)
    return 1 if expr == counter else 2 * (counter in references(expr))


def putting(value: Expr, variable: Ref) -> Callable[[Expr], Expr]:
    return lambda expr: value if expr == variable else expr
