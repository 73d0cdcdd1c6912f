"""Which statements have a derivative (Faure 3.2): top-down, and flow-sensitive.

A location is *varied* where it may depend on a --wrt variable. It is *useful* where its derivative
may yet be read on the way to an --of variable, and only varied operands are read. A statement is
active if it assigns a useful location; with no varied operand, it sets the derivative to zero.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from odyssey.analysis import dataflow
from odyssey.analysis.accesses import accesses
from odyssey.analysis.bitsets import Numbering
from odyssey.analysis.differentiable import differentiable_operands, overwritten
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection
from odyssey.analysis.storage import Location, Locations, is_global, members
from odyssey.analysis.variants import CallingContext, Variant, variants_of
from odyssey.diagnostics import SourceError
from odyssey.ir import Assign, Call, Do, Expr, GlobalName, Io, Ref, Role, Routine, Statement, Symbol
from odyssey.ir.arrays import is_scalar
from odyssey.ir.traverse import bindings, calls_in

Result = TypeVar("Result")
Answer = TypeVar("Answer")
Bits = int  # a set of locations

# A routine has a context for each pattern of its arguments, and layers of calls can multiply them.
# Past the first of these numbers all its scalars count as active, and past the second its arrays.
_MOST_EXACT, _MOST_PATTERNS = 16, 48


@dataclass(frozen=True)
class Activity:
    head: Variant
    variants: dict[GlobalName, Variant]  # that the head reaches; callees first, cycles apart
    varied_on_return: Locations
    varied_in_head: Locations  # at any point of it


def activity(analyses: Analyses, selection: Selection) -> Activity:
    program = _Program(analyses)
    forward, head = _Varied(program), analyses.program[selection.head]
    backward, listed = _Useful(program, forward), program.numbering.members
    wrt, of = (program.bits(map(program.location, s)) for s in (selection.wrt, selection.of))
    key = _Key(head, wrt & ~program.common)
    on_return = forward.solver.settle(lambda: forward.on_return(key, wrt))
    context = backward.solver.settle(lambda: backward.context(key, of))
    return Activity(
        *variants_of(context, analyses.storage, listed),
        frozenset(listed(on_return)),
        frozenset(listed(forward.records[key].ever | on_return)),
    )


@dataclass
class _Solver(Generic[Result]):
    """Solves each routine once for each key, on the union of the states that it is asked with.

    Keys tell patterns of dummies apart; what callers pass in COMMON is merged.
    """

    states: dict[Hashable, Bits] = field(default_factory=dict)
    results: dict[Hashable, Result] = field(default_factory=dict)
    fresh: set[Hashable] = field(default_factory=set)
    has_changed: bool = False
    patterns: dict[Routine, set[Bits]] = field(default_factory=lambda: defaultdict(set))

    def ask(
        self, key: Hashable, state: Bits, solve: Callable[[Bits], Result], least: Result
    ) -> Result:
        known = self.states.get(key, 0)
        if key not in self.fresh or state & ~known:
            self.fresh.add(key)
            self.states[key] = known | state
            before = self.results.setdefault(key, least), known
            self.results[key] = solve(self.states[key])
            self.has_changed |= (self.results[key], self.states[key]) != before
        return self.results[key]

    def settle(self, from_head: Callable[[], Answer]) -> Answer:
        """Go round until all agree: an answer may have grown since it was given."""
        while True:
            self.has_changed, self.fresh = False, set()
            answer = from_head()
            if not self.has_changed:
                return answer

    def admitted(self, routine: Routine, pattern: Bits, scalars: Bits, arrays: Bits) -> Bits:
        """The pattern itself, or a wider one if the routine has too many."""
        known = self.patterns[routine]
        for limit, more in (_MOST_EXACT, scalars), (_MOST_PATTERNS, arrays):
            if pattern and pattern not in known and len(known) >= limit and not routine.rule:
                pattern |= more
        known.add(pattern)
        return pattern


class _Key(NamedTuple):
    routine: Routine
    varied: Bits  # of its dummies


class _Assignment(NamedTuple):
    """What a statement does itself."""

    mentioned: tuple[Location, ...]
    operands: tuple[Location, ...]  # through which a derivative can reach what it assigns
    assigned: tuple[Location, ...]
    replaced: tuple[Location, ...]  # of those, the ones that keep nothing of their old value


class _Argument(NamedTuple):
    formal: Symbol
    actual: Expr
    operands: tuple[Location, ...]


class _Program:
    """What both passes need to know of statements, whatever the context."""

    def __init__(self, analyses: Analyses) -> None:
        self.analyses, self.effects, self.storage = analyses, analyses.effects, analyses.storage
        self.location = self.storage.location
        self.numbering = Numbering[Location](filter(is_global, self.storage.cells))
        self.bits, self.among = self.numbering.bits, self.numbering.among
        self.common = (1 << len(self.numbering)) - 1
        self.assignment, self.arguments = cache(self._assignment), cache(self._arguments)
        self.summary, self.spare = cache(self._summary), cache(self._spare)
        self._candidates, self._covers = cache(self._find_candidates), cache(self._find_covers)

    def callee(self, statement: Statement) -> Routine | None:
        return self.effects.callee(statement) if type(statement) is Call else None

    def _operands(self, expr: Expr) -> tuple[Location, ...]:
        return tuple([self.location(ref.symbol) for ref in differentiable_operands(expr)])

    def _assignment(self, statement: Statement) -> _Assignment:
        mentioned = {self.location(ref.symbol): None for ref in accesses(statement).references}
        is_real = type(statement) is Assign and statement.target.type.is_differentiable
        operands = self._operands(statement.value) if type(statement) is Assign and is_real else ()
        targets = overwritten(statement)
        if type(statement) is Call and (callee := self.callee(statement)):
            writes, bound = self.effects.summaries[callee.name].writes, bindings(statement, callee)
            targets = [
                a for f, a in bound.items() if f in writes and type(a) is Ref and f.type == a.type
            ]
        assigned = [self.location(ref.symbol) for ref in targets]
        whole = (ref.symbol for ref in targets if is_scalar(ref) and self.storage.fills(ref.symbol))
        replaced = () if type(statement) is Io else map(self.location, whole)  # a READ can fail
        return _Assignment((*mentioned,), operands, (*assigned,), (*replaced,))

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

    def in_caller(self, arguments: Iterable[_Argument], inside: Bits) -> Bits:
        passed = (a for a in arguments if inside & self.numbering.bit(a.formal))
        return inside & self.common | self.bits(place for a in passed for place in a.operands)

    def in_callee(self, arguments: Iterable[_Argument], outside: Bits) -> Bits:
        return self.bits(a.formal for a in arguments if self.among(outside, a.operands))

    def covered(self, routine: Routine, statement: Statement, state: Bits) -> Bits:
        """The arrays in the state that a loop or a call overwrites whole."""
        if not isinstance(statement, Do | Call):
            return 0
        arrays = self.among(state, self._candidates(statement))
        return self.bits(place for place in arrays if self._covers(routine, statement, place))

    def _find_candidates(self, statement: Statement) -> list[Location]:
        arrays = ((place, members(place)[0]) for place in self.effects.of(statement).writes)
        return [place for place, array in arrays if array.shape and self.storage.fills(array)]

    def _find_covers(self, routine: Routine, statement: Statement, place: Location) -> bool:
        # Apart, since the order of these questions is not repeatable.
        return self.analyses.apart().sections.must_cover(routine, statement, members(place)[0])


@dataclass
class _Record:
    """What the forward pass found in one context, for the statements that control gets to."""

    varied: dict[Statement, list[Location]] = field(default_factory=dict)  # of those it mentions
    callees: dict[Call, _Key] = field(default_factory=dict)
    ever: Bits = 0


class _Varied:
    """The forward pass."""

    def __init__(self, program: _Program) -> None:
        self.program, self.solver = program, _Solver[Bits]()
        self.records: dict[_Key, _Record] = defaultdict(_Record)

    def on_return(self, key: _Key, entry: Bits) -> Bits:
        program, routine, record = self.program, key.routine, self.records[key]

        def step(statement: Statement, varied: Bits) -> Bits:
            varied &= ~program.covered(routine, statement, varied)
            own = program.assignment(statement)
            seen = record.varied[statement] = program.among(varied, own.mentioned)
            record.ever |= varied
            after = varied & ~program.bits(own.replaced)
            if type(statement) is Call:
                return self._after_call(record, statement, varied, after)
            return (
                after | program.bits(own.assigned)
                if any(map(seen.__contains__, own.operands))
                else after
            )

        def solve(state: Bits) -> Bits:
            return dataflow.forward(routine.body, state, step, operator.or_) or 0

        return self.solver.ask(key, entry, solve, 0)

    def _after_call(self, record: _Record, call: Call, varied: Bits, remaining: Bits) -> Bits:
        program, callee = self.program, self.program.callee(call)
        if callee is None:
            reached = (ref.symbol for arg in call.args for ref in differentiable_operands(arg))
            if call.callee.role is Role.INTRINSIC or not program.among(
                varied, map(program.location, reached)
            ):
                return remaining
            outputs = (
                a.symbol for a in call.actuals if type(a) is Ref and a.type.is_differentiable
            )
            return remaining | program.bits(map(program.location, outputs))
        touches, writes = program.summary(callee)
        arguments = program.arguments(call, callee)
        scalars, arrays = (spare & touches for spare in program.spare(call, callee))
        pattern = self.solver.admitted(
            callee, program.in_callee(arguments, varied) & touches, scalars, arrays
        )
        key = record.callees[call] = _Key(callee, pattern)
        on_return = self.on_return(key, pattern | varied & touches & program.common) & writes
        variables = (a for a in arguments if type(a.actual) is Ref)
        return remaining & ~(writes & program.common) | program.in_caller(variables, on_return)


class _Useful:
    """The backward pass."""

    def __init__(self, program: _Program, forward: _Varied) -> None:
        self.program, self.records = program, forward.records
        self.solver = _Solver[tuple[Bits, Bits]]()
        self.contexts: dict[tuple[_Key, Bits], CallingContext] = {}

    def context(self, key: _Key, wanted: Bits) -> CallingContext:
        """The routine as it gives the derivatives that are wanted on return."""
        program, routine, record = self.program, key.routine, self.records[key]
        pattern = key, wanted & ~program.common
        context = self.contexts.setdefault(pattern, CallingContext(routine, record.varied))

        def step(statement: Statement, useful: Bits) -> Bits:
            if statement not in record.varied:  # control never gets there
                return useful
            after = useful & ~program.bits(program.assignment(statement).replaced)
            if type(statement) is Call and (callee := record.callees.get(statement)):
                after &= ~(program.summary(callee.routine)[1] & program.common)
                after |= self._read_by_call(context, statement, callee, useful)
            else:
                after |= self._read_by(context, statement, useful)
            return after & ~program.covered(routine, statement, after)

        def solve(state: Bits) -> tuple[Bits, Bits]:
            context.inputs |= dataflow.backward(routine.body, state, step, operator.or_, 0)
            return context.inputs, context.active

        self.solver.ask(pattern, wanted, solve, (0, 0))
        return context

    def _read_by(self, context: CallingContext, statement: Statement, useful: Bits) -> Bits:
        """The derivatives that a statement reads. Notes it in the context if it is active."""
        program, own = self.program, self.program.assignment(statement)
        if type(statement) is Io:
            self._refuse_side_effects(statement, useful)
        is_call = type(statement) is Call
        assigned = program.among(
            useful, program.effects.of(statement).writes if is_call else own.assigned
        )
        if not assigned:
            return 0
        read = program.bits(filter(context.varied[statement].__contains__, own.operands))
        context.assigned[statement] = assigned
        context.active |= program.bits(assigned) | read
        return read

    def _refuse_side_effects(self, io: Io, useful: Bits) -> None:
        """A function in an implied DO stays in its statement, where it can have no derivative."""
        for call in calls_in(io):
            if changed := self.program.among(useful, self.program.effects.of(call).writes):
                name = min(place.name for place in changed)
                message = f"{call.callee_name}, in an implied DO, changes the active {name}"
                advice = "Call it in a DO loop before this statement."
                raise SourceError("unsupported", message, io.position, advice)

    def _read_by_call(self, caller: CallingContext, call: Call, key: _Key, useful: Bits) -> Bits:
        program, callee = self.program, key.routine
        writes, arguments = program.summary(callee)[1], program.arguments(call, callee)
        variables = [a for a in arguments if type(a.actual) is Ref]
        scalars, arrays = (spare & writes for spare in program.spare(call, callee))
        pattern = self.solver.admitted(
            callee, program.in_callee(variables, useful) & writes, scalars, arrays
        )
        if not (wanted := pattern | useful & writes & program.common):
            return 0
        context = self.context(key, wanted)
        # Of an expression, only the varied operands are read.
        unread = program.bits(place for a in arguments for place in a.operands)
        unread &= ~program.bits(place for a in variables for place in a.operands)
        unread &= ~(program.bits(caller.varied[call]) | context.inputs | context.active)
        if context.active:
            caller.callees[call] = context
            caller.active |= program.in_caller(arguments, context.active) & ~unread
        return program.in_caller(arguments, context.inputs) & ~unread
