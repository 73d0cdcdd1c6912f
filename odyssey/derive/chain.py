"""The chain rule inside one assignment, with its products ordered so that they cost least."""

from collections.abc import Container

from odyssey.analysis.differentiable import differentiable_arguments, differentiable_operands
from odyssey.derive.shadows import Shadows
from odyssey.diagnostics import SourceError
from odyssey.ir import Assign, Base, Expr, Linear, Op, Ref, Statement, Symbol, Term
from odyssey.ir.build import (
    TRUE,
    ZERO,
    add,
    bare,
    both,
    is_number,
    mul,
    neg,
    negated,
    number,
    select,
    temporary,
)
from odyssey.ir.traverse import map_operands
from odyssey.rules.partials import partial

Slopes = dict[Ref, Expr]  # the partial derivative in each varied reference

# A sum of this many products is scaled once, under a name. Shorter ones are scaled term by term,
# which lets their terms merge with the statement's others.
_WORTH_NAMING = 5


def linearized(assign: Assign, varied: Container[Symbol], shadows: Shadows) -> list[Statement]:
    """The assignment, after the statements that give its target's derivative."""
    chain = _Chain(assign, varied, shadows)
    chain.assign(assign)
    return chain.statements


class _Chain:
    def __init__(self, assign: Assign, varied: Container[Symbol], shadows: Shadows) -> None:
        self.position, self.varied, self.shadows = assign.position, varied, shadows
        self.parts: set[Symbol] = set()  # our temporaries, all varied
        self.statements: list[Statement] = []

    def assign(self, assign: Assign) -> None:
        value = assign.value
        if type(value) is Op and value.name == "CONJG" and self._is_varied(value):
            operand = value.args[0] if type(value.args[0]) is Ref else self._named(value.args[0])
            value = Op("CONJG", (operand,), value.type)
            term = Term(number(1, value.type), self.shadows.of(operand), conjugate=True)
            self.statements.append(Linear(self.shadows.of(assign.target), (term,), self.position))
        else:
            if assign.target.type.base is Base.COMPLEX:  # only a real target takes a real part
                value = self._isolated(value)
            elif type(value) is Op:
                value = map_operands(value, self._isolated)
            self._linear(assign.target, self._slopes(value))
        self.statements.append(Assign(assign.target, value, self.position))

    def _linear(self, target: Ref, slopes: Slopes) -> None:
        terms = tuple(Term(slope, self.shadows.of(ref)) for ref, slope in slopes.items())
        self.statements.append(Linear(self.shadows.of(target), terms, self.position))

    def _is_varied(self, expr: Expr) -> bool:
        operands = (ref.symbol for ref in differentiable_operands(expr))
        return expr.type.is_differentiable and any(
            symbol in self.varied or symbol in self.parts for symbol in operands
        )

    def _part(self, like: Expr) -> Ref:
        self.parts.add((part := temporary("PART", like.type)).symbol)
        return part

    def _named(self, expr: Expr) -> Ref:
        self.assign(Assign(part := self._part(expr), expr, self.position))
        return part

    def _isolated(self, expr: Expr) -> Expr:
        """The complex chain rule holds only for holomorphic operations, so others stand alone."""
        if type(expr) is not Op or not self._is_varied(expr):
            return expr
        takes_a_part = expr.type.base is Base.REAL and expr.args[0].type.base is Base.COMPLEX
        if takes_a_part or expr.name == "CONJG":
            return self._named(expr)
        return map_operands(expr, self._isolated)

    def _slopes(self, expr: Expr) -> Slopes:
        slopes: Slopes = {}
        if self._is_varied(expr):
            self._descend(expr, number(1, expr.type), TRUE, slopes)
        return {ref: slope for ref, slope in slopes.items() if not is_number(slope, 0)}

    def _descend(self, expr: Expr, weight: Expr, when: Expr, slopes: Slopes) -> None:
        """Add `weight` times the expression's slopes, where `when` holds."""
        if type(expr) is Ref:
            slope = _selected(weight, when)
            slopes[expr] = _sum(slopes[expr], slope) if expr in slopes else slope
            return
        assert type(expr) is Op
        if expr.name in ("+", "-") and when == TRUE and not _is_unit(weight):
            inner = self._slopes(expr)
            products = {_unsigned(slope) for slope in inner.values() if not _is_unit(slope)}
            if len(products) >= _WORTH_NAMING:
                self._linear(part := self._part(expr), inner)
                inner = {part: number(1, expr.type)}
            for ref, slope in inner.items():
                self._descend(ref, mul(weight, slope), when, slopes)
            return
        for index, arg in enumerate(differentiable_arguments(expr)):
            if self._is_varied(arg):
                if (step := partial(expr, index, weight)) is None:
                    message = f"{expr.name} has no derivative in Fortran's intrinsics"
                    raise SourceError("unsupported", message, self.position)
                self._descend(arg, step.value, both(when, step.when), slopes)


def _selected(slope: Expr, when: Expr) -> Expr:
    if when == TRUE:
        return slope
    if (positive := negated(slope)) is not None:
        return neg(_selected(positive, when))
    return select(when, slope, ZERO)


def _unsigned(slope: Expr) -> Expr:
    return negated(slope) or slope


def _is_unit(slope: Expr) -> bool:
    return is_number(_unsigned(slope), 1)


def _sum(first: Expr, second: Expr) -> Expr:
    """With a factor that they share taken out."""
    if bare(first) == bare(second):
        return mul(number(2, first.type), first)
    if neg(first) == second:
        return ZERO
    if (positive := negated(first)) is not None:
        return neg(_sum(positive, neg(second)))
    sign = neg if negated(second) is not None else bare
    match first, _unsigned(second):
        case Op("*", (a, b)), Op("*", (c, d)) if a.type == b.type == c.type == d.type:
            if b == d or a == c:
                return mul(_sum(a, sign(c)), b) if b == d else mul(a, _sum(b, sign(d)))
    return add(first, second)
