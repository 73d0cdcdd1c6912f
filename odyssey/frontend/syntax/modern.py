"""The statements that came after Fortran 77. Any other goes to `parser`."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from odyssey.diagnostics import SourceError
from odyssey.frontend.syntax import declarations, parser
from odyssey.frontend.syntax.nodes import (
    NAME,
    Entity,
    Node,
    NodeKind,
    Parsed,
    StatementKind,
    invalid,
)
from odyssey.frontend.syntax.operands import outline, parse_expression, parse_list, split

_ASSIGNMENT = re.compile(rf"{NAME}(?:\( *\)|%{NAME})*(=>?)[^,]*")
_CONSTRUCT_NAME = re.compile(rf"({NAME}):(?=[A-Z])")
_CLOSERS = "ENDWHERE|ENDFORALL|ENDASSOCIATE|ENDBLOCK|CLASSDEFAULT"

Groups = list[str]  # the text that a pattern's groups match


@lru_cache(maxsize=1 << 15)
def parse(text: str) -> Parsed:
    shape = outline(text)
    if found := _ASSIGNMENT.fullmatch(shape):
        kind = StatementKind.ASSIGNMENT if found[1] == "=" else StatementKind.POINTER_ASSIGNMENT
        sides = text[: found.start(1)], text[found.end(1) :]
        return Parsed(kind, tuple(map(parse_expression, sides)))
    if found := _CONSTRUCT_NAME.match(shape):
        return replace(parse(text[found.end() :]), name=found[1])
    for pattern, take_apart in _PATTERNS:
        if found := pattern.fullmatch(shape):
            return take_apart([text[slice(*span)] for span in found.regs[1:]])
    if declared := declarations.parse(text, shape):
        return declared
    return parser.parse(text)


def is_modern(text: str) -> bool:
    """Whether it is valid now, though it would be a mistake in Fortran 77."""
    return _is_invalid(parser.parse, text) and not _is_invalid(parse, text)


def _is_invalid(read: Callable[[str], Parsed], text: str) -> bool:
    try:
        read(text)
    except SourceError as error:
        return error.diagnostic.code == "syntax"
    return False


def _if(groups: Groups) -> Parsed:
    if (action := parse(groups[1])).kind in (StatementKind.LOGICAL_IF, StatementKind.IF_THEN):
        raise invalid("a logical IF cannot hold another IF")
    return Parsed(StatementKind.LOGICAL_IF, parse_list(groups[0]), action=action)


def _call(groups: Groups) -> Parsed:
    """The one item is what is called."""
    node = parse_expression(groups[0])
    if node.kind is NodeKind.INDEXED:
        return Parsed(StatementKind.CALL, node.args[1:], items=node.args[:1])
    if node.kind is not NodeKind.COMPONENT:
        raise invalid("this is not a valid CALL statement")
    return Parsed(StatementKind.CALL, items=(node,))


def _after_type(text: str) -> tuple[tuple[Entity, ...], tuple[Node, ...]]:
    """A list that may start with `TYPE ::`. The type is that of a nameless entity."""
    if (end := outline(text).find("::")) < 0:
        return (), parse_list(text)
    return (Entity("", declarations.bare_type(text[:end])),), parse_list(text[end + 2 :])


def _listed(groups: Groups) -> Parsed:
    typed, nodes = _after_type(groups[1])
    return Parsed(StatementKind(groups[0]), nodes, entities=typed)


def _masked(groups: Groups) -> Parsed:
    """WHERE or FORALL: a statement with an action, or the start of a construct."""
    return replace(_listed(groups), action=parse(groups[2]) if groups[2] else None)


def _concurrent(groups: Groups) -> Parsed:
    """Its locality changes nothing in a serial run, except that LOCAL hides a variable."""
    labels = (parser.label_number(groups[0]),) if groups[0] else ()
    locality = parse_list(re.sub(r"\)(?=[A-Z])", "),", groups[2]))
    own = tuple(node for node in locality if node.text in ("LOCAL", "LOCAL_INIT"))
    return Parsed(StatementKind.DO_CONCURRENT, _after_type(groups[1])[1], labels, items=own)


def _association(text: str) -> Node:
    found = re.fullmatch(rf"(?:({NAME})=>)?(.+)", text, re.DOTALL)
    if not found:
        raise invalid("a selector is missing")
    return Node(NodeKind.KEYWORD, found[1] or found[2], (parse_expression(found[2]),))


def _associating(groups: Groups) -> Parsed:
    return Parsed(StatementKind(groups[0]), tuple(map(_association, split(groups[1], ","))))


def _guard(groups: Groups) -> Parsed:
    return Parsed(
        StatementKind(groups[0]), entities=(Entity("", declarations.bare_type(groups[1])),)
    )


def _stop(groups: Groups) -> Parsed:
    return parser.parse(groups[0])


_PATTERNS: list[tuple[re.Pattern[str], Callable[[Groups], Parsed]]] = [
    (re.compile(pattern), take_apart)
    for pattern, take_apart in (
        (r"IF\(( *)\)(?!THEN$)([A-Z].*)", _if),
        (r"CALL(.*%.*)", _call),
        (r"(ALLOCATE|DEALLOCATE|NULLIFY)\(( *)\)", _listed),
        (r"(WHERE|FORALL)\(( *)\)(.*)", _masked),
        (rf"(ELSEWHERE)(?:\(( *)\))?(?:{NAME})?", _listed),
        (r"DO([0-9]*),?CONCURRENT\(( *)\)(.*)", _concurrent),
        (r"(ASSOCIATE|SELECTTYPE)\(( *)\)", _associating),
        (rf"(TYPEIS|CLASSIS)\(( *)\)(?:{NAME})?", _guard),
        (rf"(BLOCK$|{_CLOSERS})(?:{NAME})?", lambda groups: Parsed(StatementKind(groups[0]))),
        (r"((?:ERROR)?STOP.*),QUIET=.*", _stop),
        (rf"(END)PROCEDURE(?:{NAME})?", _stop),
    )
]
