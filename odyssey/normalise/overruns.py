"""Implicit aliasing: running past a member of COMMON or an EQUIVALENCE class into the next.

Where that is shown, an array over the whole span takes the member's place, which makes the
neighbours one location. Where it depends on sizes at run time, the code tests them and stops.
Where no test can tell, a short span is made one array too, and a long one gets a warning.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property, reduce

from odyssey.analysis.accesses import accesses
from odyssey.analysis.aliasing import actual
from odyssey.analysis.owner import Analyses
from odyssey.analysis.sections import Overlap, Positive
from odyssey.analysis.sections.answers import Overrun
from odyssey.analysis.storage import Storage
from odyssey.diagnostics import Diagnostic
from odyssey.ir import (
    Base,
    Call,
    Const,
    Do,
    Expr,
    GlobalName,
    Io,
    Loop,
    Op,
    Ref,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.arrays import constant_shape, has_assumed_size
from odyssey.ir.build import ONE, number, sub
from odyssey.ir.constants import element_count, integer_value
from odyssey.ir.names import root_of
from odyssey.ir.storage_layout import Place
from odyssey.ir.traverse import bindings, calls, walk
from odyssey.jobs import Job, Jobs
from odyssey.normalise.flat_views import Prologue
from odyssey.normalise.guards import Excesses, Guards, Visit, extreme, fixed_value, visits
from odyssey.normalise.neighbours import Neighbours, joined
from odyssey.normalise.widening import Repairs

_WORD = 8  # bytes
_Unchecked = tuple[Routine, Statement, Symbol]  # it may leave the array, and nothing tests that


def find_overruns(
    analyses: Analyses, inputs: Collection[Symbol], excesses: Excesses
) -> tuple[dict[GlobalName, Repairs], list[Diagnostic]]:
    """`inputs` have derivatives, even if nothing writes them. `excesses` are tested as well."""
    areas, unchecked = Neighbours(analyses, inputs), list[_Unchecked]()
    finders: dict[GlobalName, _Finder] = {}

    def note_subscripts() -> None:
        for name, routine in analyses.program.items():
            given = {s: dict(excesses[s]) for s in walk(routine.body) if s in excesses}
            if given or routine.commons or routine.equivalences:
                finders[name] = _Finder(routine, areas, analyses, given, unchecked)
                finders[name].note_subscripts()

    asking = [(n, None) for n, r in analyses.program.items() if any(_shared_arguments(r, analyses))]
    jobs = Jobs(analyses, need_arithmetic=False)
    answers = jobs.run("Measuring arguments", _overruns, asking, meanwhile=note_subscripts)
    overruns = {name: answer for (name, _), answer in zip(asking, answers, strict=True)}
    repairs = {name: finder.repairs(overruns.get(name, [])) for name, finder in finders.items()}
    found = [diagnostic for finder in finders.values() for diagnostic in finder.found]
    needed = {name: own for name, own in repairs.items() if any(own)}
    return needed, found + _unchecked_warning(unchecked)


def _unchecked_warning(unchecked: list[_Unchecked]) -> list[Diagnostic]:
    """One for the program, since one run of it answers them all."""
    if not unchecked:
        return []
    routine, statement, array = unchecked[0]
    others = len({other.name for _, _, other in unchecked}) - 1
    message = f"nothing shows that {array.name} is not overrun here, into the storage beside it"
    message += f"; so it is with {others} more array{'s' * (others > 1)}" * (others > 0)
    advice = (
        "If one is, a derivative can be wrong. Run the original once with -fcheck=bounds, and "
        "declare any array that it reports long enough to cover its neighbours."
    )
    chain = (root_of(routine.name),)
    return [
        Diagnostic("warning", "unchecked-subscript", message, statement.position, advice, chain)
    ]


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


class _Finder:
    def __init__(
        self,
        routine: Routine,
        areas: Neighbours,
        analyses: Analyses,
        excesses: Excesses,
        unchecked: list[_Unchecked],
    ) -> None:
        self.routine, self.areas, self.analyses = routine, areas, analyses
        self.found: list[Diagnostic] = []
        self.effects, self.places = analyses.effects, areas.storage.places
        self.prologue = Prologue(routine)
        self.spans: dict[Symbol, Place] = {}  # of arrays that the routine's subscripts may leave
        self.guards = Guards(self.effects, excesses)
        self.unchecked = unchecked  # in the whole program
        self.doubts: list[tuple[Statement, Ref, int]] = []

    def note_subscripts(self) -> None:
        """`doubts` gets the elements that need a test, each with the side that it may leave."""
        unsure = [
            (visit, ref)
            for visit in visits(self.routine.body)
            for ref in dict.fromkeys(filter(self.is_shared, accesses(visit.statement).references))
            if not self.by_subscript(visit, ref)
        ]
        sides = ((visit, ref, sign) for visit, ref in unsure for sign in (1, -1))
        self.doubts = [
            (v.statement, r, sign) for v, r, sign in sides if self.needs_test(v, r, sign)
        ]

    def repairs(self, overruns: list[Overrun]) -> Repairs:
        excesses = [
            (s, ref.symbol, sign, self.excess(s, ref, sign)) for s, ref, sign in self.doubts
        ]
        arguments, guards = self.by_calls(overruns), self.guards
        guards.place(self.routine.body if guards.excesses else (), [])
        for statement, array, sign, excess in excesses:
            if (statement, excess) not in guards.hoisted and (statement, excess) not in guards.due:
                self.widen(array, self.untested(statement, array, sign))

        spans = {array: span for array, span in self.spans.items() if span != self.places[array]}
        return Repairs(guards.before, spans, arguments)

    @cached_property
    def outer(self) -> set[Statement]:
        """The statements outside inner loops. A routine without loops may be called in one."""
        loops = [s for s in walk(self.routine.body) if isinstance(s, Do | Loop)]
        if not loops and self.analyses.graph.predecessors(self.routine.name):
            return set()
        inner = (s.body for s in loops if not any(type(n) in (Do, Loop) for n in walk(s.body)))
        return {*walk(self.routine.body)}.difference(*map(walk, inner))

    def is_shared(self, ref: Ref) -> bool:
        return bool(ref.subscripts) and _is_shared(ref, self.areas.storage)

    def is_watched(self, variable: Symbol) -> bool:
        return variable not in self.spans and self.areas.matters(variable)

    def widen(self, array: Symbol, span: Place | None) -> None:
        if span:
            self.spans[array] = joined(span, self.spans.get(array, span))

    def untested(self, statement: Statement, array: Symbol, sign: int) -> Place | None:
        """What to widen an array to that may be left unseen. Failing that, it gets the warning."""
        run = self.areas.short_run(array, sign)
        if not run and self.areas.run(array, sign):
            self.unchecked.append((self.routine, statement, array))
        return run

    def needs_test(self, visit: Visit, ref: Ref, sign: int) -> bool:
        """On one side. Where that costs little, the array is widened instead."""
        statement, array = visit.statement, ref.symbol
        span, place = self.spans.get(array, self.places[array]), self.places[array]
        is_widened = span.end > place.end if sign > 0 else span.start < place.start
        is_real_end = sign > 0 and array.type.is_differentiable and self.is_watched(array)
        if is_widened or not (self.areas.run(array, sign) or is_real_end):
            return False
        if type(statement) is Call and self.starts_array(statement, ref):
            return False  # what the callee touches decides
        index = self.prologue.index(ref)
        excess = sub(index, number(element_count(array) or 0)) if sign > 0 else sub(ONE, index)
        verdict = self.analyses.sections.constants.positive_at(self.routine, statement, excess)
        if verdict is Positive.NEVER:
            return False
        cheap = self.areas.short_run if verdict is Positive.LIKELY else self.areas.tiny_run
        self.widen(array, run := cheap(array, sign))
        return not run

    def starts_array(self, call: Call, ref: Ref) -> bool:
        callee = self.effects.callee(call)
        dummies = [d for d, a in bindings(call, callee).items() if a == ref] if callee else []
        return not callee or any(
            len(self.analyses.aliasing.few_elements(ref, callee, dummy)) == 0 for dummy in dummies
        )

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

    def excess(self, statement: Statement, ref: Ref, sign: int) -> Expr:
        """Note what is positive where the element is outside. One subscript often tells."""
        array, index = ref.symbol, ref.subscripts[-1]
        first, last = constant_shape(array)[-1]
        if integer_value(index) is not None or array in self.routine.collapsed:
            index, first, last = self.prologue.index(ref), 1, element_count(array)
        excess = sub(index, number(last or 0)) if sign > 0 else sub(number(first or 0), index)
        side = "past the end" if sign > 0 else "off the start"
        if type(statement) is not Io:  # which may stop half-way
            what = f"{self.routine.source_name} runs {side} of {array.name}"
            self.guards.excesses.setdefault(statement, {}).setdefault(excess, what)
            # Once the program has its warning, a test is only worth what it saves in widening.
            run = self.areas.short_run if self.unchecked else self.areas.run
            if run(array, sign) and statement in self.outer and not accesses(statement).is_lazy:
                self.guards.due.add((statement, excess))
        return excess

    def by_subscript(self, visit: Visit, ref: Ref) -> bool:
        """Note the span of an array that a subscript leaves. True if it plainly stays inside."""
        array = ref.symbol
        index, count = self.prologue.index(ref), element_count(array) or 0
        if 1 <= (integer_value(index) or 0) <= count:
            return True
        ends = [extreme(visit.loops, index, sign) for sign in (-1, 1)]
        least, most = values = [fixed_value(end) for end, _ in ends]
        if least is not None and most is not None and least >= 1 and most <= count:
            return True
        is_sure = visit.is_sure and all((fixed_value(n) or 0) > 0 for _, ns in ends for n in ns)
        known = [v for v in (values if is_sure else [fixed_value(index)]) if v is not None]
        does = any(not 1 <= value <= count for value in known)
        is_shown = visit.is_sure and self.is_shown(visit.statement, ends[1][0], array)
        if does or is_shown or self.is_open(array):
            span = self.areas.around(array) if does and min(known) < 1 else self.areas.rest(array)
            if array not in self.spans:
                self.warn(does, array, span, visit.statement)
            self.widen(array, span)
        return False

    def by_calls(self, overruns: list[Overrun]) -> dict[Call, dict[int, Place]]:
        """The arguments that must be widened."""
        found: dict[Call, dict[int, Place]] = {}
        arguments = _shared_arguments(self.routine, self.analyses)
        for (call, callee, index), overrun in zip(arguments, overruns, strict=True):
            given = actual(call, index)
            spans = [self.span(call, callee, given, overrun)]
            if overrun.may_be_before:
                spans.append(self.untested(call, given.symbol, -1))
            if any(spans):
                span = reduce(joined, filter(None, (*spans, self.spans.get(given.symbol))))
                if span != self.places[given.symbol]:
                    found.setdefault(call, {})[index] = span
        return found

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
        is_exact = overrun.reached and overrun.reached == overrun.last
        run = self.areas.tiny_run(variable, 1) if is_exact else self.untested(call, variable, 1)
        if (
            overrun.reached
            and not run
            and (variable.type.is_differentiable or self.areas.run(variable, 1))
        ):
            excess, what = (
                sub(overrun.reached, number(count)),
                f"{name} runs past the end of {variable.name}",
            )
            self.guards.excesses.setdefault(call, {}).setdefault(excess, what)
            self.guards.due.add((call, excess))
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
