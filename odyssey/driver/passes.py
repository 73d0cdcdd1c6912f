"""Every pass, in order. One whose name is among the OPTIMISATIONS can be switched off.

NORMALISING, PREPARING, CHECKPOINTING    rewrite the program, and keep what it computes
activity                                 cuts it into variants
schedule.py, reversals.py                derive each variant
FINISHING                                rewrites the derived routines
generation.py                            links and prints them
"""

from collections.abc import Callable, Collection, Iterable

from odyssey import progress
from odyssey.derive.checkpoint.silence import silenced
from odyssey.derive.linalg.factors import without_factor_derivatives
from odyssey.derive.modes.nesting import with_rows_in_head
from odyssey.derive.modes.order import of_order
from odyssey.derive.modes.vector import vector
from odyssey.derive.mpi.plain_calls import with_plain_calls
from odyssey.derive.reverse.spilling import spilling
from odyssey.derive.threads.stacks import with_borrowed_arrays
from odyssey.driver.checkpointing import find_marks, has_checkpoints, with_checkpoints
from odyssey.driver.preparation import (
    Preparation,
    with_all_common,
    with_cases,
    with_checks,
    with_explicit_sharing,
    with_file_stores,
    with_fixed_points,
    with_fresh_start,
    with_lifted_variables,
    with_mpi_stubs,
    with_separate_arguments,
    with_side_effects_reported,
    with_solvers,
    with_threads,
    with_used_declarations,
    with_wires,
)
from odyssey.driver.request import Request
from odyssey.driver.schedule import Derivation
from odyssey.immutable import immutable
from odyssey.ir import Program, Routine
from odyssey.ir.verify import verify_after
from odyssey.normalise.cloning import privatise
from odyssey.normalise.common_bounds import pass_bounds
from odyssey.normalise.conformance import fit_calls
from odyssey.normalise.counted_loops import count_loops
from odyssey.normalise.counters import free_counters
from odyssey.normalise.inline import inline
from odyssey.normalise.inquiries import answer_inquiries
from odyssey.normalise.mpi.refusals import carrying
from odyssey.normalise.mpi.wiring import has_messages
from odyssey.normalise.passive import with_passive
from odyssey.normalise.pieces import without_subscripts_below
from odyssey.normalise.procedures import resolve_procedures
from odyssey.normalise.running_indices import close_indices
from odyssey.normalise.shortcuts import with_shortcuts
from odyssey.normalise.unroll import unroll
from odyssey.optimise import (
    accumulate,
    jam,
    mark_interleaved,
    simplify,
    use_masks,
    use_reciprocals,
    vectorise,
    without_values,
)


@immutable()
class Pass:
    """Of the whole program, before it is differentiated."""

    name: str
    run: Callable[[Preparation], Program]
    applies: Callable[[Request], object] = bool


@immutable()
class RoutinePass:
    """Of each derived routine alone, so on all cores and cached. It leaves calls as they are."""

    name: str
    run: Callable[[Routine], Routine]
    applies: Callable[[Derivation], object] = lambda d: not d.is_higher_tangent


@immutable()
class JointPass:
    """Of all derived routines together. The head comes first."""

    name: str
    run: Callable[[list[Routine], Derivation], list[Routine]]
    applies: Callable[[Derivation], object]
    commutes: bool = False  # with the routine passes before it, which can then wait for printing


def _with_rows_in_head(routines: list[Routine], derived: Derivation) -> list[Routine]:
    assert derived.nesting is not None
    return with_rows_in_head(routines, derived.nesting)


