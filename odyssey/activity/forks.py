"""Tests of reals for exact equality, and the two ways on from each."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from odyssey.ir import Block, Body, Do, Exit, Expr, If, Loop, Op, Statement, Tag
from odyssey.ir.build import bare, negation
from odyssey.ir.constants import constant_value
from odyssey.ir.traverse import bodies

# From the inside out: each statement around a place, its body that has the place, and the index.
_Around = tuple[tuple[Statement | None, Body, int], ...]


class Fork(NamedTuple):
    """Both ways run up to where they meet again."""

    test: If
    is_then: bool  # whether equality leads to the first branch
    equalities: tuple[Op, ...]  # each is .EQ. or .NE.
    shortcut: Body  # the way taken on equality
    work: Body


def forks(body: Body, around: _Around = (), holder: Statement | None = None) -> Iterator[Fork]:
    """Inner and later ones first. A test that leaves a loop is no fork."""
    for index in reversed(range(len(body))):
        if inner := bodies(statement := body[index]):
            place = ((holder, body, index), *around)
            for nested in reversed(inner):
                yield from forks(nested, place, statement)
            if type(statement) is If and (fork := _fork(statement, place)):
                yield fork


def comparisons(condition: Expr, holds: bool = True) -> Iterator[tuple[Expr, bool]]:
    """The operands of its connectives, each with the value that helps it to be `holds`."""
    match bare(condition):
        case Op(".AND." | ".OR.", parts):
            for part in parts:
                yield from comparisons(part, holds)
        case Op(".NOT.", (part,)):
            yield from comparisons(part, not holds)
        case other:
            yield other, holds


def given(condition: Expr, values: Mapping[Expr, bool]) -> Expr | bool:
    """What is left of it when some of its comparisons have these values."""
    match condition := bare(condition):
        case Op(".AND." | ".OR." as name, args):
            parts, deciding = [given(arg, values) for arg in args], name == ".OR."
            if deciding in parts:
                return deciding
            left = tuple(part for part in parts if not isinstance(part, bool))
            if len(left) > 1:
                return Op(name, left, condition.type)
            return left[0] if left else not deciding
        case Op(".NOT.", (arg,)):
            part = given(arg, values)
            return not part if isinstance(part, bool) else negation(part)
    return values.get(condition, condition)


def _fork(test: If, around: _Around) -> Fork | None:
    found = {
        part: holds == (part.name == ".EQ.")
        for part, holds in comparisons(test.condition)
        if type(part) is Op and part.name in (".EQ.", ".NE.")
        if any(side.type.is_differentiable for side in part.args)
    }
    if not found or not (ways := _ways(test, around)):
        return None
    is_then = next(iter(found.values()))
    equalities = tuple(part for part in found if found[part] == is_then)
    return Fork(test, is_then, equalities, ways[not is_then], ways[is_then])


def _ways(test: If, around: _Around) -> tuple[Body, Body] | None:
    """They meet at the first statement after all the blocks that a branch ends by leaving."""
    then, otherwise = test.then, test.otherwise
    pending = {arm[-1].tag for arm in (then, otherwise) if arm and type(arm[-1]) is Exit}
    for holder, body, index in around:
        rest, is_loop = body[index + 1 :], isinstance(holder, Do | Loop)
        if is_loop or (rest and not pending):
            break
        then, otherwise = (_onward(way, rest, holder) for way in (then, otherwise))
        pending -= {holder.tag} if type(holder) is Block else set[Tag]()
    return None if pending else (then, otherwise)


def _onward(way: Body, rest: Body, holder: Statement | None) -> Body:
    if not (way and type(way[-1]) is Exit):
        way += rest
    if type(holder) is not Block:
        return way
    jump: Body = ()
    if way and type(last := way[-1]) is Exit:
        way, jump = way[:-1], () if last.tag is holder.tag else (last,)
    return (replace(holder, body=way), *jump) if way else jump


def singular_operand(expr: Expr) -> Expr | None:
    """The operand at whose zero an operation, or its slope, is infinite."""
    match expr:
        case Op("/", (_, operand)) | Op("SQRT" | "LOG" | "LOG10", (operand,)):
            return operand
        case Op("**", (base, exponent)):
            power = constant_value(exponent)
            return None if isinstance(power, int | float) and power >= 1 else base
    return None
