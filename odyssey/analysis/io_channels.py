"""Which READ statements may get real data from which WRITE statements (Faure 6.1)."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

import networkx as nx

from odyssey.analysis.accesses import io_items
from odyssey.analysis.connections import SCRATCH, Connection, connections
from odyssey.analysis.owner import Analyses
from odyssey.ir import Base, Expr, Format, GlobalName, Io, Role
from odyssey.ir.traverse import all_calls, walk

_TERMINAL = (0, 5, 6, "*")
_ANY = "?"  # a unit or a name that is not known
_MEMORY = "internal"
_RENAMING = ("RENAME", "LINK", "SYMLNK", "SYSTEM", "EXECUTE_COMMAND_LINE")

Unit = int | str


@dataclass(frozen=True)
class Channel:
    """Statements that may share a file."""

    writes: tuple[Io, ...]
    reads: tuple[Io, ...]


def data_items(io: Io) -> tuple[Expr, ...]:
    """The list, or the members of the namelist."""
    group = dict(io.specifiers).get("NML")
    return tuple(io_items([group])) if group else io.items


class _File(NamedTuple):
    """What a READ or WRITE shows of its file."""

    keyword: str
    unit: Unit
    name: str | None  # where the OPEN that it follows is known
    is_text: bool
    is_direct: bool


def channels(analyses: Analyses, head: GlobalName) -> list[Channel]:
    """A READ within a passive call belongs to none."""
    routines = analyses.program.values()
    real = [s for r in routines for s in walk(r.body) if type(s) is Io and _has_reals(s)]
    if not {"READ", "WRITE"} <= {io.keyword for io in real}:
        return []
    found = connections(analyses.effects, head)
    callees = (call.callee for routine in routines for call in all_calls(routine))
    may_rename = any(c.role is Role.INTRINSIC and c.name in _RENAMING for c in callees)
    names: dict[Unit, set[str]] = defaultdict(set)
    for opening in (c for c in found if c.io.keyword == "OPEN"):
        is_named = "FILE" in dict(opening.io.specifiers)
        names[_unit(opening)] |= {_name(opening, may_rename) or _ANY} if is_named else set()
    users: dict[_File, list[Io]] = defaultdict(list)
    for use in found:
        if _has_reals(use.io) and not (use.is_passive and use.io.keyword == "READ"):
            file = _file(use, may_rename)
            if file.unit not in _TERMINAL or file.unit in names:
                users[file].append(use.io)
    graph: nx.Graph[_File | Io] = nx.Graph()
    for written in (file for file in users if file.keyword == "WRITE"):
        for read in (file for file in users if file.keyword == "READ"):
            if _may_be_one(written, read, names):
                graph.add_edge(written, read)
    graph.add_edges_from([(file, io) for file in users if file in graph for io in users[file]])

    def members(keyword: str, group: set[_File | Io]) -> tuple[Io, ...]:
        return tuple(io for io in real if io.keyword == keyword and io in group)

    return [
        Channel(members("WRITE", g), members("READ", g)) for g in nx.connected_components(graph)
    ]


def _has_reals(io: Io) -> bool:
    items = io_items(data_items(io)) if io.keyword in ("READ", "WRITE") else ()
    return any(item.type.is_differentiable for item in items)


def _file(use: Connection, may_rename: bool) -> _File:
    given = dict(use.io.specifiers)
    is_text = "FMT" in given or "NML" in given
    return _File(use.io.keyword, _unit(use), _name(use, may_rename), is_text, "REC" in given)


def _unit(use: Connection) -> Unit:
    unit = dict(use.io.specifiers).get("UNIT")
    if type(unit) is Format:
        return "*"
    if unit is not None and unit.type.base is Base.CHARACTER:
        return _MEMORY
    return _ANY if use.unit is None else use.unit


def _name(use: Connection, may_rename: bool) -> str | None:
    """Folders are left out, as there are many ways to spell one. Some systems ignore case."""
    return None if use.name is None or may_rename else PurePath(use.name.strip()).name.lower()


def _may_be_one(first: _File, second: _File, names: dict[Unit, set[str]]) -> bool:
    """Either they use one connection, or the file is opened again, perhaps for another access."""
    units = first.unit, second.unit
    if _MEMORY in units or first.is_text != second.is_text:
        return units == (_MEMORY, _MEMORY)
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
