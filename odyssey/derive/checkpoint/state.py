"""What a checkpointed loop has to keep, so that its steps can be run again."""

from collections.abc import Collection

from odyssey.analysis.callgraph import reached_from
from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Cell, Location, Locations, is_global
from odyssey.derive.mpi.agreement import not_logged
from odyssey.derive.threads.replays import unrepeatable
from odyssey.diagnostics import SourceError
from odyssey.immutable import immutable
from odyssey.ir import Base, Do, Expr, Purpose, Range, Ref, Role, Routine, Rule, Symbol
from odyssey.ir.arrays import has_assumed_size, is_small, whole
from odyssey.ir.build import ZERO, add, convert, function, number
from odyssey.ir.constants import integer_value
from odyssey.ir.expressions import plane_of
from odyssey.ir.names import has_purpose, holds_files
from odyssey.ir.storage_layout import layout
from odyssey.ir.traverse import calls, calls_in, walk

_LISTS = number(32)  # entries at the start of a book, which are used though nothing is allocated


@immutable()
class State:
    """Variables; for arrays the section that the loop uses, in terms of its entry values."""

    snapshot: list[Ref]  # what a step may read before writing it, and the loop writes
    constants: list[Ref]  # what the loop only reads, but is gone by the backward sweep
    disturbed: list[Ref]  # all that a replay touches, of the variables that it changes


def loop_state(loop: Routine, analyses: Analyses, lost: Collection[Location]) -> State:
    """Raises SourceError if the steps cannot be run again."""
    effects = analyses.effects
    step = effects.program[next(calls(loop.body)).callee_name]
    written, read = effects.summaries[loop.name].writes, effects.summaries[step.name].reads
    counters = {s.counter.symbol for s in walk(loop.body) if type(s) is Do}
    found = State([], [], disturbed(loop, analyses, lost))
    for used in found.disturbed:
        variable, place = used.symbol, effects.storage.location(used.symbol)
        if place not in written:
            found.constants.append(used)
        elif variable.type.base is Base.CHARACTER or variable in counters:
            found.snapshot.append(used)
        elif place in read and (part := _entry_part(step, loop, used, written, analyses)):
            found.snapshot.append(part)
    return found


def disturbed(loop: Routine, analyses: Analyses, lost: Collection[Location]) -> list[Ref]:
    """As in its `State`. Raises all that `loop_state` does, in a fraction of the time."""
    effects = analyses.effects
    refuse_missing_source(loop, effects)
    written = effects.summaries[loop.name].writes
    read = effects.summaries[next(calls(loop.body)).callee_name].reads

    def is_disturbed(variable: Symbol) -> bool:
        place = effects.storage.location(variable)
        is_text = variable.type.base is Base.CHARACTER  # its length may have to be kept
        return place in written or (place in lost and (place in read or is_text))

    variables = filter(is_disturbed, variables_of(loop, effects))
    return [
        whole(variable)
        if _is_kept_whole(variable, loop)
        else used_section(loop, variable, analyses)
        for variable in variables
    ]


def _is_kept_whole(variable: Symbol, loop: Routine) -> bool:
    """A small part of COMMON costs less to copy than to follow through all that a step calls."""
    return variable not in loop.dummies and is_small(variable)


def box(section: Ref) -> list[tuple[Expr, Expr]]:
    return [(b.lower, b.upper) for b in section.subscripts if type(b) is Range and b.upper]


def _entry_part(
    step: Routine, loop: Routine, used: Ref, written: Locations, analyses: Analyses
) -> Ref | None:
    """The section cut to what a step reads first, if that is the same for all steps."""
    variable, sections = used.symbol, analyses.sections
    if _is_kept_whole(variable, loop):
        return used
    if variable not in loop.dummies and sections.is_mostly_read_first(step, variable):
        return used
    if not sections.reads_entry_value(step, variable):
        return None
    if not used.subscripts or plane_of(variable):
        return used
    hull = sections.entry_hull(step, variable)
    if not (hull.is_proved and hull.bounds) or written & analyses.effects.locations(hull.bounds):
        return used

    return tighter(used, Ref(used.symbol, hull.bounds))


def tighter(one: Ref, other: Ref) -> Ref:
    """The part that two sections have in common."""

    def bound(name: str, first: Expr, second: Expr) -> Expr:
        if first == second:
            return first
        both = function(name, first, convert(second, first.type))
        return both if (known := integer_value(both)) is None else number(known, first.type)

    pairs = zip(box(one), box(other), strict=True)
    cut = (Range(bound("MAX", a[0], b[0]), bound("MIN", a[1], b[1])) for a, b in pairs)
    return Ref(one.symbol, tuple(cut))


