"""Statements as they are written, before any name has a meaning. Program units share them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from odyssey.diagnostics import Position, SourceError

NAME = r"[A-Z][A-Z0-9_$]*"


@dataclass(slots=True, eq=False)
class Node:
    """An expression, or another item of a list.

    kind                                        text        args
    name number string hollerith boz logical    as written
    unary binary                                operator    operands
    apply                                       name        arguments, subscripts or a range
    substring                                               an array element and a range
    list                                                    what parentheses hold
    keyword                                     name        what follows its `=`
    range                                                   the bounds, which may be `omitted`
    star                                        the label of an alternate return, if any
    """

    kind: str
    text: str = ""
    args: tuple[Node, ...] = ()


class TypeSpec(NamedTuple):
    keyword: str
    size: Node | None = None  # what follows `*`; a CHARACTER's length
    kind: Node | None = None


@dataclass(frozen=True, slots=True)
class Entity:
    """What one statement declares about one name; in IMPLICIT, about one letter."""

    name: str
    type: TypeSpec | None = None
    bounds: tuple[Node, ...] = ()
    attributes: frozenset[str] = frozenset()
    group: str | None = None  # its COMMON block or NAMELIST
    values: tuple[Node, ...] = ()


@dataclass(slots=True, eq=False)
class Parsed:
    """A statement. `name` is that of a construct, a variable or a callee, or a FORMAT's list."""

    keyword: str
    operands: tuple[Node, ...] = ()
    labels: tuple[int, ...] = ()
    name: str = ""
    items: tuple[Node, ...] = ()  # an I/O list
    entities: tuple[Entity, ...] = ()
    action: Parsed | None = None  # of a logical IF
    header: Header | None = None  # of an ENTRY


@dataclass(frozen=True, slots=True)
class Header:
    keyword: str
    name: str
    dummies: tuple[str, ...] = ()  # `*` for an alternate return
    result: str = ""
    type: TypeSpec | None = None
    recursive: bool = False


def invalid(message: str, advice: str = "") -> SourceError:
    """An error in the statement at hand. Whoever knows where that is adds the position."""
    return SourceError("syntax", message, None, advice)


def unsupported(what: str, advice: str = "") -> SourceError:
    return SourceError("unsupported", f"{what} is not supported", None, advice)


def located(error: SourceError, position: Position) -> SourceError:
    said = error.diagnostic
    return SourceError(said.code, said.message, said.position or position, said.advice)
