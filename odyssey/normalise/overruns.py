"""Implicit aliasing: running past a member of COMMON or an EQUIVALENCE class into the next.

Where that is shown, an array over the whole span takes the member's place, which makes the
neighbours one location. Where it depends on sizes at run time, the code tests them and stops.
Where no test can tell, a short span is made one array too.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache

from odyssey.analysis.aliasing import actual
from odyssey.analysis.owner import Analyses
from odyssey.analysis.sections import Overlap
from odyssey.analysis.sections.answers import Overrun
from odyssey.analysis.storage import Cell, Storage
from odyssey.diagnostics import Diagnostic
from odyssey.ir import (
    Assign,
    Base,
    Body,
    Call,
    Const,
    Expr,
    Op,
    Program,
    Ref,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.arrays import has_assumed_size
from odyssey.ir.build import number, sub
from odyssey.ir.constants import element_count, integer_value
from odyssey.ir.names import root_of
from odyssey.ir.storage_layout import Area, Place
from odyssey.ir.traverse import calls, map_bodies, references, rewrite, symbols
from odyssey.jobs import Job, Jobs
from odyssey.normalise.flat_views import Prologue
from odyssey.normalise.guards import Guards, Visit, extreme, fixed_value, visits

_SHORT = 256  # elements: little is lost by taking so few for one array
_WORD = 8  # bytes


def expose_overruns(
    analyses: Analyses, inputs: Collection[Symbol] = ()
) -> tuple[Program, list[Diagnostic]]:
    """`inputs` have derivatives, even if nothing writes them."""
    areas = _Areas(analyses, inputs)
    program, found = dict(analyses.program), list[Diagnostic]()
    sharing = [routine for routine in program.values() if routine.commons or routine.equivalences]
    asking = [(r.name, None) for r in sharing if any(_shared_arguments(r, analyses))]
    answers = Jobs(analyses, need_arithmetic=False).run("Measuring arguments", _overruns, asking)
    overruns = {name: answer for (name, _), answer in zip(asking, answers, strict=True)}
    for routine in sharing:
        exposer = _Exposer(routine, areas, analyses, found)
        program[routine.name] = exposer.exposed(overruns.get(routine.name, []))
    return program, found


def _is_shared(ref: Ref, storage: Storage) -> bool:
    """Characters are left alone: they have no derivatives, and no others for neighbours."""
    return ref.symbol in storage.places and ref.type.base is not Base.CHARACTER


def _shared_arguments(routine: Routine, analyses: Analyses) -> Iterator[tuple[Call, Routine, int]]:
    for call in calls(routine.body):
        if callee := analyses.effects.callee(call):
            for index, given in enumerate(call.args[: len(callee.dummies)]):
                if type(given) is Ref and _is_shared(given, analyses.storage):
                    yield call, callee, index


def _overruns(job: Job, _: None) -> list[Overrun]:
    """For each of the `_shared_arguments`."""

    def overrun(call: Call, callee: Routine, index: int) -> Overrun:
        given = actual(call, index)
        few = job.analyses.aliasing.few_elements(given, callee, callee.dummies[index])
        if len(few) == 1 or (few and len(given.symbol.shape) > 1):
            return Overrun(Overlap.NEVER, None)  # it stays inside if the caller's subscripts do
        return job.analyses.sections.overrun(job.routine, call, index)

    return [overrun(*argument) for argument in _shared_arguments(job.routine, job.analyses)]


class _Areas:
    """What lies after a variable, in any routine."""

    def __init__(self, analyses: Analyses, inputs: Collection[Symbol]) -> None:
        self.storage = analyses.storage
        self.cells: dict[Area, list[Cell]] = {}
        for cell in self.storage.cells:
            self.cells.setdefault(cell.place.area, []).append(cell)
        written = (summary.writes for summary in analyses.effects.summaries.values())
        self.changing = set(map(self.storage.location, inputs)).union(*written)
        self.matters = cache(self._matters)

    def onwards(self, variable: Symbol) -> list[Cell]:
        place = self.storage.places[variable]
        return [cell for cell in self.cells[place.area] if cell.place.end > place.start]

    def rest(self, variable: Symbol) -> Place:
        place = self.storage.places[variable]
        return place._replace(end=self.cells[place.area][-1].place.end)

    def around(self, variable: Symbol) -> Place:
        """What lies before it too, in whole elements."""
        rest = self.rest(variable)
        first = self.cells[rest.area][0].place.start
        return rest._replace(start=first + (rest.start - first) % variable.type.size)

    def _matters(self, variable: Symbol) -> bool:
        """Storage that is constant has no derivative to spoil."""
        is_local = not self.storage.places[variable].is_common
        return is_local or not self.changing.isdisjoint(self.onwards(variable))

    def short_run(self, variable: Symbol) -> Place | None:
        """The variable and the neighbours of its type, if there are any and they are few."""
        run = place = self.storage.places[variable]
        for cell in self.onwards(variable):
            if any(member.type != variable.type for member in cell.members):
                break
            run = run._replace(end=cell.place.end)
        return run if place.end < run.end <= run.start + _SHORT * variable.type.size else None


class _Exposer:
    def __init__(
        self, routine: Routine, areas: _Areas, analyses: Analyses, found: list[Diagnostic]
    ) -> None:
        self.routine, self.areas, self.analyses, self.found = routine, areas, analyses, found
        self.effects, self.places = analyses.effects, areas.storage.places
        self.prologue = Prologue(routine)
        self.spans: dict[Symbol, Place] = {}  # of arrays that the routine's subscripts may leave
        self.excesses: dict[Statement, dict[Expr, str]] = {}

    def exposed(self, overruns: list[Overrun]) -> Routine:
        visited = list(visits(self.routine.body))
        own = ((visit, ref) for visit in visited for ref in references(visit.statement))
        unsure = [
            (visit, ref)
            for visit, ref in own
            if ref.subscripts
            and _is_shared(ref, self.areas.storage)
            and not self.by_subscript(visit, ref)
        ]
        swept = [
            (visit.statement, ref.symbol, self.excess(visit.statement, ref))
            for visit, ref in unsure
            if self.is_watched(ref.symbol) and type(visit.statement) is Assign
            if any(loop.counter.symbol in symbols(ref) for loop in visit.loops)
        ]
        changed = self.by_calls(overruns)
        guards = Guards(self.effects, self.excesses)
        guards.place(self.routine.body if self.excesses else (), [])
        tested = {array for at, array, excess in swept if (at, excess) in guards.hoisted}
        for _, array, _ in swept:
            if array not in tested and (run := self.areas.short_run(array)):
                self.spans[array] = run

        def widened(expr: Expr) -> Expr:
            if type(expr) is Ref and expr.subscripts and expr.symbol in self.spans:
                return self.within(self.spans[expr.symbol], expr)
            return expr

        def rebuilt(body: Body) -> Body:
            new: list[Statement] = []
            for old in body:
                statement = changed.get(old) or map_bodies(old, rebuilt)
                new += (*guards.before.get(old, ()), rewrite(statement, widened))
            return tuple(new)

        is_widened = any(span != self.places[array] for array, span in self.spans.items())
        if is_widened or guards.before or changed:
            return self.prologue.finish(replace(self.routine, body=rebuilt(self.routine.body)))
        return self.routine

    def is_watched(self, variable: Symbol) -> bool:
        is_real = variable.type.is_differentiable
        return is_real and variable not in self.spans and self.areas.matters(variable)

    def is_open(self, array: Symbol) -> bool:
        """Whether its size is plainly not meant: it is 1, or it ends a block that is longer in
        another routine, where the same storage goes on. A PARAMETER is believed within a block."""
        is_last = any(array is common.members[-1] for common in self.routine.commons)
        goes_on = self.areas.onwards(array)[0].place.end > self.places[array].end
        is_one = has_assumed_size(array) and (is_last or type(array.shape[-1].upper) is Const)
        return is_one or (is_last and goes_on and bool(array.shape))

    def is_shown(self, statement: Statement, element: Expr | None, array: Symbol) -> bool:
        """Whether constants, here or in a caller, put an element past the end."""
        if element is None or not self.is_watched(array):
            return False
        if type(element) is Op and element.name in ("MAX", "MERGE"):
            choices = (arg for arg in element.args if arg.type.base is Base.INTEGER)
            return any(self.is_shown(statement, choice, array) for choice in choices)
        values = self.analyses.sections.constants.at(self.routine, statement, element)
        return max(values, default=0) > (element_count(array) or 0)

    def within(self, span: Place, ref: Ref) -> Ref:
        if span == self.places[ref.symbol]:
            return ref
        view = self.prologue.view(span, ref.type)
        shift = (self.places[ref.symbol].start - span.start) // ref.type.size
        return replace(view, shift=view.shift + shift).at(self.prologue.index(ref))

    def excess(self, statement: Statement, ref: Ref) -> Expr:
        """Note what is positive where the element is past the end. One subscript often tells."""
        array, last = ref.symbol, ref.subscripts[-1]
        excess = sub(self.prologue.index(ref), number(element_count(array) or 0))
        if integer_value(last) is None:
            excess = sub(last, number(integer_value(array.shape[-1].upper) or 0))
        what = f"{self.routine.source_name} runs past the end of {array.name}"
        self.excesses.setdefault(statement, {}).setdefault(excess, what)
        return excess

    def by_subscript(self, visit: Visit, ref: Ref) -> bool:
        """Note the span of an array that a subscript leaves. False if it cannot be told yet."""
        array = ref.symbol
        if array in self.spans:
            return True
        index, count = self.prologue.index(ref), element_count(array) or 0
        ends = [extreme(visit.loops, index, sign) for sign in (-1, 1)]
        least, most = values = [fixed_value(end) for end, _ in ends]
        if least is not None and most is not None and least >= 1 and most <= count:
            return True
        is_sure = visit.is_sure and all((fixed_value(n) or 0) > 0 for _, ns in ends for n in ns)
        known = [v for v in (values if is_sure else [fixed_value(index)]) if v is not None]
        does = any(not 1 <= value <= count for value in known)
        is_shown = visit.is_sure and self.is_shown(visit.statement, ends[1][0], array)
        if not (does or is_shown or self.is_open(array)):
            return False
        span = self.areas.around(array) if does and min(known) < 1 else self.areas.rest(array)
        self.spans[array] = span
        self.warn(does, array, span, visit.statement)
        return True

    def by_calls(self, overruns: list[Overrun]) -> dict[Statement, Call]:
        """The calls that overrun arguments, with those widened."""
        changed: dict[Statement, Call] = {}
        arguments = _shared_arguments(self.routine, self.analyses)
        for (call, callee, index), overrun in zip(arguments, overruns, strict=True):
            given, args = actual(call, index), list(changed.get(call, call).args)
            if span := self.span(call, callee, given, overrun):
                args[index] = self.within(self.spans.get(given.symbol, span), given)
            if args[index] != given:
                changed[call] = replace(call, args=tuple(args))
        return changed

    def span(self, call: Call, callee: Routine, given: Ref, overrun: Overrun) -> Place | None:
        """What an argument must be widened to. If a test will do, it is noted instead."""
        variable, name = given.symbol, callee.source_name
        if overrun.verdict is Overlap.NEVER:
            return None
        last, count = integer_value(overrun.last), element_count(variable) or 0
        does = overrun.verdict is Overlap.DOES
        is_likely = (last or 0) > count or self.is_shown(call, overrun.last, variable)
        if does or is_likely or self.is_open(variable) or not variable.shape:
            span = self.areas.around(variable) if overrun.is_before else self.areas.rest(variable)
            if last:
                span = span._replace(end=min(span.start + last * given.type.size, span.end))
            self.warn(does, variable, span, call, root_of(callee.name))
            return span
        if not self.is_watched(variable):
            return self.spans.get(variable)
        run = self.areas.short_run(variable)
        if overrun.reached and (overrun.reached == overrun.last or not run):
            excesses = self.excesses.setdefault(call, {})
            what = f"{name} runs past the end of {variable.name}"
            excesses.setdefault(sub(overrun.reached, number(count)), what)
            return None
        return run

    def warn(
        self, does: bool, variable: Symbol, span: Place, statement: Statement, *callee: str
    ) -> None:
        where = f"COMMON /{span.area}/" if span.is_common else "its EQUIVALENCE class"
        name, cell = variable.name, self.areas.onwards(variable)[0]
        what = f"{''.join(callee) or 'a subscript'} {'does' if does else 'may'} run outside {name}"
        advice = "Fortran forbids this, and an optimising compiler may change the result. "
        chain = (root_of(self.routine.name), *callee)
        found = Diagnostic("warning", "implicit-aliasing", "", statement.position, advice, chain)
        is_sized = any(member.is_temporary for member in cell.members)  # as by --size
        is_pool = has_assumed_size(variable) and not is_sized
        is_word = cell.place == span and span.end - span.start <= _WORD
        if span == self.places[variable] or (is_pool and is_word):
            message = f"{what}, and out of {where} as the sources declare it"
            advice += f"No derivative has storage there: declare {name} at its full size"
            if (does or is_pool) and span.is_common and self.areas.matters(variable):
                found = replace(found, severity="error", code="unknown-size")
                advice += f", or give its last upper bound with --size {name}=NUMBER"
        else:
            message = f"{what}, into its neighbours in {where}"
            advice += f"Derivatives treat {name} and those neighbours as one array"
        self.found.append(replace(found, message=message, advice=f"{advice}."))
