"""Which arguments of a call share storage, with each other or with COMMON that the callee uses."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations

from odyssey.analysis.accesses import accesses
from odyssey.analysis.effects import Effects
from odyssey.analysis.sections import Overlap, Sections
from odyssey.analysis.storage import Cell, Location, is_global
from odyssey.immutable import immutable
from odyssey.ir import Base, Call, Ref, Role, Routine, Symbol
from odyssey.ir.build import add, number
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import all_calls, bindings, calls, walk

Party = int | Cell  # an argument by its index, or COMMON storage that the callee reaches by name
Dummy = tuple[Routine, Symbol]

_FEW = 16  # elements; the compiler keeps a copy this small in registers


@immutable()
class Clash:
    first: int
    second: Party
    is_written: bool


class Aliasing:
    """Answers about the calls of the analysed program, each worked out once."""

    def __init__(self, effects: Effects, sections: Sections) -> None:
        self.effects, self.sections = effects, sections
        self.of = cache(self._of)
        self._passes = cache(self._find_passes)
        self._assigned = cache(_assigned)
        self._count = cache(self._find_count)

    def candidates(
        self, call: Call, callee: Routine, locate: Callable[[Symbol], Location]
    ) -> Iterator[Clash]:
        """The pairs that share a location and matter: one is written, or has a derivative."""
        touched = self.effects.summaries[callee.name].touches
        passed: dict[Location, list[int]] = {}
        for index, (dummy, given) in enumerate(zip(callee.dummies, call.args, strict=False)):
            if dummy in touched and type(given) is Ref and given.symbol.role is Role.VARIABLE:
                passed.setdefault(locate(given.symbol), []).append(index)
        for location, indices in passed.items():
            pairs: list[tuple[int, Party]] = list(combinations(indices, 2))
            if isinstance(location, Cell) and is_global(location) and location in touched:
                pairs += ((index, location) for index in indices)
            for first, second in pairs:
                one = callee.dummies[first]
                other = second if isinstance(second, Cell) else callee.dummies[second]
                is_written = self.writes(callee, one) or self.writes(callee, other)
                if is_written or one.type.is_differentiable:
                    yield Clash(first, second, is_written)

    def writes(self, routine: Routine, location: Location) -> bool:
        """A routine without source is trusted not to write an argument that it must not."""
        summary = self.effects.summaries[routine.name]
        if location not in summary.writes:
            return False
        if isinstance(location, Cell) or not summary.is_opaque:
            return True
        return any(dummy in self._assigned(to) for to, dummy in self.receivers(routine, location))

    def receivers(self, routine: Routine, dummy: Symbol) -> list[Dummy]:
        """The dummy, and those to which it is passed on, at any depth."""
        found = [(routine, dummy)]
        for caller, given in found:
            found += [new for new in self._passes(caller).get(given, ()) if new not in found]
        return found

    def scalars_as_arrays(self, routine: Routine) -> Iterator[tuple[Symbol, Overlap]]:
        """The scalar dummies that a callee does or may run past, as the start of an array."""
        for call in calls(routine.body):
            callee = self.effects.callee(call)
            for index, given in enumerate(call.args):
                if not (callee and type(given) is Ref and given.symbol in routine.dummies):
                    continue
                if given.symbol.shape or given.type.base is Base.CHARACTER:
                    continue
                if any(to.shape for _, to in self.receivers(callee, callee.dummies[index])):
                    verdict = self.sections.overrun(routine, call, index).verdict
                    yield from [(given.symbol, verdict)] * (verdict is not Overlap.NEVER)

    def few_elements(self, given: Ref, callee: Routine, dummy: Symbol) -> list[Ref]:
        """All that a callee touches of an argument, if that is a short run within one column."""
        count = self._count(callee, dummy) if given.type == dummy.type else None
        shape = given.symbol.shape
        if count is None:
            return []
        if not shape:
            return [given] if count == 1 else []
        first, *others = given.subscripts or [bounds.lower for bounds in shape]
        if others and count > 1:
            start, upper = integer_value(first), integer_value(shape[0].upper)
            if start is None or upper is None or start + count - 1 > upper:
                return []
        return [Ref(given.symbol, (add(first, number(k)), *others)) for k in range(count)]

    def _find_count(self, routine: Routine, dummy: Symbol) -> int | None:
        if not dummy.shape:  # a scalar may yet be passed on as the start of an array
            return None if any(to.shape for _, to in self.receivers(routine, dummy)) else 1
        return self.sections.last_touched(routine, dummy, _FEW)

    def _find_passes(self, routine: Routine) -> dict[Symbol, dict[Dummy, None]]:
        passes: dict[Symbol, dict[Dummy, None]] = {}
        for call in all_calls(routine):
            if callee := self.effects.callee(call):
                for formal, given in bindings(call, callee).items():
                    if type(given) is Ref:
                        passes.setdefault(given.symbol, {})[callee, formal] = None
        return passes

    def _of(self, routine: Routine, call: Call, clash: Clash) -> Overlap:
        storage, variable = self.effects.storage, actual(call, clash.first).symbol
        if not isinstance(clash.second, Cell):
            if not storage.may_overlap(variable, actual(call, clash.second).symbol):
                return Overlap.NEVER
            return self.sections.may_overlap(routine, call, clash.first, clash.second)
        # Each routine has its own symbols for a block; those that are alike get the same answer.
        alike = {
            (storage.places[member], member.type): member
            for member in clash.second.members
            if storage.may_overlap(variable, member)
        }
        answers = {
            self.sections.may_overlap_common(routine, call, clash.first, member)
            for member in alike.values()
        }
        return max(answers, default=Overlap.NEVER)


def _assigned(routine: Routine) -> set[Symbol]:
    return {ref.symbol for statement in walk(routine.body) for ref in accesses(statement).writes}


def actual(call: Call, index: int) -> Ref:
    ref = call.args[index]
    assert type(ref) is Ref
    return ref
