"""Which module variables a head may read before it sets them.

A pointer that it is sure to aim first need not be copied in, and may well be dangling.
"""

from collections.abc import Collection
from typing import NamedTuple

from odyssey.ir import Assign, Block, Body, Call, GlobalName, If, Program, Role, Statement, Symbol
from odyssey.ir.traverse import bodies, escapes, symbols


class _Uses(NamedTuple):
    exposed: frozenset[Symbol] = frozenset()
    assigned: frozenset[Symbol] = frozenset()  # on every path


def exposed(program: Program, head: GlobalName, scalars: Collection[Symbol]) -> frozenset[Symbol]:
    """A dummy procedure, or a routine that calls itself, may read any."""
    unknown, known = _Uses(frozenset(scalars)), dict[GlobalName, _Uses]()

    dummies = {dummy for routine in program.values() for dummy in routine.dummies}

    def of_routine(name: GlobalName) -> _Uses:
        if name not in known:
            known[name] = unknown
            known[name] = of_body(program[name].body) if name in program else _Uses()
        return known[name]

    def of_body(body: Body) -> _Uses:
        read, assigned, sure = set[Symbol](), set[Symbol](), None
        for statement in body:
            uses = of_statement(statement)
            read |= uses.exposed - assigned
            if sure is None and escapes((statement,)):
                sure = frozenset(assigned)
            assigned |= uses.assigned
        return _Uses(frozenset(read), frozenset(assigned) if sure is None else sure)

    def of_statement(statement: Statement) -> _Uses:
        mentioned = [symbol for symbol in symbols(statement) if symbol in unknown.exposed]
        if type(statement) is Assign and statement.target.symbol in mentioned:
            return _Uses(frozenset(mentioned[1:]), frozenset(mentioned[:1]))
        inner = [of_body(body) for body in bodies(statement)]
        if type(statement) is Call and statement.callee.role is not Role.INTRINSIC:
            inner = [unknown if statement.callee in dummies else of_routine(statement.callee_name)]
        read = frozenset(mentioned).union(*(each.exposed for each in inner))
        if type(statement) is If:
            return _Uses(read, inner[0].assigned & inner[1].assigned)
        is_sure = inner and type(statement) in (Call, Block)
        return _Uses(read, inner[0].assigned if is_sure else frozenset())

    return of_routine(head).exposed if scalars else frozenset()
