"""Work on one routine at a time: on all cores, and only if the cache does not have the result.

A job is a function of a routine and an input. Its key is made of these two and the skeletons of all
that the routine calls, so it may look at nothing else. Its result always passes through a pickle,
and so is the same wherever it was worked out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from dataclasses import replace
from functools import cached_property
from typing import Generic, TypeVar, cast

from odyssey import cache, progress
from odyssey.analysis.owner import Analyses
from odyssey.diagnostics import SourceError, raise_errors
from odyssey.immutable import immutable
from odyssey.ir import GlobalName, Routine
from odyssey.ir.pickling import field_values
from odyssey.ir.traverse import walk
from odyssey.jobs.identities import Identities
from odyssey.jobs.skeletons import deep_digests, skeleton_identities
from odyssey.workers import cores, workers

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


class Jobs:
    def __init__(self, analyses: Analyses, need_arithmetic: bool = True) -> None:
        """Jobs that do not `need_arithmetic` depend on their own routine's skeleton alone."""
        self._analyses, self._need_arithmetic = analyses, need_arithmetic
        self._identities: dict[GlobalName, Identities] = {}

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
    ) -> list[Result]:
        """The results, in order. Raises one SourceError for those of all the jobs."""
        jobs = [self.job(name) for name, _ in inputs]
        keys = [self._key(work, job, given) for job, (_, given) in zip(jobs, inputs, strict=True)]
        found: list[bytes | SourceError | None] = [*map(cache.fetch, keys)]

        def do(index: int) -> bytes | SourceError:
            job = replace(jobs[index], analyses=self._analyses.apart())
            try:
                data = job.seal(work(job, inputs[index][1])).data
            except SourceError as error:
                return error
            cache.store(keys[index], data)
            return data

        sizes = {k: len([*walk(job.routine.body)]) for k, job in enumerate(jobs) if not found[k]}
        for done, (index, outcome) in enumerate(_completed(do, sizes), 1):
            found[index] = outcome
            progress.report(stage, len(jobs) - len(sizes) + done, len(jobs))
        raise_errors(
            d for error in found if isinstance(error, SourceError) for d in error.diagnostics
        )
        return [
            job.identities.loads(cast(bytes, data), self._analyses)
            for job, data in zip(jobs, found, strict=True)
        ]

    def _key(self, work: Callable[..., object], job: Job, given: object) -> str:
        task = job.identities.digest_of((work.__module__, work.__qualname__, given))
        return cache.key(task, job.identities.digest, self._relied_on[job.routine.name])

    @cached_property
    def _relied_on(self) -> dict[GlobalName, bytes]:
        return deep_digests(self._analyses)


def _completed(do: Callable[[int], Result], sizes: dict[int, int]) -> Iterator[tuple[int, Result]]:
    """The largest jobs are started first, so that the cores finish together."""
    order = sorted(sizes, key=lambda index: -sizes[index])
    if cores() < 2 or sum(sizes[index] for index in order[1:]) < _WORTH_FORKING:
        yield from ((index, do(index)) for index in order)
        return
    with workers(do, min(cores(), len(order))) as submit:
        futures = {submit(index): index for index in order}
        yield from ((futures[future], future.result()) for future in as_completed(futures))
