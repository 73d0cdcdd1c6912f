"""Factors that only solves read need no derivative of their own.

Their shadow then keeps the derivative of the matrix, and a solve is A dX = dB - dA X. That saves the
derivative of the factorisation, which costs six times as much as the factorisation does.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from odyssey.activity import activity
from odyssey.activity.covers import covered_arrays
from odyssey.analysis import dataflow
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection
from odyssey.analysis.storage import Location, is_global
from odyssey.ir import Call, Expr, Program, Ref, Routine, Statement
from odyssey.ir.traverse import bindings
from odyssey.rules.linalg import TABLE, systems

_Form = tuple[str, object]  # the start of the routine's name, and its UPLO
_Facts = frozenset[tuple[Location, _Form]]
_MAKERS = (systems.factor, systems.factor_and_solve)
_USERS = (systems.solve_factored, systems.invert)


class _State(NamedTuple):
    may: _Facts = frozenset()  # hold factors of that form
    must: _Facts = frozenset()


def _form(routine: Routine) -> _Form | None:
    """Of the dense factors that it makes or uses."""
    case = routine.rule.case if routine.rule else None
    if not case or TABLE[case.name].rule not in _MAKERS + _USERS:
        return None
    is_dense = TABLE[case.name].storage in ("GE", "PO", "SY", "HE")
    return (case.name[:3], dict(case.fixed).get("UPLO")) if is_dense else None


def without_factor_derivatives(analyses: Analyses, selection: Selection) -> Program:
    program = analyses.program
    forms = {name: form for name, routine in program.items() if (form := _form(routine))}
    if not forms:
        return program
    flow = _Flow(analyses, selection)
    named = set(map(analyses.storage.location, selection.named))
    left = flow.through(program[selection.head], _State())
    read = flow.read | {form for place, form in left.may if place in named}

    def changed(stub: Routine) -> Routine:
        assert stub.rule and stub.rule.case
        return replace(stub, rule=replace(stub.rule, case=stub.rule.case._replace(by_matrix=True)))

    return program | {n: changed(program[n]) for n, form in forms.items() if form not in read}


class _Flow:
    """Follows factors from where they are made. `read` gains the forms that need a derivative."""

    def __init__(self, analyses: Analyses, selection: Selection) -> None:
        self.effects, self.storage = analyses.effects, analyses.storage
        self.active, self.covered = activity(analyses, selection).statements, covered_arrays(analyses)
        self.read: set[_Form | None] = set()
        self.known: dict[tuple[Routine, _State], _State] = {}
        self.open: set[Routine] = set()

    def through(self, routine: Routine, entry: _State) -> _State:
        if routine in self.open:  # recursion
            self.read.update(map(_form, self.effects.program.values()))
            return entry
        if (routine, entry) not in self.known:
            self.open.add(routine)
            end = dataflow.forward(routine.body, entry, self._after, _joined)
            self.known[routine, entry] = end or _State()
            self.open.remove(routine)
        return self.known[routine, entry]

    def _after(self, statement: Statement, state: _State) -> _State:
        state = _without(state, self.covered.get(statement, ()))
        callee = self.effects.callee(statement) if type(statement) is Call else None
        if type(statement) is Call and callee and not (callee.rule or statement.is_passive):
            return self._after_call(statement, callee, state)
        effect, form = self.effects.own(statement), _form(callee) if callee else None
        if type(statement) is Call and callee and form:
            return self._after_library(statement, callee, form, state)
        if statement in self.active:
            self.read.update(form for place, form in state.may if place in effect.reads)
        written = self.effects.may_change(statement) if type(statement) is Call else effect.writes
        return _State(state.may, _without(state, written).must)

    def _after_library(self, call: Call, stub: Routine, form: _Form, state: _State) -> _State:
        given = {dummy.name: actual for dummy, actual in bindings(call, stub).items()}
        place, rule = self._whole(given["A"]), TABLE[stub.source_name].rule
        is_square = given.get("M", given["N"]) == given["N"]
        if place is None or not is_square or (rule in _USERS and (place, form) not in state.must):
            self.read.add(form)
        others = self.effects.locations(actual for name, actual in given.items() if name != "A")
        if place is None or rule in _MAKERS or (place, form) not in state.must:
            others |= self.effects.locations([given["A"]])
        self.read.update(held for where, held in state.may if where in others)
        if place is None or rule is systems.solve_factored:
            return state
        state = _without(state, [place])
        made = {(place, form)} if rule in _MAKERS else set()
        return _State(state.may | made, state.must | made)

    def _after_call(self, call: Call, callee: Routine, state: _State) -> _State:
        bound, location = bindings(call, callee), self.storage.location
        arrays = {f: a for f, a in bound.items() if f.shape and type(a) is Ref}
        scalars = self.effects.locations(a for f, a in bound.items() if f not in arrays)
        if call in self.active:
            self.read.update(form for place, form in state.may if place in scalars)
        may = {formal: location(actual.symbol) for formal, actual in arrays.items()}
        must = {formal: may[formal] for formal in may if self._whole(arrays[formal])}

        entry = _State(_renamed(state.may, may.items()), _renamed(state.must, must.items()))
        end = self.through(callee, entry)
        back_may, back_must = ([(place, f) for f, place in each.items()] for each in (may, must))
        kept = _without(state, self.effects.may_change(call))
        pieces = scalars.union(may[formal] for formal in may if formal not in must)
        partly = {fact for fact in state.may if fact[0] in pieces}
        return _State(
            kept.may | partly | _renamed(end.may, back_may),
            kept.must | _renamed(_without(end, may.values()).must, back_must),
        )

    def _whole(self, actual: Expr) -> Location | None:
        """Of an array that is passed from its first element."""
        if type(actual) is not Ref or not self.storage.fills(array := actual.symbol):
            return None
        is_first = actual.subscripts in ((), tuple(bounds.lower for bounds in array.shape))
        return self.storage.location(array) if is_first else None


def _renamed(facts: _Facts, names: Iterable[tuple[Location, Location]]) -> _Facts:
    """Each pair is a new name and an old one. COMMON keeps its own as well."""
    moved = {(new, form) for new, old in names for place, form in facts if place == old}
    return frozenset({*moved, *(fact for fact in facts if is_global(fact[0]))})


def _without(state: _State, places: Collection[Location]) -> _State:
    return _State(*(frozenset(f for f in facts if f[0] not in places) for facts in state))


def _joined(first: _State, second: _State) -> _State:
    return _State(first.may | second.may, first.must & second.must)
