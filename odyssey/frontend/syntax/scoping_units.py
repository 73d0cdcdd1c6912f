"""A program unit as a tree of scoping units, with the blocks of their specification parts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from odyssey.diagnostics import Position, SourceError
from odyssey.frontend.source.lines import SourceLine
from odyssey.frontend.source.program_units import END, INTERFACE, TYPE_DEFINITION, USE
from odyssey.frontend.syntax import specification
from odyssey.frontend.syntax.declarations import parse_header
from odyssey.frontend.syntax.nodes import NAME, Header, invalid, located
from odyssey.frontend.syntax.operands import canonical, outline, split

_ACCESS = re.compile(r"(PUBLIC|PRIVATE)(?:::)?((?:[\w$,]|\( *\))*)")
_IMPORT = re.compile(r"IMPORT[\w$,:]*")
_BINDING = re.compile(rf"(PROCEDURE|GENERIC|FINAL)(?:\({NAME}\))?(?:(.*?)::)?(.+)")


class Use(NamedTuple):
    module: str
    names: dict[str, str]  # each local name, and the module's
    is_only: bool
    position: Position


class Binding(NamedTuple):
    procedure: str
    passed: str | None  # the dummy that takes the object; empty for the first, None for none


@dataclass(eq=False)
class TypeDefinition:
    name: str
    position: Position
    attributes: dict[str, str]  # each with what its parentheses hold
    lines: list[SourceLine] = field(default_factory=list)  # that declare its components
    bindings: dict[str, Binding] = field(default_factory=dict)
    generics: dict[str, list[str]] = field(default_factory=dict)
    finals: list[str] = field(default_factory=list)
    hides_components: bool = False


@dataclass(eq=False)
class ScopingUnit:
    """A module, a procedure, an interface body or a BLOCK."""

    header: Header
    position: Position
    lines: list[SourceLine] = field(default_factory=list)  # all but those of the blocks below
    uses: list[Use] = field(default_factory=list)
    access: dict[str, bool] = field(default_factory=dict)  # what is public; "" is the default
    types: dict[str, TypeDefinition] = field(default_factory=dict)
    interfaces: dict[str, ScopingUnit] = field(default_factory=dict)
    generics: dict[str, list[str]] = field(default_factory=dict)
    contained: dict[str, ScopingUnit] = field(default_factory=dict)
    blocks: dict[int, ScopingUnit] = field(default_factory=dict)  # by the index of the BLOCK line
    entries: list[ScopingUnit] = field(default_factory=list)  # itself, and a twin for each ENTRY

    def entry(self, name: str) -> ScopingUnit:
        return next((each for each in self.entries if each.header.name == name), self)


def scoping_unit(lines: Sequence[SourceLine]) -> ScopingUnit:
    ahead = iter(lines)
    first = next(ahead)
    if found := re.fullmatch(rf"(MODULE|PROGRAM|BLOCKDATA)({NAME})?", first.text):
        return _unit(Header(found[1], found[2] or ""), first, ahead)
    if header := _header(first):
        return _unit(header, first, ahead)
    return _unit(Header("PROGRAM", ""), first, iter(lines))


def generic_name(text: str) -> str:
    """An operator has one name, though it may have two spellings."""
    found = re.fullmatch(r"OPERATOR\((.*)\)", text)
    return f"OPERATOR({canonical(found[1])})" if found else text


def _header(line: SourceLine) -> Header | None:
    try:
        return parse_header(line.text)
    except SourceError as error:
        raise located(error, line.position) from None


def _unit(header: Header, first: SourceLine, ahead: Iterator[SourceLine]) -> ScopingUnit:
    unit, is_after_contains = ScopingUnit(header, first.position), False
    scopes = [unit]  # and the BLOCKs that are open
    for line in ahead:
        if END.fullmatch(line.text):
            unit.lines.append(line._replace(text="END"))
            break
        if is_after_contains:
            if not (inner := _header(line) or _separate(line)):
                raise located(invalid("a procedure must follow CONTAINS"), line.position)
            unit.contained |= {each.header.name: each for each in _unit(inner, line, ahead).entries}
        elif line.text == "CONTAINS":
            is_after_contains = True
        elif not _take_specification(scopes[-1], line, ahead):
            if re.fullmatch(rf"(?:{NAME}:)?BLOCK", line.text):
                scopes.append(ScopingUnit(Header("BLOCK", ""), line.position))
                unit.blocks[len(unit.lines)] = scopes[-1]
            elif scopes[1:] and re.fullmatch(rf"ENDBLOCK(?:{NAME})?", line.text):
                scopes.pop()
            unit.lines.append(line)
    unit.entries += unit, *_entries(unit)
    return unit


def _entries(unit: ScopingUnit) -> Iterator[ScopingUnit]:
    for line in unit.lines:
        if line.text.startswith("ENTRY") and (own := specification.parse_header(line.text)):
            header = replace(unit.header, name=own.name, dummies=own.dummies, result=own.result)
            yield replace(unit, header=header, position=line.position)


def _separate(line: SourceLine) -> Header | None:
    found = re.fullmatch(rf"MODULEPROCEDURE({NAME})", line.text)
    return Header("SUBROUTINE", found[1]) if found else None


def _take_specification(unit: ScopingUnit, line: SourceLine, ahead: Iterator[SourceLine]) -> bool:
    text = line.text
    if found := USE.fullmatch(text):
        pairs = [item.split("=>") for item in (found[3] or "").split(",") if item]
        names = {generic_name(pair[0]): generic_name(pair[-1]) for pair in pairs}
        unit.uses.append(Use(found[1], names, bool(found[2]), line.position))
    elif text.startswith(("PUBLIC", "PRIVATE")) and (found := _ACCESS.fullmatch(outline(text))):
        listed = text[found.start(2) :].split(",")
        unit.access |= dict.fromkeys(map(generic_name, listed), found[1] == "PUBLIC")
    elif INTERFACE.fullmatch(text):
        _interface(unit, generic_name(text.partition("INTERFACE")[2]), ahead)
    elif found := TYPE_DEFINITION.fullmatch(text):
        words = (word.partition("(") for word in (found[1] or "").split(","))
        attributes = {word: rest.rstrip(")") for word, _, rest in words}
        attributes |= {"PARAMETERS": found[3]} if found[3] else {}
        unit.types[found[2]] = _type(TypeDefinition(found[2], line.position, attributes), ahead)
    elif re.fullmatch(r"ENUM,BIND\(C\)", text):
        unit.lines += _enumerators(ahead)
    elif not _IMPORT.fullmatch(text):
        return False
    return True


def _interface(unit: ScopingUnit, generic: str, ahead: Iterator[SourceLine]) -> None:
    specifics = unit.generics.setdefault(generic, []) if generic else []
    for line in ahead:
        if line.text.startswith("ENDINTERFACE"):
            return
        if found := re.fullmatch(r"(?:MODULE)?PROCEDURE(?:::)?([\w$,]+)", line.text):
            specifics += found[1].split(",")
        elif header := _header(line):
            unit.interfaces[header.name] = _unit(header, line, ahead)
            specifics.append(header.name)
        else:
            raise located(invalid("this statement cannot be in an INTERFACE block"), line.position)


def _type(definition: TypeDefinition, ahead: Iterator[SourceLine]) -> TypeDefinition:
    is_after_contains = False
    for line in ahead:
        if line.text.startswith("ENDTYPE"):
            break
        if line.text == "CONTAINS":
            is_after_contains = True
        elif line.text == "SEQUENCE":
            definition.attributes["SEQUENCE"] = ""
        elif line.text == "PRIVATE":
            definition.hides_components |= not is_after_contains
        elif is_after_contains:
            _binding(definition, line)
        else:
            definition.lines.append(line)
    return definition


def _binding(definition: TypeDefinition, line: SourceLine) -> None:
    if not (found := _BINDING.fullmatch(line.text)):
        raise located(invalid("this is not a valid binding"), line.position)
    keyword, attributes, listed = found[1], found[2] or "", found[3]
    if keyword == "FINAL":
        definition.finals += listed.split(",")
    elif keyword == "GENERIC":
        name, _, specifics = listed.rpartition("=>")
        definition.generics.setdefault(generic_name(name), []).extend(specifics.split(","))
    else:
        named = re.search(rf",PASS\(({NAME})\)", attributes)
        passed = None if ",NOPASS" in attributes else named[1] if named else ""
        interface = re.match(rf"PROCEDURE\(({NAME})\)", line.text)
        for item in listed.split(","):
            name, _, procedure = item.partition("=>")
            given = interface[1] if interface else procedure or name
            definition.bindings[name] = Binding(given, passed)


def _enumerators(ahead: Iterator[SourceLine]) -> Iterator[SourceLine]:
    """As declarations of PARAMETERs."""
    following = "0"
    for line in ahead:
        if line.text == "ENDENUM":
            return
        for item in split(line.text.removeprefix("ENUMERATOR").removeprefix("::"), ","):
            name, _, value = item.partition("=")
            yield line._replace(text=f"INTEGER,PARAMETER::{name}={value or following}")
            following = f"{name}+1"
