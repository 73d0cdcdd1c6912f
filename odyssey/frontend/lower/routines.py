"""Turns the statements of one program unit into routines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from odyssey.diagnostics import Position, SourceError, UsageError, nearest
from odyssey.frontend.directives import for_the_routine
from odyssey.frontend.failure import UnitFailure, source_error
from odyssey.frontend.lower import growth, statics
from odyssey.frontend.lower.actions import Actions
from odyssey.frontend.lower.constructs import entry_label
from odyssey.frontend.lower.expressions import specification
from odyssey.frontend.lower.first_values import with_first_values
from odyssey.frontend.lower.openmp.constructs import ThreadedConstructs
from odyssey.frontend.lower.recovery import UnitErrors, check_alone, without_nested_units
from odyssey.frontend.lower.structure import Goto, structure
from odyssey.frontend.mpi import declare_mpi
from odyssey.frontend.options import GFORTRAN, Dialect
from odyssey.frontend.resolve import intrinsics
from odyssey.frontend.resolve.omp_lib import without_use
from odyssey.frontend.resolve.scope import Scope, is_constant
from odyssey.frontend.source.lines import SourceLine
from odyssey.frontend.syntax.nodes import (
    NAME,
    Entity,
    Header,
    Node,
    NodeKind,
    Parsed,
    StatementKind,
    invalid,
    located,
)
from odyssey.frontend.syntax.openmp import directive
from odyssey.frontend.syntax.operands import parse_expression
from odyssey.frontend.syntax.parser import parse
from odyssey.frontend.syntax.specification import parse_header
from odyssey.ir import (
    Assign,
    Base,
    BlockData,
    Call,
    Data,
    Expr,
    Range,
    Ref,
    Role,
    Routine,
    Statement,
    Stop,
    Symbol,
    Threads,
    Type,
)
from odyssey.ir.build import ONE, ZERO
from odyssey.ir.directives import Directive
from odyssey.ir.edit import with_symbols
from odyssey.ir.traverse import symbols, transform, walk
from odyssey.ir.types import character

_DECLARATIONS = frozenset(
    {
        StatementKind.DECLARATION,
        StatementKind.IMPLICIT,
        StatementKind.EQUIVALENCE,
        StatementKind.SAVE_ALL,
        StatementKind.THREADPRIVATE,
    }
)
_ANYWHERE = frozenset({StatementKind.DATA, StatementKind.FORMAT, StatementKind.NAMELIST})


def lower_unit(
    lines: Sequence[SourceLine], dialect: Dialect, has_gaps: bool = False
) -> tuple[Routine, ...] | BlockData | UnitFailure:
    """One program unit, from its header to its END: a routine and one for each ENTRY.

    With `has_gaps`, some of its text could not be read, so it is only searched for errors.
    It recurses once for each term of an expression, so the caller provides a deep stack.
    """
    directives = for_the_routine(line.position for line in lines)
    unit = _Unit(dialect, lines[0].position, UnitErrors(has_gaps), directives)
    unit.parse(lines)
    try:
        growth.check_entries(len(unit.headers), len(unit.executable), lines[0].position)
        growth.check_statement_functions(unit.scope.statement_functions, unit.executable)
    except (SourceError, RecursionError) as error:
        unit.errors.add(error, lines[0].position)
        return UnitFailure(unit.errors.in_order(lines))
    if not has_gaps and not unit.errors.found:
        try:
            return unit.lower()
        except SourceError as error:
            unit.errors.add(error, unit.position)
        except RecursionError as error:
            unit.errors.add(error, unit.constructs.position if unit.constructs else unit.position)
    unit.check_each_statement()
    return UnitFailure(unit.errors.in_order(lines), tuple(unit.externals()))


def read_unit(lines: Sequence[SourceLine], dialect: Dialect) -> tuple[Routine, ...] | BlockData:
    """As `lower_unit`, but a failure is raised."""
    if isinstance(result := lower_unit(lines, dialect), UnitFailure):
        raise source_error(result.errors)
    return result


def read_expression(text: str, routine: Routine) -> Expr:
    """An integer expression over a routine's dummies, COMMON variables and PARAMETERs."""
    scope = Scope(GFORTRAN, specification)
    members = [member for common in routine.commons for member in common.members]
    scope.symbols = {s.name: s for s in (*_parameters(routine), *members, *routine.dummies)}
    squeezed = "".join(text.split()).upper()
    try:
        node = parse_expression(squeezed)
        for name in _names(node):
            if name not in scope.symbols:
                raise invalid(
                    f"{name} is not an argument, COMMON variable or PARAMETER of {routine.name}."
                    + nearest(name, scope.symbols)
                )
        expr = specification(scope, node)
        if expr.type.base is not Base.INTEGER:
            raise invalid("it is not an integer")
    except (SourceError, RecursionError) as error:
        raise UsageError(f"cannot use {text!r}: {error}") from None
    return expr


