"""Which variables may still be read."""

import operator
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from odyssey.analysis import dataflow
from odyssey.analysis.accesses import accesses
from odyssey.analysis.bitsets import Numbering
from odyssey.analysis.locals import Locals
from odyssey.ir import Assign, Block, Body, Do, Exit, If, Loop, Role, Routine, Statement, Symbol
from odyssey.ir.build import bare
from odyssey.ir.traverse import bodies

Variable = TypeVar("Variable", bound=Hashable)
UsesAndKills = tuple[Iterable[Variable], Iterable[Variable]]


class Live(Generic[Variable]):
    """The variables that are live at one point."""

    __slots__ = ("_bits", "_numbering")

    def __init__(self, numbering: Numbering[Variable], bits: int) -> None:
        self._numbering, self._bits = numbering, bits

    def __contains__(self, variable: Any) -> bool:
        return self._numbering.has(self._bits, variable)

    def __iter__(self) -> Iterator[Variable]:
        return iter(self._numbering.members(self._bits))

    def among(self, variables: Iterable[Variable]) -> list[Variable]:
        return self._numbering.among(self._bits, variables)


Step = Callable[[Statement, Live[Variable]], UsesAndKills[Variable]]


def live_on_entry(
    body: Body,
    at_end: Iterable[Variable],
    step: Step[Variable],
) -> Live[Variable]:
    """`step` says what a simple statement, or the head of an IF or DO, uses and kills.

    It is shown what is live afterwards, so it can leave out a statement that nothing needs. Its
    last call for a statement is with the fixed point.
    """
    return _solved([body], at_end, step)[0]


def live_between(
    body: Body,
    at_end: Iterable[Variable],
    step: Step[Variable],
) -> list[Live[Variable]]:
    """Before each of the body's own statements, and at its end. An exit ends all liveness."""
    return _solved([(statement,) for statement in body], at_end, step)


def _solved(
    pieces: list[Body],
    at_end: Iterable[Variable],
    step: Step[Variable],
) -> list[Live[Variable]]:
    numbering = Numbering[Variable]()

    def before(statement: Statement, after: int) -> int:
        uses, kills = step(statement, Live(numbering, after))
        return (after & ~numbering.bits(kills) if kills else after) | numbering.bits(uses)

    states = [numbering.bits(at_end)]
    for piece in reversed(pieces):
        states.append(dataflow.backward(piece, states[-1], before, operator.or_, 0))
    return [Live(numbering, state) for state in reversed(states)]


def own_uses_and_kills(statement: Statement, _: object) -> UsesAndKills[Symbol]:
    """The `step` for a body in which every statement counts, and no callee matters."""
    found = accesses(statement)
    return found.uses, found.kills


class Needs:
    """Which statements of a routine are needed, and where the values of its locals are last read.

    Variables that are not local are always live.
    """

    def __init__(self, routine: Routine, with_last_reads: bool = False) -> None:
        self.locals, self._has_last_reads = Locals(routine), with_last_reads
        self._needed: set[Statement] = set()
        self._outliving: dict[Statement, Container[Symbol]] = {}
        self._uses: dict[Statement, list[Symbol]] = {}  # the locals, but for the loops' counters
        self._note_uses(routine.body, ())
        live_on_entry(routine.body, (), self._step)

    def is_live(self, symbol: Symbol, after: Statement) -> bool:
        """After a `Do` or, but for its counter, at the start of its body.

        With last reads, it may also be asked of a simple statement and a variable that it mentions.
        """
        return not self.locals.is_local(symbol) or symbol in self._outliving[after]

    def is_needed(self, statement: Statement) -> bool:
        if type(statement) is Block:
            return any(map(self.is_needed, statement.body))
        return statement in self._needed or type(statement) in (Exit, Loop)

    def _note_uses(self, body: Body, counters: tuple[Symbol, ...]) -> None:
        outlasting = self.locals.outlasting
        for statement in body:
            self._uses[statement] = [
                s
                for s in accesses(statement).uses
                if s not in counters and s not in outlasting and s.role is not Role.CONSTANT
            ]
            own = (statement.counter.symbol,) if type(statement) is Do else ()
            for inner in bodies(statement):
                self._note_uses(inner, counters + own)

    def _step(self, statement: Statement, live: Live[Symbol]) -> UsesAndKills[Symbol]:
        found = accesses(statement)
        # Keeping all that is live after every statement would take quadratic memory.
        if type(statement) is Do:
            self._outliving[statement] = live
        elif self._has_last_reads:
            self._outliving[statement] = live.among(found.uses + found.kills)
        if statement not in self._needed and not self._has_effect(statement, live):
            return (), ()
        self._needed.add(statement)
        return self._uses[statement], found.kills

    def _is_wanted(self, symbol: Symbol, live: Live[Symbol]) -> bool:
        return symbol in live or not self.locals.is_local(symbol)

    def _has_effect(self, statement: Statement, live: Live[Symbol]) -> bool:
        match statement:
            case Assign(target, value):
                return self._is_wanted(target.symbol, live) and bare(value) != target
            case Do(counter, body=body):
                return self._is_wanted(counter.symbol, live) or any(map(self.is_needed, body))
            case If(_, then, otherwise):
                return any(map(self.is_needed, then + otherwise))
        return True
