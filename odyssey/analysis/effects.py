"""What statements and routines may read and may write, by whole variable, bottom-up."""

import copy
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from odyssey.analysis.accesses import accesses, mentioned
from odyssey.analysis.callgraph import CallGraph, solve_bottom_up
from odyssey.analysis.services import is_system_clock
from odyssey.analysis.storage import NOTHING, Locations, Storage, is_global
from odyssey.ir import (
    Body,
    Call,
    Expr,
    GlobalName,
    Io,
    Program,
    Ref,
    Role,
    Routine,
    Statement,
    Stop,
    Symbol,
    Sync,
)
from odyssey.ir.arrays import in_declaration
from odyssey.ir.threads import WAITS, sync_of
from odyssey.ir.traverse import all_calls, bindings, bodies, calls_in, operands, walk

_VARIABLES = (Role.VARIABLE, Role.VIEW)


class Effect(NamedTuple):
    reads: Locations = NOTHING
    writes: Locations = NOTHING
    is_visible: bool = False  # it may do I/O or stop
    is_opaque: bool = False  # it reaches a routine without source, which may change any COMMON
    syncs: frozenset[Sync] = frozenset()  # the ways in which it meets the other threads of its team
    has_call: bool = False

    @property
    def touches(self) -> Locations:
        return self.reads | self.writes


def combined(effects: Iterable[Effect]) -> Effect:
    parts = list(effects)
    return Effect(
        frozenset().union(*(part.reads for part in parts)),
        frozenset().union(*(part.writes for part in parts)),
        any(part.is_visible for part in parts),
        any(part.is_opaque for part in parts),
        frozenset().union(*(part.syncs for part in parts if part.syncs)),
        any(part.has_call for part in parts),
    )


@lru_cache(1 << 11)  # most bodies go through a pass unchanged
def _outside_calls(body: Body) -> tuple[frozenset[Symbol], frozenset[Symbol], bool]:
    """What its other statements use and assign, and whether one does I/O or stops."""
    others = [statement for statement in walk(body) if type(statement) is not Call]
    found = [*map(accesses, others)]
    used = frozenset(chain.from_iterable([each.uses for each in found]))
    assigned = frozenset([ref.symbol for each in found for ref in each.writes])
    return used, assigned, not {Io, Stop}.isdisjoint(map(type, others))


class Effects:
    """The effects of a program's routines, and of any statement that calls them."""

    def __init__(
        self, program: Program, storage: Storage, graph: CallGraph, kept: Mapping[Statement, Effect]
    ) -> None:
        """`kept` is what was `without_calls` in an earlier program with the same storage."""
        self.program, self.storage, self.graph = program, storage, graph
        self.summaries = dict.fromkeys(program, Effect())  # on formals and COMMON only
        self._dummies = {dummy for routine in program.values() for dummy in routine.dummies}
        self._known, self._wholes = dict(kept), dict[Routine, Effect]()
        self._inherited: dict[Statement, Effect] = {}
        solve_bottom_up(graph, self.summaries, self._summary)

    def _summary(self, name: GlobalName) -> Effect:
        routine = self.program[name]
        used, assigned, is_visible = _outside_calls(routine.body)
        own = Effect(self._located(used), self._located(assigned), is_visible)
        whole = self._wholes[routine] = combined([own, *map(self._of_call, all_calls(routine))])
        arrays = (s for s in (*routine.dummies, *whole.touches) if type(s) is Symbol)
        bounds = self._located({s for array in arrays for s in in_declaration(array)})
        formals = set(routine.formals)
        reads, writes = (
            frozenset(place for place in touched if place in formals or is_global(place))
            for touched in (whole.reads | bounds, whole.writes)
        )
        if routine.threads.team:
            outer = whole.syncs - WAITS if routine.threads.is_nested else frozenset()
            return Effect(reads, writes, True, whole.is_opaque, outer)
        return whole._replace(reads=reads, writes=writes)

    def of_routine(self, routine: Routine) -> Effect:
        """Unlike its summary, on its locals too."""
        return self._wholes.get(routine) or self.of_body(routine.body)

    def without_calls(self) -> dict[Statement, Effect]:
        """The effects that no change to a routine can alter."""
        return {s: effect for s, effect in self._known.items() if not effect.has_call}

    def apart(self) -> "Effects":
        """A copy, with which all that it learns of further statements is dropped."""
        other = copy.copy(self)
        other._known, other._inherited = {}, self._known
        return other

    def callee(self, call: Call) -> Routine | None:
        """None for a dummy procedure, or when there is no source."""
        return None if call.callee in self._dummies else self.program.get(call.callee_name)

    def locations(self, exprs: Iterable[Expr]) -> Locations:
        """The variables that the expressions mention."""
        return self._located(mentioned(exprs))

    def _located(self, found: Iterable[Symbol]) -> Locations:
        return frozenset([self.storage.location(s) for s in found if s.role in _VARIABLES])

    def of_body(self, body: Iterable[Statement]) -> Effect:
        return combined([self.of(statement) for statement in body])

    def of(self, statement: Statement) -> Effect:
        """With the statements nested in it."""
        effect = self._known.get(statement) or self._inherited.get(statement)
        if effect is None:
            effect = self.own(statement)
            if nested := [self.of(inner) for body in bodies(statement) for inner in body]:
                effect = combined([effect, *nested])
            self._known[statement] = effect
        return effect

    def own(self, statement: Statement) -> Effect:
        """With its callees, but without the statements nested in it."""
        if type(statement) is Call:
            return self._of_call(statement)
        found = accesses(statement)
        writes = self._located([ref.symbol for ref in found.writes])
        effect = Effect(self._located(found.uses), writes, type(statement) in (Io, Stop))
        in_list = [*map(self._of_call, calls_in(statement))]
        return combined([effect, *in_list]) if in_list else effect

    def may_change(self, statement: Statement) -> Locations:
        return self.changed_by(self.of(statement))

    def changed_by(self, effect: Effect) -> Locations:
        """What it writes, and the user's COMMON if it reaches a routine without source."""
        return effect.writes | self.storage.user_common if effect.is_opaque else effect.writes

    def _of_call(self, call: Call) -> Effect:
        callee, found = self.callee(call), accesses(call)
        if callee is None:
            writes = self._located(ref.symbol for ref in (*found.passed, *found.writes))
            is_opaque = call.callee.role is not Role.INTRINSIC and not is_system_clock(call)
            syncs = frozenset(filter(None, [sync_of(call)]))
            return Effect(self._located(found.uses), writes, True, is_opaque, syncs, has_call=True)
        summary = self.summaries[callee.name]
        passed = {f: a.symbol for f, a in bindings(call, callee).items() if type(a) is Ref}
        read = [symbol for formal, symbol in passed.items() if formal in summary.reads]
        read += mentioned(part for actual in call.actuals for part in operands(actual))
        written = [symbol for formal, symbol in passed.items() if formal in summary.writes]
        written += (ref.symbol for ref in found.writes)
        return Effect(
            self._located(read) | summary.reads.difference(callee.formals),
            self._located(written) | summary.writes.difference(callee.formals),
            summary.is_visible,
            summary.is_opaque,
            summary.syncs,
            has_call=True,
        )
