"""The statements in which an infinity may meet a zero, so that their products need a guard.

An exponential overflows at modest arguments, and programs rely on that, as in 1/(1+EXP(X)). Such
a value is followed for a few statements, to see whether something may make it finite again.
"""

from collections.abc import Iterable
from typing import NamedTuple

from odyssey.ir import Assign, Body, Call, Expr, If, Op, Program, Ref, Routine, Statement, Symbol
from odyssey.ir.build import bare, neg
from odyssey.ir.constants import constant_value
from odyssey.ir.traverse import bindings, bodies, symbols, walk
from odyssey.rules.partials import is_positive

_REACH = 5  # assignments and calls through which an infinity is followed
_BOUNDED = frozenset({"ATAN", "ATAN2", "ATAND", "ERF", "ERFC", "TANH"})
_CHOOSING = frozenset({"DIM", "EXP", "MAX", "MERGE", "MIN", "guarded"})  # finite or not


class _Infinity(NamedTuple):
    carriers: frozenset[Statement]  # those that it has come through
    age: int


def meeting_infinities(body: Body, program: Program) -> set[Statement]:
    """In the body, and in the routines of the program that it reaches."""
    follower = _Follower(program)
    follower.body(body, {})
    return follower.guarded


def _carried(infinity: _Infinity | None, by: Statement) -> _Infinity | None:
    if infinity is None or infinity.age >= _REACH:
        return None
    return _Infinity(infinity.carriers | {by}, infinity.age + 1)


def _joined(infinities: Iterable[_Infinity | None]) -> _Infinity | None:
    if not (found := [*filter(None, infinities)]):
        return None
    carriers = frozenset[Statement]().union(*(infinity.carriers for infinity in found))
    return _Infinity(carriers, min(infinity.age for infinity in found))


_Held = dict[Symbol, _Infinity | None]


class _Follower:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.on_return: dict[object, _Held] = {}  # for a routine, and what its dummies hold
        self.guarded: set[Statement] = set()

    def body(self, body: Body, held: _Held) -> None:
        for statement in body:
            if type(statement) is Assign:
                self._assign(statement, held)
            elif type(statement) is Call:
                self._call(statement, held)
            elif type(statement) is If and held:  # it may pass over one, or replace it
                for symbol in {s for inner in walk([statement]) for s in symbols(inner)}:
                    self.guarded |= found.carriers if (found := held.get(symbol)) else set()
            afterwards = [(inner, dict(held)) for inner in bodies(statement)]
            for inner, after in afterwards:
                self.body(inner, after)
                held |= {s: _joined([found, held.get(s)]) for s, found in after.items()}

    def _assign(self, assign: Assign, held: _Held) -> None:
        target, found = assign.target, _carried(self._of(assign.value, assign, held), assign)
        if found and not _grows(assign):
            others = held.get(target.symbol) if target.subscripts else None
            held[target.symbol] = _joined([found, others])
        elif not target.subscripts:
            held.pop(target.symbol, None)

    def _call(self, call: Call, held: _Held) -> None:
        if (callee := self.program.get(call.callee.global_name)) is None:
            return
        actuals = bindings(call, callee)
        given = {f: _carried(self._of(actual, call, held), call) for f, actual in actuals.items()}
        given = {formal: found for formal, found in given.items() if found}
        for formal, found in self._through(callee, given).items():
            actual = actuals.get(formal)
            if type(actual) is Ref and found and found != given.get(formal):
                held[actual.symbol] = _joined([found, held.get(actual.symbol)])

    def _through(self, callee: Routine, given: _Held) -> _Held:
        key = callee.name, frozenset(given.items())
        if key not in self.on_return:
            self.on_return[key] = {}  # for a recursive call
            self.body(callee.body, held := dict(given))
            self.on_return[key] = held
        return self.on_return[key]

    def _of(self, expr: Expr, statement: Statement, held: _Held) -> _Infinity | None:
        if type(expr) is not Op:
            return held.get(expr.symbol) if type(expr) is Ref else None
        if not expr.type.is_differentiable:
            return None
        if expr.name == "guarded":
            self.guarded.add(statement)
        passed = [_Infinity(frozenset(), 0)] if _may_overflow(expr) else []
        for index, arg in enumerate(expr.args):
            if found := self._of(arg, statement, held):
                is_ended = expr.name in _BOUNDED or (expr.name == "/" and index == 1)
                if is_ended or expr.name in _CHOOSING or _may_invert(expr):
                    self.guarded |= found.carriers | {statement}
                passed += [found] * (not is_ended)
        return _joined(passed) if passed else None


def _grows(assign: Assign) -> bool:
    """Whether it multiplies an element of a model's state, which is not meant to overflow."""
    match assign.value:
        case Op("*", factors):
            return bool(assign.target.subscripts) and assign.target in factors
    return False


def _may_overflow(op: Op) -> bool:
    if op.name == "**":
        exponent = constant_value(op.args[1], roughly=True)
        return not isinstance(exponent, int | float) or abs(exponent) > _highest_power(op)
    if op.name == "EXP":
        return not is_positive(neg(bare(op.args[0])), or_zero=True)
    return op.name in ("COSH", "GAMMA", "SINH")


def _highest_power(op: Op) -> int:
    """Of those whose overflow needs a base that is itself extreme."""
    return 2 if op.type.kind == 4 else 16


def _may_invert(op: Op) -> bool:
    return op.name == "**" and not is_positive(op.args[1])
