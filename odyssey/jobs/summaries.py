"""The costly summaries of array sections go through the cache, so that workers share them."""

import time
from collections.abc import Callable, Mapping

from odyssey import cache
from odyssey.analysis.owner import Analyses
from odyssey.analysis.sections.summaries import Summary
from odyssey.ir import GlobalName, Routine
from odyssey.jobs.skeletons import skeleton_identities

_WORTH_STORING = 0.004  # seconds


def through_cache(
    analyses: Analyses,
    deep_digests: Mapping[GlobalName, bytes],
    routine: Routine,
    subject: object,
    work_out: Callable[[], Summary],
) -> Summary:
    identities = skeleton_identities(routine)
    relied_on = deep_digests[routine.name]
    key = cache.key(b"summary", identities.digest_of(subject), identities.digest, relied_on)
    if data := cache.fetch(key):
        stored: Summary = identities.loads(data, analyses)
        return stored
    start, found = time.process_time(), work_out()
    if time.process_time() - start > _WORTH_STORING:
        cache.store(key, identities.dumps(found, analyses.program))
    return found
