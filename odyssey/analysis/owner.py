"""The one owner of a program's analyses."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from functools import cached_property
from itertools import chain

from odyssey.analysis.aliasing import Aliasing
from odyssey.analysis.callgraph import CallGraph, call_graph
from odyssey.analysis.effects import Effect, Effects
from odyssey.analysis.sections import Sections
from odyssey.analysis.sections.summaries import Summaries
from odyssey.analysis.storage import Storage
from odyssey.ir import Program, Statement


class Analyses:
    """Each is worked out when it is first asked for. Passes take this, and return a program."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._kept: Mapping[Statement, Effect] = {}

    def after(self, program: Program) -> Analyses:
        """For the result of a pass, with all that the pass has left valid."""
        if program == self.program:
            return self
        later = Analyses(program)
        if "storage" in vars(self) and _declarations(program) == _declarations(self.program):
            later.storage = self.storage
            later._kept = self.effects.without_calls() if "effects" in vars(self) else self._kept
        return later

    def apart(self) -> Analyses:
        """For one job. No answer in it depends on what other jobs have asked, or affects them."""
        other = copy.copy(self)
        other.effects = self.effects.apart()
        other.sections = self.sections.apart(other.effects)
        other.aliasing = Aliasing(other.effects, other.sections)
        return other

    @cached_property
    def graph(self) -> CallGraph:
        return call_graph(self.program)

    @cached_property
    def storage(self) -> Storage:
        return Storage(self.program.values())

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.program, self.storage, self.graph, self._kept)

    @cached_property
    def sections(self) -> Sections:
        return Sections(self.effects, Summaries(self.effects))

    @cached_property
    def aliasing(self) -> Aliasing:
        return Aliasing(self.effects, self.sections)


def _declarations(program: Program) -> list[object]:
    """Each once, since clones share theirs."""
    own = ([(r.commons, r.equivalences)] if r.equivalences else r.commons for r in program.values())
    return [*dict.fromkeys(chain.from_iterable(own))]
