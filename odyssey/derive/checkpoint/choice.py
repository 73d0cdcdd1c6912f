"""Which loops and calls are worth checkpointing, when all that is given is a limit on memory.

A checkpoint costs a snapshot each time that it is reached, even if the tape then turns out to fit.
So outside all loops nearly anything that tapes is taken, and inside one only what repeats.
"""

from collections.abc import Iterable, Mapping
from functools import cache

from odyssey.analysis.accesses import accesses
from odyssey.analysis.callgraph import reaching, repeated
from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import members
from odyssey.derive.checkpoint.outline import is_loop, live_scalars, outline
from odyssey.derive.checkpoint.sites import Allowance, CheckpointSite, site_of
from odyssey.derive.checkpoint.state import disturbed
from odyssey.derive.reverse.cost import Cost
from odyssey.diagnostics import Diagnostic, SourceError
from odyssey.ir import (
    Body,
    Call,
    Do,
    Expr,
    GlobalName,
    Loop,
    Program,
    Purpose,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.build import ZERO, sub
from odyssey.ir.constants import integer_value
from odyssey.ir.names import has_purpose
from odyssey.ir.traverse import bodies, calls, references, symbols, walk

_FEW_TRIPS = 16


def worthwhile(
    effects: Effects, head: GlobalName, costs: Iterable[Cost]
) -> dict[CheckpointSite, Allowance]:
    """`costs` are those of the cotangent without checkpoints."""
    choice = _Choice(effects, list(costs))
    choice.visit(head, None)
    last = [site for site, is_outermost in choice.found.items() if is_outermost and not site.callee]
    return {
        site: Allowance(ZERO, 2 if is_outermost and site not in last[-1:] else 1)
        for site, is_outermost in choice.found.items()
    }


def replayable(
    program: Program, chosen: Mapping[CheckpointSite, Allowance], sizes: Mapping[Symbol, Expr]
) -> tuple[dict[CheckpointSite, Allowance], list[Diagnostic]]:
    """Without those that cannot be replayed. Missing source in a loop is the user's to mend."""
    sites, warnings = dict(chosen), list[Diagnostic]()
    while faults := _faults(program, sites, sizes):
        for error in faults:
            fault = error.diagnostic
            if not (site := next((s for s in sites if s.position == fault.position), None)):
                continue  # a clone has said the same
            if not site.callee and fault.code == "missing-source":
                raise error
            del sites[site]
            if not site.callee:
                advice = f"Its whole tape is kept, which may exceed --memory. {fault.advice}"
                warnings.append(
                    Diagnostic("warning", fault.code, fault.message, fault.position, advice.strip())
                )
    return sites, warnings


def _faults(
    program: Program, sites: Mapping[CheckpointSite, Allowance], sizes: Mapping[Symbol, Expr]
) -> list[SourceError]:
    """As many as one trial can find, since each costs an analysis of the whole program."""
    try:
        analyses = Analyses(outline(Analyses(program), sites, 0, sizes))
    except SourceError as error:
        return [error]
    found = []
    for loop in filter(is_loop, analyses.program.values()):
        try:
            disturbed(loop, analyses, analyses.effects.summaries[loop.name].reads)
        except SourceError as error:
            found.append(error)
    return found


class _Choice:
    def __init__(self, effects: Effects, costs: list[Cost]) -> None:
        self.effects = effects
        self.found: dict[CheckpointSite, bool] = {}  # whether it is outside all loops
        self.reversed = {(c.routine, s.position) for c in costs for s in c.around}
        self.keeping = {(c.routine, s.position) for c in costs if c.kept for s in c.around}
        owners = {cost.routine for cost in costs if cost.kept}
        self.taping = reaching(
            effects.graph, (n for n, r in effects.program.items() if r.source_name in owners)
        )
        self.looping = reaching(
            effects.graph, (n for n, r in effects.program.items() if _depth(r.body))
        )
        self.often = repeated(effects.graph, effects.program)
        self.open: set[GlobalName] = set()  # the routines being visited
        self.visit = cache(self._visit)

    def _visit(self, name: GlobalName, in_repetition: bool | None) -> bool:
        """Says whether it took anything. `in_repetition` is None outside all loops."""
        routine = self.effects.program[name]
        if name in self.open or routine.rule or routine.threads.team:
            return False
        if in_repetition is None and name in self.often:
            in_repetition = False  # the calls that are in loops would take the snapshots too
        self.open.add(name)
        has_taken = self._body(routine, routine.body, in_repetition)
        self.open.remove(name)
        return has_taken

    def _body(self, routine: Routine, body: Body, in_repetition: bool | None) -> bool:
        return any([self._statement(routine, s, in_repetition) for s in body])  # noqa: C419

    def _statement(self, routine: Routine, statement: Statement, inside: bool | None) -> bool:
        if (site := site_of(routine, statement)) is None:
            return any([self._body(routine, b, inside) for b in bodies(statement)])  # noqa: C419
        if type(statement) is Call:
            if has_purpose(statement.callee_name, Purpose.LIMIT):
                return False
            if (callee := statement.callee_name) not in self.taping or self.visit(callee, inside):
                return callee in self.taping
            is_taken = inside is None and callee in self.looping
        else:
            assert isinstance(statement, Do | Loop)
            is_taken = self._tapes(site, statement) and self._is_long(statement, inside)
        if is_taken:
            self.found.setdefault(site, inside is None)
        if is_taken and isinstance(statement, Do | Loop):
            self._body(routine, statement.body, not self._indexed(statement, only_written=True))
        return is_taken

    def _tapes(self, site: CheckpointSite, loop: Do | Loop) -> bool:
        has_call = any(call.callee_name in self.taping for call in calls(loop.body))
        return site[:2] in self.keeping or (has_call and site[:2] in self.reversed)

    def _is_long(self, loop: Do | Loop, in_repetition: bool | None) -> bool:
        """Whether its tape may be far larger than the data that it works on."""
        has_call = any(call.callee_name in self.looping for call in calls(loop.body))
        if in_repetition is None:
            return has_call or not self._is_sweep(loop)
        trips = integer_value(sub(loop.stop, loop.start)) if type(loop) is Do else None
        if trips is not None and abs(trips) < _FEW_TRIPS:
            return False
        if has_call or _depth(loop.body):
            return not self._indexed(loop, only_written=True)
        return in_repetition and not self._indexed(loop, only_written=False)

    def _indexed(self, loop: Do | Loop, only_written: bool) -> set[Symbol]:
        """The arrays that the counter runs through."""
        if type(loop) is not Do:
            return set()
        written, location = self.effects.of(loop).writes, self.effects.storage.location
        return {
            ref.symbol
            for statement in walk(loop.body)
            for ref in references(statement)
            if any(loop.counter.symbol in symbols(subscript) for subscript in ref.subscripts)
            and (not only_written or location(ref.symbol) in written)
        }

    def _is_sweep(self, loop: Do | Loop) -> bool:
        """Whether it is a nest that assigns each element once, and carries no real scalar."""
        carried = live_scalars(self.effects, loop.body) & self.effects.of(loop).writes
        variables = (members(place)[0] for place in carried)
        if any(v.type.is_differentiable and not v.shape for v in variables):
            return False
        arrays = {t.symbol for s in walk(loop.body) for t in accesses(s).writes if t.subscripts}
        rank = max((len(array.shape) for array in arrays), default=0)
        return arrays <= self._indexed(loop, only_written=True) and _depth((loop,)) <= rank


def _depth(body: Body) -> int:
    """Of the deepest nest of loops."""
    depths = (isinstance(s, Do | Loop) + _depth(inner) for s in body for inner in bodies(s))
    return max(depths, default=0)
