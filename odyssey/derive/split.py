"""One run of the original, then any number of linear sweeps: the head is split like a callee."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from odyssey.analysis.storage import is_global
from odyssey.derive.cotangent import Reversal
from odyssey.derive.derivation import Derivation, call_of, entry_point
from odyssey.derive.reverse.frames import Variables
from odyssey.derive.reverse.sweeps import backward_name, forward_name
from odyssey.diagnostics import SourceError
from odyssey.ir import Assign, Body, Call, Const, Expr, Ref, Routine, Symbol
from odyssey.ir.build import FALSE, TRUE, ZERO
from odyssey.ir.traverse import symbols, walk
from odyssey.ir.types import character
from odyssey.prepare.files import runtime_call


def split(
    derived: Derivation, names: Sequence[str], without: Collection[str], kind: type[Reversal]
) -> list[Routine]:
    """The routine that records, the one that reads, and their callees."""
    head, (recorder, reader) = derived.head.routine, names
    _refuse_changing_bounds(derived)
    variant, at = f"{head.name}#HEAD", replace(head.position, comments=())
    reversal = kind(replace(derived, variants=derived.variants | {variant: derived.head}), without)
    callees = reversal.split_callees(())
    # Unlike our own callers, the user does not hand back the scalars that the head overwrites.
    frame = reversal.sweeps.frame(Variables(), True, None, at)
    writes = derived.sections.effects.summaries[head.name].writes
    needs = [
        frame.keep(f.name, Ref(f), 0, False) if f in writes and not f.shape else Ref(f)
        for f in reversal.backward[variant].needs
    ]
    call = Call(Symbol(head.name, ZERO.type), (), at)
    ahead, back = frame.close(
        [(call_of(forward_name(variant), tuple(map(Ref, head.formals)), call),)],
        [(call_of(backward_name(variant), (*needs, *map(Ref, derived.derivatives)), call),)],
    )
    if head.alternates and head.result:
        back += (Assign(Ref(head.result), ZERO, at),)

    def on_own_tape(body: Body, to_record: Expr, at_start: Expr) -> Body:
        name = Const(recorder, character(len(recorder)))
        opening = runtime_call("ODYSSEY_OPEN_TAPE", (name, to_record, at_start), at)
        return (opening, *body, runtime_call("ODYSSEY_CLOSE_TAPE", (name,), at))

    at_start = FALSE if kind is Reversal else TRUE
    entries = [
        entry_point(head, recorder, (), on_own_tape(ahead, TRUE, TRUE)),
        entry_point(head, reader, derived.derivatives, on_own_tape(back, FALSE, at_start)),
    ]
    return [*map(derived.shadows.declared_in, entries + callees)]


def _refuse_changing_bounds(derived: Derivation) -> None:
    """The linear sweep would find such a bound as the original left it."""
    head, effects = derived.head.routine, derived.sections.effects
    changing = set(filter(is_global, effects.summaries[head.name].writes))
    for array in (s for statement in walk(head.body) for s in symbols(statement)):
        if array.shape and not changing.isdisjoint(effects.locations(array.shape)):
            message = f"{head.name} changes a COMMON variable on which a size of its own depends"
            raise SourceError("unsupported", message, head.position, "Pass it as an argument.")
