"""One variant, linearized: what every mode starts from."""

from collections.abc import Iterable
from dataclasses import replace

from odyssey.activity.variants import VariantSummary
from odyssey.analysis.callgraph import reached_from
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import NOTHING, Locations, is_global
from odyssey.derive.clearing import Used, cleared_on_entry, is_short, used_part, variables_in
from odyssey.derive.shadows import Shadows
from odyssey.diagnostics import Diagnostic, Position
from odyssey.immutable import immutable
from odyssey.ir import Body, Call, Expr, GlobalName, OwnName, Purpose, Ref, Routine, Symbol
from odyssey.ir.build import procedure
from odyssey.ir.expressions import primal_of
from odyssey.ir.names import holds_files
from odyssey.ir.threads import threads_call
from odyssey.ir.traverse import walk


@immutable()
class Linearized:
    name: OwnName
    site: Position  # where a call of it stands in the user's files
    routine: Routine
    callees: dict[GlobalName, VariantSummary]
    shadows: Shadows
    derivatives: tuple[Symbol, ...]  # the dummies that follow the original's
    inputs: Locations  # whose derivatives it may read on entry
    active: Locations  # whose derivatives it reads or assigns, in callees too
    named: tuple[Symbol, ...] = ()  # in --wrt or --of; a shadow of ours for one is copied whole
    diagnostics: tuple[Diagnostic, ...] = ()
    place: str = ""  # as in its `Task`
    has_rows: bool = False
    changing: Locations = NOTHING  # by other threads
    on_arrival: Body = ()  # of a team: what each thread runs before any linear statement

    @property
    def is_head(self) -> bool:
        return self.name.purpose is Purpose.HEAD

    def owned(self, analyses: Analyses, inputs_only: bool) -> list[Symbol]:
        """The variables whose derivatives it has to clear: its own, and for the head COMMON."""
        passed = set(map(primal_of, self.derivatives))
        places = (
            place
            for place in (self.inputs if inputs_only else self.active)
            if place not in passed and (self.is_head or not is_global(place))
        )
        # A slot of the store for files is always assigned before it is read.
        stores = [
            s for block in self.routine.commons if holds_files(block.name) for s in block.members
        ]
        return [s for s in variables_in(self.routine, places, analyses.storage) if s not in stores]

    def used(self, variables: Iterable[Symbol], analyses: Analyses) -> list[Used]:
        def is_whole(variable: Symbol) -> bool:
            is_resized = (
                variable in self.routine.formals and self.shadows[variable].shape != variable.shape
            )
            return variable in self.named or is_resized

        cheap = self.cheap_to_clear(analyses)
        return [
            Used(Ref(s)) if is_whole(s) else used_part(self.routine, s, analyses, cheap)
            for s in variables
        ]

    def cheap_to_clear(self, analyses: Analyses) -> int:
        """The elements of an array that it clears in no time that counts.

        The head runs once, and may clear one for each statement that it reaches.
        """
        program = analyses.program
        reached = reached_from(analyses.graph, [self.routine.name]) if self.is_head else []
        return sum(1 for name in reached if name in program for _ in walk(program[name].body))


def subroutine(
    original: Routine, name: GlobalName, dummies: tuple[Symbol, ...], body: Body
) -> Routine:
    """A subroutine of ours with the original's declarations."""
    return replace(
        original,
        name=name,
        dummies=dummies,
        body=body,
        result=None,
        alternates=(),
        copy_of=original.source_name,
        threads=replace(original.threads, is_exclusive=False),
    )


def entry_point(
    head: Routine, name: GlobalName, derivatives: tuple[Symbol, ...], body: Body
) -> Routine:
    """A function's result follows its arguments; alternate returns stay where they are."""
    if any(common.is_threadprivate for common in head.commons):
        body = (threads_call("ODYSSEY_NEW_CALL", head.position.uncommented), *body)
    given = head.dummies if head.alternates else head.formals
    derived = replace(subroutine(head, name, (*given, *derivatives), body), threads=head.threads)
    return (
        replace(derived, result=head.result, alternates=head.alternates)
        if head.alternates
        else derived
    )


def call_of(name: GlobalName, args: tuple[Expr, ...], call: Call) -> Call:
    return Call(procedure(name), args, call.position)


def primal_actuals(call: Call, callee: Routine) -> tuple[Expr, ...]:
    """For a subroutine made of the callee, which has a place for the result even if unwanted."""
    if callee.result and not call.result:
        return (*call.args, Ref(callee.result.as_temporary()))
    return call.actuals


def cleared_tangents(linearized: Linearized, analyses: Analyses) -> Routine:
    """With zeros for the tangents that it could read before it assigns them."""
    routine, owned = linearized.routine, linearized.owned(analyses, inputs_only=True)
    cheap = linearized.cheap_to_clear(analyses)
    stale = [v for v in owned if _may_be_read_unset(routine, v, analyses, cheap)]
    return cleared_on_entry(routine, linearized.used(stale, analyses), linearized.shadows)


def _may_be_read_unset(routine: Routine, variable: Symbol, analyses: Analyses, cheap: int) -> bool:
    """Whether an element can have a value whose derivative no statement has assigned."""
    if not variable.shape or variable in routine.saved:
        return True
    is_local = variable not in routine.formals and not is_global(
        analyses.storage.location(variable)
    )
    if is_local and not analyses.effects.summaries[routine.name].is_visible:
        return False  # only input and routines without source could fill it unseen
    return is_short(variable, cheap) or analyses.sections.reads_entry_value(routine, variable)
