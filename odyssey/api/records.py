"""A variable of a derived type is a mapping of its components, at any depth.

The library takes each component apart. Its *place* is the variable's name and the keys below it.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from odyssey.ir import Symbol

Place = tuple[str, ...]


def components(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """By their Fortran names, such as `f%h`."""
    if not isinstance(value, Mapping):
        yield name.lower(), value
        return
    for key, part in value.items():
        yield from components(f"{name}%{key}", part)


def flattened(
    symbols: Sequence[Symbol], places: Mapping[Symbol, Place], value: Any
) -> tuple[list[Any], dict[str, Any]]:
    """A value for each symbol, and the other components that were given."""
    own = [places.get(symbol, (symbol.name.lower(),)) for symbol in symbols]
    wholes = list(dict.fromkeys(place[0] for place in own))
    values = [value] if len(wholes) == 1 else value
    if not isinstance(values, tuple | list) or len(values) != len(wholes):
        raise TypeError(f"A tuple is needed here: ({', '.join(wholes)}).")
    given = dict(pair for each in zip(wholes, values, strict=True) for pair in components(*each))
    names = ["%".join(place) for place in own]
    if missing := [name for name in names if name not in given]:
        raise TypeError(f"A mapping of components is needed here, with {', '.join(missing)}.")
    return [given.pop(name) for name in names], given


def nested(symbols: Sequence[Symbol], places: Mapping[Symbol, Place], values: Sequence[Any]) -> Any:
    wholes: dict[str, Any] = {}
    for symbol, value in zip(symbols, values, strict=True):
        *above, last = places.get(symbol, (symbol.name,))
        holder = wholes
        for key in above:
            holder = holder.setdefault(key, {})
        holder[last] = value
    first, *more = wholes.values()
    return (first, *more) if more else first
