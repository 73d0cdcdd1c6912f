"""Reversing every variant: the order of the jobs, and what passes between them."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from odyssey.analysis.callgraph import CallGraph, levels, reached_from
from odyssey.analysis.storage import Locations
from odyssey.derive.checkpoint.outline import is_limit, is_loop, replaying
from odyssey.derive.checkpoint.state import State, loop_state
from odyssey.derive.modes.cotangent import reverse
from odyssey.derive.modes.split import not_kept_by_owner
from odyssey.derive.reverse.cost import Cost
from odyssey.derive.reverse.reversal import (
    Prepared,
    ReverseOptions,
    Style,
    always_clobbered,
    prepare,
    widest_backward,
)
from odyssey.derive.reverse.value_numbering import Backward
from odyssey.derive.task import Task
from odyssey.diagnostics import SourceError, raise_errors
from odyssey.driver.schedule import Derivation, Derived, joined, unit_of
from odyssey.graphs import Graph
from odyssey.ir import GlobalName, Routine
from odyssey.ir.verify import verify_after
from odyssey.jobs import Job, Sealed


def reversals(derived: Derivation, style: Style, names: tuple[str, ...]) -> Derived:
    return joined(_Reversals(derived, style, names).results())


def tape_costs_of(derived: Derivation, units: Derived | None = None) -> list[Cost]:
    units = units or reversals(derived, Style.JOINT, (derived.request.head.upper(),))
    return [cost for _, sealed in reversed(units.costs) for cost in derived.jobs.open(sealed)]


class _Preparing(NamedTuple):
    """The arguments of `prepare`."""

    task: Task
    options: ReverseOptions
    clobbered: Locations
    replaying: frozenset[GlobalName]


class _Reversing(NamedTuple):
    start: _Preparing | Sealed[Prepared]
    options: ReverseOptions
    backward: dict[GlobalName, Backward]
    loop_state: State | None


class _Reversed(NamedTuple):
    derived: Derived
    backward: Backward | None


def _prepare(job: Job, given: _Preparing) -> tuple[Sealed[Prepared], dict[GlobalName, Locations]]:
    prepared = prepare(*given, job.analyses)
    return job.seal(prepared), prepared.clobbered_in_callees


def _loop_state(job: Job, clobbered: Locations) -> State:
    return loop_state(job.routine, job.analyses, clobbered)


def _reverse(job: Job, given: _Reversing) -> _Reversed:
    start = given.start
    prepared = job.open(start) if isinstance(start, Sealed) else prepare(*start, job.analyses)
    result = reverse(prepared, given.options, given.backward, given.loop_state)
    verify_after("reverse", [prepared.linearized.routine, *result.routines])
    units = [unit_of(job, routine) for routine in result.routines]
    costs = ((prepared.linearized.name, job.seal(result.costs)),)
    return _Reversed(Derived(units, prepared.linearized.diagnostics, costs), result.backward)


class _Reversals:
    """Down the call graph with what callers overwrite, then up with backward signatures."""

    def __init__(self, derived: Derivation, style: Style, names: tuple[str, ...]) -> None:
        has_limits = any(map(is_limit, derived.program.values()))
        options = ReverseOptions(style, derived.request.without, names, has_limits)
        self.derived, self.tasks, self.options = derived, derived.tasks, options
        self.effects = derived.analyses.effects
        edges = [(name, callee) for name, t in self.tasks.items() for callee in t.variant.callees]
        self.graph = Graph(edges, self.tasks)
        self.replaying = replaying(self.effects)
        outside = Graph(edge for edge in edges if not is_limit(self._routine(edge[1])))
        self.unrepeated = set(reached_from(outside, [derived.head.variant.name]))
        self.clobbered = {
            n: always_clobbered(t, options, self.effects) for n, t in self.tasks.items()
        }
        if derived.request.owns_tape:
            head = derived.head.variant
            self.clobbered[head.name] |= not_kept_by_owner(head.routine, self.effects)
        self.prepared: dict[GlobalName, Sealed[Prepared]] = {}
        self.loop_states: dict[GlobalName, State] = {}
        self.backward: dict[GlobalName, Backward] = {}
        self.done: dict[GlobalName, Derived] = {}

    def results(self) -> list[Derived]:
        try:
            with self.derived.keeping_workers():
                self._descend()
                self._ascend()
            return [self.done[name] for name in self.tasks]
        except SourceError as error:  # the levels that were not reached may have more to say
            try:
                self.derived.linearized()
            except SourceError as others:
                raise_errors(error.diagnostics + others.diagnostics)
            raise

    def _routine(self, name: GlobalName) -> Routine:
        return self.tasks[name].variant.routine

    def _preparing(self, name: GlobalName) -> _Preparing:
        replays = self.replaying.intersection(self.effects.graph[self._routine(name).name])
        options = replace(self.options, is_repeated=name not in self.unrepeated)
        return _Preparing(self.tasks[name], options, self.clobbered[name], replays)

    def _descend(self) -> None:
        """A variant that calls no other is prepared when it is reversed."""
        for level in reversed(_by_level(self.graph)):
            pending = callers = [name for name in level if self.graph[name]]
            while pending:  # more than once only in a cycle
                before = {name: self.clobbered[name] for name in callers}
                inputs = [(self._routine(name).name, self._preparing(name)) for name in pending]
                results = self.derived.jobs.run("Following overwrites", _prepare, inputs)
                for name, (prepared, in_callees) in zip(pending, results, strict=True):
                    self.prepared[name] = prepared
                    for callee, lost in in_callees.items():
                        self.clobbered[callee] |= lost
                pending = [name for name in callers if self.clobbered[name] != before[name]]

    def _ascend(self) -> None:
        self.backward = self._fixed_signatures()
        # A caller waits only for a signature that is not known yet.
        waits = (edge for edge in self.graph.edges() if edge[1] not in self.backward)
        by_level = _by_level(Graph(waits, self.graph))
        loops = [name for name in self.tasks if is_loop(self._routine(name))]
        below = [*takewhile({*loops}.isdisjoint, by_level)]
        # The state of a loop over a whole model takes as long as many routines' reversals.
        inputs = [(self._routine(name).name, self.clobbered[name]) for name in loops]
        meanwhile = partial(self._reverse_levels, below)
        states = self.derived.jobs.run("Choosing snapshots", _loop_state, inputs, meanwhile)
        self.loop_states = dict(zip(loops, states, strict=True))
        self._reverse_levels(by_level[len(below) :])

    def _fixed_signatures(self) -> dict[GlobalName, Backward]:
        """Of the backward routines that need nothing, or are called before they are written."""
        in_cycles = self.graph.on_cycles()
        widest = {
            n: widest_backward(self._routine(n), self.clobbered[n], self.effects)
            for n in self.tasks
        }
        return {
            name: signature
            for name, signature in widest.items()
            if not signature.needs or name in in_cycles or is_loop(signature.callee)
        }

    def _reverse_levels(self, by_level: list[list[GlobalName]]) -> None:
        for names in by_level:
            inputs = [(self._routine(name).name, self._reversing(name)) for name in names]
            results = self.derived.jobs.run("Deriving", _reverse, inputs)
            for name, (derived, backward) in zip(names, results, strict=True):
                self.done[name] = derived
                self.backward |= {name: backward} if backward else {}

    def _reversing(self, name: GlobalName) -> _Reversing:
        known = {n: self.backward[n] for n in (name, *self.graph[name]) if n in self.backward}
        start = self.prepared.get(name) or self._preparing(name)
        return _Reversing(start, self.options, known, self.loop_states.get(name))


def _by_level(graph: CallGraph) -> list[list[GlobalName]]:
    """Callees first."""
    found = defaultdict(list)
    for name, level in levels(graph).items():
        found[level].append(name)
    return [found[level] for level in sorted(found)]
