"""A program linearized for one head: what every mode starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from odyssey.analysis.activity import Activity
from odyssey.analysis.sections import Sections
from odyssey.analysis.selection import Selection
from odyssey.analysis.storage import is_global
from odyssey.derive.clearing import Used, used_part, variables_in
from odyssey.derive.head import extents, with_convention
from odyssey.derive.linearize import Linearized, linearize
from odyssey.derive.shadows import Shadows
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Body, Call, Expr, GlobalName, Ref, Routine, Symbol
from odyssey.ir.build import procedure
from odyssey.ir.names import holds_files


@dataclass(frozen=True)
class Derivation:
    head: Linearized
    derivatives: tuple[Symbol, ...]  # the head's dummies that follow the original's
    variants: dict[GlobalName, Linearized]  # callees first, cycles apart
    shadows: Shadows
    sections: Sections
    diagnostics: tuple[Diagnostic, ...]
    named: tuple[Symbol, ...]  # in --wrt or --of; a shadow of ours for one is copied whole

    def passed(self, variant: GlobalName) -> list[Symbol]:
        """The derivatives among a variant's dummies."""
        if self.variants[variant] is self.head:
            return list(self.derivatives)
        return [self.shadows[formal] for formal in self.variants[variant].formals]

    def owned(self, linearized: Linearized, inputs_only: bool) -> list[Used]:
        """The derivative storage that a routine has to clear: its own, and for the head COMMON."""
        routine = linearized.routine
        places = (
            place
            for place in (linearized.inputs if inputs_only else linearized.active)
            if place not in linearized.formals and (linearized is self.head or not is_global(place))
        )
        # A slot of the store for files is always assigned before it is read.
        store = [s for block in routine.commons if holds_files(block.name) for s in block.members]
        variables = (s for s in variables_in(routine, places) if s not in store)
        return [
            Used(Ref(s)) if s in self.named else used_part(routine, s, self.sections)
            for s in variables
        ]


def derivation(
    found: Activity,
    selection: Selection,
    sizes: Mapping[Symbol, Expr],
    sections: Sections,
    suffix: str,
) -> Derivation:
    """`suffix` ends the names of derivative variables."""
    work = set(found.head.formals) - set(selection.named)
    sized = extents(found.head.routine, sizes, sections, work)
    shadows = Shadows(suffix, sized)
    linearized, variants = linearize(found.head, sections.effects, shadows)
    head = with_convention(linearized, selection, sized, shadows, sections)
    return Derivation(
        head.linearized,
        head.derivatives,
        variants,
        shadows,
        sections,
        head.diagnostics,
        selection.named,
    )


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
    )


def entry_point(
    head: Routine, name: GlobalName, derivatives: tuple[Symbol, ...], body: Body
) -> Routine:
    """A function's result follows its arguments; alternate returns stay where they are."""
    if head.alternates:
        derived = subroutine(head, name, (*head.dummies, *derivatives), body)
        return replace(derived, result=head.result, alternates=head.alternates)
    return subroutine(head, name, (*head.formals, *derivatives), body)


def call_of(name: GlobalName, args: tuple[Expr, ...], call: Call) -> Call:
    return Call(procedure(name), args, call.position)


def primal_actuals(call: Call, callee: Routine) -> tuple[Expr, ...]:
    """For a subroutine made of the callee, which has a place for the result even if unwanted."""
    if callee.result and not call.result:
        return (*call.args, Ref(callee.result.as_temporary()))
    return call.actuals
