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
    TYPELESS,
    Assign,
    Base,
    Body,
    Call,
    Const,
    Expr,
    If,
    Program,
    Range,
    Ref,
    Routine,
    Statement,
    Stop,
    Symbol,
)
from odyssey.ir.arrays import loop_nest
from odyssey.ir.build import ONE, ZERO, add, compare, convert, procedure, temporary
from odyssey.ir.names import stub_of

Visiting = Callable[[Symbol, Callable[[Ref], Statement]], Body | None]


def stubs(outer: Routine, inner: Routine) -> Program:
    """Both are the same interface, with its rule."""
    name = stub_of(inner.source_name)
    return {
        outer.name: _copying(outer),
        name: replace(inner, name=name, body=mimicked_effects(inner)),
    }


def _copying(routine: Routine) -> Routine:
    rule, position = routine.rule, routine.position
    assert rule is not None
    copies = {
        dummy: dummy.as_temporary()
        for dummy in routine.dummies
        if dummy in (*rule.wrt, *rule.of) and dummy in rule.sections
    }

    def inward(element: Ref) -> Body:
        return (Assign(replace(element, symbol=copies[element.symbol]), element, position),)

    def outward(element: Ref) -> Body:
        return (Assign(element, replace(element, symbol=copies[element.symbol]), position),)

    def each(action: Callable[[Ref], Body], among: tuple[Symbol, ...]) -> Body:
        sections = (rule.sections[dummy] for dummy in copies if dummy in among)
        return tuple(s for section in sections for s in loop_nest(section, action, position))

    result = Ref(routine.result) if routine.result else None
    callee = procedure(stub_of(routine.source_name), result.type if result else TYPELESS)
    body = (
        *each(inward, rule.reads),
        Call(callee, tuple(Ref(copies.get(d, d)) for d in routine.dummies), position, result),
        *each(outward, rule.writes),
    )
    return replace(routine, body=body, rule=None)


def mimicked_effects(routine: Routine, visiting: Visiting = lambda *_: None) -> Body:
    """Statements with the described effects. No analysis follows the value of a real.

    `visiting` gives the loops over a variable whose used part is no section.
    """
    rule, position = routine.rule, routine.position
    assert rule is not None
    unknown, last = temporary("UNKNOWN", DOUBLE), temporary("LAST", INTEGER)
    body: list[Statement] = [Assign(unknown, ZERO, position), Assign(last, unknown, position)]

    def over(symbol: Symbol, make: Callable[[Ref], Statement]) -> None:
        anywhere = (*symbol.shape[:-1], *(Range(b.lower, last) for b in symbol.shape[-1:]))
        section = rule.sections.get(symbol, Ref(symbol, anywhere))
        loops = visiting(symbol, make)
        body.extend(loops or loop_nest(section, lambda element: (make(element),), position))

    def perhaps(statement: Statement) -> If:
        return If(compare(unknown, ".GT.", ZERO), (statement,), (), position)

    def read(element: Ref) -> If:
        test = element if element.type.base is Base.LOGICAL else compare(element, ".EQ.", element)
        return If(test, (Assign(unknown, ONE, position),), (), position)

    def written(element: Ref) -> Statement:
        sources = rule.depends.get(element.symbol)
        if sources is None:
            return perhaps(Assign(element, any_value(element, unknown), position))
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


def any_value(target: Ref, unknown: Ref) -> Expr:
    if target.type.base is Base.LOGICAL:
        return compare(unknown, ".GT.", ONE)
    is_text = target.type.base is Base.CHARACTER
    return Const("", target.type) if is_text else convert(unknown, target.type)
