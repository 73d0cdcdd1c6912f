"""The head without derivatives, with its SAVE variables in COMMON where they can be put back."""

from dataclasses import replace

from odyssey.analysis.selection import select
from odyssey.derive.link import linkage_of, linked, needed, spellings
from odyssey.driver.generation import Output, saved_blocks
from odyssey.driver.opening import opened
from odyssey.driver.outer import OuterRoutines
from odyssey.driver.packing import Packing
from odyssey.driver.passes import COPYING, run_passes
from odyssey.driver.preparation import preparation
from odyssey.driver.request import Request
from odyssey.emit import emit_units
from odyssey.ir import BlockData, Program, Routine
from odyssey.normalise.cloning import fresh_name


def generate_copy(program: Program, request: Request) -> Output:
    opening = opened(program, request)
    program, request = opening.program, opening.request
    selection = select(program, request.head, request.wrt, request.of)
    state = preparation(program, selection, request)
    run_passes(COPYING, state)
    head = state.program[state.head]
    name = fresh_name(f"{head.source_name[:50]}_COPY", state.taken)
    routines = program | state.program | {name: replace(head, name=name)}
    outer = []
    if opening.boundary:
        core = replace(head, name=(core_name := f"{name}_CORE"), dummies=head.formals, result=None)
        outer = [OuterRoutines(opening, state).copy(name, core_name)]
        routines |= {name: outer[0], core_name: replace(core, copy_of=head.source_name)}
    reached = needed([linkage_of(routines[name])], [name], routines)
    units: list[Routine | BlockData] = [*(routines[r.name] for r in reached), *state.block_data]
    names = spellings([linkage_of(unit) for unit in units], [name], state.taken)
    text = emit_units([linked(unit, spelt) for unit, spelt in zip(units, names, strict=True)])
    packing = Packing(program, head, (name,), opening.boundary, outer)
    files, saved = packing.files({name: text}), saved_blocks(state.program, names)
    return Output(files, name, selection, (), (name,), saved, packing.replaced)
