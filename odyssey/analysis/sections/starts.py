"""What the starts of two pieces of one array suggest. This is for reports: it proves nothing."""

from enum import Enum, auto

from odyssey.analysis.sections.integers import Integers
from odyssey.analysis.sections.polynomials import Polynomial, parameters_in
from odyssey.ir import Base, Call, Ref


class Starts(Enum):
    SAME = auto()
    CLOSE = auto()  # a constant apart, or a loop moves one past the other
    SIZE_APART = auto()  # by sizes that the call passes: one seems to start where the other ends
    UNRELATED = auto()


def compare_starts(walk: Integers, call: Call, one: Ref, other: Ref) -> Starts:
    site = walk.site(call)
    pairs = zip(walk.start(site, one), walk.start(site, other), strict=True)
    gaps = [gap for first, second in pairs if (gap := second - first).constant != 0]
    if not gaps:
        return Starts.SAME
    integers = (walk.value(site, arg) for arg in call.args if arg.type.base is Base.INTEGER)
    sizes = [value for value in integers if value.constant is None]
    if any(_is_size(gap * sign, sizes) for gap in gaps for sign in (1, -1)):
        return Starts.SIZE_APART
    varying = [atom for gap in gaps for atom in gap.terms]
    counters = [walk.counter(loop) for loop in site.outwards()]
    is_close = len(varying) <= 1 and set(varying).issubset(counters)
    return Starts.CLOSE if is_close else Starts.UNRELATED


def _is_size(gap: Polynomial, sizes: list[Polynomial]) -> bool:
    """Whether it is no less than one of them, if all that it is made of are counts."""
    if gap.constant is not None:
        return False
    return any(
        _is_sum(gap - size) or (_is_sum(gap) and parameters_in(size) & parameters_in(gap))
        for size in sizes
    )


def _is_sum(value: Polynomial) -> bool:
    return min([value.offset, *value.terms.values()]) >= 0
