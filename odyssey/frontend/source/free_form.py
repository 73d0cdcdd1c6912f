"""Free form as gfortran reads it: physical lines to statements."""

import re
from collections.abc import Iterable, Iterator, Sequence

from odyssey.diagnostics import Diagnostic, Position
from odyssey.frontend.options import Options
from odyssey.frontend.source.fixed_form import MOST_CONTINUATIONS, Card, ignored_directive
from odyssey.frontend.source.lines import SourceLine, scan
from odyssey.frontend.source.sentinels import statement_of, unsaid

_MARK = re.compile("""['"!]""")
_LABEL = re.compile(r"[ \t]*([0-9]{1,5})[ \t]+")
_DIRECTIVE = re.compile(r"[ \t]*!\$OMP(?=[ \t&])&?", re.IGNORECASE)
_CONDITIONAL = re.compile(r"([ \t]*)!\$(?=[ \t&])")


def with_sentinels(cards: Sequence[Card], options: Options) -> Iterator[Card | Diagnostic]:
    """As `sentinels.resolved`."""
    fields: list[str] = []
    for card in cards:
        if not (sentinel := _DIRECTIVE.match(card.text)):
            if fields and card.text.strip()[:1] not in ("", "!"):
                break
            yield from _conditional(card, options)
        elif options.openmp is None:
            yield unsaid(Position(card.file, card.number, 1))
        elif options.openmp:
            if not fields:
                first = card
            fields.append(card.text[sentinel.end() :].partition("!")[0].rstrip())
            if not fields[-1].endswith("&"):
                yield first._replace(text=statement_of(fields, options))
                fields = []
    if fields:
        position = Position(first.file, first.number, 1)
        yield Diagnostic("error", "syntax", "this directive ends with a `&`", position)


def _conditional(card: Card, options: Options) -> Iterator[Card | Diagnostic]:
    if "!$" in card.text and _CONDITIONAL.match(card.text):
        if options.openmp is None:
            yield unsaid(Position(card.file, card.number, 1))
        card = card._replace(text=card.text.replace("!$", "  " if options.openmp else "! $", 1))
    yield card


def statements(cards: Iterable[Card | Diagnostic]) -> Iterator[SourceLine | Diagnostic]:
    """The statements in order, each after what there is to say about its text."""
    parts: list[str] = []
    comments: list[str] = []
    first, quote = None, ""
    for card in cards:
        if isinstance(card, Diagnostic):
            yield card
        elif card.text.startswith("#") and not quote:
            yield from ignored_directive(card)
        elif (text := card.text.lstrip(" \t\f")).startswith("!"):
            comments.append(text[1:].rstrip(" \t"))
        elif text:
            code, remark, quote = _cut(text.removeprefix("&") if first else text, quote)
            first, code = first or card, code.rstrip(" \t")
            parts.append(code.removesuffix("&"))
            comments += remark
            if not code.endswith("&"):
                yield from _statement(first, parts, comments)
                parts, comments, first, quote = [], [], None, ""
    if first:
        yield from _statement(first, parts, comments)


def _cut(text: str, quote: str) -> tuple[str, list[str], str]:
    """The code, any remark after it, and the quote of a constant that is left open."""
    for found in _MARK.finditer(text):
        if found[0] == "!" and not quote:
            return text[: found.start()], [text[found.end() :].rstrip(" \t")], ""
        if found[0] != "!" and quote in ("", found[0]):
            quote = "" if quote else found[0]
    return text, [], quote


def _statement(
    first: Card, parts: list[str], comments: list[str]
) -> Iterator[SourceLine | Diagnostic]:
    text, column = "".join(parts), 1 + len(first.text) - len(first.text.lstrip(" \t"))
    position = Position(first.file, first.number, column, tuple(comments))
    if len(parts) > MOST_CONTINUATIONS + 1:
        message = f"this statement has more than {MOST_CONTINUATIONS:,} continuation lines"
        yield Diagnostic("error", "too-large", message, position)
        return
    labelled = _LABEL.match(text)
    label = int(labelled[1]) if labelled else None
    scanned = scan(text[labelled.end() :] if labelled else text, bool(label))
    if scanned.problem:
        yield Diagnostic("error", "syntax", scanned.problem, position)
    for statement in filter(None, scanned.statements):
        yield SourceLine(label, statement, position, first.origin)
        label, position = None, position.uncommented
