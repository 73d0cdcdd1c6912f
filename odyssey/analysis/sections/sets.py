"""Sets of array elements, in isl. Their parameters are those of `polynomials.py`.

The subscripts of an element are called s0, s1 and so on.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

import islpy as isl
from islpy import Set

from odyssey.analysis.sections import workspace
from odyssey.analysis.sections.polynomials import Iteration, Parameter, Polynomial

__all__ = ["Set"]

PARAMETER, SUBSCRIPT = isl.dim_type.param, isl.dim_type.set
TRUE = "0 = 0"
_MOST_PIECES = 12
ORDINARY = 64  # a size at which no edge case is met


def _parse(kind: type, text: str) -> Any:
    return workspace.current().parse(kind, text)


@cache
def _tuple(letter: str, rank: int) -> str:
    return f"[{', '.join(f'{letter}{k}' for k in range(rank))}]"


def where(rank: int, *conditions: str) -> Set:
    found: Set = _parse(Set, f"{_tuple('s', rank)} : {' and '.join(conditions) or TRUE}")
    return found


def nothing(rank: int) -> Set:
    return where(rank, "0 = 1")


def function(value: Polynomial) -> isl.PwAff:
    found: isl.PwAff = _parse(isl.PwAff, f"[({value})]")
    return found


def image(elements: Set, rank: int, conditions: Iterable[str]) -> Set:
    """The elements s0, s1... that the conditions relate to one of these, called r0, r1..."""
    spaces = f"{_tuple('r', elements.dim(SUBSCRIPT))} -> {_tuple('s', rank)}"
    return elements.apply(_parse(isl.Map, f"{spaces} : {' and '.join((TRUE, *conditions))}"))


def parameters(elements: Set) -> list[Parameter]:
    known = workspace.current().parameters
    return [known[str(elements.get_dim_name(PARAMETER, k))] for k in range(elements.dim(PARAMETER))]


def since(tick: int, but: Parameter | None = None) -> Callable[[Parameter], bool]:
    return lambda parameter: parameter.tick >= tick and parameter != but


def for_some(elements: Set, chosen: Callable[[Parameter], bool]) -> Set:
    """The elements that are in the set for some values of the chosen parameters."""
    for k, parameter in reversed(list(enumerate(parameters(elements)))):
        if chosen(parameter):
            elements = elements.project_out(PARAMETER, k, 1)
    return elements


def for_all(elements: Set, chosen: Callable[[Parameter], bool]) -> Set:
    elements = elements.drop_unused_params()
    if not any(map(chosen, parameters(elements))):
        return elements
    some = for_some(elements, chosen)
    return for_some(some - for_some(some - elements, chosen), chosen)


class Portable(NamedTuple):
    """A set that belongs to no workspace: its parameters have become further subscripts."""

    text: str
    rank: int
    parameters: tuple[Parameter, ...]


def portable(elements: Set) -> Portable:
    own, rank = parameters(elements), elements.dim(SUBSCRIPT)
    plain = elements.move_dims(SUBSCRIPT, rank, PARAMETER, 0, len(own))
    for k in range(len(own)):
        plain = plain.set_dim_name(SUBSCRIPT, rank + k, f"s{rank + k}")
    return Portable(str(plain).strip("{ }"), rank, tuple(own))


def substitute(elements: Portable, value: Callable[[Parameter], Polynomial]) -> Set:
    """Put a caller's values in place of a callee's parameters."""
    plain: Set = _parse(Set, elements.text)
    rank = elements.rank
    conditions = [f"s{k} = r{k}" for k in range(rank)]
    conditions += (f"r{k} = {value(old)}" for k, old in enumerate(elements.parameters, rank))
    return image(plain, rank, conditions) if elements.parameters else plain


def in_other_iterations(elements: Set, counter: Parameter, direction: int, gap: int = 0) -> Set:
    """The union over all greater values of the counter, or all lesser ones, beyond a gap."""
    if counter not in parameters(elements):  # an empty set
        return elements
    other = counter._replace(thing=Iteration.OTHER)
    elements = elements.set_dim_name(PARAMETER, parameters(elements).index(counter), str(other))
    later, earlier = (other, counter) if direction > 0 else (counter, other)
    order = where(elements.dim(SUBSCRIPT), f"{later} > {earlier} + {gap}")
    return for_some(elements & order, lambda parameter: parameter == other)


def pieces(elements: Set) -> list[Set]:
    return [Set.from_basic_set(piece) for piece in elements.get_basic_sets()]


def is_limited(piece: Set, k: int, above: bool) -> bool:
    """Whether subscript k has a bound in terms of parameters alone."""
    line = piece.project_out(SUBSCRIPT, k + 1, piece.dim(SUBSCRIPT) - k - 1)
    line = line.project_out(SUBSCRIPT, 0, k).remove_divs()
    return (line.dim_has_upper_bound if above else line.dim_has_lower_bound)(SUBSCRIPT, 0)


def union(rank: int, parts: Sequence[Set]) -> Set:
    return reduce(Set.union, parts) if parts else nothing(rank)


def at_least(elements: Set) -> Set:
    """A superset with few pieces."""
    elements = elements.coalesce()
    if elements.n_basic_set() > _MOST_PIECES:
        elements = Set.from_basic_set(elements.remove_divs().simple_hull())
    return elements.drop_unused_params()


def at_most(elements: Set) -> Set:
    """A subset with few pieces."""
    elements = elements.coalesce()
    if elements.n_basic_set() > _MOST_PIECES:
        elements = reduce(Set.union, pieces(elements)[:_MOST_PIECES])
    return elements.drop_unused_params()


def persists(elements: Set) -> bool:
    """Whether it has elements for sizes of an ordinary order, unlike {N-2 : N-2 < 1}."""
    sizes = (f"{parameter} = {ORDINARY}" for parameter in parameters(elements))
    return not elements.is_disjoint(where(elements.dim(SUBSCRIPT), *sizes))


def always_meets(elements: Set, whenever: Set) -> bool:
    """Whether there are elements for all values for which `whenever` has any, and it can."""
    return not whenever.is_empty() and whenever.params().is_subset(elements.params())
