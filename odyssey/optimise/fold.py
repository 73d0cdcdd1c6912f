"""Put a temporary's value where it is used, if it is a copy, or is used once and soon."""

import operator
from dataclasses import replace
from typing import TypeGuard

from odyssey.analysis.accesses import accesses, mentioned
from odyssey.analysis.liveness import Needs
from odyssey.ir import Assign, Base, Body, Expr, Op, Push, Ref, Role, Routine, Statement, Symbol
from odyssey.ir.arrays import assigns_element, is_element, is_scalar
from odyssey.ir.build import bare, neg, negated
from odyssey.ir.traverse import map_bodies, map_operands, operands, walk
from odyssey.rules.products import repeated_arguments

_REACH = 40  # statements over which a copy is followed
_SOON = 3  # statements over which any other value is moved
_READABLE = 12  # operands in a statement: about a line and a half


def fold_temporaries(routine: Routine) -> Routine:
    """Every value stays the same to the bit, since a temporary may hold the user's arithmetic."""
    if not any(map(_is_definition, walk(routine.body))):
        return routine
    needs = Needs(routine, with_last_reads=True)

    def folded(body: Body) -> Body:
        new = [map_bodies(statement, folded) for statement in body]
        return tuple(new[at] for at in range(len(new)) if not _fold(new, body, at, needs))

    return replace(routine, body=folded(routine.body))


def _is_definition(statement: Statement) -> TypeGuard[Assign]:
    """Whether it gives a temporary a value that is no constant."""
    return (
        type(statement) is Assign
        and statement.target.symbol.is_temporary
        and statement.target.type == statement.value.type
        and statement.target.type.base is not Base.CHARACTER
        and is_element(statement.target)
        and any(symbol.role is not Role.CONSTANT for symbol in mentioned([statement.value]))
    )


def _fold(new: list[Statement], old: Body, at: int, needs: Needs) -> bool:
    """Move the value that one statement assigns into the later ones, if that can be done."""
    if not _is_definition(definition := new[at]):
        return False
    target, value = definition.target, bare(definition.value)
    if is_scalar(target) and needs.locals.is_local(target.symbol):
        is_copy = is_scalar(negated(value) or value)
        users = _users(new, old, at, _REACH if is_copy else _SOON, needs)
    else:  # its value is gone for certain only if the next statement replaces it
        is_replaced = any(type(s) is Assign and s.target == target for s in new[at + 1 : at + 2])
        is_alone = is_replaced and _is_only_name(target.symbol, new[at + 1], needs)
        is_copy, users = False, [at + 1] if is_alone and target.symbol.is_derivative else []
    if not users or not (is_copy or (len(users) == 1 and _fits(target, value, new[users[0]]))):
        return False
    for user in users:
        new[user] = _substituted(new[user], target, value)
    return True


def _is_only_name(symbol: Symbol, reader: Statement, needs: Needs) -> bool:
    location = needs.locals.location
    return all(
        other is symbol for other in accesses(reader).uses if location(other) is location(symbol)
    )


def _users(new: list[Statement], old: Body, at: int, reach: int, needs: Needs) -> list[int]:
    """All that read an assignment's value, if they are within reach and its inputs last."""
    definition = new[at]
    assert type(definition) is Assign
    symbol, location = definition.target.symbol, needs.locals.location
    inputs = set(map(location, accesses(definition).uses))
    users = []
    for later in range(at + 1, min(at + 1 + reach, len(new))):
        statement = new[later]
        if not (
            assigns_element(statement) or (type(statement) is Push and is_scalar(definition.value))
        ):
            break
        if is_user := symbol in accesses(statement).uses:
            users.append(later)
        target = statement.target.symbol if type(statement) is Assign else None
        if target is symbol or (is_user and not needs.is_live(symbol, old[later])):
            return users
        if target and location(target) in inputs:
            break
    return []


def _fits(target: Ref, value: Expr, user: Statement) -> bool:
    """Whether the statement reads the target just once, as an operand, and would stay short."""
    if type(user) is not Assign or target.symbol in mentioned(operands(user.target)):
        return False
    leaves = _leaves(user.value, _READABLE)
    rest = leaves and _leaves(value, _READABLE - len(leaves) + 1)
    return bool(rest) and [x for x in leaves if target.symbol in mentioned([x])] == [target]


def _leaves(expr: Expr, most: int) -> list[Expr]:
    """The variables and constants that operations combine; none if there are too many."""
    found: list[Expr] = []
    stack = [expr]
    while stack and len(found) <= most:
        if type(part := stack.pop()) is Op:
            stack += repeated_arguments(part)
        else:
            found.append(part)
    return found if len(found) <= most else []


def _substituted(statement: Statement, target: Ref, value: Expr) -> Statement:
    done: dict[int, Expr] = {}

    def change(expr: Expr) -> Expr:
        if type(expr) is not Op:
            if type(expr) is Ref and expr.symbol is target.symbol:
                return value
            return expr if is_scalar(expr) else map_operands(expr, change)
        if id(expr) not in done:
            args = tuple(map(change, expr.args))
            is_same = all(map(operator.is_, args, expr.args))
            done[id(expr)] = expr if is_same else _signed(Op(expr.name, args, expr.type))
        return done[id(expr)]

    if type(statement) is Assign:
        place = map_operands(statement.target, change)
        return Assign(place, change(statement.value), statement.position)
    return map_operands(statement, change)


def _signed(op: Op) -> Expr:
    """With an operand's minus sign moved outwards, which is exact."""
    first, last = negated(op.args[0]), negated(op.args[-1])
    match op.name:
        case "neg" if first:
            return first
        case "+" | "-" if last:
            return Op("-" if op.name == "+" else "+", (op.args[0], last), op.type)
        case "+" if first:
            return Op("-", (op.args[1], first), op.type)
        case "*" | "/" if first or last:
            product = Op(op.name, (first or op.args[0], last or op.args[1]), op.type)
            return product if first and last else neg(product)
    return op
