"""The two passes: forwards for what is varied, then backwards for what is useful."""

import operator
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from odyssey.activity.solver import Bits, Solver
from odyssey.activity.statement_facts import StatementFacts
from odyssey.activity.variants import CallingContext
from odyssey.analysis import dataflow
from odyssey.analysis.differentiable import differentiable_operands
from odyssey.analysis.storage import Location
from odyssey.diagnostics import SourceError
from odyssey.ir import Assign, Call, Expr, Io, Ref, Routine, Statement
from odyssey.ir.threads import MIRRORED
from odyssey.ir.traverse import calls_in


class ContextKey(NamedTuple):
    routine: Routine
    varied: Bits  # of its dummies
    is_passive: bool = False  # nothing is varied for its statements, nor for those of its callees


@dataclass
class _Record:
    """What the forward pass found in one context, for the statements that control gets to."""

    varied: dict[Statement, list[Location]] = field(default_factory=dict)  # of those it mentions
    callees: dict[Call, ContextKey] = field(default_factory=dict)
    ever: Bits = 0


class VariedPass:
    """The forward pass."""

    def __init__(self, facts: StatementFacts) -> None:
        self.facts, self.solver = facts, Solver[Bits]()
        self.records: dict[ContextKey, _Record] = defaultdict(_Record)

    def on_return(self, key: ContextKey, entry: Bits) -> Bits:
        facts, routine, record = self.facts, key.routine, self.records[key]

        def step(statement: Statement, varied: Bits) -> Bits:
            if statement in facts.underived:
                return varied
            if statement in facts.covered:
                varied &= ~facts.covered[statement]
            own = facts.assignment(statement)
            seen = [] if key.is_passive else facts.among(varied, own.mentioned)
            record.varied[statement] = seen
            record.ever |= varied
            is_replacing = own.replaced and (seen or key.is_passive)
            after = varied & ~facts.bits(own.replaced) if is_replacing else varied
            if type(statement) is Call:
                return self._after_call(key, statement, varied, after)
            if seen and any(map(seen.__contains__, own.operands)):
                return after | facts.bits(own.assigned)
            return after

        def solve(state: Bits) -> Bits:
            return facts.across_threads(
                routine, state, lambda s: dataflow.forward(routine.body, s, step, operator.or_) or 0
            )

        return self.solver.ask(key, entry, solve, 0)

    def _after_call(self, caller: ContextKey, call: Call, varied: Bits, remaining: Bits) -> Bits:
        facts, callee = self.facts, self.facts.callee(call)
        if callee is None:
            if caller.is_passive or not facts.among(varied, facts.assignment(call).operands):
                return remaining
            return remaining | facts.bits(facts.outputs(call))
        touches, writes = facts.summary(callee)
        arguments = facts.arguments(call, callee)
        scalars, arrays = (spare & touches for spare in facts.spare(call, callee))
        pattern = self.solver.admitted(
            callee, facts.in_callee(arguments, varied) & touches, scalars, arrays
        )
        key = ContextKey(callee, pattern, caller.is_passive or call.is_passive)
        self.records[caller].callees[call] = key
        on_return = self.on_return(key, pattern | varied & touches & facts.common) & writes
        variables = (a for a in arguments if type(a.actual) is Ref)
        return remaining & ~(writes & facts.common) | facts.in_caller(variables, on_return)


class VariedAnywhere:
    """What is varied before each statement, in any context."""

    def __init__(self, forward: VariedPass) -> None:
        self.facts, self._records = forward.facts, forward.records

    @cached_property
    def _varied(self) -> dict[Statement, list[Location]]:
        found: dict[Statement, list[Location]] = {}
        for record in self._records.values():
            for statement, places in record.varied.items():
                if places:
                    found[statement] = found[statement] + places if statement in found else places
        return found

    def among(self, statement: Statement, places: Iterable[Location]) -> list[Location]:
        """Only of what the statement mentions."""
        varied = self._varied.get(statement)
        return [place for place in places if place in varied] if varied else []

    def reaches(self, statement: Statement, *exprs: Expr) -> list[Location]:
        """What makes these expressions of the statement varied."""
        refs = (ref for expr in exprs for ref in differentiable_operands(expr))
        return self.among(statement, (self.facts.location(ref.symbol) for ref in refs))

    def operands(self, statement: Statement) -> list[Location]:
        return self.among(statement, self.facts.assignment(statement).operands)