def _reason(loop: Routine) -> str:
    if has_purpose(loop.name, Purpose.LOOP):
        return "checkpointing"
    return "--fixed-point" if has_purpose(loop.name, Purpose.LIMIT) else "--linear-solve"


def _refusal(
    loop: Routine, why: str, advice: str = "", code: str = "not-replayable"
) -> SourceError:
    message = f"this step cannot be replayed for {_reason(loop)}: {why}"
    return SourceError(code, message, loop.position, advice)


def refuse_missing_source(loop: Routine, effects: Effects) -> None:
    reached = reached_from(effects.graph, [loop.name])
    for routine in (effects.program[name] for name in reached if name in effects.program):
        if routine.threads.team and (why := unrepeatable(routine, effects)):
            raise _refusal(loop, f"the parallel region at {routine.position} {why}")
        if routine.rule and routine.rule.has_io:
            _refuse_unlogged(loop, routine.source_name, routine.rule)
        if has_purpose(loop.name, Purpose.LOOP) and (why := not_logged(routine, effects)):
            raise _refusal(loop, why)
        for call in (call for statement in walk(routine.body) for call in calls_in(statement)):
            if (
                effects.callee(call) is None
                and call.callee.role is not Role.INTRINSIC
                and not call.is_passive
            ):
                name = call.callee.name
                why = f"{name}, called at {call.position}, has no source and may have effects"
                advice = f"Add its source or, if it may be called again, --passive {name.lower()}."
                raise _refusal(loop, why, advice, "missing-source")


def _refuse_unlogged(loop: Routine, name: str, rule: Rule) -> None:
    """A described routine that does I/O runs once. Only checkpointing logs what it gave."""
    why = f"{name} has no source, and is described as doing I/O"
    if not has_purpose(loop.name, Purpose.LOOP):
        raise _refusal(loop, why, "Add its source in place of that.", "missing-source")
    for symbol in rule.writes:
        if symbol not in rule.sections:
            why += f" and as writing {symbol.name}, whose size is not known"
            raise _refusal(loop, why, "Give that in `sections`.", "unknown-size")


def variables_of(loop: Routine, effects: Effects) -> list[Symbol]:
    """The dummies, and members that make up the COMMON which the loop touches."""
    storage, touched = effects.storage, effects.summaries[loop.name].touches
    cells: dict[Location, list[Symbol]] = {c: [] for c in storage.cells if c in touched}
    for member in layout(loop):
        cells.get(storage.location(member), []).append(member)
    for cell, views in cells.items():
        assert isinstance(cell, Cell) and is_global(cell)
        if holds_files(cell.place.area):
            raise _refusal(loop, "it passes active data through a file")
        members, end = [], cell.place.start
        for view in sorted(views, key=lambda v: (storage.places[v].start, -storage.places[v].end)):
            if storage.places[view].start <= end < storage.places[view].end:
                members.append(view)
                end = storage.places[view].end
        cells[cell] = members
        # The tape keeps of a LOGICAL only whether it is true.
        is_punned = any(m.type.base is Base.LOGICAL for m in members) and any(
            m.type.base is not Base.LOGICAL for m in cell.members
        )
        if is_punned or end < cell.place.end:
            advice = "Declare the block alike everywhere."
            raise _refusal(loop, f"the declarations of {cell.name} are too unlike", advice)
    dummies = [dummy for dummy in loop.dummies if dummy.role is not Role.PROCEDURE]
    return dummies + [member for members in cells.values() for member in members]


def used_section(loop: Routine, variable: Symbol, analyses: Analyses) -> Ref:
    if not variable.shape:
        return Ref(variable)
    if not variable.type.size:
        raise _refusal(loop, f"{variable.name} is an array of strings of assumed length")
    if plane := plane_of(variable):
        top = next(common.members[0] for common in loop.commons if common.name == plane.top)
        return Ref(variable, (Range(ZERO, add(Ref(top), _LISTS)),))
    if variable not in loop.dummies and analyses.sections.is_mostly_used(loop, loop.body, variable):
        return whole(variable)
    hull = analyses.sections.hull(loop, loop.body, variable)
    if hull.is_whole and hull.bounds:
        return Ref(variable, hull.bounds)
    if variable in loop.dummies and has_assumed_size(variable):
        raise SourceError(
            "unknown-size",
            f"{_reason(loop)} needs a copy of {variable.name}, and its size is not known",
            loop.position,
            f"Declare its size or, in the head, give it with --size {variable.name}=EXPR.",
        )
    return Ref(variable, variable.shape)
