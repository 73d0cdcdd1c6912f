"""One run of the original, then any number of linear sweeps: the head is split like a callee."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from odyssey.analysis.storage import is_global
from odyssey.derive.derivation import Derivation, call_of, entry_point
from odyssey.derive.reverse.frames import ScalarPool
from odyssey.derive.reverse.reversal import Reversal
from odyssey.derive.reverse.sweeps import backward_name, forward_name
from odyssey.ir import (
    Assign,
    Body,
    Call,
    Expr,
    OwnName,
    Purpose,
    Ref,
    Routine,
)
from odyssey.ir.build import FALSE, TRUE, ZERO, procedure, runtime_call, string, temporary
from odyssey.ir.traverse import references, symbols, walk


def split(
    derived: Derivation, names: Sequence[str], without: Collection[str], kind: type[Reversal]
) -> list[Routine]:
    """The routine that records, the one that reads, and their callees."""
    head, (recorder, reader) = derived.head.routine, names
    variant, at = OwnName(head.name, Purpose.HEAD), head.position.uncommented
    reversal = kind(replace(derived, variants=derived.variants | {variant: derived.head}), without)
    bounds = _changing_bounds(derived)
    reversal.callees[variant].clobbered |= derived.sections.effects.locations(bounds)
    callees = reversal.split_callees(())
    # Unlike our own callers, the user does not hand back the scalars that the head overwrites.
    frame = reversal.sweeps.frame(ScalarPool(), True, None, at)
    writes = derived.sections.effects.summaries[head.name].writes
    needs = [
        frame.keep(f.name, Ref(f), 0, False) if f in writes and not f.shape else Ref(f)
        for f in reversal.backward[variant].needs
    ]
    call = Call(procedure(head.name), (), at)
    sweep: Body = (call_of(backward_name(variant), (*needs, *map(Ref, derived.derivatives)), call),)
    for bound in bounds:  # it is lent its old value, for the declarations
        old, new = frame.keep("BOUND", bound, 0, False), temporary("BOUND", bound.type)
        sweep = (Assign(new, bound, at), Assign(bound, old, at), *sweep, Assign(bound, new, at))
    ahead, back = frame.close(
        [(call_of(forward_name(variant), tuple(map(Ref, head.formals)), call),)],
        [sweep],
    )
    if head.alternates and head.result:
        back += (Assign(Ref(head.result), ZERO, at),)

    def on_own_tape(body: Body, to_record: Expr, at_start: Expr) -> Body:
        name = string(recorder)
        opening = runtime_call("ODYSSEY_OPEN_TAPE", (name, to_record, at_start), at)
        return (opening, *body, runtime_call("ODYSSEY_CLOSE_TAPE", (name,), at))

    at_start = FALSE if kind is Reversal else TRUE
    entries = [
        entry_point(head, recorder, (), on_own_tape(ahead, TRUE, TRUE)),
        entry_point(head, reader, derived.derivatives, on_own_tape(back, FALSE, at_start)),
    ]
    return [*map(derived.shadows.declared_in, entries + callees)]


def _changing_bounds(derived: Derivation) -> list[Ref]:
    """What the bounds of the head's arrays read in COMMON, and the head overwrites."""
    head, effects = derived.head.routine, derived.sections.effects
    changing = set(filter(is_global, effects.summaries[head.name].writes))
    arrays = (s for statement in walk(head.body) for s in symbols(statement))
    read = dict.fromkeys(r for array in arrays for b in array.shape for r in references(b))
    return [ref for ref in read if effects.storage.location(ref.symbol) in changing]
