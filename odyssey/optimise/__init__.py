"""Rewrites for speed and readability. Each keeps the values of the user's own operations."""

from odyssey.ir import Routine
from odyssey.optimise.accumulate import accumulate
from odyssey.optimise.dead_code import remove_dead
from odyssey.optimise.fold import fold_temporaries
from odyssey.optimise.interleaving import mark_interleaved
from odyssey.optimise.jam import jam
from odyssey.optimise.masks import use_masks
from odyssey.optimise.reciprocals import use_reciprocals
from odyssey.optimise.share import share_subexpressions
from odyssey.optimise.sink import sink_temporaries
from odyssey.optimise.slicing import without_values
from odyssey.optimise.vectorise import vectorise
from odyssey.optimise.zeros import propagate_zeros

__all__ = [
    "accumulate",
    "jam",
    "mark_interleaved",
    "simplify",
    "use_masks",
    "use_reciprocals",
    "vectorise",
    "without_values",
]


def simplify(routine: Routine) -> Routine:
    """Tidy a generated routine: no term that is zero, no dead statement, no repeated work."""
    routine = remove_dead(propagate_zeros(routine))
    return fold_temporaries(sink_temporaries(share_subexpressions(routine)))
