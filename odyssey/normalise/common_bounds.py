"""Array bounds that mention changing COMMON variables become arguments.

A backward routine is given the values that its scalar dummies had on entry, but finds COMMON as
the whole forward sweep left it.
"""

from dataclasses import replace

from odyssey.analysis.effects import Effects
from odyssey.analysis.storage import is_global
from odyssey.diagnostics import SourceError
from odyssey.ir import Call, Expr, GlobalName, Program, Ref, Routine, Symbol
from odyssey.ir.build import ONE, temporary
from odyssey.ir.edit import by_value, edit_calls, redeclared
from odyssey.ir.storage_layout import Place, byte_offset
from odyssey.ir.traverse import references, rewrite
from odyssey.normalise.aliasing.merge import arrays_of
from odyssey.normalise.flat_views import Prologue


def pass_bounds(effects: Effects, head: GlobalName) -> Program:
    written = set(filter(is_global, effects.summaries[head].writes))
    needs: dict[GlobalName, list[Ref]] = {}
    for name, routine in effects.program.items():
        if written and name != head:
            found = (ref for bound in _bounds(routine, effects) for ref in references(bound))
            changing = (ref for ref in found if effects.storage.location(ref.symbol) in written)
            needs[name] = list(dict.fromkeys(changing))
    if not any(needs.values()):
        return effects.program

    def passing(routine: Routine) -> Routine:
        prologue = Prologue(routine)

        def extended(call: Call) -> Call:
            callee = effects.callee(call)
            if callee is None or not needs.get(callee.name):
                return call
            values = (
                prologue.view(_place(ref, callee, effects), ref.type, callee).at(ONE)
                for ref in needs[callee.name]
            )
            return replace(call, args=(*call.args, *map(by_value, values)))

        changed = prologue.finish(edit_calls(routine, extended))
        return _taking(changed, needs.get(routine.name, []), arrays_of(routine, effects))

    return {name: passing(routine) for name, routine in effects.program.items()}


def _bounds(routine: Routine, effects: Effects) -> list[Expr]:
    """All that decide where an element lies, or how much storage the routine takes."""
    found: list[Expr] = []
    for array in arrays_of(routine, effects):
        if array.shape:
            *leading, last = array.shape
            found += (*leading, last.lower if array in routine.dummies else last)
    return found


def _place(ref: Ref, routine: Routine, effects: Effects) -> Place:
    offset, whole = byte_offset(ref), effects.storage.places[ref.symbol]
    if offset is None:
        message = (
            f"array bounds in {routine.source_name} use a varying element of {ref.symbol.name}"
        )
        raise SourceError("unsupported", message, routine.position, "Pass it as an argument.")
    return Place(whole.area, whole.start + offset, whole.start + offset + ref.type.size)


def _taking(routine: Routine, needed: list[Ref], arrays: list[Symbol]) -> Routine:
    """The routine with a new dummy for each of the values, and its arrays declared by them."""
    if not needed:
        return routine
    values: dict[Expr, Ref] = {ref: temporary(f"{ref.symbol.name}_IN", ref.type) for ref in needed}
    declared = {}
    for array in arrays:
        shape = tuple(rewrite(bounds, lambda e: values.get(e, e)) for bounds in array.shape)
        declared[array] = array if shape == array.shape else replace(array, shape=shape)
    dummies = (*routine.dummies, *(value.symbol for value in values.values()))
    return redeclared(replace(routine, dummies=dummies), declared)
