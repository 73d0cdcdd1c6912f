"""The questions of `Sections`, as comparisons between sets of elements."""

from collections.abc import Callable, Collection
from enum import IntEnum, auto

from odyssey.analysis.sections import sets
from odyssey.analysis.sections.boxes import Hull, Speller, box, corner, greatest, last_subscript
from odyssey.analysis.sections.elements import ElementSets
from odyssey.analysis.sections.integers import Occurrence
from odyssey.analysis.sections.layouts import Layout, overlay
from odyssey.analysis.sections.polynomials import Parameter, value_of
from odyssey.analysis.sections.references import Use
from odyssey.analysis.sections.sets import Set, always_meets, for_some, since
from odyssey.analysis.storage import Cell, Location
from odyssey.immutable import immutable
from odyssey.ir import Body, Call, Do, Expr, Range, Ref, Statement, Symbol, build

_GAPS = (0, 1, 2, 4, 8)  # the distances between iterations that are tried
Access = tuple[Statement, Ref]  # an element that a statement mentions, or an argument of a call


class Overlap(IntEnum):
    NEVER = auto()
    IF_BELOW = auto()  # only for sizes so small that the callee goes below the start of a dummy
    MAY = auto()
    DOES = auto()


@immutable()
class Overrun:
    """Whether a callee touches storage past the end of the variable that it is given."""

    verdict: Overlap
    # Elements are counted from the variable's first as 1, in terms of variables as they are just
    # before the call (a `Const` where it can be). None if not known.
    last: Expr | None  # no element after this one is touched
    reached: Expr | None = None  # this one is certain to be touched, unless it is less than 1
    is_before: bool = False  # it does touch storage before the variable's start
    may_be_before: bool = False


def overlap(element_sets: ElementSets, call: Call, first: int, second: int | None) -> Overlap:
    """Between two actual arguments, or one and COMMON."""
    site = element_sets.walk.site(call)

    def touched(index: int | None, use: Use) -> Set:
        if index is None:
            return element_sets.at(site, element_sets.through_common(site, use))
        return element_sets.at(site, element_sets.through(site, index, use))

    one, other = touched(first, Use.TOUCH), touched(second, Use.TOUCH)
    if one.is_disjoint(other):
        return Overlap.NEVER
    both = one.intersect_params(other.params())
    if always_meets(one & other, both) and always_meets(
        touched(first, Use.MUST_TOUCH) & touched(second, Use.MUST_TOUCH), both
    ):
        return Overlap.DOES
    if _are_apart_within_bounds(element_sets, one, other):
        return Overlap.NEVER
    if not (one.is_bounded() and other.is_bounded()):  # what follows is dear, and would not help
        return Overlap.MAY

    def are_apart(values: Set) -> bool:
        is_possible = not both.intersect_params(values).is_empty()
        return is_possible and (one & other).intersect_params(values).is_empty()

    inside = sets.where(0).params()  # the values for which they need not leave the variable
    for index in (first, second) if _is_local(element_sets) else ():
        inside -= (touched(index, Use.MUST_TOUCH) - element_sets.layout.declared()).params()
    if are_apart(inside):
        return Overlap.NEVER
    return Overlap.IF_BELOW if are_apart(inside - _below_start(element_sets, site)) else Overlap.MAY


def meeting(
    element_sets: ElementSets, call: Call, pairs: Collection[tuple[int, int]]
) -> Expr | None:
    site = element_sets.walk.site(call)
    speller, context = (
        Speller(element_sets.walk, site),
        element_sets.at(site, sets.where(element_sets.layout.rank)).params(),
    )
    found = sets.nothing(0).params()
    for pair in pairs:
        one, other = (element_sets.at(site, element_sets.through(site, k, Use.TOUCH)) for k in pair)
        meets = for_some((one & other).params(), speller.lacks)
        if (one.params() & other.params()).is_subset(meets):
            return None
        found |= meets
    return speller.condition(found, for_some(context, speller.lacks))


def _below_start(element_sets: ElementSets, site: Occurrence) -> Set:
    """The values for which the callee is certain to go below the start of a dummy by accident.

    One that always reads U(N-2) is meant to be called with N >= 3.
    """
    found = sets.nothing(0).params()
    assert type(site.statement) is Call
    callee = element_sets.effects.callee(site.statement)
    for dummy in (dummy for dummy in callee.dummies if dummy.shape) if callee else ():
        if (certain := element_sets.in_callee(site, dummy, Use.MUST_TOUCH)) is not None:
            below = certain & element_sets.walk.dummy_layout(site, dummy).before()
            found = found if sets.persists(below) else found | below.params()
    return found


def below_start(element_sets: ElementSets, call: Call) -> Expr:
    site = element_sets.walk.site(call)
    speller = Speller(element_sets.walk, site)
    return speller.condition(_below_start(element_sets, site), sets.where(0).params())


