"""Questions about the whole program that are not asked again after an edit of real arithmetic."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple, cast

from odyssey import cache
from odyssey.analysis.owner import Analyses
from odyssey.ir.traverse import walk
from odyssey.jobs.identities import Identities
from odyssey.jobs.skeletons import skeleton_identities

Inputs = TypeVarTuple("Inputs")
Result = TypeVar("Result")


def surveyed(
    survey: Callable[[Analyses, *Inputs], Result], analyses: Analyses, *inputs: *Inputs
) -> Result:
    """A survey may look only at its inputs and at skeletons.

    Its result may refer to statements and positions, but must not spell out a file or a line.
    """
    routines = analyses.program.values()
    statements = [statement for routine in routines for statement in walk(routine.body)]
    positions = [each.position for each in (*routines, *statements)]
    identities = Identities.joined([*map(skeleton_identities, routines)], (*statements, *positions))
    task = identities.digest_of((survey.__module__, survey.__qualname__, inputs))
    if (data := cache.fetch(key := cache.key(task, identities.digest))) is None:
        data = identities.dumps(survey(analyses.apart(), *inputs), analyses.program)
        cache.store(key, data)
    return cast(Result, identities.loads(data, analyses))
