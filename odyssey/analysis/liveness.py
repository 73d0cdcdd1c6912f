"""Which variables may still be read."""

import operator

from odyssey.analysis import dataflow
from odyssey.analysis.locals import Locals, reads
from odyssey.ir import Assign, Block, Body, Do, Exit, If, Loop, Pop, Routine, Statement, Symbol
from odyssey.ir.arrays import is_scalar
from odyssey.ir.build import bare
from odyssey.ir.traverse import bodies


class Liveness:
    """Which local variables a needed statement may still read. Others are always live."""

    def __init__(self, routine: Routine) -> None:
        self.variables = Locals(routine)
        self._after: dict[Statement, int] = {}
        self._needed: set[Statement] = set()
        self._counters: dict[Statement, int] = {}  # of the loops around it
        self._note_counters(routine.body, 0)
        dataflow.backward(routine.body, 0, self._step, operator.or_, 0)

    def is_live(self, symbol: Symbol, after: Statement) -> bool:
        """After a simple statement; for a `Do`, after it or, but for its counter, in its body."""
        return not self.variables.is_local(symbol) or bool(
            self._after[after] & self.variables.bit[symbol]
        )

    def is_needed(self, statement: Statement) -> bool:
        if type(statement) is Block:
            return any(map(self.is_needed, statement.body))
        return statement in self._needed or type(statement) in (Exit, Loop)

    def _note_counters(self, body: Body, counters: int) -> None:
        for statement in body:
            self._counters[statement] = counters
            own = self.variables.bit[statement.counter.symbol] if type(statement) is Do else 0
            for inner in bodies(statement):
                self._note_counters(inner, counters | own)

    def _step(self, statement: Statement, live: int) -> int:
        self._after[statement] = live
        match statement:
            case Assign(target, value):
                needed = self.is_live(target.symbol, statement) and bare(value) != target
                assigned = [target]
            case Do(counter, body=body):
                needed = self.is_live(counter.symbol, statement) or any(map(self.is_needed, body))
                assigned = [counter]
            case If(_, then, otherwise):
                needed, assigned = any(map(self.is_needed, then + otherwise)), []
            case _:
                needed, assigned = True, [*statement.targets] if type(statement) is Pop else []
        if not needed:
            return live
        self._needed.add(statement)
        for target in assigned:
            if is_scalar(target):
                live &= ~self.variables.bit[target.symbol]
        return live | (self.variables.bits(reads(statement)) & ~self._counters[statement])
