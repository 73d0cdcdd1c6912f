"""The chain rule inside one assignment: a term for each way from the target to a variable."""

from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

from odyssey.analysis.differentiable import differentiable_arguments
from odyssey.derive.shadows import Shadows
from odyssey.derive.slopes import Slope
from odyssey.diagnostics import SourceError
from odyssey.immutable import immutable
from odyssey.ir import Assign, Base, Expr, Linear, Op, Ref, Statement, Symbol, Term
from odyssey.ir.build import TRUE, both, is_number, number, temporary
from odyssey.ir.traverse import map_operands
from odyssey.rules.partials import Partial, partial, reciprocal

Slopes = dict[Ref, list[Slope]]  # the partial derivative in each varied reference, as a sum

# A sum of this many products is scaled once, under a name. Shorter ones are scaled term by term,
# which lets their terms merge with the statement's others.
_WORTH_NAMING = 5


@immutable()
class ChainOptions:
    is_guarded: bool = False  # as a `Term` is
    is_derived_again: bool = False  # the tangent will be differentiated in turn


def linearized(
    assign: Assign, varied: Container[Symbol], shadows: Shadows, options: ChainOptions
) -> list[Statement]:
    """The assignment, after the statements that give its target's derivative."""
    chain = _Chain(assign, varied, shadows, options)
    chain.assign(assign)
    return chain.statements


class _Multiple(NamedTuple):
    """The product or quotient that an expression is a factor of, and the slope in that."""

    value: Expr
    weight: Slope


class _Chain:
    def __init__(
        self, assign: Assign, varied: Container[Symbol], shadows: Shadows, options: ChainOptions
    ) -> None:
        self.options = options
        self.position, self.varied, self.shadows = assign.position, varied, shadows
        self.parts: set[Symbol] = set()  # our temporaries, all varied
        self.statements: list[Statement] = []

    def assign(self, assign: Assign) -> None:
        value = assign.value
        if type(value) is Op and value.name == "CONJG" and self._is_varied(value):
            operand = value.args[0] if type(value.args[0]) is Ref else self._named(value.args[0])
            value = Op("CONJG", (operand,), value.type)
            term = Term((), self.shadows.of(operand), conjugate=True)
            self.statements.append(Linear(self.shadows.of(assign.target), (term,), self.position))
        else:
            if assign.target.type.base is Base.COMPLEX:  # only a real target takes a real part
                value = self._isolated(value)
            elif type(value) is Op:
                value = map_operands(value, self._isolated)
            self._linear(assign.target, self._slopes(value))
        self.statements.append(Assign(assign.target, value, self.position))

    def _linear(self, target: Ref, slopes: Slopes) -> None:
        terms = tuple(
            Term(slope.scaled(), self.shadows.of(ref), is_guarded=slope.is_guarded)
            for ref, parts in slopes.items()
            for slope in parts
        )
        self.statements.append(Linear(self.shadows.of(target), terms, self.position))

    def _is_varied(self, expr: Expr) -> bool:
        if not expr.type.is_differentiable:
            return False
        if type(expr) is Op:
            return any(map(self._is_varied, differentiable_arguments(expr)))
        return type(expr) is Ref and (expr.symbol in self.varied or expr.symbol in self.parts)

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

    def _unit(self, like: Expr) -> Slope:
        return Slope(number(1, like.type), is_guarded=self.options.is_guarded)

    def _slopes(self, expr: Expr) -> Slopes:
        slopes: Slopes = {}
        if self._is_varied(expr):
            self._descend(expr, self._unit(expr), TRUE, slopes)
        return {
            ref: [slope for slope in parts if not is_number(slope.scale, 0)]
            for ref, parts in slopes.items()
        }

    def _descend(
        self, expr: Expr, weight: Slope, when: Expr, slopes: Slopes, whole: _Multiple | None = None
    ) -> None:
        """Add `weight` times the expression's slopes, where `when` holds."""
        if type(expr) is Ref:
            _accumulate(slopes.setdefault(expr, []), weight.selected(when), expr)
            return
        assert type(expr) is Op
        if expr.name in ("+", "-") and when == TRUE and not weight.is_unit:
            for ref, parts in self._of_sum(expr).items():
                for slope in parts:
                    self._descend(ref, weight.through(slope), when, slopes)
            return
        whole = whole or _Multiple(expr, weight)
        for index, arg in enumerate(differentiable_arguments(expr)):
            if not self._is_varied(arg):
                continue
            step = self._partial(expr, index, weight)
            if step.factors and step.factors[0] is expr:  # the program has multiplied that out
                inner = whole.weight.times(replace(step, factors=(whole.value, *step.factors[1:])))
            else:
                inner = weight.times(step)
            is_factor = expr.name in ("*", "paren", "neg") or (expr.name == "/" and index == 0)
            self._descend(arg, inner, both(when, step.when), slopes, whole if is_factor else None)

    def _of_sum(self, expr: Expr) -> Slopes:
        slopes = self._slopes(expr)
        products = {s.unsigned() for parts in slopes.values() for s in parts if not s.is_unit}
        # A higher tangent needs each assignment to name all that varies in it.
        if len(products) < _WORTH_NAMING or self.options.is_derived_again:
            return slopes
        self._linear(part := self._part(expr), slopes)
        return {part: [self._unit(expr)]}

    def _partial(self, op: Op, index: int, weight: Slope) -> Partial:
        is_divisor = weight.is_relative and weight.factors[-1] == reciprocal(op)
        again = self.options.is_derived_again
        if (found := partial(op, index, is_divisor=is_divisor, is_derived_again=again)) is None:
            message = f"{op.name} has no derivative in Fortran's intrinsics"
            raise SourceError("unsupported", message, self.position)
        return found


def _accumulate(parts: list[Slope], slope: Slope, variable: Ref) -> None:
    for place, part in enumerate(parts):
        if total := part.plus(slope, variable):
            parts[place] = total
            return
    parts.append(slope)
