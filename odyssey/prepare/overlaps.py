"""Which arguments of a call share storage, with each other or with COMMON that the callee uses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

from odyssey.analysis.sections import Overlap, Sections
from odyssey.analysis.storage import Cell, Location, is_global
from odyssey.diagnostics import Diagnostic, Severity
from odyssey.ir import Base, Call, Ref, Role, Routine, Symbol
from odyssey.prepare.copies import all_calls

Party = int | Cell  # an argument by its index, or COMMON storage that the callee reaches by name


@dataclass(frozen=True)
class Clash:
    first: int
    second: Party
    is_written: bool


def candidates(
    call: Call, callee: Routine, sections: Sections, locate: Callable[[Symbol], Location]
) -> Iterator[Clash]:
    """The pairs that share a location and matter: one is written, or has a derivative."""
    summary = sections.effects.summaries[callee.name]
    passed: dict[Location, list[int]] = {}
    for index, (dummy, actual) in enumerate(zip(callee.dummies, call.args, strict=False)):
        is_touched = dummy in summary.reads or dummy in summary.writes
        if is_touched and type(actual) is Ref and actual.symbol.role in _VARIABLES:
            passed.setdefault(locate(actual.symbol), []).append(index)
    for location, indices in passed.items():
        pairs: list[tuple[int, Party]] = list(combinations(indices, 2))
        if isinstance(location, Cell) and is_global(location) and location in summary.touches:
            pairs += ((index, location) for index in indices)
        for first, second in pairs:
            one = callee.dummies[first]
            other = second if isinstance(second, Cell) else callee.dummies[second]
            is_written = one in summary.writes or other in summary.writes
            if is_written or one.type.is_differentiable:
                yield Clash(first, second, is_written)


_VARIABLES = (Role.VARIABLE, Role.TEMPORARY)


class Overlaps:
    """Answers about the calls of the analysed program, each worked out once."""

    def __init__(self, sections: Sections) -> None:
        self.sections = sections
        self._known: dict[tuple[Call, Clash], Overlap] = {}

    def of(self, routine: Routine, call: Call, clash: Clash) -> Overlap:
        if (call, clash) not in self._known:
            self._known[call, clash] = self._ask(routine, call, clash)
        return self._known[call, clash]

    def _ask(self, routine: Routine, call: Call, clash: Clash) -> Overlap:
        storage, variable = self.sections.effects.storage, actual(call, clash.first).symbol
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
        return next((a for a in (Overlap.DOES, Overlap.MAY) if a in answers), Overlap.NEVER)


def actual(call: Call, index: int) -> Ref:
    ref = call.args[index]
    assert type(ref) is Ref
    return ref


def aliased_arguments(routine: Routine, overlaps: Overlaps) -> Iterator[Diagnostic]:
    """A warning for each call at which shared storage is written, about its surest pair."""
    effects = overlaps.sections.effects
    for call in all_calls(routine):
        if callee := effects.callee(call):
            found = {
                overlaps.of(routine, call, clash): clash
                for clash in reversed(
                    list(candidates(call, callee, overlaps.sections, effects.storage.location))
                )
                if clash.is_written
            }
            if clash := found.get(Overlap.DOES) or found.get(Overlap.MAY):
                writes = effects.summaries[callee.name].writes
                yield _warning(routine, call, callee, clash, Overlap.DOES in found, writes)


def _warning(
    routine: Routine,
    call: Call,
    callee: Routine,
    clash: Clash,
    is_sure: bool,
    writes: frozenset[Location],
) -> Diagnostic:
    dummy, name = callee.dummies[clash.first], callee.source_name
    if isinstance(clash.second, Cell):
        declared = {member for common in callee.commons for member in common.members}
        member = next((m for m in clash.second.members if m in declared), clash.second.members[0])
        other, described = member, f"{member.name} in COMMON /{clash.second.place.area}/"
    else:
        other = callee.dummies[clash.second]
        described = f"its argument {other.name}"
    message = (
        f"argument {dummy.name} of {name} {'does' if is_sure else 'may'} overlap {described}, "
        f"through {actual(call, clash.first).symbol.name}, and {name} writes "
        f"{dummy.name if dummy in writes else other.name}"
    )
    advice = "Fortran forbids such an overlap, and an optimising compiler may change the result. "
    is_alike = dummy.type == other.type and dummy.type.base is not Base.CHARACTER
    is_wider = dummy.type.size > actual(call, clash.first).type.size
    severity: Severity = "warning"
    if is_alike and is_wider and is_sure and dummy.type.is_differentiable:
        severity = "error"
        advice += f"Declare the storage as {dummy.type.spelling}, as {name} does."
    elif is_alike and not is_wider:
        advice += (
            f"Derivatives come from a copy of {name} in which the two are one variable, "
            "as they are without optimisation."
        )
    else:
        advice += "The two are passed as they are, and no derivative goes from one to the other."
    chain = (routine.name, callee.name)
    return Diagnostic(severity, "aliased-arguments", message, call.position, advice, chain)
