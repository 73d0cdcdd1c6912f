"""Tells which statement a blank-free text is, and takes it apart."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from odyssey.frontend.syntax import specification
from odyssey.frontend.syntax.nodes import (
    NAME,
    Entity,
    Node,
    NodeKind,
    Parsed,
    StatementKind,
    invalid,
    unsupported,
)
from odyssey.frontend.syntax.openmp import parse_openmp
from odyssey.frontend.syntax.operands import outline, parse_expression, parse_list, split

_ASSIGNMENT = re.compile(rf"{NAME}(?:\( *\)){{0,2}}(%[^=]*)?=(>?)[^,]*")
_COINDEXED = re.compile(rf"{NAME}(?:\( *\)|%{NAME})*\[ *\](?:%[^=]*)?=")
_CONSTRUCT_NAME = re.compile(rf"({NAME}):(?=[A-Z])")
_STRINGS = re.compile(r"""'[^']*'|"[^"]*\"""")
_LABELS = r"\d+(?:,\d+)*"

_REFUSED = {
    "a module": "MODULE SUBMODULE USE IMPORT PRIVATE PUBLIC",
    "a derived type": "TYPE CLASS SELECTTYPE STRUCTURE RECORD",
    "a pointer": "POINTER NULLIFY",
    "an allocatable array": "ALLOCATABLE ALLOCATE DEALLOCATE",
    "array syntax": "WHERE FORALL DOCONCURRENT(",
    "an internal procedure": "CONTAINS",
    "an interface": "INTERFACE ABSTRACTINTERFACE PROCEDURE",
    "this kind of dummy argument": "OPTIONAL VALUE CONTIGUOUS ASYNCHRONOUS",
    "assumed rank": "SELECTRANK RANK( RANKDEFAULT",
    "a coarray": "CODIMENSION SYNCALL SYNCIMAGES SYNCMEMORY SYNCTEAM CRITICAL ENDCRITICAL LOCK("
    " UNLOCK( EVENTPOST EVENTWAIT FORMTEAM CHANGETEAM ENDTEAM FAILIMAGE",
    "this statement": "ASSOCIATE BLOCK ENUM ENCODE DECODE ACCEPT AUTOMATIC STATIC BIND WAIT",
}
_REFUSAL = {word: what for what, words in _REFUSED.items() for word in words.split()}


@lru_cache(maxsize=1 << 15)
def parse(text: str) -> Parsed:
    shape = outline(text)
    if found := re.search(r"[^ -~]", _STRINGS.sub("", text)):
        raise invalid(
            f"the byte 0x{ord(found[0]):02X} is not part of Fortran",
            "Outside strings and comments, use plain ASCII. A pasted blank or dash may not be.",
        )
    if found := _ASSIGNMENT.fullmatch(shape):
        if found[2]:
            raise unsupported("a pointer assignment")
        target, value = text[: found.start(2) - 1], text[found.start(2) :]
        return Parsed(StatementKind.ASSIGNMENT, (parse_expression(target), parse_expression(value)))
    if found := _CONSTRUCT_NAME.match(shape):
        return replace(parse(text[found.end() :]), name=found[1])
    if _COINDEXED.match(shape):
        raise unsupported("a coarray")
    if not (found := _KEYWORD.match(text)):
        raise invalid("this is not a Fortran statement")
    if found[0] in _REFUSAL:
        raise unsupported(f"{_REFUSAL[found[0]]} ({found[0].rstrip('(')})")
    return _PARSERS[found[0]](found[0], text[found.end() :])


def label_number(digits: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,4}", digits):
        raise invalid(f"{digits[:20]!r} is not a label")
    return int(digits.lstrip("0"))


def _labels(text: str) -> tuple[int, ...]:
    return tuple(map(label_number, text.split(",")))


def _require(pattern: str, keyword: str, text: str) -> re.Match[str]:
    if found := re.fullmatch(pattern, text, re.DOTALL):
        return found
    raise invalid(f"this is not a valid {keyword} statement")


def _parenthesised(keyword: str, text: str) -> tuple[str, str]:
    """What the leading parentheses hold, and what follows them."""
    _require(r"\(.*", keyword, text)
    end = outline(text).index(")")
    return text[1:end], text[end + 1 :]


def _named(keyword: str, rest: str) -> Parsed:
    return Parsed(StatementKind(keyword), name=_require(f"({NAME})?", keyword, rest)[0])


