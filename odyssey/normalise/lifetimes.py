"""Warnings about values that are expected to last from one call to the next."""

from collections.abc import Iterator

from odyssey.analysis.accesses import accesses
from odyssey.analysis.bitsets import Numbering
from odyssey.analysis.callgraph import solve_bottom_up
from odyssey.analysis.dataflow import forward
from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Location
from odyssey.diagnostics import Diagnostic
from odyssey.immutable import immutable
from odyssey.ir import Assign, Do, GlobalName, Io, Ref, Routine, Statement, Symbol
from odyssey.ir.constants import element_count
from odyssey.ir.names import root_of
from odyssey.ir.traverse import bindings, bodies, calls_in
from odyssey.normalise.first_calls import STATIC_ADVICE, set_by_other_calls

Symbols = frozenset[Symbol]

_LARGEST_ON_STACK = 65536  # bytes; gfortran makes a larger local static


def _is_static(array: Symbol) -> bool:
    return (element_count(array) or 0) * array.type.size > _LARGEST_ON_STACK


def uninitialised(effects: Effects, dummies: Symbols) -> Iterator[Diagnostic]:
    """Locals that are read where no assignment can have come before. An ENTRY's dummies are not.

    A large array does keep its values unasked, so for it one branch with no assignment is enough.
    """
    for routine in effects.program.values():
        yield from _uninitialised(routine, effects, dummies)


def _uninitialised(routine: Routine, effects: Effects, dummies: Symbols) -> Iterator[Diagnostic]:
    whole, saved = effects.of_routine(routine), set(routine.saved)
    own = {s for s in whole.touches if type(s) is Symbol and s.is_user_variable} - saved - dummies
    large = {s for s in own if s in whole.writes and _is_static(s) and not routine.recursive}
    numbering = Numbering[Location](large)
    every_branch = numbering.bits(large)
    unset: dict[Statement, list[Symbol]] = {}

    def step(statement: Statement, assigned: int) -> int:
        written = (effects.own if bodies(statement) else effects.of)(statement).writes & own
        if type(statement) is Do:  # taken to run
            written |= effects.of(statement).writes & large
        read = [ref.symbol for ref in accesses(statement).reads if ref.symbol in own]
        if type(statement) is Assign:  # a sum that starts unset stays so
            written = written.difference(read)
        after = assigned | numbering.bits(written)
        known = after if type(statement) is Io else assigned
        unset[statement] = [symbol for symbol in read if not known & numbering.bit(symbol)]
        return after

    forward(
        routine.body, 0, step, lambda one, other: (one | other) & ~(every_branch & (one ^ other))
    )
    first = {symbol: statement for statement in reversed(unset) for symbol in unset[statement]}
    for symbol, statement in reversed(first.items()):
        yield Diagnostic(
            "warning",
            "uninitialised",
            f"{symbol.name} {'may be' if symbol in large else 'is'} read here before anything in "
            f"{routine.source_name} has set it",
            statement.position,
            STATIC_ADVICE,
            (root_of(routine.name),),
        )
    yield from set_by_other_calls(routine, effects, own - first.keys())


@immutable()
class _Use:
    """Of the saved state and a routine's formals."""

    exposed: Symbols = frozenset()  # may be read as it was on entry
    assigned: Symbols = frozenset()  # is surely set on return


def lasting_state(
    analyses: Analyses, head: GlobalName, state: dict[Symbol, Routine]
) -> dict[Symbol, Routine]:
    """The saved variables that a call of the head may read before it sets them, and their hosts."""
    if not state:
        return {}
    program = analyses.program
    uses = dict.fromkeys(program, _Use())
    solve_bottom_up(analyses.graph, uses, lambda name: _use(program[name], analyses, state, uses))
    return {symbol: host for symbol, host in state.items() if symbol in uses[head].exposed}


def unshared_state(head: GlobalName, state: dict[Symbol, Routine]) -> list[Diagnostic]:
    """Warn that the generated code has a copy of its own of these lasting variables."""
    lasting: dict[Routine, list[str]] = {}
    for symbol, host in state.items():
        lasting.setdefault(host, []).append(symbol.name)
    return [
        Diagnostic(
            "warning",
            "saved-state",
            f"{host.name} keeps {', '.join(names)} from one call of {head} to the next",
            host.position,
            "The generated code has a copy of its own, which starts from the DATA values and "
            f"which your own calls of {host.name} or its entries do not share. To share it, put "
            "it in COMMON. To start each call from the DATA values, give --fresh.",
            (root_of(host.name),),
        )
        for host, names in lasting.items()
    ]


def _use(
    routine: Routine, analyses: Analyses, state: dict[Symbol, Routine], uses: dict[GlobalName, _Use]
) -> _Use:
    effects, formals = analyses.effects, set(routine.formals)
    exposed: set[Symbol] = set()

    def step(statement: Statement, assigned: Symbols) -> Symbols:
        found = accesses(statement)
        read, written = [ref.symbol for ref in found.reads], [*found.writes]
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
    filled = [
        s for s in routine.saved if s.shape and not analyses.sections.reads_entry_value(routine, s)
    ]
    # In a cycle both only grow, so that going round it comes to an end.
    earlier = uses[routine.name]
    return _Use(
        earlier.exposed | exposed.difference(filled), earlier.assigned.union(assigned or ())
    )
