"""The modules, derived types and interfaces of a source tree, each read when it is first needed."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from odyssey.diagnostics import Diagnostic, Position, SourceError, raise_errors
from odyssey.frontend.modern import built_in
from odyssey.frontend.modern.names import Names
from odyssey.frontend.modern.records import Field, Record, descriptor_slots
from odyssey.frontend.modern.values import Procedure
from odyssey.frontend.modern.variables import declared_bounds
from odyssey.frontend.resolve.scope import Declaration
from odyssey.frontend.source.program_units import ProgramUnit, UnitKind
from odyssey.frontend.source.tree import SourceTree
from odyssey.frontend.syntax.modern import parse
from odyssey.frontend.syntax.nodes import Entity, invalid, located, unsupported
from odyssey.frontend.syntax.scoping_units import ScopingUnit, TypeDefinition, scoping_unit
from odyssey.ir import Type

if TYPE_CHECKING:
    from odyssey.frontend.modern.world import World


class Library:
    def __init__(self, tree: SourceTree) -> None:
        self.tree, self.dialect = tree, tree.options.dialect
        self.modules: dict[str, Names | None] = {}
        self.paths: dict[str, Path] = {}  # of each module
        self.files: set[Path] = set()
        self.diagnostics: list[Diagnostic] = []
        self.has_operators = False  # whether any is defined, other than by a binding
        self.has_learnt = False
        self._units: dict[ProgramUnit, ScopingUnit] = {}
        self._records: dict[TypeDefinition, Record] = {}
        self._interfaces: dict[tuple[ScopingUnit, Names | None], Names] = {}
        self._loading: set[str] = set()

    @property
    def _world(self) -> World:
        return cast("World", self)

    def parsed(self, path: Path, unit: ProgramUnit) -> ScopingUnit:
        if unit not in self._units:
            raise_errors(unit.diagnostics)
            self.diagnostics += unit.diagnostics
            self._units[unit] = found = scoping_unit(unit.lines)
            self.files.add(path)
            self.paths[found.header.name] = path
            units = [found, *found.contained.values()]
            self.has_operators |= any("(" in name for each in units for name in each.generics)
        return self._units[unit]

    def _definitions(self, name: str, kind: UnitKind) -> list[tuple[Path, ProgramUnit]]:
        found = [(p, u) for p, u in self.tree.definitions(name) if u.kind is kind]
        return [(path, unit) for path, unit in found if unit.names[0] == name]

    def _only(self, name: str, kind: UnitKind) -> ScopingUnit | None:
        found = self._definitions(name, kind)
        for _, other in found[1:]:
            if other.code != found[0][1].code:
                there = found[0][1].position
                message = (
                    f"{name} has two different definitions, at {there} and at {other.position}"
                )
                advice = "Leave one of their files out with --exclude."
                raise SourceError("duplicate-routine", message, other.position, advice)
        return self.parsed(*found[0]) if found else None

    def module(self, name: str, at: Position | None = None) -> Names | None:
        """None if it has no source."""
        if name in self._loading:
            raise SourceError("syntax", f"the module {name} uses itself", at)
        if name not in self.modules:
            unit = self._only(name, UnitKind.MODULE)
            if unit is None and (own := built_in.module(name)):
                unit = scoping_unit(own.lines)
            self._loading.add(name)
            try:
                for use in unit.uses if unit else ():
                    self.module(use.module, use.position)
                scope = Names(self._world, unit, None).read_specifications() if unit else None
            finally:
                self._loading.remove(name)
            self.modules[name] = scope
            self._read_extensions(scope) if scope else None
        return self.modules[name]

    def _read_extensions(self, scope: Names) -> None:
        """A polymorphic object may have any of them as its type."""
        for definition in scope.unit.types.values():
            if "EXTENDS" in definition.attributes:
                try:
                    self.record(definition, scope)
                except SourceError:  # which comes up again if the type is used
                    continue

    def read_modules(self, is_wanted: Callable[[ScopingUnit], bool]) -> None:
        """Those that the head does not use, but whose types or procedures its caller may pass."""
        count = -1
        while count != len(self.modules):
            count = len(self.modules)
            for unit in self._all_modules:
                if unit.header.name not in self.modules and is_wanted(unit):
                    with suppress(SourceError):
                        self.module(unit.header.name)

    @cached_property
    def _all_modules(self) -> list[ScopingUnit]:
        found = []
        self.tree.prefetch(self.tree.files)
        for path in self.tree.files:
            with suppress(SourceError):
                units = (unit for unit in self.tree.units(path) if unit.kind is UnitKind.MODULE)
                found += [scoping_unit(unit.lines) for unit in units if not unit.errors]
        return found

    def is_defined(self, name: str) -> bool:
        """Whether an external procedure of this name has source."""
        return any(unit.kind is UnitKind.ROUTINE for _, unit in self.tree.definitions(name))

    def defined(self, external: Procedure) -> Procedure:
        """With its definition, which is needed where Fortran 77 could not call it."""
        is_dummy = external.symbol in self._world.dummy_procedures
        if is_dummy or not (unit := self._only(external.name, UnitKind.ROUTINE)):
            is_separate = bool(external.unit and "MODULE" in external.unit.header.prefixes)
            what = "a procedure of a submodule" if is_separate else "which has no source here"
            raise unsupported(f"this call of {external.name}, {what},")
        return Procedure(external.name, unit)

    def interface_of(self, callee: Procedure) -> Names | None:
        if callee.interface or not callee.unit:
            return callee.interface
        return self.interface(callee.unit, callee.host)

    def interface(self, unit: ScopingUnit, host: Names | None) -> Names:
        if (unit, host) not in self._interfaces:
            scope = Names(self._world, unit, host)
            if host and unit in host.unit.interfaces.values():
                scope.implicit = Names(self._world, unit, None).implicit
            self._interfaces[unit, host] = scope.read_specifications()
        return self._interfaces[unit, host]

    def forget_interfaces(self) -> None:
        self._interfaces.clear()

    def record(self, definition: TypeDefinition, scope: Names) -> Record:
        if definition not in self._records:
            made = self._records[definition] = Record(definition, scope, len(self._records) + 1)
            try:
                self._lay_out(made, scope)
            except SourceError as error:
                del self._records[definition]
                raise located(error, definition.position) from None
            self._records[definition] = next(r for r in self._records.values() if r.is_same(made))
            if made.parent:
                made.parent.extensions.append(made)
                self.has_learnt = True
        return self._records[definition]

    def _lay_out(self, record: Record, scope: Names) -> None:
        attributes = record.definition.attributes
        if "PARAMETERS" in attributes:
            raise unsupported("a parameterised type")
        if "EXTENDS" in attributes:
            if not (parent := scope.record(attributes["EXTENDS"])):
                raise invalid(f"{attributes['EXTENDS']} is not a derived type")
            record.parent, record.fields = parent, dict(parent.fields)
        for line in record.definition.lines:
            try:
                for entity in parse(line.text).entities:
                    self._add_field(record, entity, line.position)
            except SourceError as error:
                if error.diagnostic.code != "unsupported":
                    raise located(error, line.position) from None
                record.refusals.append(located(error, line.position))

    def _add_field(self, record: Record, entity: Entity, position: Position) -> None:
        scope, offset = record.scope, record.slots if record.fields else 0
        found = Declaration(position, entity.type, entity.bounds, entity.attributes)
        declared = scope.resolve(entity.name, found, next(iter(entity.values), None))
        declared.passed = None if "NOPASS" in entity.attributes else entity.group or ""
        if declared.is_text and (declared.rank or declared.is_pointer):
            raise unsupported(
                f"strings of deferred length in an array or a pointer, as {entity.name},"
            )
        made = Field(entity.name, offset, descriptor_slots(declared.rank), (), declared)
        if not declared.is_dynamic:
            made.slots = 1 if isinstance(declared.type, Type) else declared.type.slots
            made.bounds = declared_bounds(self._world.code_in(scope, is_constant=True), declared)
        record.fields[entity.name] = made
