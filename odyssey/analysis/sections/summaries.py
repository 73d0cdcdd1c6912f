"""What each routine touches of an array, and the sessions in which questions are put."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import TypeVar

from odyssey.analysis.accesses import mentioned
from odyssey.analysis.callgraph import levels
from odyssey.analysis.effects import Effects
from odyssey.analysis.sections import sets
from odyssey.analysis.sections.columns import Columns
from odyssey.analysis.sections.elements import ElementSets
from odyssey.analysis.sections.first_use import FirstUses
from odyssey.analysis.sections.integers import Integers, Occurrence
from odyssey.analysis.sections.references import Use
from odyssey.analysis.sections.sets import Portable
from odyssey.analysis.sections.spans import Spans
from odyssey.analysis.sections.workspace import GiveUpError, OverBudgetError, Workspace
from odyssey.ir import Routine, Symbol
from odyssey.ir.arrays import constant_shape

Answer = TypeVar("Answer")
Summary = Portable | None  # None if it is not known
Recall = Callable[[Routine, Hashable, Callable[[], Summary]], Summary]  # or else work it out
_TRIES = 3  # questions of one kind about one array that may run out of budget
_HIGHEST = 50  # levels of calls below a routine that has summaries


class Summaries:
    """Each is worked out when it is first needed, in a workspace of its own.

    So it depends on its routine and that routine's callees alone, and all jobs may share it.
    """

    def __init__(self, effects: Effects) -> None:
        self._effects, self._levels = effects, levels(effects.graph)
        self._known: dict[tuple[Routine, Hashable], Summary] = {}
        self.recall: Recall = lambda routine, subject, work_out: work_out()
        self._walks = Walks(effects)
        self.spans = Spans(self._walks.of, self.is_visible)
        self.first_uses = FirstUses(effects, self.is_visible)

    def walks_for(self, effects: Effects) -> Walks:
        """Those of the program's own routines are shared."""
        return Walks(effects, self._walks)

    def is_visible(self, callee: Routine, caller: Routine | None) -> bool:
        """Whether the callee's summaries may go into the caller's. In a cycle they may not."""
        return self._levels[callee.name] < (self._levels[caller.name] if caller else _HIGHEST)

    def of(self, caller: Routine | None, routine: Routine, array: Symbol, use: Use) -> Summary:
        if not self.is_visible(routine, caller):
            return None
        if use.must and self.spans.is_never_located(routine, array):
            return None
        place = self._effects.storage.places.get(array)  # all who declare it alike can share
        subject = (place, array.type, constant_shape(array)) if place else array, use
        if (key := (routine, subject)) not in self._known:
            session = Session(self._walks, partial(self.of, routine))
            work_out = partial(session.ask, _summary, routine, array, use)
            self._known[key] = self.recall(routine, subject, work_out)
        return self._known[key]


def _summary(element_sets: ElementSets, use: Use) -> Portable:
    walk, array = element_sets.walk, element_sets.array
    found = element_sets.of_run(walk.top, use)
    ranges = (bounds for dummy in walk.routine.dummies for bounds in dummy.shape)
    in_bounds = map(element_sets.storage.location, mentioned(ranges))
    if use.reads and not use.must and element_sets.storage.location(array) in in_bounds:
        found |= element_sets.layout.declared()
    return sets.portable(found)


class Session:
    """A series of questions in one workspace, which share what they work out."""

    def __init__(self, walks: Walks, summary: Callable[[Routine, Symbol, Use], Summary]) -> None:
        self._walks, self._summary, self._workspace = walks, summary, Workspace()
        self._element_sets: dict[tuple[Routine, Symbol], ElementSets] = {}
        self._guards: dict[Routine, Callable[[Occurrence, int], str]] = {}
        self._failures: Counter[tuple[object, Routine, Symbol]] = Counter()

    def ask(
        self, question: Callable[..., Answer], routine: Routine, array: Symbol, *args: object
    ) -> Answer | None:
        """None for "unknown". A question that keeps failing is dropped, to keep the cost linear."""
        if self._failures[question, routine, array] < _TRIES:
            try:
                with self._workspace.question():
                    return question(self._sets_for(routine, array), *args)
            except OverBudgetError:
                self._failures[question, routine, array] += 1
            except GiveUpError:
                pass
        return None

    def _sets_for(self, routine: Routine, array: Symbol) -> ElementSets:
        if (routine, array) not in self._element_sets:
            walk, columns = self._walks.of(routine), self._walks.columns(routine)
            if routine not in self._guards:
                self._guards[routine] = cache(walk.guard)
            self._element_sets[routine, array] = ElementSets(
                walk, columns, array, self._summary, self._guards[routine]
            )
        return self._element_sets[routine, array]


class Walks:
    """Each routine is walked once."""

    def __init__(self, effects: Effects, shared: Walks | None = None) -> None:
        self._effects, self._shared = effects, shared
        self._known: dict[Routine, Columns | None] = {}

    def of(self, routine: Routine) -> Integers:
        return self.columns(routine).walk

    def columns(self, routine: Routine) -> Columns:
        if self._shared and self._effects.program.get(routine.name) is routine:
            return self._shared.columns(routine)
        if routine not in self._known:
            self._known[routine] = None  # stays so if the walk gives up
            self._known[routine] = Columns(Integers(routine, self._effects))
        if (columns := self._known[routine]) is None:
            raise GiveUpError
        return columns
