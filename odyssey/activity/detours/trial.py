"""Activity in which text, words, files and routines without source carry derivatives too."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from odyssey.activity import forward_pass
from odyssey.activity.detours.steps import Step, Steps
from odyssey.activity.flow import UsefulPass
from odyssey.activity.solver import Bits
from odyssey.activity.statement_facts import Assignment, StatementFacts
from odyssey.activity.variants import CallingContext
from odyssey.analysis.callgraph import solve_bottom_up
from odyssey.analysis.selection import Selection
from odyssey.analysis.storage import Location
from odyssey.ir import Assign, Base, Call, Expr, GlobalName, Io, Ref, Routine, Statement


class Passage(NamedTuple):
    """A step that data takes on its way from --wrt to --of."""

    statement: Statement
    varied: set[Location]  # among its sources
    useful: set[Location]  # among its targets


class _DetourFacts(StatementFacts):
    def __init__(
        self,
        steps: Steps,
        taken: Mapping[Statement, Step],
        covered: Mapping[Statement, list[Location]],
    ) -> None:
        outside = (steps.library, steps.copies, *steps.written.values())
        super().__init__(steps.analyses, covered, outside)
        self.steps, self.taken = steps, taken

    def outputs(self, call: Call) -> Iterable[Location]:
        return self.taken.get(call, Step()).lost_targets

    def changed_by(self, call: Call) -> Iterable[Location]:
        return {*super().changed_by(call), *self.outputs(call)}

    def _operands(self, expr: Expr) -> tuple[Location, ...]:
        is_copy = expr.type.base is Base.CHARACTER and type(expr) is not Ref
        return self.steps.hidden_in([expr]) if is_copy else super()._operands(expr)

    def _assignment(self, statement: Statement) -> Assignment:
        own = super()._assignment(statement)
        if type(statement) is Assign and not statement.value.type.is_differentiable:
            own = own._replace(operands=())  # the value of an integer is not its bits
        if not (step := self.taken.get(statement)):
            return own
        sources, targets = step.sources + step.lost_sources, step.targets + step.lost_targets
        return Assignment(
            own.mentioned + sources,
            own.operands + sources,
            own.assigned + targets,
            own.replaced + step.replaced,
        )

    def _summary(self, routine: Routine) -> tuple[Bits, Bits]:
        touches, writes = super()._summary(routine)
        read, written = self._shared[routine.name]
        return touches | read | written, writes | written

    @cached_property
    def _shared(self) -> dict[GlobalName, tuple[Bits, Bits]]:
        """What the steps of each routine and its callees read and write, of all that is global."""
        found = dict.fromkeys(self.effects.program, (0, 0))
        for statement, step in self.taken.items():
            read, written = found[name := self.steps.hosts[statement].name]
            read |= self.bits(step.sources + step.lost_sources) & self.common
            found[name] = read, written | self.bits(step.targets + step.lost_targets) & self.common

        def summarise(name: GlobalName) -> tuple[Bits, Bits]:
            read, written = found[name]
            for callee in filter(found.__contains__, self.effects.graph[name]):
                read, written = read | found[callee][0], written | found[callee][1]
            return read, written

        solve_bottom_up(self.effects.graph, found, summarise)
        return found


class Trial:
    def __init__(
        self,
        steps: Steps,
        taken: Mapping[Statement, Step],
        selection: Selection,
        covered: Mapping[Statement, list[Location]],
    ) -> None:
        self._facts, self._selection = _DetourFacts(steps, taken, covered), selection
        self._forward, self._key, self._on_return = forward_pass(self._facts, selection)

    def is_ever_varied(self, places: Iterable[Location]) -> bool:
        ever = self._on_return
        for record in self._forward.records.values():
            ever |= record.ever
        return bool(self._facts.among(ever, places))

    def may_come_back(self) -> bool:
        """Whether varied data takes any step but a WRITE. This needs no backward pass."""
        taken = self._facts.taken
        return any(
            not {*varied}.isdisjoint(taken[s].sources + taken[s].lost_sources)
            for record in self._forward.records.values()
            for s, varied in record.varied.items()
            if varied and s in taken and not (type(s) is Io and s.keyword == "WRITE")
        )

    @cached_property
    def _contexts(self) -> list[CallingContext]:
        facts, backward = self._facts, UsefulPass(self._facts, self._forward)
        of = facts.bits(map(facts.location, self._selection.of))
        backward.solver.settle(lambda: backward.context(self._key, of))
        return [*backward.contexts.values()]

    @cached_property
    def passages(self) -> list[Passage]:
        """In the order of the text."""
        found: dict[Statement, list[Passage]] = defaultdict(list)
        for context in self._contexts:
            for statement, useful in context.assigned.items():
                if step := self._facts.taken.get(statement):
                    varied = {*context.varied[statement]} & {*step.sources, *step.lost_sources}
                    wanted = {*useful} & {*step.targets, *step.lost_targets}
                    found[statement] += (
                        [Passage(statement, varied, wanted)] if varied and wanted else []
                    )
        return [passage for s in self._facts.taken for passage in found.get(s, ())]

    def copied_texts(self) -> Iterator[tuple[Call, Location]]:
        """Where varied text is passed as an expression or returned by a function, and so moves."""
        has = self._facts.numbering.has
        for context in self._contexts:
            for call, inner in context.callees.items():
                for formal, actual, places in self._facts.arguments(call, inner.routine):
                    if formal.type.base is not Base.CHARACTER:
                        continue
                    if formal is inner.routine.result and self._is_written(inner, formal):
                        yield call, formal
                    elif type(actual) is not Ref and has(inner.inputs, formal):
                        yield from ((call, p) for p in places if p in context.varied[call])

    def _is_written(self, context: CallingContext, text: Location) -> bool:
        is_active = self._facts.numbering.has(context.active, text)
        return is_active and any(text in passage.useful for passage in self.passages)