def _bare(keyword: str, rest: str) -> Parsed:
    _require("", keyword, rest)
    return Parsed(StatementKind(keyword))


def _end(keyword: str, rest: str) -> Parsed:
    _require(rf"((SUBROUTINE|FUNCTION|PROGRAM|BLOCKDATA)({NAME})?)?", keyword, rest)
    return Parsed(StatementKind(keyword))


def _coded(keyword: str, rest: str) -> Parsed:
    return Parsed(StatementKind(keyword), (parse_expression(rest),) if rest else ())


def _if(keyword: str, rest: str) -> Parsed:
    inside, after = _parenthesised(keyword, rest)
    condition = (parse_expression(inside),)
    if keyword == "ELSEIF":
        _require(f"THEN({NAME})?", "ELSE IF", after)
        return Parsed(StatementKind(keyword), condition)
    if after == "THEN":
        return Parsed(StatementKind.IF_THEN, condition)
    if re.fullmatch(r"\d+,\d+,\d+", after):
        return Parsed(StatementKind.ARITHMETIC_IF, condition, _labels(after))
    if after.startswith("IF(") and not re.fullmatch(
        r"IF\( *\)([\d,]+|(\( *\))?=.*)", outline(after)
    ):
        raise invalid("a logical IF cannot hold another IF")
    return Parsed(StatementKind(keyword), condition, action=parse(after))


def _do(keyword: str, rest: str) -> Parsed:
    digits, control = _require(r"(\d*),?(.*)", keyword, rest).groups()
    labels = _labels(digits) if digits else ()
    if not control:
        return Parsed(StatementKind.DO_WHILE, (), labels)
    if re.fullmatch(r"WHILE\( *\)", outline(control)):
        return Parsed(StatementKind.DO_WHILE, (parse_expression(control[6:-1]),), labels)
    counter, bounds = _require(f"({NAME})=(.*)", keyword, control).groups()
    if len(operands := parse_list(bounds)) not in (2, 3):
        raise invalid("a DO statement takes a start, an end and perhaps a step")
    return Parsed(StatementKind(keyword), (Node(NodeKind.NAME, counter), *operands), labels)


def _goto(keyword: str, rest: str) -> Parsed:
    if rest.isdecimal():
        return Parsed(StatementKind(keyword), labels=_labels(rest))
    if found := re.fullmatch(rf"\(({_LABELS})\),?(.+)", rest):
        return Parsed(StatementKind.COMPUTED_GOTO, (parse_expression(found[2]),), _labels(found[1]))
    found = _require(rf"({NAME})(?:,?\(({_LABELS})\))?", "GO TO", rest)
    return Parsed(
        StatementKind.ASSIGNED_GOTO, labels=_labels(found[2]) if found[2] else (), name=found[1]
    )


def _assign(keyword: str, rest: str) -> Parsed:
    found = _require(rf"(\d+)TO({NAME})", keyword, rest)
    return Parsed(StatementKind(keyword), labels=_labels(found[1]), name=found[2])


def _call(keyword: str, rest: str) -> Parsed:
    node = parse_expression(rest)
    if node.kind not in (NodeKind.NAME, NodeKind.APPLY):
        raise invalid("this is not a valid CALL statement")
    return Parsed(StatementKind(keyword), node.args, name=node.text)


def _case(keyword: str, rest: str) -> Parsed:
    inside, after = _parenthesised(keyword, rest)
    _named(keyword, after)
    _require(".+", keyword, inside)
    values = parse_list(inside) if keyword == "CASE" else (parse_expression(inside),)
    return Parsed(StatementKind(keyword), values)


def _transfer(keyword: str, rest: str) -> Parsed:
    """READ, WRITE and PRINT. `READ (F), X` could be either form; gfortran takes F as a unit."""
    if keyword == "WRITE" or (keyword == "READ" and re.match(r"\( *\)(?!//)", outline(rest))):
        control, items = _parenthesised(keyword, rest)
        return Parsed(
            StatementKind(keyword), parse_list(control), items=parse_list(items.removeprefix(","))
        )
    _require(".+", keyword, rest)
    format, *listed = parse_list(rest)
    keyword = "READ" if keyword == "READ" else "WRITE"
    return Parsed(StatementKind(keyword), (Node(NodeKind.STAR), format), items=tuple(listed))


