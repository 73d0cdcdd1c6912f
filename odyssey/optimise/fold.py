"""Put a temporary's value where it is used, if it is a copy, or is used once and soon."""

import operator
from dataclasses import replace

from odyssey.ir import Assign, Body, Expr, Op, Push, Ref, Role, Routine, Statement, Symbol
from odyssey.ir.build import bare, neg, negated
from odyssey.ir.traverse import map_bodies, map_operands, operands
from odyssey.optimise.dead import Liveness
from odyssey.optimise.variables import is_elemental, is_scalar, mentioned, reads

_REACH = 40  # statements over which a copy is followed
_SOON = 3  # statements over which any other value is moved
_READABLE = 24  # operations and operands in a statement: about a line and a half


def fold_temporaries(routine: Routine) -> Routine:
    """Every value stays the same to the bit, since a temporary may hold the user's arithmetic."""
    liveness = Liveness(routine)

    def folded(body: Body) -> Body:
        new = [map_bodies(statement, folded) for statement in body]
        return tuple(new[at] for at in range(len(new)) if not _fold(new, body, at, liveness))

    return replace(routine, body=folded(routine.body))


def _fold(new: list[Statement], old: Body, at: int, liveness: Liveness) -> bool:
    """Move the value that one statement assigns into the later ones, if that can be done."""
    definition = new[at]
    if not (
        type(definition) is Assign
        and is_scalar(definition.target)
        and definition.target.symbol.role is Role.TEMPORARY
        and definition.target.type == definition.value.type
        and definition.target.type.length is None
        and liveness.variables.is_local(definition.target.symbol)
        and any(symbol.role is not Role.CONSTANT for symbol in reads(definition))
    ):
        return False
    symbol, value = definition.target.symbol, bare(definition.value)
    is_copy = is_scalar(negated(value) or value)
    users = _users(new, old, at, _REACH if is_copy else _SOON, liveness)
    if not users:
        return False
    if not is_copy and (len(users) > 1 or not _fits(symbol, value, new[users[0]])):
        return False
    for user in users:
        new[user] = _substituted(new[user], symbol, value)
    return True


def _users(new: list[Statement], old: Body, at: int, reach: int, liveness: Liveness) -> list[int]:
    """All that read an assignment's value, if they are within reach and its inputs last."""
    definition = new[at]
    assert type(definition) is Assign
    symbol, location = definition.target.symbol, liveness.variables.location
    inputs = set(map(location, reads(definition)))
    users = []
    for later in range(at + 1, min(at + 1 + reach, len(new))):
        statement = new[later]
        if not (
            is_elemental(statement) or (type(statement) is Push and is_scalar(definition.value))
        ):
            break
        if symbol in reads(statement):
            users.append(later)
        target = statement.target.symbol if type(statement) is Assign else None
        if target is symbol or not liveness.is_live(symbol, old[later]):
            return users
        if target and location(target) in inputs:
            break
    return []


def _fits(symbol: Symbol, value: Expr, user: Statement) -> bool:
    """Whether the statement reads the symbol once, outside subscripts, and would stay short."""
    if type(user) is not Assign or symbol in mentioned(operands(user.target)):
        return False
    stack, uses = [value, user.value], -(symbol in mentioned([value]))
    for _ in range(_READABLE):
        if not stack:
            return uses == 1
        expr = stack.pop()
        if type(expr) is Op:
            stack += expr.args
        elif type(expr) is Ref:
            if symbol in mentioned(operands(expr)):
                return False
            uses += expr.symbol is symbol
    return False


def _substituted(statement: Statement, symbol: Symbol, value: Expr) -> Statement:
    done: dict[int, Expr] = {}

    def change(expr: Expr) -> Expr:
        if type(expr) is not Op:
            if type(expr) is Ref and not expr.subscripts and not expr.substring:
                return value if expr.symbol is symbol else expr
            return map_operands(expr, change)
        if id(expr) not in done:
            args = tuple(map(change, expr.args))
            is_same = all(map(operator.is_, args, expr.args))
            done[id(expr)] = expr if is_same else _signed(Op(expr.name, args, expr.type))
        return done[id(expr)]

    if type(statement) is Assign:
        target = map_operands(statement.target, change)
        return Assign(target, change(statement.value), statement.position)
    return map_operands(statement, change)


def _signed(op: Op) -> Expr:
    """With an operand's minus sign moved outwards, which is exact."""
    first, last = negated(op.args[0]), negated(op.args[-1])
    match op.name:
        case "neg" if first:
            return first
        case "+" | "-" if last:
            return Op("-" if op.name == "+" else "+", (op.args[0], last), op.type)
        case "*" | "/" if first or last:
            product = Op(op.name, (first or op.args[0], last or op.args[1]), op.type)
            return product if first and last else neg(product)
    return op
