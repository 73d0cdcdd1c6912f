"""Keep only what the derivatives need, across routines (Faure 5.1).

I/O, STOP and the tape always stay, and so does the state that a later call of the head may read.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from odyssey.analysis.accesses import accesses
from odyssey.analysis.callgraph import reaching
from odyssey.analysis.effects import Effects
from odyssey.analysis.liveness import Live, UsesAndKills, live_on_entry
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Cell, Location, Locations, is_global
from odyssey.ir import (
    Assign,
    Block,
    Body,
    Call,
    Do,
    Exit,
    Expr,
    GlobalName,
    If,
    Loop,
    Program,
    Ref,
    Role,
    Routine,
    Statement,
    Tag,
)
from odyssey.ir.traverse import bindings, bodies, map_bodies, operands, walk


def without_values(derived: Sequence[Routine], program: Program) -> list[Routine]:
    """`derived` starts with the head. The routines of `program` are called whole or not at all."""
    ours = {routine.name: routine for routine in derived}
    effects = Analyses(program | ours).effects
    head = derived[0]
    shared = frozenset(filter(is_global, effects.summaries[head.name].writes))
    state = _Slice(effects, ours, frozenset(head.formals) | shared).inputs[head.name] & shared
    derivatives = frozenset(dummy for dummy in head.dummies if dummy.is_temporary)
    taken = frozenset([head.result] if head.result else [])  # the alternate return
    needed = _Slice(effects, ours, derivatives | state | taken).needed

    def pruned(body: Body) -> Body:
        return tuple(map_bodies(statement, pruned) for statement in body if statement in needed)

    return [replace(routine, body=pruned(routine.body)) for routine in derived]


class _Slice:
    def __init__(self, effects: Effects, ours: Program, results: Locations) -> None:
        self.effects, self.ours = effects, ours
        self.needed: set[Statement] = set()
        self.inputs: dict[GlobalName, Locations] = defaultdict(frozenset)
        self.outputs: dict[GlobalName, Locations] = defaultdict(
            frozenset, {next(iter(ours)): results}
        )
        self._left: set[Tag] = set()  # blocks with something in them to skip
        taping = [n for n, r in ours.items() if not all(map(_is_plain, walk(r.body)))]
        self._kept_whole = reaching(effects.graph, taping)
        before = None
        while before != (before := (len(self.needed), dict(self.inputs), dict(self.outputs))):
            for routine in ours.values():
                self._visit(routine)

    def _visit(self, routine: Routine) -> None:
        self.inputs[routine.name] |= frozenset(
            live_on_entry(routine.body, self.outputs[routine.name], self._step)
        )
        if routine.threads.team:  # one thread may read what another writes later in the text
            written = self.effects.summaries[routine.name].writes
            self.outputs[routine.name] |= self.inputs[routine.name] & written
        for statement in reversed([*walk(routine.body)]):
            if any(not self.needed.isdisjoint(body) for body in bodies(statement)):
                self.needed.add(statement)
                self._left |= {statement.tag} if type(statement) is Block else set()
        self.needed.update(s for s in walk(routine.body) if type(s) is Exit and s.tag in self._left)

    def _step(self, statement: Statement, live: Live[Location]) -> UsesAndKills[Location]:
        effect, storage = self.effects.own(statement), self.effects.storage
        if not (
            statement in self.needed or live.among(effect.writes) or self._always_stays(statement)
        ):
            return (), ()
        self.needed.add(statement)
        if type(statement) is Call:
            return self._read_by(statement, live), ()
        return effect.reads, map(storage.location, filter(storage.fills, accesses(statement).kills))

    def _always_stays(self, statement: Statement) -> bool:
        if type(statement) is Call:
            return (
                self.effects.of(statement).is_visible or statement.callee_name in self._kept_whole
            )
        return not _is_plain(statement)

    def _read_by(self, call: Call, live: Live[Location]) -> Locations:
        effects, callee = self.effects, self.ours.get(call.callee_name)
        if callee is None:
            effect = effects.of(call)
            return effect.reads | effects.storage.user_common if effect.is_opaque else effect.reads
        bound = bindings(call, callee)
        writes = effects.summaries[callee.name].writes
        wanted = (
            f for f, actual in bound.items() if live.among(effects.locations([_variable(actual)]))
        )
        self.outputs[callee.name] |= writes.intersection(
            [*wanted, *live.among(filter(is_global, writes))]
        )
        inputs = self.inputs[callee.name]
        # Integers may be bounds, and the actuals are evaluated whether they are read or not.
        read = [a for f, a in bound.items() if f in inputs or not f.type.is_differentiable]
        read += (part for actual in call.args for part in operands(actual))
        in_bounds = (p for p in effects.summaries[callee.name].reads if _is_count(p))
        return effects.locations(read) | frozenset([*filter(is_global, inputs), *in_bounds])


def _is_plain(statement: Statement) -> bool:
    if type(statement) is Assign:
        return statement.target.symbol.role is not Role.VIEW
    return isinstance(statement, Call | If | Do | Loop | Block | Exit)


def _is_count(place: object) -> bool:
    return isinstance(place, Cell) and not place.members[0].type.is_differentiable


def _variable(actual: Expr) -> Expr:
    return Ref(actual.symbol) if type(actual) is Ref else actual
