"""How the backward sweep comes by each value: intact, recomputed, kept, or from a block copy.

The choice is a minimum cut between what cannot be recomputed and what is needed.
"""

from collections.abc import Collection, Container
from dataclasses import dataclass, field
from typing import NamedTuple

from odyssey.derive.reverse.min_cut import SINK, SOURCE, sink_side
from odyssey.derive.reverse.section_copies import Copy, copies
from odyssey.derive.reverse.value_numbering import TRIPS, Segment, Value, ValueNumbering
from odyssey.graphs import Partition
from odyssey.ir import Base, Expr, Op, Ref, Symbol
from odyssey.ir.constants import constant_value
from odyssey.ir.operations import FUNCTIONS

# Costs, in additions. A byte of tape is written and read back, mostly outside the caches.
_BYTE, _LEAST_BYTES = 2, 4
_SLOW = {"/": 5, "SQRT": 10, "**": 2}
_LIBRARY_CALL = 80
_INLINE = {"ABS", "AIMAG", "CMPLX", "CONJG", "DIM", "MAX", "MERGE", "MIN", "SIGN", "SQRT"}
_LARGEST_CUT = 3000  # values; past this the cut's time is no longer linear, and all are kept


@dataclass
class Plan:
    """A value that is needed and is in none of these is recomputed from its recipe."""

    intact: dict[Value, Expr] = field(default_factory=dict)  # in the user's own variables
    kept: set[Value] = field(default_factory=set)
    copied: dict[Value, Copy] = field(default_factory=dict)
    needed: set[Value] = field(default_factory=set)


def is_taped(values: ValueNumbering, segment: Segment) -> bool:
    """A segment that runs once, in the routine that reverses it, keeps values in variables."""
    return values.region.is_split or segment.depth > 0


def plan(values: ValueNumbering, without: Collection[str]) -> Plan:
    result = Plan()
    lost: list[Value] = []  # elements that have been overwritten
    leaves: set[Value] = set()
    wanted = dict(values.needed)
    fragile = _fragile_decisions(values)
    for value in reversed(values.named.values()):
        if value not in wanted or value is value.segment.counter:
            continue
        if holder := _intact_in(values, value, "intact" not in without):
            result.intact[value] = Ref(holder)
        elif (
            value.recipe is None or value in fragile or ("recompute" in without and not value.array)
        ):
            leaves.add(value)
        else:
            if value.array and ("intact" in without or not _is_intact_element(values, value)):
                if value.earlier and "elements" not in without:
                    value.recipe, value.array = value.earlier, None
                else:
                    lost.append(value)
            wanted |= dict.fromkeys(values.operands(value.recipe))
    candidates = (
        copies(values, reversed(lost), "gathers" not in without) if "blocks" not in without else {}
    )
    leaves.update(value for value in lost if value not in candidates)
    undecided = [v for v in values.named.values() if v in wanted and v not in result.intact]
    kept = _cheapest(values, undecided, leaves, candidates)
    pending = list(values.needed)
    while pending:
        if (value := pending.pop()) in result.needed:
            continue
        result.needed.add(value)
        if value in kept:
            result.kept.add(value)
        elif value.recipe and value not in result.intact:
            pending += values.operands(value.recipe)
            if value in candidates:
                result.copied[value] = candidates[value]
    return result


def untaped(values: ValueNumbering) -> Plan:
    """For a region that changes none of its residuals: all are read where they were on entry."""
    unmade = (v for v in values.named.values() if v.recipe is None and v is not v.segment.counter)
    return Plan(intact={value: value.source for value in unmade})


def _fragile_decisions(values: ValueNumbering) -> set[Value]:
    """Branches and integers that rest on the last bit of a value that may be rounded otherwise.

    A compiler may fuse a product into a sum, or call a vector library, in one sweep alone.
    """
    inexact: set[Value] = set()
    for value in values.named.values():
        if type(value.recipe) is Op and value.name.type.is_differentiable:
            operands = values.operands(value.recipe)
            is_fusable = value.recipe.name in ("+", "-", "DIM") and any(map(_is_product, operands))
            is_fused = value.name.type.base is Base.COMPLEX
            if (
                is_fusable
                or is_fused
                or _is_library_call(value.recipe)
                or not inexact.isdisjoint(operands)
            ):
                inexact.add(value)
        elif value.earlier and not inexact.isdisjoint(values.operands(value.earlier)):
            inexact.add(value)
    tests = {test for head in values.branches for test in values.operands(head)}
    fragile = set()
    for value in reversed(values.named.values()):
        is_decision = value in tests or value.name.type.base is Base.INTEGER
        if is_decision and value.recipe:
            operands = values.operands(value.recipe)
            tests.update(v for v in operands if v.name.type.base is Base.LOGICAL)
            if not inexact.isdisjoint(operands):
                fragile.add(value)
    return fragile


