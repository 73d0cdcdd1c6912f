"""Which statements have a derivative (Faure 3.2): top-down, and flow-sensitive.

A location is *varied* where it may depend on a --wrt variable. It is *useful* where its derivative
may yet be read on the way to an --of variable, and only varied operands are read. A statement is
active if it assigns a useful location; with no varied operand, it sets the derivative to zero.
"""

from __future__ import annotations

from dataclasses import dataclass

from odyssey.activity.facts import StatementFacts
from odyssey.activity.flow import ContextKey, UsefulPass, VariedPass
from odyssey.activity.variants import Variant, variants_of
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection
from odyssey.analysis.storage import Locations
from odyssey.ir import GlobalName


@dataclass(frozen=True)
class Activity:
    head: Variant
    variants: dict[GlobalName, Variant]  # that the head reaches; callees first, cycles apart
    varied_on_return: Locations
    varied_in_head: Locations  # at any point of it


def activity(analyses: Analyses, selection: Selection) -> Activity:
    facts = StatementFacts(analyses)
    forward, head = VariedPass(facts), analyses.program[selection.head]
    backward, listed = UsefulPass(facts, forward), facts.numbering.members
    wrt, of = (facts.bits(map(facts.location, s)) for s in (selection.wrt, selection.of))
    key = ContextKey(head, wrt & ~facts.common)
    on_return = forward.solver.settle(lambda: forward.on_return(key, wrt))
    context = backward.solver.settle(lambda: backward.context(key, of))
    return Activity(
        *variants_of(context, analyses.storage, listed),
        frozenset(listed(on_return)),
        frozenset(listed(forward.records[key].ever | on_return)),
    )
