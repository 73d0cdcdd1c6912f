"""Loops whose iterations can be reversed as they run, with no tape between them.

The transposes of a body's statements must run last to first, up to pairs that commute. Going
from the end, each is run *early* if its residuals are at hand before the loops, else *fused* into
its loop if the iterations only add to what they share, else left for the backward sweep.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property

from odyssey.activity.variants import VariantSummary
from odyssey.analysis.liveness import UsesAndKills, live_between
from odyssey.analysis.storage import NOTHING, Cell, Location, Locations, is_global
from odyssey.derive.reverse.regions import Region
from odyssey.derive.transpose import is_increment
from odyssey.immutable import immutable
from odyssey.ir import Base, Block, Call, Do, GlobalName, Linear, Loop, Ref, Statement, Symbol
from odyssey.ir.expressions import primal_of
from odyssey.ir.traverse import bodies, escapes, operands, symbols, walk


@immutable()
class Fusion:
    """A region, and the statements whose transposes are moved out of its backward sweep."""

    region: Region
    early: tuple[Region, ...] = ()  # of one statement each, all after the first fused loop
    fused: tuple[tuple[Do, "Fusion"], ...] = ()

    def regions(self) -> list[Region]:
        return [self.region, *(inner for _, body in self.fused for inner in body.regions())]


@immutable()
class _DerivativeUse:
    """What linear statements do to derivatives, which are named by their variables' locations."""

    reads: Locations = NOTHING
    adds: Locations = NOTHING
    sets: Locations = NOTHING
    scratch: Locations = NOTHING  # set and read inside, and of no account outside

    def __or__(self, other: "_DerivativeUse") -> "_DerivativeUse":
        return _DerivativeUse(
            *(a | b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def commutes_with(self, other: "_DerivativeUse") -> bool:
        def disturbs(first: _DerivativeUse, second: _DerivativeUse) -> bool:
            touched = second.reads | second.adds | second.sets
            return bool((first.sets | first.scratch) & touched or first.adds & second.reads)

        return not (disturbs(self, other) or disturbs(other, self))


def fuse(region: Region, live: Locations, variants: Mapping[GlobalName, VariantSummary]) -> Fusion:
    """`live` holds the derivatives that are read after the region."""
    analysis = _Commutation(region, live, variants)
    early: list[Statement] = []
    fused: list[tuple[Do, Fusion]] = []
    overtaken = _DerivativeUse()  # by a transpose that is moved ahead of those passed so far
    at_hand = NOTHING  # what the early transposes read
    moved: list[Statement] = []
    for index, statement in reversed([*enumerate(region.body)]):
        if not at_hand.isdisjoint(region.writes(statement)) or escapes((statement,)):
            break
        if statement not in region.active:
            continue
        use, needs = analysis.use(statement), analysis.residuals(statement)
        can_move = use.commutes_with(overtaken)
        if can_move and needs is not None and analysis.is_set_before_loops(needs, index):
            early.insert(0, statement)
            at_hand |= needs
            continue
        overtaken |= use
        if can_move and type(statement) is Do and analysis.is_independent(statement, use):
            iteration = replace(region, body=statement.body)
            around = frozenset([*analysis.live_before[statement], *analysis.live_after[statement]])
            fused.insert(0, (statement, fuse(iteration, around, variants)))
            moved = [*early]
    rest = replace(region, elsewhere=frozenset([*moved, *(loop for loop, _ in fused)]))
    return Fusion(rest, tuple(replace(region, body=(s,)) for s in moved), tuple(fused))


class _Commutation:
    def __init__(
        self, region: Region, live: Locations, variants: Mapping[GlobalName, VariantSummary]
    ) -> None:
        self.region, self.variants, self.effects = region, variants, region.analyses.effects
        self._own_use = cache(self._find_own_use)
        points = live_between(region.body, live, self._uses_and_kills)
        self.live_before = dict(zip(region.body, points, strict=False))
        self.live_after = dict(zip(region.body, points[1:], strict=True))

    def _place(self, derivative: Ref) -> Location:
        return self.effects.storage.location(primal_of(derivative.symbol))

    def _uses_and_kills(self, statement: Statement, _: object) -> UsesAndKills[Location]:
        use = self._own_use(statement)
        return use.reads | use.adds, [s for s in use.sets if type(s) is Symbol and not s.shape]

    def _find_own_use(self, statement: Statement) -> _DerivativeUse:
        if type(statement) is Linear:
            target = frozenset([self._place(statement.target)])
            reads = [self._place(term.operand) for term in statement.terms]
            if is_increment(statement) and sum(place in target for place in reads) == 1:
                return _DerivativeUse(frozenset(reads) - target, adds=target)
            return _DerivativeUse(frozenset(reads), sets=target)
        if type(statement) is not Call or not statement.variant:
            return _DerivativeUse()
        callee = self.variants[statement.variant]
        passed = dict(zip(callee.formals, map(self._place, statement.derivatives), strict=True))
        writes = self.effects.summaries[callee.routine.name].writes

        def here(places: Locations) -> Locations:
            return frozenset(passed[f] for f in passed if f in places) | frozenset(
                filter(is_global, places)
            )

        return _DerivativeUse(here(callee.inputs), sets=here(callee.active & writes))

    def use(self, statement: Statement) -> _DerivativeUse:
        own = [self._own_use(inner) for inner in walk([statement])]
        reads, adds, sets = (
            NOTHING.union(*(getattr(use, part) for use in own))
            for part in ("reads", "adds", "sets")
        )
        changed = adds | sets
        around = self.live_before[statement], self.live_after[statement]
        scratch = changed.difference(*(live.among(changed) for live in around))
        return _DerivativeUse(reads - scratch, adds - scratch, sets - scratch, scratch)

    def residuals(self, statement: Statement, bound: Locations = NOTHING) -> Locations | None:
        """What its transpose reads, beside its own counters. None if it needs a tape."""
        if isinstance(statement, Call | Loop | Block) or escapes((statement,)):
            return None
        exprs = operands(statement)[type(statement) is Do :]
        if type(statement) is Linear:
            places = (statement.target, *(term.operand for term in statement.terms))
            exprs = (
                *(factor for term in statement.terms for factor in term.factors),
                *(e for p in places for e in operands(p)),
            )
        if any(s.type.base is Base.CHARACTER for expr in exprs for s in symbols(expr)):
            return None  # what is made of text is never recomputed
        needs = self.effects.locations(exprs) - bound
        if type(statement) is Do:
            bound |= self.effects.locations([statement.counter])
        for inner in (s for body in bodies(statement) for s in body if s in self.region.active):
            if (more := self.residuals(inner, bound)) is None:
                return None
            needs |= more
        return needs

    @cached_property
    def first_loop(self) -> int:
        body, active = self.region.body, self.region.active
        return next((k for k, s in enumerate(body) if type(s) is Do and s in active), len(body))

    def is_set_before_loops(self, needs: Locations, index: int) -> bool:
        """Whether nothing changes the variables from the last active loop up to this statement."""
        body = self.region.body
        for earlier in range(index, self.first_loop - 1, -1):
            statement = body[earlier]
            if not needs.isdisjoint(self.region.writes(statement)):
                return False
            if type(statement) is Do and statement in self.region.active and earlier < index:
                return True
        return False

    def is_independent(self, loop: Do, use: _DerivativeUse) -> bool:
        """Whether derivatives pass from one iteration to the next only in sums."""
        carried = use.sets | (use.adds & use.reads)
        routine, sections = self.region.routine, self.region.analyses.sections
        later = self.region.body[self.region.body.index(loop) + 1 :]
        read_later = NOTHING.union(
            *(self._own_use(s).reads | self._own_use(s).adds for s in walk(later))
        )
        return not escapes(loop.body) and all(
            not isinstance(place, Cell)
            and place.shape
            and place not in read_later
            and place not in routine.formals
            and sections.is_private(routine, loop, place)
            for place in carried
        )