def _are_apart_within_bounds(element_sets: ElementSets, one: Set, other: Set) -> bool:
    """Whether they are apart whenever the routine's subscripts stay within their columns.

    If nothing is touched then, the routine must be leaving its columns, so nothing is proved.
    """
    if always_meets(one & other, one):  # then no values help, and what follows is dear
        return False
    one = one.intersect_params(element_sets.within_columns)
    return not one.is_empty() and one.is_disjoint(other)


def overrun(element_sets: ElementSets, call: Call, index: int) -> Overrun:
    site, layout = element_sets.walk.site(call), element_sets.layout
    touched = element_sets.at(site, element_sets.through(site, index, Use.TOUCH))
    beyond = layout.endless().declared() - layout.declared()
    before = layout.before()
    if always_meets(touched & before, touched) and always_meets(
        element_sets.through(site, index, Use.MUST_TOUCH) & before, touched
    ):
        return Overrun(Overlap.DOES, None, is_before=True)
    may_be_before = not touched.is_disjoint(before)
    if touched.is_disjoint(beyond):
        return Overrun(Overlap.NEVER, None, may_be_before=may_be_before)
    certain = element_sets.through(site, index, Use.MUST_TOUCH)
    flat, speller = Layout((value_of(1),), (), layout.size), Speller(element_sets.walk, site)
    context = for_some(element_sets.at(site, sets.where(layout.rank)).params(), speller.lacks)
    some = for_some(overlay(touched, layout, flat, value_of(0), False), speller.lacks)
    sure = sets.for_all(overlay(certain, layout, flat, value_of(0), True), speller.lacks)
    verdict = Overlap.DOES if always_meets(certain & beyond, touched) else Overlap.MAY
    last, reached = greatest(some, context, speller), greatest(sure, context, speller)
    return Overrun(verdict, last, reached, may_be_before=may_be_before)


def empty_box(rank: int) -> tuple[Range, ...]:
    return (Range(build.ONE, build.ZERO),) * rank


def possibly_touched(
    element_sets: ElementSets, run: Body, only: Collection[Access] | None, use: Use = Use.TOUCH
) -> Set:
    sites = [element_sets.walk.site(statement) for statement in run]
    return element_sets.of_run(sites, use) if only is None else _some(element_sets, sites[0], only)


def certainly_touched(element_sets: ElementSets, run: Body, touched: Set) -> Set:
    """Nothing, where knowing more could not change the hull of what is `touched`."""
    sites, layout = [element_sets.walk.site(statement) for statement in run], element_sets.layout
    is_own = element_sets.array not in element_sets.walk.routine.dummies
    is_inside = layout.has_end and touched.is_subset(layout.declared())
    if is_inside or (is_own and sets.parameters(touched) and layout.declared().is_subset(touched)):
        return element_sets.nothing
    return element_sets.of_run(sites, Use.MUST_TOUCH)


def hull(element_sets: ElementSets, run: Body, touched: Set, certain: Set | None) -> Hull:
    sites = [element_sets.walk.site(statement) for statement in run]
    layout, speller = element_sets.layout, Speller(element_sets.walk, sites[0])
    is_dummy = element_sets.array in element_sets.walk.routine.dummies
    # A dummy's subscripts outweigh its declared bounds.
    legal = (layout.unlimited() if is_dummy else layout).declared()
    touched = element_sets.at(sites[0], touched) & legal
    if is_dummy and layout.has_end:
        excess = touched & (layout.endless().declared() - layout.declared())
        is_constant = layout.extents[-1].constant is not None  # which often just means `*`
        if not excess.is_empty() and (is_constant or always_meets(excess, touched)):
            layout = layout.endless()
    certain = element_sets.nothing if certain is None else certain
    context = element_sets.at(sites[0], sets.where(layout.rank)).params()
    in_bounds = context - (certain - legal).params()
    is_possible = in_bounds.is_equal(context) or not touched.intersect_params(in_bounds).is_empty()
    context = in_bounds if is_possible else context
    touched = for_some(touched.intersect_params(context), speller.lacks)
    if not is_dummy:
        touched = for_some(layout.confine(touched), speller.lacks)
    pieces = sets.pieces(sets.at_least(touched))
    understood = [piece for piece in pieces if piece.is_bounded()]
    is_below = is_dummy and not touched.is_disjoint(layout.before())
    if not understood:
        return (
            Hull(None, False, is_below=is_below)
            if pieces
            else Hull(empty_box(layout.rank), is_possible)
        )
    found = box(sets.union(layout.rank, understood), certain & legal, context, layout, speller)
    is_whole = found.is_whole and len(understood) == len(pieces) and is_possible
    return Hull(found.bounds, is_whole, is_dummy and found.is_cut, is_below)


def corners(element_sets: ElementSets) -> tuple[Ref, Ref] | None:
    sites, array = element_sets.walk.top, element_sets.array
    speller = Speller(element_sets.walk, sites[0])
    touched = sets.at_least(for_some(element_sets.of_run(sites, Use.TOUCH), speller.lacks))
    if touched.is_empty() or not touched.is_bounded():
        return None
    return Ref(array, corner(touched, False, speller)), Ref(array, corner(touched, True, speller))


