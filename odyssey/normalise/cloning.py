"""What the passes share: editing routines, cloning them, and telling ours from the user's."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import TypeVar

import networkx as nx

from odyssey.analysis.callgraph import call_graph, callees, calls_in
from odyssey.ir import Apply, Call, Expr, Io, Op, Program, Ref, Role, Routine, Statement, Symbol
from odyssey.ir.operations import FUNCTIONS
from odyssey.ir.traverse import rewrite, transform, walk

Item = TypeVar("Item")

_CONVERSIONS = {"CMPLX", "DBLE", "DCMPLX", "INT", "LOGICAL", "REAL"}


def all_calls(routine: Routine) -> Iterator[Call]:
    """Function references in I/O lists too."""
    return (call for statement in walk(routine.body) for call in calls_in(statement))


def is_external(routine: Routine, actual: Expr) -> bool:
    """Whether an actual argument names an external or intrinsic procedure."""
    return (
        type(actual) is Ref
        and actual.symbol.role in (Role.PROCEDURE, Role.INTRINSIC)
        and actual.symbol not in routine.dummies
    )


def edit(routine: Routine, change: Callable[[Statement], Sequence[Statement]]) -> Routine:
    """Replace each statement by any number. The same routine comes back if none differs."""
    differs = False

    def noted(statement: Statement) -> Sequence[Statement]:
        nonlocal differs
        new = change(statement)
        differs = differs or list(new) != [statement]
        return new

    body = transform(routine.body, noted)
    return replace(routine, body=body) if differs else routine


def edit_calls(routine: Routine, change: Callable[[Call], Call]) -> Routine:
    """Change callees and arguments, of function references in I/O lists too."""

    def in_statement(statement: Statement) -> list[Statement]:
        def applied(expr: Expr) -> Expr:
            if type(expr) is not Apply:
                return expr
            old = Call(expr.function, expr.args, statement.position)
            return expr if (new := change(old)) is old else Apply(new.callee, new.args)

        if type(statement) is Io:
            return [rewrite(statement, applied)]
        return [change(statement) if type(statement) is Call else statement]

    return edit(routine, in_statement)


def redeclared(routine: Routine, arrays: Mapping[Symbol, Symbol]) -> Routine:
    """With other symbols for these arrays, as dummies and in statements."""

    def change(expr: Expr) -> Expr:
        if type(expr) is Ref and expr.symbol in arrays:
            return replace(expr, symbol=arrays[expr.symbol])
        return expr

    routine = edit(routine, lambda statement: [rewrite(statement, change)])
    return replace(routine, dummies=tuple(arrays.get(dummy, dummy) for dummy in routine.dummies))


def by_value(actual: Expr) -> Expr:
    """An argument that keeps its value whatever the callee writes."""
    return Op("paren", (actual,), actual.type) if type(actual) is Ref else actual


def _without(
    items: tuple[Item, ...], alternates: tuple[int, ...], dropped: Collection[int]
) -> tuple[tuple[Item, ...], tuple[int, ...]]:
    kept = tuple(item for index, item in enumerate(items) if index not in dropped)
    return kept, tuple(
        place - sum(index < place - rank for index in dropped)
        for rank, place in enumerate(alternates)
    )


def without_dummies(routine: Routine, dropped: Collection[int]) -> Routine:
    dummies, alternates = _without(routine.dummies, routine.alternates, dropped)
    return replace(routine, dummies=dummies, alternates=alternates)


def redirected(call: Call, name: str, dropped: Collection[int] = ()) -> Call:
    """The call of another routine, which lacks some of the dummies."""
    args, alternates = _without(call.args, call.alternates, dropped)
    return replace(call, callee=replace(call.callee, name=name), args=args, alternates=alternates)


def fresh_name(wish: str, taken: Collection[str]) -> str:
    if wish not in taken:
        return wish
    return next(name for number in count(2) if (name := f"{wish}_{number}") not in taken)


class Clones:
    """The routines that a head reaches, as a top-down pass makes one clone for each context."""

    def __init__(self, program: Program, taken: set[str]) -> None:
        self._routines = dict(program)
        self._taken = taken
        self._names: dict[tuple[str, Hashable], str] = {}

    def name(self, routine: Routine, context: Hashable, make: Callable[[], Routine]) -> str:
        """The name of the routine's clone for a context. `make` is called once for each."""
        key = routine.name, context
        if key not in self._names:
            name = self._names[key] = fresh_name(routine.source_name, self._taken)
            self._taken.add(name)
            made = make()
            body = transform(made.body, lambda statement: [replace(statement)])
            self._routines[name] = replace(made, name=name, body=body, copy_of=routine.source_name)
        return self._names[key]

    def descend(self, head: str, visit: Callable[[Routine], Routine]) -> Program:
        """Apply `visit` to the head, then to each routine that a result calls."""
        done: Program = {}
        pending = [head]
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
    return {*call_graph(program), *blocks, *passed, *named}


def passed_procedures(routine: Routine) -> Iterable[str]:
    for call in all_calls(routine):
        for actual in call.args:
            if type(actual) is Ref and is_external(routine, actual):
                yield actual.symbol.name


def privatise(program: Program, original: Program, head: str, taken: set[str]) -> Program:
    """Mark as ours each routine that changed or hides an intrinsic, and all that call one."""
    callers = call_graph(program).reverse(copy=False)
    changed = [
        name
        for name, routine in program.items()
        if routine is not original.get(name) or name in FUNCTIONS or name in _CONVERSIONS
    ]
    private = {name for layer in nx.bfs_layers(callers, changed) for name in layer}
    # A procedure that is still passed on means the user's own, so our copy gives up that name.
    passed = {name for routine in program.values() for name in passed_procedures(routine)}
    names = {name: fresh_name(name, taken) for name in sorted(private & passed - {head})}

    def renamed(call: Call) -> Call:
        is_ours = call.callee.name in names and call.callee not in dummies
        return redirected(call, names[call.callee.name]) if is_ours else call

    dummies = {dummy for routine in program.values() for dummy in routine.dummies}
    result: Program = {}
    for name, routine in program.items():
        if name in private:
            routine = edit_calls(routine, renamed) if names else routine
            routine = replace(routine, name=names.get(name, name), copy_of=routine.source_name)
        result[routine.name] = routine
    return result
