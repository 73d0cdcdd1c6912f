"""The values of expressions.

An integer or a logical that the box leaves undecided is a jet too, with no derivatives.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from odyssey.bounding import concrete
from odyssey.bounding.concrete import STEPS, unsupported
from odyssey.bounding.curves import GIVEN, VARIABLE, apply_curve
from odyssey.bounding.elementary import FUNCTIONS
from odyssey.bounding.enclosure import JUMP, KINK, SINGULARITY
from odyssey.bounding.interval import WHOLE, Array, Axes, Interval, down, holds, up
from odyssey.bounding.jets import Jet, JetSpace, Quantity, box_of
from odyssey.bounding.lanes import Sequential
from odyssey.ir import DOUBLE, INTEGER, Base, Const, Expr, Op, Ref, Type
from odyssey.ir.build import bare, function, number
from odyssey.ir.operations import CONNECTIVES, RELATIONS

MOST_JET_LANES = 1 << 12  # of a jet; a nest of loops with more runs in parts

_ARITHMETIC = frozenset({"+", "-", "*", "/", "neg"})
_SMOOTH = _ARITHMETIC | {"**", *FUNCTIONS}
_HALF_PI = Interval(down(np.pi / 2), up(np.pi / 2))
_ONE: Array = np.float64(1)


@dataclass(frozen=True)
class _Curve:
    """A smooth function of one active operand. It is bounded late, as it may yet be extended."""

    operand: Expr
    value: Jet  # of the operand
    formula: Expr = VARIABLE
    given: dict[Expr, Array] = field(default_factory=dict)
    is_linear: bool = True


_Lazy = _Curve | Array


class Evaluator:
    def __init__(
        self, space: JetSpace, read: Callable[[Ref], Quantity], note: Callable[[str], None]
    ) -> None:
        self.space, self._read, self._note = space, read, note

    def value(self, expr: Expr) -> Quantity:
        return self._forced(self._lazy(expr))

    def total(self, expr: Expr, lanes: tuple[int, ...], axes: Axes) -> Jet:
        """The sum over some axes of the lanes. A passive factor makes it a product of matrices."""
        weights, term = _ONE, None
        match bare(expr):
            case Op("*", factors) as product:
                a, b = map(self._lazy, factors)
                if isinstance(a, _Curve) == isinstance(b, _Curve):
                    term = self._operation(product, [a, b])
                else:
                    weights, term = (b, a) if isinstance(a, _Curve) else (a, b)
            case other:
                term = self._lazy(other)
        if not isinstance(term, _Curve) or expr.type.base is not Base.REAL:
            raise Sequential  # passive sums keep their order, and so their rounding
        summed = [length if axis in axes else 1 for axis, length in enumerate(lanes)]
        return self._jet(term).dot(weights * np.ones(summed), axes)

    def converted(self, value: Quantity, source: Type, target: Type) -> Quantity:
        if not isinstance(value, Jet):
            return concrete.convert(value, target)
        if target.base is Base.COMPLEX:
            raise unsupported("a complex number that depends on the box")
        is_cut = target.base is Base.INTEGER and source.base is Base.REAL
        return self._step(np.trunc, value, target) if is_cut else value

    def _lazy(self, expr: Expr) -> _Lazy:
        match expr:
            case Const(value):
                return concrete.convert(value, expr.type)
            case Ref(symbol) if symbol.value is not None:
                if expr.subscripts or expr.substring:
                    raise unsupported("part of a PARAMETER")
                value = concrete.convert(self.value(symbol.value), expr.type)
                length = expr.type.length
                return np.array(value.item().ljust(length)[:length], object) if length else value
            case Ref():
                return _lazily(expr, self._read(expr))
            case Op(name, (arg,)) if name in concrete.INQUIRIES:
                found = concrete.INQUIRIES[name](concrete.dtype(arg.type))
                return concrete.convert(found, expr.type)
            case Op(_, args):
                return self._operation(expr, [self._lazy(arg) for arg in args])
        raise unsupported("this expression")

    def _operation(self, op: Op, args: list[_Lazy]) -> _Lazy:
        curves = [arg for arg in args if isinstance(arg, _Curve)]
        if not curves:
            return concrete.compute(op, args)
        if any(part.type.base in (Base.COMPLEX, Base.CHARACTER) for part in (op, *op.args)):
            raise unsupported("a complex number or a string that depends on the box")
        shapes = [part.shape for curve in curves for part in (curve.value, *curve.given.values())]
        shapes += [arg.shape for arg in args if not isinstance(arg, _Curve)]
        if any(shapes) and np.prod(np.broadcast_shapes(*shapes)) > MOST_JET_LANES:
            raise Sequential
        is_real = op.type.base is Base.REAL
        if op.name == "paren" or (op.name == "convert" and is_real):
            return args[0]
        if is_real and op.name in _SMOOTH and len({curve.operand for curve in curves}) == 1:
            return _extended(op, args, curves)
        return _lazily(op, self._general(op, args))

    def _forced(self, lazy: _Lazy) -> Quantity:
        if not isinstance(lazy, _Curve):
            return lazy
        if not lazy.is_linear:
            return self._curve(lazy.formula, lazy.value, lazy.given)

        def direct(formula: Expr) -> Quantity:
            match formula:
                case Const(value):
                    return np.asarray(value)
                case Op(name, args) if name != GIVEN:
                    return self._arithmetic(name, *map(direct, args))
            return lazy.given.get(formula, lazy.value)

        return direct(lazy.formula)

    def _jet(self, lazy: _Lazy) -> Jet:
        return self.space.jet(self._forced(lazy))

    def _curve(self, formula: Expr, x: Jet, given: dict[Expr, Array] | None = None) -> Jet:
        result, is_defined = apply_curve(formula, given or {}, x)
        if not is_defined:
            self._note(SINGULARITY)
        return result

    def _function(self, name: str, x: Jet) -> Jet:
        return self._curve(function(name, VARIABLE), x)

    def _arithmetic(self, name: str, a: Quantity, b: Quantity = None) -> Jet:
        jet = self.space.jet
        match name:
            case "neg":
                return -jet(a)
            case "+":
                return jet(a) + jet(b)
            case "-":
                return jet(a) + -jet(b)
            case "*" if isinstance(a, Jet) and isinstance(b, Jet):
                return a * b
            case "*":
                active, passive = (a, b) if isinstance(a, Jet) else (b, a)
                return jet(active).scaled(box_of(passive))
            case "/" if not isinstance(b, Jet) and np.all(b):
                return jet(a).scaled(box_of(b).reciprocal())
        inverse = self._curve(Op("/", (number(1, DOUBLE), VARIABLE), DOUBLE), jet(b))
        return self._arithmetic("*", a, inverse)

    def _general(self, op: Op, lazies: list[_Lazy]) -> Quantity:
        """An operation of several active operands, or one that is not smooth."""
        name, is_real = op.name, op.type.base is Base.REAL
        if name == "/" and is_real:  # the divisor and its reciprocal are one function
            inverse = Op("/", (number(1, DOUBLE), op.args[1]), DOUBLE)
            return self._jet(lazies[0]) * self._jet(self._operation(inverse, [_ONE, lazies[1]]))
        values = list(map(self._forced, lazies))
        if name in RELATIONS:
            return self._truth(*holds(self._difference(*values).box, name))
        if name in CONNECTIVES or name == ".NOT.":
            return self._truth(*_connected(name, *values))
        if name in _ARITHMETIC:
            result = self._arithmetic(name, *values)
            return self._step(np.trunc, result, op.type) if name == "/" else result
        a, *others = map(self.space.jet, values)
        match name, others:
            case "convert", []:
                return self.converted(a, op.args[0].type, op.type)
            case _, [] if name in STEPS:
                return self._step(STEPS[name], a, op.type)
            case "ISNAN", []:
                return self._truth(np.False_, np.isinf(a.box.magnitude))
            case "ABS", []:
                return self._absolute(a)
            case "MAX", _:
                return reduce(self._larger, others, a)
            case "MIN", _:  # at a tie it follows its last argument
                return -reduce(self._larger, [-x for x in reversed([a, *others])])
            case "DIM", [b]:
                return self._larger(a + -b, self.space.jet(0))
            case "SIGN", [b]:  # a zero may be negative
                size = self._absolute(a)
                sign = b.box if isinstance(values[1], Jet) else box_of(np.copysign(1, values[1]))
                return self._choice(sign.low > 0, sign.high >= 0, size, -size, JUMP)
            case "MERGE", [b, mask]:
                return self._choice(*truth(mask), a, b, JUMP)
            case "MOD" | "MODULO", [_]:
                rounding = np.trunc if name == "MOD" else np.floor
                times = self._step(rounding, self._arithmetic("/", *values), DOUBLE)
                return a + -(others[0] * self.space.jet(times))
            case "**", [b] if is_real:
                return self._power(a, b)
            case "HYPOT", [b]:
                square = Op("*", (VARIABLE, VARIABLE), DOUBLE)
                return self._function("SQRT", self._curve(square, a) + self._curve(square, b))
            case "ATAN2", [b]:
                return self._angle(a, b)
            case "SCALE", [_] if not isinstance(values[1], Jet):
                return a.scaled(box_of(np.ldexp(1.0, values[1])))
        raise unsupported(f"{name} of a value that depends on the box")

    def _difference(self, a: Quantity, b: Quantity) -> Jet:
        """The value of a-b, without derivatives."""
        first, second = (Jet(self.space.jet(value).terms[:1]) for value in (a, b))
        return first + -second

    def _truth(self, surely: Array, maybe: Array) -> Quantity:
        if np.all(surely == maybe):
            return np.asarray(surely)
        return self.space.constant(Interval(*np.broadcast_arrays(surely * 1.0, maybe * 1.0)))

    def _step(self, rounding: Callable[[Array], Array], x: Jet, type: Type) -> Quantity:
        box = Interval(np.fmax(rounding(x.box.low), -np.inf), np.fmin(rounding(x.box.high), np.inf))
        if np.all(box.low == box.high):
            return concrete.convert(box.low, type)
        self._note(JUMP)
        return self.space.constant(box)

    def _choice(self, surely: Array, maybe: Array, a: Jet, b: Jet, flaw: str) -> Jet:
        cases = [(surely, a), (~maybe, b)]
        if np.any(maybe & ~surely):
            self._note(flaw)
            cases.append((maybe & ~surely, a.join(b)))
        chosen = [jet.scaled(box_of(mask)) for mask, jet in cases if np.any(mask)]
        return reduce(Jet.__add__, chosen)

    def _larger(self, a: Jet, b: Jet) -> Jet:
        """The value is b plus the ramp of a-b, which lies between its chord and a parallel."""
        gap = self._difference(a, b)
        low, high = gap.box.low, gap.box.high
        chosen = self._choice(*holds(gap.box, ".GE."), a, b, KINK)
        slope = np.where(low >= 0, 1, np.fmin(np.fmax(high / (high - low), 0), 1))
        line = Interval.point(slope)
        ends = (Interval.point(1) - line) * box_of(high), -line * box_of(low)
        offset = Interval(np.zeros_like(slope), np.maximum(np.maximum(*(e.high for e in ends)), 0))
        box = Interval(np.maximum(a.box.low, b.box.low), np.maximum(a.box.high, b.box.high))
        return Jet((b.terms[0] + gap.line(slope, offset), *chosen.terms[1:])).narrowed(box)

    def _absolute(self, x: Jet) -> Jet:
        return self._larger(x, -x).narrowed(x.box.absolute())

    def _power(self, base: Jet, exponent: Jet) -> Jet:
        if np.any(base.box.low <= 0):
            return self._anything(np.broadcast_shapes(base.shape, exponent.shape))
        return self._function("EXP", exponent * self._function("LOG", base))

    def _angle(self, y: Jet, x: Jet) -> Jet:
        if np.all(x.box.low > 0):
            return self._function("ATAN", self._arithmetic("/", y, x))
        if not np.any(y.box.holds_zero):
            right_angle = self.space.constant(_HALF_PI * box_of(np.sign(y.box.low)))
            return right_angle + -self._function("ATAN", self._arithmetic("/", x, y))
        if y.shape or x.shape:
            raise Sequential
        if x.box.high >= 0:
            return self._anything(())
        self._note(JUMP)
        half_turn = self.space.constant(_HALF_PI * Interval(-2.0, 2.0))
        return half_turn + self._function("ATAN", self._arithmetic("/", y, x))

    def _anything(self, shape: tuple[int, ...]) -> Jet:
        self._note(SINGULARITY)
        terms = self.space.jet(np.zeros(shape)).terms
        return Jet(tuple(term.of(term.box.join(WHOLE)) for term in terms))


def _lazily(expr: Expr, value: Quantity) -> _Lazy:
    return _Curve(expr, value) if isinstance(value, Jet) else value


def _extended(op: Op, args: Sequence[_Lazy], curves: Sequence[_Curve]) -> _Curve:
    given = {expr: value for curve in curves for expr, value in curve.given.items()}
    formulas: list[Expr] = []
    for expr, arg in zip(op.args, args, strict=True):
        is_exponent = op.name == "**" and bool(formulas)
        if isinstance(arg, _Curve):
            formulas.append(arg.formula)
        elif type(bare(expr)) is Const and arg % 1 == 0:
            formulas.append(number(arg.item(), DOUBLE))
        else:
            # For an integer exponent the rule lowers the power, which holds at zero too.
            formulas.append(Op(GIVEN, (expr,), INTEGER if is_exponent else DOUBLE))
            given[formulas[-1]] = arg
    is_linear = all(curve.is_linear for curve in curves) and (
        op.name in ("+", "-", "neg")
        or (op.name == "*" and len(curves) == 1)
        or (op.name == "/" and not isinstance(args[1], _Curve))
    )
    formula = Op(op.name, tuple(formulas), DOUBLE)
    return _Curve(curves[0].operand, curves[0].value, formula, given, is_linear)


def truth(value: Quantity) -> tuple[Array, Array]:
    """Whether a logical holds surely, and whether it may. False is 0, and true is 1."""
    return (value.box.low > 0.5, value.box.high > 0.5) if isinstance(value, Jet) else (value, value)


def _connected(name: str, first: Quantity, second: Quantity = None) -> tuple[Array, Array]:
    (a, maybe_a), (b, maybe_b) = truth(first), truth(second)
    match name:
        case ".NOT.":
            return ~maybe_a, ~a
        case ".AND.":
            return a & b, maybe_a & maybe_b
        case ".OR.":
            return a | b, maybe_a | maybe_b
    is_open, is_met = (a != maybe_a) | (b != maybe_b), (a == b) == (name == ".EQV.")
    return is_met & ~is_open, is_met | is_open