def _names(node: Node) -> Iterator[str]:
    if node.kind is NodeKind.NAME or (
        node.kind is NodeKind.APPLY and node.text not in intrinsics.FUNCTIONS
    ):
        yield node.text
    for arg in node.args:
        yield from _names(arg)


def _parameters(routine: Routine) -> list[Symbol]:
    found = [*routine.formals, *(member for block in routine.commons for member in block.members)]
    found += [symbol for statement in walk(routine.body) for symbol in symbols(statement)]
    seen = set()
    for symbol in found:  # which grows
        if symbol not in seen:
            seen.add(symbol)
            parts = (*symbol.shape, symbol.value) if symbol.value else symbol.extents
            found += [used for part in parts for used in symbols(part)]
    return [symbol for symbol in found if symbol.role is Role.CONSTANT]


class _Unit:
    def __init__(
        self,
        dialect: Dialect,
        position: Position,
        errors: UnitErrors,
        directives: tuple[Directive, ...],
    ) -> None:
        self.directives = directives
        self.scope = Scope(dialect, specification)
        self.errors = errors
        self.position = position  # of the statement at hand
        self.headers: list[tuple[Header, Position]] = []
        self.executable: list[tuple[SourceLine, Parsed]] = []
        self.deferred: list[tuple[SourceLine, Parsed]] = []  # until all declarations are known
        self.is_executable_part = False
        self.saves_all = False
        self.labelled: dict[int, Parsed] = {}
        self.constructs: ThreadedConstructs | None = None

    def parse(self, lines: Sequence[SourceLine]) -> None:
        """Declare what the statements declare, and set the others aside."""
        header, body = None, lines[1:]
        try:
            if not (header := parse_header(lines[0].text)):
                body = lines
        except (SourceError, RecursionError) as error:
            self.errors.add_unparsed(error, self.position)
        try:
            self._enter(header or Header("PROGRAM", ""))
            if header and header.keyword == "ENTRY":
                raise invalid("an ENTRY is outside any subroutine or function")
        except SourceError as error:
            self.errors.add_unparsed(error, self.position)
        for line in without_nested_units(body):
            self.position = line.position
            try:
                if not self.is_executable_part and declare_mpi(
                    line.text, self.scope, line.position
                ):
                    continue
                parsed = self._parsed(line.text)
            except (SourceError, RecursionError) as error:
                self.errors.add_unparsed(error, line.position)
                continue
            try:
                self._classify(line, parsed)
            except (SourceError, RecursionError) as error:
                self.errors.add(error, line.position)
                self.errors.has_gaps = True
        if not self.executable or self.executable[-1][1].kind is not StatementKind.END:
            self.errors.add(invalid("END is missing"), self.position)

    def check_each_statement(self) -> None:
        """Lowering stops at the first error. This finds the others."""
        scope, errors = self.scope, self.errors
        for name, declaration in scope.declared.items():
            if (
                declaration.position
                and declaration.attributes & {"DUMMY", "COMMON"}
                and declaration.bounds
            ):
                with errors.caught(declaration.position):
                    scope.symbol(name)
        for line, parsed in self.deferred:
            with errors.caught(line.position):
                self._static(parsed, [], [])
        for line, parsed in self.executable:
            with errors.caught(line.position):
                check_alone(parsed, Actions(scope, self.labelled, line.position))

    def externals(self) -> Iterator[tuple[str, Position]]:
        """Where a declaration is lost, an array looks like a function: only a CALL is sure."""
        scope = self.scope
        actions = [(parsed.action or parsed, line.position) for line, parsed in self.executable]
        uses = [(action.name, at) for action, at in actions if action.kind is StatementKind.CALL]
        if not self.errors.has_gaps:
            procedures = (s for s in scope.symbols.values() if s.role is Role.PROCEDURE)
            uses += [(s.name, s.position or self.headers[0][1]) for s in procedures]
        return (use for use in uses if "DUMMY" not in scope.declaration(use[0]).attributes)

    def lower(self) -> tuple[Routine, ...] | BlockData:
        scope = self.scope
        header, position = self.headers[0]
        self._bind_results()
        commons = scope.commons()
        data, equivalences = self._statics()
        if header.keyword == "BLOCKDATA":
            if self.executable[1:]:
                raise located(invalid("BLOCK DATA runs nothing"), self.executable[0][0].position)
            return BlockData(header.name, commons, equivalences, data)
        shared = Routine("", (), (), position, None, (), commons, equivalences, data)
        shared = replace(shared, recursive=header.recursive, is_main=header.keyword == "PROGRAM")
        routines = [self._routine(shared, *entry) for entry in self.headers]
        if scope.is_revised:
            routines = [self._routine(shared, *entry) for entry in self.headers]
        saves_all = self.saves_all or (scope.dialect.static_locals and not header.recursive)
        saved = statics.saved_locals(scope, data, equivalences, saves_all)
        threads = Threads(private=tuple(s for s in saved if scope.is_threadprivate(s.name)))
        routines = [replace(routine, saved=saved, threads=threads) for routine in routines]
        return tuple(with_first_values(routine, scope.dialect) for routine in routines)

    def _enter(self, header: Header) -> None:
        is_function = (self.headers[0][0] if self.headers else header).keyword == "FUNCTION"
        self.headers.append((header, replace(self.position, directives=self.directives)))
        names = [name for name in header.dummies if name != "*"]
        if len(set(names)) < len(names):
            raise invalid(f"{header.name} has two dummy arguments of the same name")
        if is_function and len(names) < len(header.dummies):
            raise invalid("a function has no alternate returns")
        for name in names:
            self.scope.declare(Entity(name, attributes=frozenset({"DUMMY"})), self.position)
        if is_function:
            result = Entity(header.result, header.type, attributes=frozenset({"RESULT"}))
            self.scope.declare(result, self.position)

    def _parsed(self, text: str) -> Parsed:
        parsed = parse(without_use(text) if self.scope.dialect.threads else text)
        if not self.is_executable_part and self._is_bare_parameter(parsed):
            return parse(f"PARAMETER({text.removeprefix('PARAMETER')})")
        return parsed

    def _classify(self, line: SourceLine, parsed: Parsed) -> None:
        if line.label:
            if line.label in self.labelled:
                raise invalid(f"the label {line.label} is used twice")
            self.labelled[line.label] = parsed
        if parsed.kind in _DECLARATIONS and self.is_executable_part:
            raise invalid("a declaration follows an executable statement")
        if parsed.kind in _DECLARATIONS or parsed.kind in _ANYWHERE:
            self._declare(line, parsed)
        elif self.is_executable_part or not self._define_function(parsed):
            self._execute(line, parsed)

    def _declare(self, line: SourceLine, parsed: Parsed) -> None:
        scope, entities = self.scope, parsed.entities
        match parsed.kind:
            case StatementKind.DECLARATION:
                for entity in entities:
                    scope.declare(entity, line.position)
                    if entity.values and "PARAMETER" not in entity.attributes:
                        self.deferred.append(
                            (line, Parsed(StatementKind.DECLARATION, entities=(entity,)))
                        )
            case StatementKind.IMPLICIT:
                letters = {entity.name: entity.type for entity in entities if entity.type}
                scope.implicit = scope.implicit | letters if letters else {}
            case StatementKind.NAMELIST:
                for entity in entities:
                    scope.namelists.setdefault(entity.group or "", []).append(entity.name)
            case StatementKind.FORMAT:
                if not line.label:
                    raise invalid("a FORMAT statement needs a label")
                scope.formats[line.label] = parsed.name
            case StatementKind.SAVE_ALL:
                self.saves_all = True
            case StatementKind.THREADPRIVATE:
                scope.threadprivate.update(directive(parsed.name).items(""))
            case _:
                self.deferred.append((line, parsed))

    def _is_bare_parameter(self, parsed: Parsed) -> bool:
        """`PARAMETER K=3` looks like an assignment, and is one unless the value is constant."""
        if parsed.kind is not StatementKind.ASSIGNMENT:
            return False
        left, right = parsed.operands
        return (
            left.kind is NodeKind.NAME
            and re.fullmatch(f"PARAMETER{NAME}", left.text) is not None
            and all(self.scope.declaration(name).value for name in _names(right))
        )

    def _define_function(self, parsed: Parsed) -> bool:
        """Note a statement function, if this is one."""
        if parsed.kind is not StatementKind.ASSIGNMENT:
            return False
        left, body = parsed.operands
        if left.kind is not NodeKind.APPLY or self.scope.is_array(left.text):
            return False
        if (
            any(arg.kind is not NodeKind.NAME for arg in left.args)
            or self.scope.declaration(left.text).attributes
        ):
            return False
        self.scope.statement_functions[left.text] = tuple(arg.text for arg in left.args), body
        return True

    def _execute(self, line: SourceLine, parsed: Parsed) -> None:
        self.executable.append((line, parsed))
        if parsed.header:
            if self.headers[0][0].keyword not in ("SUBROUTINE", "FUNCTION"):
                raise invalid("an ENTRY is outside any subroutine or function")
            self._enter(parsed.header)
            return
        self.is_executable_part = True
        if (action := parsed.action or parsed).kind is StatementKind.ASSIGN:
            self.scope.assigned.setdefault(action.name, {})[action.labels[0]] = None

    def _bind_results(self) -> None:
        """The results of a function's entries are one variable, where their types agree."""
        if self.headers[0][0].keyword != "FUNCTION":
            return
        scope = self.scope
        results: dict[Type, Symbol] = {}
        for header, position in self.headers:
            result = scope.symbol(header.result)
            scope.symbols[header.result] = results.setdefault(result.type, result)
            if header.result != header.name:
                itself = Symbol(header.name, result.type, (), Role.PROCEDURE, None, position)
                scope.symbols[header.name] = itself
                scope.declare(Entity(header.name, attributes=frozenset({"EXTERNAL"})), position)

    def _statics(self) -> tuple[tuple[Data, ...], tuple[tuple[Ref, ...], ...]]:
        data: list[Data] = []
        equivalences: list[tuple[Ref, ...]] = []
        for line, parsed in self.deferred:
            self.position = line.position
            self._static(parsed, data, equivalences)
        self.scope.equivalenced = {ref.symbol.name for members in equivalences for ref in members}
        return tuple(data), tuple(equivalences)

    def _static(
        self, parsed: Parsed, data: list[Data], equivalences: list[tuple[Ref, ...]]
    ) -> None:
        scope, lists = self.scope, [node.args for node in parsed.operands]
        if parsed.kind is StatementKind.EQUIVALENCE:
            equivalences += [statics.read_equivalence(scope, nodes) for nodes in lists]
        elif parsed.kind is StatementKind.DATA:
            pairs = zip(lists[::2], lists[1::2], strict=True)
            data += [statics.read_data(scope, *pair) for pair in pairs]
        else:
            data += [statics.read_initialiser(scope, e.name, e.values) for e in parsed.entities]

    def _routine(self, shared: Routine, header: Header, position: Position) -> Routine:
        """The statements are translated anew for each ENTRY, as no two routines share one."""
        self.constructs = ThreadedConstructs(self.scope, self.executable, self.labelled)
        body = self.constructs.body()
        self.position, plain = position, position.uncommented
        if header.keyword == "ENTRY":
            body.insert(0, Goto(entry_label(header.name), plain))
        alternates = tuple(index for index, name in enumerate(header.dummies) if name == "*")
        result = None
        if alternates:
            body.insert(0, Assign(self.constructs.alternate, ZERO, plain))
            result = self.constructs.alternate.symbol
        elif self.headers[0][0].keyword == "FUNCTION":
            result = self.scope.symbol(header.result)
        routine = replace(
            shared,
            name=header.name or "MAIN",
            dummies=tuple(self.scope.symbol(name) for name in header.dummies if name != "*"),
            body=structure(tuple(body)),
            position=position,
            commons=shared.commons + self.constructs.commons(header.name),
            result=result,
            alternates=alternates,
        )
        return _without_absent_dummies(routine, self.scope) if self.headers[1:] else routine


def _without_absent_dummies(routine: Routine, scope: Scope) -> Routine:
    """The dummies of other entries may be named where this entry never goes at run time.

    They become locals, which need a size of their own; a use of a procedure becomes a STOP.
    """
    substitutes: dict[Symbol, Symbol] = {}
    unreachable: set[Statement] = set()
    for statement in walk(routine.body):
        callees = [statement.callee] if type(statement) is Call else []
        for symbol in (*callees, *symbols(statement)):
            is_dummy = symbol is scope.symbols.get(symbol.name) and (
                "DUMMY" in scope.declaration(symbol.name).attributes
            )
            if not is_dummy or symbol in routine.dummies or symbol in substitutes:
                continue
            if symbol.role is Role.PROCEDURE:
                unreachable.add(statement)
                continue
            type_ = character(1) if symbol.type == character(None) else symbol.type
            shape = [b if b.upper and is_constant(b) else Range(ONE, ONE) for b in symbol.shape]
            substitutes[symbol] = replace(symbol, type=type_, shape=tuple(shape), length=None)

    body = transform(routine.body, lambda s: [Stop(ONE, s.position) if s in unreachable else s])
    return replace(routine, body=with_symbols(body, substitutes))
