"""The plain forms of declarations, which make up nearly all of Fortran 77.

They spare us fparser, which takes longer to import than a changed routine takes to read. Each
function returns nothing for any other text, valid or not.
"""

import re
from functools import cache

from odyssey.frontend.syntax.nodes import NAME, Entity, TypeSpec
from odyssey.frontend.syntax.operands import parse_list

_PARENTHESES = r"\((?:[^()'\"]|\([^()'\"]*\))+\)"
_SIZE = rf"\*(\d++|{_PARENTHESES})"
_TYPE = re.compile(
    rf"DOUBLE(PRECISION|COMPLEX)|(INTEGER|REAL|COMPLEX|LOGICAL)(?:\*(\d++))?|(CHARACTER)(?:{_SIZE})?"
)
_ITEM = re.compile(rf"({NAME})({_PARENTHESES})?(?:{_SIZE})?")
_ITEMS = re.compile(rf"{_ITEM.pattern}(?:,{_ITEM.pattern})*+")
_SIGNATURE = re.compile(rf"({NAME})(\((?:{NAME}(?:,{NAME})*+)?\))?")


def type_spec(text: str) -> TypeSpec | None:
    found = _TYPE.fullmatch(text)
    if not found:
        return None
    keyword = f"DOUBLE {found[1]}" if found[1] else found[2] or found[4]
    return _sized(keyword, found[3] or found[5] or "")


@cache  # so that equal types are the same object, which a scope resolves once
def _sized(keyword: str, size: str) -> TypeSpec:
    return TypeSpec(keyword, parse_list(size[1:-1] if "(" in size else size)[0] if size else None)


def _items(text: str) -> list[tuple[str, str, str]]:
    """Each name, with its bounds in parentheses and its size."""
    return _ITEM.findall(text) if _ITEMS.fullmatch(text) else []


def typed_entities(text: str) -> tuple[Entity, ...]:
    """`REAL*8 A, B(N)`"""
    found = _TYPE.match(text)
    if not found or not (spec := type_spec(found[0])):
        return ()
    return tuple(
        Entity(name, _sized(spec.keyword, size) if size else spec, parse_list(bounds[1:-1]))
        for name, bounds, size in _items(text[found.end() :])
    )


def listed_entities(keyword: str, text: str) -> tuple[Entity, ...]:
    """`COMMON /C/ A, B(N)`, `DIMENSION B(N)`, `EXTERNAL F, G` and the like."""
    group = "" if keyword == "COMMON" else None
    if keyword == "COMMON" and (block := re.match(f"/({NAME})/", text)):
        group, text = block[1], text[block.end() :]
    items = _items(text)
    if keyword == "NAMELIST" or any(size for _, _, size in items):
        return ()
    if keyword == "COMMON" or (keyword == "DIMENSION" and all(bounds for _, bounds, _ in items)):
        return tuple(
            Entity(name, bounds=parse_list(bounds[1:-1]), group=group) for name, bounds, _ in items
        )
    if keyword == "DIMENSION" or any(bounds for _, bounds, _ in items):
        return ()
    return tuple(Entity(name, attributes=frozenset({keyword})) for name, _, _ in items)


def signature(keyword: str, text: str) -> tuple[str, tuple[str, ...], str] | None:
    """Of `F(X, Y)`: the name, the dummies and the name of the result."""
    found = _SIGNATURE.fullmatch(text)
    if not found or (keyword == "FUNCTION" and not found[2]):
        return None
    return found[1], tuple(re.findall(NAME, found[2] or "")), found[1]


def letter_ranges(text: str) -> list[tuple[str, str]]:
    """`A-H,O-Z`. The second of a pair is empty for a single letter."""
    if not re.fullmatch("[A-Z](-[A-Z])?(,[A-Z](-[A-Z])?)*", text):
        return []
    ranges = re.findall("([A-Z])(?:-([A-Z]))?", text)
    return ranges if all(first <= (last or first) for first, last in ranges) else []
