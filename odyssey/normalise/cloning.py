"""Cloning routines for their contexts, and telling our copies from the user's routines."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from itertools import count

from odyssey.analysis.callgraph import call_graph, callees, passed_procedures, reaching
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    Call,
    GlobalName,
    Program,
    Routine,
)
from odyssey.ir.edit import copied, edit_calls, redirected
from odyssey.ir.names import root_of
from odyssey.ir.operations import FUNCTIONS

MOST_CLONES = 1_000  # of one routine; layers of calls can multiply them

_INTRINSICS = FUNCTIONS | {"CMPLX", "DBLE", "DCMPLX", "INT", "LOGICAL", "REAL"}


def fresh_name(wish: str, taken: Collection[str]) -> str:
    if wish not in taken:
        return wish
    return next(name for number in count(2) if (name := f"{wish}_{number}") not in taken)


class Clones:
    """The routines that a head reaches, as a top-down pass makes one clone for each context."""

    def __init__(self, program: Program, taken: set[str]) -> None:
        self._routines = dict(program)
        self._taken = taken
        self._names: dict[tuple[GlobalName, Hashable], str] = {}
        self._counts = Counter[GlobalName]()

    def name(self, routine: Routine, context: Hashable, make: Callable[[], Routine]) -> str:
        """The name of the routine's clone for a context. `make` is called once for each."""
        key = routine.name, context
        if key not in self._names:
            self._counts[routine.name] += 1
            if self._counts[routine.name] > MOST_CLONES:
                message = (
                    f"{routine.source_name} would need more than {MOST_CLONES:,} copies, one for "
                    "each way in which it is given procedures or overlapping arguments"
                )
                raise SourceError("too-large", message, routine.position)
            name = self._names[key] = fresh_name(routine.source_name, self._taken)
            self._taken.add(name)
            made = make()
            body = copied(made.body)
            self._routines[name] = replace(made, name=name, body=body, copy_of=routine.source_name)
        return self._names[key]

    def descend(self, head: GlobalName, visit: Callable[[Routine], Routine]) -> Program:
        """Apply `visit` to the head, then to each routine that a result calls."""
        done: Program = {}
        pending: list[GlobalName] = [head]
        for name in pending:
            if name not in done and name in self._routines:
                done[name] = visit(self._routines[name])
                pending += callees(done[name])
        return done


def names_in(program: Program) -> set[str]:
    """The global names: of routines with and without source, and of COMMON blocks."""
    blocks = (common.name for routine in program.values() for common in routine.commons)
    passed = (name for routine in program.values() for name in passed_procedures(routine))
    rules = (routine.rule for routine in program.values() if routine.rule)
    named = (name for rule in rules for name in (rule.tangent, rule.cotangent, rule.backward))
    return {*map(root_of, (*call_graph(program), *blocks, *named)), *passed}


def privatise(program: Program, original: Program, head: GlobalName, taken: set[str]) -> Program:
    """Mark as ours each routine that changed or hides an intrinsic, and all that call one."""
    changed = [
        name
        for name, routine in program.items()
        if routine is not original.get(name) or routine.copy_of or name in _INTRINSICS
    ]
    private = reaching(call_graph(program), changed)
    # A procedure that is still passed on means the user's own, so our copy gives up that name.
    passed = {name for routine in program.values() for name in passed_procedures(routine)}
    names: dict[GlobalName, str] = {
        name: fresh_name(name, taken)
        for name in sorted(n for n in passed if n in private and n != head)
    }

    def renamed(call: Call) -> Call:
        is_ours = call.callee_name in names and call.callee not in dummies
        return redirected(call, names[call.callee_name]) if is_ours else call

    dummies = {dummy for routine in program.values() for dummy in routine.dummies}
    result: Program = {}
    for name, routine in program.items():
        if name in private:
            routine = edit_calls(routine, renamed) if names else routine
            routine = replace(routine, name=names.get(name, name), copy_of=routine.source_name)
        result[routine.name] = routine
    return result
