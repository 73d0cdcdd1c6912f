"""Warnings about values that are expected to last from one call to the next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from odyssey.analysis.callgraph import bottom_up, is_cycle
from odyssey.analysis.dataflow import forward
from odyssey.analysis.effects import Effects, targets
from odyssey.analysis.sections import Sections
from odyssey.analysis.storage import Location
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Call, Do, Expr, GlobalName, If, Io, Op, Ref, Routine, Statement, Symbol
from odyssey.ir.constants import element_count
from odyssey.ir.names import root_of
from odyssey.ir.operations import INQUIRIES
from odyssey.ir.traverse import bindings, calls_in, operands

Symbols = frozenset[Symbol]

_LARGEST_ON_STACK = 65536  # bytes; gfortran makes a larger local static


def _own_reads(statement: Statement) -> Iterator[Symbol]:
    """What a statement surely reads itself. A variable that it passes on is left to the callee."""
    skipped = statement.actuals if type(statement) is Call else targets(statement)
    stack: list[Expr] = []
    for expr in operands(statement):
        is_skipped = type(expr) is Ref and any(expr is other for other in skipped)
        stack += operands(expr) if is_skipped else [expr]
    while stack:
        expr = stack.pop()
        if type(expr) is Ref:
            yield expr.symbol
        if type(expr) is not Op or expr.name not in INQUIRIES:
            stack += operands(expr)


def _own_writes(statement: Statement, effects: Effects) -> Iterable[Location]:
    if isinstance(statement, If | Do):
        return [ref.symbol for ref in targets(statement)]
    return effects.of(statement).writes


def _is_static(array: Symbol) -> bool:
    return (element_count(array) or 0) * array.type.size > _LARGEST_ON_STACK


def uninitialised(routine: Routine, effects: Effects, dummies: Symbols) -> Iterator[Diagnostic]:
    """Locals that are read where no assignment can have come before. An ENTRY's dummies are not.

    A large array does keep its values unasked, so for it one branch with no assignment is enough.
    """
    unset: dict[Statement, list[Symbol]] = {}
    saved = set(routine.saved)

    def is_local(location: Location) -> bool:
        return (
            type(location) is Symbol
            and location.is_user_variable
            and not (location in dummies or location in saved or location in effects.storage.places)
        )

    large = {
        place
        for place in effects.of_body(routine.body).writes
        if type(place) is Symbol and is_local(place) and _is_static(place) and not routine.recursive
    }

    def step(statement: Statement, assigned: frozenset[Location]) -> frozenset[Location]:
        new = [w for w in _own_writes(statement, effects) if w not in assigned and is_local(w)]
        if type(statement) is Do:  # taken to run
            new += large.intersection(effects.of(statement).writes)
        after = assigned.union(new) if new else assigned
        known = after if type(statement) is Io else assigned
        unset[statement] = [s for s in _own_reads(statement) if s not in known and is_local(s)]
        return after

    def join(one: frozenset[Location], other: frozenset[Location]) -> frozenset[Location]:
        return (one | other) - large.intersection(one ^ other)

    forward(routine.body, frozenset[Location](), step, join)
    first = {symbol: statement for statement in reversed(unset) for symbol in unset[statement]}
    for symbol, statement in reversed(first.items()):
        yield Diagnostic(
            "warning",
            "uninitialised",
            f"{symbol.name} {'may be' if symbol in large else 'is'} read here before anything in "
            f"{routine.source_name} has set it",
            statement.position,
            "If it should keep its value from an earlier call, name it in a SAVE statement: "
            "the generated code keeps nothing else.",
            (root_of(routine.name),),
        )


@dataclass(frozen=True)
class _Use:
    """Of the saved state and a routine's formals."""

    exposed: Symbols = frozenset()  # may be read as it was on entry
    assigned: Symbols = frozenset()  # is surely set on return


def lasting_state(
    sections: Sections, head: GlobalName, state: dict[Symbol, Routine]
) -> list[Diagnostic]:
    """Warn of saved variables that a call of the head may read before it sets them."""
    effects = sections.effects
    uses = dict.fromkeys(effects.program, _Use())
    for group in bottom_up(effects.graph) if state else ():
        for _ in range(len(group) + 1 if is_cycle(effects.graph, group) else 1):
            for name in filter(uses.__contains__, group):
                uses[name] = _use(effects.program[name], sections, state, uses)
    lasting: dict[Routine, list[str]] = {}
    for symbol, host in state.items():
        if symbol in uses[head].exposed:
            lasting.setdefault(host, []).append(symbol.name)
    return [
        Diagnostic(
            "warning",
            "saved-state",
            f"{host.name} keeps {', '.join(names)} from one call of {head} to the next",
            host.position,
            "The generated code has a copy of its own, which starts from the DATA values and "
            f"which your own calls of {host.name} or its entries do not share. To share it, put "
            "it in COMMON.",
            (root_of(host.name),),
        )
        for host, names in lasting.items()
    ]


def _use(
    routine: Routine, sections: Sections, state: dict[Symbol, Routine], uses: dict[GlobalName, _Use]
) -> _Use:
    effects, formals = sections.effects, set(routine.formals)
    exposed: set[Symbol] = set()

    def step(statement: Statement, assigned: Symbols) -> Symbols:
        read, written = list(_own_reads(statement)), targets(statement)
        for call in calls_in(statement):
            callee = effects.callee(call)
            if callee is None:
                read += (actual.symbol for actual in call.args if type(actual) is Ref)
                continue
            use = uses[callee.name]
            read += (symbol for symbol in use.exposed if symbol in state)
            assigned_there = [Ref(symbol) for symbol in use.assigned if symbol in state]
            for formal, actual in bindings(call, callee).items():
                if type(actual) is Ref:
                    read += [actual.symbol] if formal in use.exposed else []
                    assigned_there += [actual] if formal in use.assigned else []
            written += assigned_there if call is statement else []
        exposed.update(s for s in read if s not in assigned and (s in state or s in formals))
        whole = (ref.symbol for ref in written if not (ref.symbol.shape or ref.substring))
        return assigned.union(s for s in whole if s in state or s in formals)

    assigned = forward(routine.body, Symbols(), step, frozenset.intersection)
    filled = [s for s in routine.saved if s.shape and not sections.reads_entry_value(routine, s)]
    return _Use(frozenset(exposed.difference(filled)), assigned or frozenset())
