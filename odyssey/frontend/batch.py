"""Parsing many units: from the cache where it can be, and on all cores where that pays."""

import pickle
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from odyssey import cache
from odyssey.diagnostics import Diagnostic, SourceError
from odyssey.frontend.source.lines import Line
from odyssey.frontend.source.program_units import Unit
from odyssey.ir import BlockData, Routine
from odyssey.workers import cores, workers

Parsed = tuple[Routine, ...] | BlockData | Diagnostic

_STATEMENTS_PER_WORKER = 2_000  # fewer are parsed sooner than a process pays for itself
_FRAMES = 250_000  # a sum takes one for each term
_STACK_BYTES = 256 * 2**20  # address space, of which only what is used takes memory
_DEEP = threading.Lock()  # both limits belong to the whole process


def parse(units: Sequence[Unit], real8: bool) -> Iterator[Parsed]:
    """For each unit in turn, its IR or its first error."""
    keys = {unit: _key(unit.lines, real8) for unit in units if not unit.error}
    cached = {unit: cache.fetch(key) for unit, key in keys.items()}
    fresh = _pickles([unit.lines for unit, data in cached.items() if not data], real8)
    for unit in units:
        if error := unit.error:
            yield _explained(error, unit)
            continue
        if not (data := cached.pop(unit)):
            cache.store(keys[unit], data := next(fresh))
        parsed = pickle.loads(data)
        yield _explained(parsed, unit) if isinstance(parsed, Diagnostic) else parsed


def _explained(error: Diagnostic, unit: Unit) -> Diagnostic:
    """A line that was cut short is the likely cause of an error."""
    for found in unit.diagnostics:
        if found.code == "truncated-line":
            advice = f"{error.advice} The line at {found.position} is cut short. {found.advice}"
            return replace(error, advice=advice.lstrip())
    return error


def _key(lines: Sequence[Line], real8: bool) -> str:
    """All other options, and included files, have had their effect on the lines."""
    content = [
        (line.label, line.text, at.file, at.line, at.column, at.comments)
        for line in lines
        for at in [line.position]
    ]
    return cache.key(ascii((real8, content)).encode())


def _pickles(jobs: list[tuple[Line, ...]], real8: bool) -> Iterator[bytes]:
    def work(number: int) -> bytes:
        with _DEEP:
            return _with_deep_stack(jobs[number], real8)

    count = min(cores(), len(jobs), sum(map(len, jobs)) // _STATEMENTS_PER_WORKER)
    with workers(work, count) as submit:
        for future in [*map(submit, range(len(jobs)))]:
            yield future.result()


def _with_deep_stack(lines: tuple[Line, ...], real8: bool) -> bytes:
    """Parsing and pickling recurse as deep as the source nests. Unpickling does not."""
    frames, stack = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(max(frames, _FRAMES))
    try:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(_pickled, lines, real8).result()
    finally:
        sys.setrecursionlimit(frames)
        threading.stack_size(stack)


def _pickled(lines: tuple[Line, ...], real8: bool) -> bytes:
    from odyssey.frontend.lower.routines import (
        read_unit,  # slow to import, and not needed for cached units
    )

    try:
        return pickle.dumps(read_unit(lines, real8))
    except SourceError as error:
        return pickle.dumps(error.diagnostic)
    except RecursionError:
        message = "this program unit is nested too deeply"
        return pickle.dumps(Diagnostic("error", "too-large", message, lines[0].position))
