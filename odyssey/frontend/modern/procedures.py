"""Turns a procedure into a frame: first its dummies, and later its body."""

from odyssey.diagnostics import Diagnostic, SourceError
from odyssey.frontend.lower.constructs import entry_label
from odyssey.frontend.lower.structure import Goto, structure
from odyssey.frontend.modern.frames import BY_NUMBER, Formal, Frame, Passing
from odyssey.frontend.modern.names import SPECIFICATIONS, Names
from odyssey.frontend.modern.records import UNLIMITED, Declared
from odyssey.frontend.modern.statements import create_finalised
from odyssey.frontend.modern.statics import read_statics
from odyssey.frontend.modern.threads import ThreadedStatements
from odyssey.frontend.source.lines import SourceLine
from odyssey.frontend.syntax.modern import parse
from odyssey.frontend.syntax.nodes import NodeKind, Parsed, StatementKind, located, unsupported
from odyssey.ir import TYPELESS, Assign, Body, If, Statement
from odyssey.ir.build import ZERO
from odyssey.ir.constants import constant_value
from odyssey.ir.traverse import references, transform

Lines = list[tuple[SourceLine, Parsed]]


def open_frame(frame: Frame, scope: Names, passings: dict[str, Passing]) -> Lines:
    """Returns the executable statements."""
    frame.scope, header, executable = scope, scope.unit.header, _specified(scope)
    scope.actual_types = {name: each.type for name, each in passings.items() if each.type}
    frame.alternates = tuple(k for k, name in enumerate(header.dummies) if name == "*")

    def add(name: str, passing: Passing) -> None:
        if passing.procedure and passing.procedure is not BY_NUMBER:
            scope.meanings[name] = passing.procedure
        else:
            frame.formals[name] = Formal(Declared(name, TYPELESS, scope), passing)

    for name in (name for name in header.dummies if name != "*"):
        add(name, passings.get(name, Passing()))
    # Only now, since the result's kind or length may mention a dummy.
    if header.keyword == "FUNCTION" and not scope.entity(header.result).is_plain:
        add(header.result, passings.get(header.result, Passing()))
    for name, found in scope.declared.items():  # the dummies of other entries are absent
        if "DUMMY" in found.attributes and name not in header.dummies:
            add(name, Passing(is_present=False))
    for name, formal in frame.formals.items():  # a length may need the other dummies
        formal.declared = scope.entity(name)
        if UNLIMITED in formal.declared.attributes and not formal.passing.type:
            raise unsupported(f"CLASS(*) for {name}, where the caller is not known,")
    for name, formal in frame.formals.items():
        if formal.declared.bounds or not formal.declared.is_plain:  # others may yet be called
            scope.meaning(name)
    if header.keyword == "FUNCTION" and header.result not in frame.formals:
        frame.result = scope.symbol(header.result)
        for other in (entry.header.result for entry in scope.unit.entries):
            if scope.entity(other).type == frame.result.type:
                scope.meanings[other] = scope.meanings[header.result]
    return executable


def _specified(scope: Names) -> Lines:
    executable, has_started, blocks = Lines(), False, 0
    for line in scope.unit.lines:
        try:
            parsed = parse(line.text)
            blocks += (parsed.kind is StatementKind.BLOCK) - (
                parsed.kind is StatementKind.END_BLOCK
            )
            is_data = parsed.kind is StatementKind.DATA and not blocks
            is_anywhere = is_data or parsed.kind is StatementKind.FORMAT
            if is_anywhere or (parsed.kind in SPECIFICATIONS and not has_started):
                scope.specify(line, parsed)
            elif has_started or not _define_function(scope, parsed):
                executable.append((line, parsed))
                has_started |= not parsed.header
        except SourceError as error:
            raise located(error, line.position) from None
    return executable


def _define_function(scope: Names, parsed: Parsed) -> bool:
    """Note a statement function, if this is one."""
    if parsed.kind is not StatementKind.ASSIGNMENT:
        return False
    left, body = parsed.operands
    if left.kind is not NodeKind.APPLY or scope.is_array(left.text):
        return False
    if any(arg.kind is not NodeKind.NAME for arg in left.args):
        return False
    scope.statement_functions[left.text] = tuple(arg.text for arg in left.args), body
    return True


def lower_body(frame: Frame, executable: Lines, faults: list[Diagnostic]) -> None:
    scope = frame.scope
    assert scope
    read_statics(frame, scope)
    create_finalised(scope)
    for _, parsed in executable:
        if (action := parsed.action or parsed).kind is StatementKind.ASSIGN:
            scope.assigned.setdefault(action.name, {})[action.labels[0]] = None
    labelled = {line.label: parsed for line, parsed in executable if line.label}
    statements = ThreadedStatements(scope, executable, labelled, faults)
    draft, frame.broadcasts = statements.body(), statements.commons(frame.name)
    if scope.unit is not scope.unit.entries[0]:
        draft.insert(0, Goto(entry_label(scope.unit.header.name), frame.position.uncommented))
    if frame.alternates:
        frame.result = statements.alternate.symbol
        draft.insert(0, Assign(statements.alternate, ZERO, frame.position.uncommented))
    for name in (*frame.formals, *(name for names in scope.blocks.values() for name in names)):
        scope.meaning(name)
    frame.body = transform(structure(tuple(draft)), _without_dead_branch)


def _without_dead_branch(statement: Statement) -> Body:
    """Whether an argument is present is mostly known by now."""
    if type(statement) is not If or references(statement.condition):
        return (statement,)
    known = constant_value(statement.condition)
    return (statement,) if known is None else statement.then if known else statement.otherwise
