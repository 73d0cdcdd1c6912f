"""Warnings about OpenMP's private variables, where sharing them changes a value."""

from collections import defaultdict
from collections.abc import Iterator

from odyssey.analysis.accesses import accesses
from odyssey.analysis.effects import Effects
from odyssey.analysis.liveness import Live, UsesAndKills, live_on_entry
from odyssey.analysis.locals import Locals
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Do, Routine, Statement, Symbol
from odyssey.ir.directives import PrivateCopies
from odyssey.ir.names import root_of
from odyssey.ir.traverse import symbols, walk


def changed_by_sharing(routine: Routine, effects: Effects) -> Iterator[Diagnostic]:
    """A private variable has its old value after the loop. In generated code it has its last."""
    if not (loops := dict(_marked_loops(routine))):
        return
    private = {loop: _private(loop, copies) for loop, copies in loops.items()}
    outliving, own = _read_afterwards(routine, private), Locals(routine)
    for loop, copies in loops.items():
        written = effects.of(loop).writes
        for symbol in private[loop]:
            is_seen = symbol in outliving[loop] or symbol.name in copies.copied_in
            if effects.storage.location(symbol) in written and (
                is_seen or not own.is_local(symbol)
            ):
                yield Diagnostic(
                    "warning",
                    "openmp",
                    f"{symbol.name} is private to this loop, and its earlier value may be read",
                    loop.position,
                    "Generated code runs on one thread, without the directives, so the loop "
                    f"changes {symbol.name}. Let the loop use a local of its own.",
                    (root_of(routine.name),),
                )


def _marked_loops(routine: Routine) -> Iterator[tuple[Do, PrivateCopies]]:
    """A directive stands above the calls in its loop's limits, if there are any."""
    pending: list[PrivateCopies] = []
    for statement in walk(routine.body):
        pending += (d for d in statement.position.directives if type(d) is PrivateCopies)
        if pending and type(statement) is Do:
            yield statement, pending[-1]
            pending = []


def _private(loop: Do, copies: PrivateCopies) -> list[Symbol]:
    """The counters of the loops are private without being named."""
    inside = list(walk((loop,)))
    names = {*copies.names, *(s.counter.symbol.name for s in inside if type(s) is Do)}
    names -= set(copies.copied_out)
    used = dict.fromkeys(symbol for statement in inside for symbol in symbols(statement))
    return [symbol for symbol in used if symbol.is_user_variable and symbol.name in names]


def _read_afterwards(
    routine: Routine, private: dict[Do, list[Symbol]]
) -> dict[Statement, list[Symbol]]:
    hidden: dict[Statement, set[Symbol]] = defaultdict(set)
    for loop, variables in private.items():
        for statement in walk((loop,)):
            hidden[statement].update(variables)
    outliving: dict[Statement, list[Symbol]] = defaultdict(list)

    def step(statement: Statement, live: Live[Symbol]) -> UsesAndKills[Symbol]:
        if type(statement) is Do and statement in private:
            outliving[statement] = live.among(private[statement])
        found = accesses(statement)
        return set(found.uses) - hidden[statement], set(found.kills) - hidden[statement]

    live_on_entry(routine.body, (), step)
    return outliving
