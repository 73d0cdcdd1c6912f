"""A described routine as two routines of the program, which the passes treat as any others.

The outer one has its name. It copies the arguments that have derivatives in and out, so a rule
never meets aliasing. The inner one reads and writes what the description says. It is never printed:
a plain call of it goes to the real routine, and `derive/described.py` makes its derivatives.
"""

from collections.abc import Callable
from dataclasses import replace

from odyssey.ir import (
    DOUBLE,
    INTEGER,
    RULE,
    TYPELESS,
    Assign,
    Base,
    Body,
    Call,
    Const,
    Do,
    Expr,
    If,
    Program,
    Range,
    Ref,
    Role,
    Routine,
    Statement,
    Stop,
    Symbol,
)
from odyssey.ir.build import ONE, ZERO, add, compare, convert, temporary


def stubs(outer: Routine, inner: Routine) -> Program:
    """Both are the same interface, with its rule."""
    name = inner.name + RULE
    return {outer.name: _copying(outer), name: replace(inner, name=name, body=_effects(inner))}


def _each(section: Ref, routine: Routine, make: Callable[[Ref], Statement]) -> Statement:
    """A loop nest over the section's elements."""
    counters = tuple(temporary("I", INTEGER) for _ in section.subscripts)
    nest = make(Ref(section.symbol, counters))
    for counter, bounds in zip(counters, section.subscripts, strict=True):
        assert type(bounds) is Range and bounds.upper is not None
        nest = Do(counter, bounds.lower, bounds.upper, ONE, (nest,), routine.position)
    return nest


def _copying(routine: Routine) -> Routine:
    rule, position = routine.rule, routine.position
    assert rule is not None
    copies = {
        dummy: replace(dummy, role=Role.TEMPORARY)
        for dummy in routine.dummies
        if dummy in (*rule.wrt, *rule.of) and dummy in rule.sections
    }

    def inward(element: Ref) -> Assign:
        return Assign(replace(element, symbol=copies[element.symbol]), element, position)

    def outward(element: Ref) -> Assign:
        return Assign(element, replace(element, symbol=copies[element.symbol]), position)

    result = Ref(routine.result) if routine.result else None
    callee = Symbol(routine.name + RULE, result.type if result else TYPELESS, role=Role.PROCEDURE)
    body = (
        *(_each(rule.sections[d], routine, inward) for d in copies if d in rule.reads),
        Call(callee, tuple(Ref(copies.get(d, d)) for d in routine.dummies), position, result),
        *(_each(rule.sections[d], routine, outward) for d in copies if d in rule.writes),
    )
    return replace(routine, body=body, rule=None)


def _effects(routine: Routine) -> Body:
    """Statements with the described effects. No analysis follows the value of a real."""
    rule, position = routine.rule, routine.position
    assert rule is not None
    unknown, last = temporary("UNKNOWN", DOUBLE), temporary("LAST", INTEGER)
    body: list[Statement] = [Assign(unknown, ZERO, position), Assign(last, unknown, position)]

    def over(symbol: Symbol, make: Callable[[Ref], Statement]) -> None:
        anywhere = (*symbol.shape[:-1], *(Range(b.lower, last) for b in symbol.shape[-1:]))
        body.append(_each(rule.sections.get(symbol, Ref(symbol, anywhere)), routine, make))

    def perhaps(statement: Statement) -> If:
        return If(compare(unknown, ".GT.", ZERO), (statement,), (), position)

    def read(element: Ref) -> If:
        test = element if element.type.base is Base.LOGICAL else compare(element, ".EQ.", element)
        return If(test, (Assign(unknown, ONE, position),), (), position)

    def written(element: Ref) -> Statement:
        sources = rule.depends.get(element.symbol)
        if sources is None:
            return perhaps(Assign(element, _any_value(element, unknown), position))
        assign = Assign(element, sums[sources], position)
        return perhaps(assign) if element.symbol in sources else assign

    for symbol in rule.reads:
        over(symbol, read)
    sums = {sources: temporary("SUM", DOUBLE) for sources in rule.depends.values()}
    for sources, total in sums.items():

        def added(element: Ref, total: Ref = total) -> Assign:
            return Assign(total, add(total, element), position)

        body.append(Assign(total, ZERO, position))
        for symbol in sources:
            over(symbol, added)
    for symbol in rule.writes:
        over(symbol, written)
    return (*body, perhaps(Stop(None, position))) if rule.has_io else tuple(body)


def _any_value(target: Ref, unknown: Ref) -> Expr:
    if target.type.base is Base.LOGICAL:
        return compare(unknown, ".GT.", ONE)
    is_text = target.type.base is Base.CHARACTER
    return Const("", target.type) if is_text else convert(unknown, target.type)
