"""Tests of sizes at run time, before a loop nest or a call.

One fires only where a subscript is sure to leave its bounds.
"""

from collections.abc import Iterator
from functools import lru_cache, reduce

from odyssey.analysis.accesses import accesses
from odyssey.analysis.effects import Effects
from odyssey.diagnostics import Position
from odyssey.immutable import immutable
from odyssey.ir import (
    Body,
    Call,
    Do,
    Exit,
    Expr,
    If,
    Op,
    Ref,
    Statement,
    Stop,
    Symbol,
)
from odyssey.ir.affine import Affine, affine, as_expression
from odyssey.ir.arrays import is_scalar
from odyssey.ir.build import (
    ONE,
    add,
    both,
    compare,
    function,
    neg,
    number,
    runtime_call,
    string,
    sub,
)
from odyssey.ir.constants import constant_value, integer_value
from odyssey.ir.traverse import (
    bodies,
    subexpressions,
    substitute,
    symbols,
    walk,
)

# What is positive where a statement leaves an array, and what to say then.
Excesses = dict[Statement, dict[Expr, str]]
Guard = tuple[Expr, str]  # when to stop the program, and what to say then


@immutable()
class Visit:
    """A statement, and the counted loops around it."""

    statement: Statement
    loops: tuple[Do, ...]
    is_sure: bool  # it is evaluated in every iteration of them all


@lru_cache(maxsize=1024)  # many arrays have the same subscripts
def extreme(loops: tuple[Do, ...], subscript: Expr, sign: int) -> tuple[Expr, list[Expr]]:
    """The subscript in the iteration that makes it greatest, or with a sign of -1 least, and
    what must be positive for there to be such an iteration."""
    multiples, ends = _affine(subscript), {}
    for loop in reversed(loops):
        step, last, _ = _course(loop)
        is_last = sign * step * (multiples.multiple(loop.counter) or 1) > 0
        ends[loop] = last if is_last else loop.start
        multiples = multiples.substituted(loop.counter, _affine(ends[loop]))
    counters: dict[Symbol, Expr] = {}
    trips: list[Expr] = []
    for loop in loops:
        trips.append(substitute(_course(loop)[2], counters))
        counters[loop.counter.symbol] = substitute(ends[loop], counters)
    return substitute(subscript, counters), trips[::-1]


_affine = lru_cache(maxsize=1024)(affine)


@lru_cache(maxsize=64)
def _course(loop: Do) -> tuple[int, Expr, Expr]:
    """Its step, its counter's last value, and what is positive if it runs."""
    step, span = integer_value(loop.step) or 0, sub(loop.stop, loop.start)
    last = loop.stop if abs(step) == 1 else sub(loop.stop, function("MOD", span, loop.step))
    return step, last, add(span if step > 0 else neg(span), ONE)


def visits(body: Body, loops: tuple[Do, ...] = (), is_sure: bool = True) -> Iterator[Visit]:
    for statement in body:
        yield Visit(statement, loops, is_sure and not accesses(statement).is_lazy)
        if type(statement) is Do and integer_value(statement.step):
            is_whole = not any(isinstance(s, Exit | Stop) for s in walk(statement.body))
            yield from visits(statement.body, (*loops, statement), is_whole and is_sure)
        else:
            known = constant_value(statement.condition) if type(statement) is If else None
            for branch, nested in enumerate(bodies(statement)):
                if known is None or known == (branch == 0):
                    yield from visits(nested, loops, not loops)


def fixed_value(expr: Expr) -> int | None:
    """Its value, if its variables cancel."""
    return _affine(expr).constant


@immutable()
class _Test:
    """It fires if each sum is greater than its limit."""

    limits: dict[Affine[Expr], int]
    what: str  # for the message

    def covers(self, other: "_Test") -> bool:
        return all(
            other.limits.get(total, limit - 1) >= limit for total, limit in self.limits.items()
        )


