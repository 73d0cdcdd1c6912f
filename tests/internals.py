"""What tests of whole programs use beyond the public API, so that a move is mended here alone.

The test of one pass or analysis imports its subject itself.
"""

from odyssey.derive.checkpoint.sites import site_of
from odyssey.driver import OPTIMISATIONS, Request, derive, generate, normalise
from odyssey.driver.facts import analyze, tape_costs

__all__ = [
    "OPTIMISATIONS",
    "Request",
    "analyze",
    "derive",
    "generate",
    "normalise",
    "site_of",
    "tape_costs",
]
