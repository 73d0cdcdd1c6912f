"""What statements and routines may read and may write, by whole variable, bottom-up."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from odyssey.analysis.callgraph import bottom_up, call_graph, is_cycle
from odyssey.analysis.storage import Location, Storage, is_global
from odyssey.ir import (
    Assign,
    Base,
    Call,
    Do,
    Expr,
    ImpliedDo,
    Io,
    Linear,
    Namelist,
    Pop,
    Program,
    Ref,
    Role,
    Routine,
    Statement,
    Stop,
    Symbol,
)
from odyssey.ir.traverse import bindings, bodies, calls_in, operands, subexpressions, symbols

_INQUIRE_INPUTS = ("UNIT", "FILE")
_STATUS_OUTPUTS = ("IOSTAT", "IOMSG", "SIZE", "NEWUNIT")


@dataclass(frozen=True, slots=True)
class Effect:
    reads: frozenset[Location] = frozenset()
    writes: frozenset[Location] = frozenset()
    is_visible: bool = False  # it may do I/O or stop
    is_opaque: bool = False  # it reaches a routine without source, which may change any COMMON

    @property
    def touches(self) -> frozenset[Location]:
        return self.reads | self.writes


def combined(effects: Iterable[Effect]) -> Effect:
    parts = list(effects)
    return Effect(
        frozenset().union(*(part.reads for part in parts)),
        frozenset().union(*(part.writes for part in parts)),
        any(part.is_visible for part in parts),
        any(part.is_opaque for part in parts),
    )


def io_items(items: Iterable[Expr]) -> Iterator[Expr]:
    """The data of an I/O or DATA list, out of their implied DOs and namelists."""
    for item in items:
        if isinstance(item, ImpliedDo):
            yield from io_items(item.items)
        else:
            yield from item.members if isinstance(item, Namelist) else [item]


def io_targets(io: Io) -> list[Ref]:
    """What an I/O statement may assign."""
    found: list[Expr | None] = [io.result]
    found += (expr.counter for expr in subexpressions(io) if type(expr) is ImpliedDo)
    for name, value in io.specifiers:
        if name == "NML" and io.keyword == "READ":
            found += io_items([value])
        elif (
            name in _STATUS_OUTPUTS
            or (io.keyword == "INQUIRE" and name not in _INQUIRE_INPUTS)
            or (io.keyword == "WRITE" and name == "UNIT" and value.type.base is Base.CHARACTER)
        ):
            found.append(value)
    if io.keyword == "READ":
        found += io_items(io.items)
    return [ref for ref in found if type(ref) is Ref]


def targets(statement: Statement) -> list[Ref]:
    """What a statement assigns itself, not through a callee or a nested statement."""
    match statement:
        case Assign(target) | Linear(target) | Do(target):
            return [target]
        case Pop(popped):
            return list(popped)
        case Io():
            return io_targets(statement)
    return []


class Effects:
    """The effects of a program's routines, and of any statement that calls them."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.storage = Storage(program.values())
        self.graph = call_graph(program)
        self.summaries = dict.fromkeys(program, Effect())  # on formals and COMMON only
        self._dummies = {dummy for routine in program.values() for dummy in routine.dummies}
        self._known: dict[Statement, Effect] = {}
        for group in bottom_up(self.graph):
            routines = [program[name] for name in group if name in program]
            while any([self._summarise(routine) for routine in routines]):  # noqa: C419
                if not is_cycle(self.graph, group):
                    break
                self._known = {}

    def _summarise(self, routine: Routine) -> bool:
        """Work out the summary again, and say whether it grew."""
        whole = self.of_body(routine.body)
        bounds = {
            self.storage.location(symbol)
            for array in (*routine.dummies, *(s for s in whole.touches if type(s) is Symbol))
            for dimension in array.shape
            for symbol in symbols(dimension)
        }
        formals = set(routine.formals)
        reads, writes = (
            frozenset(place for place in touched if place in formals or is_global(place))
            for touched in (whole.reads | bounds, whole.writes)
        )
        summary = Effect(reads, writes, whole.is_visible, whole.is_opaque)
        changed = summary != self.summaries[routine.name]
        self.summaries[routine.name] = summary
        return changed

    def callee(self, call: Call) -> Routine | None:
        """None for a dummy procedure, or when there is no source."""
        return None if call.callee in self._dummies else self.program.get(call.callee_name)

    def locations(self, exprs: Iterable[Expr]) -> frozenset[Location]:
        """The variables that the expressions mention."""
        return frozenset(
            self.storage.location(symbol)
            for expr in exprs
            for symbol in symbols(expr)
            if symbol.role in (Role.VARIABLE, Role.VIEW)
        )

    def of_body(self, body: Iterable[Statement]) -> Effect:
        return combined([self.of(statement) for statement in body])

    def of(self, statement: Statement) -> Effect:
        """With the statements nested in it."""
        if statement not in self._known:
            parts = [self._of_call(call) for call in calls_in(statement)]
            if type(statement) is not Call:
                parts.append(self._own(statement))
            parts += [self.of_body(body) for body in bodies(statement)]
            self._known[statement] = parts[0] if len(parts) == 1 else combined(parts)
        return self._known[statement]

    def _own(self, statement: Statement) -> Effect:
        assigned = targets(statement)
        read = [expr for expr in operands(statement) if not any(expr is ref for ref in assigned)]
        read += (part for ref in assigned for part in operands(ref))
        writes = frozenset(self.storage.location(ref.symbol) for ref in assigned)
        return Effect(self.locations(read), writes, isinstance(statement, Io | Stop))

    def _of_call(self, call: Call) -> Effect:
        callee = self.callee(call)
        if callee is None:
            passed = [Ref(actual.symbol) for actual in call.actuals if type(actual) is Ref]
            is_opaque = call.callee.role is not Role.INTRINSIC
            return Effect(self.locations(call.args), self.locations(passed), True, is_opaque)
        summary = self.summaries[callee.name]
        read: list[Expr] = []
        written: list[Expr] = [call.result] if call.result else []
        for formal, actual in bindings(call, callee).items():
            read += [actual] if formal in summary.reads else operands(actual)
            if type(actual) is Ref and formal in summary.writes:
                written.append(Ref(actual.symbol))
        return Effect(
            self.locations(read) | frozenset(filter(is_global, summary.reads)),
            self.locations(written) | frozenset(filter(is_global, summary.writes)),
            summary.is_visible,
            summary.is_opaque,
        )
