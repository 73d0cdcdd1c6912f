"""Pickles of the IR that load quickly."""

import io
import pickle
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from operator import attrgetter
from typing import Any

from odyssey import ir
from odyssey.diagnostics import Position

Reducer = Callable[[Any], tuple[Any, ...]]


def field_values(node: Any) -> tuple[Any, ...]:
    """What a dataclass was constructed from."""
    return _getter(node.__class__)(node)


@cache
def _getter(kind: type) -> Callable[[Any], tuple[Any, ...]]:
    names = [field.name for field in fields(kind) if field.init]
    values = attrgetter(*names)
    return values if len(names) > 1 else lambda node: (values(node),)


def _by_constructor(kind: type) -> Reducer:
    """A frozen dataclass is otherwise restored field by field, in several times as long."""
    values = _getter(kind)
    return lambda node: (kind, values(node))


REDUCERS: dict[type, Reducer] = {
    kind: _by_constructor(kind)
    for kind in (Position, *vars(ir).values())
    if isinstance(kind, type) and is_dataclass(kind) and fields(kind)
}


def dumps(value: object, reducers: Mapping[type, Reducer] = REDUCERS) -> bytes:
    pickler = pickle.Pickler(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = reducers
    pickler.dump(value)
    return stream.getvalue()
