"""What to tell the user about arguments that share storage.

Merging must allow for every overlap that is not disproved. A warning should be worth reading, so
it needs some evidence; with none either way, there is only a note.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from functools import cache

from odyssey.analysis.aliasing import Clash, actual
from odyssey.analysis.callgraph import reached_from
from odyssey.analysis.owner import Analyses
from odyssey.analysis.sections import Overlap, Starts
from odyssey.analysis.storage import Cell
from odyssey.diagnostics import Diagnostic, Severity
from odyssey.ir import Base, Call, Const, Expr, Ref, Routine, Symbol
from odyssey.ir.constants import integer_value
from odyssey.ir.names import root_of
from odyssey.ir.traverse import all_calls, walk
from odyssey.rules.linalg.stubs import is_library
from odyssey.rules.mpi.stubs import message_of

_LIGHT = 300  # statements that a callee reaches: with more, its sections are dear and seldom known


class _Evidence(IntEnum):
    AGAINST = auto()
    NONE = auto()
    SOME = auto()
    PROOF = auto()


def aliased_arguments(analyses: Analyses) -> Iterator[Diagnostic]:
    """A finding for each call at which shared storage is written, about its surest pair."""
    effects, judge = analyses.effects, _Judge(analyses)
    for routine in effects.program.values():
        for call in all_calls(routine):
            if (callee := effects.callee(call)) and not message_of(callee):
                clashes = analyses.aliasing.candidates(call, callee, effects.storage.location)
                if is_library(callee, effects.program):
                    yield from _in_library(routine, call, callee, clashes, analyses)
                    continue
                found = {
                    c: judge.evidence(routine, call, callee, c) for c in clashes if c.is_written
                }
                surest = max(found, key=found.__getitem__, default=None)
                if surest and found[surest] is not _Evidence.AGAINST:
                    yield _finding(routine, call, callee, surest, found[surest], analyses)


def _in_library(
    routine: Routine, call: Call, callee: Routine, clashes: Iterable[Clash], analyses: Analyses
) -> Iterator[Diagnostic]:
    """The built-in rules allow for one vector given twice, and for a scalar within an array."""
    name, given = callee.source_name, dict(zip(callee.dummies, call.args, strict=True))
    steps = {actual for dummy, actual in given.items() if dummy.name.startswith("INC")}
    for clash in (clash for clash in clashes if clash.is_written):
        assert isinstance(clash.second, int)
        one, other = callee.dummies[clash.first], callee.dummies[clash.second]
        if not (one.shape and other.shape and one.type.is_differentiable):
            continue
        is_alike = len(one.shape) == len(other.shape) == len(steps) == 1
        if is_alike and _start(given[one]) == _start(given[other]):
            continue
        if analyses.aliasing.of(routine, call, clash) is Overlap.DOES:
            message = f"{one.name} and {other.name} of {name} overlap, and it writes one of them"
            advice = "What that gives differs between libraries. Pass it a copy."
            chain = (root_of(routine.name), name)
            yield Diagnostic("error", "aliased-arguments", message, call.position, advice, chain)


def _start(array: Expr) -> Expr:
    if type(array) is Ref and not array.subscripts:
        return Ref(array.symbol, tuple(bounds.lower for bounds in array.symbol.shape))
    return array


class _Judge:
    def __init__(self, analyses: Analyses) -> None:
        self.analyses, self.effects = analyses, analyses.effects
        self.length = cache(lambda routine: sum(1 for _ in walk(routine.body)))
        self.is_light, self.is_bounded = cache(self._is_light), cache(self._is_bounded)

    def evidence(self, routine: Routine, call: Call, callee: Routine, clash: Clash) -> _Evidence:
        one, starts = actual(call, clash.first), Starts.SAME
        if isinstance(clash.second, int) and one.symbol is actual(call, clash.second).symbol:
            starts = self.analyses.sections.starts(routine, call, clash.first, clash.second)
        if starts is Starts.SAME:
            # Under some options an argument is unused, and any variable will do for it.
            if any(map(_is_option, call.args)) and not self.is_light(callee):
                return _Evidence.NONE
            return self._asked(routine, call, clash, _Evidence.SOME)
        assert isinstance(clash.second, int)
        # A block of a matrix is taken to stay within its rows and columns.
        is_matrix = len(one.symbol.shape) > 1
        if starts is Starts.SIZE_APART and is_matrix:
            return _Evidence.AGAINST
        is_apart = starts is Starts.SIZE_APART or (starts is Starts.CLOSE and is_matrix)
        guess = _Evidence.AGAINST if is_apart else _Evidence.NONE
        dummies = [callee.dummies[index] for index in (clash.first, clash.second)]
        if not (self.is_light(callee) and all(self.is_bounded(callee, d) for d in dummies)):
            return guess
        is_near = starts is Starts.CLOSE and (not is_matrix or any(d.shape for d in dummies))
        return self._asked(routine, call, clash, _Evidence.SOME if is_near else guess)

    def _asked(self, routine: Routine, call: Call, clash: Clash, may: _Evidence) -> _Evidence:
        open_or_sure = {Overlap.MAY: may, Overlap.DOES: _Evidence.PROOF}
        return open_or_sure.get(self.analyses.aliasing.of(routine, call, clash), _Evidence.AGAINST)

    def _is_light(self, callee: Routine) -> bool:
        program = self.effects.program
        reached = program.keys() & reached_from(self.effects.graph, [callee.name])
        return sum(self.length(program[name]) for name in reached) <= _LIGHT

    def _is_bounded(self, callee: Routine, dummy: Symbol) -> bool:
        return not dummy.shape or self.analyses.sections.hull(callee, callee.body, dummy).is_whole


def _is_option(argument: Expr) -> bool:
    is_text = type(argument) is Const and argument.type.base is Base.CHARACTER
    return is_text or (integer_value(argument) or 0) < 0


def _finding(
    routine: Routine,
    call: Call,
    callee: Routine,
    clash: Clash,
    evidence: _Evidence,
    analyses: Analyses,
) -> Diagnostic:
    dummy, name, given = callee.dummies[clash.first], callee.source_name, actual(call, clash.first)
    if isinstance(clash.second, Cell):
        declared = {member for common in callee.commons for member in common.members}
        other = next((m for m in clash.second.members if m in declared), given.symbol)
        described = f"{other.name} in COMMON /{clash.second.place.area}/, which it also uses"
    else:
        other = callee.dummies[clash.second]
        described = f"its argument {other.name}, as both are in {given.symbol.name}"
    is_sure = evidence is _Evidence.PROOF
    message = (
        f"argument {dummy.name} of {name} {'does' if is_sure else 'may'} overlap {described}, "
        f"and {name} writes {dummy.name if analyses.aliasing.writes(callee, dummy) else other.name}"
    )
    advice = "Fortran forbids such an overlap, and an optimising compiler may change the result. "
    is_alike = dummy.type == other.type and dummy.type.base is not Base.CHARACTER
    severity: Severity = "note" if evidence is _Evidence.NONE else "warning"
    if is_alike and dummy.type.size <= given.type.size:
        advice += (
            f"Derivatives come from a copy of {name} in which the two are one variable, "
            "as they are without optimisation."
        )
    elif is_sure and (dummy.type.is_differentiable or other.type.is_differentiable):
        severity = "error"
        advice += (
            f"Declare {given.symbol.name} as {dummy.type.spelling}, as {name} does."
            if is_alike
            else "Their types differ, so they cannot be made one: give each its own storage."
        )
    else:
        advice += "The two are passed as they are: if they do overlap, a derivative can be wrong."
    chain = (root_of(routine.name), root_of(callee.name))
    return Diagnostic(severity, "aliased-arguments", message, call.position, advice, chain)
