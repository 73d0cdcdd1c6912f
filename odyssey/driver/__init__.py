"""The passes in order."""

from odyssey.driver.facts import Analysis, RoutineFacts, analyze, analyze_sources, tape_costs
from odyssey.driver.generation import Output, derive, generate
from odyssey.driver.linearization import Linearization, given_sizes, linearize_head
from odyssey.driver.request import OPTIMISATIONS, Request, memory_limit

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
    "given_sizes",
    "linearize_head",
    "memory_limit",
    "tape_costs",
]
