"""The list of passes, and the schedule of the jobs that carry them out."""

from odyssey.driver.copying import generate_copy
from odyssey.driver.generation import Output, derive, generate
from odyssey.driver.linearization import Linearization, linearize_head, normalise
from odyssey.driver.request import OPTIMISATIONS, Request, memory_limit
from odyssey.driver.size_option import given_sizes

__all__ = [
    "OPTIMISATIONS",
    "Linearization",
    "Output",
    "Request",
    "derive",
    "generate",
    "generate_copy",
    "given_sizes",
    "linearize_head",
    "memory_limit",
    "normalise",
]
