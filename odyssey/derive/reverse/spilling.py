"""What lets `spill.f90.in` free chunks whenever the tape grows or shrinks.

It comes after every pass that moves statements, since it goes by where each view is last used.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import chain

from odyssey.analysis.callgraph import call_graph, reaching
from odyssey.ir import (
    LONG,
    Body,
    Call,
    Pop,
    Program,
    Push,
    Reserve,
    Retrieve,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.build import number, runtime_call, temporary
from odyssey.ir.traverse import map_bodies, symbols, transform, walk
from odyssey.runtime import STACKS, stack_name, stored_type

_NUMBERS = {name: k for k, name in enumerate(STACKS, 1)}  # the emitter refuses other types


def spilling(derived: list[Routine], program: Program, memory: int, heads: int) -> list[Routine]:
    """The heads, which come first, set the limit."""
    graph = call_graph(program)
    unseen = [name for name in graph if name not in program or program[name].rule]
    known = program.keys() - reaching(graph, unseen) | {routine.name for routine in derived}

    def limited(body: Body, inside: int, after: int) -> Body:
        at = body[0].position.uncommented
        first, last = (
            runtime_call("ODYSSEY_LIMIT", (number(size, LONG),), at) for size in (inside, after)
        )
        return first, *body, last

    def lifted(statement: Statement) -> Body:
        """Code without source may use the tape too, and pin nothing."""
        if type(statement) is not Call or statement.callee.role is Role.INTRINSIC:
            return (statement,)
        return (statement,) if statement.callee_name in known else limited((statement,), 0, memory)

    if not any(isinstance(s, Push | Reserve) for routine in derived for s in walk(routine.body)):
        return derived
    pinned = [replace(r, body=transform(_pinned(r.body), lifted)) for r in derived]
    return [replace(r, body=limited(r.body, memory, 0)) for r in pinned[:heads]] + pinned[heads:]


def _pinned(body: Body) -> Body:
    """With a pin for each view that is still used once the tape may have moved on."""
    after: dict[int, list[Statement]] = defaultdict(list)
    last_use: dict[Symbol, int] = {}
    next_move = len(body)
    for index, statement in reversed([*enumerate(body)]):
        if isinstance(statement, Reserve | Retrieve):
            at, pin = statement.position, temporary("PIN", LONG)
            if (last := last_use.pop(statement.view, index)) >= next_move:
                stack = number(_NUMBERS.get(stack_name(stored_type(statement.view.type)), 0))
                after[index].insert(0, runtime_call("ODYSSEY_PIN", (stack,), at, pin))
                after[last].append(runtime_call("ODYSSEY_UNPIN", (stack, pin), at))
        for inner in walk([statement]):
            for symbol in symbols(inner):
                last_use.setdefault(symbol, index)
            if isinstance(inner, Push | Pop | Reserve | Retrieve | Call):
                next_move = index
    return tuple(chain(*((map_bodies(s, _pinned), *after[k]) for k, s in enumerate(body))))
