"""Variants: routines under one pattern of activity, as data from which each is derived."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from odyssey.analysis.accesses import accesses
from odyssey.analysis.storage import Location, Locations, Storage, is_global
from odyssey.diagnostics import Position
from odyssey.immutable import immutable
from odyssey.ir import Call, GlobalName, OwnName, Purpose, Routine, Statement, Symbol
from odyssey.ir.traverse import calls, walk


@immutable()
class VariantSummary:
    """What a caller may know of a variant. The locations are its formals and COMMON."""

    routine: Routine
    inputs: Locations
    active: Locations

    @property
    def formals(self) -> tuple[Symbol, ...]:
        """Those that have a derivative."""
        return tuple(formal for formal in self.routine.formals if formal in self.active)


@immutable()
class Variant:
    name: OwnName
    routine: Routine
    site: Position  # where a call of it stands in the user's files
    assigned: dict[Statement, Locations]  # the useful derivatives that each active statement sets
    calls: dict[Call, GlobalName]  # the variant that each active call goes to
    varied: dict[Statement, Locations]  # before each of those, of the locations that it mentions
    callees: dict[GlobalName, VariantSummary]
    inputs: Locations  # the derivatives that it may read on entry
    active: Locations  # those that it reads or assigns, in callees too

    @property
    def formals(self) -> tuple[Symbol, ...]:
        return VariantSummary(self.routine, self.inputs, self.active).formals


@dataclass(eq=False)
class CallingContext:
    """A variant while it is being solved. Its sets of locations are bits."""

    routine: Routine
    varied: dict[Statement, list[Location]]
    assigned: dict[Statement, list[Location]] = field(default_factory=dict)
    callees: dict[Call, CallingContext] = field(default_factory=dict)
    inputs: int = 0
    active: int = 0


def variants_of(
    head: CallingContext, storage: Storage, listed: Callable[[int], list[Location]]
) -> tuple[Variant, dict[GlobalName, Variant]]:
    """Each routine's variants are numbered apart, so a change elsewhere does not rename them."""
    names: dict[CallingContext, OwnName] = {}
    by_content: dict[object, CallingContext] = {}
    counts, sites = Counter[GlobalName](), {head: head.routine.position}
    kept: list[CallingContext] = []

    def visit(context: CallingContext) -> None:
        routine = context.routine
        names[context] = OwnName(routine.name, Purpose.VARIANT, counts[routine.name] + 1)
        counts[routine.name] += 1
        visit_callees(context)
        # Contexts that lead to the same code are merged, unless a cycle has used this name.
        twin = by_content.setdefault(_content(context, names, storage.location), context)
        if twin is context or routine.recursive:
            kept.append(context)
        else:
            names[context] = names[twin]
            counts[routine.name] -= 1
            twin.inputs |= context.inputs

    def visit_callees(caller: CallingContext) -> None:
        for call in calls(caller.routine.body):
            if (callee := caller.callees.get(call)) and callee not in names:
                is_same = callee.routine.source_name == caller.routine.source_name
                is_in_description = is_same and call.position == callee.routine.position
                sites[callee] = sites[caller] if is_in_description else call.position.uncommented
                visit(callee)

    def variant(context: CallingContext, name: OwnName) -> Variant:
        active = [
            s for s in walk(context.routine.body) if s in context.assigned or s in context.callees
        ]
        called = {
            c: names[context.callees[c]] for c in active if type(c) is Call and c in context.callees
        }
        return Variant(
            name,
            context.routine,
            sites[context],
            {s: frozenset(context.assigned[s]) for s in active if s in context.assigned},
            dict(called),
            {s: frozenset(context.varied[s]) for s in active},
            {callee: summaries[callee] for callee in called.values()},
            frozenset(listed(context.inputs)),
            frozenset(listed(context.active)),
        )

    visit_callees(head)
    summaries = {names[context]: _summary(context, listed) for context in kept}
    first = variant(head, OwnName(head.routine.name, Purpose.HEAD))
    return first, {names[context]: variant(context, names[context]) for context in kept}


def _summary(context: CallingContext, listed: Callable[[int], list[Location]]) -> VariantSummary:
    formals = set(context.routine.formals)
    inputs, active = (
        frozenset(place for place in listed(bits) if place in formals or is_global(place))
        for bits in (context.inputs, context.active)
    )
    return VariantSummary(context.routine, inputs, active)


def _content(
    context: CallingContext,
    names: dict[CallingContext, OwnName],
    location: Callable[[Symbol], Location],
) -> object:
    def read(statement: Statement) -> Locations:
        """Of a call, only the arguments that are expressions are linearized in the caller."""
        found = accesses(statement)
        used = found.reads + (() if statement in context.callees else found.passed)
        return frozenset(context.varied[statement]).intersection(
            location(ref.symbol) for ref in used
        )

    return (
        context.routine,
        frozenset((s, frozenset(assigned), read(s)) for s, assigned in context.assigned.items()),
        frozenset((call, names[callee], read(call)) for call, callee in context.callees.items()),
    )
