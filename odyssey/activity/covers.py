"""The real arrays that a loop or a call overwrites whole, and so whose old derivatives are gone."""

from functools import cache, lru_cache

from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Location, members
from odyssey.ir import Call, Do, Routine, Statement
from odyssey.ir.traverse import walk
from odyssey.jobs import Job, Jobs


@lru_cache(1)  # the trials of activity ask too
def covered_arrays(analyses: Analyses) -> dict[Statement, list[Location]]:
    routines = analyses.program.values()
    inputs = [(routine.name, None) for routine in routines]
    found = Jobs(analyses, need_arithmetic=False).run(
        "Finding overwritten arrays", _covered, inputs
    )
    return {
        statement: places
        for routine, covered in zip(routines, found, strict=True)
        for statement, places in zip(_loops_and_calls(routine), covered, strict=True)
        if places
    }


def _loops_and_calls(routine: Routine) -> list[Statement]:
    return [statement for statement in walk(routine.body) if isinstance(statement, Do | Call)]


def _covered(job: Job, _: None) -> list[list[Location]]:
    storage, sections = job.analyses.storage, job.analyses.sections

    order = cache(job.identities.digest_of)  # a set has none that is repeatable

    def is_real_array(place: Location) -> bool:
        array = members(place)[0]
        return bool(array.shape) and array.type.is_differentiable and storage.fills(array)

    def covered(statement: Statement) -> list[Location]:
        arrays = sorted(filter(is_real_array, job.analyses.effects.of(statement).writes), key=order)
        return [a for a in arrays if sections.must_cover(job.routine, statement, members(a)[0])]

    return [*map(covered, _loops_and_calls(job.routine))]
