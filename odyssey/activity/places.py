"""Where a statement stands in the user's source, after cloning, inlining and outlining."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from odyssey.activity import Activity
from odyssey.diagnostics import Position
from odyssey.ir import Do, Loop, Program, Routine, Statement
from odyssey.ir.traverse import walk


class Places:
    def __init__(self, original: Program) -> None:
        self._original = original

    @cached_property
    def _hosts(self) -> dict[Position, Routine]:
        routines = (routine for routine in self._original.values() if not routine.rule)
        return {s.position: routine for routine in routines for s in walk(routine.body)}

    def host(self, statement: Statement) -> Routine | None:
        """None for a statement that is ours alone."""
        return self._hosts.get(statement.position)

    def loop(self, loop: Do | Loop) -> Do | Loop | None:
        """As the user wrote it, with its label."""
        host = self.host(loop)
        loops = (s for s in walk(host.body if host else ()) if isinstance(s, Do | Loop))
        return next((s for s in loops if s.position == loop.position), None)


def derived_routines(found: Activity) -> Iterator[Routine]:
    """Callers first, each once."""
    variants = (found.head, *reversed(found.variants.values()))
    return iter(dict.fromkeys(v.routine for v in variants if not v.routine.rule))


def listed(names: Iterable[str], most: int = 4) -> str:
    *others, last = every = [*dict.fromkeys(names)]
    if len(every) > most:
        others, last = every[: most - 1], f"{len(every) - most + 1} more"
    return f"{', '.join(others)} and {last}" if others else last
