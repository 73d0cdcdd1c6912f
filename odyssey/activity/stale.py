"""The warning `stale-derivative`: a call may read what an earlier one derived from --wrt.

To keep work arrays quiet, a DO is taken to run, and one assigned element to stand for its array.
"""

import operator
from collections import defaultdict
from collections.abc import Iterator, Set
from typing import NamedTuple

from odyssey.activity import Activity
from odyssey.activity.places import Places, listed
from odyssey.activity.solver import Bits
from odyssey.analysis import dataflow
from odyssey.analysis.accesses import accesses
from odyssey.analysis.callgraph import solve_bottom_up
from odyssey.analysis.selection import Selection
from odyssey.analysis.storage import Cell, Location, members
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Call, Do, GlobalName, If, OwnName, Purpose, Ref, Routine, Statement
from odyssey.ir.names import has_purpose
from odyssey.ir.traverse import transform, walk


def stale_derivatives(
    found: Activity, places: Places, selection: Selection, is_fresh: bool
) -> Iterator[Diagnostic]:
    """Each variable is named once, with the first routine that assigns it, or else passes it."""
    facts = found.anywhere.facts
    left = {
        place
        for place in found.varied_on_return.difference(map(facts.location, selection.wrt))
        if type(place) is Cell
        if type(place.place.area) is str or (_is_saved(place) and not is_fresh)
    }
    stale = set(facts.among(_read_on_entry(found, selection.head), left)) if left else set()
    stale &= _leading_to(found, {*map(facts.location, selection.of)}) if stale else stale
    stores: dict[str, dict[Ref, Statement]] = defaultdict(dict)
    for routine, statement, ref in sorted(_stores(found, stale), key=lambda s: type(s[1]) is Call):
        host, place = places.host(routine, statement), facts.location(ref.symbol)
        if host and place in stale:
            stale.remove(place)
            stores[host.source_name][ref] = statement
    for name, stored in stores.items():
        advice = "Only if that is a cache or a first guess is the derivative wrong. "
        if all(_is_saved(facts.location(ref.symbol)) for ref in stored):
            advice += "Then give --fresh."
        else:
            advice += "Then reset it before each call, as fresh=True does in Python."
            advice += " If SAVE variables say when it is used, --fresh is enough." * (not is_fresh)
        names = listed(_named(ref, facts.location(ref.symbol)) for ref in stored)
        yield Diagnostic(
            "warning",
            "stale-derivative",
            f"{name} stores {names}, derived from --wrt, "
            f"which the next call of {selection.head} may read with no derivative",
            next(iter(stored.values())).position.uncommented,
            advice,
            remedies=() if is_fresh else ("--fresh",),
        )


def _named(ref: Ref, place: Location) -> str:
    """An array of ours over several variables goes by the first of them."""
    return (members(place)[0] if ref.symbol.is_temporary else ref.symbol).name


def _is_saved(place: Location) -> bool:
    area = place.place.area if type(place) is Cell else None
    return type(area) is OwnName and area.purpose is Purpose.SAVED


def _stores(found: Activity, wanted: Set[Location]) -> Iterator[tuple[Routine, Statement, Ref]]:
    """The statements that may give these a varied value."""
    varied, facts = found.anywhere, found.anywhere.facts
    for routine in facts.effects.program.values():
        if wanted.isdisjoint(facts.effects.summaries[routine.name].writes):
            continue
        for statement in walk(routine.body):
            assigned = facts.assignment(statement).assigned
            if not wanted.isdisjoint(assigned) and (
                varied.operands(statement) or (type(statement) is Call and not statement.is_passive)
            ):
                for ref in accesses(statement).writes + accesses(statement).passed:
                    if facts.location(ref.symbol) in assigned:
                        yield routine, statement, ref


class _Use(NamedTuple):
    exposed: Bits = 0  # may be an operand as it was on entry
    assigned: Bits = 0  # on every way through


def _read_on_entry(found: Activity, head: GlobalName) -> Bits:
    effects = found.anywhere.facts.effects
    uses = dict.fromkeys(effects.program, _Use())
    solve_bottom_up(effects.graph, uses, lambda name: _use(effects.program[name], found, uses))
    return uses[head].exposed


def _use(routine: Routine, found: Activity, uses: dict[GlobalName, _Use]) -> _Use:
    facts, exposed, earlier = found.anywhere.facts, 0, uses[routine.name]

    def step(statement: Statement, assigned: Bits) -> Bits:
        nonlocal exposed
        if type(statement) is If or statement in facts.underived:
            return assigned
        if type(statement) is Call and (callee := facts.callee(statement)):
            arguments, use = facts.arguments(statement, callee), uses[callee.name]
            read = 0 if statement.is_passive else facts.in_caller(arguments, use.exposed)
            written = facts.in_caller([a for a in arguments if type(a.actual) is Ref], use.assigned)
        else:
            own = facts.assignment(statement)
            read, written = facts.bits(own.operands), facts.bits(own.assigned)
        if read & ~assigned & ~exposed and not _is_useless(statement, found):
            exposed |= read & ~assigned
        return assigned | written

    once = transform(routine.body, lambda s: s.body if type(s) is Do else (s,))
    assigned = dataflow.forward(once, 0, step, operator.and_) or 0
    if has_purpose(routine.name, Purpose.LIMIT):  # a fixed point forgets its first guess
        assigned = facts.summary(routine)[1]
        exposed &= ~assigned
    return _Use(earlier.exposed | exposed, earlier.assigned | assigned)


def _is_useless(statement: Statement, found: Activity) -> bool:
    """Of a statement with no varied operand, activity does not tell."""
    return statement not in found.statements and bool(found.anywhere.operands(statement))


def _leading_to(found: Activity, outputs: set[Location]) -> set[Location]:
    """All from which a derivative could reach them, in any order of the statements."""
    facts = found.anywhere.facts
    sources: dict[Location, list[Location]] = defaultdict(list)
    for routine in facts.effects.program.values():
        for statement in walk(routine.body):
            if type(statement) is Call and (callee := facts.callee(statement)):
                writes = facts.effects.summaries[callee.name].writes
                for formal, _, operands in facts.arguments(statement, callee):
                    sources[formal] += operands
                    for place in operands if formal in writes else ():
                        sources[place].append(formal)
            elif not _is_useless(statement, found):
                own = facts.assignment(statement)
                for place in own.assigned:
                    sources[place] += own.operands
    pending = list(outputs)
    for place in pending:
        new = set(sources[place]) - outputs
        outputs |= new
        pending += new
    return outputs
