"""The dataflow engine, against a search of every path through random programs.

Each statement permutes a few tokens, drops some and adds some. Such steps distribute over union,
so the engine's solution has to be exactly the union over all paths.
"""

from collections import defaultdict
from operator import or_
from random import Random

import pytest

from odyssey.analysis.dataflow import backward, forward
from odyssey.diagnostics import Position
from odyssey.ir import (
    INTEGER,
    LOGICAL,
    Assign,
    Block,
    Const,
    Do,
    Exit,
    If,
    Loop,
    Ref,
    Stop,
    Symbol,
    Tag,
)
from odyssey.ir.build import ONE
from odyssey.ir.traverse import walk

AT, K, TRUE = Position("a.f", 1), Ref(Symbol("K", INTEGER)), Const(True, LOGICAL)
TOKENS, NOTHING, GIVEN = range(6), frozenset(), frozenset([0, 1])
END = "end"


def random_body(random, depth, tags=()):
    def statement():
        def inner(*more):
            return random_body(random, depth - 1, (*tags, *more))

        kinds = ["assign"] * 6 + ["exit"] * 2 * bool(tags)
        kinds += ["if", "if", "if", "do", "do", "loop", "loop", "block"] * bool(depth)
        match "stop" if random.random() < 0.03 else random.choice(kinds):
            case "assign":
                return Assign(K, ONE, AT)
            case "stop":
                return Stop(None, AT)
            case "exit":
                return Exit(random.choice(tags), AT)
            case "if":
                return If(TRUE, inner(), inner(), AT)
            case "do":
                return Do(K, ONE, ONE, ONE, inner(), AT)
            case "loop":
                return Block(tag := Tag(), (Loop(inner(tag), AT),), AT)
            case "block":
                return Block(tag := Tag(), inner(tag), AT)

    return tuple(statement() for _ in range(random.randint(0, 4)))


def control_flow(body):
    """The first node and the edges. A DO is its head, run once, and a node for its test."""
    edges = []

    def enter(body, after, exits):
        for statement in reversed(body):
            match statement:
                case If(_, then, otherwise):
                    targets = [enter(then, after, exits), enter(otherwise, after, exits)]
                case Do():
                    test = statement, "test"
                    edges.extend([(test, after), (test, enter(statement.body, test, exits))])
                    targets = [test]
                case Loop():
                    targets = [enter(statement.body, statement, exits)]
                case Block():
                    targets = [enter(statement.body, after, exits | {statement.tag: after})]
                case Exit():
                    targets = [exits[statement.tag]]
                case Stop():
                    targets = []
                case _:
                    targets = [after]
            edges.extend((statement, target) for target in targets)
            after = statement
        return after

    return enter(body, END, {}), edges


class Problem:
    def __init__(self, seed):
        random = Random(seed)
        self.body = random_body(random, 4)
        self.first, self.edges = control_flow(self.body)
        self.effects = {
            statement: (
                dict(zip(random.sample(TOKENS, 5), random.sample(TOKENS, 5), strict=True)),
                frozenset(random.sample(TOKENS, random.random() < 0.3)),
            )
            for statement in walk(self.body)
            if type(statement) in (Assign, Stop, If, Do)
        }
        self.seen = {}

    def effect(self, node, state):
        if node not in self.effects:
            return state
        moved, added = self.effects[node]
        return added | {moved[token] for token in state if token in moved}

    def step(self, statement, state):
        self.seen[statement] = state
        return self.effect(statement, state)

    def over_all_paths(self, starts, edges):
        """For each node that a path reaches, the union of the states in which one does."""
        successors, union = defaultdict(list), defaultdict(frozenset)
        for source, target in edges:
            successors[source].append(target)
        visited, waiting = set(), [*starts]
        while waiting:
            node, state = visit = waiting.pop()
            if visit not in visited:
                visited.add(visit)
                union[node] |= state
                waiting += [(target, self.effect(node, state)) for target in successors[node]]
        return union


@pytest.mark.parametrize("batch", range(4))
def test_forward(batch):
    for seed in range(100 * batch, 100 * batch + 100):
        it = Problem(seed)
        truth = it.over_all_paths([(it.first, GIVEN)], it.edges)
        assert forward(it.body, GIVEN, it.step, or_) == truth.get(END), seed
        assert it.seen == {s: truth[s] for s in it.effects if s in truth}, seed


@pytest.mark.parametrize("batch", range(4))
def test_backward(batch):
    """A path may end anywhere, as one that stops or never leaves a loop does."""
    for seed in range(100 * batch, 100 * batch + 100):
        it = Problem(seed)
        starts = [(END, GIVEN), *((statement, NOTHING) for statement in walk(it.body))]
        truth = it.over_all_paths(starts, [(target, source) for source, target in it.edges])
        start = it.effect(it.first, truth[it.first])
        assert backward(it.body, GIVEN, it.step, or_, NOTHING) == start, seed
        assert it.seen == {s: truth[s] for s in it.effects}, seed


@pytest.mark.parametrize("solve", [forward, lambda *given: backward(*given, NOTHING)])
def test_a_deep_nest_takes_few_steps(solve):
    depth, steps = 14, []
    body = (Assign(K, ONE, AT),)
    for _ in range(depth):
        body = (Do(K, ONE, ONE, ONE, body, AT),)

    def step(statement, state):
        """Each body adds a token, so solving a loop afresh would take two trips every time."""
        steps.append(statement)
        return frozenset([statement])

    solve(body, NOTHING, step, or_)
    assert depth < len(steps) < depth**2
