"""Finds the directives among comments: Odyssey's own, and some of Tapenade's."""

import re
from collections.abc import Iterable, Iterator

from odyssey.diagnostics import Position
from odyssey.ir.directives import (
    Checkpoint,
    Directive,
    FixedPoint,
    LinearSolve,
    Passive,
)

_CHECKPOINT = re.compile(r"\$ODYSSEY\s+CHECKPOINT\b(.*)", re.IGNORECASE)
_BINOMIAL = re.compile(r"\$AD\s+BINOMIAL-CKP\b\s*\S*\s*(\S*)", re.IGNORECASE)  # steps, snapshots
_FIXED_POINT = re.compile(r"\$(?:ODYSSEY\s+FIXED-POINT|AD\s+FP-LOOP)\b", re.IGNORECASE)
_WITH_NAMES = re.compile(r"\$ODYSSEY\s+(LINEAR-SOLVE|PASSIVE)\b([^!]*)", re.IGNORECASE)


def with_comments(position: Position, comments: tuple[str, ...]) -> Position:
    """A directive stays among the comments too, so that it is printed with them."""
    directives = tuple(_directives(comments))
    return Position(position.file, position.line, position.column, comments, directives)


def _directives(comments: tuple[str, ...]) -> Iterator[Directive]:
    for comment in comments:
        if found := _CHECKPOINT.match(comment) or _BINOMIAL.match(comment):
            yield Checkpoint(found[1].partition("!")[0].strip())
        elif _FIXED_POINT.match(comment):
            yield FixedPoint()
        elif found := _WITH_NAMES.match(comment.upper()):
            names = tuple(found[2].replace(",", " ").split())
            yield Passive(names) if found[1] == "PASSIVE" else LinearSolve(names)


def for_the_routine(positions: Iterable[Position]) -> tuple[Directive, ...]:
    """Those that may stand anywhere in a routine, among its declarations too."""
    found = (directive for position in positions for directive in _directives(position.comments))
    return tuple(directive for directive in found if isinstance(directive, LinearSolve | Passive))
