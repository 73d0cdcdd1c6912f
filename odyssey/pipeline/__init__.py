"""The passes in order."""

from odyssey.pipeline.generation import Output, derive, generate
from odyssey.pipeline.linearization import Study, given_sizes, study
from odyssey.pipeline.request import OPTIMISATIONS, Request, memory_limit
from odyssey.pipeline.survey import Analysis, RoutineFacts, analyze, analyze_sources, tape_costs

__all__ = [
    "OPTIMISATIONS",
    "Analysis",
    "Output",
    "Request",
    "RoutineFacts",
    "Study",
    "analyze",
    "analyze_sources",
    "derive",
    "generate",
    "given_sizes",
    "memory_limit",
    "study",
    "tape_costs",
]
