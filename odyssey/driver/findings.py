"""The warnings and notes of a run."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

from odyssey.analysis.owner import Analyses
from odyssey.diagnostics import Diagnostic, raise_errors
from odyssey.ir import GlobalName, Purpose
from odyssey.ir.names import has_purpose, root_of
from odyssey.workers import aside


class Findings:
    """In the order of the passes, whenever and wherever each is looked for."""

    def __init__(self) -> None:
        self._sources: list[Callable[[], list[Diagnostic]]] = []

    def add(self, found: Iterable[Diagnostic]) -> None:
        self._sources.append([*found].copy)

    def defer(self, find: Callable[[], list[Diagnostic]]) -> None:
        """For what no pass waits for."""
        self._sources.append(cache(find))

    def look_aside(self) -> None:
        """Starts to look for all that is deferred, on a spare core."""
        sources = self._sources
        self._sources = [aside(lambda: [found for source in sources for found in source()])]

    def all(self) -> tuple[Diagnostic, ...]:
        """Each once, though clones repeat it."""
        first: dict[object, Diagnostic] = {}
        for found in (found for source in self._sources for found in source()):
            first.setdefault((found.position, found.message), found)
        return tuple(first.values())


def with_chains(
    found: Iterable[Diagnostic], analyses: Analyses, head: GlobalName
) -> list[Diagnostic]:
    """With the calls that lead to each from the head. Raises SourceError for the errors."""
    raise_errors(found := list(found))
    paths, program = analyses.graph.shortest_paths(head) if found else {}, analyses.program

    def chain(own: tuple[str, ...]) -> tuple[str, ...]:
        names = [*paths.get(own[0], [])[:-1], *own] if own else []
        named = (name for name in names if not has_purpose(name, Purpose.TEAM))
        return tuple(program[n].source_name if n in program else root_of(n) for n in named)

    return [replace(finding, chain=chain(finding.chain)) for finding in found]
