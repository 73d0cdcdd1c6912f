"""Edits of routines and calls that many passes make."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from odyssey.ir.expressions import Apply, Expr, Maker, Op, Ref, Symbol
from odyssey.ir.statements import Block, Body, Call, Exit, Io, Routine, Statement
from odyssey.ir.traverse import rewrite, transform, walk

Item = TypeVar("Item")


def edit(routine: Routine, change: Callable[[Statement], Sequence[Statement]]) -> Routine:
    """Replace each statement by any number. The same routine comes back if none differs."""
    body = transform(routine.body, change)
    return routine if body == routine.body else replace(routine, body=body)


def edit_calls(routine: Routine, change: Callable[[Call], Call]) -> Routine:
    """Change callees and arguments, of function references in I/O lists too."""

    def in_statement(statement: Statement) -> list[Statement]:
        def applied(expr: Expr) -> Expr:
            if type(expr) is not Apply:
                return expr
            old = Call(expr.function, expr.args, statement.position)
            return expr if (new := change(old)) is old else Apply(new.callee, new.args)

        if type(statement) is Io:
            return [rewrite(statement, applied)]
        return [change(statement) if type(statement) is Call else statement]

    return edit(routine, in_statement)


def with_symbols(body: Body, new: Mapping[Symbol, Symbol]) -> Body:
    """With other variables in place of these."""

    def change(expr: Expr) -> Expr:
        if type(expr) is Ref and expr.symbol in new:
            return replace(expr, symbol=new[expr.symbol])
        return expr

    return transform(body, lambda statement: [rewrite(statement, change)])


def redeclared(routine: Routine, new: Mapping[Symbol, Symbol]) -> Routine:
    """With other symbols for these variables, as dummies and in statements."""
    dummies = tuple(new.get(dummy, dummy) for dummy in routine.dummies)
    collapsed = tuple(new.get(array, array) for array in routine.collapsed)
    return replace(
        routine, dummies=dummies, body=with_symbols(routine.body, new), collapsed=collapsed
    )


def relabelled(body: Body) -> Body:
    """A copy that may stand inside the original: its blocks are new ones too."""
    tags = {s.tag: type(s.tag)() for s in walk(body) if type(s) is Block}

    def copy(statement: Statement) -> Body:
        if isinstance(statement, Block | Exit):
            return (replace(statement, tag=tags.get(statement.tag, statement.tag)),)
        return (replace(statement),)

    return transform(body, copy)


def copied(body: Body) -> Body:
    """New statements that are like these, since none may stand in two places."""
    return transform(body, lambda statement: [replace(statement)])


def by_value(actual: Expr) -> Expr:
    """An argument that keeps its value whatever the callee writes."""
    return Op("paren", (actual,), actual.type) if type(actual) is Ref else actual


def _without(
    items: tuple[Item, ...], alternates: tuple[int, ...], dropped: Collection[int]
) -> tuple[tuple[Item, ...], tuple[int, ...]]:
    kept = tuple(item for index, item in enumerate(items) if index not in dropped)
    return kept, tuple(
        place - sum(index < place - rank for index in dropped)
        for rank, place in enumerate(alternates)
    )


def without_dummies(routine: Routine, dropped: Collection[int]) -> Routine:
    dummies, alternates = _without(routine.dummies, routine.alternates, dropped)
    return replace(routine, dummies=dummies, alternates=alternates)


def redirected(call: Call, name: str, dropped: Collection[int] = ()) -> Call:
    """The call of another routine, which lacks some of the dummies."""
    args, alternates = _without(call.args, call.alternates, dropped)
    return replace(
        call,
        callee=replace(call.callee, name=name, origin=Maker.USER),
        args=args,
        alternates=alternates,
    )
