"""OpenMP's directives as lines."""

from collections.abc import Container, Iterator

from odyssey.analysis.locals import Locals
from odyssey.emit.expressions import ExpressionPrinter, applied
from odyssey.emit.fixed_form import LogicalLine
from odyssey.emit.local_names import LocalNames
from odyssey.emit.tokens import Text, separated
from odyssey.ir import (
    LONG,
    TYPELESS,
    Assign,
    BlockData,
    Call,
    Expr,
    Op,
    Ref,
    Role,
    Routine,
    Symbol,
    Sync,
    Team,
)
from odyssey.ir.build import add, bare, number, temporary
from odyssey.ir.threads import critical_name, sync_of
from odyssey.ir.traverse import map_operands, references


def directive(text: Text) -> LogicalLine:
    return LogicalLine(0, text, "!$OMP")


def threadprivate(unit: Routine | BlockData, names: LocalNames) -> list[LogicalLine]:
    """For the blocks that have been declared."""
    blocks = [common for common in unit.commons if common.is_threadprivate]
    printed = set(names.symbols) if blocks else set()
    used = (common for common in blocks if not printed.isdisjoint(common.members))
    return [directive(f"THREADPRIVATE(/{common.name}/)") for common in used]


class DirectivePrinter:
    def __init__(
        self, routine: Routine, show: ExpressionPrinter, pointers: Container[Symbol]
    ) -> None:
        self._routine, self._show, self._pointers = routine, show, pointers
        self.is_atomic = False  # between ATOMIC and its end

    def lines(self, call: Call, depth: int) -> list[LogicalLine]:
        match kind := sync_of(call):
            case Sync.BARRIER | Sync.FLUSH | Sync.PARALLEL | Sync.END_PARALLEL:
                return [directive(kind.name.replace("_", " "))]
            case Sync.CRITICAL | Sync.END_CRITICAL:
                name = f" ({critical_name(call)})" if critical_name(call) else ""
                return [directive(kind.name.replace("_", " ") + name)]
            case Sync.TURN if call.result:
                turn = applied(self._show.names.of_threads("ODYSSEY_TURN"), [])
                return [LogicalLine(depth, (self._show(call.result), " = ", turn))]
            case Sync.ATOMIC | Sync.END_ATOMIC:
                self.is_atomic = kind is Sync.ATOMIC
        return []

    def atomic(self, assign: Assign, depth: int) -> Iterator[LogicalLine]:
        """A variable that others can see is updated by an operator, or else it is in a sum."""
        target, value = assign.target, bare(assign.value)
        is_kept = target.symbol.role is Role.VIEW and not target.symbol.is_derivative
        if not (is_kept or Locals(self._routine).is_local(target.symbol)):
            count = references(value).count(target)
            if count and not (count == 1 and type(value) is Op and target in value.args):
                value = add(target, Op("paren", (_without(target, value),), value.type))
            yield directive("ATOMIC" if count else "ATOMIC WRITE")
        yield LogicalLine(depth, (self._show(target), " = ", self._show(value)))

    def around(self) -> tuple[list[LogicalLine], list[LogicalLine]]:
        """What goes before and after the routine's body, once that is printed."""
        routine = self._routine
        if routine.threads.team:
            return self._region(routine.threads.team)
        name = f"CRITICAL (ODYSSEY_{str(routine.name)[-55:]})"
        return (
            ([directive(name)], [directive(f"END {name}")])
            if routine.threads.is_exclusive
            else ([], [])
        )

    def _region(self, kind: Team) -> tuple[list[LogicalLine], list[LogicalLine]]:
        routine, show = self._routine, self._show
        outlasting = Locals(routine).outlasting
        private = [
            show.names(symbol)
            for symbol in show.names.symbols
            if symbol.role in (Role.VARIABLE, Role.VIEW)
            and symbol not in outlasting
            and (symbol.type != TYPELESS or symbol in self._pointers)
        ]
        team, size = (show(temporary(name, LONG)) for name in ("TEAM", "THREADS"))
        wanted = show(Ref(routine.dummies[0])) if kind <= Team.RECORD else "0_8"
        hands_over = ".TRUE." if routine.threads.hands_over else ".FALSE."

        def call(name: str, *args: Text) -> LogicalLine:
            return LogicalLine(0, ("CALL ", applied(show.names.of_threads(name), args)))

        fork = call(
            "ODYSSEY_FORK",
            show.names.of_threads(f"ODYSSEY_{kind.name}"),
            hands_over,
            wanted,
            team,
            size,
        )
        clause = (" PRIVATE(", separated(private), ")") if private else ""
        opening = directive(("PARALLEL NUM_THREADS(", size, ")", clause))
        closing = [
            call("ODYSSEY_DEPART", team),
            directive("END PARALLEL"),
            call("ODYSSEY_JOIN", team),
        ]
        return [fork, opening, call("ODYSSEY_ARRIVE", team)], closing


def _without(target: Ref, expr: Expr) -> Expr:
    if expr == target:
        return number(0, target.type)
    return map_operands(expr, lambda operand: _without(target, operand))
