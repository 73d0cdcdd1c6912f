"""What activity needs to know of statements, whatever their context."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from odyssey.activity.solver import Bits
from odyssey.analysis.accesses import accesses
from odyssey.analysis.bitsets import Numbering
from odyssey.analysis.differentiable import differentiable_operands, overwritten
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Location, is_global
from odyssey.ir import Assign, Call, Expr, Io, Ref, Role, Routine, Statement, Symbol
from odyssey.ir.arrays import is_scalar
from odyssey.ir.threads import WAITS
from odyssey.ir.traverse import bindings, underived
from odyssey.rules.mpi.stubs import wire_of


class Assignment(NamedTuple):
    """What a statement does itself."""

    mentioned: tuple[Location, ...]
    operands: tuple[Location, ...]  # through which a derivative can reach what it assigns
    assigned: tuple[Location, ...]
    replaced: tuple[Location, ...]  # of those, the ones that keep nothing of their old value


class _Argument(NamedTuple):
    formal: Symbol
    actual: Expr
    operands: tuple[Location, ...]


class StatementFacts:
    def __init__(
        self,
        analyses: Analyses,
        covered: Mapping[Statement, list[Location]],
        outside: Iterable[Location] = (),
    ) -> None:
        """What lies `outside` the program is shared by all routines, as COMMON is."""
        self.effects, self.storage = analyses.effects, analyses.storage
        self.location = self.storage.location
        self.numbering = Numbering[Location]([*filter(is_global, self.storage.cells), *outside])
        self.bits, self.among = self.numbering.bits, self.numbering.among
        self.common = (1 << len(self.numbering)) - 1
        self.wires = {
            k: self.bits([c])
            for c in self.storage.cells
            if (k := wire_of(c.place.area)) is not None
        }
        self.assignment, self.arguments = cache(self._assignment), cache(self._arguments)
        self.summary, self.spare = cache(self._summary), cache(self._spare)
        self.underived = set[Statement]().union(
            *(underived(r.body) for r in analyses.program.values())
        )
        self.covered = {s: self.bits(places) for s, places in covered.items()}

    def callee(self, statement: Statement) -> Routine | None:
        return self.effects.callee(statement) if type(statement) is Call else None

    def outputs(self, call: Call) -> Iterable[Location]:
        """What a routine without source makes varied, if it is given anything that is."""
        reals = (a for a in call.actuals if type(a) is Ref and a.type.is_differentiable)
        return [self.location(actual.symbol) for actual in reals]

    def changed_by(self, call: Call) -> Iterable[Location]:
        return self.effects.of(call).writes

    def _operands(self, expr: Expr) -> tuple[Location, ...]:
        return tuple([self.location(ref.symbol) for ref in differentiable_operands(expr)])

    def _assignment(self, statement: Statement) -> Assignment:
        mentioned = {self.location(ref.symbol): None for ref in accesses(statement).references}
        is_real = type(statement) is Assign and statement.target.type.is_differentiable
        operands = self._operands(statement.value) if type(statement) is Assign and is_real else ()
        targets = overwritten(statement)
        if (
            type(statement) is Call
            and statement.callee.role is not Role.INTRINSIC
            and not statement.is_passive
        ):
            operands = tuple(place for arg in statement.args for place in self._operands(arg))
        if type(statement) is Call and (callee := self.callee(statement)):
            writes, bound = self.effects.summaries[callee.name].writes, bindings(statement, callee)
            targets = [
                a for f, a in bound.items() if f in writes and type(a) is Ref and f.type == a.type
            ]
        assigned = [self.location(ref.symbol) for ref in targets]
        whole = (ref.symbol for ref in targets if is_scalar(ref) and self.storage.fills(ref.symbol))
        replaced = () if type(statement) is Io else map(self.location, whole)  # a READ can fail
        return Assignment((*mentioned,), operands, (*assigned,), (*replaced,))

    def _arguments(self, call: Call, callee: Routine) -> list[_Argument]:
        return [_Argument(f, a, self._operands(a)) for f, a in bindings(call, callee).items()]

    def _summary(self, routine: Routine) -> tuple[Bits, Bits]:
        """What it touches and what it writes, of its formals and COMMON."""
        summary = self.effects.summaries[routine.name]
        return self.bits(summary.touches), self.bits(summary.writes)

    def _spare(self, call: Call, callee: Routine) -> tuple[Bits, Bits]:
        """The scalar and the array formals for which the call could pass a derivative."""
        found = [0, 0]
        for formal, actual, _ in self.arguments(call, callee):
            is_variable = type(actual) is Ref and actual.symbol.role is Role.VARIABLE
            is_real = formal.type.is_differentiable and formal.type == actual.type
            if is_real and formal.role is Role.VARIABLE and (is_variable or not formal.shape):
                found[bool(formal.shape)] |= self.numbering.bit(formal)
        return found[0], found[1]

    def across_threads(self, routine: Routine, state: Bits, flow: Callable[[Bits], Bits]) -> Bits:
        """The flow through a body. Through exclusive sections, one thread's reaches another's."""
        result = flow(state)
        if routine.threads.team and self.effects.of_routine(routine).syncs - WAITS:
            while more := result & self.summary(routine)[1] & ~state:
                result = flow(state := state | more)
        return result

    def in_caller(self, arguments: Iterable[_Argument], inside: Bits) -> Bits:
        passed = (a for a in arguments if inside & self.numbering.bit(a.formal))
        return inside & self.common | self.bits(place for a in passed for place in a.operands)

    def in_callee(self, arguments: Iterable[_Argument], outside: Bits) -> Bits:
        return self.bits(a.formal for a in arguments if self.among(outside, a.operands))
