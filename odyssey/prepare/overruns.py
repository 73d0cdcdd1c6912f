"""Implicit aliasing: running past a member of COMMON or an EQUIVALENCE class into the next.

Where that is shown, an array over the whole span takes the member's place, which makes the
neighbours one location. Where it depends on sizes at run time, the code tests them and stops.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

from odyssey.analysis.effects import Effects
from odyssey.analysis.sections import Overlap, Sections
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
    Ref,
    Role,
    Routine,
    Statement,
    Stop,
    Symbol,
)
from odyssey.ir.build import compare, number
from odyssey.ir.constants import constant_value, element_count, integer_value
from odyssey.ir.traverse import bodies, escapes, references, rewrite, substitute, walk
from odyssey.ir.types import character
from odyssey.prepare.copies import edit
from odyssey.prepare.views import Frame

_STOP = Symbol("ODYSSEY_STOP", TYPELESS, role=Role.INTRINSIC)
_MOST_CORNERS = 16  # of a loop nest, at which subscripts are tried

Corner = dict[Symbol, Expr]  # values that loop counters surely take together


def expose_overruns(sections: Sections) -> tuple[Program, list[Diagnostic]]:
    spans = _Spans(sections)
    program = {name: spans.visit(routine) for name, routine in sections.effects.program.items()}
    return program, spans.found


class _Spans:
    def __init__(self, sections: Sections) -> None:
        self.sections, self.effects = sections, sections.effects
        self.places = sections.effects.storage.places
        self.found: list[Diagnostic] = []
        self.areas: dict[str | Symbol, Place] = {}
        for cell in self.effects.storage.cells:
            first = self.areas.get(cell.place.area, cell.place)
            self.areas[cell.place.area] = replace(first, end=cell.place.end)

    def rest(self, symbol: Symbol) -> Place | None:
        """The variable and what follows it, if anything does."""
        place = self.places.get(symbol)
        if place is None or symbol.type.base is Base.CHARACTER:
            return None
        end = self.areas[place.area].end
        return replace(place, end=end) if end >= place.end + symbol.type.size else None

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
        callee, args = self.effects.callee(call), list(call.args)
        tests: list[Statement] = []
        for index, given in enumerate(call.args if callee else ()):
            if type(given) is not Ref or not (span := self.rest(given.symbol)):
                continue
            overrun = self.sections.overrun(routine, call, index)
            last, name = integer_value(overrun.last), given.symbol.name
            if overrun.verdict is Overlap.DOES or (overrun.verdict is Overlap.MAY and last):
                end = span.start + last * given.type.size if last else span.end
                span = replace(span, end=min(end, span.end))
                if span.end > self.places[given.symbol].end:
                    args[index] = self.within(spans.get(given.symbol, span), given, frame)
                    verb = "does" if overrun.verdict is Overlap.DOES else "may"
                    what = f"{callee and callee.source_name} {verb} run past the end of {name}"
                    self.warn(what, given.symbol, call.position, (routine.name, call.callee.name))
            elif overrun.verdict is Overlap.MAY and overrun.last and given.type.is_differentiable:
                tests.append(_guard(call, given.symbol, overrun.last))
        return tests, call if args == list(call.args) else replace(call, args=tuple(args))

    def by_subscript(self, routine: Routine) -> dict[Symbol, Place]:
        """The arrays whose subscripts leave them, each with all that it may reach."""
        spans: dict[Symbol, Place] = {}
        for statement, corners in _with_corners(routine.body, [{}]):
            for ref in references(statement):
                array = ref.symbol
                if not ref.subscripts or array not in self.places or array in spans:
                    continue
                if array.type.base is not Base.CHARACTER and (span := self.reach(ref, corners)):
                    spans[array] = span
                    what = f"a subscript does run outside {array.name}"
                    self.warn(what, array, statement.position, (routine.name,))
        return spans

    def reach(self, ref: Ref, corners: list[Corner]) -> Place | None:
        place, area = self.places[ref.symbol], self.areas[self.places[ref.symbol].area]
        tried = (tuple(substitute(s, corner) for s in ref.subscripts) for corner in corners)
        offsets = [byte_offset(Ref(ref.symbol, subscripts)) for subscripts in tried]
        known = [offset for offset in offsets if offset is not None]
        if known and min(known) < 0 and area.start < place.start:
            return replace(area, start=area.start + (place.start - area.start) % ref.type.size)
        # An array declared (1) and given a variable subscript is an old way to name a whole block.
        is_open = len(known) < len(offsets) and place.end - place.start == ref.type.size
        is_open = is_open and all(type(bounds.upper) is Const for bounds in ref.symbol.shape)
        is_past = known and place.start + max(known) >= place.end
        return self.rest(ref.symbol) if is_open or is_past else None

    def warn(self, what: str, symbol: Symbol, position: Position, chain: tuple[str, ...]) -> None:
        area = self.places[symbol].area
        where = f"COMMON /{area}/" if isinstance(area, str) else "its EQUIVALENCE class"
        advice = (
            "Fortran forbids this, and an optimising compiler may change the result. "
            f"Derivatives treat {symbol.name} and the neighbours that are reached as one array."
        )
        message = f"{what}, into its neighbours in {where}"
        self.found.append(
            Diagnostic("warning", "implicit-aliasing", message, position, advice, chain)
        )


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


def _guard(call: Call, variable: Symbol, last: Expr) -> Statement:
    position = replace(call.position, comments=())
    text = (
        f"{PurePath(position.file).name}:{position.line}: {call.callee.name} runs past the end "
        f"of {variable.name}, which would spoil the derivative [implicit-aliasing]"
    )
    stop = Call(_STOP, (Const(text, character(len(text))),), position)
    return If(compare(last, ".GT.", number(element_count(variable) or 0)), (stop,), (), position)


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
