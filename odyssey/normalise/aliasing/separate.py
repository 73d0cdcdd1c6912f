"""Aliasing through calls, removed top-down: by passing a copy, or by calling a merged clone."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce

from odyssey.analysis.aliasing import Clash, actual
from odyssey.analysis.owner import Analyses
from odyssey.analysis.sections import Overlap
from odyssey.analysis.storage import Cell, Location, is_global
from odyssey.diagnostics import SourceError
from odyssey.graphs import Partition
from odyssey.ir import (
    LONG,
    Assign,
    Base,
    Body,
    Call,
    Expr,
    GlobalName,
    If,
    Program,
    Range,
    Ref,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.build import ONE, add, convert, either, mul, number, sub, temporary
from odyssey.ir.constants import element_count, integer_value
from odyssey.ir.edit import by_value, copied, edit, redirected
from odyssey.ir.names import stub_of
from odyssey.ir.storage_layout import Place, byte_offset
from odyssey.ir.traverse import bindings, calls, rewrite
from odyssey.jobs.surveys import surveyed
from odyssey.normalise.aliasing.merge import Merge, Pattern, bound_copies, dropped, merged
from odyssey.normalise.aliasing.overlaps import Overlaps, of_arrays, separable, survey_overlaps
from odyssey.normalise.aliasing.stretches import stretches_meet
from odyssey.normalise.cloning import Clones
from odyssey.normalise.flat_views import Prologue
from odyssey.normalise.guards import guard


@dataclass
class _Template:
    """What a clone was made from. Sections cannot see through an integer that was merged."""

    routine: Routine
    merges_integers: bool
    calls: dict[Call, Call] = field(default_factory=dict)


def separate_arguments(
    analyses: Analyses, head: GlobalName, taken: set[str], may_test: bool
) -> Program:
    """If it `may_test`, a call whose arguments overlap only for some sizes is made in both ways."""
    separator = _Separator(analyses, taken, may_test)
    return separator.clones.descend(head, separator.visit)


class _Separator:
    def __init__(self, analyses: Analyses, taken: set[str], may_test: bool) -> None:
        self.analyses, self.effects, self.may_test = analyses, analyses.effects, may_test
        self.clones = Clones(self.effects.program, taken)
        self.overlaps = Overlaps(analyses, *surveyed(survey_overlaps, analyses, may_test))
        self.templates: dict[GlobalName, _Template] = {}
        self.views: dict[Symbol, Cell] = {}  # arrays of ours, which the analyses have not seen

    def locate(self, symbol: Symbol) -> Location:
        return self.views.get(symbol) or self.effects.storage.location(symbol)

    def visit(self, routine: Routine) -> Routine:
        if template := self.templates.get(routine.name):
            template.calls = dict(
                zip(calls(routine.body), calls(template.routine.body), strict=True)
            )
        written = self.effects.of_routine(routine).writes
        prologue = Prologue(routine, lambda symbol: self.locate(symbol) in written)

        def is_constant(symbol: Symbol) -> bool:
            location = self.locate(symbol)
            return not (location in written or is_global(location) or symbol in routine.formals)

        def in_statement(call: Statement) -> list[Statement]:
            if type(call) is not Call:
                return [call]
            if not (callee := separable(call, self.effects)):
                return self.with_own_result(call, call)
            tests: dict[Expr, Statement] = {}
            clashes = [
                clash
                for clash in self.clashes(routine, call, callee, tests)
                if not is_constant(actual(call, clash.first).symbol)
            ]
            self.refuse_described(routine, call, callee, clashes)
            copies: list[Statement] = []
            given, clashes = _with_copies(call, callee, clashes, self.analyses, copies)

            def calling(shared: list[Clash]) -> Body:
                merged_call = self.with_merges(routine, prologue, given, callee, shared)
                return tuple(self.with_own_result(merged_call, given))

            body = calling(clashes)
            if found := self.meeting(routine, call, callee, clashes):
                condition, certain = found
                body = (If(condition, body, copied(calling(certain)), call.position.uncommented),)
            return [*tests.values(), *copies, *body]

        return prologue.finish(edit(routine, in_statement))

    def meeting(
        self, routine: Routine, call: Call, callee: Routine, clashes: list[Clash]
    ) -> tuple[Expr, list[Clash]] | None:
        """A test at run time, and the clashes that are left if it fails.

        Blocks of one matrix are apart for all the sizes that are meant, but not for all sizes.
        """
        merged_call = call
        if template := self.templates.get(routine.name):
            routine, call = template.routine, template.calls[call]
        if not self.may_test or (template and template.merges_integers):
            return None
        tests, left = [], [*clashes]
        for clash in clashes:
            pair = of_arrays(callee, clash)
            were_two = pair and len({actual(call, index).symbol for index in pair}) == 2
            if not (pair and were_two) or _share_integers(call, callee, clashes):
                continue
            if test := stretches_meet(self.analyses, merged_call, callee, pair):
                tests.append(test)
                left.remove(clash)
        for doubts in self.overlaps.doubts(routine, call, callee, clashes):
            if test := self.overlaps.test(routine, call, doubts):
                tests.append(test)
                left = [clash for clash in left if clash not in doubts]
        return (reduce(either, tests), left) if tests else None

    def with_own_result(self, new: Call, old: Call) -> list[Statement]:
        """A function works in a variable of its own, which merging may have made one it uses."""
        if not (result := new.result) or new.alternates:
            return [new]
        place = self.locate(result.symbol)
        used = {self.locate(arg.symbol) for arg in old.args if type(arg) is Ref}
        if not (result.subscripts or place in used or isinstance(place, Cell)):
            return [new]
        own = temporary(old.callee.name, result.type)
        return [replace(new, result=own), Assign(result, own, new.position.uncommented)]

    def refuse_described(
        self, routine: Routine, call: Call, callee: Routine, clashes: list[Clash]
    ) -> None:
        """What a routine does to arguments that overlap depends on its statements."""
        stub = self.effects.program.get(stub_of(callee.source_name))
        if not (stub and stub.rule and stub.rule.wrt):
            return
        is_new = any(type(arg) is Ref and arg.symbol in self.views for arg in call.args)
        for clash in (clash for clash in clashes if clash.is_written):
            if is_new or self.overlaps.of(routine, call, clash) is Overlap.DOES:
                name, dummy = callee.source_name, callee.dummies[clash.first].name
                message = f"{name} writes storage that {dummy} shares, and is only described"
                raise SourceError("aliased-arguments", message, call.position, "Pass it a copy.")

    def clashes(
        self, routine: Routine, call: Call, callee: Routine, tests: dict[Expr, Statement]
    ) -> list[Clash]:
        """`tests` gains what must stand before the call for the other pairs to be apart."""
        possible = list(self.analyses.aliasing.candidates(call, callee, self.locate))
        real = [clash for clash in possible if not self.is_disjoint(routine, call, clash, tests)]
        return possible if _share_integers(call, callee, real) else real

    def is_disjoint(
        self, routine: Routine, call: Call, clash: Clash, tests: dict[Expr, Statement]
    ) -> bool:
        parties = [party for party in (clash.first, clash.second) if isinstance(party, int)]
        if template := self.templates.get(routine.name):
            if template.merges_integers:
                return False
            # Where the pair was there before the merge, its subscripts were easier to read.
            before = template.calls[call]
            places = {self.locate(actual(before, index).symbol) for index in parties}
            if len(places) == 1 and (len(parties) == 2 or clash.second in places):
                routine, call = template.routine, before
        if any(actual(call, index).symbol in self.views for index in parties):
            return False
        overlap = self.overlaps.of(routine, call, clash)
        if overlap is not Overlap.IF_BELOW:
            return overlap is Overlap.NEVER
        array = actual(call, clash.first).symbol
        if condition := self.analyses.sections.below_start(routine, call, array):
            what = f"with these sizes, {call.callee.name} runs off the start of an argument"
            tests[condition] = guard(condition, what, call.position)
        return bool(condition)

    def with_merges(
        self,
        routine: Routine,
        prologue: Prologue,
        call: Call,
        callee: Routine,
        clashes: list[Clash],
    ) -> Call:
        args, merges = list(call.args), []
        for members, in_common in _groups(callee, clashes):
            if merge := _passed(call, callee, members, in_common, prologue, args):
                merges.append(merge)
        if not merges:
            return call
        pattern = tuple(merges)
        args += (by_value(call.args[i]) for i in bound_copies(callee, pattern, self.effects))
        name = self.clones.name(callee, pattern, lambda: self.clone(callee, pattern, routine))
        is_integer = any(callee.dummies[m.members[0]].type.base is Base.INTEGER for m in pattern)
        self.templates.setdefault(name, _Template(callee, is_integer))
        return redirected(replace(call, args=tuple(args)), name, dropped(pattern))

    def clone(self, callee: Routine, pattern: Pattern, caller: Routine) -> Routine:
        clone, made = merged(callee, pattern, caller, self.effects)
        for view, place in made.items():
            cells = self.effects.storage.cells
            self.views[view] = next(cell for cell in cells if cell.place.overlaps(place))
        return clone


def _share_integers(call: Call, callee: Routine, clashes: list[Clash]) -> bool:
    """Sections takes the callee's integers to be distinct when it works out subscripts."""
    return any(
        callee.dummies[clash.first].type.base is call.args[clash.first].type.base is Base.INTEGER
        and not callee.dummies[clash.first].shape
        for clash in clashes
    )


