"""The values that a compiler's flags, such as -finit-local-zero, give to locals."""

from collections.abc import Iterator
from dataclasses import replace

from odyssey.diagnostics import Position
from odyssey.frontend.lower.statics import initialised_by
from odyssey.frontend.options import Dialect
from odyssey.ir import Assign, Base, Body, Const, Data, Ref, Routine, Statement, Symbol
from odyssey.ir.arrays import loop_nest, whole
from odyssey.ir.build import number
from odyssey.ir.constants import element_count
from odyssey.ir.traverse import symbols, walk
from odyssey.ir.types import real_of


def with_first_values(routine: Routine, dialect: Dialect) -> Routine:
    """As in gfortran: a static local gets its value once, and any other at each call."""
    if (dialect.first_real, dialect.first_integer, dialect.first_logical) == (None, None, None):
        return routine
    at, data = routine.position.uncommented, list(routine.data)
    start: list[Statement] = []
    for symbol in _locals(routine):
        if (value := _first_value(symbol, dialect)) is None:
            continue
        if symbol not in routine.saved:
            start += _filling(symbol, value, at)
        elif value.value:  # static storage starts as zeros
            data.append(Data((Ref(symbol),), ((element_count(symbol) or 1, value),)))
    return replace(routine, body=(*start, *routine.body), data=tuple(data))


def _filling(symbol: Symbol, value: Const, at: Position) -> Body:
    return loop_nest(whole(symbol), lambda element: (Assign(element, value, at),), at)


def _locals(routine: Routine) -> Iterator[Symbol]:
    others = {*routine.dummies, *(ref.symbol for group in routine.equivalences for ref in group)}
    others.update(member for common in routine.commons for member in common.members)
    others.update(s for data in routine.data for s in initialised_by(data.targets))
    used = dict.fromkeys(s for statement in walk(routine.body) for s in symbols(statement))
    return (symbol for symbol in used if symbol.is_user_variable and symbol not in others)


def _first_value(symbol: Symbol, dialect: Dialect) -> Const | None:
    type = symbol.type
    if type.is_differentiable and dialect.first_real is not None:
        return number(dialect.first_real, real_of(type))
    if type.base is Base.INTEGER and dialect.first_integer is not None:
        return number(dialect.first_integer, type)
    if type.base is Base.LOGICAL and dialect.first_logical is not None:
        return Const(dialect.first_logical, type)
    return None
