"""Prepare the places where threads meet for being reversed.

A backward sweep must meet in the opposite order. Barriers are their own mirror. Exclusive sections
that only add to variables cannot tell in which order they ran, so need nothing. Any others take a
TURN as they begin and end, which the backward sweep waits for.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from odyssey.analysis.accesses import accesses
from odyssey.analysis.callgraph import reaching
from odyssey.analysis.dependence import increment
from odyssey.analysis.effects import Effects
from odyssey.analysis.locals import Locals
from odyssey.analysis.owner import Analyses
from odyssey.derive.threads.outline import enclosed
from odyssey.diagnostics import Position, SourceError
from odyssey.ir import (
    LOGICAL,
    Assign,
    Body,
    Call,
    Do,
    GlobalName,
    If,
    Io,
    Loop,
    Maker,
    Op,
    Program,
    Routine,
    Statement,
    Sync,
)
from odyssey.ir.build import bare, temporary
from odyssey.ir.threads import (
    MIRRORED,
    WAITS,
    atomic,
    critical,
    critical_name,
    sync,
    sync_of,
    threads_call,
)
from odyssey.ir.traverse import bodies, calls, escapes, map_bodies, references, walk
from odyssey.rules.mpi.stubs import communicating

_ATOMIC = "ODYSSEY_ATOMIC"
_UNLOCKS = {"OMP_SET_LOCK": "OMP_UNSET_LOCK", "OMP_SET_NEST_LOCK": "OMP_UNSET_NEST_LOCK"}


class _Section(NamedTuple):
    """Statements that one thread runs at a time."""

    opening: Call
    body: Body
    closing: Call

    @property
    def group(self) -> Hashable:
        """The same for sections that may exclude one another. None for a lock's."""
        if sync_of(self.opening) is Sync.ATOMIC:
            targets = (s.target for s in self.body if type(s) is Assign)
            return Sync.ATOMIC, any(target.type.is_differentiable for target in targets)
        return critical_name(self.opening) if sync_of(self.opening) else None


def synchronised(analyses: Analyses, head: GlobalName) -> Program:
    ordered, program = _ordered_groups(analyses), analyses.program
    talking = reaching(analyses.graph, communicating(program.values()))
    marked: Program = {}
    for name, routine in program.items():
        body = routine.body
        if name in talking:
            body = _with_messages_apart(body, talking, analyses.effects, bool(routine.threads.team))
        marked[name] = replace(routine, body=_with_turns(body, ordered))
    effects = Analyses(marked).effects
    # The user's own compiled routines take no turns, so they cannot stand in for these.
    turning = [n for n, r in marked.items() if Sync.TURN in effects.of_routine(r).syncs]
    ours = reaching(effects.graph, turning)
    result: Program = {}
    for name, routine in marked.items():
        _refuse_spinning(routine, effects)
        body = _fenced(routine.body, effects, bool(routine.threads.team), bool(turning))
        if name == head and effects.summaries[name].syncs & WAITS:
            body = threads_call("ODYSSEY_ALONE", routine.position.uncommented), *body
        meets = bool(effects.of_routine(routine).syncs & MIRRORED)
        result[name] = replace(
            routine,
            body=body,
            threads=replace(routine.threads, synchronises=meets),
            copy_of=routine.source_name if name in ours else routine.copy_of,
        )
    return result


def _pieces(body: Body) -> Iterator[Statement | _Section]:
    statements = iter(body)
    for statement in statements:
        if type(statement) is Call and sync_of(statement) is Sync.CRITICAL:
            inside, closing = enclosed(statement, next(statements, None)), next(statements)
            assert type(closing) is Call
            yield _Section(statement, inside.then, closing)
        elif type(statement) is Call and _opens(statement):
            yield _up_to_its_end(statement, statements)
        elif type(statement) is Call and _library_name(statement) in _UNLOCKS.values():
            raise _unpaired(statement.position)
        else:
            yield statement


def _library_name(call: Call) -> str:
    return call.callee.name if call.callee.origin is Maker.OPENMP else ""


def _opens(call: Call) -> bool:
    return sync_of(call) is Sync.ATOMIC or _library_name(call) in _UNLOCKS


def _up_to_its_end(opening: Call, following: Iterator[Statement]) -> _Section:
    inside: list[Statement] = []
    for statement in following:
        if type(statement) is Call and _closes(statement, opening) and not escapes((*inside,)):
            return _Section(opening, tuple(inside), statement)
        inside.append(statement)
    raise _unpaired(opening.position)


def _closes(call: Call, opening: Call) -> bool:
    if sync_of(opening):
        return sync_of(call) is Sync.END_ATOMIC
    return _library_name(call) == _UNLOCKS[opening.callee.name] and call.args == opening.args


def _unpaired(at: Position) -> SourceError:
    message = "a lock that is not set and unset in one block is not supported"
    return SourceError("unsupported", message, at, "Use a CRITICAL section.")


def _sections(body: Body) -> Iterator[_Section]:
    for piece in _pieces(body):
        if isinstance(piece, _Section):
            yield from (piece, *_sections(piece.body))
        else:
            yield from (section for inner in bodies(piece) for section in _sections(inner))


