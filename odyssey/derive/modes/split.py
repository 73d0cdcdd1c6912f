"""One run of the original, then any number of linear sweeps: the head is split like a callee."""

from collections.abc import Sequence

from odyssey.analysis.effects import Effects
from odyssey.analysis.storage import Cell, Location, Locations, is_global
from odyssey.derive.derivation import call_of, entry_point
from odyssey.derive.reverse.clobbering import changing_bounds
from odyssey.derive.reverse.frames import ScalarPool
from odyssey.derive.reverse.reversal import Reversal, Style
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


def entry_points(reversal: Reversal, names: Sequence[str], effects: Effects) -> list[Routine]:
    """The routine that records and the one that reads, around the head's two sweeps."""
    variant, derivatives = reversal.linearized.name, reversal.linearized.derivatives
    head, (recorder, reader) = reversal.linearized.routine, names
    at, bounds = head.position.uncommented, changing_bounds(effects.program[head.name], effects)
    # Unlike our own callers, the user does not hand back the scalars that the head overwrites.
    frame = reversal.sweeps.frame(ScalarPool(), True, None, at)
    writes = effects.summaries[head.name].writes
    needs = [
        frame.keep(f.name, Ref(f), 0, False) if f in writes and not f.shape else Ref(f)
        for f in reversal.backward[variant].needs
    ]
    call = Call(procedure(head.name), (), at)
    sweep: Body = (call_of(backward_name(variant), (*needs, *map(Ref, derivatives)), call),)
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

    at_start = FALSE if reversal.style is Style.SPLIT else TRUE
    return [
        entry_point(head, recorder, (), on_own_tape(ahead, TRUE, TRUE)),
        entry_point(head, reader, derivatives, on_own_tape(back, FALSE, at_start)),
    ]


def not_kept_by_owner(head: Routine, effects: Effects) -> Locations:
    """What other calls overwrite. A tape's owner keeps a copy of COMMON and of SAVE variables."""

    def is_kept(place: Location) -> bool:
        area = place.place.area if type(place) is Cell else None
        is_saved = type(area) is OwnName and area.purpose is Purpose.SAVED
        return is_saved or place in effects.storage.user_common

    written = filter(is_global, effects.summaries[head.name].writes)
    return frozenset(place for place in written if not is_kept(place))
