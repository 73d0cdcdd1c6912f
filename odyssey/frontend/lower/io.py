"""Brings I/O statements into their long form."""

from dataclasses import replace

from odyssey.diagnostics import Position, SourceError
from odyssey.frontend.lower.expressions import Translator
from odyssey.frontend.syntax.nodes import Node, NodeKind, Parsed, StatementKind, invalid
from odyssey.frontend.syntax.parser import label_number
from odyssey.ir import (
    INTEGER,
    Apply,
    Base,
    Body,
    Expr,
    Format,
    If,
    ImpliedDo,
    Io,
    Namelist,
    Ref,
    Role,
)
from odyssey.ir.build import ONE, compare, number, temporary
from odyssey.ir.traverse import subexpressions

_MODES = "ASYNCHRONOUS BLANK DECIMAL DELIM PAD ROUND SIGN"
_CONNECTION = f"{_MODES} ACCESS ACTION CONVERT ENCODING FILE FORM POSITION RECL"
_TRANSFER = f"{_MODES} ADVANCE FMT ID NML POS REC"
_OWN_SPECIFIERS = {
    "READ": f"{_TRANSFER} END EOR SIZE",
    "WRITE": _TRANSFER,
    "OPEN": f"{_CONNECTION} NEWUNIT STATUS",
    "CLOSE": "STATUS",
    "INQUIRE": f"""{_CONNECTION} DIRECT EXIST FORMATTED ID IOLENGTH NAME NAMED NEXTREC NUMBER OPENED
        PENDING POS READ READWRITE SEQUENTIAL SIZE STREAM UNFORMATTED WRITE""",
    **dict.fromkeys(("REWIND", "BACKSPACE", "ENDFILE", "FLUSH"), ""),
}
SPECIFIERS = {
    keyword: frozenset(f"UNIT ERR IOSTAT IOMSG {own}".split())
    for keyword, own in _OWN_SPECIFIERS.items()
}


def translate_io(
    parsed: Parsed, translator: Translator, position: Position
) -> tuple[Io, tuple[int, ...]]:
    """The statement, and the label of each of its branches."""
    specifiers, branches = [], {}
    for name, node in _named(parsed).items():
        if name in ("ERR", "END", "EOR"):
            branches[name] = label_number(node.text)
        else:
            specifiers.append(_specifier(name, node, translator))
    items = _items(parsed, translator)
    result = temporary("BRANCH", INTEGER) if branches else None
    io = Io(parsed.kind.value, tuple(specifiers), items, position, result, tuple(branches))
    return io, tuple(branches.values())


def with_assigned_format(io: Io, translator: Translator) -> Body:
    """Where the format is a variable that ASSIGN sets, one statement for each that it can be."""
    scope, variable = translator.scope, dict(io.specifiers).get("FMT")
    if type(variable) is not Ref or variable.symbol.shape or variable.type.base is not Base.INTEGER:
        return (io,)
    chain: Body = ()
    for label in reversed(scope.assigned.get(variable.symbol.name, {})):
        if label in scope.formats:
            specifiers = dict(io.specifiers) | {"FMT": Format(scope.formats[label])}
            chosen = (replace(io, specifiers=tuple(specifiers.items())),)
            is_chosen = compare(variable, ".EQ.", number(label))
            chain = (If(is_chosen, chosen, chain, io.position),) if chain else chosen
    if not chain:
        raise invalid(f"no ASSIGN statement gives {variable.symbol.name} a format")
    return chain


def _named(parsed: Parsed) -> dict[str, Node]:
    named: dict[str, Node] = {}
    for index, node in enumerate(parsed.operands):
        if node.kind is NodeKind.KEYWORD:
            name, node = node.text, node.args[0]
        elif index < 2:
            name = ("UNIT", "FMT")[index]
        else:
            raise invalid(f"specifier {index + 1} of {parsed.kind} needs a name")
        if name not in SPECIFIERS[parsed.kind]:
            raise invalid(f"{parsed.kind} has no specifier {name}")
        if name in named:
            raise invalid(f"{name} is given twice")
        named[name] = node
    if not named.keys() & {"UNIT", "NEWUNIT", "FILE", "IOLENGTH"}:
        raise invalid(f"{parsed.kind} needs a unit")
    return named


def _specifier(name: str, node: Node, translator: Translator) -> tuple[str, Expr]:
    scope = translator.scope
    if name in ("UNIT", "FMT") and node.kind is NodeKind.STAR and not node.text:
        return name, Format("*")
    if name in ("FMT", "NML") and node.kind is NodeKind.NAME and node.text in scope.namelists:
        return "NML", Namelist(node.text, tuple(map(scope.variable, scope.namelists[node.text])))
    if name == "NML":
        raise invalid("NML does not name a NAMELIST")
    if name == "FMT" and node.kind is NodeKind.NUMBER:
        if (label := label_number(node.text)) not in scope.formats:
            raise invalid(f"no FORMAT statement has the label {label}")
        return name, Format(scope.formats[label])
    is_target = name in ("IOSTAT", "IOMSG", "NEWUNIT")
    return name, translator.target(node) if is_target else translator.argument(node)


def _items(parsed: Parsed, translator: Translator) -> tuple[Expr, ...]:
    """An item may depend on those before it, if they are read or are implied DOs.

    Its function references then stay in place, in an implied DO of one trip.
    """
    is_read = parsed.kind is StatementKind.READ
    items: list[Expr] = []
    depends, counters = False, set[str]()
    for node in parsed.items:
        try:
            item = _in_place(node, translator, is_read) if depends else None
        except SourceError:  # it takes statements, which can come first if it needs no counter
            if is_read or not counters.isdisjoint(_names(node) - _counters(node)):
                raise
            item = None
        item = item or translator.item(node, is_read)
        counters |= _counters(node)
        if type(item) is Ref and item.symbol.role in (Role.PROCEDURE, Role.INTRINSIC):
            raise invalid(f"the procedure {item.symbol.name} is used as a variable")
        depends = depends or is_read or bool(counters)
        items.append(item)
    return tuple(items)


def _in_place(node: Node, translator: Translator, is_read: bool) -> Expr:
    with translator.in_place():
        item = translator.item(node, is_read)
    if type(item) is not ImpliedDo and Apply in map(type, subexpressions(item)):
        return ImpliedDo((item,), temporary("ONCE", INTEGER), ONE, ONE, ONE)
    return item


def _names(node: Node) -> set[str]:
    return {node.text}.union(*map(_names, node.args))


def _counters(node: Node) -> set[str]:
    """Of the implied DOs that it is or holds."""
    args = node.args if node.kind is NodeKind.LIST else ()
    return {arg.text for arg in args if arg.kind is NodeKind.KEYWORD}.union(*map(_counters, args))
