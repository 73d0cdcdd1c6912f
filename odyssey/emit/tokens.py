"""Fortran text in which names and labels are not yet spelt.

Which names are free, and in what order labels fall, is known only when a whole unit is printed.
"""

from __future__ import annotations

from collections.abc import Iterable


class Name:
    """An identifier or a label. It is spelt when its unit is complete."""

    __slots__ = ("spelling",)
    spelling: str


class Verbatim(str):
    """A character or Hollerith constant, whose blanks and commas are not punctuation."""

    __slots__ = ()


Text = str | Name | tuple["Text", ...]  # a tuple is its parts, one after another


def separated(texts: Iterable[Text], separator: str = ", ") -> tuple[Text, ...]:
    parts: list[Text] = []
    for text in texts:
        parts += separator, text
    return tuple(parts[1:])


def estimated_width(text: Text) -> int:
    """In columns, before the names are spelt."""
    if isinstance(text, tuple):
        return sum(map(estimated_width, text))
    return 4 if isinstance(text, Name) else len(text)


def spelt(text: Text) -> list[str]:
    """The tokens in order, with the names as chosen."""
    tokens: list[str] = []
    _flatten((text,), tokens)
    return tokens


def _flatten(parts: tuple[Text, ...], tokens: list[str]) -> None:
    for part in parts:
        if isinstance(part, str):
            tokens.append(part)
        elif isinstance(part, Name):
            tokens.append(part.spelling)
        else:
            _flatten(part, tokens)
