"""The dataflow engine: a structural recursion, forwards or backwards, over any join lattice.

`step` gives the effect of a simple statement, or of the head of an `If` or `Do`. Its last call
for a statement is with the fixed point, so it may record what it sees. A state of None means
that control does not get there.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from odyssey.ir import Block, Body, Do, Exit, If, Loop, Statement, Stop, Tag

State = TypeVar("State")
_CONTROL = frozenset({If, Do, Loop, Block, Exit, Stop})


@dataclass
class _Flow(Generic[State]):
    step: Callable[[Statement, State], State]
    join: Callable[[State, State], State]
    at_tag: dict[Tag, State | None] = field(default_factory=dict)
    # Starting each loop from its last solution keeps nests polynomial in their depth.
    at_loop: dict[Statement, State | None] = field(default_factory=dict)
    exits: int = 0  # visits to `Exit` statements so far
    closed: set[Statement] = field(default_factory=set)  # the solved loops that have no exit

    def merge(self, first: State | None, second: State | None) -> State | None:
        if first is None or second is None:
            return second if first is None else first
        return self.join(first, second)

    def settle(
        self, loop: Statement, state: State | None, around: Callable[[State | None], State | None]
    ) -> State | None:
        state, exits = self.merge(state, self.at_loop.get(loop)), self.exits
        if loop in self.closed and state == self.at_loop[loop]:
            return state
        while (wider := self.merge(state, around(state))) != state:
            state = wider
        self.at_loop[loop] = state
        if self.exits == exits:
            self.closed.add(loop)
        else:
            self.closed.discard(loop)
        return state

    def forward(self, body: Body, state: State | None) -> State | None:
        for statement in body:
            if state is None:
                break
            is_plain = type(statement) not in _CONTROL
            state = self.step(statement, state) if is_plain else self.after(statement, state)
        return state

    def after(self, statement: Statement, state: State) -> State | None:
        match statement:
            case If(_, then, otherwise):
                state = self.step(statement, state)
                return self.merge(self.forward(then, state), self.forward(otherwise, state))
            case Do(body=body):
                state = self.step(statement, state)
                return self.settle(statement, state, lambda head: self.forward(body, head))
            case Loop(body):
                self.settle(statement, state, lambda head: self.forward(body, head))
                return None
            case Block(tag, body):
                return self.merge(self.forward(body, state), self.at_tag.pop(tag, None))
            case Exit(tag):
                self.exits += 1
                self.at_tag[tag] = self.merge(self.at_tag.get(tag), state)
                return None
        self.step(statement, state)  # a STOP
        return None

    def backward(self, body: Body, state: State, nothing: State) -> State:
        for statement in reversed(body):
            if type(statement) in _CONTROL:
                state = self.before(statement, state, nothing)
            else:
                state = self.step(statement, state)
        return state

    def before(self, statement: Statement, state: State, nothing: State) -> State:
        def through(body: Body, end: State | None) -> State:
            return self.backward(body, nothing if end is None else end, nothing)

        match statement:
            case If(_, then, otherwise):
                state = self.join(through(then, state), through(otherwise, state))
            case Do(body=body):
                head = self.settle(statement, state, lambda end: through(body, end))
                state = nothing if head is None else head
            case Loop(body):
                return through((), self.settle(statement, nothing, lambda end: through(body, end)))
            case Block(tag, body):
                self.at_tag[tag] = state
                return through(body, state)
            case Exit(tag):
                self.exits += 1
                return through((), self.at_tag.get(tag))
            case Stop():
                state = nothing
        return self.step(statement, state)


def forward(
    body: Body,
    entry: State,
    step: Callable[[Statement, State], State],
    join: Callable[[State, State], State],
) -> State | None:
    """The state at the end of the body. `step` maps the state before to the state after."""
    return _Flow(step, join).forward(body, entry)


def backward(
    body: Body,
    end: State,
    step: Callable[[Statement, State], State],
    join: Callable[[State, State], State],
    nothing: State,
) -> State:
    """The state at the start of the body. `nothing` is the least state, as after a STOP."""
    return _Flow(step, join).backward(body, end, nothing)
