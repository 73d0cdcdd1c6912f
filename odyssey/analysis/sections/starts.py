"""What the starts of two pieces of one array suggest. This is for reports: it proves nothing."""

from enum import Enum, auto

from odyssey.analysis.sections.elements import ElementSets
from odyssey.analysis.sections.integers import Value
from odyssey.ir import Base, Call, Ref


class Starts(Enum):
    SAME = auto()
    CLOSE = auto()  # a constant apart, or a loop moves one past the other
    SIZE_APART = auto()  # by sizes that the call passes: one seems to start where the other ends
    UNRELATED = auto()


def compare_starts(element_sets: ElementSets, call: Call, one: Ref, other: Ref) -> Starts:
    walk, site = element_sets.walk, element_sets.walk.site(call)
    pairs = zip(element_sets.start(site, one), element_sets.start(site, other), strict=True)
    gaps = [gap for first, second in pairs if (gap := second - first).terms]
    if not gaps:
        return Starts.SAME
    integers = (walk.value(site, arg) for arg in call.args if arg.type.base is Base.INTEGER)
    sizes = [value for value in integers if value.constant is None]
    if any(_is_size(gap * sign, sizes) for gap in gaps for sign in (1, -1)):
        return Starts.SIZE_APART
    varying = [term for gap in gaps for term, _ in gap.terms if term]
    counters = [walk.counter(loop) for loop in site.outwards()]
    is_close = len(varying) <= 1 and set(varying).issubset(counters)
    return Starts.CLOSE if is_close else Starts.UNRELATED


def _is_size(gap: Value, sizes: list[Value]) -> bool:
    """Whether it is no less than one of them, if all that it is made of are counts."""
    if gap.constant is not None:
        return False
    is_sum = all(n > 0 for _, n in gap.terms)
    return any(
        all(n > 0 for _, n in (gap - size).terms) or (is_sum and size.names & gap.names)
        for size in sizes
    )