def _is_product(value: Value) -> bool:
    return type(value.recipe) is Op and value.recipe.name in ("*", "/", "**")


def _is_library_call(op: Op) -> bool:
    if op.name == "**":
        return not isinstance(constant_value(op.args[1]), int)
    return op.name in FUNCTIONS and op.name not in _INLINE


def _intact_in(values: ValueNumbering, value: Value, anywhere: bool) -> Symbol | None:
    region = values.region
    for variable, content in value.holders:
        place = values.storage.location(variable)
        if region.is_split and variable in region.routine.formals:
            # The caller passes the backward sweep what it passed the forward sweep.
            if content is values.on_entry.get(place) and place not in region.clobbered:
                return variable
        elif anywhere and content is values.current[place] and region.outlasts(place):
            return variable
    return None


def _is_intact_element(values: ValueNumbering, element: Value) -> bool:
    statement, ref = element.access
    place = values.storage.location(ref.symbol)
    if element.array is values.current[place]:
        return values.region.outlasts(place) or ref.symbol.value is not None
    return element.segment.depth > 0 and values.region.survives(statement, ref)


def _keeping_cost(values: ValueNumbering, value: Value) -> int:
    size = max(value.name.type.size, _LEAST_BYTES) * _BYTE if is_taped(values, value.segment) else 1
    return int(size * TRIPS**value.segment.depth)


def _recomputing_cost(values: ValueNumbering, value: Value) -> int:
    """The compiler hoists what is invariant in a loop, so that costs as in the outer segment."""
    recipe = value.recipe
    assert recipe is not None
    if value.is_forwarded:
        return 0
    if value.name.type.base is Base.INTEGER and not value.array:
        return 0  # subscripts stay in sight of the compiler and of later passes
    cost = 1
    if type(recipe) is Op:
        cost = _LIBRARY_CALL if _is_library_call(recipe) else _SLOW.get(recipe.name, 1)
    depth = max((operand.segment.depth for operand in values.operands(recipe)), default=0)
    if cost == _LIBRARY_CALL:
        depth = value.segment.depth
    return int(cost * TRIPS ** (depth + (cost > 1 and values.region.is_repeated)))


class _Choice(NamedTuple):
    keeping: int
    making: int | None  # the cost of computing it again from its inputs; None if it cannot be
    inputs: list[Value | Copy]


def _cheapest(
    values: ValueNumbering,
    undecided: list[Value],
    leaves: set[Value],
    candidates: dict[Value, Copy],
) -> set[Value]:
    """The values to keep."""
    choices: dict[Value | Copy, _Choice] = {}

    for value in undecided:
        if value is value.segment.counter:
            continue
        if value in leaves:
            choices[value] = _Choice(_keeping_cost(values, value), None, [])
            continue
        assert value.recipe is not None
        inputs: list[Value | Copy] = [v for v in values.operands(value.recipe) if v in choices]
        if copy := candidates.get(value):
            if copy not in choices:
                size = copy.array.type.size * _BYTE * copy.elements
                if len(copy.bounds) > 1:  # it leaves a whole nest free of tape, for later passes
                    size -= size // 4
                choices[copy] = _Choice(size * TRIPS**copy.segment.depth + 1, None, [])
            inputs.append(copy)
        cost = _recomputing_cost(values, value)
        if inputs or cost > (type(value.recipe) is Ref) * TRIPS**value.segment.depth:
            choices[value] = _Choice(_keeping_cost(values, value), cost, inputs)
    groups = Partition((node, *choice.inputs) for node, choice in choices.items())
    kept = (node for group in groups.classes() for node in _cut(group, choices, values.needed))
    return {node for node in kept if isinstance(node, Value)}


def _cut(
    group: Collection[Value | Copy], choices: dict[Value | Copy, _Choice], needed: Container[object]
) -> list[Value | Copy]:
    """Each value is two nodes, as it is made and as it is had. Cutting between them keeps it."""
    if len(group) > _LARGEST_CUT:
        return [node for node in group if node in needed]
    made = {node: 2 * k for k, node in enumerate(group, 1)}  # the next number is as it is had
    edges: list[tuple[int, int, int | None]] = []
    for node, n in made.items():
        keeping, making, inputs = choices[node]
        edges += (SOURCE, n, making), (n, n + 1, keeping)
        edges += ((made[operand] + 1, n, None) for operand in inputs)
        edges += [(n + 1, SINK, None)] * (node in needed)
    backward = sink_side(edges)
    return [node for node, n in made.items() if n not in backward and n + 1 in backward]
