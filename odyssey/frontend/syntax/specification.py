"""Parses headers and specification statements. fparser takes all but the plain forms."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from odyssey.frontend.syntax import plain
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
    unsupported,
)
from odyssey.frontend.syntax.operands import outline, parse_expression, parse_list, split

TYPES = "INTEGER|REAL|DOUBLEPRECISION|DOUBLECOMPLEX|COMPLEX|LOGICAL|CHARACTER|BYTE"
# These change nothing in a valid program of the kind that is accepted.
_HARMLESS = frozenset({"INTENT", "TARGET", "VOLATILE"})
_ATTRIBUTES = frozenset({"PARAMETER", "SAVE", "EXTERNAL", "INTRINSIC"})

_TYPE = rf"(?:{TYPES})(?:\*\d+|\*?\( *\))?"
_PREFIX = re.compile(rf"RECURSIVE|PURE|IMPURE|ELEMENTAL|{_TYPE}")
_HEADER = re.compile(rf"((?:{_PREFIX.pattern})*)(SUBROUTINE|FUNCTION|ENTRY)({NAME}(?:\(.*)?)")
_GROUP = re.compile(r"(?<=\() +(?=\))")


@cache
def _grammar() -> Any:
    """Imported late, so that reading from the cache does not wait for it."""
    from fparser.two import Fortran2003
    from fparser.two.parser import ParserFactory

    ParserFactory().create(std="f2003")
    return Fortran2003


def _match(rule: str, text: str, what: str) -> Any:
    grammar = _grammar()
    try:
        return getattr(grammar, rule)(text)
    except (Exception, SystemExit):  # on bad text, fparser fails in many ways
        raise invalid(f"this is not a valid {what}") from None


def _items(node: Any) -> tuple[Any, ...]:
    return tuple(node.items) if node is not None else ()


class _Masked:
    """Text with a number in place of each expression or list of bounds, to keep it from fparser."""

    def __init__(self) -> None:
        self.hidden: list[str] = []

    def hide(self, text: str) -> str:
        self.hidden.append(text)
        return str(len(self.hidden) - 1)

    def groups(self, text: str) -> str:
        return _GROUP.sub(lambda found: self.hide(text[found.start() : found.end()]), outline(text))

    def nodes(self, number: Any) -> tuple[Node, ...]:
        if number is None:
            return ()
        if not (digits := str(number).strip("()= ")).isdecimal():
            raise invalid("a declaration has empty parentheses")
        return parse_list(self.hidden[int(digits)])

    def size(self, node: Any) -> Node:
        """What follows a `*`."""
        return self.nodes(node)[0] if "(" in str(node) else parse_expression(str(node))

    def type(self, node: Any) -> TypeSpec:
        keyword, selector = node.items
        if selector is None:
            return TypeSpec(keyword)
        if selector.items[0] == "*":
            return TypeSpec(keyword, self.size(selector.items[1]))
        names = ("LEN", "KIND") if keyword == "CHARACTER" else ("KIND",)
        given = {}
        for index, item in enumerate(self.nodes(selector.items[1])):
            if index >= len(names) or (item.kind is NodeKind.KEYWORD and item.text not in names):
                raise invalid(f"{keyword} takes only {' and '.join(names)}")
            named = item.kind is NodeKind.KEYWORD
            given[item.text if named else names[index]] = item.args[0] if named else item
        return TypeSpec(keyword, given.get("LEN"), given.get("KIND"))


def type_spec(text: str) -> TypeSpec:
    if spec := plain.type_spec(text):
        return spec
    masked = _Masked()
    return masked.type(_match("Intrinsic_Type_Spec", masked.groups(text), "type"))


def parse_header(text: str) -> Header | None:
    """The statement that opens a program unit, or an ENTRY; None for any other statement."""
    if found := re.fullmatch(rf"(PROGRAM|BLOCKDATA)({NAME})?", text):
        return Header(found[1], found[2] or "")
    found = _HEADER.fullmatch(outline(text))
    if not found or "=" in found[3]:
        return None
    keyword, rest = found[2], text[found.start(3) :]
    prefixes = [text[word.start() : word.end()] for word in _PREFIX.finditer(found[1])]
    types = [prefix for prefix in prefixes if re.match(TYPES, prefix)]
    if types and not (keyword == "FUNCTION" and re.match(rf"{NAME}\([A-Z)]", rest)):
        return None  # REAL FUNCTIONS(10)
    if re.search(r"\)(RESULT\(.*\))?BIND\(", rest):
        raise unsupported("BIND")
    name, dummies, result = plain.signature(keyword, rest) or _signature(keyword, rest)
    type = type_spec(types[0]) if types else None
    return Header(keyword, name, dummies, result, type, "RECURSIVE" in prefixes)


def _signature(keyword: str, rest: str) -> tuple[str, tuple[str, ...], str]:
    node = _match(f"{keyword.title()}_Stmt", f"{keyword} {rest}", f"{keyword} statement")
    name, dummies, suffix = node.items[-3:]
    return str(name), tuple(map(str, _items(dummies))), str(suffix.items[0] if suffix else name)


def parse_type_declaration(keyword: str, rest: str) -> Parsed:
    if typed := plain.typed_entities(keyword + rest):
        return Parsed(StatementKind.DECLARATION, entities=typed)
    text, masked = keyword + rest, _Masked()
    shape = outline(text)
    found = re.match(rf"({_TYPE})(?:(.*?)::|,)?", shape)
    assert found
    attributes, bounds = _attributes(text[found.start(2) : found.end(2)] if found[2] else "")
    entities = []
    # An initial value in slashes may hold commas; after `=`, slashes divide.
    for entity in re.finditer(r"([^,=/]*)(?:=([^,]*)|/([^/]*)/)?(?:,|$)|.", shape[found.end() :]):
        if entity[1] is None:
            raise invalid("this is not a valid type declaration")
        if entity[0]:
            declared, value, values = (
                text[found.end() + entity.start(i) : found.end() + entity.end(i)] for i in (1, 2, 3)
            )
            if value.startswith(">"):
                raise unsupported("a pointer")
            initial = (
                (Node(NodeKind.LIST, "", (parse_expression(value),)),)
                if value
                else parse_list(values)
            )
            entities.append((masked.groups(declared), initial))
    names = ",".join(declared for declared, _ in entities)
    spelled = masked.groups(text[: found.end(1)])
    node = _match("Type_Declaration_Stmt", f"{spelled} :: {names}", "type declaration")
    spec, result = masked.type(node.items[0]), []
    for item, (_, initial) in zip(node.items[2].items, entities, strict=True):
        name, dimensions, size, _ = item.items
        own = TypeSpec(spec.keyword, masked.size(size)) if size else spec
        result.append(
            Entity(str(name), own, masked.nodes(dimensions) or bounds, attributes, None, initial)
        )
    return Parsed(StatementKind.DECLARATION, entities=tuple(result))


def _attributes(text: str) -> tuple[frozenset[str], tuple[Node, ...]]:
    attributes: set[str] = set()
    bounds: tuple[Node, ...] = ()
    for node in parse_list(text.removeprefix(",")):
        if node.text == "DIMENSION":
            bounds = node.args
        elif node.text in _ATTRIBUTES:
            attributes.add(node.text)
        elif node.text not in _HARMLESS:
            raise unsupported(f"the {node.text} attribute")
    return frozenset(attributes), bounds


def parse_implicit(keyword: str, rest: str) -> Parsed:
    if rest == "NONE":
        return Parsed(StatementKind(keyword))
    entities = []
    for part in split(rest, ","):
        start = max(0, outline(part).rfind("("))
        if part.startswith(("TYPE(", "CLASS(")):
            raise unsupported("a derived type")
        spec = type_spec(part[:start])
        letters = part[start + 1 : -1]
        for first, last in plain.letter_ranges(letters) or _letter_ranges(letters):
            entities += [Entity(chr(c), spec) for c in range(ord(first), ord(last or first) + 1)]
    return Parsed(StatementKind(keyword), entities=tuple(entities))


def _letter_ranges(text: str) -> list[tuple[str, str]]:
    return [item.items for item in _match("Letter_Spec_List", text, "list of letters").items]


def parse_attribute(keyword: str, rest: str) -> Parsed:
    """COMMON, DIMENSION, EXTERNAL, INTRINSIC, NAMELIST and SAVE."""
    if keyword == "SAVE" and not rest:
        return Parsed(StatementKind.SAVE_ALL)
    if listed := plain.listed_entities(keyword, rest):
        return Parsed(StatementKind.DECLARATION, entities=listed)
    masked = _Masked()
    text = f"{keyword} {masked.groups(rest.removeprefix('::'))}"
    node = _match(f"{keyword.title()}_Stmt", text, f"{keyword} statement")
    entities = tuple(_entities(keyword, node, masked))
    return Parsed(
        StatementKind.NAMELIST if keyword == "NAMELIST" else StatementKind.DECLARATION,
        entities=entities,
    )


def _entities(keyword: str, node: Any, masked: _Masked) -> Iterator[Entity]:
    if keyword == "DIMENSION":
        for name, bounds in node.items[0]:
            yield Entity(str(name), bounds=masked.nodes(bounds))
    elif keyword in ("COMMON", "NAMELIST"):
        for group, members in node.items[0] if keyword == "COMMON" else node.items:
            for member in members.items:
                name, bounds = getattr(member, "items", (member, None))
                yield Entity(str(name), bounds=masked.nodes(bounds), group=str(group or ""))
    else:
        for name in map(str, node.items[1].items):
            if not name.startswith("/"):  # COMMON is static whether it is saved or not
                yield Entity(name, attributes=frozenset({keyword}))
