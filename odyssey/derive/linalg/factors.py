"""Factors that only solves read need no derivative of their own.

Their shadow then keeps the derivative of the matrix, and a solve is A dX = dB - dA X. That saves
the derivative of the factorisation, which costs six times as much as the factorisation does.
"""

import operator
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache
from typing import TypeGuard

from odyssey.activity import activity
from odyssey.activity.covers import covered_arrays
from odyssey.analysis import dataflow
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection
from odyssey.analysis.storage import Location, is_global
from odyssey.derive.clearing import variables_in
from odyssey.graphs import Partition
from odyssey.ir import Call, Do, Expr, Program, Ref, Routine, Statement
from odyssey.ir.expressions import plane_of
from odyssey.ir.traverse import bindings, calls, escapes, walk
from odyssey.rules.linalg import TABLE, systems

_Form = tuple[str, object] | None  # of factors: their routines' first letters, and UPLO
_Contents = frozenset[tuple[Location, _Form]]  # what each array may hold; None is other data
_MAKERS = (systems.factor, systems.factor_and_solve)
_USERS = (systems.solve_factored, systems.invert)


def without_factor_derivatives(analyses: Analyses, selection: Selection) -> Program:
    program, location = analyses.program, analyses.storage.location
    forms = {name: form for name, routine in program.items() if (form := _form(routine))}
    if not forms:
        return program
    flow = _Flow(analyses, selection)
    left = flow.through(program[selection.head], flow.other_data(map(location, selection.wrt)))
    flow.note_read(left, {location(each) for each in selection.named if not plane_of(each)})

    def changed(stub: Routine) -> Routine:
        assert stub.rule and stub.rule.case
        return replace(stub, rule=replace(stub.rule, case=stub.rule.case._replace(by_matrix=True)))

    return program | {n: changed(program[n]) for n, form in forms.items() if form not in flow.read}


def _form(routine: Routine) -> _Form:
    """Of the dense factors that it makes or uses."""
    case = routine.rule.case if routine.rule else None
    if not case or TABLE[case.name].rule not in _MAKERS + _USERS:
        return None
    is_dense = TABLE[case.name].storage in ("GE", "PO", "SY", "HE")
    return (case.name[:3], dict(case.fixed).get("UPLO")) if is_dense else None


def _arrays_for_factors(analyses: Analyses) -> set[Location]:
    """Under all their names, in callers and callees."""
    bound = Partition[Location]()
    factored = []
    for call in (call for routine in analyses.program.values() for call in calls(routine.body)):
        callee = analyses.effects.callee(call)
        for formal, actual in bindings(call, callee).items() if callee else ():
            if formal.shape and type(actual) is Ref:
                bound.join(formal, analyses.storage.location(actual.symbol))
                factored += [formal] * bool(callee and _form(callee) and formal.name == "A")
    return {place for formal in factored for place in bound[formal]}


