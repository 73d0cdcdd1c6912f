"""Structured bodies do what the jumps did, with few exits and little nesting."""

import random

import pytest

from odyssey.diagnostics import Position, SourceError
from odyssey.frontend.lower.structure import Goto, Label, structure
from odyssey.ir import (
    INTEGER,
    LOGICAL,
    Assign,
    Block,
    Call,
    Const,
    Do,
    Exit,
    If,
    Loop,
    Op,
    Ref,
    Routine,
    Symbol,
    Tag,
)
from odyssey.ir.build import ONE, number
from odyssey.ir.traverse import bodies, walk
from odyssey.ir.verify import verify

AT = Position("a.f", 1)
COUNTER = Ref(Symbol("I", INTEGER))


def act(name):
    return Call(Symbol(str(name), INTEGER), (), AT)


def when(name, *then, otherwise=()):
    return If(Ref(Symbol(str(name), LOGICAL)), then, tuple(otherwise), AT)


def goto(name):
    return Goto(name, AT)


def label(name):
    return Label(name, AT)


def twice(*body):
    return Do(COUNTER, ONE, number(2), ONE, body, AT)


def compiled(body, code):
    """Append instructions for a machine that has only jumps."""
    for item in body:
        first, second = object(), object()
        match item:
            case Label(name):
                code.append(("label", name))
            case Goto(name) | Exit(name):
                code.append(("jump", name))
            case Block(tag, inner):
                compiled([*inner, label(tag)], code)
            case Loop(inner):
                compiled([label(first), *inner, goto(first)], code)
            case If(condition, then, otherwise):
                code.append(("unless", first, condition))
                compiled([*then, goto(second), label(first), *otherwise, label(second)], code)
            case Do(body=inner):
                code.append(("set", second, 2))
                compiled([label(first), *inner], code)
                code.append(("repeat", first, second))
            case Assign(target, value):
                code.append(("set", target, value.value))
            case Call(callee):
                code.append(("act", callee.name))
    return code


def trace(body, seed):
    """The first actions taken. A condition depends on how many there have been."""
    code, values, actions = compiled(body, []), {}, []
    places = {step[1]: i for i, step in enumerate(code) if step[0] == "label"}

    def holds(condition):
        match condition:
            case Op(".NOT.", (operand,)):
                return not holds(operand)
            case Op(relation, (variable, Const(value))):
                return (values[variable] == value) == (relation == ".EQ.")
        return hash((seed, int(condition.symbol.name), len(actions))) % 7 < 3

    i = idle = 0
    while i < len(code) and len(actions) < 30:
        if (idle := idle + 1) > 10 * len(code):
            return [*actions, "for ever"]
        match code[i]:
            case "act", name:
                actions.append(name)
                idle = 0
            case "set", variable, value:
                values[variable] = value
            case "jump", name:
                i = places[name]
            case "unless", name, condition if not holds(condition):
                i = places[name]
            case "repeat", name, count:
                values[count] -= 1
                i = places[name] if values[count] else i
        i += 1
    return actions


def checked(body, seeds=4):
    result = structure(body)
    verify(Routine("R", (), result, AT))
    for seed in range(seeds):
        assert trace(result, seed) == trace(body, seed)
    return result


def sketch(body):
    def one(statement):
        match statement:
            case Call(callee):
                return callee.name
            case If(condition, then, otherwise):
                test = f"if{condition.symbol}" if type(condition) is Ref else "ifnot"
                return f"{test}({sketch(then)})" + (f"({sketch(otherwise)})" if otherwise else "")
        inner = "".join(f"({sketch(part)})" for part in bodies(statement))
        return type(statement).__name__.lower() + inner

    return " ".join(map(one, body))


def depth(body):
    return max((1 + depth(inner) for item in body for inner in bodies(item)), default=0)