def _with_copies(
    call: Call, callee: Routine, clashes: list[Clash], analyses: Analyses, copies: list[Statement]
) -> tuple[Call, list[Clash]]:
    """Pass a copy of each small argument whose storage the callee only reads, while that helps."""
    writes = analyses.effects.summaries[callee.name].writes  # routines without source included
    written = {index for index, dummy in enumerate(callee.dummies) if dummy in writes}
    for index in reversed(range(len(call.args))):
        own = [clash for clash in clashes if index in (clash.first, clash.second)]
        if not own or any(c.is_written or written & {c.first, c.second} for c in own):
            continue
        given, dummy = actual(call, index), callee.dummies[index]
        if elements := analyses.aliasing.few_elements(given, callee, dummy):
            size = number(max(len(elements), element_count(dummy) or 0))
            copy = temporary(dummy.name, dummy.type, (Range(ONE, size),) if dummy.shape else ())
            for k, element in enumerate(elements, 1):
                target = replace(copy, subscripts=(number(k),)) if dummy.shape else copy
                copies.append(Assign(target, element, call.position.uncommented))
            call = replace(call, args=(*call.args[:index], copy, *call.args[index + 1 :]))
            clashes = [clash for clash in clashes if clash not in own]
    return call, clashes


def _groups(callee: Routine, clashes: list[Clash]) -> Iterator[tuple[tuple[int, ...], bool]]:
    """The arguments that must become one, and whether with COMMON. Types are kept apart."""
    shared = Partition[object]()
    for clash in clashes:
        kind = callee.dummies[clash.first].type
        if isinstance(clash.second, Cell):
            shared.join(clash.first, (clash.second, kind))
        elif callee.dummies[clash.second].type == kind:
            shared.join(clash.first, clash.second)
    for parties in shared.classes():
        members = tuple(sorted(party for party in parties if isinstance(party, int)))
        yield members, len(members) < len(parties)