def _test(positives: list[Expr], what: str) -> _Test | None:
    """None if it could never fire."""
    limits: dict[Affine[Expr], int] = {}
    for form in map(affine, positives):
        if form.terms:
            limits[form.varying] = max(-form.offset, limits.get(form.varying, -form.offset))
        elif form.offset <= 0:
            return None
    return _Test(limits, what) if limits else None


def is_harmless(part: Expr) -> bool:
    """Whether it can be evaluated early, where the original might not have evaluated it."""
    if type(part) is Op and part.name in ("/", "MOD"):
        return bool(integer_value(part.args[1]))
    return not part.type.is_differentiable and not (type(part) is Ref and part.subscripts)


class Guards:
    """Excesses are tested before their loop nest. Failing that, those that are `due` are tested
    before their statement, and the others not at all."""

    def __init__(self, effects: Effects, excesses: Excesses) -> None:
        self.effects, self.excesses = effects, excesses
        self.due: set[tuple[Statement, Expr]] = set()
        self.before: dict[Statement, list[Guard]] = {}
        self.hoisted: set[tuple[Statement, Expr]] = set()

    def place(self, body: Body, passed: list[_Test], is_in_nest: bool = False) -> None:
        """`passed` holds the tests made so far whose variables have not changed since."""
        for statement in body:
            is_counted = type(statement) is Do and bool(integer_value(statement.step))
            is_nest = is_counted and not any(map(self._may_leave, walk([statement])))
            tests = [*self._of_nest(statement)] if is_nest and not is_in_nest else []
            tests += self._due(statement)
            new: list[_Test] = []
            for test in tests:
                if not any(other.covers(test) for other in (*passed, *new)):
                    new = [*(other for other in new if not test.covers(other)), test]
            if new:
                self.before[statement] = [(_condition(test), test.what) for test in new]
            passed = [test for test in (*passed, *new) if self._outlasts(test, statement)]
            for nested in bodies(statement):
                self.place(nested, passed, is_in_nest or is_nest)

    def _may_leave(self, statement: Statement) -> bool:
        if type(statement) is Call:
            return self.effects.of(statement).is_visible
        return isinstance(statement, Exit | Stop)

    def _outlasts(self, test: _Test, statement: Statement) -> bool:
        read = self.effects.locations(part for total in test.limits for part in total.terms)
        return read.isdisjoint(self.effects.of(statement).writes)

    def _due(self, statement: Statement) -> Iterator[_Test]:
        for excess, what in self.excesses.get(statement, {}).items():
            is_due = (statement, excess) in self.due and (statement, excess) not in self.hoisted
            if is_due and (test := _test([excess], what)):
                yield test

    def _of_nest(self, nest: Statement) -> Iterator[_Test]:
        for visit in visits((nest,)):
            for excess, what in self.excesses.get(visit.statement, {}).items():
                furthest, trips = extreme(visit.loops, excess, 1)
                parts = (part for expr in (furthest, *trips) for part in subexpressions(expr))
                is_fit = visit.is_sure and all(map(is_harmless, parts))
                if (
                    is_fit
                    and (test := _test([furthest, *trips], what))
                    and self._outlasts(test, nest)
                ):
                    if _is_linear(excess, visit.loops):  # else another iteration may go further
                        self.hoisted.add((visit.statement, excess))
                    yield test


def _is_linear(excess: Expr, loops: tuple[Do, ...]) -> bool:
    counters = {loop.counter.symbol for loop in loops}
    return all(
        is_scalar(part) or counters.isdisjoint(symbols(part)) for part in affine(excess).terms
    )


def _condition(test: _Test) -> Expr:
    parts = (
        compare(as_expression(total), ".GT.", number(limit)) for total, limit in test.limits.items()
    )
    return reduce(both, parts)


def guard(condition: Expr, what: str, position: Position) -> Statement:
    """Stops the program with a message."""
    position = position.uncommented
    text = f"{position.brief}: {what} [implicit-aliasing]"
    return If(condition, (runtime_call("ODYSSEY_STOP", (string(text),), position),), (), position)
