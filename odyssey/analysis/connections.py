"""The unit of each I/O statement and the file that is open on it, where they are sure.

Constants are followed from the head down, through assignments, arguments and COMMON. A routine is
looked at once for each set of facts that it is called with.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from odyssey.analysis.accesses import mentioned
from odyssey.analysis.callgraph import reaching
from odyssey.analysis.dataflow import forward
from odyssey.analysis.effects import Effects
from odyssey.analysis.storage import Location, is_global
from odyssey.graphs import Graph
from odyssey.ir import (
    Assign,
    Base,
    Call,
    Const,
    Expr,
    GlobalName,
    Io,
    Op,
    Ref,
    Role,
    Routine,
    Statement,
)
from odyssey.ir.arrays import is_scalar
from odyssey.ir.constants import constant_value
from odyssey.ir.traverse import bindings, calls_in, map_operands, walk

SCRATCH = ""  # the name of a scratch file
_CONTEXTS = 32  # of one routine; further calls of it tell it nothing
_NAMING = ("UNIT", "FILE", "STATUS")
_KINDS = (Base.INTEGER, Base.CHARACTER)


class Connection(NamedTuple):
    """One way in which a statement is reached. None stands for what is not known."""

    io: Io
    unit: int | None
    name: str | None  # for an OPEN, that of the file which it opens
    is_passive: bool  # within a call that no derivative leaves


class _Fact(NamedTuple):
    subject: Location | int  # a variable, or a unit
    value: int | str
    is_file: bool = False  # the value names the file that is open on the subject


_Facts = frozenset[_Fact]


def connections(effects: Effects, head: GlobalName) -> list[Connection]:
    """In the order of the text. A statement that is never reached has none."""
    flow = _Flow(effects)
    for name, routine in effects.program.items():
        if name == head or not effects.graph.predecessors(name):
            flow.through(routine, frozenset(), False)
    statements = (s for routine in effects.program.values() for s in walk(routine.body))
    return [connection for s in statements for connection in flow.found.get(s, ())]


class _Flow:
    def __init__(self, effects: Effects) -> None:
        self.effects, self.storage, graph = effects, effects.storage, effects.graph
        self.found: dict[Statement, dict[Connection, None]] = {}
        self.exits: dict[tuple[GlobalName, _Facts, bool], _Facts] = {}
        self.contexts: Counter[GlobalName] = Counter()
        self.followed = _followed(effects)
        keywords = {
            name: {s.keyword for s in walk(routine.body) if type(s) is Io}
            for name, routine in effects.program.items()
        }
        keywords |= {n: {"OPEN"} for n, r in effects.program.items() if r.rule and r.rule.has_io}
        self.with_io = reaching(graph, (name for name, used in keywords.items() if used))
        opening = [name for name, used in keywords.items() if used & {"OPEN", "CLOSE"}]
        self.opening = reaching(graph, opening)
        self.recursive = graph.on_cycles()

    def through(self, routine: Routine, entry: _Facts, is_passive: bool) -> _Facts:
        """What is known on return."""
        name = routine.name
        if (name, entry, is_passive) not in self.exits and self.contexts[name] >= _CONTEXTS:
            entry = frozenset()
        if (key := (name, entry, is_passive)) not in self.exits:
            self.contexts[name] += 1
            self.exits[key] = frozenset()  # for a recursive call
            start = entry.union(self._initial(routine))
            end = forward(
                routine.body, start, lambda s, f: self._step(s, f, is_passive), frozenset.__and__
            )
            self.exits[key] = end or frozenset()
        return self.exits[key]

    def _initial(self, routine: Routine) -> Iterator[_Fact]:
        """The local scalars that DATA sets and nothing changes."""
        written = self.effects.of_routine(routine).writes
        for data in (data for data in routine.data if all(map(is_scalar, data.targets))):
            values = (value for count, value in data.values for _ in range(count))
            for target, value in zip(data.targets, values, strict=False):
                if self._place(target) in routine.saved and self._place(target) not in written:
                    yield from self._assigned(target, self._value(value, frozenset()))

    def _step(self, statement: Statement, facts: _Facts, is_passive: bool) -> _Facts:
        effect = self.effects.own(statement)
        lost = self.effects.changed_by(effect)
        kept = frozenset(
            f for f in facts if f.subject not in lost and not (f.is_file and effect.is_opaque)
        )
        if type(statement) is Assign and self._place(statement.target):
            return kept.union(self._assigned(statement.target, self._value(statement.value, facts)))
        if type(statement) is Call:
            return self._called(statement, facts, kept, is_passive)
        if type(statement) is not Io:
            return kept
        for call in calls_in(statement):
            facts = kept = kept & self._called(call, kept, kept, is_passive)
        return self._after_io(statement, facts, kept, is_passive)

    def _after_io(self, io: Io, facts: _Facts, kept: _Facts, is_passive: bool) -> _Facts:
        given = dict(io.specifiers)
        unit, file, status = (self._value(given.get(key), facts) for key in _NAMING)
        number = unit if type(unit) is int else None
        place = self._place(given.get("UNIT") or given.get("NEWUNIT"))
        subject = place if number is None else number
        if io.keyword == "OPEN":
            name = SCRATCH if str(status).strip().upper() == "SCRATCH" else file
        else:
            name = next((f.value for f in facts if f.is_file and f.subject == subject), None)
        connection = Connection(io, number, name if type(name) is str else None, is_passive)
        self.found.setdefault(io, {})[connection] = None
        if io.keyword not in ("OPEN", "CLOSE"):
            return kept
        kept = frozenset(f for f in kept if not f.is_file or _are_apart(f.subject, subject))
        may_fail = io.result or "IOSTAT" in given
        if io.keyword == "CLOSE" or may_fail or subject is None or name is None:
            return kept
        return kept | {_Fact(subject, name, True)}

    def _called(self, call: Call, facts: _Facts, kept: _Facts, is_passive: bool) -> _Facts:
        if not (callee := self.effects.callee(call)):
            return kept
        summary = self.effects.summaries[callee.name]
        if callee.name not in self.with_io and self.followed.isdisjoint(summary.writes):
            return kept
        pairs = [(Ref(formal), actual) for formal, actual in bindings(call, callee).items()]
        entry = set(filter(_is_shared, facts))
        for formal, actual in pairs:
            entry.update(self._assigned(formal, self._value(actual, facts), is_bound=True))
            entry.update(self._moved((f for f in facts if f.is_file), actual, formal))
        needed = (f for f in entry if f.is_file or f.subject in summary.reads)
        given = frozenset(() if callee.name in self.recursive else needed)
        end = self.through(callee, given, is_passive or call.is_passive)
        after = {f for f in kept if not (f.is_file and callee.name in self.opening)}
        if callee.rule:  # its body only mimics what it does
            return frozenset(after)
        after.update(filter(_is_shared, end))
        for formal, actual in pairs:
            is_alike = formal.type == actual.type
            after.update(self._moved(end, formal, actual) if is_alike else ())
        return frozenset(after)

    def _moved(self, facts: Iterable[_Fact], source: Expr, target: Expr) -> list[_Fact]:
        """What is known of one variable, said of another."""
        old, new = self._place(source), self._place(target)
        return [f._replace(subject=new) for f in facts if f.subject is old] if old and new else []

    def _place(self, expr: Expr | None) -> Location | None:
        """Of a scalar that is followed."""
        if type(expr) is not Ref or not is_scalar(expr) or not self.storage.fills(expr.symbol):
            return None
        return place if (place := self.storage.location(expr.symbol)) in self.followed else None

    def _assigned(
        self, target: Expr, value: int | str | None, is_bound: bool = False
    ) -> Iterator[_Fact]:
        """A string of assumed length is as long as the one that it is bound to."""
        place, base, length = self._place(target), target.type.base, target.type.length
        if place and type(value) is int and base is Base.INTEGER:
            yield _Fact(place, value)
        elif place and type(value) is str and base is Base.CHARACTER and (length or is_bound):
            yield _Fact(place, value.ljust(length)[:length] if length else value)

    def _value(self, expr: Expr | None, facts: _Facts) -> int | str | None:
        if expr is None or expr.type.base not in _KINDS:
            return None
        if place := self._place(expr):
            kind = int if expr.type.base is Base.INTEGER else str
            known = (f.value for f in facts if f.subject is place and not f.is_file)
            return next((value for value in known if type(value) is kind), None)

        def folded(operand: Expr) -> Expr:
            value = self._value(operand, facts)
            return operand if value is None else Const(value, operand.type)

        if type(expr) is Op and expr.name in ("//", "TRIM"):
            parts = [self._value(arg, facts) for arg in expr.args]
            text = "".join(map(str, parts))
            return None if None in parts else text.rstrip(" ") if expr.name == "TRIM" else text
        value = constant_value(map_operands(expr, folded) if type(expr) is Op else expr)
        if type(value) is str and (length := expr.type.length):
            return value.ljust(length)[:length]
        return value if type(value) is int or type(value) is str else None


def _is_shared(fact: _Fact) -> bool:
    return isinstance(fact.subject, int) or is_global(fact.subject)


def _are_apart(first: Location | int, second: Location | int | None) -> bool:
    return type(first) is int and type(second) is int and first != second


def _followed(effects: Effects) -> set[Location]:
    """The variables whose values may become a unit or a file's name."""
    sources = Graph[Location]()
    named: set[Location] = set()

    def places(exprs: Iterable[Expr]) -> set[Location]:
        scalars = (s for s in mentioned(exprs) if not s.shape and s.role is Role.VARIABLE)
        return {effects.storage.location(s) for s in scalars if s.type.base in _KINDS}

    def join(target: Expr, source: Expr) -> None:
        if is_scalar(target) and target.type.base in _KINDS:
            sources.add_edges(product(places([target]), places([source])))

    for statement in (s for routine in effects.program.values() for s in walk(routine.body)):
        if type(statement) is Assign:
            join(statement.target, statement.value)
        elif type(statement) is Io:
            named |= places(value for key, value in statement.specifiers if key in _NAMING)
        for call in calls_in(statement):
            callee = effects.callee(call)
            for formal, actual in bindings(call, callee).items() if callee else ():
                join(Ref(formal), actual)
                if callee and formal in effects.summaries[callee.name].writes:
                    join(actual, Ref(formal))
    return {*sources.reached(named)}
