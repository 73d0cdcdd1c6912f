"""Functions whose side effects make a statement depend on what a compiler chooses.

Odyssey calls a statement's functions first, from left to right, and always. gfortran may read an
operand before that, swap two calls, or skip one that cannot change a logical result.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby

from odyssey.analysis.accesses import accesses
from odyssey.analysis.callgraph import levels
from odyssey.analysis.dependence import increment
from odyssey.analysis.influence import influences
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import NOTHING, Location, Locations, is_global, members
from odyssey.diagnostics import Diagnostic
from odyssey.graphs import Graph
from odyssey.ir import Assign, Body, Call, Expr, GlobalName, Io, Op, Ref, Routine, Statement, Symbol
from odyssey.ir.names import root_of
from odyssey.ir.operations import LAZY
from odyssey.ir.traverse import bindings, bodies, operands, walk

_ADVICE = "Assign the function's result to a variable in a statement of its own."


def side_effects(analyses: Analyses) -> Iterator[Diagnostic]:
    functions = _Functions(analyses)
    for routine in analyses.program.values():
        for run in _runs(routine.body):
            if any(type(s) is Call and _defined(s) and functions.writes(s) for s in run):
                for call, what in _Statement(functions, run).faults().items():
                    name, chain = call.callee.name, (root_of(routine.name),)
                    message = f"{name} changes {what}"
                    yield Diagnostic(
                        "warning", "side-effect", message, call.position, _ADVICE, chain
                    )


def _runs(body: Body) -> Iterator[list[Statement]]:
    """The statements that each of the user's has become."""
    for _, run in groupby(body, lambda statement: statement.position):
        yield [*run]
    for statement in body:
        for nested in bodies(statement):
            yield from _runs(nested)


def _defined(statement: Statement) -> Symbol | None:
    """The temporary in which it hands part of an expression on to a later statement."""
    target = statement.result if type(statement) is Call else None
    target = statement.target if type(statement) is Assign else target
    return target.symbol if target and target.symbol.is_temporary else None


class _Functions:
    def __init__(self, analyses: Analyses) -> None:
        self.effects, self.aliasing = analyses.effects, analyses.aliasing
        self.levels = levels(analyses.graph)
        self.is_used, self.is_state = cache(self._is_used), cache(self._is_state)

    def writes(self, call: Call) -> Locations:
        """Apart from its result. A function without source is trusted."""
        if not (callee := self.effects.callee(call)):
            return NOTHING
        given = {
            d: a.symbol for d, a in zip(callee.dummies, call.args, strict=False) if type(a) is Ref
        }
        passed = (symbol for dummy, symbol in given.items() if self.aliasing.writes(callee, dummy))
        shared = filter(is_global, self.effects.summaries[callee.name].writes)
        return self.effects.locations(map(Ref, passed)).union(filter(self.is_state, shared))

    def reads(self, call: Call) -> Locations:
        """Without counts of calls and the like, which come out the same in any order."""
        if not (callee := self.effects.callee(call)):
            return self.effects.of(call).reads
        bound = bindings(call, callee)
        used = [p for p in self.effects.summaries[callee.name].reads if self.is_used(callee, p)]
        passed = (
            Ref(a.symbol) for p in used if type(p) is Symbol and type(a := bound.get(p)) is Ref
        )
        return self.effects.locations(passed).union(filter(is_global, used))

    def _is_used(self, routine: Routine, place: Location) -> bool:
        """Whether it may read the value on entry, other than to add to it."""
        for statement in walk(routine.body):
            if self._uses(routine, statement, place):
                return True
            killed = self.effects.locations(map(Ref, accesses(statement).kills))
            if place in killed and not increment(statement) and statement in routine.body:
                return False
        return False

    def _uses(self, routine: Routine, statement: Statement, place: Location) -> bool:
        effect = self.effects.own(statement)
        if place not in effect.reads:
            return False
        if type(statement) is Call and place in effect.writes:
            is_lower = self.levels.get(statement.callee_name, 0) < self.levels[routine.name]
            return not is_lower or place in self.reads(statement)
        return not (place in effect.writes and increment(statement))

    def _is_state(self, place: Location) -> bool:
        """A saved variable counts if it is updated, and not just set up on the first call."""
        if place in self.effects.storage.user_common:
            return True
        return any(place in graph.descendants(place) for graph in self.influences.values())

    @cached_property
    def influences(self) -> dict[GlobalName, Graph[Location]]:
        return influences(self.effects)


@dataclass
class _Use:
    """What evaluating an expression does."""

    reads: set[Location]
    writers: dict[Location, Call]


class _Statement:
    """One of the user's, put together again as a tree."""

    def __init__(self, functions: _Functions, run: list[Statement]) -> None:
        self.functions, self.effects, self.run = functions, functions.effects, run
        self.parts = {symbol: s for s in run if (symbol := _defined(s))}
        self.found: dict[Call, str] = {}

    def faults(self) -> dict[Call, str]:
        for statement in self.run:
            self.of_statement(statement)
        return self.found

    def of_statement(self, statement: Statement) -> _Use:
        if type(statement) is Assign:
            return self.together([*map(self.of, (*operands(statement.target), statement.value))])
        if type(statement) is Io:  # its items are sent in order, but after all the calls
            done = self.together([self.of(value) for _, value in statement.specifiers])
            for item in statement.items:
                self.note(self.of(item), done.reads)
                done.reads |= self.effects.locations([item])
            return done
        if type(statement) is not Call:
            return self.together([*map(self.of, operands(statement))])
        parts = (
            p
            for a in statement.args
            for p in (operands(a) if type(a) is Ref and a.symbol not in self.parts else [a])
        )
        use = self.together([*map(self.of, parts)])
        use.reads |= self.functions.reads(statement)
        use.writers |= dict.fromkeys(self.functions.writes(statement), statement)
        return use

    def of(self, expr: Expr) -> _Use:
        if type(expr) is Ref and expr.symbol in self.parts:
            part = self.parts.pop(expr.symbol)  # a statement function may use it twice
            return self.of_statement(part)
        uses = [*map(self.of, operands(expr))]
        if type(expr) is Op and expr.name in LAZY:
            for use in uses[:2] if expr.name == "MERGE" else uses[1:]:
                self.note(use, use.writers, f"and a compiler may skip this operand of {expr.name}")
        use = self.together(uses)
        if type(expr) is Ref:
            use.reads |= self.effects.locations([Ref(expr.symbol)])
        return use

    def together(self, uses: list[_Use]) -> _Use:
        """Operands that may be evaluated in any order."""
        whole = _Use(set(), {})
        for use in uses:
            self.note(use, whole.reads)
            self.note(whole, use.reads)
            whole.reads |= use.reads
            whole.writers |= use.writers
        return whole

    def note(
        self, use: _Use, places: Container[Location], why: str = "which this statement also uses"
    ) -> None:
        for name, call in sorted(
            ((members(p)[0].name, c) for p, c in use.writers.items() if p in places),
            key=lambda pair: pair[0],
        ):
            self.found.setdefault(call, f"{name}, {why}")
