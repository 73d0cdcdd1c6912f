"""The questions of `Sections`, as comparisons between sets of elements."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

from odyssey.analysis.sections import sets
from odyssey.analysis.sections.accesses import Use
from odyssey.analysis.sections.boxes import Scope, box, greatest, last_bound
from odyssey.analysis.sections.layouts import Layout, overlay
from odyssey.analysis.sections.regions import Regions
from odyssey.analysis.sections.sets import Set, always_meets, for_some, since
from odyssey.analysis.sections.values import Site, Value
from odyssey.ir import Body, Call, Do, Expr, Range, Ref, Statement, build

Access = tuple[Statement, Ref]  # an element that a statement mentions, or an argument of a call


class Overlap(Enum):
    NEVER = auto()
    MAY = auto()
    DOES = auto()


@dataclass(frozen=True)
class Hull:
    """A box, in terms of variables as they are just before the statements that it is about."""

    bounds: tuple[Range, ...] | None  # None if no access is understood
    is_whole: bool  # every access is understood, and so lies inside


@dataclass(frozen=True)
class Overrun:
    """Whether a callee touches storage past the end of the variable that it is given."""

    verdict: Overlap
    # Elements are counted from the variable's first as 1, in terms of variables as they are just
    # before the call (a `Const` where it can be). None if not known.
    last: Expr | None  # no element after this one is touched
    reached: Expr | None = None  # this one is certain to be touched, unless it is less than 1
    is_before: bool = False  # it does touch storage before the variable's start


def overlap(regions: Regions, call: Call, first: int, second: int | None) -> Overlap:
    """Between two actual arguments, or one and COMMON."""
    site = regions.walk.site(call)

    def touched(index: int | None, use: Use) -> Set:
        if index is None:
            return regions.at(site, regions.through_common(site, use))
        return regions.at(site, regions.through(site, index, use))

    one, other = touched(first, Use.TOUCH), touched(second, Use.TOUCH)
    if one.is_disjoint(other):
        return Overlap.NEVER
    both = one.intersect_params(other.params())
    if always_meets(one & other, both) and always_meets(
        touched(first, Use.MUST_TOUCH) & touched(second, Use.MUST_TOUCH), both
    ):
        return Overlap.DOES
    if _meet_only_unlawfully(regions, one, other):
        return Overlap.NEVER
    if not (one.is_bounded() and other.is_bounded()):  # what follows is dear, and would not help
        return Overlap.MAY
    legal = _legal_call(regions, site)
    for index in (first, second) if _is_local(regions) else ():
        legal -= (touched(index, Use.MUST_TOUCH) - regions.layout.declared()).params()
    if both.intersect_params(legal).is_empty():  # the program breaks the rule, so it is no help
        return Overlap.MAY
    return Overlap.NEVER if (one & other).intersect_params(legal).is_empty() else Overlap.MAY


def _meet_only_unlawfully(regions: Regions, one: Set, other: Set) -> bool:
    """Not so if only unlawful values touch them: then the program breaks the rule."""
    one = one.intersect_params(regions.lawful)
    return not one.is_empty() and one.is_disjoint(other)


def _legal_call(regions: Regions, site: Site) -> Set:
    """The values for which the callee is not certain to go below the start of a dummy.

    The standard forbids that, so a callee that always reads U(N-2) is called with N >= 3.
    """
    legal = sets.where(0).params()
    assert type(site.statement) is Call
    callee = regions.effects.callee(site.statement)
    for dummy in callee.dummies if callee else ():
        if dummy.shape and (certain := regions.in_callee(site, dummy, Use.MUST_TOUCH)) is not None:
            layout = regions.dummy_layout(site, dummy)
            legal -= (certain - layout.endless().declared()).params()
    return legal


def overrun(regions: Regions, call: Call, index: int) -> Overrun:
    site, layout = regions.walk.site(call), regions.layout
    touched = regions.at(site, regions.through(site, index, Use.TOUCH))
    beyond = layout.endless().declared() - layout.declared()
    before = sets.where(layout.rank, f"s{layout.rank - 1} < {layout.lowers[-1]}")
    if always_meets(touched & before, touched) and always_meets(
        regions.through(site, index, Use.MUST_TOUCH) & before, touched
    ):
        return Overrun(Overlap.DOES, None, is_before=True)
    if touched.is_disjoint(beyond):
        return Overrun(Overlap.NEVER, None)
    certain = regions.through(site, index, Use.MUST_TOUCH)
    flat, scope = Layout((Value.of(1),), (), layout.size), Scope(regions.walk, site)
    context = for_some(regions.at(site, sets.where(layout.rank)).params(), scope.lacks)
    some = for_some(overlay(touched, layout, flat, Value.of(0), False), scope.lacks)
    sure = sets.for_all(overlay(certain, layout, flat, Value.of(0), True), scope.lacks)
    verdict = Overlap.DOES if always_meets(certain & beyond, touched) else Overlap.MAY
    return Overrun(verdict, greatest(some, context, scope), greatest(sure, context, scope))


def empty_box(rank: int) -> tuple[Range, ...]:
    return (Range(build.ONE, build.ZERO),) * rank


def certainly_touched(regions: Regions, run: Body) -> Set:
    """Nothing, where knowing more could not change the hull."""
    sites, declared = [regions.walk.site(statement) for statement in run], regions.layout.declared()
    if regions.array not in regions.walk.routine.dummies:
        touched = regions.of_run(sites, Use.TOUCH)
        if declared.is_subset(touched) if sets.names(touched) else touched.is_subset(declared):
            return regions.nothing
    return regions.of_run(sites, Use.MUST_TOUCH)


def hull(
    regions: Regions,
    run: Body,
    only: Collection[Access] | None,
    certain: Set | None,
    use: Use = Use.TOUCH,
) -> Hull:
    sites = [regions.walk.site(statement) for statement in run]
    layout, scope = regions.layout, Scope(regions.walk, sites[0])
    touched = regions.of_run(sites, use) if only is None else _some(regions, sites[0], only)
    touched = regions.at(sites[0], touched) & layout.endless().declared()
    is_dummy = regions.array in regions.walk.routine.dummies
    # A dummy's declared size is not believed against its subscripts; if constant, it is often a
    # stand-in for `*`.
    excess = touched - layout.declared()
    if is_dummy and not excess.is_empty():
        is_constant = layout.extents[-1].constant is not None
        layout = layout.endless() if is_constant or always_meets(excess, touched) else layout
    legal = (layout.endless() if is_dummy else layout).declared()
    certain = regions.nothing if certain is None else certain
    context = regions.at(sites[0], sets.where(layout.rank)).params()
    lawful = context - (certain - legal).params()
    is_lawful = lawful.is_equal(context) or not touched.intersect_params(lawful).is_empty()
    context = lawful if is_lawful else context
    touched = for_some(touched.intersect_params(context) & legal, scope.lacks)
    if layout.has_end:
        touched = for_some(layout.confine(touched), scope.lacks)
    pieces = sets.pieces(sets.at_least(touched))
    understood = [piece for piece in pieces if piece.is_bounded()]
    if not understood:
        return Hull(None, False) if pieces else Hull(empty_box(layout.rank), is_lawful)
    bounds = box(sets.union(layout.rank, understood), certain & legal, context, layout, scope)
    is_whole = len(understood) == len(pieces) and is_lawful
    return Hull(bounds, is_whole and bounds is not None)


def reach(regions: Regions) -> Expr | None:
    sites, layout = regions.walk.top, regions.layout.endless()
    scope = Scope(regions.walk, sites[0])
    touched = regions.at(sites[0], regions.of_run(sites, Use.TOUCH)) & layout.declared()
    touched = sets.at_least(for_some(touched, scope.lacks))
    if touched.is_empty() or not touched.is_bounded():
        return None
    return last_bound(touched, scope)


def _some(regions: Regions, first: Site, accesses: Collection[Access]) -> Set:
    found = regions.nothing
    sites = [(regions.walk.site(statement), ref) for statement, ref in accesses]
    for site, ref in sorted(sites, key=lambda access: (access[0].tick, repr(access[1]))):
        part = regions.at(site, regions.of_reference(site, ref, Use.TOUCH))
        part = regions.believed(regions.array).confine(for_some(part, since(first.tick)))
        found = sets.at_least(found | part)
    return found


def must_cover(regions: Regions, run: Body, only_inside: bool = False) -> bool:
    sites, layout = [regions.walk.site(statement) for statement in run], regions.layout
    site = sites[0]
    whole = regions.at(site, layout.declared())
    return (
        layout.has_end
        and whole.is_subset(written := regions.may_run(sites, Use.WRITE))
        and whole.is_subset(regions.of_run(sites, Use.MUST_WRITE))
        and _is_unread(regions.of_run(sites, Use.EXPOSED), whole, only_inside)
        # A declared size that the subscripts belie is not the size.
        and not always_meets(regions.at(site, written) - whole, whole)
        and not (regions.array in regions.walk.routine.dummies and _is_outrun(regions))
    )


def _is_unread(exposed: Set, whole: Set, only_inside: bool) -> bool:
    if only_inside:
        return exposed.is_disjoint(whole)
    return exposed.params().is_disjoint(whole.params())


def _is_outrun(regions: Regions) -> bool:
    """Whether the routine always goes past the array's declared end."""
    whole = regions.layout.declared()
    beyond = regions.layout.endless().declared() - whole
    return always_meets(regions.of_run(regions.walk.top, Use.MUST_TOUCH) & beyond, whole)


def reads_entry_value(regions: Regions) -> bool:
    return not _inside(regions, regions.of_run(regions.walk.top, Use.EXPOSED)).is_empty()


def survives(regions: Regions, access: Access, within: Body) -> bool:
    site = regions.walk.site(access[0])
    for last in site.outwards():
        if within[0] in (last.statement, regions.walk.siblings(last)[0].statement):
            break
    read = regions.at(site, regions.of_reference(site, access[1], Use.READ))
    written = regions.written_later(site, last, len(within) > 1)
    return read.is_disjoint(written) or _meet_only_unlawfully(regions, read, written)


def is_private(regions: Regions, loop: Do) -> bool:
    body = regions.walk.site(loop).bodies[0]
    return not body or (
        _inside(regions, regions.at(body[0], regions.of_run(body, Use.EXPOSED))).is_empty()
    )


def _inside(regions: Regions, elements: Set) -> Set:
    """Without those outside a variable of the routine's own, which have no value to read."""
    return elements & regions.layout.declared() if _is_local(regions) else elements


def _is_local(regions: Regions) -> bool:
    """Whether the array has no neighbours that a program could mean to reach through it."""
    return regions.location is regions.array and regions.array not in regions.walk.routine.formals
