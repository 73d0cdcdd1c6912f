"""The MPI calls that can have no derivative. Each is an error if active data reaches it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from odyssey.activity import Activity
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Cell, Locations
from odyssey.diagnostics import Diagnostic, Position
from odyssey.ir import Ref, Symbol
from odyssey.ir.names import root_of
from odyssey.ir.storage_layout import layout
from odyssey.ir.traverse import all_calls, calls, symbols, walk
from odyssey.normalise.mpi.handles import Handles
from odyssey.normalise.mpi.matching import is_one_sided
from odyssey.normalise.mpi.sites import Site, sites_in
from odyssey.rules.mpi.constants import NAMES, REAL_TYPES, UNTYPED
from odyssey.rules.mpi.signatures import Family
from odyssey.rules.mpi.stubs import communicating, wire_of

_OR_PASSIVE = "If no derivative is needed there, name its routine in --passive."


class Refusal(NamedTuple):
    error: Diagnostic
    needs_use: bool  # else it is enough that varied data is sent


def _error(message: str, at: Position, advice: str) -> Diagnostic:
    return Diagnostic("error", "unsupported", message, at.uncommented, f"{advice} {_OR_PASSIVE}")


def refusal(site: Site, handles: Handles) -> Refusal | None:
    """What to say if its wire has derivatives."""
    name, op = site.message.call, site.given("op")
    ops = handles.of(op) if op else frozenset()
    kinds = {given.type.kind for _, given in site.buffers if given.type.is_differentiable}
    if is_one_sided(site):
        why, advice = "is one-sided", "Use sends and receives."
    elif site.signature.family is Family.REFUSED:
        why, advice = "has no derivative", "Use MPI_RECV, MPI_IRECV or a blocking collective."
    elif "MPI_OP_CREATE" in ops:
        why, advice = "has a user's reduction", "Gather the values, and combine them in Fortran."
    elif "MPI_PROD" in ops and "SCATTER" in name:
        why, advice = "scatters a product", "Use MPI_ALLREDUCE."
    elif not site.has_reals:
        why, advice = "has a buffer that is not real", "Declare it as the reals that it holds."
    elif kinds - {4, 8}:
        why, advice = "has reals of more than 8 bytes", "Send them in double precision."
    else:
        return None
    error = _error(f"{name} {why}, and active data passes through it", site.call.position, advice)
    return Refusal(error, not is_one_sided(site))


def _wires(places: Locations) -> set[int]:
    found = (wire_of(place.place.area) for place in places if type(place) is Cell)
    return {wire for wire in found if wire is not None}


def carrying(found: Activity) -> set[int]:
    """The wires whose messages have derivatives."""
    return _wires(found.head.inputs) & _wires(found.varied_on_return)


def refused_messages(
    refusals: Mapping[int, list[Refusal]], found: Activity, analyses: Analyses
) -> Iterator[Diagnostic]:
    used, varied = carrying(found), _wires(found.varied_on_return)
    for wire, listed in refusals.items():
        for error, needs_use in listed:
            if wire in used or (not needs_use and wire in varied):
                yield error
    yield from _unknown_routines(found, analyses)
    if communicating(analyses.program.values()):
        yield from _disguised_reals(found, analyses)


def _unknown_routines(found: Activity, analyses: Analyses) -> Iterator[Diagnostic]:
    """What they are given may be used on another rank, or come back from a file."""
    for call in (call for routine in analyses.program.values() for call in all_calls(routine)):
        name = call.callee.name
        if name.startswith("MPI_") and not (analyses.effects.callee(call) or call.is_passive):
            for place in found.anywhere.operands(call)[:1]:
                message = f"{name} has no derivative, and is given the active {place.name}"
                advice = "Only sends, receives and blocking collectives of reals have derivatives."
                yield _error(message, call.position, advice)


def _disguised_reals(found: Activity, analyses: Analyses) -> Iterator[Diagnostic]:
    """Active reals in the storage of a buffer of another type, which is not sent as that type."""
    program, head = analyses.program, found.head.routine.name
    sites = [s for s in sites_in(program, head) if s.buffers and not s.has_reals]
    handles = Handles(program, head) if sites else None
    for site in sites:
        places = analyses.effects.locations(
            Ref(b.symbol) for _, b in site.buffers if type(b) is Ref
        )
        kind, varied = site.given("type"), found.anywhere.among(site.call, places)
        if varied and handles and kind and not handles.of(kind) <= NAMES - REAL_TYPES - UNTYPED:
            message = (
                f"{site.message.call} is given active reals as {varied[0].name}, of another type"
            )
            yield _error(message, site.call.position, "Declare it as the reals that it holds.")
