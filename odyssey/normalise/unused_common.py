"""Drop the COMMON blocks that a routine declares, as by an INCLUDE, and has no use for."""

from collections.abc import Collection
from dataclasses import replace

from odyssey.analysis.accesses import mentioned
from odyssey.analysis.callgraph import call_graph, solve_bottom_up
from odyssey.ir import Common, GlobalName, Program, Routine, Symbol
from odyssey.ir.arrays import in_declaration
from odyssey.ir.constants import element_count
from odyssey.ir.traverse import symbols, walk


def without_unused_common(program: Program, head: GlobalName, named: Collection[Symbol]) -> Program:
    """A block stays if the routine or one that it reaches mentions it.

    The head keeps all of its own, and each way of declaring a block stays in one routine at least,
    so the storage is cut up as before. So does the declaration of a variable that is `named`.
    """
    graph = call_graph(program)
    own = {name: _mentioned_blocks(routine) for name, routine in program.items()}
    used = dict(own)
    solve_bottom_up(
        graph, used, lambda name: own[name].union(*(used.get(c, ()) for c in graph[name]))
    )
    seen: set[object] = set()

    def pruned(routine: Routine) -> Routine:
        if routine.name == head or routine.rule:
            return routine
        kept = tuple(c for c in routine.commons if c.name in used[routine.name] or is_needed(c))
        return routine if len(kept) == len(routine.commons) else replace(routine, commons=kept)

    def is_needed(common: Common) -> bool:
        form = common.name, *((member.type, element_count(member)) for member in common.members)
        is_new = form not in seen
        seen.add(form)
        return is_new or any(member in named for member in common.members)

    return {name: pruned(routine) for name, routine in program.items()}


def _mentioned_blocks(routine: Routine) -> frozenset[GlobalName]:
    if not routine.commons:
        return frozenset()
    used = {*routine.formals, *routine.saved}
    used.update(s for statement in walk(routine.body) for s in symbols(statement))
    used.update(ref.symbol for group in routine.equivalences for ref in group)
    used.update(mentioned(target for data in routine.data for target in data.targets))
    used.update(*map(in_declaration, [*used]))
    return frozenset(
        common.name for common in routine.commons if not used.isdisjoint(common.members)
    )
