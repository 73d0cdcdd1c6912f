"""Lines that are code or comments as the flags say: those with a D, and OpenMP's."""

import re
from collections.abc import Iterator, Sequence

from odyssey.diagnostics import Diagnostic, Position
from odyssey.frontend.options import Options
from odyssey.frontend.source.fixed_form import Card

_D_LINE = re.compile(r"(?m)^[Dd]")
_CONDITIONAL = re.compile(r"(?m)^[Cc*!]\$(?=[ 0-9]{0,3}\t|[ 0-9]{3}[ 0]|   \S)")
_DIRECTIVE = re.compile(r"[Cc*!]\$OMP.", re.IGNORECASE)
_THREAD_QUERY = re.compile(r"OMP_GET_(?:THREAD_NUM|NUM_THREADS|ANCESTOR\w+)|OMP_IN_PARALLEL")
# With these, and with the clauses below, a conforming program computes what its statements do.
_PLAIN = re.compile(
    r"END.*|(?:ATOMIC|BARRIER|CRITICAL|DECLARESIMD|FLUSH|MASTER|ORDERED).*"
    r"|(?:PARALLELDO(?:SIMD)?|DO(?:SIMD)?|SIMD)(?P<of_loop>.*)"
    r"|(?:(?:PARALLEL)?(?:SECTIONS|WORKSHARE)|SECTION|SINGLE)(?P<of_block>.*)"
)
_PLAIN_CLAUSE = re.compile(
    r",|NOWAIT|ORDERED|DEFAULT\((?:SHARED|NONE)\)|(?:SHARED|LASTPRIVATE|REDUCTION|SCHEDULE|IF"
    r"|NUM_THREADS|COLLAPSE|SAFELEN|SIMDLEN|ALIGNED|PROC_BIND)\((?:[^()]|\([^()]*\))*\)"
)
_PRIVATE = re.compile(r"(?:FIRST)?PRIVATE\([\w,$]*\)")


def as_compiled(text: str, options: Options) -> str:
    """Lines without the marks of those that are code. A D line that is not becomes a comment."""
    if options.d_lines is not None:
        text = _D_LINE.sub(" " if options.d_lines else "C ", text)
    return _CONDITIONAL.sub("  ", text) if options.openmp else text


def resolved(cards: Sequence[Card], options: Options) -> Iterator[Card | Diagnostic]:
    """Each OpenMP directive that counts becomes one comment, in upper case."""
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
            directive = _joined(cards, index, options.line_length)
            yield from _not_followed(
                directive.replace(" ", ""), Position(card.file, card.number, 1)
            )
            yield card._replace(text=f"C$OMP {directive}")
        if options.openmp and "_" in text and card.text[0] not in "Cc*!":
            yield from _thread_queries(card)


def _is_openmp(text: str) -> bool:
    return bool(_DIRECTIVE.match(text) or (_CONDITIONAL.match(text) and text[6:].strip()))


def _joined(cards: Sequence[Card], first: int, line_length: int) -> str:
    fields: list[str] = []
    for index in range(first, len(cards)):
        text = cards[index].text
        if _DIRECTIVE.match(text):
            if fields and text[5] in " \t0":
                break
            fields.append(text[6 : line_length or None].partition("!")[0])
        elif text.strip() and text[0] not in "Cc*!":
            break
    return " ".join("".join(fields).upper().replace("&", " ").split())


def unsaid(position: Position) -> Diagnostic:
    return Diagnostic(
        "warning",
        "openmp",
        "this line counts only under OpenMP, and is read as if that were off",
        position,
        "Say how the sources are compiled: give --fflags=-fopenmp or --fflags=-fno-openmp.",
    )


def _not_followed(directive: str, position: Position) -> Iterator[Diagnostic]:
    """Whether the PRIVATE clause of a loop changes a value is found later, from the IR."""
    if directive.startswith("THREADPRIVATE"):
        message = "generated code has one copy of this THREADPRIVATE storage for all threads"
        yield _serial(f"{message}, and does not link where it names such a block", position)
    elif not (plain := _PLAIN.fullmatch(directive)):
        yield _serial("what this directive does with several threads is not followed", position)
    else:
        clauses = _PLAIN_CLAUSE.sub("", plain["of_loop"] or plain["of_block"] or "")
        if rest := _PRIVATE.sub("", clauses) if plain["of_loop"] else clauses:
            yield _serial(f"what {rest} changes is not followed", position)


def _thread_queries(card: Card) -> Iterator[Diagnostic]:
    if (query := _THREAD_QUERY.search(card.text.upper())) and "(" in card.text[query.end() :]:
        position = Position(card.file, card.number, query.start() + 1)
        yield _serial(f"{query[0]} answers for one thread in generated code", position)


def _serial(message: str, position: Position) -> Diagnostic:
    advice = (
        "Generated code runs on one thread, without the directives. It is right if the program "
        "gives the same results when compiled without OpenMP; if so, give --fflags=-fno-openmp."
    )
    return Diagnostic("warning", "openmp", message, position, advice)
