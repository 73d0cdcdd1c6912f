"""Saved scalars that every call sets before it reads them need not be saved.

Most are so after a bare SAVE or under -fno-automatic, and would keep their routines from being
inlined, and make them private copies.
"""

from collections import defaultdict
from dataclasses import replace

from odyssey.analysis.accesses import mentioned
from odyssey.analysis.callgraph import call_graph
from odyssey.analysis.liveness import live_on_entry, own_uses_and_kills
from odyssey.ir import Program, Routine, Symbol


def without_needless_saves(program: Program) -> Program:
    entries: dict[tuple[Symbol, ...], list[Routine]] = defaultdict(
        list
    )  # which share their symbols
    for routine in program.values():
        if routine.saved and _candidates(routine):
            entries[routine.saved].append(routine)
    if not entries:
        return program
    graph = call_graph(program)
    cyclic = graph.on_cycles()
    changed: Program = {}
    for saved, routines in entries.items():
        if any(routine.recursive or routine.name in cyclic for routine in routines):
            continue
        needless = _candidates(routines[0])
        for routine in routines:
            needless.difference_update(live_on_entry(routine.body, (), own_uses_and_kills))
        staying = tuple(symbol for symbol in saved if symbol not in needless)
        changed |= {r.name: replace(r, saved=staying) for r in routines if needless}
    return program | changed


def _candidates(routine: Routine) -> set[Symbol]:
    tied = {ref.symbol for group in routine.equivalences for ref in group}
    tied.update(mentioned(target for data in routine.data for target in data.targets))
    tied.update(routine.threads.private)
    return {symbol for symbol in routine.saved if not symbol.shape and symbol not in tied}
