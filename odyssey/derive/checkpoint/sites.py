"""The loops and calls that the user marks, by an option or by a comment."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from odyssey.diagnostics import Complaint, Position, SourceError, UsageError, nearest, of_option
from odyssey.immutable import immutable
from odyssey.ir import Call, Do, Expr, Loop, Program, Routine, Statement
from odyssey.ir.build import ONE, number
from odyssey.ir.constants import integer_value
from odyssey.ir.directives import Checkpoint
from odyssey.ir.names import root_of
from odyssey.ir.statements import loop_name
from odyssey.ir.traverse import walk

_OPTION = re.compile(r"([\w$]+):([\w$]+)(?:=(\d{1,9}))?", re.ASCII)
_ADVICE = "Write C$ODYSSEY CHECKPOINT n above a loop, or C$ODYSSEY CHECKPOINT above a call."

Reader = Callable[[str, Routine], Expr]


class CheckpointSite(NamedTuple):
    """A loop or a call, identified so that it is the same after rewrites and in clones."""

    routine: str
    position: Position
    callee: str  # empty for a loop


@immutable()
class Allowance:
    snapshots: Expr
    share: int = 0  # if not 0, the memory decides, and the forward sweep plans on 1/share of it


def site_of(routine: Routine, statement: Statement) -> CheckpointSite | None:
    if routine.rule or not isinstance(statement, Do | Loop | Call):
        return None
    callee = root_of(statement.callee_name) if type(statement) is Call else ""
    return CheckpointSite(routine.source_name, statement.position, callee)


def marked(
    program: Program, options: Iterable[str], read: Reader
) -> dict[CheckpointSite, Allowance]:
    """Each option is ROUTINE:LOOP=SNAPSHOTS or ROUTINE:CALLEE, and overrides a comment."""
    found = [pair for routine in program.values() for pair in _directed(routine, read)]
    return dict(found + [pair for text in options for pair in _named(program, text)])


def _sites(routine: Routine) -> dict[Statement, CheckpointSite]:
    return {s: site for s in walk(routine.body) if (site := site_of(routine, s))}


def _named(program: Program, text: str) -> list[tuple[CheckpointSite, Allowance]]:
    wrong = of_option("--checkpoint", text)
    if not (match := _OPTION.fullmatch(text.strip().upper())):
        raise wrong("say ROUTINE:LABEL=SNAPSHOTS, ROUTINE:lineN=SNAPSHOTS or ROUTINE:CALLEE.")
    name, place, count = match.groups()
    sites = sites_in(program, name, wrong)
    for loop in loops_named(sites, place):
        if not int(count or 0):
            raise wrong("a loop needs a number of snapshots, 1 or more.")
        return [(sites[loop], Allowance(number(int(count))))]

    def names(site: CheckpointSite) -> tuple[str, str]:
        callee = program[site.callee].source_name if site.callee in program else site.callee
        return callee, f"LINE{site.position.line}"

    found = [
        (site, Allowance(ONE)) for site in sites.values() if site.callee and place in names(site)
    ]
    if not found:
        raise wrong(f"{name} has no such loop or call. {list_of_loops(sites)}")
    return found


def sites_in(program: Program, name: str, wrong: Complaint) -> dict[Statement, CheckpointSite]:
    """In the routine of that name, and in its clones."""
    known = {routine.source_name for routine in program.values()}
    if name not in known:
        raise wrong(f"the head reaches no routine {name}.{nearest(name, known)}")
    return {s: t for r in program.values() if r.source_name == name for s, t in _sites(r).items()}


def loops_named(statements: Iterable[Statement], place: str) -> list[Do | Loop]:
    """The outermost comes first."""
    loops = (statement for statement in statements if isinstance(statement, Do | Loop))
    return [s for s in loops if place.lstrip("0") in (str(s.label), f"LINE{s.position.line}")]


def list_of_loops(statements: Iterable[Statement]) -> str:
    names = dict.fromkeys(loop_name(s) for s in statements if isinstance(s, Do | Loop))
    return f"Its loops: {', '.join(names) or 'none'}."


def loops_below(routine: Routine, comment: Position) -> list[Do | Loop]:
    """The comments above a GO TO loop's label come with its first statement."""
    loops = [statement for statement in walk(routine.body) if isinstance(statement, Do | Loop)]
    found = [loop for loop in loops if loop.position == comment]
    return found + [
        s for s in loops if type(s) is Loop and s.body and s.body[0].position == comment
    ]


def _directed(routine: Routine, read: Reader) -> Iterator[tuple[CheckpointSite, Allowance]]:
    counts = {
        statement.position: directive.snapshots
        for statement in walk(routine.body)
        for directive in statement.position.directives
        if type(directive) is Checkpoint
    }
    sites = _sites(routine) if counts else {}
    for at, count in counts.items():
        loops = loops_below(routine, at)
        calls = [site for site in sites.values() if site.callee and site.position == at]
        if loops and count:
            yield sites[loops[0]], Allowance(_snapshots(count, routine, at, read))
        elif calls:
            yield from ((site, Allowance(ONE)) for site in calls)
        else:
            fault = "gives no number of snapshots" if loops else "is not above a loop or a call"
            raise SourceError("bad-directive", f"this checkpoint directive {fault}", at, _ADVICE)


def _snapshots(text: str, routine: Routine, at: Position, read: Reader) -> Expr:
    try:
        count = read(text, routine)
    except UsageError as error:
        raise SourceError("bad-directive", str(error).rstrip("."), at, _ADVICE) from None
    if (known := integer_value(count)) is not None and known < 1:
        raise SourceError("bad-directive", "a loop needs at least one snapshot", at, _ADVICE)
    return count
