"""From a tree to a program: what the heads reach, or everything."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from odyssey import progress
from odyssey.diagnostics import Diagnostic, Position, SourceError, UsageError, nearest
from odyssey.frontend.batch import parse
from odyssey.frontend.descriptions import described_in
from odyssey.frontend.source.files import is_free_form, load
from odyssey.frontend.source.program_units import NAME, Unit
from odyssey.frontend.source.survey import BLOCK_DATA
from odyssey.frontend.source.tree import Tree
from odyssey.ir import Apply, BlockData, Call, GlobalName, Io, Program, Ref, Role, Routine
from odyssey.ir.arrays import has_assumed_size
from odyssey.ir.names import root_of
from odyssey.ir.storage_layout import Place, layout, overlaid
from odyssey.ir.traverse import subexpressions, walk

_Found = tuple[Path, Unit]


@dataclass(frozen=True)
class Sources:
    """`files` define the routines and the BLOCK DATA: they are what to compile."""

    program: Program
    diagnostics: tuple[Diagnostic, ...]
    files: tuple[Path, ...]
    block_data: tuple[BlockData, ...] = ()
    included: tuple[Path, ...] = ()  # by any file of the tree


class _Gathered:
    def __init__(self, tree: Tree, tolerant: bool) -> None:
        self.tree, self.tolerant = tree, tolerant
        self.program: Program = {}
        self.mains: list[Routine] = []
        self.block_data: list[BlockData] = []
        self.diagnostics: list[Diagnostic] = []
        self.files: set[Path] = set()
        self.parsed = 0

    def add(self, found: Sequence[_Found]) -> list[Routine]:
        """Parse these units, and return their routines."""
        total, routines = self.parsed + len(found), list[Routine]()
        results = parse([unit for _, unit in found], self.tree.options.real8)
        for (path, unit), result in zip(found, results, strict=True):
            self.parsed += 1
            progress.report("Reading", self.parsed, total)
            self.diagnostics += [d for d in unit.diagnostics if d.severity != "error"]
            if isinstance(result, Diagnostic):
                self.fail(result)
                continue
            self.files.add(path)
            if isinstance(result, BlockData):
                self.block_data.append(result)
            else:
                routines += result
        self.mains += [routine for routine in routines if routine.is_main]
        for routine in routines:
            if not routine.is_main:
                self.program.setdefault(routine.name, routine)
        return routines

    def fail(self, error: Diagnostic) -> None:
        if not self.tolerant:
            raise _exception(error)
        is_harmless = error.code == "unsupported"  # unless a head reaches it
        self.diagnostics.append(replace(error, severity="warning") if is_harmless else error)

    def sources(self) -> Sources:
        program = dict(self.program)
        numbers = count(2)
        for main in self.mains:
            name = main.name
            while name in program:
                name = f"{main.name}_{next(numbers)}"
            program[name] = replace(main, name=name)
        files = tuple(path for path in self.tree.files if path in self.files)
        diagnostics = tuple(dict.fromkeys(self.diagnostics))  # an included line is met many times
        return Sources(program, diagnostics, files, tuple(self.block_data), self.tree.included)


def reached(tree: Tree, heads: Sequence[str]) -> Sources:
    gathered = _Gathered(tree, tolerant=False)
    seen = {head.upper() for head in heads}
    described = described_in(tree)
    wave = [_head(tree, head.upper()) for head in heads if head.upper() not in described]
    taken: set[Unit] = set()
    incomplete = False
    while wave := [found for found in dict.fromkeys(wave) if found[1] not in taken]:
        taken.update(unit for _, unit in wave)
        routines, wave = gathered.add(wave), []
        for routine in routines:
            for name, position in _externals(routine):
                if name not in seen:
                    seen.add(name)
                    if name in described:
                        continue
                    found = _definition(tree, name, "ROUTINE", position)
                    wave += [found] if found else []
                    incomplete |= not found
    if incomplete:  # one of these may hold what is missing
        gathered.diagnostics += [replace(error, severity="warning") for error in tree.unreadable]
    used = {name: r for name, r in described.items() if root_of(name) in seen}
    gathered.program |= used
    gathered.files |= _behind(tree, used)
    routines = [*gathered.program.values(), *gathered.mains]
    blocks = {common.name for routine in routines for common in routine.commons}
    gathered.add(_block_data(tree, blocks) if blocks else [])
    _lengthen_blocks(gathered.program, tree)
    return gathered.sources()


def _lengthen_blocks(program: Program, tree: Tree) -> None:
    """A block that ends in `W(1)`, or a blank one, is often longer in the main program."""
    ends = {
        common.name: (name, common.members[-1])
        for name, routine in program.items()
        for common in routine.commons
        if has_assumed_size(common.members[-1]) or (not common.name and common.members[-1].shape)
    }
    files = [path for path in tree.files if not is_free_form(path)] if ends else []
    units: list[Unit] = []
    for path in files:
        with suppress(SourceError):  # the head does not reach it
            units += (u for u in tree.units(path) if not _blocks_in(u).isdisjoint(ends))
    places: list[Place] = []
    for result in parse([unit for unit in units if unit.kind != "MODULE"], tree.options.real8):
        if not isinstance(result, Diagnostic):
            places += layout(result if isinstance(result, BlockData) else result[0]).values()
    seen = (
        [place for routine in program.values() for place in layout(routine).values()]
        if ends
        else []
    )
    for block, (name, last) in ends.items():
        end = max((place.end for place in places if place.area == block), default=0)
        if end > max(place.end for place in seen if place.area == block):
            program[name] = overlaid(program[name], last, last.type, end)[0]


def _blocks_in(unit: Unit) -> set[str]:
    """The names of the COMMON blocks that it seems to declare."""
    lists = (line.text[6:] for line in unit.lines if line.text.startswith("COMMON"))
    text = "".join(text if text.startswith("/") else f"//{text}" for text in lists)
    return set(re.findall(f"/({NAME}|)(?=/)", text))


def everything(tree: Tree) -> Sources:
    gathered = _Gathered(tree, tolerant=True)
    gathered.diagnostics += [replace(error, severity="warning") for error in tree.unreadable]
    wanted: list[_Found] = []
    first: dict[str, Unit] = {}
    for path in tree.files:
        try:
            units = tree.units(path)
        except SourceError as error:
            gathered.fail(error.diagnostic)
            continue
        if is_free_form(path):
            message = "this file is in free form, which is not read"
            position = Position(str(path), 1, 1)
            gathered.diagnostics.append(Diagnostic("warning", "unsupported", message, position))
            continue
        for unit in units:
            name = unit.names[0] if unit.kind == "ROUTINE" else ""
            if unit.kind == "MODULE":
                message, position = "modules are not read", unit.lines[0].position
                gathered.diagnostics.append(Diagnostic("warning", "unsupported", message, position))
            elif not unit.lines and not unit.error:
                gathered.diagnostics += unit.diagnostics
            elif not name or first.setdefault(name, unit) is unit:
                wanted.append((path, unit))
            elif unit.code != first[name].code:
                clash = _duplicate(name, first[name], unit).diagnostic
                advice = f"Only the first is read. {clash.advice}"
                gathered.diagnostics.append(replace(clash, severity="warning", advice=advice))
    gathered.add(wanted)
    gathered.program |= described_in(tree)
    return gathered.sources()


def _behind(tree: Tree, described: Program) -> set[Path]:
    """The files that described routines and their rules need. They are compiled, not understood."""
    rules = (routine.rule for routine in described.values() if routine.rule)
    names = [
        *map(root_of, described),
        *(n for r in rules for n in (r.tangent, r.cotangent, r.backward)),
    ]
    gathered, seen = _Gathered(tree, tolerant=True), set(names)
    for name in names:  # which grows
        with suppress(SourceError):
            if found := _definition(tree, name, "ROUTINE"):
                gathered.files.add(found[0])
                called = {other for r in gathered.add([found]) for other, _ in _externals(r)}
                names += called - seen
                seen |= called
    return gathered.files


def _externals(routine: Routine) -> Iterator[tuple[str, Position]]:
    """The routines that it calls or passes as arguments."""
    for statement in walk(routine.body):
        if type(statement) is not Call and type(statement) is not Io:
            continue
        procedures = [statement.callee] if type(statement) is Call else []
        for expr in subexpressions(statement):
            if type(expr) is Apply:
                procedures.append(expr.function)
            elif type(expr) is Ref and expr.symbol.role is Role.PROCEDURE:
                procedures.append(expr.symbol)
        for procedure in procedures:
            if procedure not in routine.dummies:
                yield procedure.name, statement.position


def _head(tree: Tree, name: str) -> _Found:
    if found := _definition(tree, name, "ROUTINE") or _definition(tree, name, "PROGRAM"):
        return found
    for _, module in tree.definitions(name):
        if module.kind == "MODULE":
            message = f"{name} is in this module, and modules are not read"
            raise SourceError("unsupported", message, module.lines[0].position)
    header = re.compile(rf"(?i)(subroutine|function) +{re.escape(name)} *[(\n]")
    _raise_text_error(tree, [path for path in tree.files if header.search(load(path))])
    unreadable = "".join(f" {error.position}: {error.message}." for error in tree.unreadable[:3])
    others = tree.index.keys() - {name, BLOCK_DATA}
    raise UsageError(f"No routine is named {name}.{nearest(name, others)}{unreadable}")


def _definition(tree: Tree, name: str, kind: str, use: Position | None = None) -> _Found | None:
    found = [(path, unit) for path, unit in tree.definitions(name) if unit.kind == kind]
    if not found:
        _raise_text_error(tree, tree.index.get(name, ()))
        return None
    path, unit = found[0]
    for _, other in found[1:]:
        if other.code != unit.code:
            raise _duplicate(name, unit, other)
    if is_free_form(path):
        position = unit.lines[0].position
        message = f"{name} is defined in free form, at {position}; only fixed form is read"
        advice = "If no derivative passes through it, leave its file out with --exclude."
        raise SourceError("unsupported", message, use or position, advice)
    return path, unit


def _raise_text_error(tree: Tree, paths: Sequence[Path]) -> None:
    """These files seem to define a routine that was not found: an error may be hiding it."""
    for path in paths:
        for unit in [] if is_free_form(path) else tree.units(path):
            if unit.error:
                raise _exception(unit.error)


def _exception(error: Diagnostic) -> SourceError:
    return SourceError(error.code, error.message, error.position, error.advice)


def _duplicate(name: str, first: Unit, second: Unit) -> SourceError:
    here, there = second.lines[0].position, first.lines[0].position
    message = f"{name} has two different definitions, at {there} and at {here}"
    advice = "Leave one of their files out with --exclude."
    return SourceError("duplicate-routine", message, here, advice)


def _block_data(tree: Tree, blocks: set[GlobalName]) -> list[_Found]:
    """The BLOCK DATA units that declare any of these COMMON blocks, without copies."""
    found: list[_Found] = []
    for path in tree.index.get(BLOCK_DATA, ()):
        for unit in [] if is_free_form(path) else tree.units(path):
            if (
                unit.kind == "BLOCKDATA"
                and blocks & _blocks_in(unit)
                and all(unit.code != other.code for _, other in found)
            ):
                found.append((path, unit))
    return found
