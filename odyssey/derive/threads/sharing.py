"""What a variant shares with other threads, and the linear statements that allow for it."""

from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from functools import cache

from odyssey.analysis.storage import NOTHING, Locations, Storage
from odyssey.derive.shadows import Shadows
from odyssey.derive.transpose import assignment
from odyssey.immutable import immutable
from odyssey.ir import (
    LOGICAL,
    Body,
    Call,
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
    Sync,
    Term,
)
from odyssey.ir.arrays import loop_nest, whole
from odyssey.ir.build import temporary
from odyssey.ir.edit import with_symbols
from odyssey.ir.expressions import CopyOf, primal_of
from odyssey.ir.threads import sync, threads_call


@immutable()
class PrivateSum:
    """Statements that read a thread's own copy of a derivative. Transposed, that is a reduction."""

    section: Ref  # of the variable
    shape: tuple[Range, ...]  # of the copy
    statements: Body
    argument: Ref | None = None  # of a call, if that alone is read from the copy
    number: int = 0  # among the copies of the variable that one call needs
    is_alone: bool = False  # no thread adds otherwise meanwhile, so the copy is added in one piece


@immutable()
class Sharing:
    changing: Locations = NOTHING  # other threads may write them
    has_turns: bool = False  # it is a team, whose threads may see one another's later writes
    hands_over: bool = False  # as in `Threads`
    contended: Mapping[Statement, Locations] = field(default_factory=dict)  # read by others too
    sums: tuple[PrivateSum, ...] = ()
    locked: tuple[Statement, ...] = ()  # calls whose rules add to what other threads add to
    has_lock: bool = False  # some variant has such a call, so all contended sums take its lock
    reaches: Mapping[Statement, int] = field(default_factory=dict)  # of loops, as in `Dealt`
    threadprivate: tuple[Symbol, ...] = ()  # of a team: those that have derivatives


class SharedReads:
    """Rewrites what each statement of a variant has been linearized to."""

    def __init__(self, sharing: Sharing, storage: Storage, shadows: Shadows) -> None:
        self.sharing, self.storage, self.shadows = sharing, storage, shadows
        self._copy_of = cache(self._new_copy)

    def __call__(self, source: Statement, made: Iterable[Statement]) -> Body:
        marked = (self._marked(source, statement) for statement in made)
        body = tuple(new for statement in marked for new in self._locked(source, statement))
        for total in (total for total in self.sharing.sums if source in total.statements):
            body = self._summed(total, source, body)
        return body

    def _locked(self, source: Statement, statement: Statement) -> Body:
        """An atomic addition does not keep a rule out, so it needs the rule's lock too."""
        is_rule = type(statement) is Call and source in self.sharing.locked
        is_atomic = type(statement) is Linear and any(t.is_contended for t in statement.terms)
        if not (self.sharing.has_lock and (is_rule or is_atomic)):
            return (statement,)
        at = statement.position.uncommented
        return sync(Sync.SUM, at), statement, sync(Sync.END_SUM, at)

    def _summed(self, total: PrivateSum, source: Statement, body: Body) -> Body:
        shared, at = self.shadows.of(total.section), source.position.uncommented
        own = self._copy_of(total.section.symbol, total.shape, total.number)

        def fetch(part: Ref) -> Body:
            term = Term((), part, is_contended=True)
            return self._locked(source, Linear(replace(part, symbol=own), (term,), at))

        def redirected(call: Statement, given: Ref) -> Statement:
            if type(call) is not Call:
                return call
            new = (replace(d, symbol=own) if d == given else d for d in call.derivatives)
            return replace(call, derivatives=tuple(new))

        if total.argument:
            body = tuple(redirected(s, self.shadows.of(total.argument)) for s in body)
        else:
            body = with_symbols(body, {shared.symbol: own})
        if source is total.statements[0]:
            at_once = total.is_alone or self.sharing.has_lock
            body = *(fetch(shared) if at_once else loop_nest(shared, fetch, at)), *body
        if source is total.statements[-1]:
            body = *body, Linear(replace(shared, symbol=own), (), at)
        return body

    def _new_copy(self, variable: Symbol, shape: tuple[Range, ...], _number: int) -> Symbol:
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
