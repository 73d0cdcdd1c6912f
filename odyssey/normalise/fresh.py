"""--fresh: the head starts by putting the SAVE variables back as they were at first.

They are in private COMMON by now. Each such block gets a twin with the same first values, which
nothing writes, and the head copies from that.
"""

from collections.abc import Container
from dataclasses import replace

from odyssey.analysis.callgraph import callees
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    Assign,
    BlockData,
    Body,
    Call,
    GlobalName,
    OwnName,
    Program,
    Purpose,
    Ref,
    Routine,
    Symbol,
)
from odyssey.ir.arrays import loop_nest
from odyssey.ir.edit import copied, edit_calls, redirected
from odyssey.ir.names import has_purpose
from odyssey.ir.storage_layout import layout
from odyssey.normalise.cloning import fresh_name


def starting_afresh(
    program: Program, name: GlobalName, scratch: Container[Symbol], taken: set[str]
) -> Program:
    """The head declares all of COMMON. `scratch` variables are set before they are read."""
    head = program[name]
    places = layout(head)
    saved = {common.name for common in head.commons if has_purpose(common.name, Purpose.SAVED)}
    stale = [s for s in places if places[s].area in saved and s not in scratch]
    if not stale:
        return program
    blocks = {places[symbol].area for symbol in stale}
    for common in (c for c in head.commons if c.is_threadprivate and c.name in blocks):
        message = f"--fresh cannot restore {common.members[0].name}, which is THREADPRIVATE"
        raise SourceError("unsupported", message, common.members[0].position, "Set it in the head.")
    twins = {s: replace(s, name=f"{s.name}_START") for s in places if places[s].area in blocks}
    commons = [
        replace(common, name=_twin(common.name), members=tuple(twins[m] for m in common.members))
        for common in head.commons
        if common.name in blocks
    ]
    equivalences = [
        tuple(replace(ref, symbol=twins[ref.symbol]) for ref in group)
        for group in head.equivalences
        if group[0].symbol in twins
    ]
    at = head.position.uncommented

    def restored(element: Ref) -> Body:
        return (Assign(element, replace(element, symbol=twins[element.symbol]), at),)

    program = _without_calls_of(head, program, taken)
    head = replace(
        head,
        body=(*(s for v in stale for s in loop_nest(Ref(v), restored, at)), *program[name].body),
        commons=(*head.commons, *commons),
        equivalences=(*head.equivalences, *equivalences),
    )
    return program | {name: head}


def twin_data(head: Routine, block_data: tuple[BlockData, ...]) -> tuple[BlockData, ...]:
    """The first values of the twins that the head has."""
    declared = {common.name for common in head.commons}
    twins = (
        replace(
            unit,
            name=_twin(unit.name),
            commons=tuple(replace(common, name=_twin(common.name)) for common in unit.commons),
        )
        for unit in block_data
    )
    return tuple(unit for unit in twins if any(c.name in declared for c in unit.commons))


def _twin(name: GlobalName) -> OwnName:
    return OwnName(name, Purpose.START)


def _without_calls_of(head: Routine, program: Program, taken: set[str]) -> Program:
    """A head that calls itself must not start afresh there, so those calls go to a copy."""
    if not any(head.name in callees(routine) for routine in program.values()):
        return program
    taken.add(inner := fresh_name(head.source_name, taken))

    def inward(call: Call) -> Call:
        return redirected(call, inner) if call.callee_name == head.name else call

    program = program | {inner: replace(head, name=inner, body=copied(head.body))}
    return {name: edit_calls(routine, inward) for name, routine in program.items()}
