"""The IR of program units: from the cache, or else parsed in parallel and then cached."""

import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace

from odyssey import cache
from odyssey.diagnostics import Diagnostic
from odyssey.frontend import pickles
from odyssey.frontend.failure import UnitFailure
from odyssey.frontend.options import Dialect
from odyssey.frontend.source.program_units import ProgramUnit
from odyssey.frontend.source.tree import FileReader, SourceTree
from odyssey.ir import BlockData, Routine
from odyssey.ir.pickling import dumps

Lowered = tuple[Routine, ...] | BlockData | UnitFailure

_RECURSION_LIMIT = 250_000  # a sum takes one level for each term
_STACK_BYTES = 256 * 2**20  # address space, of which only what is used takes memory
_DEEP = threading.Lock()  # both limits belong to the whole process
_MOST_SYNTAX_ERRORS = 10  # of one unit: text that is not fixed form has one on every line
_LINE_BYTES = 4  # an entry starts with the line at which its unit stood


def lower(units: Sequence[ProgramUnit], tree: SourceTree) -> Iterator[Lowered]:
    keys = [_key(unit, tree.options.dialect) for unit in units]
    cached = [_fetch(key, unit) for key, unit in zip(keys, units, strict=True)]
    missing = [unit for unit, result in zip(units, cached, strict=True) if not result]
    fresh = tree.jobs.map(_with_deep_stack, missing)
    for unit, key, result in zip(units, keys, cached, strict=True):
        if not result:
            tree.jobs.store(key, entry := next(fresh))
            result = _load(entry, unit)
        yield _explained(result, unit) if isinstance(result, UnitFailure) else result


def _key(unit: ProgramUnit, dialect: Dialect) -> str:
    """Other options and included files need no part in it: the statements already reflect them."""
    return cache.key(
        b"unit", ascii((dialect, unit.position.file, unit.errors)).encode(), unit.packed
    )


def _fetch(key: str, unit: ProgramUnit) -> Lowered | None:
    if not (entry := cache.fetch(key)):
        return None
    result = _load(entry, unit)
    # A message may hold a line number, which cannot be moved.
    return None if isinstance(result, UnitFailure) and _lines_moved(entry, unit) else result


def _lines_moved(entry: bytes, unit: ProgramUnit) -> int:
    return unit.position.line - int.from_bytes(entry[:_LINE_BYTES])


def _load(entry: bytes, unit: ProgramUnit) -> Lowered:
    found: Lowered = pickles.loads(
        entry[_LINE_BYTES:], unit.position.file, _lines_moved(entry, unit)
    )
    return found


def _explained(failure: UnitFailure, unit: ProgramUnit) -> UnitFailure:
    """A line that was cut short is the likely cause of the first error."""
    first, *others = failure.errors
    for found in unit.diagnostics:
        if found.code == "truncated-line":
            advice = f"{first.advice} The line at {found.position} is cut short. {found.advice}"
            return replace(failure, errors=(replace(first, advice=advice.lstrip()), *others))
    return failure


def _with_deep_stack(reader: FileReader, unit: ProgramUnit) -> bytes:
    """Parsing and pickling recurse as deep as the source nests. Unpickling does not."""
    from concurrent.futures import ThreadPoolExecutor  # slow to import

    with _DEEP:
        limit, stack = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
        sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
        try:
            with ThreadPoolExecutor(1) as thread:
                data = thread.submit(_pickled, unit, reader.options.dialect).result()
        finally:
            sys.setrecursionlimit(limit)
            threading.stack_size(stack)
    return unit.position.line.to_bytes(_LINE_BYTES) + data


def _pickled(unit: ProgramUnit, dialect: Dialect) -> bytes:
    try:
        return dumps(_lowered(unit, dialect))
    except RecursionError:
        message = "this program unit is nested too deeply"
        return dumps(UnitFailure((Diagnostic("error", "too-large", message, unit.position),)))


def _lowered(unit: ProgramUnit, dialect: Dialect) -> Lowered:
    from odyssey.frontend.lower.routines import lower_unit  # slow to import

    errors = unit.errors
    if not unit.code or any(error.code == "too-large" for error in errors):
        return UnitFailure(_abridged(errors))
    result = lower_unit(unit.lines, dialect, has_gaps=bool(errors))
    if not isinstance(result, UnitFailure):
        return result
    # A bad line may have been the start of a statement, whose rest is then no error of its own.
    is_garbled = any(error.code == "syntax" for error in errors)
    more = [error for error in result.errors if error.code != "syntax" or not is_garbled]
    return replace(result, errors=_abridged([*errors, *more]))


def _abridged(errors: Sequence[Diagnostic]) -> tuple[Diagnostic, ...]:
    surplus = set([error for error in errors if error.code == "syntax"][_MOST_SYNTAX_ERRORS:])
    return tuple(error for error in errors if error not in surplus)
