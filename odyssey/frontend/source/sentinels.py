"""Lines that are code or comments as the flags say: those with a D, and OpenMP's."""

import re
from collections.abc import Iterator, Sequence

from odyssey.diagnostics import Diagnostic, Position
from odyssey.frontend.options import Options
from odyssey.frontend.source.fixed_form import Card

_D_LINE = re.compile(r"(?m)^[Dd]")
_CONDITIONAL = re.compile(r"(?m)^[Cc*!]\$(?=[ 0-9]{0,3}\t|[ 0-9]{3}[ 0]|   \S)")
_DIRECTIVE = re.compile(r"[Cc*!]\$OMP.", re.IGNORECASE)
_SIMD = re.compile(r"(END)? ?(?:PARALLEL)? ?(?:DO)? ?SIMD")
_OF_SIMD = re.compile(r"(?<![A-Z])(?:LAST)?PRIVATE ?\([^()]*\)")
_FIELD = 60  # columns


def as_compiled(text: str, options: Options) -> str:
    """Lines without the marks of those that are code. A D line that is not becomes a comment."""
    if options.d_lines is not None:
        text = _D_LINE.sub(" " if options.d_lines else "C ", text)
    return _CONDITIONAL.sub("  ", text) if options.openmp else text


def resolved(cards: Sequence[Card], options: Options) -> Iterator[Card | Diagnostic]:
    """Each OpenMP directive that counts becomes a statement that starts with `$OMP`."""
    for index, card in enumerate(cards):
        text = card.text
        if text[1:2] == "$" or text[:1] in "Dd":
            card = card._replace(text=as_compiled(text, options))
        if text[1:2] != "$":
            yield card
        elif options.openmp is None and _is_openmp(text):
            yield unsaid(Position(card.file, card.number, 1))
            yield card._replace(text=f"C {text[1:]}")
        elif not _DIRECTIVE.match(text):
            yield card
        elif not options.openmp:
            yield card._replace(text=f"C {text[1:]}")
        elif text[5] in " \t0":
            directive = statement_of(_fields(cards, index, options.line_length), options)
            for k in range(0, len(directive), _FIELD):
                yield card._replace(text=f"     {'&' if k else ' '}{directive[k : k + _FIELD]}")


def statement_of(fields: Sequence[str], options: Options) -> str:
    """For the lines of a directive. Under -fopenmp-simd alone, only the SIMD in it counts."""
    directive = " ".join("".join(fields).upper().replace("&", " ").split())
    if options.dialect.threads:
        return f"$OMP {directive}"
    simd = _SIMD.match(directive)
    return f"$OMP {simd[1] or ''}SIMD {' '.join(_OF_SIMD.findall(directive))}" if simd else ""


def _is_openmp(text: str) -> bool:
    return bool(_DIRECTIVE.match(text) or (_CONDITIONAL.match(text) and text[6:].strip()))


def _fields(cards: Sequence[Card], first: int, line_length: int) -> list[str]:
    fields: list[str] = []
    for index in range(first, len(cards)):
        text = cards[index].text
        if _DIRECTIVE.match(text):
            if fields and text[5] in " \t0":
                break
            fields.append(text[6 : line_length or None].partition("!")[0])
        elif text.strip() and text[0] not in "Cc*!":
            break
    return fields


def unsaid(position: Position) -> Diagnostic:
    return Diagnostic(
        "warning",
        "openmp",
        "this line counts only under OpenMP, and is read as if that were off",
        position,
        "Say how the sources are compiled: give --fflags=-fopenmp or --fflags=-fno-openmp.",
    )
