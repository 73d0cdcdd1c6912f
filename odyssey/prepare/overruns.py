"""Implicit aliasing: running past a member of COMMON or an EQUIVALENCE class into the next.

Where that is shown, an array over the whole span takes the member's place, which makes the
neighbours one location. Where it depends on sizes at run time, the code tests them and stops.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import TypeGuard

from odyssey.analysis.effects import Effects
from odyssey.analysis.sections import Overlap
from odyssey.analysis.storage import Place, byte_offset
from odyssey.diagnostics import Diagnostic, Position
from odyssey.ir import (
    TYPELESS,
    Base,
    Body,
    Call,
    Const,
    Do,
    Exit,
    Expr,
    If,
    Program,
    Range,
    Ref,
    Role,
    Routine,
    Statement,
    Stop,
    Symbol,
)
from odyssey.ir.build import ONE, compare, number
from odyssey.ir.constants import constant_value, element_count, integer_value
from odyssey.ir.traverse import bodies, escapes, references, rewrite, substitute, walk
from odyssey.ir.types import character
from odyssey.prepare.copies import edit
from odyssey.prepare.overlaps import Overlaps
from odyssey.prepare.views import Frame

_STOP = Symbol("ODYSSEY_STOP", TYPELESS, role=Role.INTRINSIC)
_MOST_CORNERS = 16  # of a loop nest, at which subscripts are tried

Corner = dict[Symbol, Expr]  # values that loop counters surely take together


def expose_overruns(overlaps: Overlaps) -> tuple[Program, list[Diagnostic]]:
    spans = _Spans(overlaps)
    program = {name: spans.visit(routine) for name, routine in overlaps.effects.program.items()}
    return program, spans.found


class _Spans:
    def __init__(self, overlaps: Overlaps) -> None:
        self.overlaps, self.effects = overlaps, overlaps.effects
        self.places = overlaps.effects.storage.places
        self.found: list[Diagnostic] = []
        self.areas: dict[str | Symbol, Place] = {}
        for cell in self.effects.storage.cells:
            first = self.areas.get(cell.place.area, cell.place)
            self.areas[cell.place.area] = replace(first, end=cell.place.end)

    def rest(self, symbol: Symbol) -> Place:
        """The variable and all that follows it."""
        place = self.places[symbol]
        return replace(place, end=self.areas[place.area].end)

    def is_shared(self, expr: Expr) -> TypeGuard[Ref]:
        """Characters are left alone: they have no derivatives, and no others for neighbours."""
        is_placed = type(expr) is Ref and expr.symbol in self.places
        return is_placed and expr.type.base is not Base.CHARACTER

    def visit(self, routine: Routine) -> Routine:
        if not (routine.commons or routine.equivalences):
            return routine
        frame, guards = Frame(routine), set[Statement]()
        spans = self.by_subscript(routine)

        def widened(expr: Expr) -> Expr:
            if type(expr) is Ref and expr.subscripts and expr.symbol in spans:
                return self.within(spans[expr.symbol], expr, frame)
            return expr

        def in_statement(statement: Statement) -> list[Statement]:
            if type(statement) is Do:
                return _hoisted(statement, guards, self.effects) if guards else [statement]
            if type(statement) is not Call:
                return [statement]
            tests, call = self.by_call(routine, statement, frame, spans)
            guards.update(tests)
            return [*tests, call]

        changed = edit(routine, in_statement)
        if spans:
            changed = edit(changed, lambda statement: [rewrite(statement, widened)])
        return frame.finish(changed)

    def within(self, span: Place, ref: Ref, frame: Frame) -> Ref:
        view = frame.view(span, ref.type)
        shift = (self.places[ref.symbol].start - span.start) // ref.type.size
        return replace(view, shift=view.shift + shift).at(frame.index(ref))

    def by_call(
        self, routine: Routine, call: Call, frame: Frame, spans: dict[Symbol, Place]
    ) -> tuple[list[Statement], Call]:
        """The tests to make before a call, and the call with its overrun arguments widened."""
        callee, args = self.effects.callee(call), list(call.args)
        tests: list[Statement] = []
        if callee is None:
            return tests, call
        for index, (dummy, given) in enumerate(zip(callee.dummies, call.args, strict=False)):
            if not self.is_shared(given):
                continue
            few = self.overlaps.few_elements(given, callee, dummy)
            if len(few) == 1 or (few and len(given.symbol.shape) > 1):
                continue  # it stays inside if the caller's own subscripts do
            variable, span = given.symbol, self.rest(given.symbol)
            overrun = self.overlaps.sections.overrun(routine, call, index)
            last, count = integer_value(overrun.last), element_count(variable) or 0
            if overrun.verdict is Overlap.DOES or (last or 0) > count:
                end = span.start + last * given.type.size if last else span.end
                span = spans.get(variable, replace(span, end=min(end, span.end)))
                if span != self.places[variable]:
                    args[index] = self.within(span, given, frame)
                verb = "does" if overrun.verdict is Overlap.DOES else "may"
                what = f"{callee.source_name} {verb} run past the end of {variable.name}"
                self.warn(what, variable, span, call.position, (routine.name, callee.name))
            elif given.type.is_differentiable and span != self.places[variable]:
                tests += _guards(call, callee, variable, overrun.reached)
        return tests, call if args == list(call.args) else replace(call, args=tuple(args))

    def by_subscript(self, routine: Routine) -> dict[Symbol, Place]:
        """The arrays whose subscripts leave them, each with all that it may reach."""
        spans: dict[Symbol, Place] = {}
        for statement, corners in _with_corners(routine.body, [{}]):
            for ref in references(statement):
                array = ref.symbol
                is_new = ref.subscripts and array not in spans and self.is_shared(ref)
                if is_new and (reach := self.reach(ref, corners)):
                    verb, spans[array] = reach
                    what = f"a subscript {verb} run outside {array.name}"
                    self.warn(what, array, spans[array], statement.position, (routine.name,))
        return {array: span for array, span in spans.items() if span != self.places[array]}

    def reach(self, ref: Ref, corners: list[Corner]) -> tuple[str, Place] | None:
        """Whether a reference "does" or "may" leave its array, and how far it can then go."""
        place, rest = self.places[ref.symbol], self.rest(ref.symbol)
        tried = (tuple(substitute(s, corner) for s in ref.subscripts) for corner in corners)
        offsets = [byte_offset(Ref(ref.symbol, subscripts)) for subscripts in tried]
        known = [offset for offset in offsets if offset is not None]
        if known and min(known) < 0:
            first = self.areas[place.area].start
            return "does", replace(rest, start=first + (place.start - first) % ref.type.size)
        if known and place.start + max(known) >= place.end:
            return "does", rest
        # An array declared (1) and given a variable subscript is an old way to name a whole block.
        is_open = len(known) < len(offsets) and ref.symbol.shape == (Range(ONE, ONE),)
        return ("may", rest) if is_open else None

    def warn(
        self, what: str, variable: Symbol, span: Place, position: Position, chain: tuple[str, ...]
    ) -> None:
        where = f"COMMON /{span.area}/" if isinstance(span.area, str) else "its EQUIVALENCE class"
        advice = "Fortran forbids this, and an optimising compiler may change the result. "
        if span == self.places[variable]:
            message = f"{what}, and out of {where} as these routines declare it"
            advice += f"No derivative has storage there: declare {variable.name} at its full size."
        else:
            message = f"{what}, into its neighbours in {where}"
            advice += f"Derivatives treat {variable.name} and those neighbours as one array."
        found = Diagnostic("warning", "implicit-aliasing", message, position, advice, chain)
        self.found.append(found)


def _with_corners(body: Body, corners: list[Corner]) -> Iterator[tuple[Statement, list[Corner]]]:
    """Each statement, with first and last values of the counters at which it is sure to run."""
    for statement in body:
        yield statement, corners
        if type(statement) is If:
            known = constant_value(statement.condition)
            yield from _with_corners(statement.then if known is not False else (), [{}])
            yield from _with_corners(statement.otherwise if known is not True else (), [{}])
        elif type(statement) is Do and not any(
            isinstance(s, Exit | Stop) for s in walk([statement])
        ):
            inner = [new for corner in corners for new in _ends(statement, corner)]
            yield from _with_corners(statement.body, inner[:_MOST_CORNERS])
        else:
            for nested in bodies(statement):
                yield from _with_corners(nested, [{}])


def _ends(loop: Do, corner: Corner) -> list[Corner]:
    limits = (loop.start, loop.stop, loop.step)
    start, stop, step = (integer_value(substitute(limit, corner)) for limit in limits)
    if start is None or stop is None or not step:
        return [{}]  # whether it runs at all may depend on the outer counters
    trips = range(start, stop + (1 if step > 0 else -1), step)
    return [corner | {loop.counter.symbol: number(k)} for k in (*trips[:1], *trips[-1:])]


def _guards(call: Call, callee: Routine, variable: Symbol, reached: Expr | None) -> list[Statement]:
    """A test of the furthest element that is sure to be touched, if that varies."""
    if reached is None or integer_value(reached) is not None:
        return []
    position = replace(call.position, comments=())
    text = (
        f"{PurePath(position.file).name}:{position.line}: {callee.source_name} runs past the "
        f"end of {variable.name}, which would spoil the derivative [implicit-aliasing]"
    )
    stop = Call(_STOP, (Const(text, character(len(text))),), position)
    is_past = compare(reached, ".GT.", number(element_count(variable) or 0))
    return [If(is_past, (stop,), (), position)]


def _hoisted(loop: Do, guards: set[Statement], effects: Effects) -> list[Statement]:
    """The loop, after those of its tests that every iteration would make alike."""
    step = integer_value(loop.step)
    if not step or guards.isdisjoint(loop.body) or escapes(loop.body):
        return [loop]
    written = effects.of(loop).writes
    moved = [s for s in loop.body if s in guards and written.isdisjoint(effects.of(s).reads)]
    if not moved:
        return [loop]
    runs = compare(loop.start, ".LE." if step > 0 else ".GE.", loop.stop)
    test = If(runs, tuple(moved), (), moved[0].position)
    guards.add(test)
    return [test, replace(loop, body=tuple(s for s in loop.body if s not in moved))]
