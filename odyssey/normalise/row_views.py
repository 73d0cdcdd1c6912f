"""A vector with a stride, as a row of a matrix: X(1+K*INC) becomes X(1,1+K) of X(INC,*).

Subscripts are then sums of counters, which the analyses understand. The integers that carry the
stride are told apart by their form. A *span* is a multiple of the stride, and a *place* is 1 plus a
span. If nothing else depends on either, both can be counted in columns.
"""

from collections import defaultdict
from dataclasses import replace

from odyssey.analysis.accesses import mentioned
from odyssey.analysis.locals import Locals
from odyssey.ir import (
    Assign,
    Body,
    Call,
    Const,
    Do,
    Expr,
    If,
    Op,
    Range,
    Ref,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.arrays import is_scalar
from odyssey.ir.build import ONE, bare
from odyssey.ir.constants import constant_value, integer_value
from odyssey.ir.edit import redeclared
from odyssey.ir.traverse import (
    map_bodies,
    map_operands,
    references,
    rewrite,
    transform,
    walk,
)
from odyssey.normalise.folding import folded

_SIGNS = {".GT.": True, ".NE.": True, ".GE.": True, ".LT.": False, ".LE.": False, ".EQ.": False}


class _NoRowError(Exception):
    pass


def as_row(routine: Routine, vector: Symbol, stride: Symbol) -> Routine | None:
    """For a stride that is positive and never assigned. None if the routine is not of that form."""
    if len(vector.shape) != 1 or integer_value(vector.shape[0].lower) != 1:
        return None
    routine = replace(routine, body=transform(routine.body, lambda s: _with_sign(s, stride)))
    try:
        body = (row := _Row(routine, vector, stride)).body(routine.body)
    except _NoRowError:
        return None
    bounds = mentioned(bounds for dummy in routine.dummies for bounds in dummy.shape[:-1])
    if not row.is_strided and stride in bounds:  # it is only the leading size of another dummy
        return None
    matrix = replace(vector, shape=(Range(ONE, Ref(stride)), Range(ONE, None)))
    return redeclared(replace(routine, body=body), {vector: matrix})


def _with_sign(statement: Statement, stride: Symbol) -> Body:
    """Without the branches for a stride that is not positive."""

    def decided(expr: Expr) -> Expr:
        match expr:
            case Op(name, (Ref(symbol), other)) if name in _SIGNS and symbol is stride:
                return Const(_SIGNS[name], expr.type) if integer_value(other) == 0 else expr
        return expr

    if type(statement) is not If:
        return (statement,)
    condition = decided(rewrite(statement.condition, decided))
    holds = constant_value(condition := folded(condition, {}))
    if holds is None:
        return (replace(statement, condition=condition),)
    return statement.then if holds else statement.otherwise


class _Row:
    def __init__(self, routine: Routine, vector: Symbol, stride: Symbol) -> None:
        self.vector, self.stride, self.variables = vector, Ref(stride), Locals(routine)
        self.values: dict[Symbol, list[Expr]] = defaultdict(list)  # all that each is assigned
        self.spans, self.places, self.is_strided = set[Symbol](), set[Symbol](), False
        statements = [*self._with_any_stride(routine.body)]
        for statement in statements:
            match statement:
                case Assign(Ref(symbol), value) | Do(Ref(symbol), value):
                    self.values[symbol].append(value)
        self.spans = {s for s, values in self.values.items() if all(map(self._is_span, values))}
        for statement in statements:
            rewrite(map_bodies(statement, lambda _: ()), self._note_place)
        if not all(map(self.variables.is_local, self.spans | self.places)):
            raise _NoRowError

    def _is_unit_test(self, condition: Expr) -> bool:
        """Whether it holds only for a stride of 1, for which the two ways of counting agree."""
        match bare(condition):
            case Op(".AND.", parts):
                return any(map(self._is_unit_test, parts))
            case Op(".EQ.", (left, right)):
                return left == self.stride and integer_value(right) == 1
        return False

    def _with_any_stride(self, body: Body) -> list[Statement]:
        def cut(s: Statement) -> Body:
            return (
                replace(s, then=()) if type(s) is If and self._is_unit_test(s.condition) else s,
            )

        return [*walk(transform(body, cut))]

    def _is_span(self, expr: Expr) -> bool:
        match bare(expr):
            case Op("*", (left, right)):
                return self._is_span(left) != self._is_span(right)
            case Op("+" | "-" | "neg", args):
                return all(map(self._is_span, args))
            case Ref(symbol) as ref:
                return ref == self.stride or (is_scalar(ref) and symbol in self.spans)
        return False

    def _note_place(self, expr: Expr) -> Expr:
        if type(expr) is Ref and expr.symbol is self.vector and expr.subscripts:
            self._place(expr.subscripts[0])
        return expr

    def _place(self, expr: Expr) -> Expr:
        """In columns. The variables that it rests on are noted as places."""
        match bare(expr):
            case Op("+" | "-", (left, right)) as op if self._is_span(right):
                return replace(op, args=(self._place(left), self._span(right)))
            case Op("+", (left, right)) as op if self._is_span(left):
                return replace(op, args=(self._span(left), self._place(right)))
            case Ref(symbol) as ref if is_scalar(ref) and symbol in self.values:
                if symbol not in self.places:
                    self.places.add(symbol)
                    for value in self.values[symbol]:
                        self._place(value)
                return ref
        if integer_value(expr) != 1:
            raise _NoRowError
        return expr

    def _span(self, expr: Expr) -> Expr:
        """In columns."""
        if not self._is_span(expr):
            raise _NoRowError
        self.is_strided = True
        if type(expr) is Ref:
            return Const(1, expr.type) if expr == self.stride else expr
        return map_operands(expr, lambda e: self._span(e) if self._is_span(e) else self._other(e))

    def _other(self, expr: Expr) -> Expr:
        """One that keeps its value."""
        if type(expr) is Ref and expr.symbol is self.vector and expr.subscripts:
            return replace(expr, subscripts=(ONE, self._place(expr.subscripts[0])))
        if type(expr) is Ref and (expr.symbol in self.places or expr.symbol in self.spans):
            raise _NoRowError
        return map_operands(expr, self._other)

    def body(self, body: Body) -> Body:
        return tuple(map(self._statement, body))

    def _statement(self, statement: Statement) -> Statement:
        match statement:
            case If(condition, then, otherwise, at) if self._is_unit_test(condition):
                then = transform(then, lambda s: [rewrite(s, self._in_first_row)])
                return If(self._other(condition), then, self.body(otherwise), at)
            case Assign(Ref(symbol), value) if symbol in self.places:
                return replace(statement, value=self._place(value))
            case Assign(Ref(symbol), value) if symbol in self.spans:
                return replace(statement, value=self._span(value))
            case Do(Ref(symbol), start, stop, step) if (
                symbol in self.places and step == self.stride
            ):
                stop = self._span(stop) if self._is_span(stop) else self._place(stop)
                head = replace(
                    statement, start=self._place(start), stop=stop, step=self._span(step)
                )
                return map_bodies(head, self.body)
        if type(statement) is not Call and Ref(self.vector) in references(statement):
            raise _NoRowError
        return map_bodies(map_operands(statement, self._other), self.body)

    def _in_first_row(self, expr: Expr) -> Expr:
        if type(expr) is Ref and expr.symbol is self.vector and expr.subscripts:
            return replace(expr, subscripts=(ONE, *expr.subscripts))
        return expr
