"""Compute once what would be computed again: value numbering over the structured body."""

import operator
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import count

from odyssey.analysis.accesses import accesses
from odyssey.analysis.locals import Locals
from odyssey.analysis.storage import Location
from odyssey.ir import (
    Assign,
    Body,
    Const,
    Do,
    Expr,
    If,
    Loop,
    Op,
    Push,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
    build,
)
from odyssey.ir.arrays import assigns_element, is_scalar
from odyssey.ir.traverse import bodies, map_bodies, map_operands, operands
from odyssey.rules.products import repeated_arguments

# The operands that are evaluated whatever the others are.
_UNGUARDED = {"MERGE": (2,), ".AND.": (), ".OR.": ()}


@dataclass(eq=False)
class _Value:
    """The result of an operation, from where it is first computed."""

    run: int  # the straight-line run of statements that first has it
    is_certain: bool  # that run computes it outside any guard, so naming it there cannot trap
    uses: int = 1
    name: Ref | None = None
    holder: tuple[Ref, int] | None = None  # a variable that was assigned it, and its number then


def share_subexpressions(routine: Routine) -> Routine:
    sharing = _Sharing(routine)
    body = sharing.reordered(routine.body)
    sharing.survey(body)
    return replace(routine, body=sharing.rewritten(body))