class _Flow:
    """Follows factors from where they are made. `read` gains the forms that need a derivative."""

    def __init__(self, analyses: Analyses, selection: Selection) -> None:
        self.effects, self.storage = analyses.effects, analyses.storage
        self.active = activity(analyses, selection).statements
        self.covered, self.arrays = covered_arrays(analyses), _arrays_for_factors(analyses)
        self.read: set[_Form] = set()
        self.known: dict[tuple[Routine, _Contents], _Contents] = {}
        self.open: set[Routine] = set()
        self.sections, self.refills = analyses.sections, cache(self._refills)

    def other_data(self, places: Iterable[Location]) -> _Contents:
        return frozenset((place, None) for place in self.arrays.intersection(places))

    def note_read(self, contents: _Contents, places: Collection[Location]) -> None:
        self.read.update(form for place, form in contents if place in places)

    def through(self, routine: Routine, entry: _Contents) -> _Contents:
        if routine in self.open:  # recursion is not followed
            self.read.update(map(_form, self.effects.program.values()))
            return entry
        if (routine, entry) not in self.known:
            self.open.add(routine)
            self.known[routine, entry] = self._through_body(routine, entry)
            self.open.remove(routine)
        return self.known[routine, entry]

    def _through_body(self, routine: Routine, entry: _Contents) -> _Contents:
        """What the routine refills is out of its sight, but may still be there when it ends."""
        in_routine, in_loops = self.refills(routine)

        def step(statement: Statement, contents: _Contents) -> _Contents:
            return self._after(statement, _without(contents, in_loops.get(statement, ())))

        seen = _without(entry, in_routine)
        return (dataflow.forward(routine.body, seen, step, operator.or_) or seen) | entry - seen

    def _refills(self, routine: Routine) -> tuple[set[Location], dict[Statement, set[Location]]]:
        """The arrays that it reads only as it has assigned them; and so for loops' iterations.

        A loop is known by its first statement. If it has an exit, the last iteration may leave an
        older content in place, so the array must be a local that only the loop uses.
        """
        effects, sections, location = self.effects, self.sections, self.storage.location
        written = self.arrays & effects.of_routine(routine).writes
        arrays = [*filter(self.storage.fills, variables_in(routine, written, self.storage))]
        whole = {location(a) for a in arrays if not sections.reads_entry_value(routine, a)}
        in_loops = {}
        for loop in (s for s in walk(routine.body if arrays else ()) if type(s) is Do and s.body):
            own = [a for a in arrays if location(a) in effects.of(loop).writes]
            if own and escapes(loop.body):
                rest = set(walk(routine.body)) - set(walk([loop]))
                outside = {*routine.formals}.union(*(effects.own(s).touches for s in rest))
                own = [a for a in own if a not in outside and location(a) is a]
            in_loops[loop.body[0]] = {
                location(a) for a in own if sections.is_private(routine, loop, a)
            }
        return whole, in_loops

    def _after(self, statement: Statement, contents: _Contents) -> _Contents:
        contents = _without(contents, self.covered.get(statement, ()))
        effect = self.effects.own(statement)
        written = self.effects.may_change(statement) if type(statement) is Call else effect.writes
        if type(statement) is Call and (callee := self.effects.callee(statement)):
            if _form(callee) and not statement.is_passive:
                return self._after_library(statement, callee, contents)
            if not (callee.rule or statement.is_passive):
                return self._after_call(statement, callee, contents)
        if statement in self.active:
            self.note_read(contents, effect.reads)
        return contents | self.other_data(written)

    def _after_library(self, call: Call, stub: Routine, contents: _Contents) -> _Contents:
        given = {dummy.name: actual for dummy, actual in bindings(call, stub).items()}
        matrix, form, rule = given.pop("A"), _form(stub), TABLE[stub.source_name].rule
        places, others = self.effects.locations([matrix]), self.effects.locations(given.values())
        held = {each for place, each in contents if place in places}
        is_plain = self._is_whole(matrix) and given.get("M", given["N"]) == given["N"]
        if not is_plain or (rule in _USERS and held - {form}):
            self.read |= {form, *held}
        self.note_read(contents, others | places if rule in _MAKERS else others)
        contents |= self.other_data(others)
        if rule is systems.solve_factored:
            return contents
        kept = _without(contents, places) if is_plain else contents
        return kept | {(place, form if rule in _MAKERS else None) for place in places}

    def _after_call(self, call: Call, callee: Routine, contents: _Contents) -> _Contents:
        """What a callee does to a piece of an array counts as any other statement's doing."""
        bound, location = bindings(call, callee), self.storage.location
        whole = {f: location(a.symbol) for f, a in bound.items() if f.shape and self._is_whole(a)}
        pieces = self.effects.locations(a for f, a in bound.items() if f not in whole)
        if call in self.active:
            self.note_read(contents, pieces)
        entry = _renamed(contents, whole.items()) | self.other_data(bound.keys() - whole.keys())
        end, written = self.through(callee, entry), self.effects.may_change(call)
        self.note_read(end, bound.keys() - whole.keys())
        # COMMON that the callee writes through a dummy comes back under the dummy's name alone.
        changed = self.effects.summaries[callee.name].writes
        end = _without(end, [place for formal, place in whole.items() if formal in changed])
        returned = _renamed(end, ((place, formal) for formal, place in whole.items()))
        return _without(contents, written - pieces) | returned | self.other_data(written & pieces)

    def _is_whole(self, actual: Expr) -> TypeGuard[Ref]:
        """Whether it is an array, from its first element."""
        if type(actual) is not Ref or not self.storage.fills(array := actual.symbol):
            return False
        return actual.subscripts in ((), tuple(bounds.lower for bounds in array.shape))


def _renamed(contents: _Contents, names: Iterable[tuple[Location, Location]]) -> _Contents:
    """Each pair is a new name and an old one. COMMON keeps its own as well."""
    moved = {(new, form) for new, old in names for place, form in contents if place == old}
    return frozenset(moved).union(each for each in contents if is_global(each[0]))


def _without(contents: _Contents, places: Collection[Location]) -> _Contents:
    return frozenset(each for each in contents if each[0] not in places)
