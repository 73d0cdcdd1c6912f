"""Fortran expressions under Python's operators. Each carries its tangent, `.d`."""

from __future__ import annotations

from dataclasses import replace

from odyssey.immutable import immutable
from odyssey.ir import Base, Expr, Op, Ref, Term, Type, build
from odyssey.ir.build import ONE, ZERO, add, convert, div, function, is_number, mul, neg, number
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import symbols
from odyssey.ir.types import real_of


@immutable()
class Scalar:
    expr: Expr
    tangent: Expr = ZERO

    @property
    def d(self) -> Scalar:
        return Scalar(self.tangent)

    @property
    def type(self) -> Type:
        return self.expr.type

    @property
    def is_varied(self) -> bool:
        return not is_number(self.tangent, 0)

    @property
    def is_linear(self) -> bool:
        """Whether it is a sum of multiples of derivatives."""
        return _is_linear(self.expr)

    def is_always(self, value: float) -> bool:
        return is_number(self.expr, value)

    def __add__(self, other: Operand) -> Scalar:
        other = scalar(other)
        return Scalar(add(self.expr, other.expr), add(self.tangent, other.tangent))

    def __neg__(self) -> Scalar:
        return Scalar(neg(self.expr), neg(self.tangent))

    def __sub__(self, other: Operand) -> Scalar:
        return self + -scalar(other)

    def __mul__(self, other: Operand) -> Scalar:
        other = scalar(other)
        tangent = add(mul(other.expr, self.tangent), mul(self.expr, other.tangent))
        return Scalar(mul(self.expr, other.expr), tangent)

    def __truediv__(self, other: Operand) -> Scalar:
        other = scalar(other)
        quotient = div(self.expr, other.expr)
        above = add(self.tangent, neg(mul(quotient, other.tangent)))
        return Scalar(quotient, div(above, other.expr))

    def __radd__(self, other: float) -> Scalar:
        return scalar(other) + self

    def __rsub__(self, other: float) -> Scalar:
        return scalar(other) - self

    def __rmul__(self, other: float) -> Scalar:
        return scalar(other) * self

    def __rtruediv__(self, other: float) -> Scalar:
        return scalar(other) / self

    def __abs__(self) -> Scalar:
        if self.type.base is Base.INTEGER:
            known = integer_value(self.expr)
            return Scalar(function("ABS", self.expr) if known is None else number(abs(known)))
        size = Op("ABS", (self.expr,), real_of(self.type))
        if self.type.base is Base.REAL:
            direction = Scalar(function("SIGN", number(1, self.type), self.expr))
        else:
            direction = Scalar(self.expr) / greatest(Scalar(size), limit("TINY", self.type))
        return Scalar(size, (direction.conj * self.d).re.expr)

    @property
    def conj(self) -> Scalar:
        return Scalar(_conjugate(self.expr), _conjugate(self.tangent))

    @property
    def re(self) -> Scalar:
        parts = (self.expr, self.tangent)
        return Scalar(*(convert(x, real_of(x.type)) if _is_complex(x) else x for x in parts))

    @property
    def im(self) -> Scalar:
        parts = (self.expr, self.tangent)
        return Scalar(
            *(Op("AIMAG", (x,), real_of(x.type)) if _is_complex(x) else ZERO for x in parts)
        )

    def to(self, type: Type) -> Scalar:
        return Scalar(convert(self.expr, type), convert(self.tangent, type))

    def _compared(self, relation: str, other: Operand) -> Scalar:
        return Scalar(build.compare(self.expr, relation, scalar(other).expr))

    def __lt__(self, other: Operand) -> Scalar:
        return self._compared(".LT.", other)

    def __le__(self, other: Operand) -> Scalar:
        return self._compared(".LE.", other)

    def __gt__(self, other: Operand) -> Scalar:
        return self._compared(".GT.", other)

    def __ge__(self, other: Operand) -> Scalar:
        return self._compared(".GE.", other)

    def eq(self, other: Operand) -> Scalar:
        return self._compared(".EQ.", other)

    def ne(self, other: Operand) -> Scalar:
        return self._compared(".NE.", other)

    def __and__(self, other: Scalar) -> Scalar:
        return Scalar(build.both(self.expr, other.expr))

    def __or__(self, other: Scalar) -> Scalar:
        return Scalar(build.either(self.expr, other.expr))

    def __invert__(self) -> Scalar:
        return Scalar(build.negation(self.expr))


