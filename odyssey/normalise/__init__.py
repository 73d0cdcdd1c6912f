"""Rewrites that keep a program's meaning and leave it fit to differentiate."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import networkx as nx

from odyssey.analysis.aliasing import Aliasing
from odyssey.analysis.effects import Effects
from odyssey.analysis.sections import Sections
from odyssey.diagnostics import Diagnostic, raise_errors
from odyssey.ir import BlockData, GlobalName, Program, Symbol
from odyssey.normalise.aliasing.diagnose import aliased_arguments
from odyssey.normalise.aliasing.separate import separate_arguments
from odyssey.normalise.cloning import names_in, privatise
from odyssey.normalise.common_bounds import pass_bounds
from odyssey.normalise.conformance import check_calls, check_copies, check_storage, fit_calls
from odyssey.normalise.counters import free_counters
from odyssey.normalise.lifetimes import lasting_state, uninitialised
from odyssey.normalise.overruns import expose_overruns
from odyssey.normalise.procedures import resolve_procedures
from odyssey.normalise.saved import changing_state, move_state, refuse_split_state


@dataclass(frozen=True)
class Normalised:
    program: Program  # what the head reaches
    block_data: tuple[BlockData, ...]  # the first values of private COMMON blocks
    diagnostics: tuple[Diagnostic, ...]


def normalise(program: Program, head: GlobalName, wrt: Collection[Symbol] = ()) -> Normalised:
    """Raises SourceError where there can be no correct derivative."""
    taken = names_in(program)
    known = _analysed(resolve_procedures(program, head, taken))
    resolved = known.effects
    found = _unless_error(_mismatches(resolved))
    dummies = frozenset(dummy for routine in program.values() for dummy in routine.dummies)
    for routine in resolved.program.values():
        found += uninitialised(routine, resolved, dummies)

    known = _analysed(fit_calls(resolved), known)
    known = _analysed(free_counters(known), known)
    state = changing_state(known.effects, program)
    refuse_split_state(resolved.program, program, state)
    found += lasting_state(known.sections, head, state)
    # Overruns come first, as a saved variable has no neighbours until it moves.
    exposed, overruns = expose_overruns(known, wrt)
    found += _unless_error([*overruns, *aliased_arguments(known)])
    stateless, block_data = move_state(exposed, state)

    known = _analysed(stateless, known)
    known = _analysed(pass_bounds(known.effects, head), known)
    private = privatise(separate_arguments(known, head, taken), program, head, taken)
    return Normalised(private, block_data, _from_head(found, resolved, head))


def hazards(effects: Effects) -> tuple[Diagnostic, ...]:
    """What can be found in a whole tree with no head, and so with no procedure argument known."""
    known = Aliasing(Sections(effects))
    sharing = (*expose_overruns(known)[1], *aliased_arguments(known))
    # These are errors only where they stand in the way of a derivative.
    harmless = (replace(d, severity="warning") if d.severity == "error" else d for d in sharing)
    return (*_mismatches(effects), *harmless)


def _analysed(program: Program, before: Aliasing | None = None) -> Aliasing:
    """The analyses of a pass's result, made again only if it changed something."""
    if before and program == before.effects.program:
        return before
    return Aliasing(Sections(Effects(program)))


def _unless_error(found: list[Diagnostic]) -> list[Diagnostic]:
    raise_errors(found)
    return found


def _mismatches(effects: Effects) -> list[Diagnostic]:
    routines = effects.program.values()
    in_calls = (found for routine in routines for found in check_calls(routine, effects))
    return [*in_calls, *check_storage(effects), *check_copies(effects)]


def _from_head(
    found: Iterable[Diagnostic], effects: Effects, head: GlobalName
) -> tuple[Diagnostic, ...]:
    """Each finding once, though clones repeat it, with the calls that lead to it from the head."""
    program = effects.program
    paths = nx.single_source_shortest_path(effects.graph, head)
    unique: dict[object, Diagnostic] = {}
    for finding in found:
        names = [*paths.get(finding.chain[0], [])[:-1], *finding.chain] if finding.chain else []
        chain = tuple(program[name].source_name if name in program else name for name in names)
        unique.setdefault((finding.position, finding.message), replace(finding, chain=chain))
    return tuple(unique.values())
