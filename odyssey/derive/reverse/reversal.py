"""Reverse mode for one variant, in two steps, between which its callees are reversed.

The first finds what the variant overwrites after each call. The callees then know what they must
keep, and what their backward sweeps take. With that, the second step writes the variant's sweeps.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import Enum, auto

from odyssey.activity.variants import VariantSummary
from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import NOTHING, Locations
from odyssey.derive.checkpoint.drivers import Drivers
from odyssey.derive.checkpoint.outline import is_limit, is_loop
from odyssey.derive.checkpoint.state import State
from odyssey.derive.clearing import cleared_on_return
from odyssey.derive.derivation import Linearized, cleared_tangents, subroutine
from odyssey.derive.described import described_sweeps
from odyssey.derive.fixed_point.drivers import LimitDrivers
from odyssey.derive.linalg.routines import library_sweeps
from odyssey.derive.mpi.calls import message_sweeps
from odyssey.derive.reverse.clobbering import changing_bounds, clobbered_in_callees
from odyssey.derive.reverse.cost import Cost, costs
from odyssey.derive.reverse.exit_flags import without_early_exits
from odyssey.derive.reverse.fusion import Fusion, fuse
from odyssey.derive.reverse.plan import Plan, plan
from odyssey.derive.reverse.regions import Region
from odyssey.derive.reverse.reuse import ForwardSweeps
from odyssey.derive.reverse.sweeps import Both, Sweeps, backward_name, forward_name
from odyssey.derive.reverse.value_numbering import Backward, ValueNumbering
from odyssey.derive.task import Task
from odyssey.immutable import immutable
from odyssey.ir import Assign, Body, GlobalName, Ref, Routine, Statement, Symbol, Team
from odyssey.ir.arrays import in_declaration
from odyssey.ir.build import number
from odyssey.ir.expressions import primal_of
from odyssey.ir.storage_layout import layout
from odyssey.ir.traverse import symbols, walk


class Style(Enum):
    JOINT = auto()  # the head runs both sweeps in one call
    SPLIT = auto()  # it is split like a callee, and its tape can be read many times
    REUSE = auto()  # the same, with the linear part run forwards: a tangent


@immutable()
class ReverseOptions:
    style: Style
    without: frozenset[str]
    names: tuple[str, ...]  # of the routines that the user calls
    has_limits: bool  # of fixed points, whose tape is read many times
    is_repeated: bool = False  # the variant runs only within the step of one


@immutable()
class Prepared:
    """The result of the first step."""

    linearized: Linearized
    schedule: Fusion
    clobbered_in_callees: dict[GlobalName, Locations]


def prepare(
    task: Task,
    options: ReverseOptions,
    clobbered: Locations,
    replaying: frozenset[GlobalName],
    analyses: Analyses,
) -> Prepared:
    """`clobbered` is what its own callers overwrite. The `replaying` callees reach a checkpoint."""
    linearized = task.linearized(analyses)
    routine = _cleared(linearized, options.style, analyses)
    routine = replace(routine, body=without_early_exits(routine.body))
    is_split = not (linearized.is_head and options.style is Style.JOINT)
    schedule = Fusion(
        Region(
            routine,
            routine.body,
            analyses,
            is_split,
            replaying=replaying,
            is_repeated=options.is_repeated,
            clobbered=clobbered,
            changing=linearized.changing,
        )
    )
    if not is_split and "fuse" not in options.without:
        schedule = fuse(schedule.region, frozenset(routine.formals), linearized.callees)
    found = dict.fromkeys(linearized.callees, NOTHING)
    for region in schedule.regions():
        for callee, lost in _clobbered_by(region, linearized.callees, options):
            found[callee] |= lost
    return Prepared(replace(linearized, routine=routine), schedule, found)


def _cleared(linearized: Linearized, style: Style, analyses: Analyses) -> Routine:
    if style is Style.REUSE:
        return cleared_tangents(linearized, analyses)
    routine, shared = linearized.routine, analyses.storage.places
    # Local scalars are cleared apart, all at once, where later passes can drop the zeros.
    stored = [s for s in linearized.owned(analyses, inputs_only=False) if s.shape or s in shared]
    return cleared_on_return(
        routine, linearized.used(stored, analyses), linearized.shadows, analyses.effects
    )


def _clobbered_by(
    region: Region, callees: Mapping[GlobalName, VariantSummary], options: ReverseOptions
) -> Iterator[tuple[GlobalName, Locations]]:
    if is_limit(region.routine):  # it hands the step its own dummies
        for step, lost in clobbered_in_callees(region, callees, False):
            yield step, lost | region.clobbered.intersection(callees[step].routine.formals)
        return
    if not is_loop(region.routine):
        yield from clobbered_in_callees(region, callees, "versions" not in options.without)
        return
    # What a checkpointed loop writes is lost to its step. All else is put in place for the step.
    summaries = region.analyses.effects.summaries
    written = summaries[region.routine.name].writes
    for step, lost in clobbered_in_callees(replace(region, clobbered=written), callees, False):
        yield step, lost | written & summaries[callees[step].routine.name].touches


def always_clobbered(task: Task, options: ReverseOptions, effects: Effects) -> Locations:
    """Whatever the callers do."""
    routine = task.variant.routine
    if task.selection and options.style is not Style.JOINT:
        return effects.locations(changing_bounds(routine, effects))
    summary = effects.summaries[routine.name]
    if routine.threads.team:  # OpenMP may have replaced a thread by then, and its storage with it
        own = summary.touches & effects.storage.threadprivate
        return own | summary.writes if task.sharing.has_turns else own
    return summary.writes if is_loop(routine) or is_limit(routine) else NOTHING


def widest_backward(routine: Routine, clobbered: Locations, effects: Effects) -> Backward:
    """For a backward routine that is called before it is written: all that it could read."""
    reads = effects.summaries[routine.name].reads - clobbered
    return Backward(routine, tuple(formal for formal in routine.formals if formal in reads))


class Reversal:
    """The second step. `backward` has the callees' signatures, and its own if that is fixed."""

    def __init__(
        self,
        linearized: Linearized,
        options: ReverseOptions,
        backward: Mapping[GlobalName, Backward],
    ) -> None:
        self.linearized, self.without, self.style = linearized, options.without, options.style
        self.sweeps = ForwardSweeps if options.style is Style.REUSE else Sweeps
        if options.style is Style.REUSE:  # it reserves a copy before the loops that measure it
            self.without |= {"gathers"}
        self.rereads = options.has_limits or options.style is not Style.JOINT
        self.backward = dict(backward)
        self.costs: list[Cost] = []

    def planned(self, region: Region) -> tuple[ValueNumbering, Plan]:
        values = ValueNumbering(region, self.backward)
        return values, plan(values, self.without)

    def written(
        self, values: ValueNumbering, chosen: Plan, elsewhere: Mapping[Statement, Body]
    ) -> Both:
        self.costs += costs(values, chosen)
        return self.sweeps(values, chosen, elsewhere, "slots" not in self.without).both()

    def split(self, region: Region, loop_state: State | None) -> list[Routine]:
        """A forward and a backward routine. Notes the latter's signature."""
        variant, derivatives, routine = (
            self.linearized.name,
            self.linearized.derivatives,
            region.routine,
        )
        if loop_state:
            drivers = Drivers(region, variant, self.backward, loop_state)
            routines = drivers.routines(self.backward[variant].needs, derivatives)
            self.costs.append(drivers.cost())
            return routines
        if routine.rule and routine.rule.case:
            is_reversed = self.style is not Style.REUSE
            ahead, back, cost = library_sweeps(self.linearized, region, is_reversed)
            self.costs.append(cost)
            routine = replace(routine, rule=None)  # its sweeps are ordinary code
        elif routine.rule and routine.rule.message:
            ahead, back = message_sweeps(self.linearized, self.style is not Style.REUSE)
        elif routine.rule:
            is_reversed, is_reread = self.style is not Style.REUSE, self.rereads
            ahead, back = described_sweeps(self.linearized, region, is_reversed, is_reread)
        elif is_limit(routine) and self.linearized.callees:
            step = self.backward[next(iter(self.linearized.callees))]
            ahead, back = LimitDrivers(self.linearized, region.analyses).sweeps(step.needs)
        else:
            ahead, back = self.written(*self.planned(region), {})
        read = Backward(
            region.analyses.program[routine.name], _formals_read(routine, back, derivatives)
        )
        dummies = (*self.backward.setdefault(variant, read).needs, *derivatives)
        back = self.linearized.on_arrival + back
        return [
            from_zero(
                subroutine(_as(routine, self.sweeps.team), backward_name(variant), dummies, back)
            ),
            subroutine(_as(routine, Team.RECORD), forward_name(variant), routine.formals, ahead),
        ]


def _as(routine: Routine, team: Team) -> Routine:
    return replace(routine, threads=replace(routine.threads, team=routine.threads.team and team))


def _formals_read(
    routine: Routine, body: Body, derivatives: Iterable[Symbol]
) -> tuple[Symbol, ...]:
    """With those that the bounds of its arrays mention."""
    pending = [*derivatives, *(s for statement in walk(body) for s in symbols(statement))]
    used: set[Symbol] = set()
    while pending:
        if (symbol := pending.pop()) not in used:
            used.add(symbol)
            pending += in_declaration(symbol)
    return tuple(formal for formal in routine.formals if formal in used)


def from_zero(routine: Routine) -> Routine:
    """Start the adjoints of the local scalars."""
    shared, given = layout(routine), set(routine.dummies)
    mentioned = dict.fromkeys(s for statement in walk(routine.body) for s in symbols(statement))
    zeros = [
        Assign(Ref(adjoint), number(0, adjoint.type), routine.position.uncommented)
        for adjoint in mentioned
        if (primal := primal_of(adjoint)) is not adjoint
        and not (adjoint.shape or adjoint in given or primal in shared)
    ]
    return replace(routine, body=(*zeros, *routine.body))
