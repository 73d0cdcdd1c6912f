"""Description files: what a routine reads and writes, and which routines give its derivatives."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from odyssey.diagnostics import Position, SourceError, UsageError, nearest
from odyssey.ir import Program, Range, Ref, Role, Routine, Rule, Symbol
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import symbols
from odyssey.reader.files import load
from odyssey.reader.lines import Line, squeeze
from odyssey.reader.split import NAME
from odyssey.reader.standins import stand_ins

VERSION = 1
_ROUTINES = ("tangent", "cotangent", "backward")
_KEYS: dict[str, type] = {
    **dict.fromkeys(("interface", *_ROUTINES), str),
    **dict.fromkeys(("reads", "writes", "sections", "wrt", "of"), list),
    "depends": dict,
    "io": bool,
}
_KINDS = {str: "a string", list: "a list of strings", dict: "a table of lists", bool: "a boolean"}


def read_descriptions(path: Path, real8: bool) -> Iterator[Program]:
    return parse_descriptions(load(path), Position(str(path), 1, 1), real8)


def parse_descriptions(text: str, position: Position, real8: bool) -> Iterator[Program]:
    """For each routine that is described, its stand-ins."""
    try:
        content = tomllib.loads(text)
        if type(version := content.pop("version", None)) is not int or version != VERSION:
            found = "has no version" if version is None else f"is of version {version!r}"
            raise UsageError(f"this file {found}; this Odyssey reads `version = {VERSION}`")
        tables = content.pop("routine", None)
        if content or type(tables) is not list or any(type(t) is not dict for t in tables):
            raise UsageError("all but `version` belongs in tables headed [[routine]]")
        starts = (n for n, line in enumerate(text.split("\n"), 1) if line.startswith("[[routine"))
        for table in tables:
            position = replace(position, line=next(starts, position.line))
            _check_keys(table)
            # Read twice, so that the two stand-ins share no symbols.
            yield stand_ins(_routine(table, position, real8), _routine(table, position, real8))
    except (tomllib.TOMLDecodeError, UsageError) as error:
        raise SourceError("bad-description", str(error), position) from None


def _check_keys(table: dict[str, Any]) -> None:
    def fits(value: Any, kind: type) -> bool:
        if type(value) is kind is dict:
            return all(fits(item, list) for item in value.values())
        return type(value) is kind and (kind is not list or all(type(v) is str for v in value))

    for key, value in table.items():
        if key not in _KEYS:
            raise UsageError(f"there is no key `{key}`.{nearest(key, _KEYS)}")
        if not fits(value, _KEYS[key]):
            raise UsageError(f"`{key}` must be {_KINDS[_KEYS[key]]}")
        if key in _ROUTINES and not re.fullmatch(NAME, value.upper()):
            raise UsageError(f"`{key}` must be the name of a routine")
    for key in ("interface", "reads", "writes", *("wrt", "of") * any(map(table.get, _ROUTINES))):
        if key not in table:
            raise UsageError(f"`{key}` is missing")
    if "cotangent" in table and "backward" in table:
        raise UsageError("give `cotangent` or `backward`, not both")


def _routine(table: dict[str, Any], position: Position, real8: bool) -> Routine:
    """The interface, with its rule and no body."""
    routine = _interface(table["interface"], position, real8)
    routine, given = _with_sections(routine, table.get("sections", []))
    members = [member for common in routine.commons for member in common.members]
    known = {symbol.name: symbol for symbol in (*routine.formals, *members)}
    result = [routine.result] if routine.result else []

    def listed(key: str, names: list[str], among: str = "") -> tuple[Symbol, ...]:
        found = tuple(dict.fromkeys(_variable(name, known) for name in names))
        for symbol in found if key not in ("reads", "writes") else ():
            if not symbol.type.is_differentiable:
                raise UsageError(f"{symbol.name} is in `{key}`, and is not real or complex")
            if among and symbol not in (reads if among == "reads" else writes):
                raise UsageError(f"{symbol.name} is in `{key}`, and is not in `{among}`")
        return found

    reads = listed("reads", table["reads"])
    writes = listed("writes", [*table["writes"], *(symbol.name for symbol in result)])
    inputs = tuple(symbol for symbol in reads if symbol.type.is_differentiable)
    depends = {symbol: inputs for symbol in writes if symbol.type.is_differentiable}
    for name, sources in table.get("depends", {}).items():
        depends[listed("depends", [name], "writes")[0]] = listed("depends", sources, "reads")
    sections = {s: Ref(s, s.shape) for s in known.values() if s in members or not _is_open(s)}
    sections |= given
    for array in routine.dummies:
        for size in (s for ref in (Ref(array, array.shape), sections.get(array)) if ref
                     for bounds in ref.subscripts for s in symbols(bounds)):  # fmt: skip
            if size.value is None and (size not in routine.dummies or size.shape or size in writes):
                raise UsageError(
                    f"a bound of {array.name} uses {size.name}, which must then be a scalar "
                    f"argument that {routine.name} does not write"
                )
    wrt, of = (listed(key, table.get(key, [])) for key in ("wrt", "of"))
    tangent, cotangent, backward = (table.get(key, "").upper() for key in _ROUTINES)
    has_io = table.get("io", False)
    rule = Rule(reads, writes, sections, depends, has_io, wrt, of, tangent, cotangent, backward)
    return replace(routine, rule=rule)


def _interface(text: str, position: Position, real8: bool) -> Routine:
    from odyssey.reader.units import read_unit  # slow to import

    statements = [*filter(None, (squeeze(line.partition("!")[0]) for line in text.split("\n")))]
    statements += ["END"] * (statements[-1:] != ["END"])
    match read_unit([Line(None, statement, position) for statement in statements], real8):
        case (Routine(body=(), is_main=False, equivalences=(), data=()) as routine,):
            if routine.alternates or any(d.role is Role.PROCEDURE for d in routine.dummies):
                raise UsageError("a routine that takes labels or procedures cannot be described")
            return routine
    raise UsageError("`interface` must be a SUBROUTINE or FUNCTION line, with types and COMMON")


def _variable(name: str, known: dict[str, Symbol]) -> Symbol:
    if (name := name.upper()) not in known:
        raise UsageError(f"the interface has no {name}.{nearest(name, known)}")
    return known[name]


def _is_open(dummy: Symbol) -> bool:
    """Old code writes `(1)` for `(*)`."""
    last = dummy.shape[-1].upper if dummy.shape else None
    return bool(dummy.shape) and (last is None or integer_value(last) == 1)


def _with_sections(routine: Routine, texts: list[str]) -> tuple[Routine, dict[Symbol, Ref]]:
    """An array of assumed size is declared anew, to end where its section does."""
    from odyssey.reader.units import read_expression

    dummies = {dummy.name: dummy for dummy in routine.dummies}
    sections = {}
    for text in texts:
        name, _, rest = squeeze(text).partition("(")
        array, parts = _variable(name, dummies), [""]
        for piece in re.split("([,:])", rest.removesuffix(")")):
            if piece in (",", ":") and parts[-1].count("(") == parts[-1].count(")"):
                parts += [piece, ""]
            else:
                parts[-1] += piece
        if "".join(parts[1::2]) != ",".join(":" * len(array.shape)) or not array.shape:
            raise UsageError(f"the section {text} needs LOW:HIGH for each dimension of {name}")
        limits = [read_expression(part, routine) for part in parts[::2]]
        bounds = tuple(map(Range, limits[::2], limits[1::2]))
        if _is_open(array):
            last = Range(array.shape[-1].lower, limits[-1])
            array = dummies[name] = replace(array, shape=(*array.shape[:-1], last))
        sections[array] = Ref(array, bounds)
    return replace(routine, dummies=tuple(dummies.values())), sections
