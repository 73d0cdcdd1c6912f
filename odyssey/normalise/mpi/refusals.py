"""The MPI calls that can have no derivative. Each is an error if active data reaches it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from odyssey.activity import Activity
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Cell, Locations
from odyssey.diagnostics import Diagnostic, Position, SourceError
from odyssey.ir import Program, Purpose, Ref
from odyssey.ir.names import has_purpose
from odyssey.ir.traverse import all_calls
from odyssey.normalise.mpi.handles import Handles
from odyssey.normalise.mpi.matching import is_one_sided
from odyssey.normalise.mpi.sites import Site, sites_in
from odyssey.rules.mpi.constants import NAMES, REAL_TYPES, UNTYPED
from odyssey.rules.mpi.signatures import Family
from odyssey.rules.mpi.stubs import communicating, wire_of

_OR_PASSIVE = "If no derivative is needed there, name its routine in --passive."
_PARTS = {f"MPI_{name}" for name in ("COMM_SPLIT", "COMM_SPLIT_TYPE", "COMM_CREATE", "CART_SUB")}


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
    if site.call.is_passive:
        message = f"{name} is passive, and the call that it meets on another rank has derivatives"
        advice = "Name the routines of both in --passive, or of neither."
        error = Diagnostic("error", "unsupported", message, site.call.position, advice)
        return Refusal(error, True)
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


def refuse_partial_solvers(program: Program, handles: Handles) -> None:
    """The ranks agree on a solver's scale, and on its end, through MPI_COMM_WORLD."""
    for name in program:
        is_solver = has_purpose(name, Purpose.SOLVER) or has_purpose(name, Purpose.LIMIT)
        for site in sites_in(program, name) if is_solver else ():
            if site.buffers and (comm := site.given("comm")) and handles.of(comm) & _PARTS:
                message = (
                    f"a solver calls {site.message.call} on what may be only some of the ranks"
                )
                advice = "--linear-solve and --fixed-point need all ranks to take part."
                raise SourceError("unsupported", message, site.call.position, advice)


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
