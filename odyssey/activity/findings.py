"""What activity says that the user should know."""

from collections.abc import Iterator

from odyssey.activity import Activity
from odyssey.activity.variants import Variant
from odyssey.analysis.differentiable import differentiable_operands, overwritten
from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection
from odyssey.analysis.services import is_system_clock
from odyssey.analysis.storage import Cell, Storage
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Call, GlobalName, Program, Ref, Role, Routine, Statement, Symbol
from odyssey.ir.traverse import bindings, bodies, calls, calls_in, walk


def missing_sources(effects: Effects) -> Iterator[Diagnostic]:
    """One note for each routine without source. Where active data reaches one, that is an error."""
    noted: set[GlobalName] = set()
    for routine in effects.program.values():
        for call in (call for statement in walk(routine.body) for call in calls_in(statement)):
            name, is_clock = call.callee_name, is_system_clock(call)
            is_known = effects.callee(call) or call.callee.role is Role.INTRINSIC
            if is_known or name in noted or (call.is_passive and not is_clock):
                continue
            noted.add(name)
            taken = (
                "for the system's clock, which changes no COMMON"
                if is_clock
                else "to pass no derivative on through COMMON"
            )
            yield Diagnostic(
                "note",
                "missing-source",
                f"{name} has no source",
                call.position,
                f"It is called as it is, and taken {taken}. "
                "To say what it reads and writes, start from `odyssey describe`.",
            )


def active_missing_sources(found: Activity, storage: Storage) -> Iterator[Diagnostic]:
    """An error for each routine without source through which a derivative passes."""
    noted: set[str] = set()
    for variant in (found.head, *reversed(found.variants.values())):
        for call in (statement for statement in variant.assigned if type(statement) is Call):
            name, varied = call.callee.name, variant.varied[call]
            passed = (ref.symbol for arg in call.args for ref in differentiable_operands(arg))
            active = [
                s for s in passed if s.type.is_differentiable and storage.location(s) in varied
            ]
            is_derived = call.callee.role is not Role.INTRINSIC and not call.is_passive
            if active and is_derived and name not in noted:
                noted.add(name)
                yield Diagnostic(
                    "error",
                    "missing-source",
                    f"{name} has no source, and the derivative of {active[0].name} "
                    "passes through it",
                    call.position,
                    f"Add the file that defines {name} to the sources, or give it a rule: "
                    f"`odyssey describe SOURCES --head {name}` writes the skeleton.",
                )


def active_callbacks(original: Program, effects: Effects, found: Activity) -> Iterator[Diagnostic]:
    """A routine without source gets at active COMMON through a procedure that it is given."""
    given = [
        (call, arg.symbol.name)
        for routine in effects.program.values()
        for call in calls(routine.body)
        for arg in call.args
        if type(arg) is Ref and arg.symbol.role is Role.PROCEDURE and not effects.callee(call)
    ]
    if not given:
        return
    summaries = Analyses(original).effects.summaries
    varied = [cell for cell in effects.storage.cells if cell in found.varied_in_head]
    for call, name in given:
        if name in summaries and summaries[name].writes:  # else it only prints
            read = [place.place for place in summaries[name].reads if isinstance(place, Cell)]
            if lost := next((c for c in varied if any(map(c.place.overlaps, read))), None):
                message = (
                    f"{call.callee_name} has no source, and the derivative of {lost.name} passes "
                    f"through it, by way of {name}"
                )
                advice = f"Add the file that defines {call.callee_name} to the sources."
                yield Diagnostic("error", "missing-source", message, call.position, advice)


def idle_selections(
    found: Activity, selection: Selection, analyses: Analyses, wrt_is_given: bool, of_is_given: bool
) -> Iterator[Diagnostic]:
    """Only of variables that the user named: by default each real argument is both in and out."""
    head, location = found.head.routine, analyses.storage.location
    for variable in selection.wrt if wrt_is_given else ():
        if location(variable) not in found.head.inputs or variable.shape:
            yield from _overwritten_input(found.head, variable, analyses)
    for variable in selection.of if of_is_given else ():
        if location(variable) not in found.varied_on_return:
            message = f"{variable.name} depends on no --wrt variable"
            advice = "Its derivative is zero."
            yield Diagnostic("warning", "constant-output", message, head.position, advice)


def _overwritten_input(head: Variant, variable: Symbol, analyses: Analyses) -> Iterator[Diagnostic]:
    """Faure 6.2: all of the variable is replaced, unread."""
    effects, routine = analyses.effects, head.routine
    place = effects.storage.location(variable)
    first = next((i for i, s in enumerate(routine.body) if place in effects.of(s).touches), None)
    if first is None or not _replaces(routine, routine.body[first], variable, analyses):
        return
    readers = (c for c in calls(routine.body[first + 1 :]) if place in effects.of(c).reads)
    reader = next((callee for call in readers if (callee := effects.callee(call))), None)
    instead = reader.source_name if reader else "the code that follows, as a routine of its own,"
    chain, writer = _writer(routine, routine.body[first], variable, effects)
    yield Diagnostic(
        "warning",
        "overwritten-input",
        f"{variable.name} is overwritten before it is read, so its derivative is lost",
        writer.position,
        f"All derivatives in it are zero. Differentiate {instead} instead.",
        chain,
    )


def _replaces(routine: Routine, statement: Statement, variable: Symbol, analyses: Analyses) -> bool:
    place, effect = analyses.storage.location(variable), analyses.effects.of(statement)
    if Ref(variable) in overwritten(statement) and not variable.shape:
        return place not in effect.reads
    return place in effect.writes and (
        analyses.sections.must_cover(routine, statement, variable)
        or analyses.sections.is_overwritten(routine, variable)
    )


def _writer(
    routine: Routine, statement: Statement, variable: Symbol, effects: Effects
) -> tuple[tuple[str, ...], Statement]:
    """Follow the variable down through calls to a statement that assigns it."""
    chain = [routine.source_name]
    while True:
        place = effects.storage.location(variable)
        scope = [statement] if len(chain) == 1 else routine.body
        inside = (s for s in walk(scope) if not bodies(s) and place in effects.of(s).writes)
        writer = next(inside, statement)
        callee = effects.callee(writer) if type(writer) is Call else None
        if type(writer) is not Call or callee is None or callee.source_name in chain:
            return tuple(chain), writer
        written = effects.summaries[callee.name].writes
        bound = (
            f
            for f, a in bindings(writer, callee).items()
            if f in written and type(a) is Ref and a.symbol is variable
        )
        routine, statement, variable = callee, writer, next(bound, variable)
        chain.append(callee.source_name)
