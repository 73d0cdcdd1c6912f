"""A program with every intermediate value as an output.

Probes record each real value that is assigned, each branch taken and each call. Differentiated like
any other program, it gives the tangent of every value, and takes a cotangent seed on any.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from odyssey.check.bench import Bench, Outcome
from odyssey.diagnostics import Position
from odyssey.frontend import read
from odyssey.ir import (
    LONG,
    TYPELESS,
    Assign,
    Base,
    Call,
    Expr,
    If,
    Op,
    Role,
    Routine,
    Statement,
    Symbol,
    Sync,
    Type,
)
from odyssey.ir.build import convert, number
from odyssey.ir.threads import sync_of
from odyssey.ir.traverse import transform
from odyssey.ir.types import real_of
from odyssey.native.builder import Builder
from odyssey.native.loading import Array, Library

_PROBE = Symbol("ODYSSEY_PROBE", TYPELESS, role=Role.PROCEDURE)
_VALUE = Type(Base.REAL, 8, "REAL*8")
_PASSING_MODES = frozenset({"%VAL", "%REF"})  # they say how to pass a value, and compute none

Event = Literal["value", "branch", "entry", "call", "return"]


@dataclass(frozen=True)
class Probe:
    """A point in the program that makes a record each time that it is passed."""

    event: Event
    routine: str
    position: Position


@dataclass(frozen=True)
class Occurrence:
    """One execution of a probe."""

    probe: Probe
    callers: tuple[Probe, ...]  # outermost first
    call: int  # which call of its routine this is, from 1
    rank: int | None  # None if there is only one


def _instrumented(routine: Routine, probes: list[Probe]) -> Routine:
    def probe_call(event: Event, position: Position, value: Expr | None = None) -> Call:
        probes.append(Probe(event, routine.source_name, position))
        args = number(len(probes)), convert(value or number(0), _VALUE)
        return Call(_PROBE, args, position.uncommented)

    def record(value: Expr, position: Position) -> list[Statement]:
        parts = [value] if value.type.is_differentiable else []
        if value.type.base is Base.COMPLEX:
            parts.append(Op("AIMAG", (value,), real_of(value.type)))
        return [probe_call("value", position, part) for part in parts]

    def with_probes(statement: Statement) -> Sequence[Statement]:
        at = statement.position
        match statement:
            case Assign(target):
                return [statement, *record(target, at)]
            case If(condition, then, otherwise):
                arms = ((probe_call("branch", at), *arm) for arm in (then, otherwise))
                return [If(condition, next(arms), next(arms), at)]
            case Call(_, args) if sync_of(statement) is Sync.PARALLEL:  # records need one order
                return [replace(statement, args=(number(1, LONG), *args[1:]))]
            case Call(_, args) if not sync_of(statement):
                computed = (
                    arg for arg in args if type(arg) is Op and arg.name not in _PASSING_MODES
                )
                before = [p for arg in computed for p in record(arg, at)]
                return [*before, probe_call("call", at), statement, probe_call("return", at)]
        return [statement]

    body = transform(routine.body, with_probes)
    return replace(routine, body=(probe_call("entry", routine.position), *body))


class Window:
    """The records that one run has kept, in the order in which they were made.

    A rank that fills its window goes on unrecorded, so what others record later is left out.
    """

    def __init__(self, records: Array, ranks: int, width: int) -> None:
        self._size, self._width = len(records), width
        probes = records[::width].reshape(ranks, -1)
        times = records[2::width].reshape(ranks, -1) if width > 2 else np.zeros_like(probes)
        is_full = probes[:, -1] != 0
        kept = np.flatnonzero((probes != 0) & (times <= times[is_full, -1].min(initial=np.inf)))
        # A run that is shifted may go on for longer, so one rank's window is taken whole.
        kept = kept if width > 2 else np.arange(probes.size)
        self._order = kept[np.argsort(times.ravel()[kept], kind="stable")]
        self.is_last, self.ranks = not is_full.any(), self._order // probes.shape[1]
        self.path = self.probes(records)

    def probes(self, records: Array) -> Array:
        """Their numbers, in this or another run."""
        found: Array = records[:: self._width][self._order]
        return found

    def values(self, records: Array) -> Array:
        found: Array = records[1 :: self._width][self._order]
        return found

    def seeds(self, weights: Array) -> Array:
        """On the first of its values."""
        records = np.zeros(self._size)
        records[1 :: self._width][self._order[: len(weights)]] = weights
        return records


class Trace:
    """The instrumented program, built, and a search through the records of its runs."""

    def __init__(self, builder: Builder, bench: Bench, widened: Sequence[int]) -> None:
        """It runs at the bench's point, with reals of the `widened` kinds made quadruple."""
        self.probes: list[Probe] = []
        self._ranks, sources = bench.folder.ranks, builder.sources
        file = Path(__file__).with_name("probe_ranks.f" if self._ranks > 1 else "probe.f")
        program = {name: _instrumented(r, self.probes) for name, r in sources.program.items()}
        program |= read([file]).program
        traced = replace(
            builder,
            sources=replace(sources, program=program, files=(*sources.files, file)),
            request=replace(builder.request, of=("/ODYSSEY_TRACE/RECORD",)),
        )
        library = Library(traced.build(["tangent", "cotangent"], widened), traced.interface)
        [self.records] = traced.interface.of
        self._count = traced.interface.variable("/ODYSSEY_TRACE/COUNT")
        shapes = {s: library.common(s).shape for s in (self.records, self._count)}
        dimensions = replace(bench.dimensions, shapes=bench.dimensions.shapes | shapes)
        self._bench = replace(bench, library=library, dimensions=dimensions)

    def window(self, run: Outcome) -> Window:
        width = self._bench.dimensions.shapes[self.records][0]
        return Window(run.values[self.records], self._ranks, width)

    def search(self, look: Callable[[Bench], tuple[Window, int | None]]) -> Occurrence | None:
        """Call `look` on one window of records after another, until it finds one or time is up.

        `look` returns the window, and the index of the record that it has found.
        """
        callers: list[list[Probe]] = [[] for _ in range(self._ranks)]
        calls: Counter[tuple[int, str]] = Counter()
        passed, deadline = np.zeros(self._ranks, int), time.monotonic() + self._bench.seconds
        while not passed.any() or time.monotonic() < deadline:
            point = {**self._bench.point, self._count: -passed.squeeze()}
            window, found = look(replace(self._bench, point=point))
            for site, rank in zip(window.path[:found], window.ranks, strict=False):
                probe = self.probes[int(site) - 1] if site else None
                if probe and probe.event == "entry":
                    calls[rank, probe.routine] += 1
                elif probe and probe.event == "call":
                    callers[rank].append(probe)
                elif probe and probe.event == "return":
                    callers[rank].pop()
            if found is not None:
                probe, rank = self.probes[int(window.path[found]) - 1], int(window.ranks[found])
                named = rank if self._ranks > 1 else None
                return Occurrence(probe, tuple(callers[rank]), calls[rank, probe.routine], named)
            if window.is_last:
                break
            passed += np.bincount(window.ranks, minlength=self._ranks)
        return None