NORMALISING = (
    Pass("declarations", with_used_declarations),
    Pass("procedures", lambda s: resolve_procedures(s.program, s.head, s.taken)),
    Pass("lifting", with_lifted_variables),
    Pass("mpi", with_mpi_stubs),
    Pass("threads", with_threads),
    Pass("check", with_checks),
    Pass("calls", lambda s: fit_calls(s.analyses.effects)),
    Pass("inquiries", lambda s: answer_inquiries(s.analyses.effects)),
    Pass("counters", lambda s: free_counters(s.analyses)),
    Pass("sharing", with_explicit_sharing),
    Pass("effects", with_side_effects_reported),
    Pass("bounds", lambda s: pass_bounds(s.analyses.effects, s.head)),
    Pass("pieces", lambda s: without_subscripts_below(s.analyses, s.head)),
    Pass("cases", with_cases),
    Pass("separate", with_separate_arguments),
    Pass("privatise", lambda s: privatise(s.program, s.original | s.faithful, s.head, s.taken)),
)
_COMMON = (
    Pass("common", with_all_common),
    Pass("fresh", with_fresh_start, lambda request: request.fresh),
)
COPYING = NORMALISING + _COMMON  # for the head without derivatives
PREPARING = (
    Pass("passive", lambda s: with_passive(s.analyses, s.head, s.request.passive)),
    Pass("solvers", with_solvers),
    Pass("fixed points", with_fixed_points),
    Pass("marks", find_marks, has_checkpoints),
    Pass("count", lambda s: count_loops(s.analyses)),
    Pass("inline", lambda s: inline(s.analyses, s.head, s.staying)),
    Pass("unroll", lambda s: unroll(s.analyses.effects, s.staying), lambda request: request.tapes),
    Pass("indices", lambda s: close_indices(s.analyses)),
    Pass("wires", with_wires),
    *_COMMON,
    Pass("files", with_file_stores),
    Pass("shortcuts", lambda s: with_shortcuts(s.analyses, s.selection)),
    Pass(
        "factors",
        lambda s: without_factor_derivatives(s.analyses, s.selection),
        lambda request: request.order == 1,
    ),
)
# For a tangent that has gained the routines of users' rules, and is to be differentiated again.
FOR_RULES = tuple(step for step in PREPARING if step.name in ("common", "shortcuts"))
CHECKPOINTING = (Pass("checkpoints", with_checkpoints, has_checkpoints),)
FINISHING = (
    JointPass("values", lambda r, d: without_values(r, d.program), lambda d: not d.request.values),
    RoutinePass("reciprocals", use_reciprocals),
    RoutinePass("simplify", simplify),
    RoutinePass("masks", use_masks, lambda d: d.request.mode == "cotangent"),
    RoutinePass("jam", jam),
    RoutinePass("accumulate", accumulate),
    RoutinePass("vectorise", vectorise),
    RoutinePass("interleaving", mark_interleaved),
    JointPass(
        "messages",
        lambda r, d: with_plain_calls(r, d.program, carrying(d.activity)),
        lambda d: has_messages(d.program),
    ),
    JointPass(
        "silence", lambda r, d: silenced(r, d.program), lambda d: d.runs_code_again, commutes=True
    ),
    JointPass("order", lambda r, d: of_order(r, d.request.order), lambda d: d.is_higher_tangent),
    JointPass("rows", _with_rows_in_head, lambda d: d.nesting),
    JointPass("vector", lambda r, _: vector(r), lambda d: d.request.vector),
    JointPass("stacks", lambda r, _: [*map(with_borrowed_arrays, r)], lambda d: d.has_openmp),
    JointPass(
        "spill",
        lambda r, d: spilling(r, d.program, d.memory, heads=2 if d.request.split else 1),
        lambda d: d.memory,
    ),
)


def run_passes(passes: Iterable[Pass], state: Preparation) -> None:
    for step in passes:
        if step.name not in state.request.without and step.applies(state.request):
            progress.report("Preparing")
            state.analyses = state.analyses.after(step.run(state))
            verify_after(step.name, state.program.values())


def run_routine_passes(names: Collection[str], routine: Routine) -> Routine:
    for step in FINISHING:
        if type(step) is RoutinePass and step.name in names:
            verify_after(step.name, [routine := step.run(routine)])
    return routine
