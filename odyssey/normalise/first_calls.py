"""Warnings about locals that one call sets and later calls read, though they are not saved.

Old code does `IF (FIRST) PI = ...`, and is compiled with static locals. Most reads that may be
unset are harmless, since a like test guards the read. So the test must be one that the caller or
an earlier call decides, and nothing may tie the read to it.
"""

from collections.abc import Iterator

from odyssey.analysis.accesses import accesses
from odyssey.analysis.effects import Effects
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Assign, Body, Exit, If, Role, Routine, Statement, Stop, Symbol
from odyssey.ir.names import root_of
from odyssey.ir.traverse import bodies, walk

STATIC_ADVICE = (
    "If it should keep its value from an earlier call, name it in a SAVE statement. If the sources "
    "are compiled with -fno-automatic or -finit-local-zero, say so in --fflags."
)


def set_by_other_calls(
    routine: Routine, effects: Effects, unsaved: set[Symbol]
) -> Iterator[Diagnostic]:
    """For those of the routine's `unsaved` locals."""
    lasting = {*routine.saved, *(m for common in routine.commons for m in common.members)}
    changed = effects.of_routine(routine).writes
    computed = unsaved | {dummy for dummy in routine.dummies if dummy in changed}
    told: set[Symbol] = set()
    for test, reads in _bare_reads(routine, effects, unsaved, lasting | set(routine.dummies)):
        tested = _tested(test)
        flags = {s for s in tested & lasting if effects.storage.location(s) in changed}
        free = set(_untied(routine.body, test, flags or tested, set() if flags else computed))
        first = {s: read for read, s in reversed(reads) if read in free and s not in told}
        told.update(first)
        for symbol, read in reversed(first.items()):
            message = (
                f"{symbol.name} is read here in calls of {routine.source_name} that skip "
                f"the branch at line {test.position.line}, which sets it"
            )
            chain = (root_of(routine.name),)
            yield Diagnostic(
                "warning", "uninitialised", message, read.position, STATIC_ADVICE, chain
            )


def _tested(statement: Statement) -> set[Symbol]:
    return {symbol for symbol in accesses(statement).uses if symbol.role is Role.VARIABLE}


def _bare_reads(
    routine: Routine, effects: Effects, unsaved: set[Symbol], outside: set[Symbol]
) -> Iterator[tuple[If, list[tuple[Statement, Symbol]]]]:
    """Each test of `outside` variables, with the reads of what so far only one branch has set."""
    statements, unset = list(walk(routine.body)), set(unsaved)
    for index, test in enumerate(statements):
        if type(test) is If and (tested := _tested(test)) and tested <= outside:
            for branch, other in (test.then, test.otherwise), (test.otherwise, test.then):
                only = unset & (effects.of_body(branch).writes - effects.of_body(other).writes)
                if only and not (other and type(other[-1]) in (Exit, Stop)):
                    after = statements[index + sum(1 for _ in walk((test,))) :]
                    if reads := list(_reads_before_writes(after, only, effects)):
                        yield test, reads
        unset -= effects.own(test).writes


def _reads_before_writes(
    statements: list[Statement], variables: set[Symbol], effects: Effects
) -> Iterator[tuple[Statement, Symbol]]:
    for statement in statements:
        effect = effects.own(statement)
        read = variables & (effect.reads - effect.writes)
        if type(statement) is Assign:
            read |= variables.intersection(ref.symbol for ref in accesses(statement).reads)
        yield from ((statement, symbol) for symbol in sorted(read, key=repr))
        if not (variables := variables - effect.writes):
            return


def _untied(body: Body, test: If, tested: set[Symbol], vague: set[Symbol]) -> Iterator[Statement]:
    """The statements that no other test of the `tested` variables controls, nor an IF of `vague`
    ones, which may have been computed from those."""
    for statement in body:
        yield statement
        others = _tested(statement) if bodies(statement) and statement is not test else set()
        if others.isdisjoint(tested | vague if type(statement) is If else tested):
            for inner in bodies(statement):
                yield from _untied(inner, test, tested, vague)
        if others & tested and any(type(s) in (Exit, Stop) for s in walk((statement,))):
            return