Operand = Scalar | float


def scalar(value: Operand) -> Scalar:
    if isinstance(value, Scalar):
        return value
    assert isinstance(value, int)  # a real constant would need a precision
    return Scalar(number(value))


def least(*values: Operand) -> Scalar:
    return _extreme("MIN", values)


def greatest(*values: Operand) -> Scalar:
    return _extreme("MAX", values)


def _extreme(name: str, values: tuple[Operand, ...]) -> Scalar:
    distinct = dict.fromkeys(scalar(value).expr for value in values)
    return Scalar(function(name, *distinct) if len(distinct) > 1 else next(iter(distinct)))


def choice(condition: Scalar, chosen: Operand, otherwise: Operand) -> Scalar:
    """A value without a tangent."""
    return Scalar(build.select(condition.expr, scalar(chosen).expr, scalar(otherwise).expr))


def sqrt(x: Scalar) -> Scalar:
    root = Scalar(function("SQRT", x.expr))
    return Scalar(root.expr, (x.d / (2 * root)).expr)


def limit(name: str, type: Type) -> Scalar:
    """EPSILON or TINY."""
    return Scalar(function(name, number(1, real_of(type))))


def imaginary_unit(type: Type) -> Scalar:
    """Zero for a real type, so that one formula serves both."""
    return Scalar(_unit(type) if type.base is Base.COMPLEX else ZERO)


def _unit(type: Type) -> Expr:
    return Op("CMPLX", (number(0, real_of(type)), number(1, real_of(type))), type)


def _is_complex(expr: Expr) -> bool:
    return expr.type.base is Base.COMPLEX


def _is_linear(expr: Expr) -> bool:
    return any(symbol.is_derivative for symbol in symbols(expr))


def _conjugate(expr: Expr) -> Expr:
    match expr:
        case Op("CONJG", (operand,)):
            return operand
        case Op("neg", (operand,)):
            return neg(_conjugate(operand))
    return function("CONJG", expr) if _is_complex(expr) and not is_number(expr, 0) else expr


def terms(expr: Expr) -> tuple[Term, ...]:
    """A linear expression as a sum of factors times derivatives."""

    def times(factor: Expr, parts: tuple[Term, ...]) -> tuple[Term, ...]:
        return tuple(replace(term, factors=(factor, *term.factors)) for term in parts)

    def conjugated(term: Term) -> Term:
        is_flipped = _is_complex(term.operand) and not term.conjugate
        return Term(tuple(map(_conjugate, term.factors)), term.operand, is_flipped)

    match expr:
        case Ref(symbol) if symbol.is_derivative:
            return (Term((), expr),)
        case Op("+", (left, right)):
            return terms(left) + terms(right)
        case Op("-", (left, right)):
            return terms(left) + times(neg(ONE), terms(right))
        case Op("neg", (operand,)):
            return times(neg(ONE), terms(operand))
        case Op("*", (left, right)):
            return times(right, terms(left)) if _is_linear(left) else times(left, terms(right))
        case Op("/", (left, right)):
            return times(Op("/", (number(1, expr.type), right), expr.type), terms(left))
        case Op("CONJG", (operand,)):
            return tuple(map(conjugated, terms(operand)))
        case Op("AIMAG", (operand,)):
            return terms(convert(mul(neg(_unit(operand.type)), operand), expr.type))
        case Op("convert", (operand,)) if _is_complex(operand) and not _is_complex(expr):
            return times(number(0.5, expr.type), terms(add(operand, _conjugate(operand))))
        case Op("convert", (operand,)):
            return terms(operand)
    assert is_number(expr, 0), f"{expr} is not linear"
    return ()
