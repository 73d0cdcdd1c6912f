"""Many directions at once: a rewrite of finished tangent or cotangent code.

Derivatives never affect values. So in a run of assignments the values and partial derivatives are
computed first, once, and all the derivatives follow in one loop over the directions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from odyssey.analysis.storage import Storage
from odyssey.derive.modes.rows import Rows, with_rows
from odyssey.ir import (
    INTEGER,
    Assign,
    Base,
    Body,
    Const,
    Do,
    Expr,
    Op,
    OwnName,
    Purpose,
    Ref,
    Routine,
    Simd,
    Statement,
    Symbol,
    Type,
)
from odyssey.ir.arrays import assigns_element
from odyssey.ir.build import ONE, ZERO, convert, temporary
from odyssey.ir.names import FILE_STORES
from odyssey.ir.traverse import bodies, map_bodies, map_operands, symbols, transform, walk
from odyssey.rules.partials import reciprocal


def vector(routines: Sequence[Routine]) -> list[Routine]:
    def lower(routine: Routine, rows: Rows) -> Body:
        return _Directions(routine, rows).body(routine.body)

    return with_rows([*map(_with_fresh_slots, routines)], temporary("NDIR", INTEGER), lower)


def _with_fresh_slots(routine: Routine) -> Routine:
    """The adjoints of data in files start from zero, which borrowed memory does not."""
    blocks = {common.name: common.members for common in routine.commons}
    if not (adjoints := blocks.get(OwnName(FILE_STORES, Purpose.SHADOW, "CCL"))):
        return routine
    adjoint_of = dict(zip(blocks[FILE_STORES], adjoints, strict=True))

    def change(statement: Statement) -> Iterator[Statement]:
        yield statement
        if type(statement) is Assign and (adjoint := adjoint_of.get(statement.target.symbol)):
            yield Assign(Ref(adjoint, statement.target.subscripts), ZERO, statement.position)

    return replace(routine, body=transform(routine.body, change))


def _runs(body: Body) -> Iterator[list[Assign]]:
    for is_run, group in groupby(body, assigns_element):
        statements = list(group)
        if is_run:
            yield [statement for statement in statements if type(statement) is Assign]
        for inner in (inner for statement in statements for inner in bodies(statement)):
            yield from _runs(inner)


class _Directions:
    def __init__(self, routine: Routine, rows: Rows) -> None:
        self.rows, self.direction = rows, temporary("IDIR", INTEGER)
        self.location = Storage([routine]).location
        self.linear: set[Symbol] = set()  # derivatives, and the temporaries made of them
        self.carried = {*rows.wide, *rows.places}  # those that outlast a loop over directions
        for run in _runs(routine.body):
            assigned: set[Symbol] = set()
            for assign in run:
                self.linear.update(s for s in symbols(assign) if s.is_derivative)
                read = set(symbols(assign.value))
                self.carried |= read - assigned
                assigned.add(assign.target.symbol)
                if not self.linear.isdisjoint(read):
                    self.linear.add(assign.target.symbol)

    def body(self, body: Body) -> Body:
        done: list[Body] = []
        for is_run, group in groupby(body, assigns_element):
            if is_run:
                done.append(self._run([s for s in group if type(s) is Assign]))
                continue
            for statement in group:
                is_marked = type(statement) is Do and statement.simd
                if is_marked and any(
                    s in self.linear for t in walk([statement]) for s in symbols(t)
                ):
                    assert type(statement) is Do
                    statement = replace(statement, simd=None)
                done.append((map_bodies(statement, self.body),))
        return tuple(statement for piece in done for statement in piece)

    def _without_division(self, expr: Expr) -> Expr:
        """One reciprocal serves all directions."""
        match expr:
            case Op("/", (above, below), Type(Base.REAL)) if type(below) is not Const:
                return Op("*", (above, reciprocal(convert(below, expr.type))), expr.type)
        return expr

    def _run(self, run: list[Assign]) -> Body:
        last_write = {self.location(assign.target.symbol): k for k, assign in enumerate(run)}
        once: list[Assign] = []
        each: list[Assign] = []

        def in_loop(expr: Expr) -> Expr:
            used = set(symbols(expr))
            if not self.linear.isdisjoint(used):
                expr = map_operands(self._without_division(expr), in_loop)
                is_wide = type(expr) is Ref and (expr.subscripts or expr.symbol in self.carried)
                return self.rows.at(expr, self.direction) if is_wide and type(expr) is Ref else expr
            is_partial = used and type(expr) is Op and expr.type.base is not Base.INTEGER
            if is_partial or any(last_write.get(self.location(s), 0) > index for s in used):
                name = temporary("SLOPE" if expr.type.is_differentiable else "AT", expr.type)
                once.append(Assign(name, expr, assign.position))
                return name
            return expr

        for index, assign in enumerate(run):  # noqa: B007
            if assign.target.symbol in self.linear:
                each.append(map_operands(assign, in_loop))
            else:
                once.append(assign)
        if not each:
            return tuple(once)
        assert self.rows.all.upper is not None
        private = dict.fromkeys(a.target.symbol for a in each if not a.target.subscripts)
        at, simd = each[0].position.uncommented, Simd(private=tuple(private))
        return (*once, Do(self.direction, ONE, self.rows.all.upper, ONE, (*each,), at, simd=simd))