def reach(element_sets: ElementSets) -> Expr | None:
    sites, layout = element_sets.walk.top, element_sets.layout.endless()
    speller = Speller(element_sets.walk, sites[0])
    touched = element_sets.at(sites[0], element_sets.of_run(sites, Use.TOUCH)) & layout.declared()
    touched = sets.at_least(for_some(touched, speller.lacks))
    if touched.is_empty() or not touched.is_bounded():
        return None
    return last_subscript(touched, speller)


def _some(element_sets: ElementSets, first: Occurrence, accesses: Collection[Access]) -> Set:
    found = element_sets.nothing
    sites = [(element_sets.walk.site(statement), ref) for statement, ref in accesses]
    for site, ref in sorted(sites, key=lambda access: (access[0].tick, repr(access[1]))):
        part = element_sets.at(site, element_sets.of_reference(site, ref, Use.TOUCH))
        part = element_sets.believed(element_sets.array).confine(for_some(part, since(first.tick)))
        found = sets.at_least(found | part)
    return found


def must_cover(element_sets: ElementSets, run: Body, only_inside: bool = False) -> bool:
    sites, layout = [element_sets.walk.site(statement) for statement in run], element_sets.layout
    site = sites[0]
    whole = element_sets.at(site, layout.declared())
    is_dummy = element_sets.array in element_sets.walk.routine.dummies

    def written() -> Set:
        return element_sets.at(site, element_sets.may_run(sites, Use.WRITE))

    return (
        layout.has_end
        and whole.is_subset(element_sets.of_run(sites, Use.MUST_WRITE))
        and _is_unread(element_sets.of_run(sites, Use.EXPOSED), whole, only_inside)
        # If subscripts always pass the declared end, the array is longer than declared.
        and not always_meets(written() - whole, whole)
        and not (is_dummy and _is_left(element_sets, only_inside))
    )


def _is_unread(exposed: Set, whole: Set, only_inside: bool) -> bool:
    if only_inside:
        return exposed.is_disjoint(whole)
    return exposed.params().is_disjoint(whole.params())


def _is_left(element_sets: ElementSets, only_always: bool) -> bool:
    """Whether the routine may go outside the array's declared bounds, or always does."""
    whole, top = element_sets.layout.declared(), element_sets.walk.top
    outside = (element_sets.layout.leading() - whole).intersect_params(whole.params())
    if only_always:
        return always_meets(element_sets.of_run(top, Use.MUST_TOUCH) & outside, whole)
    return not element_sets.of_run(top, Use.TOUCH).is_disjoint(outside)


def assigns_all_touched(element_sets: ElementSets, statement: Statement) -> bool:
    site = element_sets.walk.site(statement)
    touched = element_sets.at(site, element_sets.of_run(element_sets.walk.top, Use.TOUCH))
    return not touched.is_empty() and touched.is_subset(element_sets.of_run([site], Use.MUST_WRITE))


def reads_entry_value(element_sets: ElementSets) -> bool:
    return not _inside(
        element_sets, element_sets.of_run(element_sets.walk.top, Use.EXPOSED)
    ).is_empty()


def survives(element_sets: ElementSets, access: Access, within: Body) -> bool:
    site = element_sets.walk.site(access[0])
    for last in site.outwards():
        if within[0] in (last.statement, element_sets.walk.siblings(last)[0].statement):
            break
    read = element_sets.at(site, element_sets.of_reference(site, access[1], Use.READ))
    written = element_sets.written_later(site, last, len(within) > 1)
    return read.is_disjoint(written) or _are_apart_within_bounds(element_sets, read, written)


def is_private(element_sets: ElementSets, loop: Do) -> bool:
    body = element_sets.walk.site(loop).bodies[0]
    return not body or (
        _inside(
            element_sets, element_sets.at(body[0], element_sets.of_run(body, Use.EXPOSED))
        ).is_empty()
    )


def read_distance(
    element_sets: ElementSets, loop: Do, is_fixed: Callable[[Location], bool]
) -> int | None:
    site = element_sets.walk.site(loop)
    counter, body = element_sets.walk.counter(site), site.bodies[0]

    def may_differ(parameter: Parameter) -> bool:
        return parameter != counter and not all(
            not tick and isinstance(thing, Symbol | Cell) and is_fixed(thing)
            for tick, thing in parameter.factors
        )

    read = for_some(element_sets.at(body[0], element_sets.of_run(body, Use.READ)), may_differ)
    gaps = (g for g in _GAPS if read.is_disjoint(sets.in_other_iterations(read, counter, 1, g)))
    return next(gaps, None)


def _inside(element_sets: ElementSets, elements: Set) -> Set:
    """Without those outside a variable of the routine's own, which have no value to read."""
    return elements & element_sets.layout.declared() if _is_local(element_sets) else elements


def _is_local(element_sets: ElementSets) -> bool:
    """Whether the array has no neighbours that a program could mean to reach through it."""
    return (
        element_sets.location is element_sets.array
        and element_sets.array not in element_sets.walk.routine.formals
    )
