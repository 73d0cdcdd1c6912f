"""A program with every intermediate value as an output.

Probes record each real value that is assigned, each branch taken and each call. Differentiated like
any other program, it gives the tangent of every value, and takes a cotangent seed on any.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from odyssey.check.bench import Bench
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

_PROBE_FILE = Path(__file__).with_name("probe.f")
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


class Trace:
    """The instrumented program, built, and a search through the records of its runs."""

    def __init__(self, builder: Builder, bench: Bench, widened: Sequence[int]) -> None:
        """It runs at the bench's point, with reals of the `widened` kinds made quadruple."""
        self.probes: list[Probe] = []
        sources = builder.sources
        program = {name: _instrumented(r, self.probes) for name, r in sources.program.items()}
        program |= read([_PROBE_FILE]).program
        traced = replace(
            builder,
            sources=replace(sources, program=program, files=(*sources.files, _PROBE_FILE)),
            request=replace(builder.request, of=("/ODYSSEY_TRACE/RECORD",)),
        )
        library = Library(traced.build(["tangent", "cotangent"], widened), traced.interface)
        [self.records] = traced.interface.of
        self._count = traced.interface.variable("/ODYSSEY_TRACE/COUNT")
        shapes = {s: library.common(s).shape for s in (self.records, self._count)}
        dimensions = replace(bench.dimensions, shapes=bench.dimensions.shapes | shapes)
        self._bench = replace(bench, library=library, dimensions=dimensions)

    def search(self, look: Callable[[Bench], tuple[Array, int | None]]) -> Occurrence | None:
        """Call `look` on one window of records after another, until it finds one or time is up.

        `look` returns the window's probe numbers, and the index of the record that it has found.
        """
        callers: list[Probe] = []
        calls: Counter[str] = Counter()
        for bench in self._windows():
            numbers, found = look(bench)
            for probe in (self.probes[int(n) - 1] for n in numbers[:found] if n):
                if probe.event == "entry":
                    calls[probe.routine] += 1
                elif probe.event == "call":
                    callers.append(probe)
                elif probe.event == "return":
                    callers.pop()
            if found is not None:
                probe = self.probes[int(numbers[found]) - 1]
                return Occurrence(probe, tuple(callers), calls[probe.routine])
            if not numbers[-1]:
                break
        return None

    def _windows(self) -> Iterator[Bench]:
        start, deadline = 0, time.monotonic() + self._bench.seconds
        while start == 0 or time.monotonic() < deadline:
            yield replace(self._bench, point={**self._bench.point, self._count: np.asarray(-start)})
            start += self._bench.dimensions.shapes[self.records][1]
