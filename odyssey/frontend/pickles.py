"""Pickles of the IR that load quickly, and at another line than they were made for."""

import io
import pickle
from collections.abc import Callable
from dataclasses import fields, is_dataclass, make_dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any

from odyssey import ir
from odyssey.diagnostics import Position

_shared_position = lru_cache(1 << 14)(Position)  # those of included files recur in every routine


def _by_constructor(cls: type) -> Callable[[Any], tuple[Any, ...]]:
    """A frozen dataclass is otherwise restored field by field, in several times as long."""
    names = [field.name for field in fields(cls) if field.init]
    values = attrgetter(*names)
    return lambda node: (cls, values(node) if len(names) > 1 else (values(node),))


class _Pickler(pickle.Pickler):
    dispatch_table = {  # noqa: RUF012
        cls: _by_constructor(cls)
        for cls in (Position, *vars(ir).values())
        if isinstance(cls, type) and is_dataclass(cls) and fields(cls)
    }


def dumps(value: object) -> bytes:
    _Pickler(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return stream.getvalue()


def _quick_constructor(cls: type) -> Callable[..., Any]:
    """A frozen dataclass is slow to fill in. This fills a mutable twin, and changes its class."""
    twin = make_dataclass("Twin", [f.name for f in fields(cls)], slots=True, eq=False, repr=False)

    def construct(*values: Any) -> Any:
        node = twin(*values)
        node.__class__ = cls
        return node

    return construct


_CONSTRUCTORS: dict[type, Callable[..., Any]] = {
    cls: _quick_constructor(cls)
    for cls in (ir.Symbol, ir.Ref)  # most nodes are one of these
    if not hasattr(cls, "__post_init__")
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, position: Callable[..., Position]) -> None:
        super().__init__(io.BytesIO(data))
        self._constructors = {**_CONSTRUCTORS, Position: position}

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._constructors.get(found, found)


def loads(data: bytes, moved: str, lines: int) -> Any:
    """Positions in the file `moved` come out that many lines further down."""

    def position(file: str, line: int, *rest: Any) -> Position:
        return _shared_position(file, line + lines if file == moved else line, *rest)

    return _Unpickler(data, position if lines else _shared_position).load()
