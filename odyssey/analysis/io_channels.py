"""Which READ statements may get data from which WRITE statements (Faure 6.1)."""

from collections import defaultdict
from pathlib import PurePath
from typing import NamedTuple

from odyssey.analysis.accesses import io_items
from odyssey.analysis.connections import SCRATCH, Connection, connections
from odyssey.analysis.owner import Analyses
from odyssey.ir import Base, Call, Expr, Format, GlobalName, Io, Role
from odyssey.ir.traverse import all_calls

TERMINAL = (0, 5, 6)
_ANY = "?"  # a unit or a name that is not known
_RENAMING = ("RENAME", "LINK", "SYMLNK", "SYSTEM", "EXECUTE_COMMAND_LINE")

Unit = int | str


def data_items(io: Io) -> tuple[Expr, ...]:
    """The list, or the members of the namelist."""
    group = dict(io.specifiers).get("NML")
    return tuple(io_items([group])) if group else io.items


class _File(NamedTuple):
    """What a READ or WRITE shows of its file."""

    unit: Unit
    name: str | None  # where the OPEN that it follows is known
    is_text: bool | None  # None for strings without a format, which a stream makes text
    is_direct: bool


def is_internal(io: Io) -> bool:
    unit = dict(io.specifiers).get("UNIT")
    return unit is not None and unit.type.base is Base.CHARACTER


def is_formatted(io: Io) -> bool:
    return any(name in ("FMT", "NML") for name, _ in io.specifiers)


def default_unit(io: Io) -> int:
    """The one that `*` stands for."""
    return 5 if io.keyword == "READ" else 6


def moves_files(call: Call) -> bool:
    """Whether it may give what is in one file, or something made from that, another name."""
    return call.callee.role is Role.INTRINSIC and call.callee.name in _RENAMING


class Channels(NamedTuple):
    """Of external files. The terminal is left out, and so is a READ within a passive call."""

    writes: list[Io]
    writers: dict[Io, list[Io]]  # for each READ, the WRITE statements that may share its file


def channels(analyses: Analyses, head: GlobalName) -> Channels:
    routines = analyses.program.values()
    found = connections(analyses.effects, head)
    may_rename = any(moves_files(call) for routine in routines for call in all_calls(routine))
    names: dict[Unit, set[str]] = defaultdict(set)
    for opening in (c for c in found if c.io.keyword == "OPEN"):
        is_named = "FILE" in dict(opening.io.specifiers)
        names[_unit(opening)] |= {_name(opening, may_rename) or _ANY} if is_named else set()
    writes: dict[_File, list[Io]] = defaultdict(list)
    reads: dict[_File, list[Io]] = defaultdict(list)
    for use in (use for use in found if not is_internal(use.io)):
        file = _file(use, may_rename)
        if file.unit in TERMINAL and file.unit not in names:
            continue
        if use.io.keyword == "WRITE":
            writes[file].append(use.io)
        elif use.io.keyword == "READ" and not use.is_passive:
            reads[file].append(use.io)
    writers: dict[Io, list[Io]] = {}
    for read, statements in reads.items():
        shared = [io for file in writes if _may_be_one(file, read, names) for io in writes[file]]
        writers |= {io: [*dict.fromkeys(writers.get(io, []) + shared)] for io in statements}
    return Channels([*dict.fromkeys(io for ios in writes.values() for io in ios)], writers)


def _file(use: Connection, may_rename: bool) -> _File:
    is_direct = "REC" in dict(use.io.specifiers)
    is_text: bool | None = is_formatted(use.io)
    if not is_text and {item.type.base for item in io_items(use.io.items)} == {Base.CHARACTER}:
        is_text = None
    return _File(_unit(use), _name(use, may_rename), is_text, is_direct)


def _unit(use: Connection) -> Unit:
    if type(dict(use.io.specifiers).get("UNIT")) is Format:
        return default_unit(use.io)
    return _ANY if use.unit is None else use.unit


def _name(use: Connection, may_rename: bool) -> str | None:
    """Folders are left out, as there are many ways to spell one. Some systems ignore case."""
    return None if use.name is None or may_rename else PurePath(use.name.strip()).name.lower()


def _may_be_one(first: _File, second: _File, names: dict[Unit, set[str]]) -> bool:
    """Either they use one connection, or the file is opened again, perhaps for another access."""
    units = first.unit, second.unit
    if {first.is_text, second.is_text} == {True, False}:
        return False
    may_be_one_unit = first.unit == second.unit or _ANY in units
    may_be_one_name = first.name == second.name or None in (first.name, second.name)
    if may_be_one_unit and may_be_one_name and first.is_direct == second.is_direct:
        return True
    ours, theirs = _possible_names(first, names), _possible_names(second, names)
    is_opened = any(unit in (*units, _ANY) or _ANY in units for unit in names)
    return is_opened and bool(ours and theirs and (ours & theirs or _ANY in ours | theirs))


def _possible_names(file: _File, names: dict[Unit, set[str]]) -> set[str]:
    """A unit that the caller has opened has a name, which a later OPEN may give again."""
    if file.name is not None:
        return {file.name} - {SCRATCH}
    return {_ANY} if file.unit == _ANY else names.get(file.unit, {_ANY}) | names.get(_ANY, set())
