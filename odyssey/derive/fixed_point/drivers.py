"""The derivatives of LIMIT. They carry out what `limits.f90.in` decides.

The step is made at the limit with no I/O, and all that it changes is put back.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import reduce

from odyssey.analysis.owner import Analyses
from odyssey.derive.checkpoint.state import box, used_section, variables_of
from odyssey.derive.derivation import Linearized, call_of, subroutine
from odyssey.derive.mpi.agreement import communicates
from odyssey.derive.repetition import refuse_repetition, saved_and_restored, unseen
from odyssey.derive.reverse.sweeps import backward_name, forward_name
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    LOGICAL,
    Block,
    Body,
    Const,
    Exit,
    If,
    Loop,
    Maker,
    Ref,
    Routine,
    Statement,
    Symbol,
    Tag,
)
from odyssey.ir.build import both, compare, runtime_call, string, temporary
from odyssey.ir.constants import constant_value
from odyssey.ir.traverse import calls
from odyssey.runtime import watcher_name


class LimitDrivers:
    def __init__(self, linearized: Linearized, analyses: Analyses) -> None:
        """Raises SourceError if the step cannot be made again unseen."""
        self.linearized, self.analyses = linearized, analyses
        self.routine = routine = analyses.program[linearized.routine.name]
        self.at, self.call = routine.position, next(calls(linearized.routine.body))
        refuse_repetition(routine, analyses.effects)
        written = analyses.effects.summaries[routine.name].writes
        self.variables = variables_of(routine, analyses.effects)
        changed = [v for v in self.variables if analyses.storage.location(v) in written]
        # The routine's own loop makes no trip, so sizes must come from the step alone.
        self.step = replace(routine, body=(next(calls(routine.body)),))
        self.state = [used_section(self.step, variable, analyses) for variable in changed]

    def tangent(self) -> Routine:
        call, derivatives = self.call, self.linearized.derivatives
        save, restore = saved_and_restored(self.state, self.at)
        step = call_of(call.variant, (*call.args, *call.derivatives), call)
        body = (
            *save,
            *self._until_settled((*unseen((step,), self.at), *restore), self.state, True),
        )
        return subroutine(
            self.routine, self.linearized.name, (*self.routine.dummies, *derivatives), body
        )

    def sweeps(self, step_needs: Iterable[Symbol]) -> tuple[Body, Body]:
        """The adjoints of the step's inputs are sums over the repeats, and are watched too."""
        call, analyses = self.call, self.analyses
        save, restore = saved_and_restored(self.state, self.at)
        record = call_of(forward_name(call.variant), call.args, call)
        undo = call_of(
            backward_name(call.variant), (*map(Ref, step_needs), *call.derivatives), call
        )
        watched = {section.symbol: section for section in self.state}
        for variable in self.variables:
            if variable not in watched and self._has_derivative(variable):
                with suppress(SourceError):  # an input of unknown size
                    watched[variable] = used_section(self.step, variable, analyses)
        again = runtime_call("ODYSSEY_REREAD", (), self.at), undo
        are_all = all(v in watched for v in self.variables if self._has_derivative(v))
        backward = self._until_settled(again, watched.values(), are_all)
        return (*save, *unseen((record,), self.at), *restore), backward

    def _has_derivative(self, variable: Symbol) -> bool:
        is_active = self.analyses.storage.location(variable) in self.linearized.active
        return is_active and variable.type.is_differentiable

    def _until_settled(self, repeat: Body, sections: Iterable[Ref], are_all: bool) -> Body:
        """`are_all`: the sections hold every derivative that the repeats change."""
        at, done = self.at, Tag()
        is_due, has_settled = temporary("DUE", LOGICAL), temporary("SETTLED", LOGICAL)
        where = string(self.linearized.place)
        is_shared = communicates(self.routine, self.analyses.effects)
        are_all = are_all and not is_shared  # other ranks hold the rest
        module = Maker.MESSAGES if is_shared else Maker.RUNTIME
        question = "ODYSSEY_MPI_HAS_SETTLED" if is_shared else "ODYSSEY_HAS_SETTLED"
        test = (
            *(self._watch(section) for section in sections if self._has_derivative(section.symbol)),
            runtime_call(question, (where,), at, has_settled, module),
            If(has_settled, (Exit(done, at),), (), at),
        )
        body = (*repeat, runtime_call("ODYSSEY_IS_DUE", (), at, is_due), If(is_due, test, (), at))
        begin = runtime_call("ODYSSEY_BEGIN_LIMIT", (Const(are_all, LOGICAL),), at)
        return begin, Block(done, (Loop(body, at),), at)

    def _watch(self, section: Ref) -> Statement:
        """From its first element to its last."""
        shadow, bounds = self.linearized.shadows[section.symbol], box(section)
        ends = tuple(Ref(shadow, tuple(pair[k] for pair in bounds)) for k in (0, 1))
        watch = runtime_call(watcher_name(section.type), ends, self.at)
        tests = [compare(low, ".LE.", high) for low, high in bounds]
        unsure = [test for test in tests if not constant_value(test)]
        return If(reduce(both, unsure), (watch,), (), self.at) if unsure else watch
