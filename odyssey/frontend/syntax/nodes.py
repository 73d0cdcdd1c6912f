"""Statements as they are written, before any name has a meaning. Program units share them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from odyssey.diagnostics import Position, SourceError
from odyssey.immutable import immutable

NAME = r"[A-Z][A-Z0-9_$]*"


class NodeKind(Enum):
    """Each remark says what the node's `text` and `args` hold."""

    NAME = auto()  # this and the literals: as written
    NUMBER = auto()
    STRING = auto()
    HOLLERITH = auto()
    BOZ = auto()
    LOGICAL = auto()
    UNARY = auto()  # the operator; its operand
    BINARY = auto()  # the operator; its operands
    APPLY = auto()  # a name; its arguments, subscripts or substring range
    SUBSTRING = auto()  # no text; an array element and a range
    LIST = auto()  # no text; what the parentheses hold
    KEYWORD = auto()  # a name; what follows its `=`
    RANGE = auto()  # no text; the bounds
    OMITTED = auto()  # a bound of a range that is left out
    STAR = auto()  # the label of an alternate return, if it is one
    COMPONENT = auto()  # its name; what it is a part of
    INDEXED = auto()  # no text; a component, and then its subscripts, range or arguments
    CONSTRUCTOR = auto()  # its type, if it gives one; its items


class StatementKind(StrEnum):
    """The value is the statement's keyword, where it has one of its own."""

    DECLARATION = "declaration"
    IMPLICIT = "IMPLICIT"
    EQUIVALENCE = "EQUIVALENCE"
    SAVE_ALL = "save all"
    NAMELIST = "NAMELIST"
    DATA = "DATA"
    FORMAT = "FORMAT"
    ENTRY = "ENTRY"
    END = "END"
    ASSIGNMENT = "assignment"
    CALL = "CALL"
    CONTINUE = "CONTINUE"
    LOGICAL_IF = "IF"
    ARITHMETIC_IF = "arithmetic if"
    IF_THEN = "if then"
    ELSE_IF = "ELSEIF"
    ELSE = "ELSE"
    END_IF = "ENDIF"
    SELECT_CASE = "SELECTCASE"
    CASE = "CASE"
    CASE_DEFAULT = "CASEDEFAULT"
    END_SELECT = "ENDSELECT"
    DO = "DO"
    DO_WHILE = "do while"
    END_DO = "ENDDO"
    EXIT = "EXIT"
    CYCLE = "CYCLE"
    GOTO = "GOTO"
    COMPUTED_GOTO = "computed goto"
    ASSIGNED_GOTO = "assigned goto"
    ASSIGN = "ASSIGN"
    RETURN = "RETURN"
    STOP = "STOP"
    ERROR_STOP = "ERRORSTOP"
    PAUSE = "PAUSE"
    READ = "READ"
    WRITE = "WRITE"
    OPEN = "OPEN"
    CLOSE = "CLOSE"
    INQUIRE = "INQUIRE"
    REWIND = "REWIND"
    BACKSPACE = "BACKSPACE"
    ENDFILE = "ENDFILE"
    FLUSH = "FLUSH"
    OPENMP = "OpenMP directive"
    OPENMP_END = "OpenMP directive that ends a block"
    THREADPRIVATE = "THREADPRIVATE"
    POINTER_ASSIGNMENT = "pointer assignment"
    ALLOCATE = "ALLOCATE"
    DEALLOCATE = "DEALLOCATE"
    NULLIFY = "NULLIFY"
    WHERE = "WHERE"
    ELSE_WHERE = "ELSEWHERE"
    END_WHERE = "ENDWHERE"
    FORALL = "FORALL"
    END_FORALL = "ENDFORALL"
    DO_CONCURRENT = "do concurrent"
    ASSOCIATE = "ASSOCIATE"
    END_ASSOCIATE = "ENDASSOCIATE"
    BLOCK = "BLOCK"
    END_BLOCK = "ENDBLOCK"
    SELECT_TYPE = "SELECTTYPE"
    TYPE_IS = "TYPEIS"
    CLASS_IS = "CLASSIS"
    CLASS_DEFAULT = "CLASSDEFAULT"


@dataclass(slots=True, eq=False)
class Node:
    """An expression, or another item of a list."""

    kind: NodeKind
    text: str = ""
    args: tuple[Node, ...] = ()


class TypeSpec(NamedTuple):
    keyword: str
    size: Node | None = None  # what follows `*`; a CHARACTER's length
    kind: Node | None = None


@immutable(slots=True)
class Entity:
    """What one statement declares about one name; in IMPLICIT, about one letter."""

    name: str
    type: TypeSpec | None = None
    bounds: tuple[Node, ...] = ()
    attributes: frozenset[str] = frozenset()
    group: str | None = None  # its COMMON block or NAMELIST; of a component, the dummy in its PASS
    values: tuple[Node, ...] = ()


@dataclass(slots=True, eq=False)
class Parsed:
    """A statement. `name` is that of a construct, a variable or a callee, or a FORMAT's list."""

    kind: StatementKind
    operands: tuple[Node, ...] = ()
    labels: tuple[int, ...] = ()
    name: str = ""
    items: tuple[Node, ...] = ()  # an I/O list
    entities: tuple[Entity, ...] = ()
    action: Parsed | None = None  # of a logical IF
    header: Header | None = None  # of an ENTRY


@immutable(slots=True)
class Header:
    keyword: str
    name: str
    dummies: tuple[str, ...] = ()  # `*` for an alternate return
    result: str = ""
    type: TypeSpec | None = None
    recursive: bool = False
    prefixes: frozenset[str] = frozenset()


def invalid(message: str, advice: str = "") -> SourceError:
    """An error in the statement at hand. Whoever knows where that is adds the position."""
    return SourceError("syntax", message, None, advice)


def unsupported(what: str, advice: str = "") -> SourceError:
    return SourceError("unsupported", f"{what} is not supported", None, advice)


def located(error: SourceError, position: Position) -> SourceError:
    said = error.diagnostic
    return SourceError(said.code, said.message, said.position or position, said.advice)
