"""Puts blocks around exits, with as few of either as it can: each exit costs a cotangent tape."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from odyssey.ir import Block, Body, Do, Exit, If, Loop, Statement, Stop, Tag
from odyssey.ir.build import negation
from odyssey.ir.traverse import bodies, map_bodies

_DEEPEST_ELSE = 24  # code that is nested deeper than this is not moved into a branch


class _Facts(NamedTuple):
    targets: frozenset[Tag]  # of the exits that leave the statement
    continues: bool  # whether the next statement can be reached
    depth: int


_PLAIN = _Facts(frozenset(), True, 0)


class Exits:
    """Questions and rewrites for bodies without dead code. Answers are kept, so asking is cheap."""

    def __init__(self) -> None:
        self._known: dict[Statement, _Facts] = {}

    def targets(self, body: Sequence[Statement]) -> frozenset[Tag]:
        return frozenset().union(*[self._facts(statement).targets for statement in body])

    def continues(self, body: Sequence[Statement]) -> bool:
        return not body or self._facts(body[-1]).continues

    def depth(self, body: Sequence[Statement]) -> int:
        return max([self._facts(statement).depth for statement in body], default=0)

    def _facts(self, statement: Statement) -> _Facts:
        if type(statement) is Exit:
            return _Facts(frozenset([statement.tag]), False, 0)
        if not (inner := bodies(statement)):
            return _PLAIN._replace(continues=False) if type(statement) is Stop else _PLAIN
        if statement not in self._known:
            nested = sum(inner, ())
            targets, continues = self.targets(nested), any(map(self.continues, inner))
            if type(statement) is Block:
                continues |= statement.tag in targets
                targets -= {statement.tag}
            elif type(statement) is not If:
                continues = type(statement) is Do
            self._known[statement] = _Facts(targets, continues, 1 + self.depth(nested))
        return self._known[statement]

    def _leaving(self, tag: Tag, body: Body) -> list[int]:
        return [i for i, statement in enumerate(body) if tag in self._facts(statement).targets]

    def has_one_exit(self, tag: Tag, body: Body) -> bool:
        """Whether just one exit has this tag, and it is in no loop."""
        match [body[i] for i in self._leaving(tag, body)]:
            case [Exit()]:
                return True
            case [If() | Block() as statement]:
                return self.has_one_exit(tag, sum(bodies(statement), ()))
        return False

    def redirect(self, body: Body, instead: Mapping[Tag, Tag | Body]) -> Body:
        """Give exits other tags, or put statements in their place."""
        result: list[Statement] = []
        for statement in body:
            if not any(tag in instead for tag in self._facts(statement).targets):
                result.append(statement)
            elif type(statement) is not Exit:
                result.append(map_bodies(statement, lambda inner: self.redirect(inner, instead)))
            elif isinstance(new := instead[statement.tag], Tag):
                result.append(replace(statement, tag=new))
            else:
                result += map(replace, new)  # copies: a statement stands in one place
        return tuple(result)

    def close(self, tag: Tag, body: Body) -> Body:
        """The body, with exits that have this tag leading to its end."""
        return self.enclose(tag, self.absorb(tag, body))

    def absorb(self, tag: Tag, body: Body) -> Body:
        """Remove the exits to the body's end that an ELSE, or doing nothing, can stand for."""
        rest: list[Statement] = []  # backwards
        depth = 0
        for statement in reversed(body):
            kept: Body = (statement,)
            match statement:
                case Block(inner, nested) if not rest:
                    kept = self.absorb(tag, self.redirect(nested, {inner: tag}))
                case If(_, then, otherwise) if not rest:
                    kept = branch(statement, self.absorb(tag, then), self.absorb(tag, otherwise))
                case _ if tag not in self._facts(statement).targets:
                    pass
                case Exit():
                    kept = ()
                case If(_, then, otherwise) if depth < _DEEPEST_ELSE and (
                    self.continues(then) != self.continues(otherwise)
                ):
                    moved, rest = tuple(reversed(rest)), []
                    arms = [
                        arm + moved if self.continues(arm) else arm for arm in (then, otherwise)
                    ]
                    kept = branch(statement, *[self.absorb(tag, arm) for arm in arms])
            rest += reversed(kept)
            depth = max(depth, self.depth(kept))
        return tuple(reversed(rest))

    def enclose(self, tag: Tag, body: Body) -> Body:
        """Put the smallest block that will do around the exits to the body's end."""
        if not (leaving := self._leaving(tag, body)):
            return body
        before, inside = body[: leaving[0]], body[leaving[0] :]
        match inside:
            case [If(_, then, otherwise) as last] if tag not in self.targets(then) & self.targets(
                otherwise
            ):
                return (*before, map_bodies(last, lambda arm: self.enclose(tag, arm)))
        own = Tag()
        return (*before, Block(own, self.redirect(inside, {tag: own}), inside[0].position))


def branch(statement: If, then: Body, otherwise: Body) -> Body:
    """The statement with other arms, of which the first is not empty."""
    if then:
        return (replace(statement, then=then, otherwise=otherwise),)
    if otherwise:
        return (If(negation(statement.condition), otherwise, (), statement.position),)
    return ()


def with_plain_test(loop: Loop) -> Loop:
    """Turn a last `IF (c) THEN ... ELSE exit` into the test of a DO WHILE."""
    match loop.body:
        case [*before, If(_, then, [Exit()] as leave) as last]:
            return replace(loop, body=(*before, *branch(last, (), tuple(leave)), *then))
    return loop
