"""Make replay unseen: a step that is run again does no I/O, and gets what it got the first time.

The same goes for intrinsics with a state of their own, such as RANDOM_NUMBER and CPU_TIME, and
for described routines that do I/O.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from odyssey.analysis.accesses import io_items, io_targets
from odyssey.analysis.callgraph import reached_from, reaching
from odyssey.analysis.owner import Analyses
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    INTEGER,
    LOGICAL,
    TYPELESS,
    Base,
    Body,
    Call,
    Do,
    Expr,
    If,
    ImpliedDo,
    Io,
    Maker,
    OwnName,
    Program,
    Purpose,
    Ref,
    Role,
    Routine,
    Statement,
)
from odyssey.ir.arrays import has_assumed_size
from odyssey.ir.build import ZERO, compare, negation, procedure, runtime_call, temporary
from odyssey.ir.edit import edit_calls
from odyssey.ir.names import has_purpose
from odyssey.ir.traverse import calls, calls_in, operands, subexpressions, symbols, transform, walk


def silenced(derived: list[Routine], program: Program) -> list[Routine]:
    """The routines, and private copies of those of the user's that a replay must not call."""
    replays = [
        name for name, r in (program | {r.name: r for r in derived}).items() if _runs_again(r)
    ]
    if not replays:
        return derived
    ours = {routine.name: routine for routine in derived}
    analyses = Analyses(routines := program | ours)
    reached = [name for name in reached_from(analyses.graph, replays) if name in routines]
    once = {name: _called_once(routines[name]) for name in reached if _does_io(routines[name])}
    noisy = [name for name in reached if any(map(_is_seen, walk(routines[name].body)))]
    changed = reaching(analyses.graph, [*noisy, *once]).difference(once)

    def redirect(call: Call) -> Call:
        if call.callee_name not in once:
            return call
        return replace(call, callee=procedure(once[call.callee_name].name, call.callee.type))

    for routine in (routines[name] for name in reached if name in changed):
        body = transform(routine.body, lambda s: _guarded(s, analyses) if _is_seen(s) else [s])
        guarded = replace(routine, body=body, copy_of=routine.source_name)
        ours[routine.name] = edit_calls(guarded, redirect)
    return [*ours.values(), *once.values()]


def _does_io(routine: Routine) -> bool:
    return has_purpose(routine.name, Purpose.STUB) and bool(routine.rule and routine.rule.has_io)


def _called_once(stub: Routine) -> Routine:
    """Stands for a described routine, and logs all that it writes."""
    rule, at, result = stub.rule, stub.position, Ref(stub.result) if stub.result else None
    assert rule is not None
    callee = procedure(stub.name, result.type if result else TYPELESS)
    call = Call(callee, tuple(map(Ref, stub.dummies)), at, result)
    body = _once(call, [rule.sections[symbol] for symbol in rule.writes], ())
    name = OwnName(stub.name, Purpose.LOGGED)
    return replace(stub, name=name, body=body, rule=None, copy_of=stub.source_name)


def _runs_again(routine: Routine) -> bool:
    if has_purpose(routine.name, Purpose.REPLAY):
        return True
    return any(
        c.callee.origin is Maker.RUNTIME and c.callee.name == "ODYSSEY_QUIET"
        for c in calls(routine.body)
    )


def _is_seen(statement: Statement) -> bool:
    if type(statement) is Io:
        unit = dict(statement.specifiers).get("UNIT")
        return unit is None or unit.type.base is not Base.CHARACTER
    return (
        type(statement) is Call
        and statement.callee.role is Role.INTRINSIC
        and (statement.callee.origin is Maker.USER or statement.callee.name == "OMP_GET_WTIME")
    )


def _guarded(statement: Statement, analyses: Analyses) -> Body:
    at = statement.position.uncommented
    got: Sequence[Expr]
    again: Body = ()
    if type(statement) is Io:
        if any(analyses.effects.of(call).writes for call in calls_in(statement)):
            message = "this cannot be replayed for checkpointing: a function in it has effects"
            raise SourceError("not-replayable", message, at, "Call the function beforehand.")
        got = _logged(statement)
        again = () if statement.keyword == "READ" else _counting(statement.items, statement)
    else:
        assert type(statement) is Call
        outputs = [statement.result] if statement.result else statement.args
        got = [e for e in outputs if type(e) is Ref and e.symbol.role is not Role.CONSTANT]
    return _once(statement, got, again)


def _once(statement: Statement, got: Sequence[Expr], again: Body) -> Body:
    """In a replay, `again` runs in its place, and what it `got` comes from the log."""
    at = statement.position.uncommented
    is_replay, log = temporary("REPLAY", LOGICAL), temporary("LOG", INTEGER)
    ask = runtime_call("ODYSSEY_IS_REPLAY", (), at, is_replay)
    if not got:
        return ask, If(negation(is_replay), (statement,), again, at)
    status = temporary("STATUS", INTEGER)
    keep, fetch = (
        (
            Io(keyword, (("UNIT", log), ("IOSTAT", status)), tuple(got), at),
            runtime_call("ODYSSEY_LOGGED", (status,), at),
        )
        for keyword in ("WRITE", "READ")
    )
    is_logged = compare(log, ".NE.", ZERO)
    first, later = (statement, If(is_logged, keep, (), at)), (*again, If(is_logged, fetch, (), at))
    return ask, runtime_call("ODYSSEY_LOG", (), at, log), If(is_replay, later, first, at)


def _counting(items: Iterable[Expr], io: Io) -> Body:
    """Loops that leave the counters of an output list as the statement would."""
    at = io.position.uncommented
    return tuple(
        Do(item.counter, item.start, item.stop, item.step, _counting(item.items, io), at)
        for item in items
        if type(item) is ImpliedDo
    )


def _logged(io: Io) -> list[Expr]:
    """An I/O list that holds what the statement assigned, when it is evaluated afterwards."""
    targets = io_targets(io)
    counters = [expr.counter for expr in subexpressions(io) if type(expr) is ImpliedDo]
    if io.keyword != "READ":
        return [target for target in targets if target not in counters]
    if not _moves_its_items(io):
        listed = [*io_items(io.items)]
        return [*io.items, *(target for target in targets if target not in listed)]
    variables = dict.fromkeys(target.symbol for target in targets)
    if unsized := [variable.name for variable in variables if has_assumed_size(variable)]:
        message = f"checkpointing needs a copy of {unsized[0]}, and its size is not known"
        raise SourceError("unknown-size", message, io.position, "Declare its size.")
    return [*map(Ref, variables)]


def _moves_its_items(io: Io) -> bool:
    """Whether a subscript or a limit of the list may have changed since it was used."""
    for index, item in enumerate(io.items):
        assigned = {ref.symbol for ref in io_items(io.items[index:]) if type(ref) is Ref}
        for expr in subexpressions(item):
            parts = operands(expr) if type(expr) is Ref else ()
            parts += (expr.start, expr.stop, expr.step) if type(expr) is ImpliedDo else ()
            if any(symbol in assigned for part in parts for symbol in symbols(part)):
                return True
    return False
