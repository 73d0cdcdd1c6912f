"""What a checkpointed loop has to keep, so that its steps can be run again."""

from collections.abc import Collection
from dataclasses import dataclass

import networkx as nx

from odyssey.analysis.callgraph import calls_in
from odyssey.analysis.effects import Effects
from odyssey.analysis.sections import Sections
from odyssey.analysis.storage import Cell, Location, is_global
from odyssey.derive.clearing import has_unknown_size
from odyssey.diagnostics import SourceError
from odyssey.ir import Base, Do, Ref, Role, Routine, Symbol
from odyssey.ir.layout import layout
from odyssey.ir.traverse import calls, walk
from odyssey.prepare.files import STORE_BLOCK


@dataclass(frozen=True)
class State:
    """Variables; for arrays the section that the loop uses, in terms of its entry values."""

    snapshot: list[Ref]  # what a step may read before writing it, and the loop writes
    constants: list[Ref]  # what the loop only reads, but is gone by the backward sweep
    work: list[Ref]  # what each step writes before reading it


def state(loop: Routine, sections: Sections, lost: Collection[Location]) -> State:
    """Raises SourceError if the steps cannot be run again."""
    effects = sections.effects
    step = effects.program[next(calls(loop.body)).callee.name]
    _refuse_missing_source(loop, effects)
    written, read = effects.summaries[loop.name].writes, effects.summaries[step.name].reads
    counters = {s.counter.symbol for s in walk(loop.body) if type(s) is Do}
    found = State([], [], [])
    for variable in _variables(loop, effects):
        place = effects.storage.location(variable)
        is_text = variable.type.base is Base.CHARACTER  # its length may have to be kept
        if place in written:
            is_read = place in read and sections.reads_entry_value(step, variable)
            part = found.snapshot if is_read or is_text or variable in counters else found.work
        elif place in lost and (place in read or is_text):
            part = found.constants
        else:
            continue
        part.append(_used(loop, variable, sections))
    return found


def _refusal(
    loop: Routine, why: str, advice: str = "", code: str = "not-replayable"
) -> SourceError:
    message = f"this step cannot be replayed for checkpointing: {why}"
    return SourceError(code, message, loop.position, advice)


def _refuse_missing_source(loop: Routine, effects: Effects) -> None:
    reached = (name for name in nx.dfs_preorder_nodes(effects.graph, loop.name))
    for routine in (effects.program[name] for name in reached if name in effects.program):
        for call in (call for statement in walk(routine.body) for call in calls_in(statement)):
            if effects.callee(call) is None and call.callee.role is not Role.INTRINSIC:
                name = call.callee.name
                why = f"{name}, called at {call.position}, has no source and may have effects"
                advice = f"Add the file that defines {name} to the sources."
                raise _refusal(loop, why, advice, "missing-source")


def _variables(loop: Routine, effects: Effects) -> list[Symbol]:
    """The dummies, and members that make up the COMMON which the loop touches."""
    storage, touched = effects.storage, effects.summaries[loop.name].touches
    cells: dict[Location, list[Symbol]] = {c: [] for c in storage.cells if c in touched}
    for member in layout(loop):
        cells.get(storage.location(member), []).append(member)
    for cell, views in cells.items():
        assert isinstance(cell, Cell) and is_global(cell)
        if STORE_BLOCK in str(cell.place.area):
            raise _refusal(loop, "it passes active data through a file")
        members, end = [], cell.place.start
        for view in sorted(views, key=lambda v: (storage.places[v].start, -storage.places[v].end)):
            if storage.places[view].start <= end < storage.places[view].end:
                members.append(view)
                end = storage.places[view].end
        cells[cell] = members
        # The tape keeps of a LOGICAL only whether it is true.
        is_punned = any(m.type.base is Base.LOGICAL for m in members) and any(
            m.type.base is not Base.LOGICAL for m in cell.members
        )
        if is_punned or end < cell.place.end:
            advice = "Declare the block alike everywhere."
            raise _refusal(loop, f"the declarations of {cell.name} are too unlike", advice)
    dummies = [dummy for dummy in loop.dummies if dummy.role is not Role.PROCEDURE]
    return dummies + [member for members in cells.values() for member in members]


def _used(loop: Routine, variable: Symbol, sections: Sections) -> Ref:
    if not variable.shape:
        return Ref(variable)
    if not variable.type.size:
        raise _refusal(loop, f"{variable.name} is an array of strings of assumed length")
    hull = sections.hull(loop, loop.body, variable)
    if hull.is_whole and hull.bounds:
        return Ref(variable, hull.bounds)
    if variable in loop.dummies and has_unknown_size(variable):
        raise SourceError(
            "unknown-size",
            f"checkpointing needs a copy of {variable.name}, and its size is not known",
            loop.position,
            f"Declare its size or, in the head, give it with --size {variable.name}=EXPR.",
        )
    return Ref(variable, variable.shape)
