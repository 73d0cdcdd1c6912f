"""Which READ statements may get real data from which WRITE statements (Faure 6.1)."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePath

import networkx as nx

from odyssey.analysis.accesses import io_items
from odyssey.ir import Base, Expr, Format, Io, Program
from odyssey.ir.constants import constant_value, integer_value
from odyssey.ir.traverse import walk

_TERMINAL = (0, 5, 6)
_ANY = "?"  # a unit or a name that is not a constant
_MEMORY = "internal"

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


def channels(program: Program) -> list[Channel]:
    statements = [s for routine in program.values() for s in walk(routine.body) if type(s) is Io]
    names: dict[Unit, set[str]] = defaultdict(set)
    for io in statements:
        if io.keyword == "OPEN":
            names[_unit(io)] |= _names(io)
    transfers: dict[str, dict[Unit, list[Io]]] = {"WRITE": {}, "READ": {}}
    for io in statements:
        is_real = any(item.type.is_differentiable for item in io_items(data_items(io)))
        unit = _unit(io)
        if io.keyword in transfers and is_real and (unit not in (*_TERMINAL, "*") or unit in names):
            transfers[io.keyword].setdefault(unit, []).append(io)
    graph: nx.Graph[tuple[str, Unit]] = nx.Graph()
    for written in transfers["WRITE"]:
        for read in transfers["READ"]:
            if _may_be_one_file(written, read, names):
                graph.add_edge(("WRITE", written), ("READ", read))

    def members(keyword: str, group: set[tuple[str, Unit]]) -> tuple[Io, ...]:
        by_unit = transfers[keyword]
        return tuple(io for unit in by_unit if (keyword, unit) in group for io in by_unit[unit])

    return [
        Channel(members("WRITE", g), members("READ", g)) for g in nx.connected_components(graph)
    ]


def _unit(io: Io) -> Unit:
    unit = dict(io.specifiers).get("UNIT")
    if type(unit) is Format:
        return "*"
    if unit is not None and unit.type.base is Base.CHARACTER:
        return _MEMORY
    return _ANY if (number := integer_value(unit)) is None else number


def _names(opening: Io) -> set[str]:
    """None for a scratch file. Folders are left out, as there are many ways to spell one."""
    name = dict(opening.specifiers).get("FILE")
    value = name and constant_value(name)
    return {PurePath(value.strip()).name if isinstance(value, str) else _ANY} if name else set()


def _may_be_one_file(first: Unit, second: Unit, names: dict[Unit, set[str]]) -> bool:
    if first == second or _MEMORY in (first, second):
        return first == second
    if _ANY in (first, second):
        return True
    # A unit that the caller has opened has a name, which a later OPEN may give again.
    ours, theirs = (names.get(unit, {_ANY}) | names.get(_ANY, set()) for unit in (first, second))
    is_opened = any(unit in names for unit in (first, second, _ANY))
    return is_opened and bool(ours and theirs and (ours & theirs or _ANY in ours | theirs))
