"""Stable identities for what a routine is made of, which outlast the process.

Symbols and statements are equal by identity. Numbered in the order of the routine's text, they can
go into the key of a cache entry, and come back from one as the very same objects. Line numbers get
numbers too, so moving a routine in its file changes no key.
"""

from __future__ import annotations

import hashlib
import io
import marshal
import pickle
from collections.abc import Iterable
from enum import Enum
from functools import partial
from typing import Any, get_args

from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Cell
from odyssey.diagnostics import Position
from odyssey.ir import (
    Const,
    GlobalName,
    Op,
    Program,
    Range,
    Ref,
    Routine,
    Statement,
    Symbol,
    Tag,
    Type,
)
from odyssey.ir.pickling import REDUCERS, Reducer, dumps, field_values
from odyssey.ir.statements import Underived
from odyssey.ir.storage_layout import Place

_PLAIN = frozenset({int, float, complex, bool, str, bytes, type(None)})
_NUMBERED = frozenset({Symbol, Tag, Underived, *get_args(Statement)})


class Identities:
    def __init__(self, text: object) -> None:
        """`text` holds the parts of the routine, and all else that results may mention."""
        self._numbers: dict[object, int] = {}
        self._shapes: dict[int, int] = {}  # by id: equal shapes may be spelt differently
        self._is_open = True  # whether new objects get numbers
        self.digest = self.digest_of(text)
        self._is_open = False
        self._objects: list[Any] = list(self._numbers)

    def digest_of(self, value: object) -> bytes:
        """The same for values that are alike, in any process."""
        encoded = self._encoded(value)
        try:  # version 2 of the format does not depend on which objects are shared
            data = marshal.dumps(encoded, 2)
        except ValueError:  # marshal goes only 2,000 deep
            data = ascii(encoded).encode()
        return hashlib.sha256(data).digest()

    def _encoded(self, value: Any) -> Any:
        kind, encoded = type(value), self._encoded
        if kind in _NUMBERED:
            if (number := self._numbers.get(value)) is not None:
                return (number,)
            self._number(value)
            if kind is Symbol:
                return self._of_symbol(value)
        elif kind in _PLAIN:
            return value
        elif kind is Ref:  # the commonest cases, without the general rule
            return encoded(value.symbol), *map(encoded, value.subscripts + value.path)
        elif kind is Op:
            return value.name, value.type.spelling, value.type.kind, *map(encoded, value.args)
        elif kind is Const:
            return "", value.value, value.text, value.type.spelling, value.type.kind
        elif kind is tuple or kind is list:
            return [*map(encoded, value)]
        elif kind is Position:
            return "at", self._number(value), value.comments
        elif kind is Type:
            return value.spelling, value.kind, value.length, value.is_below_default
        elif isinstance(value, Enum):
            return value._name_
        return {kind.__name__: [*map(encoded, self._parts(value))]}

    def _of_symbol(self, symbol: Symbol) -> object:
        """Spelt out, since large COMMON blocks have most of a routine's text."""
        encoded, shape = self._encoded, symbol.shape
        if (bounds := self._shapes.get(id(shape)) if shape else ()) is None:
            bounds = encoded(shape)
            if self._is_open:
                self._shapes[id(shape)] = len(self._shapes)
        rest = symbol.type, symbol.role, symbol.value, symbol.origin, symbol.length
        return "symbol", symbol.name, bounds, self._number(symbol.position), *map(encoded, rest)

    def _number(self, value: object) -> int | None:
        return (
            self._numbers.setdefault(value, len(self._numbers))
            if self._is_open
            else self._numbers.get(value)
        )

    def _parts(self, value: Any) -> Iterable[object]:
        match value:
            case tuple() | list():
                return value
            case Range(lower, upper):
                return lower, upper
            case Tag():
                return ()
            case Cell():
                return value.place
            case Routine():
                return (value.name,)
            case dict():
                return value.items()
            case set() | frozenset():
                return sorted(marshal.dumps(self._encoded(member), 2) for member in value)
        return field_values(value)

    def dumps(self, value: object, program: Program) -> bytes:
        """A pickle that refers to the program's own symbols, cells and routines."""
        numbers = self._numbers

        def symbol(it: Symbol) -> tuple[Any, ...]:
            return (_Known.symbol, (numbers[it],)) if it in numbers else REDUCERS[Symbol](it)

        def position(it: Position) -> tuple[Any, ...]:
            return (
                (_Known.position, (numbers[it], it.comments))
                if it in numbers
                else REDUCERS[Position](it)
            )

        def routine(it: Routine) -> tuple[Any, ...]:
            return (
                (_Known.routine, (it.name,))
                if program.get(it.name) is it
                else REDUCERS[Routine](it)
            )

        references: dict[type, Reducer] = {
            Symbol: symbol,
            Position: position,
            Routine: routine,
            Cell: lambda cell: (_Known.cell, (cell.place,)),
            Analyses: lambda _: (_Known.analyses, ()),
        }
        return dumps(value, REDUCERS | references)

    def loads(self, data: bytes, analyses: Analyses) -> Any:
        known = _Known(self._objects, analyses)

        class Unpickler(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                found = super().find_class(module, name)
                return partial(found, known) if module == __name__ else found

        return Unpickler(io.BytesIO(data)).load()


class _Known:
    """What the references in a pickle stand for."""

    def __init__(self, objects: list[Any], analyses: Analyses) -> None:
        self._objects, self._analyses = objects, analyses

    def symbol(self, number: int) -> Any:
        return self._objects[number]

    def position(self, number: int, comments: tuple[str, ...]) -> Position:
        at = self._objects[number]
        return Position(at.file, at.line, at.column, comments)

    def routine(self, name: GlobalName) -> Routine:
        return self._analyses.program[name]

    def cell(self, place: Place) -> Cell:
        return self._analyses.storage.at[place]

    def analyses(self) -> Analyses:
        return self._analyses
