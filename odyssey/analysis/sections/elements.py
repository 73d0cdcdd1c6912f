"""The elements of one array that statements touch, by structural recursion.

The set for a statement has only parameters from before it, so sets of neighbours can be compared.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

from odyssey.analysis.sections import sets
from odyssey.analysis.sections.integers import STOP, Occurrence
from odyssey.analysis.sections.references import References, Use
from odyssey.analysis.sections.sets import TRUE, Set, at_least, at_most, for_all, for_some, since
from odyssey.ir import Block, Do, Exit, If, Loop, Stop, Tag

# For each way in which statements can end (at the next one, by an exit, by a STOP), the elements
# that are certain to have been used if they end so.
Endings = dict[Tag, Set]
NEXT = Tag()


@dataclass
class ElementSets(References):
    guard: Callable[[Occurrence, int], str]  # `Integers.guard`, remembered for one workspace

    def __post_init__(self) -> None:
        super().__post_init__()
        self._may: dict[tuple[Occurrence, Use], Set] = {}
        self._must: dict[tuple[Occurrence, Use], Endings] = {}
        self._rest: dict[Occurrence, Set] = {}
        self._again: dict[Occurrence, Set] = {}

    def of_run(self, run: Sequence[Occurrence], use: Use) -> Set:
        """For consecutive statements, over the parameters from before them."""
        if not any(self.concerns(site, use) for site in run):
            return self.nothing
        inner = since(run[0].tick)
        if not use.must:
            elements = for_some(self.may_run(run, use), inner)
            return at_least(self.believed(self.array).confine(elements))
        endings = self._must_body(run, use)
        # Nothing reads an element after a STOP, but one that is not reached need not exist.
        parts = [part for way, part in endings.items() if way is not STOP or use.reads]
        return at_most(for_all(reduce(Set.intersect, parts), inner)) if parts else self.nothing

    def at(self, site: Occurrence, elements: Set) -> Set:
        """For the values with which control can get to the site."""
        guards = (self.guard(s.parent, s.branch) for s in site.outwards() if s.parent)
        return reduce(self._given, guards, elements)

    @cached_property
    def within_columns(self) -> Set:
        """The values for which the routine's own subscripts need not run out of a column.

        One that always reads A(N,N) has N <= LDA, so a callee that is given N elements of a column
        does not run on into the next.
        """
        anything = sets.where(0).params()
        if self.layout.rank == 1:
            return anything
        outside = self.of_run(self.walk.top, Use.MUST_TOUCH) - self.layout.leading()
        found = anything - outside.params()
        return anything if found.is_empty() else found

    def written_later(self, site: Occurrence, last: Occurrence, with_rest: bool) -> Set:
        """From the start of a statement to the end of `last` around it, or of `last`'s body."""
        found = self.may(site, Use.WRITE)
        for around in site.outwards():
            if around is not site and isinstance(around.statement, Do | Loop):
                found |= self._written_again(around)
            if with_rest or around is not last:
                found |= self._written_after(around)
            if around is last:
                break
        return found

    def _written_again(self, loop: Occurrence) -> Set:
        """By later iterations."""
        if loop not in self._again:
            counter, step = self.walk.counter(loop), self.walk.step(loop)
            each = self._given(self.may_run(loop.bodies[0], Use.WRITE), self.guard(loop, 0))
            each = for_some(each, since(loop.tick + 1, but=counter if step else None))
            self._again[loop] = sets.in_other_iterations(each, counter, step) if step else each
        return self._again[loop]

    def _written_after(self, site: Occurrence) -> Set:
        """By the rest of its body."""
        if site not in self._rest:
            found, table = self.nothing, {}
            for sibling in reversed(self.walk.siblings(site)):
                table[sibling] = found
                if self.concerns(sibling, Use.WRITE):
                    found = for_some(found, since(sibling.tick))
                    found = at_least(found | self.may(sibling, Use.WRITE))
            self._rest |= table
        return self._rest[site]

    def _given(self, elements: Set, guard: str) -> Set:
        if guard == TRUE or elements is self.nothing:
            return elements
        return elements & sets.where(self.layout.rank, guard)

    def _either(self, one: Set, other: Set) -> Set:
        return other if one is self.nothing else one if other is self.nothing else one | other

    def may(self, site: Occurrence, use: Use) -> Set:
        if not self.concerns(site, use):
            return self.nothing
        if (site, use) not in self._may:
            found = self.own(site, use)
            for branch, body in enumerate(site.bodies):
                inner = self._given(self.may_run(body, use), self.guard(site, branch))
                if use is Use.EXPOSED and (step := self.walk.step(site)):
                    done = self._each_iteration(site, Use.MUST_WRITE)
                    inner -= sets.in_other_iterations(done, self.walk.counter(site), -step)
                found = self._either(found, inner)
            self._may[site, use] = at_least(for_some(found, since(site.tick)))
        return self._may[site, use]

    def may_run(self, body: Sequence[Occurrence], use: Use) -> Set:
        found = done = self.nothing
        users = [site for site in body if self.concerns(site, use)]
        for site in body[: users[-1].index - body[0].index + 1] if users else ():
            if self.concerns(site, use):
                part = self.may(site, use) if done is self.nothing else self.may(site, use) - done
                part = for_some(part, since(body[0].tick))
                found = part if found is self.nothing else at_least(found | part)
            if use is Use.EXPOSED and site is not users[-1] and self._counts(site, Use.MUST_WRITE):
                if (more := self._endings(site, Use.MUST_WRITE).get(NEXT)) is None:
                    break
                done = at_most(done | more)
        return found

    def _counts(self, site: Occurrence, use: Use) -> bool:
        return self.concerns(site, use) or bool(self.walk.jumps(site))

    def _must_body(self, body: Sequence[Occurrence], use: Use) -> Endings:
        found: Endings = {}
        done = self.nothing
        for site in body:
            if self._counts(site, use):
                own = self._endings(site, use)
                endings = {way: self._either(done, part) for way, part in own.items()}
                following = endings.pop(NEXT, None)
                _meet(found, endings)
                if following is None:
                    return found
                is_simplified = following is done or done is self.nothing
                done = following if is_simplified else at_most(following)
        return found | {NEXT: done}

    def _each_iteration(self, loop: Occurrence, use: Use) -> Set:
        """What an iteration that completes is certain to use, by its counter."""
        done = self._must_body(loop.bodies[0], use).get(NEXT, self.nothing)
        done = for_all(done, since(loop.tick + 1, but=self.walk.counter(loop)))
        return done & sets.where(self.layout.rank, self.guard(loop, 0))

    def _endings(self, site: Occurrence, use: Use) -> Endings:
        if (site, use) not in self._must:
            own, found = self.own(site, use), {}
            for way, part in self._nested_endings(site, use).items():
                if (both := self._either(own, part)) is not self.nothing:
                    both = at_most(for_all(both, since(site.tick)))
                found[way] = both
            self._must[site, use] = found
        return self._must[site, use]

    def _nested_endings(self, site: Occurrence, use: Use) -> Endings:
        found: Endings = {}
        is_plain_loop = type(site.statement) is Do and not self.walk.jumps(site)
        for branch, body in enumerate([] if is_plain_loop else site.bodies):
            endings = self._must_body(body, use)
            if isinstance(site.statement, Do | Loop):  # the end of its body is not its own
                endings.pop(NEXT, None)
            if endings and (guard := self.guard(site, branch)) != TRUE:
                skipped = sets.where(self.layout.rank, guard).complement()
                endings = {way: self._either(part, skipped) for way, part in endings.items()}
            _meet(found, endings)
        match site.statement:
            case If() | Loop():
                pass
            case Block(tag):
                _meet(found, {NEXT: found.pop(tag)} if tag in found else {})
            case Do():
                done = self._each_iteration(site, use) if self.walk.step(site) else self.nothing
                found[NEXT] = for_some(done, since(site.tick + 1))
            case statement:
                found = dict.fromkeys(self.walk.jumps(site), self.nothing)
                if not isinstance(statement, Exit | Stop):
                    found[NEXT] = self.nothing
        return found


def _meet(found: Endings, more: Endings) -> None:
    for way, part in more.items():
        found[way] = at_most(found[way] & part) if way in found else part