def _file(keyword: str, rest: str) -> Parsed:
    if keyword in ("OPEN", "CLOSE", "INQUIRE") or re.fullmatch(r"\( *\)", outline(rest)):
        control, items = _parenthesised(keyword, rest)
        if keyword != "INQUIRE":
            _bare(keyword, items)
        return Parsed(StatementKind(keyword), parse_list(control), items=parse_list(items))
    return Parsed(StatementKind(keyword), (parse_expression(rest),))


def _format(keyword: str, rest: str) -> Parsed:
    _require(r"\( *\)", keyword, outline(rest))
    return Parsed(StatementKind(keyword), name=rest)


def _data(keyword: str, rest: str) -> Parsed:
    """The operands are lists: of targets, of their values, of targets, and so on."""
    *parts, last = split(rest, "/")
    if last or not parts or len(parts) % 2 or not all(parts):
        raise invalid("this is not a valid DATA statement")
    lists = [Node(NodeKind.LIST, "", parse_list(part.removeprefix(","))) for part in parts]
    return Parsed(StatementKind(keyword), tuple(lists))


def _parameter(keyword: str, rest: str) -> Parsed:
    nodes = parse_list(rest[1:-1] if re.fullmatch(r"\( *\)", outline(rest)) else rest)
    if not nodes or any(node.kind is not NodeKind.KEYWORD for node in nodes):
        raise invalid("this is not a valid PARAMETER statement")
    attributes = frozenset({keyword})
    entities = [Entity(node.text, attributes=attributes, values=node.args) for node in nodes]
    return Parsed(StatementKind.DECLARATION, entities=tuple(entities))


def _equivalence(keyword: str, rest: str) -> Parsed:
    sets = parse_list(rest)
    if not sets or any(node.kind is not NodeKind.LIST or len(node.args) < 2 for node in sets):
        raise invalid("this is not a valid EQUIVALENCE statement")
    return Parsed(StatementKind(keyword), sets)


def _entry(keyword: str, rest: str) -> Parsed:
    if header := specification.parse_header(keyword + rest):
        return Parsed(StatementKind(keyword), header=header)
    raise invalid("this is not a valid ENTRY statement")


def _harmless(keyword: str, rest: str) -> Parsed:
    """INTENT, TARGET and VOLATILE, which matter only where they give bounds."""
    names = _require(r"(?:\((?:IN|OUT|INOUT)\))?(?:::)?(.+)", keyword, rest)[1]
    entities = [Entity(node.text, bounds=node.args) for node in parse_list(names)]
    return Parsed(StatementKind.DECLARATION, entities=tuple(entities))


def _misplaced(keyword: str, rest: str) -> Parsed:
    raise invalid(f"a {keyword} statement is inside a program unit", "Is an END missing above it?")


_GROUPS: dict[Callable[[str, str], Parsed], str] = {
    _named: "ELSE ENDIF ENDDO ENDSELECT EXIT CYCLE CASEDEFAULT",
    _bare: "CONTINUE",
    _end: "END",
    _coded: "RETURN STOP ERRORSTOP PAUSE",
    _if: "IF ELSEIF",
    _do: "DO",
    _goto: "GOTO",
    _assign: "ASSIGN",
    _call: "CALL",
    _case: "SELECTCASE CASE",
    _transfer: "READ WRITE PRINT",
    _file: "OPEN CLOSE INQUIRE REWIND BACKSPACE ENDFILE FLUSH",
    _format: "FORMAT",
    _data: "DATA",
    _parameter: "PARAMETER",
    _equivalence: "EQUIVALENCE",
    _entry: "ENTRY",
    parse_openmp: "$OMP",
    _harmless: "INTENT TARGET VOLATILE",
    _misplaced: "SUBROUTINE FUNCTION PROGRAM BLOCKDATA RECURSIVE",
    specification.parse_type_declaration: specification.TYPES.replace("|", " "),
    specification.parse_implicit: "IMPLICIT",
    specification.parse_attribute: "COMMON DIMENSION EXTERNAL INTRINSIC NAMELIST SAVE",
}
_PARSERS = {word: parser for parser, words in _GROUPS.items() for word in words.split()}
_KEYWORD = re.compile("|".join(map(re.escape, sorted(_PARSERS | _REFUSAL, key=len, reverse=True))))
