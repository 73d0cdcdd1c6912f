"""Arrays: what a declared bound means, and sections as loops over their elements."""

from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum, auto
from functools import lru_cache, reduce
from typing import TypeGuard

from odyssey.diagnostics import Position
from odyssey.ir.build import (
    ONE,
    ZERO,
    compare,
    convert,
    extent,
    function,
    mul,
    neg,
    number,
    select,
    temporary,
)
from odyssey.ir.constants import element_count, integer_value
from odyssey.ir.expressions import Const, Expr, Op, Range, Ref, Symbol
from odyssey.ir.statements import Assign, Body, Do, Statement
from odyssey.ir.traverse import symbols
from odyssey.ir.types import INTEGER

_SMALL = 256  # elements


class LastBound(IntEnum):
    """How far the last upper bound of a dummy, or of the end of a COMMON block, is believed."""

    MEANT = auto()
    DOUBTED = auto()  # a literal: old code writes `(2)` for `(*)`, so subscripts must confirm it
    ASSUMED = auto()  # `*`, or one element, as old code writes for "whatever is passed"


def last_bound(array: Symbol) -> LastBound:
    if not array.shape:
        return LastBound.MEANT
    upper = array.shape[-1].upper
    # A PARAMETER that ends several bounds is a size, as of a grid with one tile or one level.
    if upper is None or (ends_in_one(array) and (type(upper) is Const or len(array.shape) == 1)):
        return LastBound.ASSUMED
    return LastBound.DOUBTED if type(upper) is Const else LastBound.MEANT


def ends_in_one(array: Symbol) -> bool:
    return any(integer_value(b.lower) == integer_value(b.upper) == 1 for b in array.shape[-1:])


def has_assumed_size(array: Symbol) -> bool:
    return last_bound(array) is LastBound.ASSUMED


def is_small(variable: Symbol) -> bool:
    """So small that little speed is lost by assuming the worst of its subscripts."""
    return 0 < (element_count(variable) or 0) <= _SMALL


@lru_cache(1 << 14)
def in_declaration(symbol: Symbol) -> tuple[Symbol, ...]:
    """The symbols in its bounds and its length."""
    return tuple([found for extent in symbol.extents for found in symbols(extent)])


@lru_cache(1 << 14)
def constant_shape(array: Symbol) -> tuple[tuple[int | None, int | None], ...]:
    """Its lower and upper bounds, with None for those that are not constants."""
    return tuple((integer_value(b.lower), integer_value(b.upper)) for b in array.shape)


def is_bound_inquiry(expr: Expr) -> TypeGuard[Op]:
    return type(expr) is Op and expr.name in ("SIZE", "LBOUND", "UBOUND")


def inquiry_answered(expr: Expr, value: Callable[[Expr], Expr] = lambda bound: bound) -> Expr:
    """SIZE, LBOUND or UBOUND in terms of the `value` of each bound. Anything else as it is."""
    if not is_bound_inquiry(expr) or type(array := expr.args[0]) is not Ref or array.subscripts:
        return expr
    answers = [_bound_answer(expr.name, bounds, value) for bounds in array.symbol.shape]
    axis = integer_value(expr.args[1]) if expr.args[1:] else None
    if axis is not None and 1 <= axis <= len(answers):
        answers = answers[axis - 1 : axis]
    known = [convert(answer, expr.type) for answer in answers if answer]
    if not known or (not expr.args[1:] and len(known) < len(answers)):
        return expr  # it asks for an assumed size, which the compiler refuses
    found = known[-1] if expr.args[1:] else reduce(mul, known)
    for axis, answer in enumerate(known[:-1] if expr.args[1:] else (), 1):
        found = select(compare(expr.args[1], ".EQ.", number(axis)), answer, found)
    return found if type(found) is Const else Op("paren", (found,), expr.type)


def _bound_answer(name: str, bounds: Range, value: Callable[[Expr], Expr]) -> Expr | None:
    """A dimension without elements has the bounds 1 and 0."""
    lower = value(bounds.lower)
    if bounds.upper is None:
        return lower if name == "LBOUND" else None
    upper = value(bounds.upper)
    if name == "LBOUND":
        return lower if lower == ONE else select(compare(lower, ".LE.", upper), lower, ONE)
    if name == "UBOUND" and lower != ONE:
        return select(compare(lower, ".LE.", upper), upper, ZERO)
    count = extent(Range(lower, upper))
    known = integer_value(count)
    return function("MAX", count, number(0, count.type)) if known is None else number(max(known, 0))


def whole(variable: Symbol) -> Ref:
    """With its declared bounds as a section."""
    return Ref(variable, variable.shape)


def ranges(section: Ref) -> tuple[Range, ...]:
    """Its bounds. An array without subscripts is meant whole."""
    given = section.subscripts or section.symbol.shape
    return tuple(bounds for bounds in given if type(bounds) is Range)


def with_last_upper(shape: tuple[Range, ...], upper: Expr | None) -> tuple[Range, ...]:
    return (*shape[:-1], Range(shape[-1].lower, upper))


def is_element(ref: Ref) -> bool:
    """Whether it is one value, and not an array or a section."""
    return len(ref.subscripts) == len(ref.symbol.shape) and Range not in map(type, ref.subscripts)


def is_scalar(expr: Expr) -> bool:
    """Whether it is the whole of a scalar variable."""
    return type(expr) is Ref and not expr.symbol.shape and not expr.path


def assigns_element(statement: Statement) -> TypeGuard[Assign]:
    return type(statement) is Assign and is_element(statement.target)


def loop_nest(
    section: Ref, action: Callable[[Ref], Body], at: Position, backwards: bool = False
) -> Body:
    """Loops that do the action on each element, in storage order or its reverse."""
    dimensions = ranges(section)
    counters = tuple(temporary("K", INTEGER) for _ in dimensions)
    nest = action(replace(section, subscripts=counters) if counters else section)
    for counter, bounds in zip(counters, dimensions if nest else (), strict=False):
        low, high = bounds.lower, bounds.upper
        assert high is not None
        steps = (high, low, neg(ONE)) if backwards else (low, high, ONE)
        nest = (Do(counter, *steps, nest, at),)
    return nest
