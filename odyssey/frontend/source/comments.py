"""Which comments of a program unit are its own, and so go into the routines derived from it."""

import re
from collections.abc import Iterator, Sequence

from odyssey.frontend.source.lines import SourceLine

MOST_HEADING_LINES = 30

_DECLARATION = re.compile(r"(?:INTEGER|REAL|DOUBLE|COMPLEX|LOGICAL|CHARACTER|COMMON)[^=]*+")


def own_comments(lines: Sequence[SourceLine]) -> Iterator[tuple[str, ...]]:
    """For each statement. Declarations and lines of included files keep only their directives."""
    if not lines:
        return
    own = lines[0].origin, lines[-1].origin
    yield _heading(lines[0])
    for line in lines[1:]:
        comments = line.position.comments
        if comments and (line.origin not in own or _DECLARATION.fullmatch(line.text)):
            comments = _directives(comments)
        yield comments


def _heading(line: SourceLine) -> tuple[str, ...]:
    """A long heading is mostly a licence, a manual, or headers that were expanded beforehand."""
    comments = line.position.comments
    for start in (0, line.last_paragraph):
        if len(comments) - start <= MOST_HEADING_LINES:
            return _directives(comments[:start]) + comments[start:]
    return _directives(comments)


def _directives(comments: tuple[str, ...]) -> tuple[str, ...]:
    return tuple([text for text in comments if text[:1] == "$" and text[1:2].isalpha()])
