"""The one traversal of the IR: the parts of a node, and the node with other parts."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar, cast, get_args

from odyssey.diagnostics import Position
from odyssey.ir.directives import Directive
from odyssey.ir.expressions import (
    Apply,
    Component,
    Const,
    Expr,
    ImpliedDo,
    Namelist,
    Op,
    Range,
    Ref,
    Substring,
    Symbol,
)
from odyssey.ir.statements import (
    Assign,
    Block,
    Body,
    Call,
    Do,
    Exit,
    If,
    Io,
    Linear,
    Loop,
    Point,
    Pop,
    Push,
    Reserve,
    Retrieve,
    Routine,
    Statement,
    Stop,
    Tag,
    Term,
    Underived,
)

Node = TypeVar("Node", bound=Expr | Statement)

# The fields that hold expressions: alone, in tuples, or in holders.
_FIELDS: dict[type, tuple[str, ...]] = {
    Ref: ("subscripts", "path"),
    Component: ("subscripts",),
    Substring: ("bounds",),
    Op: ("args",),
    Range: ("lower", "upper"),
    ImpliedDo: ("items", "counter", "start", "stop", "step"),
    Apply: ("args",),
    Namelist: ("members",),
    Term: ("factors", "operand"),
    Assign: ("target", "value"),
    Call: ("args", "result", "derivatives"),
    Io: ("specifiers", "items", "result"),
    Stop: ("code",),
    If: ("condition",),
    Do: ("counter", "start", "stop", "step"),
    Linear: ("target", "terms"),
    Push: ("values",),
    Pop: ("targets",),
    Reserve: ("bounds",),
    Retrieve: ("bounds",),
    Point: ("bounds", "address"),
}


_HOLDERS = frozenset({Term, Component, Substring})  # hold expressions, and are none themselves


_EXPRESSIONS = frozenset(get_args(Expr))
_WITH_ONE_BODY = (Do, Loop, Block)
_COMPOUND = frozenset({If, *_WITH_ONE_BODY})


def operands(node: Expr | Statement | Term) -> tuple[Expr, ...]:
    """The expressions directly in a node."""
    if type(node) is Op:
        return node.args
    if type(node) is Ref and not node.path:  # these four cases are nearly all nodes
        return node.subscripts
    if type(node) is Const:
        return ()
    if type(node) is Assign:
        return node.target, node.value
    found: list[Expr] = []
    for name in _FIELDS.get(type(node), ()):
        _gather(getattr(node, name), found)
    return tuple(found)


def _gather(part: Any, found: list[Expr]) -> None:
    if type(part) is tuple:
        for item in part:
            _gather(item, found)
    elif type(part) in _HOLDERS:
        found += operands(part)
    elif part is not None and type(part) is not str:
        found.append(part)


def map_operands(node: Node, change: Callable[[Expr], Expr]) -> Node:
    """The node with `change` applied to its operands; the same object if none differs."""
    it: object = node
    if type(it) is Op:  # the commonest cases, without the table
        args = tuple(map(change, it.args))
        is_same = all(map(operator.is_, args, it.args))
        return node if is_same else Op(it.name, args, it.type)  # type: ignore[return-value]
    if type(it) is Const or (type(it) is Ref and not (it.subscripts or it.path)):
        return node
    if type(it) is Ref and not it.path:
        args = tuple(map(change, it.subscripts))
        is_same = all(map(operator.is_, args, it.subscripts))
        return node if is_same else Ref(it.symbol, args)  # type: ignore[return-value]
    if type(it) is Assign:
        target, value = cast(Ref, change(it.target)), change(it.value)
        is_same = target is it.target and value is it.value
        return node if is_same else Assign(target, value, it.position)  # type: ignore[return-value]
    changed = {}
    for name in _FIELDS.get(type(node), ()):
        old = getattr(node, name)
        if (new := _map(old, change)) is not old:
            changed[name] = new
    return replace(node, **changed) if changed else node


def _map(part: Any, change: Callable[[Expr], Expr]) -> Any:
    if type(part) is tuple:
        new = [_map(item, change) for item in part]
        return part if all(map(operator.is_, part, new)) else tuple(new)
    if type(part) in _HOLDERS:
        return map_operands(part, change)
    return part if part is None or type(part) is str else change(part)


def subexpressions(node: Expr | Statement) -> Iterator[Expr]:
    """Every expression in a node, outermost first. Nested statements are not entered."""
    stack: list[Any] = [node] if type(node) in _EXPRESSIONS else [*reversed(operands(node))]
    while stack:
        expr = stack.pop()
        yield expr
        stack += reversed(operands(expr))


def references(node: Expr | Statement) -> list[Ref]:
    """In the order of `subexpressions`, which this spells out since every pass asks for them."""
    found: list[Ref] = []
    _note_references((node,), found)
    return found


def _note_references(nodes: Iterable[Expr | Statement], found: list[Ref]) -> None:
    for node in nodes:
        if type(node) is Ref:
            found.append(node)
            if node.subscripts or node.path:
                _note_references(operands(node), found)
        elif type(node) is Op:
            _note_references(node.args, found)
        elif type(node) is not Const:
            _note_references(operands(node), found)


def symbols(node: Expr | Statement) -> Sequence[Symbol]:
    return _symbols(node) if type(node) in _EXPRESSIONS else _remembered_symbols(node)


def _symbols(node: Expr | Statement) -> tuple[Symbol, ...]:
    return tuple([ref.symbol for ref in references(node)])


_remembered_symbols = lru_cache(1 << 16)(_symbols)  # most statements go through passes unchanged


def rewrite(node: Node, change: Callable[[Expr], Expr]) -> Node:
    """Apply `change` to every expression inside a node, innermost first."""
    return map_operands(node, lambda expr: change(rewrite(expr, change)))


def substitute(expr: Expr, values: Mapping[Symbol, Expr]) -> Expr:
    """Put values in place of scalar variables."""
    if type(expr) is Ref and expr.symbol in values:
        return values[expr.symbol]
    return map_operands(expr, lambda operand: substitute(operand, values))


def bodies(statement: Statement) -> tuple[Body, ...]:
    if type(statement) is If:
        return statement.then, statement.otherwise
    return (statement.body,) if type(statement) in _COMPOUND else ()  # type: ignore[union-attr]


def map_bodies(statement: Statement, change: Callable[[Body], Body]) -> Statement:
    """The same statement comes back if no body differs."""
    if type(statement) is If:
        then, otherwise = change(statement.then), change(statement.otherwise)
        if then != statement.then or otherwise != statement.otherwise:
            return If(statement.condition, then, otherwise, statement.position)
    elif (
        isinstance(statement, _WITH_ONE_BODY) and (body := change(statement.body)) != statement.body
    ):
        return replace(statement, body=body)
    return statement


def walk(body: Iterable[Statement]) -> Iterator[Statement]:
    """Every statement, in the order of the text."""
    return iter(_flattened(tuple(body)))


@lru_cache(1 << 10)  # every pass asks, and leaves most bodies as they are
def _flattened(body: Body) -> list[Statement]:
    found, pending = [], [iter(body)]
    while pending:
        for statement in pending[-1]:
            found.append(statement)
            if type(statement) in _COMPOUND:
                pending += map(iter, reversed(bodies(statement)))
                break
        else:
            pending.pop()
    return found


def transform(body: Body, change: Callable[[Statement], Iterable[Statement]]) -> Body:
    """Replace every statement by any number of statements, innermost first."""

    def inner(nested: Body) -> Body:
        return transform(nested, change)

    return tuple(
        [
            new
            for statement in body
            for new in change(
                map_bodies(statement, inner) if type(statement) in _COMPOUND else statement
            )
        ]
    )


def calls(body: Iterable[Statement]) -> Iterator[Call]:
    return (statement for statement in walk(body) if type(statement) is Call)


def exit_tags(body: Body) -> set[Tag]:
    """Of the blocks around the body to which an `Exit` in it jumps."""
    inside = {statement.tag for statement in walk(body) if type(statement) is Block}
    return {statement.tag for statement in walk(body) if type(statement) is Exit} - inside


def escapes(body: Body) -> bool:
    return bool(exit_tags(body))


def calls_in(statement: Statement) -> list[Call]:
    """The statement if it is a call, or the function references in its I/O list as calls."""
    if type(statement) is Io:
        applied = (expr for expr in subexpressions(statement) if type(expr) is Apply)
        return [Call(expr.function, expr.args, statement.position) for expr in applied]
    return [statement] if type(statement) is Call else []


def bindings(call: Call, callee: Routine) -> dict[Symbol, Expr]:
    """The actual argument for each formal that has one."""
    bound = dict(zip(callee.dummies, call.args, strict=False))
    return bound | {callee.result: call.result} if callee.result and call.result else bound


def all_calls(routine: Routine) -> tuple[Call, ...]:
    """Function references in I/O lists too."""
    return _all_calls(routine.body)


@lru_cache(1 << 11)  # each new call graph asks, and most bodies go through a pass unchanged
def _all_calls(body: Body) -> tuple[Call, ...]:
    hosts = (statement for statement in walk(body) if type(statement) in (Call, Io))
    return tuple([call for statement in hosts for call in calls_in(statement)])


def directives_in(routine: Routine) -> list[tuple[Directive, Position]]:
    """Those above its heading too."""
    positions = (routine.position, *(statement.position for statement in walk(routine.body)))
    return list(dict.fromkeys((directive, at) for at in positions for directive in at.directives))


def underived(body: Body) -> set[Statement]:
    """The statements in `Underived` blocks."""
    blocks = (s for s in walk(body) if type(s) is Block and type(s.tag) is Underived)
    return set(walk(blocks))
