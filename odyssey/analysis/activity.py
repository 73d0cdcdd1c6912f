"""Which statements have a derivative (Faure 3.2): top-down, and flow-sensitive.

A location is *varied* where it may depend on a --wrt variable. It is *useful* where its derivative
may yet be read on the way to an --of variable, and only varied operands are read. A statement is
active if it assigns a useful location; with no varied operand, it sets the derivative to zero.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Generic, TypeVar

from odyssey.analysis import dataflow
from odyssey.analysis.effects import targets
from odyssey.analysis.sections import Sections
from odyssey.analysis.selection import Selection
from odyssey.analysis.storage import Cell, Location, is_global
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    Assign,
    Call,
    Do,
    Expr,
    GlobalName,
    Io,
    Op,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.build import is_number
from odyssey.ir.operations import INQUIRIES
from odyssey.ir.traverse import bindings, calls_in

Locations = frozenset[Location]
NOTHING: Locations = frozenset()
Result = TypeVar("Result")
Answer = TypeVar("Answer")

_PIECEWISE_CONSTANT = INQUIRIES | {"AINT", "ANINT", "SPACING"}


def differentiable_operands(expr: Expr) -> Iterator[Ref]:
    """The references through which a derivative can reach the expression's value."""
    if type(expr) is Ref:
        yield expr
    elif type(expr) is Op:
        for arg in differentiable_arguments(expr):
            if arg.type.is_differentiable:
                yield from differentiable_operands(arg)


def differentiable_arguments(op: Op) -> tuple[Expr, ...]:
    """The leading ones, in which it is not piecewise constant."""
    count = 1 if op.name in ("SIGN", "NEAREST") else None
    return () if op.name in _PIECEWISE_CONSTANT else op.args[:count]


def overwritten(statement: Statement) -> list[Ref]:
    """The real and complex variables that a statement assigns, other than through a callee."""
    assigned = targets(statement)
    if type(statement) is Call:
        is_intrinsic = statement.callee.role is Role.INTRINSIC and not statement.result
        outputs = statement.args if is_intrinsic else (statement.result,)
        assigned = [output for output in outputs if type(output) is Ref]
    if type(statement) is Assign and is_number(statement.value, 0):
        return assigned  # reals are also cleared through integers that share their storage
    return [ref for ref in assigned if ref.type.is_differentiable]


@dataclass(eq=False)
class Variant:
    """A routine under one pattern of activity."""

    routine: Routine
    varied: dict[Statement, Locations]  # before each simple statement
    useful: dict[Statement, Locations] = field(default_factory=dict)  # after each active one
    callees: dict[Call, Variant] = field(default_factory=dict)
    inputs: Locations = NOTHING  # the derivatives that it may read on entry
    active: Locations = NOTHING  # those that it reads or assigns, in callees too

    @property
    def formals(self) -> tuple[Symbol, ...]:
        """Those that have a derivative."""
        return tuple(formal for formal in self.routine.formals if formal in self.active)


@dataclass
class _Contexts(Generic[Result]):
    """Solves each routine once for each key, on the union of the states that it is asked with.

    Keys tell patterns of dummies apart; what callers pass in COMMON is merged.
    """

    states: dict[Hashable, Locations] = field(default_factory=dict)
    results: dict[Hashable, Result] = field(default_factory=dict)
    fresh: set[Hashable] = field(default_factory=set)
    has_changed: bool = False

    def ask(
        self, key: Hashable, state: Locations, solve: Callable[[Locations], Result], least: Result
    ) -> Result:
        known = self.states.get(key, NOTHING)
        if key not in self.fresh or not state <= known:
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


@dataclass(frozen=True)
class Activity:
    head: Variant
    varied_on_return: Locations

    def variants(self) -> list[Variant]:
        found = [self.head]
        for variant in found:
            found += dict.fromkeys(v for v in variant.callees.values() if v not in found)
        return found


