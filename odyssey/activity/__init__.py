"""Which statements have a derivative (Faure 3.2): top-down, and flow-sensitive.

A location is *varied* where it may depend on a --wrt variable. It is *useful* where its derivative
may yet be read on the way to an --of variable, and only varied operands are read. A statement is
active if it assigns a useful location; with no varied operand, it sets the derivative to zero.
"""

from __future__ import annotations

from functools import cached_property, lru_cache, partial

from odyssey.activity.covers import covered_arrays
from odyssey.activity.flow import ContextKey, UsefulPass, VariedAnywhere, VariedPass
from odyssey.activity.solver import Bits
from odyssey.activity.statement_facts import StatementFacts
from odyssey.activity.variants import Variant, variants_of
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection
from odyssey.analysis.storage import Locations
from odyssey.immutable import immutable
from odyssey.ir import GlobalName, Statement
from odyssey.rules.mpi.stubs import ALWAYS


@immutable()
class Activity:
    head: Variant
    variants: dict[GlobalName, Variant]  # that the head reaches; callees first, cycles apart
    varied_on_return: Locations
    varied_in_head: Locations  # at any point of it
    anywhere: VariedAnywhere

    @cached_property
    def statements(self) -> set[Statement]:
        """Those that are active in some variant."""
        return {s for variant in (self.head, *self.variants.values()) for s in variant.varied}


def activity(analyses: Analyses, selection: Selection) -> Activity:
    forward, key, on_return = _exact_forward_pass(analyses, selection)
    facts = forward.facts
    backward, listed = UsefulPass(facts, forward), facts.numbering.members
    of = facts.bits(map(facts.location, selection.of))
    of |= facts.wires.get(ALWAYS, 0)
    # Another rank may receive at any point of the program what this one sends at any other.
    while True:
        context = backward.solver.settle(partial(backward.context, key, of))
        if not (heard := context.inputs & sum(facts.wires.values()) & ~of):
            break
        of |= heard
    return Activity(
        *variants_of(context, analyses.storage, listed),
        frozenset(listed(on_return)),
        frozenset(listed(forward.records[key].ever | on_return)),
        VariedAnywhere(forward),
    )


def varied_anywhere(analyses: Analyses, selection: Selection) -> VariedAnywhere:
    return VariedAnywhere(_exact_forward_pass(analyses, selection)[0])


def roughly_varied(analyses: Analyses, selection: Selection) -> VariedAnywhere:
    """For a program that is yet to change. An array stays varied once it is, which needs no isl."""
    return VariedAnywhere(forward_pass(StatementFacts(analyses, {}), selection)[0])


@lru_cache(1)  # the pass that asks before `activity` seldom changes the program
def _exact_forward_pass(
    analyses: Analyses, selection: Selection
) -> tuple[VariedPass, ContextKey, Bits]:
    return forward_pass(StatementFacts(analyses, covered_arrays(analyses)), selection)


def forward_pass(
    facts: StatementFacts, selection: Selection
) -> tuple[VariedPass, ContextKey, Bits]:
    """With the head's context, and what is varied on return."""
    forward, wrt = VariedPass(facts), facts.bits(map(facts.location, selection.wrt))
    key = ContextKey(facts.effects.program[selection.head], wrt & ~facts.common)
    while True:
        on_return = forward.solver.settle(partial(forward.on_return, key, wrt))
        if not (sent := on_return & sum(facts.wires.values()) & ~wrt):
            return forward, key, on_return
        wrt |= sent  # another rank may have sent it already
