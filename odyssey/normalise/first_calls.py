"""Warnings about locals that one call sets and later calls read, though they are not saved.

Old code does `IF (FIRST) PI = ...`, and is compiled with static locals. Most reads that may be
unset are harmless, since a like test guards the read. So the test must be one that the caller or
an earlier call decides, and nothing may tie the read to it.
"""

import operator
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from odyssey.analysis.accesses import accesses
from odyssey.analysis.bitsets import Numbering
from odyssey.analysis.dataflow import forward
from odyssey.analysis.effects import Effects
from odyssey.analysis.storage import Location
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Assign, Body, Exit, If, Role, Routine, Statement, Stop, Symbol
from odyssey.ir.names import root_of
from odyssey.ir.traverse import bodies, walk

STATIC_ADVICE = (
    "If it should keep its value from an earlier call, name it in a SAVE statement. If the sources "
    "are compiled with -fno-automatic or -finit-local-zero, say so in --fflags."
)


@dataclass(frozen=True, eq=False)
class _Setting:
    """A local that is set in one branch of a test, and not in the other."""

    variable: Symbol
    test: If
    branch: frozenset[Statement]


def set_by_other_calls(
    routine: Routine, effects: Effects, unsaved: set[Symbol]
) -> Iterator[Diagnostic]:
    """For those of the routine's `unsaved` locals."""
    lasting = {*routine.saved, *(m for common in routine.commons for m in common.members)}
    settings = list(_settings(routine, effects, unsaved, lasting))
    changed = effects.of_body(routine.body).writes
    computed = unsaved | {dummy for dummy in routine.dummies if dummy in changed}
    told: set[Symbol] = set()
    for setting, reads in _bare_reads(routine, effects, settings).items() if settings else ():
        tested = _tested(setting.test)
        is_flag = any(effects.storage.location(s) in changed for s in tested & lasting)
        tied = tested if is_flag else tested | computed
        free = set(_untied(routine.body, setting.test, tied, tested))
        read = next((statement for statement in reads if statement in free), None)
        if read and setting.variable not in told:
            told.add(setting.variable)
            message = (
                f"{setting.variable.name} is read here in calls of {routine.source_name} that skip "
                f"the branch at line {setting.test.position.line}, which sets it"
            )
            chain = (root_of(routine.name),)
            yield Diagnostic(
                "warning", "uninitialised", message, read.position, STATIC_ADVICE, chain
            )


def _tested(statement: Statement) -> set[Symbol]:
    return {symbol for symbol in accesses(statement).uses if symbol.role is Role.VARIABLE}


def _settings(
    routine: Routine, effects: Effects, unsaved: set[Symbol], lasting: set[Symbol]
) -> Iterator[_Setting]:
    outside = lasting | set(routine.dummies)
    for test in walk(routine.body):
        if type(test) is If and (tested := _tested(test)) and tested <= outside:
            for branch, other in (test.then, test.otherwise), (test.otherwise, test.then):
                if other and type(other[-1]) in (Exit, Stop):
                    continue
                only = unsaved & (effects.of_body(branch).writes - effects.of_body(other).writes)
                inside = frozenset(walk(branch) if only else ())
                yield from (_Setting(s, test, inside) for s in sorted(only, key=repr))


def _bare_reads(
    routine: Routine, effects: Effects, settings: list[_Setting]
) -> dict[_Setting, list[Statement]]:
    """The reads of each variable that no assignment but those of the branch can come before."""
    numbering = Numbering(settings)
    of_variable: dict[Location, list[_Setting]] = defaultdict(list)
    for setting in settings:
        of_variable[setting.variable].append(setting)
    unset: dict[Statement, list[_Setting]] = {}

    def step(statement: Statement, assigned: int) -> int:
        effect = (effects.own if bodies(statement) else effects.of)(statement)
        read = effect.reads - effect.writes
        if type(statement) is Assign:
            read |= {ref.symbol for ref in accesses(statement).reads}
        relevant = (s for place in effect.touches for s in of_variable.get(place, ()))
        outside = [s for s in relevant if statement not in s.branch]
        unset[statement] = [
            s for s in outside if s.variable in read and not numbering.has(assigned, s)
        ]
        return assigned | numbering.bits(s for s in outside if s.variable not in read)

    forward(routine.body, 0, step, operator.or_)
    return {
        setting: reads
        for setting in settings
        if (reads := [statement for statement in unset if setting in unset[statement]])
    }


def _untied(body: Body, test: If, tied: set[Symbol], tested: set[Symbol]) -> Iterator[Statement]:
    """The statements under no test of a `tied` variable, and after no exit on a `tested` one."""
    for statement in body:
        yield statement
        others = _tested(statement) if type(statement) is If and statement is not test else set()
        if type(statement) is not If:
            others = _tested(statement) & tested  # the limits of a loop
        if others.isdisjoint(tied):
            for inner in bodies(statement):
                yield from _untied(inner, test, tied, tested)
        if others & tested and any(type(s) in (Exit, Stop) for s in walk((statement,))):
            return
