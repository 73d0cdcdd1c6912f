"""Pass a whole variable and an offset, in place of a piece of it."""

from collections.abc import Collection
from dataclasses import replace

from odyssey.analysis.aliasing import actual
from odyssey.analysis.effects import Effects
from odyssey.ir import LONG, Call, GlobalName, Program, Ref, Routine, Symbol
from odyssey.ir.build import ONE, convert, sub
from odyssey.ir.edit import by_value, edit_calls
from odyssey.normalise.aliasing.merge import Merge, merged
from odyssey.normalise.flat_views import Prologue


def with_offsets(effects: Effects, dummies: Collection[tuple[GlobalName, Symbol]]) -> Program:
    """For these dummies of these routines, in every call. No bounds may mention them."""
    indices = {
        name: [k for k, dummy in enumerate(routine.dummies) if (name, dummy) in dummies]
        for name, routine in effects.program.items()
    }

    def changed(routine: Routine) -> Routine:
        written = effects.of_body(routine.body).writes
        if pattern := tuple(Merge((k,), has_offsets=True) for k in indices[routine.name]):
            clone = merged(routine, pattern, routine, effects)[0]
            routine = replace(clone, copy_of=routine.source_name)
        prologue = Prologue(routine, lambda symbol: effects.storage.location(symbol) in written)

        def passing(call: Call) -> Call:
            args = list(call.args)
            for index in indices[callee.name] if (callee := effects.callee(call)) else ():
                args[index] = Ref(actual(call, index).symbol)
                args.append(by_value(convert(sub(prologue.index(actual(call, index)), ONE), LONG)))
            return replace(call, args=tuple(args)) if len(args) > len(call.args) else call

        return prologue.finish(edit_calls(routine, passing))

    return {name: changed(routine) for name, routine in effects.program.items()}
