"""Data that leaves real variables and comes back: by files, text, words, addresses or libraries.

A trial of activity follows it along every such *detour*. What a WRITE and a READ pass as reals is
then traced (`normalise/file_stores.py`), and any other step that it takes gets a warning.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from odyssey.activity.detours.losses import address_calls, lost_by_address, lost_on_detours
from odyssey.activity.detours.steps import Steps
from odyssey.activity.detours.trial import Trial
from odyssey.analysis.io_channels import is_internal
from odyssey.analysis.selection import Selection
from odyssey.analysis.storage import Location
from odyssey.diagnostics import Diagnostic
from odyssey.immutable import immutable
from odyssey.ir import Io, Statement


@dataclass
class Traffic:
    """What must be traced for derivatives to pass through files."""

    reads: dict[Io, set[Location]] = field(default_factory=dict)  # with their useful targets
    writes: dict[Io, bool] = field(default_factory=dict)  # to those files; whether they are active
    texts: set[Location] = field(default_factory=set)  # the internal files among them


@immutable()
class Detours:
    traffic: Traffic
    diagnostics: list[Diagnostic]


def follow_detours(
    steps: Steps, selection: Selection, covered: Mapping[Statement, list[Location]]
) -> Detours:
    if not (steps.may_exist() or address_calls(steps)):
        return Detours(Traffic(), [])
    trial = Trial(steps, steps.all, selection, covered)
    lost = [*lost_by_address(steps, trial)]
    if not trial.may_come_back():
        return Detours(Traffic(), lost)
    lost += lost_on_detours(steps, trial)
    traffic = _traffic(steps, trial)
    if lost and traffic.reads:  # what has lost its derivative needs no tracing
        traced = {statement: step.traced() for statement, step in steps.all.items()}
        traffic = _traffic(steps, Trial(steps, traced, selection, covered))
    return Detours(traffic, [*_file_dependencies(steps, traffic), *lost])


def _traffic(steps: Steps, trial: Trial) -> Traffic:
    traffic, active = Traffic(), set()
    for io, varied, useful in trial.passages:
        step = steps.all[io]
        if type(io) is Io and varied & {*step.sources} and (wanted := useful & {*step.targets}):
            if io.keyword == "READ":
                traffic.reads.setdefault(io, set()).update(wanted)
            else:
                active.add(io)
    for read in [*traffic.reads]:
        if active.isdisjoint(writers := steps.writers(read)):
            del traffic.reads[read]
            continue
        traffic.writes |= {write: write in active for write in writers}
        if is_internal(read):
            traffic.texts |= steps.disguises.aliases(steps.text_of(read))
    return traffic


def _file_dependencies(steps: Steps, traffic: Traffic) -> Iterator[Diagnostic]:
    """At the first READ that can get what a WRITE gives."""
    named: set[Io] = set()
    for read in traffic.reads:
        writers = [write for write in steps.writers(read) if traffic.writes[write]]
        if named.isdisjoint(writers):
            at, written = read.position, writers[0].position
            where = f"line {written.line}" if written.file == at.file else str(written)
            yield Diagnostic(
                "warning",
                "file-dependency",
                f"active data may come back through a file: this READ can get what {where} writes",
                at,
                "Derivatives are kept in memory beside the data; the file stays as it is. "
                "If it never does, name the routine that reads with --passive.",
            )
        named.update(writers)
