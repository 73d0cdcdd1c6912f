"""What the backward sweep has for OpenMP's directives, and for the reads that threads share."""

from dataclasses import replace

from odyssey.derive.transpose import assignment
from odyssey.ir import (
    INTEGER,
    LONG,
    Assign,
    Body,
    Call,
    Derivative,
    Do,
    Linear,
    Ref,
    Symbol,
    Sync,
)
from odyssey.ir.arrays import is_element
from odyssey.ir.build import ONE, add, convert, number, temporary
from odyssey.ir.edit import by_value
from odyssey.ir.threads import WAITS, atomic, critical, sync, sync_of, takes_turns, threads_call

_OPPOSITE = {Sync.ATOMIC: Sync.END_ATOMIC, Sync.END_ATOMIC: Sync.ATOMIC}


def mirrored(call: Call, is_reversed: bool) -> Body:
    """For the linear sweep. If that is not reversed it is a tangent, whose sums need exclusion."""
    kind, at = sync_of(call), call.position.uncommented
    if kind is Sync.TURN:
        return (threads_call("ODYSSEY_AWAIT_TURN", at),)
    if not is_reversed:
        return () if takes_turns(call) else (replace(call, position=at),)
    if kind in (Sync.SUM, Sync.END_SUM):
        opening, closing = critical("ODYSSEY_RULE", (), at)
        return (closing if kind is Sync.SUM else opening,)
    if kind in WAITS:
        return (sync(Sync.BARRIER, at),)
    return (sync(_OPPOSITE[kind], at),) if kind in _OPPOSITE else ()


def carried_out(linear: Linear) -> Body:
    """A transposed statement. If it keeps a contended target, it adds to that exclusively."""
    if not (linear.terms and linear.terms[0].is_contended):
        return (assignment(linear),)
    target, at = linear.target, linear.position
    if not is_element(target):
        return critical("ODYSSEY_SUM", (assignment(linear),), at)
    part = Ref(Symbol("PART", target.type, origin=Derivative()))
    update = Assign(target, add(target, part), at.uncommented)
    return assignment(Linear(part, linear.terms[1:], at)), *atomic((update,), at.uncommented)


def with_locked_ends(loop: Do, reach: int) -> Do:
    """Only the trips within `reach` of either end can meet another thread's, so they take locks."""
    at, part = loop.position.uncommented, temporary("PART", INTEGER)
    ends = temporary("FIRST", LONG), temporary("LAST", LONG)
    limits = (by_value(convert(limit, LONG)) for limit in (loop.start, loop.stop, loop.step))
    begin = threads_call(
        "ODYSSEY_BEGIN_PART", at, by_value(part), *limits, number(reach, LONG), *ends
    )
    start, stop = (temporary(name, loop.counter.type) for name in ("FROM", "TO"))
    body: Body = (
        begin,
        *(Assign(limit, end, at) for limit, end in zip((start, stop), ends, strict=True)),
        replace(loop, start=start, stop=stop),
        threads_call("ODYSSEY_END_PART", at),
    )
    return Do(part, ONE, number(3), ONE, body, at)
