"""`IF (A.EQ.0) RETURN` skips work that changes no value there, and yet has a derivative in A.

The shortcut gets a copy of that work, in which each assignment that outlasts it is "unchanged": it
keeps its target's value, even beside a NaN, and has the derivative of the user's expression.
Where an IF holds only the work, one copy serves both ways, so the derivative has no branch.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import product

from odyssey.activity import varied_anywhere
from odyssey.activity.forks import Fork, comparisons, forks, given, singular_operand
from odyssey.analysis import dataflow
from odyssey.analysis.accesses import accesses
from odyssey.analysis.liveness import Live, UsesAndKills, live_on_entry, own_uses_and_kills
from odyssey.analysis.locals import Locals
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection
from odyssey.ir import (
    LOGICAL,
    Assign,
    Block,
    Body,
    Do,
    Exit,
    Expr,
    If,
    Op,
    Program,
    Ref,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.arrays import is_element
from odyssey.ir.build import bare, convert, negation, select, temporary
from odyssey.ir.constants import constant_value, integer_value
from odyssey.ir.edit import edit, relabelled
from odyssey.ir.traverse import escapes, subexpressions, symbols, transform, walk

_Known = frozenset[tuple[Expr, object]]  # expressions, and their values
_MOST_COMPARISONS = 8
_MOST_STATEMENTS = 400  # in a copy; each shortcut inside another doubles it


def with_shortcuts(analyses: Analyses, selection: Selection) -> Program:
    """A changed routine does just what it did, so it is not made a private copy."""
    program = analyses.program
    hosts = [r for r in program.values() if any(_copy(r, f, f.equalities) for f in forks(r.body))]
    if not hosts:  # which spares the trial
        return program
    varied = varied_anywhere(analyses, selection)

    def mended(routine: Routine) -> Routine:
        tested = {
            (fork.test.position, equality)
            for fork in forks(routine.body)
            for equality in fork.equalities
            if varied.reaches(fork.test, *equality.args)
        }
        return _mended(routine, lambda test, equality: (test.position, equality) in tested)

    return program | {routine.name: mended(routine) for routine in hosts}


def _mended(routine: Routine, is_varied: Callable[[If, Op], bool]) -> Routine:
    """One at a time, so that each copy has the copies for the shortcuts inside it."""
    tried: set[If] = set()
    while fork := next((f for f in forks(routine.body) if f.test not in tried), None):
        tried.add(fork.test)
        varied = [equality for equality in fork.equalities if is_varied(fork.test, equality)]
        if varied:
            routine = _with_copy(routine, fork, varied)
    return routine


def _with_first(routine: Routine, fork: Fork, first: Body) -> Routine:
    """With these statements at the start of the shortcut."""
    test = fork.test
    if fork.is_then:
        new = replace(test, then=first + test.then)
    else:
        new = replace(test, otherwise=first + test.otherwise)
    return edit(routine, lambda statement: (new if statement is test else statement,))


def _with_copy(routine: Routine, fork: Fork, varied: Collection[Op]) -> Routine:
    """It runs where the work would, if only the varied values were a little different."""
    condition = fork.test.condition
    parts = list(dict.fromkeys(part for part, _ in comparisons(condition)))
    nearby = given(condition, {equality: equality.name == ".NE." for equality in varied})
    if nearby is fork.is_then or len(parts) > _MOST_COMPARISONS:
        return routine
    holding = list(fork.equalities)
    for row in product((False, True), repeat=len(parts)):
        values = dict(zip(parts, row, strict=True))
        is_near = isinstance(nearby, bool) or given(nearby, values) is not fork.is_then
        if is_near and given(condition, values) is fork.is_then:
            holding = [e for e in holding if values[e] == (e.name == ".EQ.")]
    test, works = fork.test, temporary("WORKS", LOGICAL)
    arms = (test.then, test.otherwise) if fork.is_then else (test.otherwise, test.then)
    is_joined = isinstance(nearby, bool) and not arms[0] and not escapes(arms[1])
    if not (copy := _copy(routine, fork, holding, works if is_joined else None)):
        return routine
    if is_joined:
        flag = Assign(works, negation(condition) if fork.is_then else condition, test.position)
        return edit(routine, lambda statement: (flag, *copy) if statement is test else (statement,))
    if not isinstance(nearby, bool):
        guard = negation(nearby) if fork.is_then else nearby
        copy = (If(guard, copy, (), test.position.uncommented),)
    return _with_first(routine, fork, copy)


def _copy(routine: Routine, fork: Fork, holding: Collection[Op], works: Ref | None = None) -> Body:
    """Nothing, unless these equalities show that the work changes no value that is read later.

    Where `works` is true, the copy assigns values as the work does.
    """
    inside = [] if fork.shortcut else [*walk(fork.work)]
    is_plain = all(isinstance(s, Assign | If | Do | Block | Exit) for s in inside)
    if not (is_plain and 0 < len(inside) <= _MOST_STATEMENTS) or escapes(fork.work):
        return ()
    work, known = relabelled(fork.work), _known(routine, holding)
    idle = set() if _may_have_pole(work, known) else _idle(work, known)
    others = (statement for statement in walk(work) if statement not in idle)
    scratch = {ref.symbol for statement in others for ref in accesses(statement).writes}
    if not idle or (scratch and not _are_dead(routine, fork, scratch)):
        return ()

    def copy(statement: Statement) -> Body:
        if type(statement) is Assign and statement in idle:
            target, value = statement.target, bare(statement.value)
            kept = select(works, convert(value, target.type), target) if works else target
            if type(value) is Op and value.name == "unchanged":
                value = value.args[0]
            statement = replace(statement, value=Op("unchanged", (value, kept), target.type))
        if works:
            return (statement,)
        statement = replace(statement, label=None) if type(statement) is Do else statement
        return (replace(statement, position=statement.position.uncommented),)

    return transform(work, copy)


def _are_dead(routine: Routine, fork: Fork, variables: Collection[Symbol]) -> bool:
    """Whether they are local scalars that nothing reads once the two ways have met."""
    own = Locals(routine)
    if any(symbol.shape or not own.is_local(symbol) for symbol in variables):
        return False
    probe, read = If(fork.test.condition, (), (), fork.test.position), list[Symbol]()

    def step(statement: Statement, live: Live[Symbol]) -> UsesAndKills[Symbol]:
        if statement is probe:
            read.extend(live.among(variables))
        return own_uses_and_kills(statement, live)

    live_on_entry(_with_first(routine, fork, (probe,)).body, (), step)
    return not read


def _known(routine: Routine, equalities: Collection[Op]) -> _Known:
    """What is still saved never changes, so DATA gives its value."""
    fixed: dict[Expr, object] = {
        target: constant_value(value)
        for data in routine.data
        if all(type(t) is Ref and not t.symbol.shape for t in data.targets)
        for target, value in zip(data.targets, _each(data.values), strict=False)
        if type(target) is Ref and target.symbol in routine.saved
    }
    found = set()
    for equality in equalities:
        left, right = map(bare, equality.args)
        for one, other in (left, right), (right, left):
            if (value := fixed.get(other, constant_value(other))) in (0, 1):
                is_size = type(one) is Op and one.name == "ABS" and value == 0
                found.add((bare(one.args[0]) if type(one) is Op and is_size else one, value))
    return frozenset(found)


def _each(values: tuple[tuple[int, Expr], ...]) -> Iterator[Expr]:
    return (value for repeats, value in values for _ in range(repeats))


def _idle(work: Body, known: _Known) -> set[Statement]:
    """The assignments that give their target the value that it has."""
    found: dict[Statement, bool] = {}

    def step(statement: Statement, known: _Known) -> _Known:
        changed = {ref.symbol for ref in accesses(statement).writes}
        gained: set[tuple[Expr, object]] = set()
        if type(statement) is Assign and is_element(target := statement.target):
            found[statement] = _equals(statement.value, target, known)
            if found[statement]:
                return known
            if not target.subscripts and _is_zero(statement.value, known):
                gained = {(target, 0)}
        return frozenset(gained).union(k for k in known if changed.isdisjoint(symbols(k[0])))

    dataflow.forward(work, known, step, frozenset.intersection)
    return {statement for statement, is_idle in found.items() if is_idle}


def _equals(expr: Expr, target: Ref, known: _Known) -> bool:
    if not target.type.is_differentiable:
        return False
    if (expr := bare(expr)) == target or ((target, 0) in known and _is_zero(expr, known)):
        return True
    match expr:
        case Op("unchanged", (value, kept)):
            return kept == target or _equals(value, target, known)
        case Op("+" | "-" | "*" | "/" as name, (left, right)):
            orders = [(left, right), (right, left)] if name in "+*" else [(left, right)]
            return any(
                _equals(one, target, known)
                and (_is_zero(other, known) if name in "+-" else (bare(other), 1) in known)
                for one, other in orders
            )
    return False


def _is_zero(expr: Expr, known: _Known) -> bool:
    if (expr := bare(expr), 0) in known:
        return True
    match expr:
        case Op("+" | "-" | "neg" | "convert" | "CONJG" | "SIN" | "TANH", args):
            return all(_is_zero(arg, known) for arg in args)
        case Op("*", (left, right)):
            return _is_zero(left, known) or _is_zero(right, known)
        case Op("/", (left, _)):
            return _is_zero(left, known)
        case Op("**", (base, exponent)):
            return _is_zero(base, known) and (integer_value(exponent) or 0) > 0
    return False


def _may_have_pole(work: Body, known: _Known) -> bool:
    """As A*LOG(A) has: there the test is a guard."""
    zeros = {part for part, value in known if value == 0}
    for statement in walk(work):
        for part in subexpressions(statement):
            if (operand := singular_operand(part)) and zeros.intersection(subexpressions(operand)):
                return True
        if type(statement) is Assign and zeros.intersection(subexpressions(statement.value)):
            zeros.add(statement.target)
    return False
