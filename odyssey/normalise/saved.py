"""SAVE variables that change move to private COMMON, where all variants of a routine see them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from odyssey.analysis.callgraph import callees, passed_procedures
from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import is_global, members
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    BlockData,
    Common,
    Data,
    GlobalName,
    OwnName,
    Program,
    Purpose,
    Routine,
    Symbol,
)
from odyssey.ir.storage_layout import Area, layout
from odyssey.normalise.data_lists import initialised, part_of_data


def changing_state(effects: Effects, original: Program) -> dict[Symbol, Routine]:
    """The saved locals that may be written, or that share storage with one, and their hosts."""
    saved = {symbol for routine in effects.program.values() for symbol in routine.saved}
    hosts = [routine for routine in original.values() if not saved.isdisjoint(routine.saved)]
    written: set[Symbol] = set()
    for routine in effects.program.values():
        written |= _written(routine, effects)
    # An ENTRY that the head does not reach may write them too.
    reached = {routine.source_name for routine in effects.program.values()}
    if others := {host.name: host for host in hosts if host.name not in reached}:
        wider = Analyses(effects.program | others).effects
        written = written.union(*(_written(other, wider) for other in others.values()))
    state: dict[Symbol, Routine] = {}
    for host in hosts:
        places = layout(host)
        classes: dict[Area, list[Symbol]] = defaultdict(list)
        for symbol, place in places.items():
            if not place.is_common:
                classes[place.area].append(symbol)
        for symbol in host.saved:
            sharing = classes.pop(places[symbol].area, []) if symbol in places else [symbol]
            if not written.isdisjoint(sharing):
                state |= {member: host for member in sharing if member not in state}
    return state


def _written(routine: Routine, effects: Effects) -> set[Symbol]:
    writes = effects.of_routine(routine).writes if routine.saved else ()
    return {
        symbol for location in writes if not is_global(location) for symbol in members(location)
    }


def refuse_split_state(program: Program, original: Program, state: dict[Symbol, Routine]) -> None:
    """A routine without source calls back the user's own routines, which cannot see our copy."""
    pending: list[GlobalName] = [
        name for routine in program.values() for name in passed_procedures(routine)
    ]
    for name in pending if state else ():
        if routine := original.get(name):
            if shared := next((symbol for symbol in routine.saved if symbol in state), None):
                message = (
                    f"{name} keeps {shared.name} between calls, and is called both from here "
                    "and from a routine without source"
                )
                advice = f"Put {shared.name} in COMMON, or add the missing source."
                raise SourceError("saved-state", message, routine.position, advice)
            reached = dict.fromkeys([*callees(routine), *passed_procedures(routine)])
            pending += [other for other in reached if other not in pending]


def move_state(
    program: Program, state: dict[Symbol, Routine]
) -> tuple[Program, tuple[BlockData, ...]]:
    blocks: list[Common] = []
    block_data: list[BlockData] = []
    for host in dict.fromkeys(state.values()):
        moved = [symbol for symbol in state if state[symbol] is host]
        commons = [
            Common(
                OwnName(host.name, Purpose.SAVED, number),
                members,
                is_threadprivate=members[0] in host.threads.private,
            )
            for number, members in enumerate(_blocks(host, moved), 1)
        ]
        blocks += commons
        if data := _data_for(host, set(moved)):
            shared = tuple(group for group in host.equivalences if group[0].symbol in state)
            block_data.append(
                BlockData(OwnName(host.name, Purpose.DATA), tuple(commons), shared, data)
            )

    def stateless(routine: Routine) -> Routine:
        if not any(symbol in state for symbol in routine.saved):
            return routine
        own = {*routine.saved, *layout(routine)}
        commons = [block for block in blocks if not own.isdisjoint(block.members)]
        staying = {symbol for data in routine.data for symbol in initialised(data)}
        return replace(
            routine,
            commons=(*routine.commons, *commons),
            data=_data_for(routine, staying - state.keys()),
            saved=tuple(symbol for symbol in routine.saved if symbol not in state),
        )

    return {name: stateless(routine) for name, routine in program.items()}, tuple(block_data)


def _blocks(host: Routine, moved: list[Symbol]) -> Iterator[tuple[Symbol, ...]]:
    """An EQUIVALENCE class gets a block to itself, since it may reach beyond any one member."""
    places = layout(host)
    yield from ((symbol,) for symbol in moved if symbol in host.threads.private)
    if plain := [s for s in moved if s not in places and s not in host.threads.private]:
        yield tuple(sorted(plain, key=lambda symbol: -symbol.type.kind))  # needs no padding
    for area in dict.fromkeys(places[symbol].area for symbol in moved if symbol in places):
        sharing = [symbol for symbol, place in places.items() if place.area == area]
        yield (min(sharing, key=lambda symbol: places[symbol].start),)


def _data_for(routine: Routine, wanted: Collection[Symbol]) -> tuple[Data, ...]:
    """The part of the routine's DATA that sets these variables."""
    parts = (part_of_data(data, wanted, routine.position) for data in routine.data)
    return tuple(part for part in parts if part.targets)
