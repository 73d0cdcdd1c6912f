"""OpenMP in the IR.

A parallel region is a routine that a team runs. Within a team, locals and THREADPRIVATE storage are
a thread's own and all else may be shared, so no statement needs a clause. Where threads meet, there
is a call whose callee has a `Sync` for its origin.
"""

from collections.abc import Iterable

from odyssey.diagnostics import Position
from odyssey.ir.build import FALSE, TRUE, runtime_call, string, temporary
from odyssey.ir.expressions import Const, Expr, Maker, Ref, Role, Symbol, Sync
from odyssey.ir.statements import Body, Call, If, Program, Routine, Statement
from odyssey.ir.traverse import calls
from odyssey.ir.types import LOGICAL, TYPELESS

WAITS = frozenset({Sync.BARRIER, Sync.FENCE})
MIRRORED = WAITS | {Sync.TURN}  # the backward sweep has them too, in reverse order
_IS_FIRST = "ODYSSEY_IS_FIRST"


def sync(kind: Sync, at: Position, *args: Expr, result: Ref | None = None) -> Call:
    """Its callee has a name that no routine can have."""
    callee = Symbol(f"$OMP {kind.name}", TYPELESS, role=Role.INTRINSIC, origin=kind)
    return Call(callee, args, at, result)


def is_openmp(callee: Symbol) -> bool:
    """Whether it is a directive, or in OpenMP's library or in ours for threads."""
    return type(callee.origin) is Sync or callee.origin in (Maker.THREADS, Maker.OPENMP)


def sync_of(statement: Statement) -> Sync | None:
    origin = statement.callee.origin if type(statement) is Call else None
    return origin if type(origin) is Sync else None


def critical(name: str, body: Body, at: Position, has_turns: bool = False) -> Body:
    args = string(name), TRUE if has_turns else FALSE
    return sync(Sync.CRITICAL, at, *args), *body, sync(Sync.END_CRITICAL, at, *args)


def exclusive(name: str, body: Iterable[Statement], at: Position) -> Body:
    """A critical section as the frontend gives it. The IF keeps its statements together."""
    inside = temporary("INSIDE", LOGICAL)
    return (
        sync(Sync.CRITICAL, at, string(name), result=inside),
        If(inside, tuple(body), (), at),
        sync(Sync.END_CRITICAL, at, string(name)),
    )


def on_each_thread(body: Body, at: Position) -> Body:
    """A region that is printed as it is, for a routine that is not derived."""
    return (sync(Sync.PARALLEL, at), *body, sync(Sync.END_PARALLEL, at)) if body else ()


def takes_turns(call: Call) -> bool:
    """Of the start or the end of a critical section."""
    return call.args[1:] == (TRUE,)


def critical_name(call: Call) -> str:
    name = call.args[0]
    assert type(name) is Const
    return str(name.value)


def atomic(body: Body, at: Position) -> Body:
    return sync(Sync.ATOMIC, at), *body, sync(Sync.END_ATOMIC, at)


def threads_call(name: str, at: Position, *args: Expr, result: Ref | None = None) -> Call:
    """Of the run-time module for threads."""
    return runtime_call(name, args, at, result, Maker.THREADS)


def is_of_threads(call: Call) -> bool:
    """Whether it stands for a directive, or for part of one."""
    return type(call.callee.origin) is Sync or call.callee.origin is Maker.THREADS


def on_first_thread(body: Body, at: Position) -> Body:
    is_first = temporary("IS_FIRST", LOGICAL)
    return threads_call(_IS_FIRST, at, result=is_first), If(is_first, body, (), at)


def asks_if_first(call: Call) -> bool:
    """As `on_first_thread` does."""
    return is_of_threads(call) and call.callee.name == _IS_FIRST


def has_openmp(routine: Routine) -> bool:
    if routine.threads.team or routine.threads.private:
        return True
    has_block = any(common.is_threadprivate for common in routine.commons)
    return has_block or any(map(is_of_threads, calls(routine.body)))


def uses_openmp(program: Program) -> bool:
    return any(map(has_openmp, program.values()))


def teams(program: Program) -> list[Routine]:
    return [routine for routine in program.values() if routine.threads.team]
