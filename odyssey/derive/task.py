"""The unit of work: a routine in its context."""

from collections.abc import Mapping
from dataclasses import field, replace

from odyssey.activity.variants import Variant
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection
from odyssey.derive.derivation import Linearized
from odyssey.derive.head import extents, with_convention
from odyssey.derive.linearize import linearize
from odyssey.derive.precision import Precisions
from odyssey.derive.shadows import Shadows
from odyssey.derive.threads.reentrancy import Reentrancy
from odyssey.derive.threads.sharing import Sharing, on_arrival
from odyssey.immutable import immutable
from odyssey.ir import Expr, Ref, Statement, Symbol


@immutable()
class Task:
    """All that deriving one variant needs, beside the analyses of what it calls."""

    variant: Variant
    suffix: str  # ends the names of derivative variables
    selection: Selection | None = None  # for the head
    sizes: Mapping[Symbol, Expr] = field(default_factory=dict)
    place: str = ""  # file and line, where the derived code prints them: no other line is in a key
    precisions: Precisions = field(default_factory=Precisions)
    guarded: frozenset[Statement] = frozenset()  # those in which a zero stops an infinity
    is_derived_again: bool = False
    has_rows: bool = False  # for a vector mode; only a built-in rule's code depends on it
    sharing: Sharing = field(default_factory=Sharing)
    reentrancy: Reentrancy = Reentrancy()

    def sized(self, analyses: Analyses) -> dict[Symbol, Ref]:
        """The whole section of each of the head's dummies, where it is known."""
        if not self.selection:
            return {}
        work = set(self.variant.formals) - set(self.selection.named)
        return extents(self.variant.routine, self.sizes, analyses, work, self.selection.of)

    def linearized(self, analyses: Analyses) -> Linearized:
        variant, selection, sized = self.variant, self.selection, self.sized(analyses)
        shadows = Shadows(self.suffix, sized, self.precisions, self.reentrancy.private)
        sharing = self.sharing
        routine = linearize(
            variant, analyses, shadows, self.guarded, self.is_derived_again, sharing
        )
        threads = replace(
            routine.threads,
            hands_over=sharing.hands_over,
            is_exclusive=self.reentrancy.is_exclusive,
        )
        found = Linearized(
            variant.name,
            variant.site,
            replace(routine, threads=threads),
            variant.callees,
            shadows,
            tuple(shadows[formal] for formal in variant.formals),
            variant.inputs,
            variant.active,
            place=self.place,
            has_rows=self.has_rows,
            changing=sharing.changing,
            on_arrival=on_arrival(routine, sharing, shadows),
        )
        return (
            with_convention(found, selection, sized, self.sizes, analyses) if selection else found
        )
