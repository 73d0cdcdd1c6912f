"""Going on past an error, so that one run names all the faulty statements of a program unit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from odyssey.diagnostics import Diagnostic, Position, SourceError
from odyssey.frontend.lower.actions import Actions
from odyssey.frontend.source.lines import SourceLine
from odyssey.frontend.source.program_units import INTERFACE
from odyssey.frontend.syntax.nodes import Parsed, StatementKind, located, unsupported

_CONDITIONAL = (StatementKind.IF_THEN, StatementKind.ELSE_IF, StatementKind.DO_WHILE)
_NEED_A_BLOCK = frozenset(
    {
        StatementKind.DO_WHILE,
        StatementKind.ELSE,
        StatementKind.END_IF,
        StatementKind.CASE,
        StatementKind.CASE_DEFAULT,
        StatementKind.END_SELECT,
        StatementKind.END_DO,
        StatementKind.EXIT,
        StatementKind.CYCLE,
        StatementKind.ENTRY,
        StatementKind.END,
        StatementKind.OPENMP,
        StatementKind.OPENMP_END,
    }
)


class UnitErrors:
    """Those of one unit, without the ones that may only follow from another.

    Once a statement has been left out, a name may lack its declaration and a block its start.
    Valid statements may then look invalid, so only unsupported ones are reported.
    """

    def __init__(self, has_gaps: bool) -> None:
        self.found: list[Diagnostic] = []
        self.has_gaps = has_gaps
        self._has_unparsed_construct = False

    def add(self, error: SourceError | RecursionError, position: Position) -> None:
        found = _diagnostic(error, position)
        if found.code == "unsupported" or not self.has_gaps:
            self.found.append(found)

    def add_unparsed(self, error: SourceError | RecursionError, position: Position) -> None:
        """Bad syntax needs no context, but may be the END of a block that is not supported."""
        found = _diagnostic(error, position)
        if found.code == "unsupported" or not self._has_unparsed_construct:
            self.found.append(found)
        self._has_unparsed_construct |= found.code == "unsupported"
        self.has_gaps = True

    @contextmanager
    def caught(self, position: Position) -> Iterator[None]:
        try:
            yield
        except (SourceError, RecursionError) as error:
            self.add(error, position)

    def in_order(self, lines: Sequence[SourceLine]) -> tuple[Diagnostic, ...]:
        """Each once, though every use of a name repeats the error in its declaration."""
        order = {line.position: index for index, line in enumerate(lines)}
        unique = dict.fromkeys(self.found)
        return tuple(sorted(unique, key=lambda e: order.get(e.position, 0) if e.position else 0))


def _diagnostic(error: SourceError | RecursionError, position: Position) -> Diagnostic:
    if isinstance(error, RecursionError):
        error = unsupported("a statement this long or this deep")
    return located(error, position).diagnostic


def without_nested_units(lines: Sequence[SourceLine]) -> Iterator[SourceLine]:
    """Of an INTERFACE block or a CONTAINS part, only the first line, which is refused."""
    depth = 0
    for line in lines:
        if not depth:
            yield line
            if line.text == "CONTAINS":
                return
        if "INTERFACE" not in line.text:
            continue
        if INTERFACE.fullmatch(line.text):
            depth += 1
        elif depth and line.text.startswith("ENDINTERFACE"):
            depth -= 1


def check_alone(parsed: Parsed, actions: Actions) -> None:
    """Raise the error that an executable statement has, whatever blocks are around it."""
    action = parsed.action or parsed
    if parsed.action:
        actions.condition(parsed)
    if action.kind in _CONDITIONAL and action.operands:
        actions.condition(action)
    elif action.kind in (StatementKind.DO, StatementKind.SELECT_CASE):
        for node in action.operands:
            actions.translator.value(node)
    elif action.kind not in _NEED_A_BLOCK:
        actions.action(action)