class UsefulPass:
    """The backward pass."""

    def __init__(self, facts: StatementFacts, forward: VariedPass) -> None:
        self.facts, self.records = facts, forward.records
        self.solver = Solver[tuple[Bits, Bits]]()
        self.contexts: dict[tuple[ContextKey, Bits], CallingContext] = {}

    def context(self, key: ContextKey, wanted: Bits) -> CallingContext:
        """The routine as it gives the derivatives that are wanted on return."""
        facts, routine, record = self.facts, key.routine, self.records[key]
        pattern = key, wanted & ~facts.common
        context = self.contexts.setdefault(pattern, CallingContext(routine, record.varied))

        def step(statement: Statement, useful: Bits) -> Bits:
            if statement not in record.varied:  # it is underived, or control never gets there
                return useful
            own = facts.assignment(statement)
            if type(statement) is Assign and not facts.among(useful, own.assigned):
                return useful
            after = useful & ~facts.bits(own.replaced)
            if type(statement) is Call and (callee := record.callees.get(statement)):
                after &= ~(facts.summary(callee.routine)[1] & facts.common)
                after |= self._read_by_call(context, statement, callee, useful)
            else:
                after |= self._read_by(context, statement, useful)
            return after & ~facts.covered.get(statement, 0)

        def solve(state: Bits) -> tuple[Bits, Bits]:
            context.inputs |= facts.across_threads(
                routine, state, lambda s: dataflow.backward(routine.body, s, step, operator.or_, 0)
            )
            return context.inputs, context.active

        self.solver.ask(pattern, wanted, solve, (0, 0))
        return context

    def _read_by(self, context: CallingContext, statement: Statement, useful: Bits) -> Bits:
        """The derivatives that a statement reads. Notes it in the context if it is active."""
        facts, own = self.facts, self.facts.assignment(statement)
        if type(statement) is Io:
            self._refuse_side_effects(statement, useful)
        changed = facts.changed_by(statement) if type(statement) is Call else own.assigned
        if not (assigned := facts.among(useful, changed)):
            return 0
        read = facts.bits(filter(context.varied[statement].__contains__, own.operands))
        context.assigned[statement] = assigned
        context.active |= facts.bits(assigned) | read
        return read

    def _refuse_side_effects(self, io: Io, useful: Bits) -> None:
        """A function in an implied DO stays in its statement, where it can have no derivative."""
        for call in calls_in(io):
            if changed := self.facts.among(useful, self.facts.effects.of(call).writes):
                name = min(place.name for place in changed)
                message = f"{call.callee_name}, in an implied DO, changes the active {name}"
                advice = "Call it in a DO loop before this statement."
                raise SourceError("unsupported", message, io.position, advice)

    def _read_by_call(
        self, caller: CallingContext, call: Call, key: ContextKey, useful: Bits
    ) -> Bits:
        facts, callee = self.facts, key.routine
        writes, arguments = facts.summary(callee)[1], facts.arguments(call, callee)
        variables = [a for a in arguments if type(a.actual) is Ref]
        scalars, arrays = (spare & writes for spare in facts.spare(call, callee))
        pattern = self.solver.admitted(
            callee, facts.in_callee(variables, useful) & writes, scalars, arrays
        )
        # Where threads meet, their derivatives must too.
        meets = facts.effects.summaries[callee.name].syncs & MIRRORED
        if not (wanted := pattern | useful & writes & facts.common) and not meets:
            return 0
        context = self.context(key, wanted)
        # Of an expression, only the varied operands are read.
        unread = facts.bits(place for a in arguments for place in a.operands)
        unread &= ~facts.bits(place for a in variables for place in a.operands)
        unread &= ~(facts.bits(caller.varied[call]) | context.inputs | context.active)
        if context.active or meets:
            caller.callees[call] = context
            caller.active |= facts.in_caller(arguments, context.active) & ~unread
        return facts.in_caller(arguments, context.inputs) & ~unread
