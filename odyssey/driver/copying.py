"""The head without derivatives, with its SAVE variables in COMMON where they can be put back."""

from dataclasses import replace

from odyssey.analysis.selection import select
from odyssey.derive.link import linkage_of, linked, needed, spellings
from odyssey.driver.generation import Output, saved_blocks
from odyssey.driver.passes import COPYING, run_passes
from odyssey.driver.preparation import preparation
from odyssey.driver.request import Request
from odyssey.emit import emit_units
from odyssey.ir import BlockData, Program, Routine
from odyssey.normalise.cloning import fresh_name
from odyssey.runtime import runtime_files


def generate_copy(program: Program, request: Request) -> Output:
    selection = select(program, request.head, request.wrt, request.of)
    state = preparation(program, selection, request)
    run_passes(COPYING, state)
    name = fresh_name(f"{state.program[state.head].source_name[:50]}_COPY", state.taken)
    routines = state.program | {name: replace(state.program[state.head], name=name)}
    reached = needed([linkage_of(routines[name])], [name], routines)
    units: list[Routine | BlockData] = [*(routines[r.name] for r in reached), *state.block_data]
    names = spellings([linkage_of(unit) for unit in units], [name], state.taken)
    text = emit_units([linked(unit, spelt) for unit, spelt in zip(units, names, strict=True)])
    files = runtime_files(program) | {f"{name.lower()}.f": text}
    return Output(files, name, selection, (), (name,), saved_blocks(state.program, names))
