"""Sets of array elements, in isl. Their parameters are the names of `values.py`.

The subscripts of an element are called s0, s1 and so on.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, reduce
from typing import Any

import islpy as isl
from islpy import Set

from odyssey.analysis.sections.integers import TRUE, Value, tick_of

__all__ = ["Set"]

PARAMETER, SUBSCRIPT = isl.dim_type.param, isl.dim_type.set
_MOST_PIECES = 12
_CONTEXT = isl.Context()


class OverBudgetError(Exception):
    pass


@contextmanager
def budget(operations: int) -> Iterator[None]:
    """Allow only so many of isl's elementary operations: allocations and pivots."""
    _CONTEXT.reset_operations()
    _CONTEXT.set_max_operations(operations)
    try:
        yield
    except isl.Error as error:
        raise OverBudgetError from error
    finally:
        _CONTEXT.set_max_operations(0)


def start_afresh() -> None:
    """Parsing spends the budget, so answers would otherwise depend on earlier programs."""
    _parse.cache_clear()


@lru_cache(maxsize=4096)
def _parse(kind: Callable[[str, isl.Context], Any], text: str) -> Any:
    """Not cut short by the budget, as isl would print that as a syntax error."""
    names = ", ".join(dict.fromkeys(re.findall(r"v\w+", text)))
    allowed = _CONTEXT.get_max_operations()
    _CONTEXT.set_max_operations(0)
    parsed = kind(f"[{names}] -> {{ {text} }}", _CONTEXT)
    _CONTEXT.set_max_operations(allowed)
    return parsed


def _tuple(letter: str, rank: int) -> str:
    return f"[{', '.join(f'{letter}{k}' for k in range(rank))}]"


def where(rank: int, *conditions: str) -> Set:
    found: Set = _parse(Set, f"{_tuple('s', rank)} : {' and '.join((TRUE, *conditions))}")
    return found


def nothing(rank: int) -> Set:
    return where(rank, "0 = 1")


def function(value: Value) -> isl.PwAff:
    found: isl.PwAff = _parse(isl.PwAff, f"[({value})]")
    return found


def image(elements: Set, rank: int, conditions: Iterable[str]) -> Set:
    """The elements s0, s1... that the conditions relate to one of these, called r0, r1..."""
    spaces = f"{_tuple('r', elements.dim(SUBSCRIPT))} -> {_tuple('s', rank)}"
    return elements.apply(_parse(isl.Map, f"{spaces} : {' and '.join((TRUE, *conditions))}"))


def names(elements: Set) -> list[str]:
    return [str(elements.get_dim_name(PARAMETER, k)) for k in range(elements.dim(PARAMETER))]


def since(tick: int, but: str = "") -> Callable[[str], bool]:
    return lambda name: tick_of(name) >= tick and name != but


def for_some(elements: Set, chosen: Callable[[str], bool]) -> Set:
    """The elements that are in the set for some values of the chosen names."""
    for k, name in reversed(list(enumerate(names(elements)))):
        if chosen(name):
            elements = elements.project_out(PARAMETER, k, 1)
    return elements


def for_all(elements: Set, chosen: Callable[[str], bool]) -> Set:
    elements = elements.drop_unused_params()
    if not any(map(chosen, names(elements))):
        return elements
    some = for_some(elements, chosen)
    return for_some(some - for_some(some - elements, chosen), chosen)


def substitute(elements: Set, value_of: Callable[[str], Value]) -> Set:
    """Put a caller's values in place of a callee's names."""
    old, rank = names(elements), elements.dim(SUBSCRIPT)
    if not old:
        return elements
    conditions = [f"s{k} = r{k}" for k in range(rank)]
    conditions += (f"r{rank + k} = {value_of(name)}" for k, name in enumerate(old))
    return image(elements.move_dims(SUBSCRIPT, rank, PARAMETER, 0, len(old)), rank, conditions)


def in_other_iterations(elements: Set, counter: str, direction: int) -> Set:
    """The union over all greater values of the counter, or all lesser ones."""
    if counter not in names(elements):  # an empty set
        return elements
    other = "v_other"
    elements = elements.set_dim_name(PARAMETER, names(elements).index(counter), other)
    order = where(elements.dim(SUBSCRIPT), f"{other} {'>' if direction > 0 else '<'} {counter}")
    return for_some(elements & order, other.__eq__)


def pieces(elements: Set) -> list[Set]:
    return [Set.from_basic_set(piece) for piece in elements.get_basic_sets()]


def is_limited(piece: Set, k: int, above: bool) -> bool:
    """Whether subscript k has a bound in terms of names alone."""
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


def always_meets(elements: Set, whenever: Set) -> bool:
    """Whether there are elements for all values for which `whenever` has any, and it can."""
    return not whenever.is_empty() and whenever.params().is_subset(elements.params())