class _Sharing:
    def __init__(self, routine: Routine) -> None:
        self.variables = Locals(routine)
        self.is_plain = cache(self._is_plain)
        self.fresh = count(1)
        self.names = count(1)
        self.run = 0
        self.content: dict[Location, int] = defaultdict(self.fresh.__next__)
        self.numbers: dict[object, int] = defaultdict(self.fresh.__next__)
        self.constants: set[int] = set()
        self.numbered: dict[int, int] = {}  # by id, for the statement at hand
        self.available: dict[int, _Value] = {}
        self.scope: list[int] = []  # what the body at hand has made available
        self.plans: dict[Statement, dict[int, _Value | Ref]] = {}  # by the id of an operation

    def _is_plain(self, symbol: Symbol) -> bool:
        """Whether it is a local scalar."""
        is_scalar_variable = not symbol.shape and symbol.role is not Role.CONSTANT
        return is_scalar_variable and self.variables.is_local(symbol)

    def reordered(self, body: Body) -> Body:
        """Put `Y = EXP(X)` before the tangent that needs EXP(X), so that it can read Y."""
        result: list[Statement] = []
        for statement in body:
            is_ahead = bool(result) and self.should_swap(result[-1], statement)
            result.insert(len(result) - is_ahead, map_bodies(statement, self.reordered))
        return tuple(result)

    def should_swap(self, first: Statement, second: Statement) -> bool:
        if not (
            type(first) is Assign
            and type(second) is Assign
            and second.target.symbol.is_user_variable
            and first.target.symbol.is_temporary
            and type(second.value) is Op
            and assigns_element(first)
            and assigns_element(second)
        ):
            return False
        location = self.variables.location
        if location(first.target.symbol) in map(location, accesses(second).uses):
            return False
        if location(second.target.symbol) in map(
            location, (first.target.symbol, *accesses(first).uses)
        ):
            return False
        self.numbered = {}
        wanted, self.numbered = self.number(second.value), {}
        self.number(first.value)
        return wanted in self.numbered.values()

    def number(self, expr: Expr) -> int:
        """The same for expressions that are sure to have the same value."""
        if type(expr) is Op:
            if id(expr) not in self.numbered:
                self.numbered[id(expr)] = self.number_operation(expr)
            return self.numbered[id(expr)]
        if type(expr) is Const:
            found = self.numbers[repr(expr.value), expr.type.kind, expr.type.base]
        elif type(expr) is not Ref or (expr.path and expr.substring):
            return next(self.fresh)
        elif self.is_plain(expr.symbol):
            return self.content[expr.symbol]
        elif expr.symbol.role is Role.CONSTANT:
            found = self.content[expr.symbol]
        else:
            content = self.content[self.variables.location(expr.symbol)]
            return self.numbers[expr.symbol, content, *map(self.number, expr.subscripts)]
        self.constants.add(found)
        return found

    def number_operation(self, op: Op) -> int:
        args = [*map(self.number, op.args)]
        if op.name == "paren":
            return args[0]
        if op.name in ("+", "*"):
            args.sort()
        found = self.numbers[op.name, op.type.kind, op.type.base, *args]
        if self.constants.issuperset(args):
            self.constants.add(found)
        return found

    def survey(self, body: Body) -> None:
        """Count the uses of each value where its first computation is sure to have been made."""
        outer, self.scope = self.scope, []
        self.run = next(self.fresh)
        for statement in body:
            self.numbered = {}
            if assigns_element(statement) or type(statement) in (If, Push):
                plan = self.plans[statement] = {}
                for expr in [statement.value] if type(statement) is Assign else operands(statement):
                    self.use(expr, True, plan)
            if type(statement) is Assign:
                self.assign(statement)
                continue
            if type(statement) in (Do, Loop) or not bodies(statement):
                self.forget([statement])
            for inner in bodies(statement):
                self.survey(inner)
                self.forget(inner)
            if type(statement) is not Push:
                self.run = next(self.fresh)
        for number in self.scope:
            self.available.pop(number, None)
        self.scope = outer

    def forget(self, statements: Iterable[Statement]) -> None:
        for location in self.content.keys() & self.variables.written(statements):
            del self.content[location]

    def use(self, expr: Expr, is_certain: bool, plan: dict[int, _Value | Ref]) -> None:
        if type(expr) is not Op:
            return
        number = self.number(expr)
        if number in self.constants:
            return
        if expr.type.is_differentiable and expr.name not in ("paren", "neg"):
            value = self.available.get(number)
            if value and value.holder and self.number(value.holder[0]) == value.holder[1]:
                plan[id(expr)] = value.holder[0]
                return
            if value and (value.is_certain or value.run == self.run):
                value.uses += not self.is_trivial(expr)
                value.is_certain |= is_certain
                if value.is_certain or id(expr) in plan:
                    plan[id(expr)] = value
                    return
            else:
                value = self.available[number] = _Value(self.run, is_certain)
                self.scope.append(number)
            plan[id(expr)] = value
        unguarded = _UNGUARDED.get(expr.name)
        for place, arg in enumerate(repeated_arguments(expr)):
            self.use(arg, is_certain and (unguarded is None or place in unguarded), plan)

    def is_trivial(self, op: Op) -> bool:
        """Whether a name would be no shorter or cheaper, as for 2*X."""
        varying = [arg for arg in op.args if self.number(arg) not in self.constants]
        return op.name in ("+", "-", "*", "convert") and [*map(is_scalar, varying)] == [True]

    def assign(self, assign: Assign) -> None:
        target = assign.target
        location = self.variables.location(target.symbol)
        number = self.number(assign.value)
        place = [*map(self.number, target.subscripts)]
        self.content.pop(location, None)
        if target.type != assign.value.type or not target.type.is_differentiable:
            return
        if is_scalar(target) and self.variables.is_local(target.symbol):
            if number not in self.constants:
                self.content[location] = number
        elif not assigns_element(assign) or target.symbol.role is Role.VIEW:
            return
        value = self.available.get(number)
        if value and value.run == self.run and value.holder is None:
            self.numbered = {}
            if place == [*map(self.number, target.subscripts)]:
                value.holder = target, self.number(target)

    def rewritten(self, body: Body) -> Body:
        result: list[Statement] = []
        for statement in body:
            statement = self.named(statement, result)
            result.append(map_bodies(statement, self.rewritten))
        return tuple(result)

    def named(self, statement: Statement, before: list[Statement]) -> Statement:
        """With names for its shared values. Those that are new are assigned in `before`."""
        plan = self.plans.get(statement)
        if not plan or all(type(value) is _Value and value.uses == 1 for value in plan.values()):
            return statement

        def change(expr: Expr) -> Expr:
            if type(expr) is not Op:
                return expr
            value = plan.get(id(expr))
            if isinstance(value, Ref):
                return value
            if value and value.name:
                return value.name
            args = tuple(map(change, expr.args))
            if not all(map(operator.is_, args, expr.args)):
                if expr.name == "paren" and type(args[0]) is Ref:
                    return args[0]
                expr = Op(expr.name, args, expr.type)
            if not (value and value.uses > 1 and value.is_certain):
                return expr
            value.name = build.temporary(f"T{next(self.names)}", expr.type)
            before.append(Assign(value.name, expr, statement.position))
            return value.name

        return map_operands(statement, change)
