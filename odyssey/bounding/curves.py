"""A smooth expression in one variable, bounded as one function.

Its derivatives are written out by `rules.partials`. The variable's range is cut into pieces,
and on each a function is within h**2 f''/8 of its chord. That gives the range, and Chebyshev's
line, to second order in the length h of a piece, however often the variable occurs.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from odyssey.bounding.elementary import function_range, power_range
from odyssey.bounding.interval import WHOLE, Array, Interval, holds, where
from odyssey.bounding.jets import Jet
from odyssey.ir import DOUBLE, Const, Expr, Op
from odyssey.ir.build import add, div, function, is_number, mul, neg, number, select, sub, temporary
from odyssey.ir.operations import RELATIONS
from odyssey.rules.partials import partial
from odyssey.rules.products import product

VARIABLE = temporary("Z", DOUBLE)
GIVEN = "given"  # an operation that hides a passive expression from the rules

PIECES = (16, 128, 1024)  # tried in turn
MOST_PIECES = 1 << 17  # over all lanes
TOLERANCE = 0.002  # a bound wider than the sampled range by more than this share is refined

_ZERO, _HALF, _ONE = (number(value, DOUBLE) for value in (0, 0.5, 1))


def _logistic(u: Expr) -> Expr:
    """1/(1+EXP(-u)), in a form whose derivatives neither cancel nor overflow."""
    return mul(_HALF, add(_ONE, function("TANH", mul(_HALF, u))))


def _exponent(expr: Expr) -> Expr | None:
    """U, if the expression is 1+EXP(U)."""
    match expr:
        case Op("+", (Const(1), Op("EXP", (u,))) | (Op("EXP", (u,)), Const(1))):
            return u
    return None


@lru_cache(maxsize=1 << 16)
def _slope(expr: Expr) -> Expr:
    match expr:
        case Op("MAX" | "MIN", (size, _)):  # a guard against an infinity, which intervals allow
            return _slope(size)
        case Op("TANH", (x,)):  # what keeps these two rules in range would widen an interval
            return mul(_slope(x), sub(_ONE, mul(expr, expr)))
        case Op("ATAN", (x,)):
            return div(_slope(x), add(_ONE, mul(x, x)))
        case Op("LOG", (inner,)) if u := _exponent(inner):
            return mul(_logistic(u), _slope(u))
        case Op("/", (above, below)) if u := _exponent(below):
            is_logistic = above == function("EXP", u)
            return _slope(_logistic(u) if is_logistic else mul(above, _logistic(neg(u))))
        case Op(name, args) if name != GIVEN:
            total: Expr = _ZERO
            for index, arg in enumerate(args[:2]):
                if not is_number(weight := _slope(arg), 0):
                    rule = partial(expr, index)
                    assert rule is not None
                    total = add(total, select(rule.when, product(rule.factors, weight), _ZERO))
            return total
    return _ONE if expr == VARIABLE else _ZERO


class _IntervalEvaluator:
    """Plain interval arithmetic. `rough` marks where a formula may be undefined or may branch."""

    def __init__(self, known: dict[Expr, Interval]) -> None:
        self.known = known
        self.rough: Array = np.False_

    def of(self, expr: Expr) -> Interval:
        if expr not in self.known:
            self.known[expr], rough = self._new(expr)
            self.rough = self.rough | rough
        return self.known[expr]

    def _new(self, expr: Expr) -> tuple[Interval, Array]:
        match expr:
            case Const(value):
                return Interval.point(value), False
            case Op("convert" | "paren" | "MAX" | "MIN", (a, *_)):
                return self.of(a), False
            case Op("neg", (a,)):
                return -self.of(a), False
            case Op("+", (a, b)):
                return self.of(a) + self.of(b), False
            case Op("-", (a, b)):
                return self.of(a) - self.of(b), False
            case Op("*", (a, b)) if a != b:
                return self.of(a) * self.of(b), False
            case Op("*", (a, _)) | Op("**", (a, Const(2))):
                size = self.of(a).absolute()  # rounding must not make 1-X*X negative
                return (size * size).narrowed(
                    Interval(0, np.where(size.high > 1, np.inf, 1))
                ), False
            case Op("/", (a, b)):
                return self.of(a) * self.of(b).reciprocal(), self.of(b).holds_zero
            case Op("**", (a, b)):
                return power_range(self.of(a), self.of(b))
            case Op("MERGE", (a, b, Op(relation, (left, right)))) if relation in RELATIONS:
                surely, maybe = holds(self.of(left) - self.of(right), relation)
                either = where(maybe, self.of(a).join(self.of(b)), self.of(b))
                return where(surely, self.of(a), either), maybe & ~surely
            case Op(name, (a,)):
                return function_range(name, self.of(a))
        raise AssertionError(expr)


@dataclass(frozen=True)
class _Fit:
    """Bounds and a line for a function and each of its derivatives, along the first axis."""

    range: Interval
    slope: Array
    offset: Interval  # from the line through the origin with that slope
    is_tight: bool
    is_defined: bool


def _hull(pieces: Interval) -> Interval:
    return Interval(pieces.low.min(-1), pieces.high.max(-1))


def _fit(formulas: list[Expr], given: dict[Expr, Interval], x: Interval, count: int) -> _Fit:
    """Fit successive derivatives over `count` pieces of x. The last two only bound the others."""
    low, high = x.low[..., None], x.high[..., None]
    nodes = np.fmin(np.fmax(low + (high - low) * (np.arange(count + 1) / count), low), high)
    nodes[..., 0], nodes[..., -1] = x.low, x.high
    points, pieces = Interval(nodes, nodes), Interval(nodes[..., :-1], nodes[..., 1:])
    both = Interval(np.append(nodes, pieces.low, -1), np.append(nodes, pieces.high, -1))
    ranges = _IntervalEvaluator({VARIABLE: both} | given)
    ranges.of(formulas[0])
    is_defined = not np.any(ranges.rough)
    found = Interval(*np.empty((2, len(formulas), *both.low.shape)))
    for order, formula in enumerate(formulas):
        found.low[order], found.high[order] = ranges.of(formula).low, ranges.of(formula).high
    rough = np.broadcast_to(ranges.rough, both.low.shape)[..., count + 1 :]
    rough = rough | np.isinf(pieces.magnitude)
    at, over = found[:-2, ..., : count + 1], found[..., count + 1 :]

    length = points[..., 1:] - points[..., :-1]
    bend = where(rough, WHOLE, over[2:] * (length * length * Interval(-0.125, 0.0)))
    chords = at[..., 1:].join(at[..., :-1])
    is_monotone = ~rough & ((over[1:-1].low >= 0) | (over[1:-1].high <= 0))
    values = over[:-2].narrowed(where(is_monotone, chords, chords + bend))

    slope = (at.low[..., -1] - at.low[..., 0]) / (x.high - x.low)
    slope = np.where(np.isfinite(slope), slope, 0)
    line = Interval.point(slope[..., None])
    rest = at - line * points
    offsets = (values - line * pieces).narrowed(rest[..., 1:].join(rest[..., :-1]) + bend)

    bound, seen = _hull(values), _hull(at)
    allowed = (1 + TOLERANCE) * (seen.high - seen.low) + 1e-12 * (1 + seen.magnitude)
    is_tight = bool(np.all(bound.high - bound.low <= allowed))
    return _Fit(bound, slope, _hull(offsets), is_tight, is_defined)


def apply_curve(formula: Expr, given: dict[Expr, Array], x: Jet) -> tuple[Jet, bool]:
    """The formula at x, and whether it is surely defined all over the range of x."""
    formulas = [formula]
    for _ in range(len(x.terms) + 1):
        formulas.append(_slope(formulas[-1]))
    shape = np.broadcast_shapes(x.shape, *map(np.shape, given.values()))
    box = x.box.map(lambda end: np.broadcast_to(end, shape))
    points = {expr: Interval.point(value)[..., None] for expr, value in given.items()}
    for count in PIECES:
        fit = _fit(formulas, points, box, count)
        if fit.is_tight or 8 * count * box.low.size > MOST_PIECES:
            break
    lines = x.line(fit.slope, fit.offset).narrowed(fit.range[..., None])
    derivatives = [lines.map(lambda a, k=k: a[k]) for k in range(len(x.terms))]  # type: ignore[misc]
    return x.composed(derivatives), fit.is_defined
