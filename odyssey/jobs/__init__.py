"""Work on one routine at a time: on all cores, and only if the cache does not have the result.

A job is a function of a routine and an input. Its key is made of these two and the skeletons of all
that the routine calls, so it may look at nothing else. Its input and its result always pass through
a pickle, and so are the same wherever it is done.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar, cast

from odyssey import cache, progress
from odyssey.analysis.owner import Analyses
from odyssey.diagnostics import SourceError, raise_errors
from odyssey.immutable import immutable
from odyssey.ir import GlobalName, Routine
from odyssey.ir.pickling import field_values
from odyssey.ir.traverse import walk
from odyssey.jobs.identities import Identities
from odyssey.jobs.skeletons import deep_digests, skeleton_identities
from odyssey.jobs.summaries import through_cache
from odyssey.workers import Pool, cores

Input = TypeVar("Input")
Result = TypeVar("Result")
_WORTH_FORKING = 150  # statements, beside those of the largest job


@immutable()
class Sealed(Generic[Result]):
    """A large result, left as bytes until another job of the same routine needs it."""

    routine: GlobalName
    data: bytes


@immutable()
class Job:
    """What a job's function is given beside its input."""

    routine: Routine
    analyses: Analyses
    identities: Identities

    def seal(self, value: Result) -> Sealed[Result]:
        return Sealed(self.routine.name, self.identities.dumps(value, self.analyses.program))

    def open(self, sealed: Sealed[Result]) -> Result:
        assert sealed.routine == self.routine.name
        return cast(Result, self.identities.loads(sealed.data, self.analyses))


class _Order(NamedTuple):
    """A job as it is sent to a worker."""

    work: Callable[[Job, Any], object]
    given: Sealed[Any]
    key: str


_Outcome = bytes | SourceError


class Jobs:
    def __init__(self, analyses: Analyses, need_arithmetic: bool = True) -> None:
        """Jobs that do not `need_arithmetic` depend on their own routine's skeleton alone."""
        self._analyses, self._need_arithmetic = analyses, need_arithmetic
        self._identities: dict[GlobalName, Identities] = {}
        self._pool = Pool(self._do)

    def keeping_workers(self, routines: Iterable[GlobalName]) -> AbstractContextManager[None]:
        """For several runs on these routines. The workers then keep the summaries they work out."""
        for name in routines:
            self.job(name)  # once, and not in each worker
        return self._pool

    def job(self, name: GlobalName) -> Job:
        program = self._analyses.program
        if name not in self._identities:
            self._identities[name] = self._identify(program[name])
        return Job(program[name], self._analyses, self._identities[name])

    def _identify(self, routine: Routine) -> Identities:
        if not self._need_arithmetic:
            return skeleton_identities(routine)
        program, graph = self._analyses.program, self._analyses.graph
        formals = [program[callee].formals for callee in graph[routine.name] if callee in program]
        return Identities((field_values(routine), formals))

    def open(self, sealed: Sealed[Result]) -> Result:
        return self.job(sealed.routine).open(sealed)

    def run(
        self,
        stage: str,
        work: Callable[[Job, Input], Result],
        inputs: Sequence[tuple[GlobalName, Input]],
        meanwhile: Callable[[], object] = lambda: None,
    ) -> list[Result]:
        """The results, in order. Raises one SourceError for those of all the jobs.

        This process does what it has to do `meanwhile` when the workers have started.
        """
        jobs = [self.job(name) for name, _ in inputs]
        keys = [self._key(work, job, given) for job, (_, given) in zip(jobs, inputs, strict=True)]
        found: list[_Outcome | None] = [*map(cache.fetch, keys)]
        orders = {
            index: _Order(work, job.seal(given), key)
            for index, (job, (_, given), key) in enumerate(zip(jobs, inputs, keys, strict=True))
            if not found[index]
        }
        for done, (index, outcome) in enumerate(self._completed(orders, meanwhile), 1):
            found[index] = outcome
            progress.report(stage, len(jobs) - len(orders) + done, len(jobs))
        raise_errors(
            d for error in found if isinstance(error, SourceError) for d in error.diagnostics
        )
        return [
            job.identities.loads(cast(bytes, data), self._analyses)
            for job, data in zip(jobs, found, strict=True)
        ]

    def _completed(
        self, orders: dict[int, _Order], meanwhile: Callable[[], object]
    ) -> Iterator[tuple[int, _Outcome]]:
        """The largest jobs are started first, so that the cores finish together."""
        analyses, program = self._analyses, self._analyses.program
        analyses.sections.recall_summaries_by(partial(through_cache, analyses, self._relied_on))
        sizes = {k: len([*walk(program[order.given.routine].body)]) for k, order in orders.items()}
        queue = sorted(sizes, key=lambda index: -sizes[index])
        is_shared = sum(sizes[index] for index in queue[1:]) >= _WORTH_FORKING and cores() > 1
        if not (is_shared or self._pool.has_workers):
            meanwhile()
            yield from ((index, self._do(orders[index])) for index in queue)
            return
        with self._pool:
            futures = {self._pool.submit(orders[index]): index for index in queue}
            meanwhile()
            yield from ((futures[future], future.result()) for future in as_completed(futures))

    def _do(self, order: _Order) -> _Outcome:
        job = replace(self.job(order.given.routine), analyses=self._analyses.apart())
        try:
            data = job.seal(order.work(job, job.open(order.given))).data
        except SourceError as error:
            return error
        cache.store(order.key, data)
        return data

    def _key(self, work: Callable[..., object], job: Job, given: object) -> str:
        task = job.identities.digest_of((work.__module__, work.__qualname__, given))
        return cache.key(task, job.identities.digest, self._relied_on[job.routine.name])

    @cached_property
    def _relied_on(self) -> dict[GlobalName, bytes]:
        return deep_digests(self._analyses)
