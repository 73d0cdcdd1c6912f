"""The one traversal of the IR: the parts of a node, and the node with other parts."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from odyssey.ir.expressions import Apply, Expr, ImpliedDo, Namelist, Op, Range, Ref, Symbol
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
    Statement,
    Stop,
    Term,
)

Node = TypeVar("Node", bound=Expr | Statement)

# The fields that hold expressions: alone, in tuples, or in terms.
_FIELDS: dict[type, tuple[str, ...]] = {
    Ref: ("subscripts", "substring"),
    Op: ("args",),
    Range: ("lower", "upper"),
    ImpliedDo: ("items", "counter", "start", "stop", "step"),
    Apply: ("args",),
    Namelist: ("members",),
    Term: ("coefficient", "operand"),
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


def operands(node: Expr | Statement | Term) -> tuple[Expr, ...]:
    """The expressions directly in a node."""
    if type(node) is Op:
        return node.args
    if type(node) is Ref and not node.substring:  # with the above, nearly all nodes
        return node.subscripts
    found: list[Expr] = []
    for name in _FIELDS.get(type(node), ()):
        _gather(getattr(node, name), found)
    return tuple(found)


def _gather(part: Any, found: list[Expr]) -> None:
    if type(part) is tuple:
        for item in part:
            _gather(item, found)
    elif type(part) is Term:
        found += (part.coefficient, part.operand)
    elif part is not None and type(part) is not str:
        found.append(part)


def map_operands(node: Node, change: Callable[[Expr], Expr]) -> Node:
    """The node with `change` applied to its operands; the same object if none differs."""
    changed = {}
    for name in _FIELDS.get(type(node), ()):
        old = getattr(node, name)
        if (new := _map(old, change)) is not old:
            changed[name] = new
    return replace(node, **changed) if changed else node


def _map(part: Any, change: Callable[[Expr], Expr]) -> Any:
    if type(part) is tuple:
        new = [_map(item, change) for item in part]
        return part if all(a is b for a, b in zip(part, new, strict=True)) else tuple(new)
    if type(part) is Term:
        return map_operands(part, change)  # type: ignore[type-var]
    return part if part is None or type(part) is str else change(part)


def subexpressions(node: Expr | Statement) -> Iterator[Expr]:
    """Every expression in a node, outermost first. Nested statements are not entered."""
    stack = [node] if isinstance(node, Expr) else [*reversed(operands(node))]
    while stack:
        expr = stack.pop()
        yield expr
        stack += reversed(operands(expr))


def references(node: Expr | Statement) -> Iterator[Ref]:
    return (expr for expr in subexpressions(node) if type(expr) is Ref)


def symbols(node: Expr | Statement) -> Iterator[Symbol]:
    return (ref.symbol for ref in references(node))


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
    return (statement.body,) if isinstance(statement, Do | Loop | Block) else ()


def map_bodies(statement: Statement, change: Callable[[Body], Body]) -> Statement:
    if type(statement) is If:
        return replace(
            statement, then=change(statement.then), otherwise=change(statement.otherwise)
        )
    if isinstance(statement, Do | Loop | Block):
        return replace(statement, body=change(statement.body))
    return statement


def walk(body: Iterable[Statement]) -> Iterator[Statement]:
    """Every statement, in the order of the text."""
    stack = [*body][::-1]
    while stack:
        statement = stack.pop()
        yield statement
        for inner in reversed(bodies(statement)):
            stack += reversed(inner)


def transform(body: Body, change: Callable[[Statement], Iterable[Statement]]) -> Body:
    """Replace every statement by any number of statements, innermost first."""
    return tuple(
        [
            new
            for statement in body
            for new in change(map_bodies(statement, lambda inner: transform(inner, change)))
        ]
    )


def calls(body: Iterable[Statement]) -> Iterator[Call]:
    return (statement for statement in walk(body) if type(statement) is Call)


def escapes(body: Body) -> bool:
    """Whether an `Exit` in the body jumps out of it."""
    inside = {statement.tag for statement in walk(body) if type(statement) is Block}
    return any(type(statement) is Exit and statement.tag not in inside for statement in walk(body))
