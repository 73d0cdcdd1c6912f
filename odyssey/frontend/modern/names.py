"""What the names of a scoping unit mean: its own, those that it uses, and its host's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from odyssey.diagnostics import SourceError
from odyssey.frontend.modern.frames import BY_NUMBER, Frame, Lifetime
from odyssey.frontend.modern.records import (
    PROCEDURE_NUMBER,
    UNLIMITED,
    DataType,
    Declared,
    Record,
)
from odyssey.frontend.modern.storage import Named
from odyssey.frontend.modern.values import (
    Computed,
    Descriptor,
    Procedure,
    Table,
    Value,
    Variable,
    rank,
)
from odyssey.frontend.resolve import intrinsics
from odyssey.frontend.resolve.scope import Declaration, Scope
from odyssey.frontend.source.lines import SourceLine
from odyssey.frontend.syntax.modern import parse
from odyssey.frontend.syntax.nodes import (
    Entity,
    Node,
    NodeKind,
    Parsed,
    StatementKind,
    TypeSpec,
    invalid,
    located,
    unsupported,
)
from odyssey.frontend.syntax.openmp import directive
from odyssey.frontend.syntax.scoping_units import ScopingUnit
from odyssey.ir import TYPELESS, Base, Ref, Role, Symbol, Type
from odyssey.ir.expressions import Used

if TYPE_CHECKING:
    from odyssey.frontend.modern.world import World

Meaning = Value | Descriptor | Table | Declared  # the last, of a PARAMETER of derived type

SPECIFICATIONS = frozenset(
    {
        StatementKind.DECLARATION,
        StatementKind.IMPLICIT,
        StatementKind.EQUIVALENCE,
        StatementKind.SAVE_ALL,
        StatementKind.DATA,
        StatementKind.FORMAT,
        StatementKind.NAMELIST,
        StatementKind.THREADPRIVATE,
    }
)
_REFUSED = {
    "CODIMENSION": "a coarray",
    "CRAY": "a Cray pointer",
    "ASSUMED RANK": "an array of assumed rank",
}


class Owner(NamedTuple):
    """The scope that defines a name, or a module without source; and the name there."""

    scope: Names | str
    name: str


class Names(Scope):
    """A scope without a `frame` is a module, or stands for a procedure's interface."""

    def __init__(
        self, world: World, unit: ScopingUnit, host: Names | None, frame: Frame | None = None
    ) -> None:
        super().__init__(world.dialect, world.specification)
        self.world, self.unit, self.host, self.frame = world, unit, host, frame
        self.meanings: dict[str, Meaning] = {}
        self.initial: dict[str, Node] = {}
        self.actual_types: dict[str, DataType] = {}  # of its CLASS(*) dummies
        self.statics: list[tuple[SourceLine, Parsed]] = []  # DATA and EQUIVALENCE
        self.saves_all = False
        is_block = unit.header.keyword == "BLOCK"
        self.lifetime = frame.lifetime if frame and not is_block else Lifetime()
        self._resolved: dict[str, Declared] = {}
        self._owners: dict[str, list[Owner]] = {}
        if host:
            self.implicit, self.namelists = dict(host.implicit), dict(host.namelists)
        if host and unit.header.keyword == "BLOCK":
            self.formats, self.assigned, self.blocks = host.formats, host.assigned, host.blocks
            self.statement_functions = host.statement_functions
        self._declare_header()

    @property
    def is_module(self) -> bool:
        return self.unit.header.keyword == "MODULE"

    def _declare_header(self) -> None:
        headers, at = [each.header for each in self.unit.entries], self.unit.position
        for name in (name for header in headers for name in header.dummies if name != "*"):
            self.declare(Entity(name, attributes=frozenset({"DUMMY"})), at)
        for header in headers if self.unit.header.keyword == "FUNCTION" else ():
            type = header.type if header is headers[0] else None
            self.declare(Entity(header.result, type, attributes=frozenset({"RESULT"})), at)

    def read_specifications(self) -> Names:
        """Of a unit whose executable statements do not matter."""
        for line in self.unit.lines:
            try:
                if (parsed := parse(line.text)).kind in SPECIFICATIONS:
                    self.specify(line, parsed)
                elif not parsed.header:
                    break
            except SourceError as error:
                raise located(error, line.position) from None
        return self

    def specify(self, line: SourceLine, parsed: Parsed) -> None:
        entities = parsed.entities
        match parsed.kind:
            case StatementKind.DECLARATION:
                for entity in entities:
                    self._declare_entity(line, entity)
            case StatementKind.IMPLICIT:
                letters = {entity.name: entity.type for entity in entities if entity.type}
                self.implicit = self.implicit | letters if letters else {}
            case StatementKind.NAMELIST:
                for group, name in ((entity.group or "", entity.name) for entity in entities):
                    self.namelists[group] = [*self.namelists.get(group, ()), name]
            case StatementKind.FORMAT:
                self.formats[line.label or 0] = parsed.name
            case StatementKind.SAVE_ALL:
                self.saves_all = True
            case StatementKind.THREADPRIVATE:
                self.threadprivate.update(directive(parsed.name).items(""))
            case _:
                self.statics.append((line, parsed))
                sets = parsed.operands if parsed.kind is StatementKind.EQUIVALENCE else ()
                self.equivalenced.update(node.text for each in sets for node in each.args)

    def _declare_entity(self, line: SourceLine, entity: Entity) -> None:
        self.declare(entity, line.position)
        if entity.values and entity.values[0].kind is NodeKind.LIST:
            self.initial[entity.name] = entity.values[0]
        elif entity.values and "PARAMETER" not in entity.attributes:
            self.statics.append((line, Parsed(StatementKind.DECLARATION, entities=(entity,))))

    def initialised(self) -> set[str]:
        """The names to which DATA gives values."""
        found = {entity.name for _, parsed in self.statics for entity in parsed.entities}
        data = (parsed for _, parsed in self.statics if parsed.kind is StatementKind.DATA)
        targets = [node for parsed in data for each in parsed.operands[::2] for node in each.args]
        for node in targets:  # which grows, by the items of implied DOs
            targets += node.args if node.kind in (NodeKind.LIST, NodeKind.SUBSTRING) else ()
        return found | {n.text for n in targets if n.kind in (NodeKind.NAME, NodeKind.APPLY)}

    def owner(self, name: str) -> Owner | None:
        return next((found for scope in self.lineage() for found in scope.owners(name)), None)

    def lineage(self) -> Iterator[Names]:
        yield self
        yield from self.host.lineage() if self.host else ()

    def owners(self, name: str) -> list[Owner]:
        """Without the host's. Only a generic name can have more than one."""
        unit = self.unit
        tables = self.declared, self.meanings, unit.types, unit.interfaces, unit.generics
        own = [Owner(self, name)] * any(name in table for table in (*tables, unit.contained))
        if unit.uses and name not in self._owners:
            self._owners[name] = list(dict.fromkeys(self._used(name)))
        return own + self._owners.get(name, [])

    def _used(self, name: str) -> Iterator[Owner]:
        for use in self.unit.uses:
            others = (u.names.values() for u in self.unit.uses if u.module == use.module)
            if name not in use.names and (use.is_only or any(name in names for names in others)):
                continue
            remote, module = use.names.get(name, name), self.world.module(use.module, use.position)
            if module and module.exports(remote):
                found = module.owners(remote)
                sourceless = module.sourceless() if name in use.names and not found else None
                yield from [Owner(sourceless, remote)] if sourceless else found
            elif not module and name in use.names:
                yield Owner(use.module, remote)

    def exports(self, name: str) -> bool:
        attributes = {*self.declaration(name).attributes}
        attributes.update(self.unit.types[name].attributes if name in self.unit.types else ())
        default = "PUBLIC" in attributes or self.unit.access.get("", True)
        return self.unit.access.get(name, default and "PRIVATE" not in attributes)

    def sourceless(self) -> str | None:
        """A module without source, any of whose names may be visible here."""
        for use in (use for scope in self.lineage() for use in scope.unit.uses if not use.is_only):
            module = self.world.module(use.module, use.position)
            if found := module.sourceless() if module else use.module:
                return found
        return None

    def meaning(self, name: str) -> Meaning:
        """Where the name is not called."""
        scope, own = self.owner(name) or self._undeclared(name)
        if isinstance(scope, str):
            return Ref(self.world.foreign(scope, own, Role.CONSTANT))
        if own not in scope.meanings:
            if own in scope._pending:
                raise invalid(f"{own} is defined in terms of itself")
            scope._pending.add(own)
            try:
                scope.meanings[own] = scope._procedure(own) or self.world.create(scope.entity(own))
            except SourceError as error:
                at = scope.declaration(own).position
                raise located(error, at) if at else error from None
            finally:
                scope._pending.remove(own)
        return scope.meanings[own]

    def _undeclared(self, name: str) -> Owner:
        scope = next(s for s in self.lineage() if s.unit.header.keyword != "BLOCK")
        if name == scope.unit.header.name:
            return Owner(scope, name)
        assigns = re.compile(rf"(?:^|DO\d*,?|[),]){re.escape(name)}=").search
        is_own = name[0] in scope.implicit and any(assigns(s.text) for s in scope.unit.lines)
        return Owner((not is_own and self.sourceless()) or scope, name)

    def _procedure(self, name: str) -> Procedure | None:
        unit, attributes = self.unit, self.declaration(name).attributes
        if name in unit.contained:
            return Procedure(name, unit.contained[name], self)
        if "INTRINSIC" in attributes:
            return Procedure(name, symbol=Symbol(name, TYPELESS, role=Role.INTRINSIC))
        if name == unit.header.name and name not in self.declared:
            return Procedure(name, unit, self.host) if self.host else Procedure(name)
        if name in unit.generics.keys() | unit.types.keys() and name not in unit.interfaces:
            raise invalid(f"{name} is not a variable")
        declared = self.entity(name)
        formal = self.frame.formals.get(name) if self.frame and "DUMMY" in attributes else None
        is_number = formal and (
            formal.passing.procedure is BY_NUMBER or not formal.passing.is_present
        )
        if not declared.is_procedure or declared.is_pointer or is_number:
            return None
        if (
            formal
            and declared.type == TYPELESS
            and self._is_applied(name)
            and not declared.interface
        ):
            declared.type = self.type_of(name)
        found = self.external(declared)
        if formal and found.symbol:
            formal.procedure = found.symbol
            self.world.dummy_procedures.add(found.symbol)
        return found

    def _is_applied(self, name: str) -> bool:
        applies = re.compile(rf"(?<![\w$]){re.escape(name)}\(").search
        return any(applies(line.text) for line in self.unit.lines)

    def external(self, declared: Declared) -> Procedure:
        """Or a dummy procedure that is not bound."""
        name, interface = declared.name, declared.scope.interface(declared)
        type = declared.type if isinstance(declared.type, Type) else TYPELESS
        if interface and interface.unit.header.keyword == "FUNCTION":
            result = interface.entity(interface.unit.header.result).type
            type = result if isinstance(result, Type) else TYPELESS
        symbol = Symbol(name, type, role=Role.PROCEDURE, position=declared.position)
        return Procedure(name, interface.unit if interface else None, None, interface, symbol)

    def interface(self, declared: Declared) -> Names | None:
        if not declared.interface:
            return None
        scope, name = self.owner(declared.interface) or (None, "")
        if not isinstance(scope, Names):
            return None
        if unit := scope.unit.interfaces.get(name) or scope.unit.contained.get(name):
            return self.world.interface(unit, scope)
        return scope.interface(scope.entity(name))

    def callable(self, name: str, is_function: bool) -> Meaning:
        """What a name means where it is called, and is neither generic nor an intrinsic."""
        scope, own = self.owner(name) or ("", name)
        if scope == "" and name not in (s.unit.header.name for s in self.lineage()):
            is_defined = self.world.is_defined(name)
            if not is_defined and (module := self.sourceless()):
                scope = module
            else:
                type = self.type_of(name) if is_function else TYPELESS
                return self.external(Declared(name, type, self, interface=""))
        if isinstance(scope, str):
            if not scope:
                return Procedure(name)
            return Procedure(
                own, symbol=Symbol(own, TYPELESS, (), Role.PROCEDURE, None, None, Used(scope, own))
            )
        if own in scope.declared and own not in scope.meanings:
            declared = scope.entity(own) if is_function or scope.declared[own].type else None
            if not (declared and declared.is_procedure) and own not in scope.unit.interfaces:
                scope.declare_procedure(own, is_function)
        return self.meaning(name)

    def declare_procedure(self, name: str, is_function: bool) -> None:
        """For one that only its use shows to be a procedure."""
        type = self.type_of(name) if is_function else TYPELESS
        found = self.declared[name]
        self._resolved[name] = Declared(
            name, type, self, found.position, attributes=found.attributes, interface=""
        )

    def specifics(self, name: str) -> list[Procedure]:
        """Of a generic name, in this scope and then in its hosts."""
        found = []
        for level in self.lineage():
            for scope, own in level.owners(name):
                if isinstance(scope, Names) and own in scope.unit.generics:
                    found += [scope.meaning(each) for each in scope.unit.generics[own]]
                elif not (isinstance(scope, Names) and own in scope.unit.types) and not found:
                    return []
        return [procedure for procedure in found if isinstance(procedure, Procedure)]

    def record(self, name: str) -> Record | None:
        for scope, own in (found for level in self.lineage() for found in level.owners(name)):
            if isinstance(scope, Names) and own in scope.unit.types:
                return self.world.record(scope.unit.types[own], scope)
            if not (isinstance(scope, Names) and own in scope.unit.generics):
                break
        return None

    def entity(self, name: str) -> Declared:
        """One of its own."""
        if name not in self._resolved:
            found = self.declaration(name)
            if name in self.unit.interfaces:
                found = replace(found, type=TypeSpec("PROCEDURE", None, Node(NodeKind.NAME, name)))
            self._resolved[name] = self.resolve(name, found, self.initial.get(name) or found.value)
        return self._resolved[name]

    def resolve(self, name: str, found: Declaration, initial: Node | None) -> Declared:
        attributes, spec = found.attributes, found.type
        for refused in attributes & _REFUSED.keys():
            raise unsupported(f"{_REFUSED[refused]}, as {name},")
        made = Declared(name, TYPELESS, self, found.position, found.bounds, attributes, initial)
        if spec and spec.keyword == "PROCEDURE":
            made.interface = spec.kind.text if spec.kind else ""
        elif "EXTERNAL" in attributes:
            made.interface, made.type = "", self.data_type(name, spec) if spec else TYPELESS
        elif _is_unlimited(spec) and "DUMMY" in attributes and not made.is_dynamic:
            made.attributes |= {UNLIMITED}
            return made.as_type(self.actual_types.get(name, TYPELESS))
        else:
            if not (spec := spec or self.implicit.get(name[0])):
                self.type_of(name)  # which raises the error
            assert spec
            made.type, made.is_polymorphic = self.data_type(name, spec), spec.keyword == "CLASS"
            is_open = made.type == Type(Base.CHARACTER, 1, "")
            if is_open and spec.size and spec.size.kind is not NodeKind.STAR:
                made.length = spec.size
        if made.is_procedure and made.is_pointer:
            made.type = PROCEDURE_NUMBER
        return made

    def data_type(self, name: str, spec: TypeSpec) -> DataType:
        if spec.keyword in ("TYPE", "CLASS") and spec.kind:
            if record := self.record(spec.kind.text):
                return record
            kinds = {"*": "CLASS(*) that is allocated or pointed at"}
            what = "a parameterised type" if "(" in spec.kind.text else "a type without source"
            raise unsupported(f"{kinds.get(spec.kind.text, what)}, for {name or 'this'},")
        if spec.keyword != "CHARACTER" or not spec.size or spec.size.kind is NodeKind.STAR:
            return self._type(name, spec)
        try:
            return self._type(name, spec)
        except SourceError:  # its length is deferred, or takes statements to work out
            return self._type(name, spec._replace(size=Node(NodeKind.STAR)))

    def symbol(self, name: str) -> Symbol:
        """For the statements that take only what Fortran 77 has: DATA, COMMON and the like."""
        scope, own = self.owner(name) or (self, name)
        may_be_view = isinstance(scope, Names) and scope.is_module and own in scope.equivalenced
        match self.meaning(name):
            case Ref(symbol, (), ()):
                return symbol
            case Variable(Type() as type) as it if isinstance(it.first, Named):
                if not may_be_view or it.first.root.name == own:
                    return it.first.ref(type).symbol
        raise unsupported(f"{name}, which Fortran 77 could not declare, in this statement")

    def is_array(self, name: str) -> bool:
        scope, own = self.owner(name) or (None, "")
        if not isinstance(scope, Names):
            return False
        known = scope.meanings.get(own)
        return bool(
            scope.declaration(own).bounds
            or (isinstance(known, Variable | Computed) and rank(known))
            or (isinstance(known, Descriptor) and known.declared.rank)
        )

    def is_threadprivate(self, name: str) -> bool:
        scope, own = self.owner(name) or (self, name)
        return isinstance(scope, Names) and Scope.is_threadprivate(scope, own)

    def is_shared(self, name: str) -> bool:
        return True

    def means_intrinsic(self, name: str, among: frozenset[str] = intrinsics.FUNCTIONS) -> bool:
        scope, own = self.owner(name) or (self, name)
        if not isinstance(scope, Names) or own in scope.unit.contained | scope.unit.interfaces:
            return False
        is_known = own in scope.meanings and "INTRINSIC" not in scope.declaration(own).attributes
        attributes = scope.declaration(own).attributes - {"INTRINSIC", "PUBLIC", "PRIVATE"}
        return own in among and not (is_known or attributes)


def _is_unlimited(spec: TypeSpec | None) -> bool:
    return bool(spec and spec.keyword == "CLASS" and spec.kind and spec.kind.text == "*")
