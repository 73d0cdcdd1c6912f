"""Declarations with any attribute, and the headings of procedures."""

import re

from odyssey.frontend.syntax import specification
from odyssey.frontend.syntax.nodes import (
    NAME,
    Entity,
    Header,
    Node,
    NodeKind,
    Parsed,
    StatementKind,
    TypeSpec,
    invalid,
)
from odyssey.frontend.syntax.operands import outline, parse_expression, parse_list, split

_TYPE = rf"(?:{specification.TYPES})(?:\*\d+|\*?\( *\))?|(?:TYPE|CLASS|PROCEDURE)\( *\)"
_DECLARATION = re.compile(rf"({_TYPE})(?:(.*?)::|,)?(.+)")
_ENTITY = re.compile(rf"({NAME})(?:\(( *)\))?(\[ *\])?(?:\*(\d+|\( *\)))?(?:=>?(.+))?")
_ATTRIBUTE = re.compile(
    r"(ALLOCATABLE|POINTER|TARGET|OPTIONAL|VALUE|PROTECTED|CONTIGUOUS|VOLATILE|ASYNCHRONOUS"
    r"|CODIMENSION|(?:INTENT|BIND)\( *\))(?:::)?(.+)"
)
_PREFIX = re.compile(rf"RECURSIVE|NON_RECURSIVE|PURE|IMPURE|ELEMENTAL|MODULE|{_TYPE}")
_HEADER = re.compile(
    rf"((?:{_PREFIX.pattern})*)(SUBROUTINE|FUNCTION)({NAME})(?:\(( *)\))?((?:[A-Z]+\( *\))*)"
)


def parse(text: str, shape: str) -> Parsed | None:
    """None for any other statement, and for what only `specification` can take."""
    if text.startswith("IMPLICITNONE"):
        return Parsed(StatementKind.IMPLICIT)
    if found := _ATTRIBUTE.fullmatch(shape):
        return _attribute_statement(text[: found.end(1)], text[found.start(2) :])
    if not (found := _DECLARATION.fullmatch(shape)):
        return None
    attributes = parse_list(text[slice(*found.span(2))].removeprefix(","))
    spec = type_spec(text[: found.end(1)])
    if text.startswith("PROCEDURE") and spec.keyword != "PROCEDURE":  # as PROCEDURE(REAL)
        attributes += (Node(NodeKind.NAME, "EXTERNAL"),)
    shared = _shared(spec, attributes)
    entities = [_entity(part, shared) for part in split(text[found.start(3) :], ",")]
    if None in entities:
        return None
    return Parsed(StatementKind.DECLARATION, entities=tuple(filter(None, entities)))


def _attribute_statement(attribute: str, rest: str) -> Parsed:
    shared = _shared(None, parse_list(attribute))
    if rest.startswith("("):  # Cray pointers, each with its pointee
        shared = Entity("", attributes=frozenset({"CRAY"}))
        rest = ",".join(pair[1:-1] for pair in split(rest, ","))
    entities = [_entity(part, shared) for part in split(rest, ",") if not part.startswith("/")]
    if None in entities:
        raise invalid(f"this is not a valid {attribute} statement")
    return Parsed(StatementKind.DECLARATION, entities=tuple(filter(None, entities)))


def _shared(spec: TypeSpec | None, nodes: tuple[Node, ...]) -> Entity:
    """What a statement says of all its entities. INTENT becomes IN, OUT or INOUT."""
    attributes, bounds, passed = set(), tuple[Node, ...](), None
    for node in nodes:
        if node.text == "DIMENSION":
            bounds = node.args
        elif node.text == "PASS" and node.args:
            passed = node.args[0].text
        else:
            attributes.add(node.args[0].text if node.text == "INTENT" and node.args else node.text)
    return Entity("", spec, bounds, frozenset(attributes), passed)


def _entity(text: str, shared: Entity) -> Entity | None:
    if not (found := _ENTITY.fullmatch(outline(text))):
        return None
    name, bounds, cobounds, size, value = (text[slice(*span)] for span in found.regs[1:])
    spec, attributes = shared.type, shared.attributes | ({"CODIMENSION"} if cobounds else set())
    if size and spec:
        spec = spec._replace(size=parse_list(size.removeprefix("(").removesuffix(")"))[0])
    if bounds == "..":
        bounds, attributes = "", attributes | {"ASSUMED RANK"}
    values = (Node(NodeKind.LIST, "", (parse_expression(value),)),) if value else ()
    return Entity(name, spec, parse_list(bounds) or shared.bounds, attributes, shared.group, values)


def type_spec(text: str) -> TypeSpec:
    """Of TYPE, CLASS and PROCEDURE, the `kind` is the name in the parentheses."""
    if not (found := re.fullmatch(r"(TYPE|CLASS|PROCEDURE)\((.*)\)", text)):
        return specification.type_spec(text)
    if re.fullmatch(rf"(?:{specification.TYPES})(?:\*\d+|\*?\( *\))?", outline(found[2])):
        return specification.type_spec(found[2])
    return TypeSpec(found[1], None, Node(NodeKind.NAME, found[2]))


def bare_type(text: str) -> TypeSpec:
    """As ALLOCATE, TYPE IS and constructors give it: a derived type by its name alone."""
    return type_spec(f"TYPE({text})")


def parse_header(text: str) -> Header | None:
    if not (found := _HEADER.fullmatch(outline(text))):
        return None
    keyword, name, dummies = found[2], found[3], text[slice(*found.span(4))]
    prefixes = [text[slice(*word.span())] for word in _PREFIX.finditer(found[1])]
    types = [type_spec(word) for word in prefixes if re.match(_TYPE, outline(word))]
    if not re.fullmatch(rf"(?:(?:{NAME}|\*),?)*", dummies) or (types and keyword != "FUNCTION"):
        return None
    suffix = text[found.start(5) :]
    result = re.search(rf"RESULT\(({NAME})\)", suffix)
    return Header(
        keyword,
        name,
        tuple(dummies.split(",")) if dummies else (),
        result[1] if result else name,
        types[0] if types else None,
        "RECURSIVE" in prefixes,
        frozenset({*prefixes, *["BIND"] * ("BIND(" in suffix)}),
    )
