"""Parsing many units: from the cache where it can be, and on all cores where that pays."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace

from odyssey.diagnostics import Diagnostic, SourceError
from odyssey.frontend import cache
from odyssey.frontend.source.lines import Line
from odyssey.frontend.source.program_units import Unit
from odyssey.ir import BlockData, Routine

Parsed = tuple[Routine, ...] | BlockData | Diagnostic

_STATEMENTS_PER_WORKER = 2_000  # fewer are parsed sooner than a process pays for itself
_FRAMES = 250_000  # a sum takes one for each term
_STACK_BYTES = 256 * 2**20  # address space, of which only what is used takes memory
_DEEP = threading.Lock()  # both limits belong to the whole process


def parse(units: Sequence[Unit], real8: bool) -> Iterator[Parsed]:
    """For each unit in turn, its IR or its first error."""
    keys = {unit: cache.key(unit.lines, real8) for unit in units if not unit.error}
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


def _pickles(jobs: list[tuple[Line, ...]], real8: bool) -> Iterator[bytes]:
    workers = min(_cores(), len(jobs), sum(map(len, jobs)) // _STATEMENTS_PER_WORKER)
    if workers < 2:
        for lines in jobs:
            with _DEEP:
                data = _with_deep_stack(lines, real8)
            yield data
        return
    fork = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, fork, signal.signal, (signal.SIGINT, signal.SIG_IGN))
    try:
        chunk = 1 + len(jobs) // (workers * 32)
        yield from pool.map(_with_deep_stack, jobs, [real8] * len(jobs), chunksize=chunk)
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    """Workers are forked: any other way would run the caller's main script again."""
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 1
    return min(len(os.sched_getaffinity(0)), 8)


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
