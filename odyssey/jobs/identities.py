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
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import Enum
from functools import lru_cache, partial
from itertools import chain, count
from typing import Any, get_args

from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Cell
from odyssey.diagnostics import Position
from odyssey.ir import (
    Common,
    Const,
    GlobalName,
    Op,
    Program,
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

    @classmethod
    def joined(cls, parts: Sequence[Identities], others: Iterable[object]) -> Identities:
        """Of all that the parts have numbered, and then of the others."""
        whole = cls(())
        whole._objects = [*chain.from_iterable(part._objects for part in parts), *others]
        firsts = [*map(whole._numbers.setdefault, whole._objects, count())]
        repeats = marshal.dumps(firsts, 2)
        whole.digest = hashlib.sha256(b"".join(part.digest for part in parts) + repeats).digest()
        return whole

    def digest_of(self, value: object) -> bytes:
        """The same for values that are alike, in any process."""
        encoded = self._encoded(value)
        try:  # version 2 of the format does not depend on which objects are shared
            data = marshal.dumps(encoded, 2)
        except ValueError:  # marshal goes only 2,000 deep
            data = ascii(encoded).encode()
        return hashlib.sha256(data).digest()

    def _encoded(self, value: Any) -> Any:
        kind = type(value)
        if kind is Ref:  # the commonest cases, without the general rule
            symbol = self._numbers.get(value.symbol) or self._encoded(value.symbol)
            if value.subscripts or value.path:
                return "ref", symbol, *map(self._encoded, value.subscripts + value.path)
            return "ref", symbol
        if kind is Op:
            return value.name, value.type.spelling, value.type.kind, *map(self._encoded, value.args)
        if kind in _PLAIN:
            return value
        if kind is tuple or kind is list:
            return [*map(self._encoded, value)]
        if kind in _NUMBERED:
            if (number := self._numbers.get(value)) is not None:
                return (number,)
            self._number(value)
        if special := _SPECIAL_CASES.get(kind):
            return special(self, value)
        if isinstance(value, Enum):
            return value._name_
        parts = value if isinstance(value, tuple) else field_values(value)
        return {kind.__name__: [*map(self._encoded, parts)]}

    def _of_symbol(self, symbol: Symbol) -> object:
        encoded, shape = self._encoded, symbol.shape
        if (bounds := self._shapes.get(id(shape)) if shape else ()) is None:
            bounds = encoded(shape)
            if self._is_open:
                self._shapes[id(shape)] = len(self._shapes)
        is_plain = symbol.is_user_variable and not symbol.length
        rest = () if is_plain else (symbol.role, symbol.value, symbol.origin, symbol.length)
        at = self._number(symbol.position)
        return "symbol", symbol.name, bounds, at, _of_type(symbol.type), *map(encoded, rest)

    def _of_common(self, common: Common) -> object:
        """Large blocks have most of a routine's text, and go through most passes unchanged."""
        own = _common_identities(common)
        if not self._is_open:
            return own.digest, [*map(self._numbers.get, own._objects)]
        numbers = self._numbers
        return own.digest, [numbers.setdefault(thing, len(numbers)) for thing in own._objects]

    def _of_set(self, members: Collection[object]) -> object:
        numbers = [self._numbers.get(member) for member in members]
        others = (m for m, number in zip(members, numbers, strict=True) if number is None)
        spelt = sorted([marshal.dumps(self._encoded(member), 2) for member in others])
        return "set", spelt, sorted([number for number in numbers if number is not None])

    def _number(self, value: object) -> int | None:
        return (
            self._numbers.setdefault(value, len(self._numbers))
            if self._is_open
            else self._numbers.get(value)
        )

    def dumps(self, value: object, program: Program) -> bytes:
        """A pickle that refers to the program's own symbols, statements, cells and routines."""
        numbers = self._numbers

        def numbered(it: object) -> tuple[Any, ...]:
            if it in numbers:
                return _Known.numbered, (numbers[it],)
            return (type(it), ()) if isinstance(it, Tag) else REDUCERS[type(it)](it)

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
            **dict.fromkeys(_NUMBERED, numbered),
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


def _of_type(type: Type) -> object:
    return type.spelling, type.kind, type.length, type.is_below_default


_SPECIAL_CASES: dict[type, Callable[[Identities, Any], object]] = {
    Symbol: Identities._of_symbol,
    Common: Identities._of_common,
    set: Identities._of_set,
    frozenset: Identities._of_set,
    dict: lambda known, it: ("dict", known._encoded([*it]), known._encoded([*it.values()])),
    Const: lambda _, it: ("", it.value, it.text, it.type.spelling, it.type.kind),
    Type: lambda _, it: _of_type(it),
    Position: lambda known, it: ("at", known._number(it), it.comments),
    Cell: lambda known, it: ("cell", known._encoded(it.place.area), it.place.start, it.place.end),
    Routine: lambda known, it: ("routine", known._encoded(it.name)),
    Tag: lambda *_: ("tag",),
    Underived: lambda *_: ("underived",),
}


@lru_cache(1 << 14)
def _common_identities(common: Common) -> Identities:
    return Identities(field_values(common))


class _Known:
    """What the references in a pickle stand for."""

    def __init__(self, objects: list[Any], analyses: Analyses) -> None:
        self._objects, self._analyses = objects, analyses

    def numbered(self, number: int) -> Any:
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
