"""Higher derivatives: the tangent of a tangent, and the cotangent of one.

Row k of a shadow is the derivative along the directions whose bits are set in k. A tangent
assignment gives the rows with one bit; each other row is the tangent of an earlier one.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from odyssey.analysis.differentiable import differentiable_arguments
from odyssey.analysis.selection import Selection
from odyssey.derive.infinities import meeting_infinities
from odyssey.derive.modes.rows import Rows, with_rows
from odyssey.ir import (
    Assign,
    Body,
    Derivative,
    Expr,
    Op,
    Program,
    Ref,
    Routine,
    Statement,
    Symbol,
    TangentValue,
)
from odyssey.ir.arrays import assigns_element, is_element, loop_nest, ranges
from odyssey.ir.build import ZERO, add, convert, function, is_number, number, select, temporary
from odyssey.ir.expressions import primal_of
from odyssey.ir.traverse import map_operands, references, rewrite, transform
from odyssey.rules.mpi.stubs import message_of, stub
from odyssey.rules.partials import partial
from odyssey.rules.products import product, repeated_arguments, wide_type, widened


def of_order(routines: Sequence[Routine], order: int) -> list[Routine]:
    """From tangent code as it is derived, where each assignment names all that varies in it."""

    def lower(routine: Routine, rows: Rows) -> Body:
        def change(statement: Statement) -> Sequence[Statement]:
            if assigns_element(statement) and statement.target.symbol.is_derivative:
                return _Expansion(statement, rows).statements(2**order)
            return [statement]

        return transform(routine.body, change)

    return with_rows(routines, number(2**order - 1), lower)


class _Expansion:
    """The rows of one assignment, as a graph in which equal operations are one object."""

    def __init__(self, assign: Assign, rows: Rows) -> None:
        self.assign, self.rows = assign, rows
        self.is_guarded = bool(meeting_infinities((assign,), {}))
        self.nodes: dict[Expr, Expr] = {}
        self.along = cache(self._along)
        self.row_of: dict[Expr, tuple[Ref, int]] = {  # row 0 is the variable itself
            Ref(primal_of(ref.symbol), ref.subscripts): (ref, 0)
            for ref in references(assign.value)
            if primal_of(ref.symbol) is not ref.symbol
        }

    def statements(self, end: int) -> list[Assign]:
        values: dict[int, Expr] = {}
        for row in range(1, end):
            bit = row & -row
            made = self._first(self.assign.value, row) if row == bit else None
            values[row] = self._node(made or self.along(values[row - bit], bit))
        done: list[Assign] = []
        uses = Counter([*values.values(), *(a for op in self.nodes for a in _arguments(op))])

        @cache
        def spelt(expr: Expr) -> Expr:
            if type(expr) is not Op:
                return expr
            op = map_operands(expr, spelt)
            if uses[expr] < 2 or not any(references(op)):
                return op
            done.append(Assign(name := temporary("T", op.type), op, self.assign.position))
            return name

        # A row reads none that comes after it, so the target may be an operand.
        stores = [
            replace(self.assign, target=self._row(self.assign.target, row), value=spelt(value))
            for row, value in reversed(values.items())
        ]
        return done + stores

    def _row(self, derivative: Ref, row: int) -> Ref:
        self.row_of[ref := self.rows.at(derivative, number(row))] = derivative, row
        return ref

    def _first(self, expr: Expr, row: int) -> Expr:
        if type(expr) is Ref:
            return self._row(expr, row) if expr.symbol.is_derivative else expr
        return map_operands(expr, lambda operand: self._first(operand, row))

    def _node(self, expr: Expr) -> Expr:
        if type(expr) is not Op:
            return expr
        if expr not in self.nodes:
            node = map_operands(expr, self._node)
            self.nodes[node] = node
        return self.nodes[expr]

    def _along(self, expr: Expr, bit: int) -> Expr:
        """The tangent in one direction: each rule, applied to an operand's tangent."""
        if type(expr) is not Op:
            derivative, row = self.row_of.get(expr, (None, 0))
            return widened(self._row(derivative, row | bit)) if derivative else ZERO
        total: Expr = ZERO
        for index, arg in enumerate(differentiable_arguments(expr)):
            if not arg.type.is_differentiable or is_number(weight := self.along(arg, bit), 0):
                continue
            if expr.name == "CONJG":
                return self._node(function("CONJG", weight))
            step = partial(expr, index, is_derived_again=True)
            assert step is not None  # or the first derivative would have been refused
            value = product(step.factors, weight, self.is_guarded)
            total = add(total, select(step.when, value, ZERO))
        return self._node(convert(total, wide_type(expr.type)))


def _arguments(expr: Expr) -> tuple[Expr, ...]:
    return repeated_arguments(expr) if type(expr) is Op else ()


def as_program(
    tangent: Sequence[Routine], selection: Selection, sized: Mapping[Symbol, Ref]
) -> tuple[Program, Selection, dict[Symbol, Expr]]:
    """The tangent as a program like a user's, to take the cotangent of; and its dummies' sizes.

    Second derivatives commute, so that is the tangent of the cotangent: the adjoint of XTTL is the
    gradient, and the adjoint of X is the gradient's tangent.
    """
    plain = cache(_as_value)
    routines = [_with_symbols(routine, plain) for routine in tangent]
    derivatives = dict(
        zip(selection.named, tangent[0].dummies[-len(selection.named) :], strict=True)
    )
    of_named = {variable: plain(derivative) for variable, derivative in derivatives.items()}
    wrt, of = ((*map(of_named.__getitem__, s), *s) for s in (selection.wrt, selection.of))
    both = Selection(routines[0].name, wrt, of, (*of_named.values(), *selection.named))
    ours = {r.name: replace(r, body=transform(r.body, _by_element), rule=None) for r in routines}
    ours |= {r.name: stub(ours[r.name], message) for r in routines if (message := message_of(r))}

    lasts = {array: ranges(section)[-1].upper for array, section in sized.items() if array.shape}
    sizes = {s: last for s, last in lasts.items() if last and last != s.shape[-1].upper}
    return ours, both, sizes


def _as_value(symbol: Symbol) -> Symbol:
    origin = symbol.origin
    return (
        replace(symbol, origin=TangentValue(origin.primal))
        if type(origin) is Derivative
        else symbol
    )


def _with_symbols(routine: Routine, change: Callable[[Symbol], Symbol]) -> Routine:
    def changed(expr: Expr) -> Expr:
        return replace(expr, symbol=change(expr.symbol)) if type(expr) is Ref else expr

    return replace(
        routine,
        dummies=tuple(map(change, routine.dummies)),
        body=transform(routine.body, lambda statement: [rewrite(statement, changed)]),
        commons=tuple(replace(c, members=tuple(map(change, c.members))) for c in routine.commons),
        equivalences=tuple(
            tuple(replace(ref, symbol=change(ref.symbol)) for ref in group)
            for group in routine.equivalences
        ),
    )


def _by_element(statement: Statement) -> Body:
    """Sections are copied and cleared only between equal bounds."""
    if type(statement) is not Assign or is_element(statement.target):
        return (statement,)

    def assigned(target: Ref) -> Body:
        def element(expr: Expr) -> Expr:
            return (
                Ref(expr.symbol, target.subscripts)
                if type(expr) is Ref
                else map_operands(expr, element)
            )

        return (map_operands(statement, element),)

    return loop_nest(statement.target, assigned, statement.position)
