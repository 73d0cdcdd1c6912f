"""The warning `skipped-branch`: an exact equality of a varied value skips active work."""

from collections.abc import Iterator

from odyssey.activity import Activity
from odyssey.activity.forks import Fork, comparisons, forks, singular_operand
from odyssey.activity.places import Places, derived_routines
from odyssey.analysis.differentiable import differentiable_operands
from odyssey.diagnostics import Diagnostic, Position
from odyssey.ir import Assign, Body, Call, Do, Expr, If, Loop, Op, Ref, Stop
from odyssey.ir.build import bare
from odyssey.ir.constants import constant_value
from odyssey.ir.traverse import escapes, subexpressions, walk


def skipped_branches(found: Activity, places: Places) -> Iterator[Diagnostic]:
    seen: set[Position] = set()
    for routine in derived_routines(found):
        tests = [(f.test, next(_tested(f, found), None)) for f in forks(routine.body)][::-1]
        for test, tested in (*tests, *_scans_for_zeros(routine.body, found)):
            at = test.position.uncommented
            if tested and at not in seen and (host := places.host(routine, test)):
                seen.add(at)
                name = tested.symbol.name if tested.symbol.is_user_variable else "a varied value"
                yield Diagnostic(
                    "warning",
                    "skipped-branch",
                    f"{host.source_name} skips active work at one exact value of {name}",
                    at,
                    "There the derivative is that of the branch taken. If that can happen, "
                    "compare with differences at such a point: `odyssey check`.",
                )


def _tested(fork: Fork, found: Activity) -> Iterator[Ref]:
    """Two varied values that are equal are mostly copies, with equal derivatives."""
    varied = found.anywhere
    for equality in fork.equalities:
        sides = [side for side in equality.args if varied.reaches(fork.test, side)]
        others = [side for side in equality.args if side not in sides]
        if len(sides) != 1 or _is_settled(fork.shortcut):
            continue
        if varied.facts.effects.locations(others) & found.varied_on_return:  # a cache's key
            continue
        work = [s for s in walk(fork.work) if s in found.statements]
        if not any(type(s) is Call or varied.operands(s) for s in work):
            continue
        values = [statement.value for statement in work if type(statement) is Assign]
        values += [arg for call in work if type(call) is Call for arg in call.args]
        side = bare(sides[0])
        if any(Op("passive", (side,), side.type) in subexpressions(value) for value in values):
            continue
        if constant_value(others[0]) != 0 or not _has_no_slope(values, side):
            refs = differentiable_operands(sides[0])
            yield next(ref for ref in refs if varied.reaches(fork.test, ref))


def _scans_for_zeros(body: Body, found: Activity) -> Iterator[tuple[If, Ref]]:
    """Loops that only pass over varied zeros, so that later work can leave those out."""
    for loop in walk(body):
        if not isinstance(loop, Do | Loop) or any(s in found.statements for s in walk(loop.body)):
            continue
        for test in (s for s in loop.body if type(s) is If and escapes((s,))):
            for part, leaves in comparisons(test.condition, holds=escapes(test.then)):
                if type(part) is Op and part.name == (".NE." if leaves else ".EQ."):
                    zeros = [constant_value(side) == 0 for side in part.args]
                    refs = differentiable_operands(part.args[zeros[0]]) if any(zeros) else ()
                    yield from ((test, ref) for ref in refs if found.anywhere.reaches(test, ref))


def _is_settled(shortcut: Body) -> bool:
    """Whether it stops the program, or has been given the derivative of the work."""
    return any(
        type(s) is Stop
        or (type(s) is Assign and type(s.value) is Op and s.value.name == "unchanged")
        for s in walk(shortcut)
    )


def _has_no_slope(values: list[Expr], zero: Expr) -> bool:
    """Whether the test guards a pole, a root or a kink. A quotient 0/0 may well have a slope."""
    zero = bare(zero.args[0]) if type(zero) is Op and zero.name == "ABS" else zero
    parts = [part for value in values for part in subexpressions(value)]
    for part in parts:
        cancels = type(part) is Op and part.name == "/" and zero in subexpressions(part.args[0])
        if (operand := singular_operand(part)) and _has_factor(operand, zero) and not cancels:
            return True
    kinks = sum(type(part) is Op and part.name == "ABS" and part.args[0] == zero for part in parts)
    return 0 < kinks == parts.count(zero)


def _has_factor(expr: Expr, factor: Expr) -> bool:
    match expr := bare(expr):
        case Op("*" | "neg" | "ABS" | "SQRT" | "convert", args) if expr != factor:
            return any(_has_factor(arg, factor) for arg in args)
        case Op("**" | "/", (first, _)) if expr != factor:
            return _has_factor(first, factor)
    if type(expr) is Ref and type(factor) is Ref:  # a pivot is moved before it divides
        return expr.symbol is factor.symbol
    return expr == factor
