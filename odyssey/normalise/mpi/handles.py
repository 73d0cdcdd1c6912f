"""The values that an integer given to MPI may have, whatever the order of the statements."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product

from odyssey.analysis.accesses import accesses
from odyssey.ir import Assign, Call, Do, Expr, GlobalName, Op, Program, Ref, Routine, Symbol
from odyssey.ir.build import bare, number
from odyssey.ir.constants import integer_value
from odyssey.ir.names import root_of
from odyssey.ir.storage_layout import layout
from odyssey.ir.traverse import bindings, calls_in, symbols, walk
from odyssey.rules.mpi.constants import name_of
from odyssey.rules.mpi.signatures import ROUTINES, Family
from odyssey.rules.mpi.stubs import message_of

# A number, a constant of MPI's, the routine that made a handle, or None for any value at all.
Values = frozenset[int | str | None]
ANY: Values = frozenset([None])
_MOST = 64


def may_be_equal(first: Values, second: Values) -> bool:
    return None in first or None in second or not first.isdisjoint(second)


class Handles:
    def __init__(self, program: Program, head: GlobalName) -> None:
        self._program = program
        self._assigned: dict[Symbol, list[Expr | Values]] = defaultdict(list)
        self._passed_as: dict[Symbol, list[Symbol]] = defaultdict(list)
        self._actuals: dict[Symbol, list[Expr]] = defaultdict(list)
        self._unknown = set(program[head].formals)
        self._known: dict[tuple[Symbol, bool], Values] = {}
        for routine in program.values():
            if not message_of(routine):
                self._note(routine)

    def _note(self, routine: Routine) -> None:
        self._unknown.update(layout(routine), routine.saved)
        for statement in walk(routine.body):
            for call in calls_in(statement):
                self._note_call(call)
            if type(statement) is Assign:
                self._assigned[statement.target.symbol].append(statement.value)
            elif type(statement) is Do:
                self._assigned[statement.counter.symbol].append(_counted(statement))
            elif type(statement) is not Call:
                self._unknown.update(ref.symbol for ref in accesses(statement).writes)

    def _note_call(self, call: Call) -> None:
        callee, name = self._program.get(call.callee_name), root_of(call.callee_name)
        if callee and not message_of(callee):
            for formal, actual in bindings(call, callee).items():
                self._actuals[formal].append(actual)
                if type(actual) is Ref:
                    self._passed_as[actual.symbol].append(formal)
        elif signature := ROUTINES.get(name):
            for argument, actual in zip(signature.arguments, call.actuals, strict=False):
                # What is committed or freed is no other handle for that.
                is_new = argument.is_written and argument.name != "handle"
                is_made = signature.family is Family.CREATE or argument.name == "newtype"
                if type(actual) is Ref and is_new:
                    self._assigned[actual.symbol].append(frozenset([name]) if is_made else ANY)
        elif name == "MPI_OP_CREATE" and len(call.args) > 2:
            self._assigned[symbols(call.args[2])[0]].append(frozenset([name]))
        else:
            self._unknown.update(a.symbol for a in call.actuals if type(a) is Ref)

    def of(self, expr: Expr) -> Values:
        expr = bare(expr)
        if name := name_of(expr):
            return frozenset([name])
        if (value := integer_value(expr)) is not None:
            return frozenset([value])
        if type(expr) is Ref:
            symbol = expr.symbol
            return self.of(symbol.value) if symbol.value else self._of(symbol, True) or ANY
        return self._computed(expr) if type(expr) is Op else ANY

    def _computed(self, op: Op) -> Values:
        operands = [self.of(arg) for arg in op.args]
        numbers = [[number(v) for v in values if type(v) is int] for values in operands]
        if [*map(len, numbers)] != [*map(len, operands)] or len(op.args) > 2:
            return ANY
        return _joined(
            [frozenset(integer_value(Op(op.name, a, op.type)) for a in product(*numbers))]
        )

    def _of(self, variable: Symbol, with_entry: bool) -> Values:
        """What it is assigned, in callees too; and perhaps what its routine's callers pass."""
        if variable in self._unknown:
            return ANY
        if (key := (variable, with_entry)) not in self._known:
            self._known[key] = ANY  # for one that is computed from itself
            given = [*self._assigned[variable], *(self._actuals[variable] if with_entry else ())]
            self._known[key] = _joined(
                [
                    *(each if isinstance(each, frozenset) else self.of(each) for each in given),
                    *(self._of(formal, False) for formal in self._passed_as[variable]),
                ]
            )
        return self._known[key]


def _joined(parts: Iterable[Values]) -> Values:
    values = Values().union(*parts)
    return values if len(values) <= _MOST else ANY


def _counted(loop: Do) -> Values:
    """With the value that is left in the counter."""
    start, stop, step = map(integer_value, (loop.start, loop.stop, loop.step))
    if start is None or stop is None or not step or abs(stop - start) > _MOST:
        return ANY
    return frozenset([start, *range(start, stop + 2 * step, step)])
