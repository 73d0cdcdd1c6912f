"""From a tree to a program: what the heads reach, or everything."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from odyssey import progress
from odyssey.diagnostics import Diagnostic, Position, SourceError, UsageError, nearest, raise_errors
from odyssey.frontend.compile_order import defines_module, in_compile_order
from odyssey.frontend.descriptions import described_in
from odyssey.frontend.failure import UnitFailure, source_error
from odyssey.frontend.library import has_rule, unused_rules, with_rules
from odyssey.frontend.solvers import solvers_in, with_companions
from odyssey.frontend.source.files import is_free_form, load
from odyssey.frontend.source.program_units import ProgramUnit, UnitKind
from odyssey.frontend.source.survey import BLOCK_DATA
from odyssey.frontend.source.tree import SourceTree
from odyssey.frontend.unit_cache import lower
from odyssey.immutable import immutable
from odyssey.ir import (
    Apply,
    BlockData,
    Call,
    GlobalName,
    Io,
    Maker,
    Program,
    Ref,
    Role,
    Routine,
    Symbol,
)
from odyssey.ir.arrays import has_assumed_size
from odyssey.ir.expressions import Used
from odyssey.ir.names import root_of, stub_of
from odyssey.ir.storage_layout import Place, layout, overlaid
from odyssey.ir.threads import is_openmp
from odyssey.ir.traverse import subexpressions, walk
from odyssey.rules.mpi.signatures import ROUTINES

if TYPE_CHECKING:
    from odyssey.frontend.modern.program import ModernProgram

_Definition = tuple[Path, ProgramUnit]


@immutable()
class Sources:
    """`files` define the routines and the BLOCK DATA: they are what to compile."""

    program: Program
    diagnostics: tuple[Diagnostic, ...]
    files: tuple[Path, ...]
    block_data: tuple[BlockData, ...] = ()
    included: tuple[Path, ...] = ()  # by any file of the tree
    with_modules: frozenset[Path] = frozenset()  # those of `files` that others may need first
    unset: frozenset[Symbol] = frozenset()  # module variables whose first values are not known


class _Collector:
    def __init__(self, tree: SourceTree, tolerant: bool) -> None:
        self.tree, self.tolerant = tree, tolerant
        self.program: Program = {}
        self.mains: list[Routine] = []
        self.block_data: list[BlockData] = []
        self.diagnostics: list[Diagnostic] = []
        self.files: set[Path] = set()
        self.parsed = 0
        self.modern: ModernProgram | None = None

    def add(self, found: Sequence[_Definition]) -> dict[str, Position]:
        """Parse these units. Returns the routines that they use, each with its first use."""
        total, routines = self.parsed + len(found), list[Routine]()
        externals: list[tuple[str, Position]] = []
        results = lower([unit for _, unit in found], self.tree)
        for (path, unit), result in zip(found, results, strict=True):
            self.parsed += 1
            progress.report("Reading", self.parsed, total)
            self.diagnostics += [d for d in unit.diagnostics if d.severity != "error"]
            if isinstance(result, UnitFailure) and _may_be_modern(path, unit, result):
                for name in unit.names:
                    self.add_modern(path, unit, name, name)
                continue
            if isinstance(result, UnitFailure):
                self.fail(result.errors)
                externals += result.externals
                continue
            self.files.add(path)
            if isinstance(result, BlockData):
                self.block_data.append(result)
            else:
                routines += result
                externals += (use for routine in result for use in _externals(routine))
        if modern := self.modern:
            called = (use for routine in modern.routines().values() for use in _externals(routine))
            externals += (use for use in called if not modern.defines(use[0]))
        self.mains += [routine for routine in routines if routine.is_main]
        for routine in routines:
            if not routine.is_main:
                self.program.setdefault(routine.name, routine)
        uses: dict[str, Position] = {}
        for name, position in externals:
            uses.setdefault(name, position)
        return uses

    def add_modern(self, path: Path, unit: ProgramUnit, name: str, spelling: str) -> None:
        from odyssey.frontend.modern.program import ModernProgram  # slow to import

        self.modern = self.modern or ModernProgram(self.tree)
        self.modern.add(path, unit, name, spelling)

    def finish_modern(self, heads: Sequence[str]) -> None:
        if self.modern:
            self.program |= self.modern.finished(self.program, heads)
            self.files |= self.modern.world.files
            self.diagnostics += self.modern.world.diagnostics
            for error in self.modern.errors:
                self.fail([error])

    def fail(self, errors: Sequence[Diagnostic]) -> None:
        """With no head, nothing needs the unit, so unsupported Fortran is only a warning."""
        if self.tolerant and errors[0].code == "unsupported":
            errors = [replace(error, severity="warning") for error in errors]
        self.diagnostics += errors

    def sources(self) -> Sources:
        program = dict(self.program)
        numbers = count(2)
        for main in self.mains:
            name = main.name
            while name in program:
                name = f"{main.name}_{next(numbers)}"
            program[name] = replace(main, name=name)
        files = in_compile_order(self.tree, self.files)
        diagnostics = tuple(dict.fromkeys(self.diagnostics))  # an included line is met many times
        first = frozenset(path for path in files if defines_module(self.tree, path))
        data, unset = tuple(self.block_data), frozenset[Symbol]()
        if self.modern:
            of_modules, unset = self.modern.first_values()
            data += (of_modules,)
        return Sources(program, diagnostics, files, data, self.tree.included, first, unset)


def _may_be_modern(path: Path, unit: ProgramUnit, failure: UnitFailure) -> bool:
    """Of a unit that is not Fortran 77."""
    from odyssey.frontend.syntax.modern import is_modern  # slow to import

    if unit.kind is not UnitKind.ROUTINE or unit.errors:
        return False
    is_refused = any(error.code == "unsupported" for error in failure.errors)
    return is_refused or is_free_form(path) or any(is_modern(line.text) for line in unit.lines)


def reached(tree: SourceTree, heads: Sequence[str]) -> Sources:
    collector = _Collector(tree, tolerant=False)
    seen = {head.upper() for head in heads}
    described, solvers = described_in(tree), solvers_in(tree)
    found_heads = {h.upper(): _head(tree, h.upper()) for h in heads if h.upper() not in described}
    wave = [found for found in found_heads.values() if found[1].kind is not UnitKind.MODULE]
    in_modules = {head: found for head, found in found_heads.items() if found not in wave}
    for head, host in in_modules.items():
        collector.add_modern(*host, head.rpartition("::")[2], head)
    seen -= in_modules.keys()
    taken: set[ProgramUnit] = set()
    missing: dict[str, Position] = {}
    first_uses: dict[str, Position] = {}
    while (wave := [found for found in dict.fromkeys(wave) if found[1] not in taken]) or in_modules:
        in_modules = {}
        taken.update(unit for _, unit in wave)
        uses = {name: at for name, at in collector.add(wave).items() if name not in seen}
        for solver in [solvers[name] for name in uses if name in solvers]:
            uses |= {name: at for name, at in solver.callees.items() if name not in seen}
        seen.update(uses)
        first_uses |= uses
        names, wave = [name for name in uses if _is_read(name, tree, described)], []
        tree.prefetch(path for name in names for path in tree.index.get(name, ()))
        for name in names:
            try:
                if found := _definition(tree, name, UnitKind.ROUTINE):
                    wave.append(found)
                else:
                    missing[name] = uses[name]
            except SourceError as error:
                collector.fail(error.diagnostics)
    of_rules = _tangent_routines(tree, described, seen)
    seen.update(name for routine in of_rules.values() for name, _ in _externals(routine))
    library = _of_library(seen - collector.program.keys(), tree, described)
    missing = {name: at for name, at in missing.items() if name not in library}
    collector.diagnostics += unused_rules(first_uses, collector.program)
    if missing:  # one of these files may define it
        collector.diagnostics += [replace(error, severity="warning") for error in tree.unreadable]
    derived = [head for head, (_, unit) in found_heads.items() if unit.kind is not UnitKind.PROGRAM]
    has_failed = any(found.severity == "error" for found in collector.diagnostics)
    collector.finish_modern([] if has_failed else derived)
    used = {name: r for name, r in described.items() if root_of(name) in seen}
    collector.program |= used
    for name in filter(collector.program.__contains__, solvers):
        collector.program[name] = with_companions(collector.program[name], solvers[name])
    collector.files |= _files_of_described(tree, used, library)
    routines = [*collector.program.values(), *collector.mains]
    blocks = {common.name for routine in routines for common in routine.commons}
    try:
        collector.add(_block_data(tree, blocks) if blocks else [])
    except SourceError as error:
        collector.fail(error.diagnostics)
    if errors := [found for found in collector.diagnostics if found.severity == "error"]:
        raise source_error([*errors, *_missing_sources(missing)])
    _lengthen_blocks(collector.program, tree)
    collector.program |= {name: r for name, r in of_rules.items() if name not in collector.program}
    sources = collector.sources()
    return replace(sources, program=with_rules(sources.program, library, tree.options.dialect))


def _is_read(name: str, tree: SourceTree, described: Program) -> bool:
    """Whether its source counts, if it has one."""
    return name not in described and not (tree.options.rules and has_rule(name))


def _of_library(names: set[str], tree: SourceTree, described: Program) -> set[str]:
    """Those for which a built-in rule stands."""
    free = (name for name in names if has_rule(name) and name not in described)
    return {name for name in free if tree.options.rules or not _has_source(name, tree)}


def _has_source(name: str, tree: SourceTree) -> bool:
    """A module that holds its interface is no source."""
    return any(unit.kind is UnitKind.ROUTINE for _, unit in tree.definitions(name))


def _tangent_routines(tree: SourceTree, described: Program, used: set[str]) -> Program:
    """Those of the rules, and all that they call. Higher derivatives differentiate them."""

    def of_rule(name: str) -> list[str]:
        stub = described.get(stub_of(name))
        return [root_of(stub.rule.tangent)] if stub and stub.rule and stub.rule.tangent else []

    collector = _Collector(tree, tolerant=True)
    names = [tangent for name in sorted(used) for tangent in of_rule(name)]
    for name in names:  # which grows
        more = of_rule(name)
        with suppress(SourceError):
            found = _is_read(name, tree, described) and _definition(tree, name, UnitKind.ROUTINE)
            more += collector.add([found]) if found else ()
        names += [new for new in more if new not in names]
    # A rule may use results, such as factors, of which its description gives no derivative.
    rules = ((root_of(name), r.rule) for name, r in described.items() if r.rule)
    partial = (name for name, rule in rules if rule.depends.keys() - set(rule.of))
    return with_rules(collector.program, [*filter(has_rule, partial)], tree.options.dialect)


def _missing_sources(first_uses: dict[str, Position]) -> Iterator[Diagnostic]:
    """Only notes: whether a derivative passes through these routines is not yet known."""
    from odyssey.frontend.resolve import intrinsics  # slow to import

    advice = "If a derivative passes through it, add its file to the sources."
    for name, position in first_uses.items():
        if name not in intrinsics.SUBROUTINES | intrinsics.FUNCTIONS and name not in ROUTINES:
            yield Diagnostic("note", "missing-source", f"{name} has no source", position, advice)


def _lengthen_blocks(program: Program, tree: SourceTree) -> None:
    """Give a COMMON block the greatest length that any unit, reached or not, declares.

    One that ends in `W(1)`, or a blank one, is often longer in the main program.
    """
    ends = {
        common.name: (name, common.members[-1])
        for name, routine in program.items()
        for common in routine.commons
        if has_assumed_size(common.members[-1]) or (not common.name and common.members[-1].shape)
        if isinstance(common.name, str)
    }
    if not ends:
        return
    tree.prefetch(tree.files)
    units: list[ProgramUnit] = []
    for path in tree.files:
        with suppress(SourceError):  # the head does not reach it
            units += (u for u in tree.units(path) if not u.commons.isdisjoint(ends))
    places: list[Place] = []
    for result in lower([unit for unit in units if unit.kind is not UnitKind.MODULE], tree):
        if not isinstance(result, UnitFailure):
            places += layout(result if isinstance(result, BlockData) else result[0]).values()
    seen = [place for routine in program.values() for place in layout(routine).values()]
    for block, (name, last) in ends.items():
        end = max((place.end for place in places if place.area == block), default=0)
        if end > max(place.end for place in seen if place.area == block):
            program[name] = overlaid(program[name], last, last.type, end)[0]


def everything(tree: SourceTree) -> Sources:
    collector = _Collector(tree, tolerant=True)
    collector.diagnostics += [replace(error, severity="warning") for error in tree.unreadable]
    wanted: list[_Definition] = []
    first: dict[str, ProgramUnit] = {}
    tree.prefetch(tree.files)
    for path in tree.files:
        try:
            units = tree.units(path)
        except SourceError as error:
            collector.fail(error.diagnostics)
            continue
        for unit in units:
            name = unit.names[0] if unit.kind is UnitKind.ROUTINE else ""
            if unit.kind is UnitKind.MODULE:
                collector.add_modern(path, unit, "", "")
            elif unit.kind is UnitKind.SUBMODULE:
                message = "a submodule is not supported"
                collector.fail([Diagnostic("error", "unsupported", message, unit.position)])
            elif not unit.code and not unit.errors:
                collector.diagnostics += unit.diagnostics
            elif not name or first.setdefault(name, unit) is unit:
                wanted.append((path, unit))
            elif unit.code != first[name].code:
                clash = _duplicate(name, first[name], unit).diagnostic
                advice = f"Only the first is read. {clash.advice}"
                collector.diagnostics.append(replace(clash, severity="warning", advice=advice))
    collector.add(wanted)
    collector.finish_modern([])
    collector.program |= (described := described_in(tree))
    sources = collector.sources()
    called = {name for routine in sources.program.values() for name, _ in _externals(routine)}
    library = _of_library(called - sources.program.keys(), tree, described)
    return replace(sources, program=with_rules(sources.program, library, tree.options.dialect))


def _files_of_described(tree: SourceTree, described: Program, library: set[str]) -> set[Path]:
    """The files that described routines and their rules need. They are compiled, not understood."""
    rules = (routine.rule for routine in described.values() if routine.rule)
    names = [
        *map(root_of, described),
        *sorted(library),
        *(n for r in rules for n in (r.tangent, r.cotangent, r.backward)),
    ]
    collector, seen = _Collector(tree, tolerant=True), set(names)
    for name in names:  # which grows
        with suppress(SourceError):
            if found := _definition(tree, root_of(name), UnitKind.ROUTINE):
                collector.files.add(found[0])
                called = collector.add([found]).keys()
                names += called - seen
                seen |= called
    return collector.files


def _externals(routine: Routine) -> Iterator[tuple[str, Position]]:
    """The routines that it calls or passes as arguments."""
    for statement in walk(routine.body):
        if type(statement) is not Call and type(statement) is not Io:
            continue
        if type(statement) is Call and (
            is_openmp(statement.callee) or statement.callee.origin is Maker.RUNTIME
        ):
            continue
        procedures = [statement.callee] if type(statement) is Call else []
        for expr in subexpressions(statement):
            if type(expr) is Apply:
                procedures.append(expr.function)
            elif type(expr) is Ref and expr.symbol.role is Role.PROCEDURE:
                procedures.append(expr.symbol)
        for procedure in procedures:
            if procedure not in routine.dummies and type(procedure.origin) is not Used:
                yield procedure.name, statement.position


def _head(tree: SourceTree, name: str) -> _Definition:
    for kind in (UnitKind.ROUTINE, UnitKind.PROGRAM):
        if found := _definition(tree, name, kind):
            return found
    module, _, name = name.rpartition("::")
    hosts = {
        unit.names[0]: (path, unit)
        for path, unit in tree.definitions(name)
        if unit.kind is UnitKind.MODULE and name in unit.names[1:] and module in ("", unit.names[0])
    }
    if len(hosts) > 1:
        choices = " or ".join(f"{host}::{name}" for host in hosts)
        raise UsageError(f"Several modules have a {name}; say --head {choices}.")
    for found in hosts.values():
        return found
    if module:
        raise UsageError(f"No module {module} has a procedure {name}.")
    header = re.compile(rf"(?i)(subroutine|function) +{re.escape(name)} *[(\n]")
    _raise_text_error(tree, [path for path in tree.files if header.search(load(path))])
    unreadable = "".join(f" {error.position}: {error.message}." for error in tree.unreadable[:3])
    others = tree.index.keys() - {name, BLOCK_DATA}
    raise UsageError(f"No routine is named {name}.{nearest(name, others)}{unreadable}")


def _definition(tree: SourceTree, name: str, kind: UnitKind) -> _Definition | None:
    found = [(path, unit) for path, unit in tree.definitions(name) if unit.kind is kind]
    if not found:
        _raise_text_error(tree, tree.index.get(name, ()))
        return None
    path, unit = found[0]
    for _, other in found[1:]:
        if other.code != unit.code:
            raise _duplicate(name, unit, other)
    return path, unit


def _raise_text_error(tree: SourceTree, paths: Sequence[Path]) -> None:
    """These files seem to define a routine that was not found: an error may be hiding it."""
    for path in paths:
        for unit in tree.units(path):
            raise_errors(unit.diagnostics)


def _duplicate(name: str, first: ProgramUnit, second: ProgramUnit) -> SourceError:
    here, there = second.position, first.position
    message = f"{name} has two different definitions, at {there} and at {here}"
    advice = "Leave one of their files out with --exclude."
    return SourceError("duplicate-routine", message, here, advice)


def _block_data(tree: SourceTree, blocks: set[GlobalName]) -> list[_Definition]:
    """The BLOCK DATA units that declare any of these COMMON blocks, without copies."""
    found: list[_Definition] = []
    for path in tree.index.get(BLOCK_DATA, ()):
        for unit in tree.units(path):
            if (
                unit.kind is UnitKind.BLOCKDATA
                and blocks & unit.commons
                and all(unit.code != other.code for _, other in found)
            ):
                found.append((path, unit))
    return found