def activity(sections: Sections, selection: Selection) -> Activity:
    analysis = _Analysis(sections)
    head = sections.effects.program[selection.head]
    wrt, of = (frozenset(map(analysis.location, s)) for s in (selection.wrt, selection.of))
    key = head.name, frozenset(place for place in wrt if not is_global(place))
    on_return = analysis.forward.settle(lambda: analysis.varied_on_return(key, wrt))
    variant = analysis.backward.settle(lambda: analysis.variant(key, of))
    return Activity(variant, on_return)


_Key = tuple[GlobalName, Locations]  # a routine and its varied dummies


class _Analysis:
    def __init__(self, sections: Sections) -> None:
        self.effects = sections.effects
        self.location = self.effects.storage.location
        self.forward: _Contexts[Locations] = _Contexts()
        self.backward: _Contexts[tuple[Locations, Locations]] = _Contexts()
        self.varied: dict[_Key, dict[Statement, Locations]] = {}
        self.variants: dict[Hashable, Variant] = {}
        self.operands = cache(self._operands)
        self.replaced = cache(self._replaced)
        self.covers = cache(sections.must_cover)

    def _operands(self, expr: Expr) -> Locations:
        return frozenset(self.location(ref.symbol) for ref in differentiable_operands(expr))

    def _whole_scalars(self, exprs: Iterable[Expr]) -> Locations:
        return frozenset(
            self.location(expr.symbol)
            for expr in exprs
            if type(expr) is Ref
            and not expr.symbol.shape
            and self.effects.storage.fills(expr.symbol)
        )

    def _replaced(self, statement: Statement) -> Locations:
        """Where the statement's own account of the derivative replaces the old one."""
        callee = self.effects.callee(statement) if type(statement) is Call else None
        if type(statement) is not Call or callee is None:
            # A READ can fail, or skip an item.
            return NOTHING if type(statement) is Io else self._whole_scalars(overwritten(statement))
        writes = self.effects.summaries[callee.name].writes
        bound = bindings(statement, callee)
        scalars = (bound[f] for f in bound if f in writes and f.type == bound[f].type)
        return self._whole_scalars(scalars) | frozenset(filter(is_global, writes))

    def _covered(self, routine: Routine, statement: Statement, state: Locations) -> Locations:
        """The arrays in the state that a loop or a call overwrites whole."""
        if not isinstance(statement, Do | Call):
            return NOTHING
        found = []
        for place in state & self.effects.of(statement).writes:
            array = place.members[0] if isinstance(place, Cell) else place
            is_whole_array = array.shape and self.effects.storage.fills(array)
            if is_whole_array and self.covers(routine, statement, array):
                found.append(place)
        return frozenset(found)

    def _key(self, call: Call, callee: Routine, varied: Locations) -> _Key:
        touched = self.effects.summaries[callee.name].touches
        bound = bindings(call, callee)
        formals = (f for f in bound if f in touched and self.operands(bound[f]) & varied)
        return callee.name, frozenset(formals)

    def _in_caller(self, call: Call, callee: Routine, inside: Locations) -> Locations:
        bound = bindings(call, callee)
        passed = (self.operands(bound[formal]) for formal in bound if formal in inside)
        return frozenset(filter(is_global, inside)).union(*passed)

    def varied_on_return(self, key: _Key, entry: Locations) -> Locations:
        routine = self.effects.program[key[0]]

        def step(statement: Statement, varied: Locations) -> Locations:
            varied -= self._covered(routine, statement, varied)
            self.varied[key][statement] = varied
            gained = NOTHING
            if type(statement) is Assign and statement.target.type.is_differentiable:
                if self.operands(statement.value) & varied:
                    gained = self.operands(statement.target)
            elif type(statement) is Call:
                gained = self._varied_by(statement, varied)
            lost = (self.replaced(statement) - gained) & varied
            return varied - lost | gained if lost or not gained <= varied else varied

        def solve(state: Locations) -> Locations:
            self.varied.setdefault(key, {})
            return dataflow.forward(routine.body, state, step, frozenset.union) or NOTHING

        return self.forward.ask(key, entry, solve, NOTHING)

    def _varied_by(self, call: Call, varied: Locations) -> Locations:
        callee = self.effects.callee(call)
        if callee is None:
            is_reached = any(self.operands(arg) & varied for arg in call.args)
            outputs = [self.operands(a) for a in call.actuals if a.type.is_differentiable]
            if is_reached and call.callee.role is not Role.INTRINSIC:
                return NOTHING.union(*outputs) & self.effects.of(call).writes
            return NOTHING
        summary = self.effects.summaries[callee.name]
        key = self._key(call, callee, varied)
        entry = key[1] | frozenset(filter(is_global, varied & summary.touches))
        on_return = self.varied_on_return(key, entry) & summary.writes
        return self._in_caller(call, callee, on_return) & self.effects.of(call).writes

    def variant(self, key: _Key, wanted: Locations) -> Variant:
        """The routine as it gives the derivatives that are wanted on return."""
        routine = self.effects.program[key[0]]
        context = key, frozenset(place for place in wanted if not is_global(place))
        variant = self.variants.setdefault(context, Variant(routine, self.varied[key]))

        def step(statement: Statement, useful: Locations) -> Locations:
            if statement not in variant.varied:  # control never gets there
                return useful
            read = self._read_by(variant, statement, useful)
            lost = (self.replaced(statement) - read) & useful
            useful = useful - lost | read if lost or not read <= useful else useful
            return useful - self._covered(routine, statement, useful)

        def solve(state: Locations) -> tuple[Locations, Locations]:
            inputs = dataflow.backward(routine.body, state, step, frozenset.union, NOTHING)
            variant.inputs |= inputs
            return variant.inputs, variant.active

        self.backward.ask(context, wanted, solve, (NOTHING, NOTHING))
        return variant

    def _read_by(self, variant: Variant, statement: Statement, useful: Locations) -> Locations:
        """The derivatives that a statement reads. Notes it in the variant if it is active."""
        varied = variant.varied[statement]
        if type(statement) is Call:
            if callee := self.effects.callee(statement):
                return self._read_by_call(variant, statement, callee, useful)
            assigned = self.effects.of(statement).writes & useful
        else:
            self._refuse_side_effects(statement, useful)
            assigned = NOTHING.union(*map(self.operands, overwritten(statement))) & useful
        if not assigned:
            return NOTHING
        read = self.operands(statement.value) & varied if type(statement) is Assign else NOTHING
        variant.useful[statement] = assigned
        if not (assigned <= variant.active and read <= variant.active):
            variant.active |= assigned | read
        return read

    def _refuse_side_effects(self, statement: Statement, useful: Locations) -> None:
        """A function in an implied DO stays in its statement, where it can have no derivative."""
        for call in calls_in(statement) if type(statement) is Io else ():
            if changed := sorted(place.name for place in self.effects.of(call).writes & useful):
                message = f"{call.callee_name}, in an implied DO, changes the active {changed[0]}"
                advice = "Call it in a DO loop before this statement."
                raise SourceError("unsupported", message, statement.position, advice)

    def _read_by_call(
        self, caller: Variant, call: Call, callee: Routine, useful: Locations
    ) -> Locations:
        writes = self.effects.summaries[callee.name].writes
        bound = bindings(call, callee)
        wanted = frozenset(filter(is_global, useful & writes)) | frozenset(
            formal
            for formal, actual in bound.items()
            if formal in writes and type(actual) is Ref and self.operands(actual) & useful
        )
        if not wanted:
            return NOTHING
        variant = self.variant(self._key(call, callee, caller.varied[call]), wanted)
        # Of an expression, only the varied operands are read.
        passed = (self.operands(actual) for actual in call.args if type(actual) is not Ref)
        named = (self.operands(actual) for actual in call.actuals if type(actual) is Ref)
        unread = NOTHING.union(*passed) - NOTHING.union(*named) - caller.varied[call]
        unread -= variant.inputs | variant.active
        if variant.active:
            caller.callees[call] = variant
            caller.active |= self._in_caller(call, callee, variant.active) - unread
        return self._in_caller(call, callee, variant.inputs) - unread
