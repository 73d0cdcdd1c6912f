"""What all of a program's modern Fortran shares: modules, types, regions and routines.

Some facts, such as which variables are pointed at, are learnt only after code that depends on them
has been written. All code is then written again, in another *round*.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count, groupby
from typing import NamedTuple

from odyssey.diagnostics import Position, SourceError
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.evaluator import Evaluator
from odyssey.frontend.modern.frames import Actual, Frame, Passing
from odyssey.frontend.modern.library import Library
from odyssey.frontend.modern.names import Meaning, Names
from odyssey.frontend.modern.overlays import view
from odyssey.frontend.modern.procedures import Lines, open_frame
from odyssey.frontend.modern.records import ADDRESS, Declared
from odyssey.frontend.modern.storage import Cell, InPlane, Named, Path, Region, Root
from odyssey.frontend.modern.values import Descriptor, Procedure, Table
from odyssey.frontend.modern.variables import create
from odyssey.frontend.resolve.kinds import default_type
from odyssey.frontend.resolve.scope import Scope
from odyssey.frontend.source.tree import SourceTree
from odyssey.frontend.syntax.nodes import Node, unsupported
from odyssey.frontend.syntax.scoping_units import ScopingUnit
from odyssey.ir import (
    INTEGER,
    TYPELESS,
    Call,
    Common,
    Const,
    Data,
    Expr,
    Maker,
    Op,
    OwnName,
    Purpose,
    Ref,
    Role,
    Symbol,
    Type,
)
from odyssey.ir.build import procedure, temporary
from odyssey.ir.edit import by_value
from odyssey.ir.expressions import Used
from odyssey.ir.names import as_identifier


class Site(NamedTuple):
    """A call whose arguments wait until it is known which components the callee uses."""

    callee: Frame
    actuals: dict[str, Actual]
    privates: tuple[Mapping[Symbol, Symbol], ...] = ()  # of the OpenMP constructs around it


class World(Library):
    def __init__(self, tree: SourceTree) -> None:
        super().__init__(tree)
        self.default_integer = default_type("INTEGER", self.dialect)
        self.descriptor_parts: set[Symbol] = set()
        self.commons: dict[Symbol, Common] = {}  # a block for each symbol of a module variable
        self.threadprivate: set[Symbol] = set()
        self.module_roots: dict[Declared, Root] = {}
        self._regions: dict[Hashable, Region] = {}
        self._in_planes: set[Hashable] = set()
        self._on_cycles: set[ScopingUnit] = set()
        self._targets: list[Procedure] = []  # of procedure pointers
        self._foreign: dict[tuple[str, str], Symbol] = {}
        self._externals: set[str] = set()
        self.start_round()

    def start_round(self) -> None:
        self.has_learnt = False
        self.moves_allocations = False
        self.frames: dict[Hashable, Frame] = {}
        self.named_frames: dict[str, Frame] = {}
        self.unlowered: dict[Frame, Lines] = {}
        self.sites: dict[Symbol, Site] = {}
        self.saved_variables: dict[Hashable, tuple[Meaning, Ref]] = {}
        self.saved: set[Symbol] = set()
        self.data: dict[Hashable, Data] = {}
        self.dummy_procedures: set[Symbol] = set()
        self._tables: dict[Table, Symbol] = {}
        self.forget_interfaces()

    def specification(self, scope: Scope, node: Node) -> Expr:
        assert isinstance(scope, Names)
        return Evaluator(scope, None, None).value(node)

    def code_in(
        self, scope: Names, position: Position | None = None, is_constant: bool = False
    ) -> Evaluator:
        at = (position or scope.unit.position).uncommented
        return Evaluator(scope, at if scope.frame and not is_constant else None, scope.frame)

    def create(self, declared: Declared) -> Meaning:
        code = self.code_in(declared.scope, declared.position)
        is_overlaid = declared.scope.is_module and declared.name in declared.scope.equivalenced
        made = (is_overlaid and view(code, declared)) or create(code, declared)
        code.clean_up()
        declared.scope.lifetime.prologue += code.hoisted
        return made

    # Storage

    def key(self, declared: Declared) -> Hashable:
        """The same in every round, and in every routine that is made from one procedure."""
        unit = declared.scope.unit
        return (*unit.entries, unit)[0], declared.name, declared.position

    def region(self, key: Hashable, name: str) -> Region:
        if key not in self._regions:
            block = OwnName(name, Purpose.TOP, len(self._regions) + 1)
            top = temporary(f"{name}_TOP", INTEGER).symbol
            self._regions[key], self.commons[top] = Region(name, block, top), Common(block, (top,))
        return self._regions[key].whole

    def region_of(self, declared: Declared) -> Region:
        region = self.region(self.key(declared), declared.name)
        region.has_pointers |= declared.is_pointer
        return region

    def merge(self, one: Region, other: Region) -> None:
        one, other = one.whole, other.whole
        if one is not other:
            self.mark(other, one.is_strided, one.is_kept)
            one.merged, self.has_learnt = other, True
            other.has_pointers = True

    def mark(self, region: Region, is_strided: bool = False, is_kept: bool = False) -> None:
        whole = region.whole
        self.has_learnt |= is_strided > whole.is_strided or is_kept > whole.is_kept
        whole.is_strided |= is_strided
        whole.is_kept |= is_kept

    def is_reentered(self, frame: Frame) -> bool:
        """Whether two calls of it may be under way at once."""
        unit = frame.scope.unit if frame.scope else None
        return bool(frame.is_recursive or self.dialect.threads) or unit in self._on_cycles

    def note_cycles(self, frames: Iterable[Frame]) -> None:
        """Compilers let procedures call one another in a circle without RECURSIVE."""
        units = {frame.scope.unit for frame in frames if frame.scope and not frame.is_recursive}
        self.has_learnt |= not units <= self._on_cycles
        self._on_cycles |= units

    def is_in_plane(self, declared: Declared) -> bool:
        return self.key(declared) in self._in_planes

    def move_to_plane(self, cell: Cell) -> None:
        """From the next round on, since something points at it."""
        if not isinstance(cell, Named) or not (declared := cell.root.declared) or not cell.root.key:
            raise unsupported("a pointer to this, which is in COMMON or is no variable,")
        self.has_learnt |= cell.root.key not in self._in_planes
        self._in_planes.add(cell.root.key)
        if declared.scope.is_module:
            declared.scope.meanings.pop(declared.name, None)

    def note(self, symbol: Symbol, path: Path) -> None:
        if path and not path[-1].declared:
            self.descriptor_parts.add(symbol)

    def module_root(self, declared: Declared) -> Root:
        module = declared.scope.unit.header.name

        def note(symbol: Symbol, path: Path) -> None:
            self.note(symbol, path)
            names = (
                OwnName(module, Purpose.MODULE, f"{as_identifier(symbol.name)}{n or ''}")
                for n in count()
            )
            taken = {common.name for common in self.commons.values() if common.name[0] == module}
            if "COMMON" not in declared.attributes:
                self.commons[symbol] = Common(next(n for n in names if n not in taken), (symbol,))

        self.module_roots[declared] = made = Root(declared.name, (), note, is_global=True)
        return made

    def saved_root(self, name: str) -> Root:
        def note(symbol: Symbol, path: Path) -> None:
            self.note(symbol, path)
            self.saved.add(symbol)

        return Root(name, (), note, is_global=True)

    def give_data(self, symbol: Symbol, items: Sequence[Expr]) -> None:
        if items:
            self.data.setdefault(symbol, self.as_data(symbol, items))

    def as_data(self, symbol: Symbol, items: Sequence[Expr]) -> Data:
        runs = ((len([*run]), self._datum(item)) for item, run in groupby(items))
        return Data((Ref(symbol),), tuple(runs))

    def _datum(self, item: Expr) -> Expr:
        """DATA takes only literals and names."""
        signless = item.args[0] if isinstance(item, Op) and item.name == "neg" else item
        is_name = isinstance(item, Ref) and not item.path
        return item if is_name or isinstance(signless, Const) else self.named("VALUE", item)

    def named(self, name: str, value: Expr) -> Ref:
        return Ref(Symbol(name, value.type, (), Role.CONSTANT, value, origin=Maker.ODYSSEY))

    def table(self, table: Table) -> Symbol:
        if table not in self._tables:
            assert isinstance(table.type, Type)
            self._tables[table] = made = Symbol(table.name, table.type, table.bounds)
            self.saved.add(made)
            self.give_data(made, table.items)
        return self._tables[table]

    def foreign(self, module: str, name: str, role: Role) -> Symbol:
        made = Symbol(name, self.default_integer, role=role, origin=Used(module, name))
        return self._foreign.setdefault((module, name), made)

    # Procedures

    def typed(self, function: Symbol, type: Type) -> Symbol:
        return replace(function, type=type)

    def note_external(self, callee: Symbol) -> None:
        """No routine of ours may have its name."""
        frame = self.named_frames.get(callee.name)
        self.has_learnt |= bool(
            frame and not frame.is_external and callee.name not in self._externals
        )
        self._externals.add(callee.name)

    def frame_for(
        self, callee: Procedure, passings: dict[str, Passing], role: str = "", name: str = ""
    ) -> Frame:
        """With a `role`, it is called from outside, and has a routine to itself."""
        assert callee.unit
        key = callee.unit, callee.host, role, *passings.items()
        if key not in self.frames:
            header, host = callee.unit.header, callee.host.frame if callee.host else None
            made = Frame(self, name or self._fresh(header.name), header.name, callee.unit.position)
            made.is_recursive, made.is_plain, made.host = header.recursive, role == "plain", host
            made.is_external = bool(name)
            scope = Names(self, callee.unit, callee.host, made)
            self.frames[key] = self.named_frames[made.name] = made
            try:
                self.unlowered[made] = open_frame(made, scope, passings)
            except SourceError:
                del self.frames[key], self.named_frames[made.name]
                raise
        return self.frames[key]

    def _fresh(self, wish: str) -> str:
        names = (f"{wish}_{n}" if n > 1 else wish for n in count(1))
        taken = self.named_frames.keys() | self._externals
        return next(name for name in names if name not in taken and not self.is_defined(name))

    def by_name(self, callee: Procedure) -> Symbol:
        """As Fortran 77 would pass or call it."""
        if callee.symbol or not callee.host:
            self.note_external(found := callee.symbol or procedure(callee.name))
            return found
        frame = self.frame_for(callee, {}, "plain")
        return procedure(frame.name, frame.result.type if frame.result else TYPELESS)

    def site(
        self, callee: Frame, actuals: dict[str, Actual], result: Ref | None, at: Position
    ) -> Call:
        symbol = procedure(callee.name, result.type if result else TYPELESS)
        self.sites[symbol] = Site(callee, actuals)
        return Call(symbol, (), at, result)

    def is_site(self, call: Call) -> bool:
        return call.callee in self.sites

    def procedure_number(self, target: Procedure) -> int:
        if target.symbol in self.dummy_procedures:
            raise unsupported("a pointer to a dummy procedure of an external procedure")
        for number, known in enumerate(self._targets, 1):
            if known.name == target.name and (
                known.unit is target.unit or not (known.host or target.host)
            ):
                return number
        self._targets.append(target)
        self.has_learnt = True
        return len(self._targets)

    def procedure_targets(self) -> list[tuple[int, Procedure]]:
        """An internal procedure belongs to its host's routine of this round."""
        found = []
        for number, target in enumerate(self._targets, 1):
            if not (target.host and target.host.frame):
                found.append((number, target))
                continue
            hosts = [
                f.scope
                for f in self.frames.values()
                if f.scope and f.scope.unit is target.host.unit
            ]
            if len(hosts) > 1:
                raise unsupported(f"a pointer to {target.name}, whose host is called in two ways,")
            found += [(number, replace(target, host=host)) for host in hosts]
        return found

    def outlined(
        self, code: Code, purpose: str, action: Callable[..., object], *descriptors: Descriptor
    ) -> None:
        """Call a routine that does the action, as a type that contains itself needs."""
        cells = [each.cell for each in descriptors if isinstance(each.cell, InPlane)]
        declared = descriptors[0].declared
        key = purpose, declared, *(cell.region.whole for cell in cells)
        if key not in self.frames:
            name = self._fresh(f"{purpose}_{declared.name}")
            made = Frame(self, name, name, declared.position or code.here, is_recursive=True)
            self.frames[key] = self.named_frames[name] = made
            made.addresses = tuple(temporary(ADDRESS.name, INTEGER).symbol for _ in cells)
            inner = Evaluator(declared.scope, made.position.uncommented, made)
            given = zip(descriptors, cells, made.addresses, strict=True)
            own = [replace(d, cell=InPlane(c.region, Ref(address))) for d, c, address in given]
            made.body = inner.captured(lambda: action(inner, *own))
        args = tuple(by_value(cell.address) for cell in cells)
        code.emit(Call(procedure(self.frames[key].name), args, code.here))