def _passed(
    call: Call,
    callee: Routine,
    members: tuple[int, ...],
    in_common: bool,
    prologue: Prologue,
    args: list[Expr],
) -> Merge | None:
    """How a group is merged, with its base and offsets put into `args`."""
    given, kind = [actual(call, index) for index in members], callee.dummies[members[0]].type
    if not in_common and _are_alike(call, callee, members):
        return Merge(members, has_offsets=False)
    if kind.base is Base.CHARACTER:
        return None
    starts, span = [0] * len(given), None
    if in_common or any(ref.symbol is not given[0].symbol for ref in given):
        places = [prologue.places[ref.symbol] for ref in given]
        span = Place(places[0].area, min(p.start for p in places), max(p.end for p in places))
        starts = [place.start - span.start for place in places]
    if any(size % kind.size for size in (*starts, *(ref.type.size for ref in given))):
        return None  # pieces that are passed as a wider type have no common row of elements
    offsets = [
        add(
            mul(sub(prologue.index(ref), ONE), number(ref.type.size // kind.size)),
            number(s // kind.size),
        )
        for ref, s in zip(given, starts, strict=True)
    ]
    if in_common and all(integer_value(offset) == 0 for offset in offsets):
        return Merge(members, has_offsets=False, common=span)
    if span and not in_common:
        base = prologue.view(span, kind)
        args[members[0]] = Ref(base.symbol)
        offsets = [add(offset, number(base.shift)) for offset in offsets]
    elif not in_common:
        args[members[0]] = Ref(given[0].symbol)
    args += (by_value(convert(offset, LONG)) for offset in offsets)
    return Merge(members, has_offsets=True, common=span if in_common else None)


def _are_alike(call: Call, callee: Routine, members: tuple[int, ...]) -> bool:
    """Whether the dummies get the same storage, and have the same bounds in this call."""
    values = bindings(call, callee)

    def here(expr: Expr) -> Expr:
        is_dummy = type(expr) is Ref and not expr.subscripts
        expr = values.get(expr.symbol, expr) if type(expr) is Ref and is_dummy else expr
        return expr if (value := integer_value(expr)) is None else number(value)

    def form(index: int) -> object:
        given = actual(call, index)
        start = () if byte_offset(given) == 0 else given.subscripts
        shape = tuple(here(rewrite(part, here)) for part in callee.dummies[index].extents)
        return given.symbol, start, given.substring, shape

    return len({form(index) for index in members}) == 1
