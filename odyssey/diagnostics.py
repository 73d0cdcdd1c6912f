"""What Odyssey has to say about a program, and where."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal

from odyssey.immutable import immutable

if TYPE_CHECKING:
    from odyssey.ir.directives import Directive

Severity = Literal["error", "warning", "note"]


@immutable(slots=True)
class Position:
    """Where a statement starts in the user's files, with the comment lines above it.

    `directives` are what those comments ask of Odyssey.
    """

    file: str
    line: int
    column: int = 7
    comments: tuple[str, ...] = field(default=(), compare=False)
    directives: "tuple[Directive, ...]" = field(default=(), compare=False, repr=False)

    @property
    def uncommented(self) -> "Position":
        """For a statement of ours, which must not take the comments of the user's."""
        is_bare = not (self.comments or self.directives)
        return self if is_bare else Position(self.file, self.line, self.column)

    @property
    def brief(self) -> str:
        """For generated code, which must not depend on where the sources lie.

        There a character stands for a byte, and a string cannot hold control characters.
        """
        name = re.sub(rb"[\x00-\x1f\x7f]", b"?", os.fsencode(PurePath(self.file).name))
        return f"{name.decode('latin-1')}:{self.line}"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Diagnostic:
    severity: Severity
    code: str
    message: str
    position: Position | None = None
    advice: str = ""  # what was done about it, or what the user can do
    chain: tuple[str, ...] = ()  # the routines that lead there, outermost first
    remedies: tuple[str, ...] = ()  # options that may mend it, as typed, the likeliest first


class SourceError(Exception):
    """The sources cannot be read or differentiated.

    `diagnostics` holds every error that the run could find, and `diagnostic` the first.
    """

    def __init__(
        self,
        code: str,
        message: str,
        position: Position | None = None,
        advice: str = "",
        others: tuple[Diagnostic, ...] = (),
    ) -> None:
        super().__init__(code, message, position, advice, others)
        self.diagnostic = Diagnostic("error", code, message, position, advice)
        self.diagnostics = (self.diagnostic, *others)
        if advice:
            self.add_note(advice)  # which a traceback shows
        for other in others:
            self.add_note(f"{other.position}: {other.message}")

    def __str__(self) -> str:
        position, message = self.diagnostic.position, self.diagnostic.message
        return f"{position}: {message}" if position else message


def raise_errors(found: Iterable[Diagnostic]) -> None:
    """One SourceError for all the errors among them, if there are any."""
    if errors := [*dict.fromkeys(d for d in found if d.severity == "error")]:
        first, *others = errors
        raise SourceError(first.code, first.message, first.position, first.advice, tuple(others))


class UsageError(ValueError):
    """The request is wrong: it names a file, routine or variable that does not fit."""


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name most like `name`; empty if none is near."""
    matches = get_close_matches(name, sorted(known), n=1, cutoff=0.5)
    return f" Did you mean {matches[0]}?" if matches else ""


# Makes the error for a fault in what the user has asked, by an option or by a comment.
Complaint = Callable[[str], Exception]


def of_option(flag: str, text: str) -> Complaint:
    return lambda fault: UsageError(f"{flag} {text}: {fault}")


def of_directive(position: Position) -> Complaint:
    return lambda fault: SourceError("bad-directive", fault.removesuffix("."), position)
