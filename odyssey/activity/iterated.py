"""The warning `iterated-derivative`: a loop ends on a test of an active value that it carries."""

from collections.abc import Iterator
from functools import cache

from odyssey.activity import Activity
from odyssey.activity.forks import comparisons
from odyssey.activity.places import Places, as_written, derived_routines, listed
from odyssey.activity.remedies import remedies
from odyssey.analysis.liveness import Live, UsesAndKills, live_on_entry
from odyssey.analysis.storage import Location, is_global, members
from odyssey.diagnostics import Diagnostic, Position
from odyssey.ir import (
    Assign,
    Block,
    Body,
    Call,
    Do,
    Exit,
    Expr,
    If,
    Loop,
    Op,
    Ref,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.constants import constant_value
from odyssey.ir.operations import RELATIONS
from odyssey.ir.traverse import bindings, bodies, exit_tags, references, symbols, walk

_Tests = dict[Statement, list[Location]]  # the varied reals by which statements decide
_HUGE = 1e3  # a value that passes such a constant has blown up, and not converged


def iterated_derivatives(found: Activity, places: Places) -> Iterator[Diagnostic]:
    seen: set[Position] = set()
    ends = _Ends(found)
    for routine in derived_routines(found):
        for loop in walk(routine.body):
            if not isinstance(loop, Do | Loop) or loop.position in seen:
                continue
            tests = ends.tests(loop)
            if not (tests and ends.carried(loop, tests)):
                continue
            if (host := places.host(routine, loop)) and (written := as_written(host, loop)):
                seen.add(loop.position)
                options, advice = remedies(host, written)
                yield Diagnostic(
                    "warning",
                    "iterated-derivative",
                    f"this loop of {host.source_name} ends on a test of {_names(tests, found)}, "
                    "and it is its iterations that are differentiated",
                    loop.position.uncommented,
                    advice,
                    remedies=options,
                )


def _names(tests: _Tests, found: Activity) -> str:
    location = found.anywhere.facts.location
    tested = (s for test in tests for s in symbols(test) if location(s) in tests[test])
    return listed([s.name for s in tested if s.is_user_variable] or ["an active value"])


class _Ends:
    def __init__(self, found: Activity) -> None:
        self.active, self.varied = found.statements, found.anywhere
        self.facts, self.effects = self.varied.facts, self.varied.facts.effects
        self._flags_of = cache(lambda routine: self._flags(routine.body))

    def tests(self, loop: Do | Loop) -> _Tests:
        """Those that end it, at once or by setting a flag."""
        found: _Tests = {}
        deciding = [*_deciding(loop)]
        if not deciding or self.active.isdisjoint(walk(loop.body)):
            return found
        flags = self._flags(loop.body)
        for test, leaves in deciding:
            if compared := self._compared(test, test.condition, leaves):
                found[test] = found.get(test, []) + compared
            for symbol in symbols(test.condition):
                found |= flags.get(self.facts.location(symbol), {})
        return found

    def _compared(self, statement: Statement, condition: Expr, holds: bool) -> list[Location]:
        return [
            place
            for part, value in comparisons(condition, holds)
            if type(part) is Op and part.name in RELATIONS and not _is_failure(part, value)
            for place in self.varied.reaches(statement, *part.args)
        ]

    def _flags(self, body: Body) -> dict[Location, _Tests]:
        """The scalars that are given the outcome of a test, or a constant by it."""
        found: dict[Location, _Tests] = {}

        def note(flag: Location, statement: Statement, compared: list[Location]) -> None:
            if compared and not any(s.shape or s.type.is_differentiable for s in members(flag)):
                found.setdefault(flag, {})[statement] = compared

        for statement in walk(body):
            if type(statement) is Assign and not statement.target.type.is_differentiable:
                compared = self._compared(statement, statement.value, True)
                note(self.facts.location(statement.target.symbol), statement, compared)
            elif type(statement) is If:
                for arm, holds in (statement.then, True), (statement.otherwise, False):
                    for inner in arm:
                        if type(inner) is Assign and not references(inner.value):
                            compared = self._compared(statement, statement.condition, holds)
                            note(self.facts.location(inner.target.symbol), statement, compared)
            elif type(statement) is Call and (callee := self.facts.callee(statement)):
                for flag in self._flags_set(statement, callee):
                    note(flag, statement, self._read(statement))
        return found

    def _flags_set(self, call: Call, callee: Routine) -> Iterator[Location]:
        flags = {} if callee.recursive or call.is_passive else self._flags_of(callee)
        yield from filter(is_global, flags)
        for formal, actual in bindings(call, callee).items():
            if formal in flags and type(actual) is Ref:
                yield self.facts.location(actual.symbol)

    def _read(self, statement: Statement) -> list[Location]:
        read = self.varied.operands(statement)
        if type(statement) is not Call:
            return read
        reads = self.effects.of(statement).reads
        return [place for place in reads if place in read or is_global(place)]

    def carried(self, loop: Do | Loop, tests: _Tests) -> set[Location]:
        """The active values from an earlier trip on which the tests depend."""
        assigned: set[Location] = set()

        def step(statement: Statement, live: Live[Location]) -> UsesAndKills[Location]:
            if bodies(statement) or type(statement) is Exit:
                return tests.get(statement, ()), ()
            written = live.among(self.effects.of(statement).writes)
            read = self._read(statement) if written else []
            if read and statement in self.active:
                assigned.update(written)
            return [*read, *tests.get(statement, ())], self.facts.assignment(statement).replaced

        live = live_on_entry((Loop(loop.body, loop.position),), (), step)
        places = map(self.facts.location, _marched(loop))
        return {p for p in live.among(assigned) if members(p)[0].type.is_differentiable} - {*places}


def _deciding(loop: Do | Loop) -> Iterator[tuple[If, bool]]:
    """The tests that lead out of it, or past a way out, and the outcome that leads out."""
    outer = exit_tags(loop.body)
    if not outer:
        return
    order = {statement: index for index, statement in enumerate(walk(loop.body))}
    ways_out = [order[s] for s in order if type(s) is Exit and s.tag in outer]
    ends = {s.tag: order[s] + len([*walk(s.body)]) for s in order if type(s) is Block}
    for test in (statement for statement in order if type(statement) is If):
        for arm, holds in (test.then, True), (test.otherwise, False):
            if not outer.isdisjoint(exit_tags(arm)):
                yield test, holds
            elif arm and type(jump := arm[-1]) is Exit:
                passed = range(order[jump], ends[jump.tag] + 1)
                if any(way in passed for way in ways_out):
                    yield test, not holds


def _is_failure(relation: Op, holds: bool) -> bool:
    """Whether it finds one exact value, such as a zero pivot, or a value that has blown up."""
    left, right = map(constant_value, relation.args)
    if relation.name in (".EQ.", ".NE."):
        return left is not None or right is not None
    bound = right if (relation.name in (".GT.", ".GE.")) == holds else left
    return isinstance(bound, int | float) and bound >= _HUGE


def _marched(loop: Do | Loop) -> Iterator[Symbol]:
    """The arrays of which each trip has its own elements."""
    if type(loop) is Do:
        for ref in (ref for statement in walk(loop.body) for ref in references(statement)):
            if any(loop.counter in references(subscript) for subscript in ref.subscripts):
                yield ref.symbol
