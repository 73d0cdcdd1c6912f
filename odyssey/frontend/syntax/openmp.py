"""OpenMP's directives, from text without blanks."""

import re
from collections.abc import Container, Iterator
from dataclasses import replace
from enum import StrEnum

from odyssey.frontend.syntax.nodes import NAME, Parsed, StatementKind, invalid, unsupported
from odyssey.frontend.syntax.operands import outline, split
from odyssey.immutable import immutable


class Construct(StrEnum):
    PARALLEL = "PARALLEL"
    DO = "DO"
    SIMD = "SIMD"
    SECTIONS = "SECTIONS"
    SECTION = "SECTION"
    SINGLE = "SINGLE"
    WORKSHARE = "WORKSHARE"
    MASTER = "MASTER"
    CRITICAL = "CRITICAL"
    ORDERED = "ORDERED"
    ATOMIC = "ATOMIC"
    BARRIER = "BARRIER"
    FLUSH = "FLUSH"
    THREADPRIVATE = "THREADPRIVATE"


_LOOP = "PRIVATE LASTPRIVATE REDUCTION COLLAPSE SAFELEN SIMDLEN ALIGNED NONTEMPORAL ORDER"
# The empty word stands for parentheses that follow the directive's name.
_CLAUSES = {
    Construct.PARALLEL: "IF NUM_THREADS DEFAULT PRIVATE FIRSTPRIVATE SHARED COPYIN REDUCTION "
    "PROC_BIND",
    Construct.DO: f"{_LOOP} FIRSTPRIVATE SCHEDULE ORDERED NOWAIT",
    Construct.SIMD: f"{_LOOP} IF",
    Construct.SECTIONS: "PRIVATE FIRSTPRIVATE LASTPRIVATE REDUCTION NOWAIT",
    Construct.SINGLE: "PRIVATE FIRSTPRIVATE COPYPRIVATE NOWAIT",
    Construct.WORKSHARE: "NOWAIT",
    Construct.CRITICAL: " HINT",
    Construct.ORDERED: "THREADS",
    Construct.ATOMIC: "READ WRITE UPDATE CAPTURE SEQ_CST ACQ_REL ACQUIRE RELEASE RELAXED HINT",
    Construct.FLUSH: " SEQ_CST ACQ_REL ACQUIRE RELEASE",
    Construct.THREADPRIVATE: " ",
}
_SHARING = ("SHARED", "PRIVATE", "FIRSTPRIVATE", "LASTPRIVATE", "REDUCTION")
_BARE = {"NOWAIT", "ORDERED", "THREADS", *_CLAUSES[Construct.ATOMIC].split()}
_MALFORMED = "this is not a valid OpenMP directive"
_NAME = re.compile(
    r"(END)?(?:(PARALLEL)?(DO(?:SIMD)?|SECTIONS|WORKSHARE)"
    rf"|({'|'.join(sorted(Construct, key=len, reverse=True))}))"
)
_REFUSED = re.compile(
    r"(?:END)?(?:DECLARE|PARALLEL|MASTER|MASKED)*?"
    r"(TASK|TARGET|TEAMS|DISTRIBUTE|LOOP|CANCEL|SCAN|SCOPE|MASKED)|(DECLARE)(?!SIMD)"
)


@immutable()
class Directive:
    construct: Construct
    is_end: bool = False
    is_combined: bool = False  # with PARALLEL
    clauses: tuple[tuple[str, str], ...] = ()  # each word, and what its parentheses hold

    def __contains__(self, word: str) -> bool:
        return any(word == given for given, _ in self.clauses)

    def texts(self, word: str) -> list[str]:
        return [text for given, text in self.clauses if given == word]

    def items(self, word: str) -> list[str]:
        return [item for text in self.texts(word) if text for item in split(text, ",")]

    @property
    def variables(self) -> list[str]:
        """Those whose sharing a clause gives."""
        return [item.rpartition(":")[2] for word in _SHARING for item in self.items(word)]

    def without(self, names: Container[str]) -> "Directive":
        """With these variables in no such clause."""
        clauses = []
        for word, text in self.clauses:
            operator, colon, listed = text.rpartition(":")
            if word not in _SHARING:
                clauses.append((word, text))
            elif kept := [item for item in split(listed, ",") if item not in names]:
                clauses.append((word, operator + colon + ",".join(kept)))
        return replace(self, clauses=tuple(clauses))

    def __str__(self) -> str:
        return "END " * self.is_end + "PARALLEL " * self.is_combined + self.construct


def parse_openmp(_: str, text: str) -> Parsed:
    """The statement's `name` is the text, for `directive`."""
    if text.startswith("DECLARESIMD"):  # it only asks for speed
        return Parsed(StatementKind.DECLARATION)
    found = directive(text)
    if found.construct is Construct.THREADPRIVATE:
        return Parsed(StatementKind.THREADPRIVATE, name=text)
    closes = found.is_end or found.construct is Construct.SECTION
    return Parsed(StatementKind.OPENMP_END if closes else StatementKind.OPENMP, name=text)


def directive(text: str) -> Directive:
    if refused := _REFUSED.match(text):
        advice = "Share the work with PARALLEL, DO or SECTIONS, or give --fflags=-fno-openmp."
        raise unsupported(f"OpenMP's {refused[1] or refused[2]}", advice)
    if not (found := _NAME.match(text)):
        raise unsupported("this OpenMP directive")
    construct = Construct.DO if found[3] == "DOSIMD" else Construct(found[3] or found[4])
    words = _CLAUSES[construct].split(" ") if construct in _CLAUSES else []
    words += _CLAUSES[Construct.PARALLEL].split() if found[2] else []
    clauses = tuple(_clauses(text[found.end() :], words))
    return Directive(construct, bool(found[1]), bool(found[2]), clauses)


def _clauses(text: str, words: list[str]) -> Iterator[tuple[str, str]]:
    while text := text.removeprefix(","):
        word = max((word for word in words if text.startswith(word or "(")), key=len, default=None)
        if word is None:
            name = re.match(NAME, text)
            raise unsupported(f"the clause {name[0]}, here,") if name else invalid(_MALFORMED)
        text, inside = text[len(word) :], ""
        if text.startswith("("):
            end = outline(text).find(")")
            if end < 2:
                raise invalid(_MALFORMED)
            inside, text = text[1:end], text[end + 1 :]
        elif word not in _BARE:
            raise invalid(_MALFORMED)
        if word == "ORDERED" and inside:
            raise unsupported("ORDERED with a number of loops")
        yield word, inside
