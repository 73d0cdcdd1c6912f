"""The warnings for detours that a derivative does not follow."""

from collections.abc import Iterator

from odyssey.activity.detours.steps import Step, Steps
from odyssey.activity.detours.trial import Passage, Trial
from odyssey.analysis.accesses import mentioned
from odyssey.analysis.disguises import derived_from, is_text, is_transfer
from odyssey.analysis.io_channels import is_formatted
from odyssey.analysis.io_lists import is_repeatable
from odyssey.analysis.storage import Location, is_global, members
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Assign, Call, Io, Ref, Role, Routine, Statement
from odyssey.ir.traverse import calls, subexpressions, walk

_AS_REALS = "Write and read the numbers as reals, with the same kind of list."
_COPY_REALS = "Copy real data as reals of its own precision."
_OR_PASSIVE = " If no derivative should pass, name the routine with --passive."


def lost_on_detours(steps: Steps, trial: Trial) -> Iterator[Diagnostic]:
    """Once for each routine without source, and for each variable of a routine."""
    found: dict[object, Diagnostic] = {}
    for passage in trial.passages:
        statement, step = passage.statement, steps.all[passage.statement]
        lost = passage.varied.intersection(step.lost_sources) - {steps.copies}
        if lost or passage.useful.intersection(step.lost_targets):
            subject, message, advice = _explained(steps, step, passage)
            key = (
                subject
                if type(statement) is Call
                else (steps.hosts[statement].source_name, subject)
            )
            found.setdefault(key, _warning(statement, message, advice))
    yield from found.values()
    for call, text in trial.copied_texts():
        yield _warning(call, *_copied_text(text.name))


def _warning(statement: Statement, message: str, advice: str) -> Diagnostic:
    return Diagnostic(
        "warning", "lost-derivative", message, statement.position, advice + _OR_PASSIVE
    )


def _first(places: set[Location], among: tuple[Location, ...]) -> Location | None:
    return next(filter(places.__contains__, among), None)


def _explained(steps: Steps, step: Step, passage: Passage) -> tuple[object, str, str]:
    """What the loss is of, the message and the advice."""
    statement = passage.statement
    source, target = (
        _first(passage.varied, step.lost_sources),
        _first(passage.useful, step.lost_targets),
    )
    if type(statement) is Call:
        return statement.callee.name, *_of_call(steps, statement, source, target)
    if type(statement) is Assign:
        assert source is not None
        name = next(s.name for s in mentioned([statement.value]) if steps.location(s) is source)
        is_parsed = statement.target.type.is_differentiable and source not in steps.disguises.mixed
        if is_text(members(source)[0]) or is_parsed:
            return "text", *_copied_text(name)
        message = (
            f"{name} may hold the bits of an active real, and they move without its derivative"
        )
        return "words", message, _COPY_REALS
    assert type(statement) is Io
    return statement.position, *_of_transfer(steps, statement, source, target)


def _copied_text(name: str) -> tuple[str, str]:
    message = f"{name} may hold an active real as text, and a copy of that has no derivative"
    return message, "READ the number from the variable that it was written to."


def _of_call(
    steps: Steps, call: Call, source: Location | None, target: Location | None
) -> tuple[str, str]:
    name = call.callee.name
    if is_transfer(call):
        return "TRANSFER moves the bits of an active real without its derivative", _COPY_REALS
    if call.callee.role is Role.INTRINSIC:
        message = f"active data may come back through {name}, from a file, without its derivative"
        return message, "Read the file that was written, under the same name."
    assert source is not None
    assert target is not None
    if target is steps.library:
        fate = f"may keep the active {source.name} for a later call to give back"
    elif source is steps.library:
        fate = f"may set {target.name} from active data that an earlier call was given"
    else:
        fate = f"may set {target.name} from the active {source.name}"
    advice = f"Add the file that defines {name}, or start a rule with `odyssey describe`."
    return f"{name} has no source, and {fate}", advice


def _of_transfer(
    steps: Steps, io: Io, source: Location | None, target: Location | None
) -> tuple[str, str]:
    if steps.library in (source, target):
        message = "active data may pass between this file and a routine without source"
        return message, "Add the source of that routine."
    if not is_repeatable(io):
        message = f"derivatives cannot be traced through this {io.keyword}"
        return message, (
            "Use a CHARACTER format, and a list without functions or Hollerith constants that uses "
            "no variable both before and after the statement changes it."
        )
    if place := target or (source if io.keyword == "WRITE" else None):
        form = "as text" if is_formatted(io) else "as its bits"
        verb = "get" if io.keyword == "READ" else "hold"
        return f"{place.name} may {verb} an active real {form}, which has no derivative", _AS_REALS
    message = (
        "this READ may get active reals that were written with another precision or form of list"
    )
    return message, _AS_REALS


def address_calls(steps: Steps) -> list[tuple[Call, Ref]]:
    """Each LOC whose result may be used to reach data, and its argument."""
    return [
        (call, call.args[0])
        for call, routine in steps.hosts.items()
        if type(call) is Call and call.callee.role is Role.INTRINSIC and call.callee.name == "LOC"
        if type(call.args[0]) is Ref and _is_used(steps, routine, call)
    ]


def _is_used(steps: Steps, routine: Routine, call: Call) -> bool:
    """To compare or print an address does no harm."""
    if not (result := call.result):
        return False
    addresses = {result.symbol} | derived_from(routine, lambda symbol: symbol is result.symbol)
    if any(s in routine.formals or is_global(steps.location(s)) for s in addresses):
        return True
    refs = (e for s in walk(routine.body) for e in subexpressions(s) if type(e) is Ref)
    used = [subscript for ref in refs for subscript in ref.subscripts]
    used += (arg for other in calls(routine.body) for arg in other.args)
    return not addresses.isdisjoint(mentioned(used))


def lost_by_address(steps: Steps, trial: Trial) -> Iterator[Diagnostic]:
    """Once for each routine."""
    found: dict[str, Diagnostic] = {}
    for call, variable in address_calls(steps):
        if trial.is_ever_varied(steps.disguises.aliases(steps.location(variable.symbol))):
            name = variable.symbol.name
            message = (
                f"the address of the active {name} is taken, and does not lead to its derivative"
            )
            advice = f"Pass {name} as an argument, or put it in COMMON."
            diagnostic = Diagnostic("warning", "lost-derivative", message, call.position, advice)
            found.setdefault(steps.hosts[call].source_name, diagnostic)
    yield from found.values()