def _ordered_groups(analyses: Analyses) -> set[Hashable]:
    groups: dict[Hashable, list[tuple[Routine, _Section]]] = defaultdict(list)
    for routine in analyses.program.values():
        for section in _sections(routine.body):
            groups[section.group].append((routine, section))
    blind = {group for group, found in groups.items() if _are_blind(found, analyses.effects)}
    return groups.keys() - blind | {None, "ODYSSEY_ORDERED"}


def _are_blind(sections: list[tuple[Routine, _Section]], effects: Effects) -> bool:
    """Whether no thread can learn from them what another has done."""
    written = effects.of_body(s for _, section in sections for s in section.body).writes
    has_one_host = len({routine for routine, _ in sections}) == 1
    for routine, section in sections:
        variables, is_atomic = Locals(routine), sync_of(section.opening) is Sync.ATOMIC
        for statement in walk(section.body):
            if not _is_blind(statement, variables, is_atomic):
                return False
            target = statement.target if type(statement) is Assign else None
            for ref in accesses(statement).reads:
                if ref == target or variables.is_local(ref.symbol):
                    continue
                is_unknown = ref.symbol in routine.formals and not has_one_host
                if effects.storage.location(ref.symbol) in written or (
                    is_unknown and ref.symbol.type == (target or ref).type
                ):
                    return False
    return True


def _is_blind(statement: Statement, variables: Locals, is_atomic: bool) -> bool:
    if type(statement) is Io:
        return not accesses(statement).writes
    if type(statement) is not Assign:
        return type(statement) in (Do, If)
    target, value = statement.target, bare(statement.value)
    is_update = type(value) is Op and target in value.args and references(value).count(target) == 1
    if not target.type.is_differentiable:
        return is_update and (is_atomic or not variables.is_local(target.symbol))
    if is_atomic and type(value) is Op and is_update:  # its type may be wider than the target's
        return value.name == "+" or (value.name == "-" and value.args[0] == target)
    return increment(statement) is not None and references(value).count(target) == 1


def _with_turns(body: Body, ordered: set[Hashable]) -> Body:
    done: list[Statement] = []
    for piece in _pieces(body):
        if not isinstance(piece, _Section):
            done.append(map_bodies(piece, lambda inner: _with_turns(inner, ordered)))
            continue
        opening, at, inside = (
            piece.opening,
            piece.opening.position,
            _with_turns(piece.body, ordered),
        )
        if is_ordered := piece.group in ordered:
            # The IF tells the analyses that other threads may not have been here yet.
            turn, plain = temporary("TURN", LOGICAL), at.uncommented
            taken = sync(Sync.TURN, plain, result=turn), If(turn, inside, (), plain)
            inside = *taken, sync(Sync.TURN, plain, result=turn)
        if sync_of(opening) is Sync.ATOMIC:
            done += critical(_ATOMIC, inside, at, True) if is_ordered else atomic(inside, at)
        elif sync_of(opening):
            done += critical(critical_name(opening), inside, at, is_ordered)
        else:
            done += opening, *inside, piece.closing
    return tuple(done)


def _with_messages_apart(
    body: Body, talking: set[GlobalName], effects: Effects, is_team: bool = False
) -> Body:
    """MPI adds to the derivatives of its buffers with no lock, so the other threads must wait."""
    if not (is_team or effects.of_body(body).syncs & WAITS):  # else the whole team is here
        return body
    outside = {piece for piece in _pieces(body) if not isinstance(piece, _Section)}
    done: list[Statement] = []
    for statement in body:
        talks = any(call.callee_name in talking for call in calls((statement,)))
        if effects.of(statement).syncs & WAITS:
            done.append(map_bodies(statement, lambda b: _with_messages_apart(b, talking, effects)))
        elif talks and statement in outside and not escapes((*done, statement)):
            at = statement.position.uncommented
            done += sync(Sync.FENCE, at), statement, sync(Sync.FENCE, at)
        else:
            done.append(statement)
    return tuple(done)


def _refuse_spinning(routine: Routine, effects: Effects) -> None:
    for loop in (statement for statement in walk(routine.body) if type(statement) is Loop):
        if Sync.FLUSH in (syncs := effects.of(loop).syncs) and not syncs & MIRRORED:
            message = "a loop that waits for another thread by FLUSH alone is not supported"
            advice = "Use a BARRIER, or read and write the flag with ATOMIC."
            raise SourceError("unsupported", message, loop.position, advice)


def _fenced(body: Body, effects: Effects, is_team: bool, has_turns: bool) -> Body:
    """Loops that end at a barrier start at one too, so that nothing else runs beside them.

    With turns, a barrier in one sweep alone could ask for two orders at once.
    """
    done: list[Statement] = []
    run: list[Statement] = []
    is_open = not is_team  # whether other threads may still be in earlier statements

    def close() -> None:
        if is_open and any(type(s) is Do for s in walk(run)) and not escapes((*done, *run)):
            done.append(
                sync(Sync.BARRIER if has_turns else Sync.FENCE, run[0].position.uncommented)
            )

    for statement in body:
        kind = sync_of(statement)
        if not effects.of(statement).syncs & WAITS:
            run.append(statement)
            continue
        if kind:
            close()
            statement = sync(Sync.BARRIER, statement.position) if has_turns else statement
        done += *run, map_bodies(statement, lambda inner: _fenced(inner, effects, False, has_turns))
        run, is_open = [], kind is None
    if is_team:
        close()
    return *done, *run
