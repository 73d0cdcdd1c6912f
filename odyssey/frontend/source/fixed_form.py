"""Fixed form as gfortran reads it: physical lines to statements."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from odyssey.diagnostics import Diagnostic, Position
from odyssey.frontend.source.lines import SourceLine, scan
from odyssey.immutable import immutable

MOST_CONTINUATIONS = 5_000

_TAB_FORMAT = re.compile(r"([^\t]{0,5})\t([1-9]?)")
_WORDS = re.compile(r"(?:[\w ]|\.(?=[ 0-9]))*")
_SEQUENCE_NUMBER = re.compile(r"[\w .]{7}[0-9]")


class Card(NamedTuple):
    """A physical line."""

    text: str
    file: str
    number: int
    origin: str  # the file where it was written, which a line marker of cpp may name


@immutable(slots=True)
class _Code:
    """A line that is no comment, cut at its columns."""

    label: str
    field: str  # padded to the line length
    excess: str  # what lies past the line length
    card: Card


def statements(
    cards: Sequence[Card | Diagnostic], line_length: int, pads: bool = True
) -> list[SourceLine | Diagnostic]:
    """The statements in order, each after what there is to say about its text."""
    found: list[SourceLine | Diagnostic] = []
    for origin, run in groupby(cards, lambda card: type(card) is Card and card.origin):
        # A diagnostic must not part a statement from the comments above it.
        if not origin or (read := _whole_statements(tuple(run), line_length, pads)) is None:
            return list(_statements(cards, line_length, pads))
        found += read
    return found


@lru_cache(256)  # an included file gives the same run of cards each time
def _whole_statements(
    run: tuple[Card | Diagnostic, ...], line_length: int, pads: bool
) -> list[SourceLine | Diagnostic] | None:
    """None if there is an error, which may mean that a statement goes on in another file."""
    found = list(_statements(run, line_length, pads))
    has_error = any(type(item) is Diagnostic and item.severity == "error" for item in found)
    return None if has_error else found


def _statements(
    cards: Iterable[Card | Diagnostic], line_length: int, pads: bool
) -> Iterator[SourceLine | Diagnostic]:
    group: list[_Code] = []
    comments: list[str] = []  # those of the group
    above: list[str] = []  # those since the last line of code
    paragraph = group_paragraph = 0  # where the last paragraph starts, in `above` and `comments`
    origin, previous = "", 0
    pending: list[Diagnostic] = []  # about lines after the group, which may end another unit
    for card in cards:
        if isinstance(card, Diagnostic):
            pending.append(card)
            continue
        text, _, number, source = card
        if source != origin:
            origin, above, paragraph = source, [], 0  # comments stay in their file
        if not text:
            continue
        is_after_gap, previous = number != previous + 1, number
        if text[0] in "Cc*!":
            paragraph = len(above) if is_after_gap else paragraph
            above.append(_comment(text, line_length))
            continue
        if text[0] == "#":
            pending += ignored_directive(card)
            continue
        text = expand_tab(text)
        kept, excess = (text[:line_length], text[line_length:]) if line_length else (text, "")
        start = kept.lstrip(" \t\f")
        if not start:
            previous = 0
            if excess:
                pending += _truncation(_Code("", " ", excess, card), line_length)
            continue
        if start[0] == "!" and len(kept) - len(start) != 5:
            above.append(_comment(text, line_length))
            continue
        if not group or kept[5:6] in " 0" or kept[:5] != "     ":
            if group:
                yield from _statement(group, comments, group_paragraph, line_length)
            yield from pending
            group, comments, pending, group_paragraph = [], [], [], paragraph
        group.append(_Code(kept[:5], kept[6:].ljust(pads * line_length - 6), excess, card))
        comments += above
        above, paragraph = [], 0
    if group:
        yield from _statement(group, comments, group_paragraph, line_length)
    yield from pending


def expand_tab(text: str) -> str:
    """A tab in the first six columns leads to column 7, or to column 6 if 1 to 9 follows."""
    if "\t" in text and (tab := _TAB_FORMAT.match(text)):
        return tab[1].ljust(5) + (tab[2] or " ") + text[tab.end() :]
    return text


def _comment(text: str, line_length: int) -> str:
    if len(text) == 80 and line_length == 72 and _SEQUENCE_NUMBER.fullmatch(text, 72):
        text = text[:72]
    return text.lstrip(" \t\f")[1:].rstrip(" \t")


def ignored_directive(card: Card) -> Iterator[Diagnostic]:
    if not re.match(r"# *(line +)?[0-9]", card.text):  # what cpp leaves behind
        yield Diagnostic(
            "warning",
            "ignored-directive",
            "this directive is ignored, as gfortran ignores it",
            Position(card.file, card.number, 1),
            "Only files named .F, .FOR, .FTN or .fpp, and what they #include, are preprocessed, "
            "unless --fflags has -cpp.",
        )


def _statement(
    group: list[_Code], comments: list[str], last_paragraph: int, line_length: int
) -> Iterator[SourceLine | Diagnostic]:
    first = group[0]
    label = first.label.strip(" \f").replace(" ", "")
    file, number = first.card.file, first.card.number
    if first.card.text[:6] != "      " and (error := _bad_columns(first.card, label)):
        yield error
        return
    if len(group) > MOST_CONTINUATIONS + 1:
        message = f"this statement has more than {MOST_CONTINUATIONS:,} continuation lines"
        yield Diagnostic("error", "too-large", message, Position(file, number))
        return
    scanned = scan("\n".join([code.field for code in group]), bool(label))
    remarks = dict(scanned.remarks)
    for row, code in enumerate(group):
        if code.excess and not _is_sequence(code):
            if row in remarks:
                remarks[row] += code.excess
            else:
                yield from _truncation(code, line_length)
    if remarks:
        comments = [*comments, *[remark.rstrip(" ") for remark in remarks.values()]]
    indent = len(first.field) - len(first.field.lstrip(" \t"))
    column = 7 + (indent if indent < len(first.field) else 0)
    position = Position(file, number, column, tuple(comments))
    if scanned.problem:
        yield Diagnostic("error", "syntax", scanned.problem, position)
    elif label and not scanned.statements[0]:
        yield Diagnostic("error", "syntax", f"label {label} has no statement", position)
    for count, text in enumerate(filter(None, scanned.statements)):
        if count:
            label, position = "", position.uncommented
        yield SourceLine(
            int(label) if label else None, text, position, first.card.origin, last_paragraph
        )


def _bad_columns(card: Card, label: str) -> Diagnostic | None:
    """What is wrong with the first six columns of a statement's first line."""
    advice = ""
    if re.match(r"[Dd][ \t0-9]", card.text):
        message = "a D in column 1 is neither a label nor a comment to gfortran"
        advice = "Give --fflags=-fd-lines-as-comments or --fflags=-fd-lines-as-code."
    elif label and not re.fullmatch(r"0*[1-9][0-9]*", label):
        message = f"columns 1 to 5 hold {label!r}, which is not a label"
        advice = (
            "In fixed form, statements start in column 7. Free form needs a name that ends in .f90."
        )
    elif expand_tab(card.text)[5:6] in " 0":
        return None
    elif label:
        message = "columns 1 to 5 of a continuation line must be blank"
    else:
        message = "this continuation line has no statement to continue"
    return Diagnostic("error", "syntax", message, Position(card.file, card.number, 1), advice)


def _is_sequence(code: _Code) -> bool:
    return bool(_SEQUENCE_NUMBER.fullmatch(code.excess.rstrip(" ")))


def _truncation(code: _Code, line_length: int) -> Iterator[Diagnostic]:
    """Warn of what lies past the last column, unless it is a sequence number, remark or `&`."""
    lost = code.excess.partition("!")[0].strip(" \t")
    stands_apart = code.field[-1:] in " \t" or code.excess[0] in " \t"
    if lost in ("", "&") or _is_sequence(code) or (stands_apart and _WORDS.fullmatch(lost)):
        return
    yield Diagnostic(
        "warning",
        "truncated-line",
        f"The text past column {line_length} is ignored, as gfortran ignores it: {lost}",
        Position(code.card.file, code.card.number, line_length + 1),
        "If the file is compiled with longer lines, say so with --line-length, as in "
        "--line-length 132.",
    )
