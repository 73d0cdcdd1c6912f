"""What a variant shares with other threads, and the linear statements that allow for it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from odyssey.analysis.storage import NOTHING, Locations, Storage
from odyssey.derive.shadows import Shadows
from odyssey.derive.transpose import assignment
from odyssey.ir import (
    LOGICAL,
    Body,
    Dealt,
    Derivative,
    Do,
    If,
    Linear,
    Range,
    Ref,
    Routine,
    Statement,
    Symbol,
    Term,
)
from odyssey.ir.arrays import loop_nest, whole
from odyssey.ir.build import temporary
from odyssey.ir.edit import with_symbols
from odyssey.ir.expressions import CopyOf, primal_of
from odyssey.ir.threads import threads_call


@dataclass(frozen=True)
class PrivateSum:
    """Statements that read a thread's own copy of a derivative. Transposed, that is a reduction."""

    section: Ref  # of the variable
    shape: tuple[Range, ...]  # of the copy
    statements: Body
    is_alone: bool = False  # no thread adds otherwise meanwhile, so the copy is added in one piece


@dataclass(frozen=True)
class Sharing:
    changing: Locations = NOTHING  # other threads may write them
    has_turns: bool = False  # it is a team, whose threads may see one another's later writes
    hands_over: bool = False  # as in `Threads`
    contended: Mapping[Statement, Locations] = field(default_factory=dict)  # read by others too
    sums: tuple[PrivateSum, ...] = ()
    reaches: Mapping[Statement, int] = field(default_factory=dict)  # of loops, as in `Dealt`
    threadprivate: tuple[Symbol, ...] = ()  # of a team: those that have derivatives


class SharedReads:
    """Rewrites what each statement of a variant has been linearized to."""

    def __init__(self, sharing: Sharing, storage: Storage, shadows: Shadows) -> None:
        self.sharing, self.storage, self.shadows = sharing, storage, shadows
        self._copy_of = cache(self._new_copy)

    def __call__(self, source: Statement, made: Iterable[Statement]) -> Body:
        body = tuple(self._marked(source, statement) for statement in made)
        for total in (total for total in self.sharing.sums if source in total.statements):
            body = self._summed(total, source, body)
        return body

    def _summed(self, total: PrivateSum, source: Statement, body: Body) -> Body:
        shared, at = self.shadows.of(total.section), source.position.uncommented
        own = self._copy_of(total.section.symbol, total.shape)

        def fetch(part: Ref) -> Body:
            return (Linear(replace(part, symbol=own), (Term((), part, is_contended=True),), at),)

        body = with_symbols(body, {shared.symbol: own})
        if source is total.statements[0]:
            body = *(fetch(shared) if total.is_alone else loop_nest(shared, fetch, at)), *body
        if source is total.statements[-1]:
            body = *body, Linear(replace(shared, symbol=own), (), at)
        return body

    def _new_copy(self, variable: Symbol, shape: tuple[Range, ...]) -> Symbol:
        shadow, primal = self.shadows[variable], replace(variable, origin=CopyOf(variable))
        return Symbol(f"{shadow.name}_OWN", shadow.type, shape, origin=Derivative(primal))

    def _marked(self, source: Statement, statement: Statement) -> Statement:
        if type(statement) is Do and source in self.sharing.reaches:
            return replace(statement, dealt=Dealt(self.sharing.reaches[source]))
        if type(statement) is not Linear or not (places := self.sharing.contended.get(source)):
            return statement

        def marked(term: Term) -> Term:
            place = self.storage.location(primal_of(term.operand.symbol))
            return replace(term, is_contended=place in places)

        return replace(statement, terms=tuple(map(marked, statement.terms)))


def on_arrival(routine: Routine, sharing: Sharing, shadows: Shadows) -> Body:
    """The head clears its own thread's THREADPRIVATE derivatives. The others do so themselves."""
    at, is_new = routine.position, temporary("IS_NEW", LOGICAL)
    zeros = tuple(assignment(Linear(shadows.of(whole(s)), (), at)) for s in sharing.threadprivate)
    ask = threads_call("ODYSSEY_IS_NEW", at, result=is_new)
    return (ask, If(is_new, zeros, (), at)) if zeros else ()
