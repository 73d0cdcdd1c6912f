"""The list of passes, and the schedule of the jobs that carry them out."""

from odyssey.driver.copying import generate_copy
from odyssey.driver.facts import Analysis, RoutineFacts, analyze, analyze_sources, tape_costs
from odyssey.driver.generation import Output, derive, generate
from odyssey.driver.linearization import Linearization, linearize_head, normalise
from odyssey.driver.request import OPTIMISATIONS, Request, memory_limit
from odyssey.driver.size_option import given_sizes

__all__ = [
    "OPTIMISATIONS",
    "Analysis",
    "Linearization",
    "Output",
    "Request",
    "RoutineFacts",
    "analyze",
    "analyze_sources",
    "derive",
    "generate",
    "generate_copy",
    "given_sizes",
    "linearize_head",
    "memory_limit",
    "normalise",
    "tape_costs",
]
