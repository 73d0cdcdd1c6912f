"""Where a statement stands in the user's source, after cloning, inlining and outlining."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from odyssey.activity import Activity
from odyssey.diagnostics import Position
from odyssey.ir import Do, Loop, Program, Routine, Statement
from odyssey.ir.traverse import walk


class Places:
    def __init__(self, original: Program, program: Program) -> None:
        reached = {routine.source_name for routine in program.values()}
        self._routines = [r for r in original.values() if r.source_name in reached and not r.rule]

    @cached_property
    def _hosts(self) -> dict[Position, list[Routine]]:
        """Entries share their statements, and so do routines that include them."""
        found = defaultdict(list)
        for routine in self._routines:
            for at in {statement.position for statement in walk(routine.body)}:
                found[at].append(routine)
        return found

    def host(self, routine: Routine, statement: Statement) -> Routine | None:
        """For a statement that is now in this routine. None if it is ours alone."""
        hosts = self._hosts.get(statement.position, [])
        return min(hosts, key=lambda host: host.source_name != routine.source_name, default=None)


def as_written(host: Routine, loop: Do | Loop) -> Do | Loop | None:
    """With the label that inlining takes away."""
    loops = (statement for statement in walk(host.body) if isinstance(statement, Do | Loop))
    return next((other for other in loops if other.position == loop.position), None)


def derived_routines(found: Activity) -> Iterator[Routine]:
    """Callers first, each once."""
    variants = (found.head, *reversed(found.variants.values()))
    return iter(dict.fromkeys(v.routine for v in variants if not v.routine.rule))


def listed(names: Iterable[str], most: int = 4) -> str:
    *others, last = every = [*dict.fromkeys(names)]
    if len(every) > most:
        others, last = every[: most - 1], f"{len(every) - most + 1} more"
    return f"{', '.join(others)} and {last}" if others else last
