"""Take the branches on real data out of an inner loop's derivatives, so that it vectorises.

IF (A .GT. 0) THEN                      ON = MERGE(1, 0, A .GT. 0)
   BCCL = BCCL + SEED/A         to      A2 = masked(A, ON)
                                        SEED2 = masked(SEED, ON)
                                        BCCL = BCCL + masked(SEED2/(A2 - (ON - 1)), ON)

A mask clears all bits, of an infinity or a NaN too. So what is not chosen is worked out from zeros,
with divisors of 1, and cannot trap. No element is touched that the loop might have left alone.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from odyssey.analysis.accesses import accesses, mentioned
from odyssey.analysis.dependence import increment
from odyssey.analysis.locals import Locals
from odyssey.analysis.storage import Location
from odyssey.ir import (
    INTEGER,
    Assign,
    Base,
    Body,
    Const,
    Do,
    Expr,
    If,
    Op,
    Ref,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.arrays import assigns_element
from odyssey.ir.build import ONE, ZERO, add, convert, is_number, number, select, sub, temporary
from odyssey.ir.constants import constant_value
from odyssey.ir.operations import CONNECTIVES, INQUIRIES, RELATIONS, SIMPLE
from odyssey.ir.traverse import map_operands, operands, subexpressions, symbols, transform, walk
from odyssey.optimise.zeros import propagate_zeros

_HARMLESS = SIMPLE | CONNECTIVES | {".NOT."}
_DIVISION = 5  # operations
_MOST_OPERATIONS = 80  # that an iteration may do in vain


class _MustBranchError(Exception):
    """The loop in hand keeps its branches."""


def use_masks(routine: Routine) -> Routine:
    if not any(map(_has_choice, walk(routine.body))):
        return routine
    mentions = Counter(symbol for s in walk(routine.body) for symbol in symbols(s))
    variables = Locals(routine)

    def visit(loop: Statement) -> Body:
        if type(loop) is not Do or not _has_choice(loop):
            return (loop,)
        try:
            return (replace(loop, body=_Masking(loop, mentions, variables).body(loop.body)),)
        except _MustBranchError:
            return (loop,)

    body = transform(routine.body, visit)
    return routine if body == routine.body else propagate_zeros(replace(routine, body=body))


def _has_choice(loop: Statement) -> bool:
    """Whether it is a loop of assignments with an IF or a MERGE that a mask could replace."""
    if type(loop) is not Do or not all(type(s) is If or assigns_element(s) for s in loop.body):
        return False
    return any(type(s) is If or any(map(_is_choice, subexpressions(s))) for s in loop.body)


def _is_choice(expr: Expr) -> bool:
    """One between constants is left to `switches.py`."""
    is_merge = type(expr) is Op and expr.name == "MERGE" and expr.type.base is Base.REAL
    return is_merge and type(operands(expr)[0]) is not Const


def _is_on_reals(test: Expr) -> bool:
    """Tests on integers are predictable, and may be what keeps a subscript in bounds."""
    relations = [e for e in subexpressions(test) if type(e) is Op and e.name in RELATIONS]
    return bool(relations) and all(e.args[0].type.base is Base.REAL for e in relations)


def _masked(value: Expr, switch: Expr) -> Expr:
    if value.type.base is not Base.REAL or value.type.kind not in (4, 8):
        raise _MustBranchError  # no integer is sure to have as many bits
    return value if is_number(value, 0) else Op("masked", (value, switch), value.type)


def _certain(body: Body) -> tuple[set[Ref], set[Ref]]:
    """The variables and elements that it is sure to touch, and those that it is sure to assign."""
    touched, assigned = set[Ref](), set[Ref]()
    for statement in body:
        touched.update(_evaluated(operands(statement)))
        if type(statement) is Assign:
            assigned.add(statement.target)
        elif type(statement) is If:
            one, other = _certain(statement.then), _certain(statement.otherwise)
            touched |= one[0] & other[0]
            assigned |= one[1] & other[1]
    return touched, assigned


def _evaluated(exprs: Iterable[Expr]) -> Iterator[Ref]:
    for expr in exprs:
        if type(expr) is Ref:
            yield expr
        elif type(expr) is Op and expr.name not in INQUIRIES | CONNECTIVES:
            yield from _evaluated(expr.args[2:] if expr.name == "MERGE" else expr.args)


def _set_first(body: Body) -> list[Symbol]:
    """The scalars that it assigns before it reads them."""
    found, read = list[Symbol](), set[Symbol]()
    for statement in body:
        read.update(accesses(statement).uses)
        found += (symbol for symbol in accesses(statement).kills if symbol not in read)
    return found


def _moves_subscripts(body: Body, variables: Locals) -> bool:
    """Whether a subscript changes after it is used, so that one spelling means two elements."""
    indices = set[Location]()
    for found in map(accesses, walk(body)):
        subscripts = (subscript for ref in found.references for subscript in ref.subscripts)
        indices.update(map(variables.location, mentioned(subscripts)))
        if any(variables.location(ref.symbol) in indices for ref in found.writes):
            return True
    return False


class _Masking:
    def __init__(self, loop: Do, mentions: Counter[Symbol], variables: Locals) -> None:
        self.mentions, self.variables, self.at = mentions, variables, loop.position.uncommented
        self.touched, self.assigned = _certain(loop.body)
        self.operations = 0
        self.done: list[Statement] = []
        self.inputs: dict[Ref, Ref] = {}  # of the branch in hand: what holds each, masked

    def body(self, body: Body) -> Body:
        if _moves_subscripts(body, self.variables):
            raise _MustBranchError
        for statement in body:
            if type(statement) is If:
                self._both_branches(statement)
            else:
                self.done.append(map_operands(statement, self._without_choices))
        return tuple(self.done)

    def _switch(self, test: Expr) -> Ref:
        if not _is_on_reals(test):
            raise _MustBranchError
        switch = temporary("ON", INTEGER)
        self.done.append(Assign(switch, select(test, ONE, ZERO), self.at))
        return switch

    def _without_choices(self, expr: Expr) -> Expr:
        if type(expr) is not Op or expr.name in CONNECTIVES:
            return expr
        if not _is_choice(expr):
            return expr if expr.name == "MERGE" else map_operands(expr, self._without_choices)
        chosen, otherwise, test = expr.args
        if not is_number(otherwise, 0):
            raise _MustBranchError
        switch, self.inputs = self._switch(test), {}
        if type(chosen) is Ref and (not chosen.subscripts or chosen in self.touched):
            return _masked(chosen, switch)
        return _masked(self._harmless(chosen, switch), switch)

    def _both_branches(self, branching: If) -> None:
        on = self._switch(branching.condition)
        for symbol in _set_first(branching.then):  # it may have no value yet to be masked
            if self._is_ours_alone(symbol) and symbol in _set_first(branching.otherwise):
                self.done.append(Assign(Ref(symbol), number(0, symbol.type), self.at))
        self._branch(branching.then, on, sub(ONE, on))
        self._branch(branching.otherwise, sub(ONE, on), on)

    def _is_ours_alone(self, symbol: Symbol) -> bool:
        """No other thread sees such a scalar, so it may be assigned what it holds already."""
        is_real_scalar = symbol.type.base is Base.REAL and not symbol.shape
        return is_real_scalar and symbol.is_temporary and self.variables.is_local(symbol)

    def _branch(self, body: Body, on: Expr, off: Expr) -> None:
        inside = Counter(symbol for statement in body for symbol in symbols(statement))
        unseen = [symbol for symbol in _set_first(body) if inside[symbol] == self.mentions[symbol]]
        self.inputs = {}
        for assign in body:
            if not (type(assign) is Assign and assigns_element(assign)):
                raise _MustBranchError
            target, is_ours = assign.target, self._is_ours_alone(assign.target.symbol)
            if is_ours and target.symbol in unseen:
                self.done.append(replace(assign, value=self._harmless(assign.value, on)))
                self.inputs[target] = target
                continue
            if not (target.symbol.is_derivative and (is_ours or target in self.assigned)):
                raise _MustBranchError
            if added := increment(assign):
                value = add(target, _masked(self._harmless(added, on), on))
            else:
                value = convert(self._harmless(assign.value, on), target.type)
                value = add(_masked(value, on), _masked(target, off))
            self.done.append(replace(assign, value=value))
            self._forget(target)

    def _forget(self, changed: Ref) -> None:
        place, location = self.variables.location(changed.symbol), self.variables.location
        self.inputs = {
            r: held for r, held in self.inputs.items() if location(r.symbol) is not place
        }

    def _input(self, ref: Ref, switch: Expr) -> Ref:
        if ref.subscripts and ref not in self.touched:
            raise _MustBranchError
        if not ref.type.is_differentiable or ref.symbol.value:
            return ref
        if ref not in self.inputs:
            self.inputs[ref] = temporary(ref.symbol.name, ref.type)
            self.done.append(Assign(self.inputs[ref], _masked(ref, switch), self.at))
        return self.inputs[ref]

    def _harmless(self, expr: Expr, switch: Expr) -> Expr:
        """The same where the switch is on, and safe to evaluate where it is off."""
        if type(expr) is Ref:
            return self._input(expr, switch)
        if type(expr) is not Op or expr.name in INQUIRIES:
            return expr
        is_division = expr.name == "/" and expr.type.base is Base.REAL
        is_square = expr.name == "**" and is_number(expr.args[1], 2)
        is_known = is_division or is_square or expr.name in _HARMLESS
        self.operations += _DIVISION if is_division else 1
        if not is_known or _is_choice(expr) or self.operations > _MOST_OPERATIONS:
            raise _MustBranchError
        new = map_operands(expr, lambda operand: self._harmless(operand, switch))
        if not is_division or constant_value(new.args[1], roughly=True):
            return new
        given, divisor = expr.args[1], convert(new.args[1], new.type)
        if type(divisor) is not Ref or divisor == given:  # else it is an input, masked already
            divisor = _masked(divisor, switch)
        # Subtracting keeps the sign of a zero.
        return Op("/", (new.args[0], sub(divisor, sub(switch, ONE))), new.type)
