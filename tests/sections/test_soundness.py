"""Every answer that claims something is held against traces of random programs."""

import random
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import product

import pytest

from odyssey.analysis.owner import Analyses
from odyssey.analysis.sections import Overlap
from odyssey.frontend import Options, read
from odyssey.ir import Call, Do

from .tracing import IllegalError, Trace, address, local_arrays, source, value


def reads_first(events):
    written = set()
    for event in events:
        if event.is_write:
            written.add(event.address)
        elif event.address not in written:
            return True
    return False


def check_hull(hull, span, events, trace):
    if hull.bounds is None:
        return False
    ranges = [(value(b.lower, span.integers), value(b.upper, span.integers)) for b in hull.bounds]
    box = {address(trace.array, s) for s in product(*(range(a, b + 1) for a, b in ranges))}
    touched = [event.address for event in trace.events[span.start : span.end]]
    exists = trace.size if trace.array.bounds[-1][1] else max(touched, default=-1) + 1
    assert all(place < exists for place in box)
    assert not hull.is_whole or {event.address for event in events} <= box
    return hull.is_whole


def check_call(ask, call, events, claims):
    first, second, common = ({e.address for e in events if e.index == k} for k in (3, 4, None))
    answer = ask("may_overlap", call, 3, 4)
    claims[answer] += 1
    assert answer is not Overlap.NEVER or not first & second
    assert answer is not Overlap.DOES or not (first and second) or first & second
    if common and ask("may_overlap_common", call, 3, call.args[3].symbol) is Overlap.NEVER:
        assert not first & common


def check_trace(ask, head, array, trace, claims):
    loops = {span.what.body: span.what for span in trace.spans if type(span.what) is Do}
    assert ask("reads_entry_value", array) or not reads_first(trace.events)
    for span in trace.spans:
        events, is_body = trace.events[span.start : span.end], type(span.what) is tuple
        run = span.what if is_body else (span.what,)
        claims["hull"] += check_hull(ask("hull", run, array), span, events, trace)
        for access in [(e.statement, e.ref) for e in events[-1:] if e.ref]:
            some = [event for event in events if (event.statement, event.ref) == access]
            claims["only"] += check_hull(ask("hull", run, array, (access,)), span, some, trace)
        if type(span.what) is Call:
            check_call(ask, span.what, events, claims)
        if not is_body and not trace.stopped and ask("must_cover", span.what, array):
            claims["cover"] += 1
            assert not reads_first(events)
            assert len({event.address for event in events}) == trace.size
        if span.what in loops and ask("is_private", loops[span.what], array):
            claims["private"] += any(not event.is_write for event in events)
            assert not reads_first(events)
        for k, event in enumerate(events if span.what in loops or span.what is head.body else ()):
            access = event.statement, event.ref
            if event.ref and not event.is_write and ask("survives", access, span.what):
                claims["survives"] += 1
                assert not any(e.is_write and e.address == event.address for e in events[k:])


def check_seed(seed, path, claims):
    path.write_text(source(seed))
    program = read([path], Options(line_length=132), heads=["HEAD"]).program
    head, sections, rng = program["HEAD"], Analyses(program).sections, random.Random(seed)
    ask = cache(lambda question, *args: getattr(sections, question)(head, *args))
    for array in [symbol for symbol in local_arrays(head) if symbol.name == "A"][:1]:
        for _ in range(12):
            trace = None
            with suppress(IllegalError):
                trace = Trace(program, rng)
            if trace:
                check_trace(ask, head, array, trace, claims)


@pytest.mark.slow
def test_answers_agree_with_traces(tmp_path):
    claims = Counter()
    for seed in range(50):
        check_seed(seed, tmp_path / f"seed{seed}.f", claims)
    kinds = "hull", "only", "cover", "private", "survives", Overlap.NEVER, Overlap.DOES
    assert all(claims[kind] for kind in kinds), claims
