"""All that the analyses can see of a routine from its callers: everything but real arithmetic.

An edit that leaves a routine's skeleton as it was changes nothing that is derived from its callers.
"""

import hashlib
from collections import defaultdict
from collections.abc import Container
from functools import lru_cache

from odyssey.analysis.accesses import accesses
from odyssey.analysis.callgraph import bottom_up
from odyssey.analysis.locals import Locals
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Cell
from odyssey.diagnostics import Position
from odyssey.ir import Assign, Body, GlobalName, Routine, Statement, Symbol
from odyssey.ir.arrays import constant_shape
from odyssey.ir.pickling import field_values
from odyssey.ir.storage_layout import Area
from odyssey.ir.traverse import bodies
from odyssey.jobs.identities import Identities


@lru_cache(1 << 10)
def skeleton_identities(routine: Routine) -> Identities:
    heading = (
        routine.name,
        routine.source_name,
        routine.alternates,
        routine.recursive,
        routine.rule and (routine.rule.has_io, bool(routine.rule.case)),
        routine.formals,
        routine.threads,
    )
    declarations = heading, routine.commons, routine.equivalences, routine.saved, routine.collapsed
    return _identities(declarations, routine.body, frozenset(Locals(routine).outlasting))


@lru_cache(1 << 10)  # most routines go through most passes unchanged
def _identities(
    declarations: tuple[object, ...], body: Body, shared: frozenset[Symbol]
) -> Identities:
    return Identities((declarations, _of_body(body, shared)))


def _of_body(body: Body, shared: Container[Symbol]) -> list[object]:
    return [_of_statement(statement, shared) for statement in body]


def _of_statement(statement: Statement, shared: Container[Symbol]) -> object:
    if type(statement) is Assign and statement.target.type.is_differentiable:
        found = accesses(statement)
        reads = {ref: None for ref in found.reads if ref.symbol.shape or ref.symbol in shared}
        return found.is_lazy, statement.target, *reads
    nested = [_of_body(body, shared) for body in bodies(statement)]
    parts = field_values(statement)
    own = [part for part in parts if type(part) is not Position and part not in bodies(statement)]
    return type(statement).__name__, own, nested


def deep_digests(analyses: Analyses) -> dict[GlobalName, bytes]:
    """For each routine: of its skeleton, how its COMMON is cut, and the same of all it reaches.

    The routines in a cycle have one digest, so it does not tell them apart.
    """
    graph, program = analyses.graph, analyses.program
    cuts: dict[Area, bytes] = defaultdict(bytes)
    for cell in analyses.storage.cells:
        cuts[cell.place.area] += _of_cell(cell)
    found: dict[GlobalName, bytes] = {}
    for group in bottom_up(graph):
        routines = [program[name] for name in group if name in program]
        parts = [skeleton_identities(routine).digest for routine in routines]
        parts += [cuts[common.name] for routine in routines for common in routine.commons]
        parts += [found[callee] for name in group for callee in graph[name] if callee in found]
        found |= dict.fromkeys(group, hashlib.sha256(b"".join(parts)).digest())
    return found


def _of_cell(cell: Cell) -> bytes:
    kinds = sorted({(member.type.base, len(member.shape)) for member in cell.members})
    first = cell.members[0]
    return repr((cell.place[1:], kinds, first.type.size, constant_shape(first))).encode()