def random_body(rng, outer, size, level=0):
    """Jumps lead to any label that no DO hides, so also into IF blocks and loops."""
    unplaced = [rng.random() for _ in range(rng.randint(0, size // 2))]
    known = outer + unplaced

    def items(count, level):
        body = []
        for _ in range(count):
            name, kind = rng.randrange(1000), rng.randrange(14 if level < 3 else 10)
            if kind < 2 and unplaced:
                body.append(label(unplaced.pop()))
            elif kind < 5:
                body.append(when(name, goto(rng.choice(known))))
            elif kind < 6:
                body.append(goto(rng.choice(known)))
            elif kind < 10:
                body.append(act(name))
            elif kind < 12:
                body.append(when(name, *items(3, level + 1), otherwise=items(name % 3, level + 1)))
            elif kind < 13:
                body.append(twice(*random_body(rng, known, 4, level + 1)))
            else:
                tag = Tag()
                loop = Loop((when(name, Exit(tag, AT)), *items(2, level + 1)), AT)
                body.append(Block(tag, (loop,), AT))
        return body

    body = items(size, level)
    for name in unplaced:
        body.insert(rng.randint(0, len(body)), label(name))
    return body


def test_random_jumps_keep_their_meaning():
    for seed in range(400):
        rng = random.Random(seed)
        checked([*random_body(rng, ["end"], rng.randint(2, 24)), label("end")])


def items_of(text):
    """`A` acts, `1:` is a label, `>1` jumps, and `7>1` jumps if condition 7 holds."""
    for word in text.split():
        test, jumps, target = word.partition(">")
        if jumps:
            yield when(test, goto(int(target))) if test else goto(int(target))
        else:
            yield label(int(word[:-1])) if word.endswith(":") else act(word)


@pytest.mark.parametrize(
    ("jumps", "expected"),
    [
        ("7>1 A 1: B", "ifnot(A) B"),
        ("7>1 A >2 1: B 2: C", "ifnot(A)(B) C"),
        ("A >1 DEAD 2: DEAD >2 1: B", "A B"),
        ("7>9 A 8>9 B 9:", "ifnot(A ifnot(B))"),
        ("1: A 7>1 B", "block(loop(A ifnot(exit))) B"),
        ("1: 7>2 A >1 2: B", "block(loop(if7(exit) A)) B"),
        (">2 1: A 2: 7>1 B", "block(loop(ifnot(exit) A)) B"),
        ("6>1 7>2 8>3 1: A >4 2: B >4 3: C 4:", None),
    ],
)
def test_common_shapes_are_tidy(jumps, expected):
    result = checked(list(items_of(jumps)))
    if expected:
        assert sketch(result) == expected
    assert not any(type(statement) is Assign for statement in walk(result))


def test_a_computed_go_to_needs_no_exit():
    result = checked(list(items_of("6>1 7>2 8>3 >4 1: A >4 2: B >4 3: C 4: D")))
    assert not any(type(statement) in (Exit, Assign) for statement in walk(result))


def test_a_loop_keeps_its_label_and_comments():
    head = Label(20, Position("a.f", 9, comments=(" iterate",)))
    result = checked([head, act("A"), when(7, goto(20))])
    (loop,) = (statement for statement in walk(result) if type(statement) is Loop)
    assert loop.label == 20
    assert loop.body[0].position.comments == (" iterate",)


@pytest.mark.parametrize(
    "link",
    [
        "{k}>0 A",
        "{k}>{k} A >0 {k}: B",
        "{k}>{next} {k}: A",
        "{k}: A {k}>{k}",
        "{next}: A {k}>{k}",
    ],
)
def test_long_chains_stay_shallow(link):
    text = " ".join(link.format(k=k, next=k + 1) for k in range(1, 400))
    missing = [f"{k}:" for k in (1, 400) if f" {k}: " not in f" {text} "]
    assert depth(checked(list(items_of(" ".join([text, *missing, "0:"]))), seeds=1)) < 70


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ([goto(1)], "no statement has the label 1"),
        ([label(1), label(1)], "used twice"),
    ],
)
def test_bad_jumps_are_refused(body, message):
    with pytest.raises(SourceError, match=message):
        structure(body)
