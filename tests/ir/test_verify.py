"""Each fault that the verifier reports, wherever it stands."""

from dataclasses import replace

import pytest

from odyssey.diagnostics import Position
from odyssey.ir import (
    DOUBLE,
    INTEGER,
    LOGICAL,
    Assign,
    Block,
    Const,
    Do,
    Exit,
    If,
    Loop,
    Op,
    Range,
    Ref,
    Role,
    Routine,
    Symbol,
    Tag,
)
from odyssey.ir.build import ONE
from odyssey.ir.verify import InvalidIR, verify

AT, HERE = Position("a.f", 1), Position("a.f", 7)
X, K, TRUE = Ref(Symbol("X", DOUBLE)), Ref(Symbol("K", INTEGER)), Const(True, LOGICAL)
L = Symbol("L", INTEGER, (Range(ONE, ONE),))
TAG = Tag()


def assign(value, target=X):
    return Assign(target, value, HERE)


FAULTS = [
    ([assign(X)] * 2, "a statement stands in two places"),
    ([shared := assign(X), Loop((shared,), AT)], "a statement stands in two places"),
    ([Exit(TAG, HERE)], "an exit is outside its block"),
    ([Block(TAG, (), AT), Exit(TAG, HERE)], "an exit is outside its block"),
    ([Block(TAG, (Block(TAG, (), HERE),), AT)], "a block is inside itself"),
    ([If(K, (), (), HERE)], "a condition is not logical"),
    ([Do(X, ONE, ONE, ONE, (), HERE)], "a loop's counter is not an integer variable"),
    ([Do(Ref(L, (K,)), ONE, ONE, ONE, (), HERE)], "a loop's counter is not an integer variable"),
    ([assign(X, Ref(replace(X.symbol, role=Role.CONSTANT)))], "X is not a variable"),
    ([assign(Op("SINE", (X,), DOUBLE))], "SINE is not an operation"),
    ([assign(Op("SIN", (X, X), DOUBLE))], "SIN has 2 operands"),
    ([assign(Op("*", (X,), DOUBLE))], "* has 1 operands"),
    ([assign(Ref(L, (K, K)))], "L has the wrong number of subscripts"),
    ([assign(X, Ref(X.symbol, (K,)))], "X has the wrong number of subscripts"),
    ([assign(Op("*", (X, Ref(L, (X,))), DOUBLE))], "a subscript of L is not an integer"),
]


def nested(body):
    loop = Do(K, ONE, ONE, ONE, (If(TRUE, (), body, AT),), AT)
    return (Block(Tag(), (Loop((loop,), AT),), AT),)


@pytest.mark.parametrize(("body", "fault"), FAULTS, ids=[fault for _, fault in FAULTS])
def test_a_fault_is_reported_with_its_place(body, fault):
    for statements in tuple(body), nested(tuple(body)):
        with pytest.raises(InvalidIR) as raised:
            verify(Routine("TOP", (), statements, AT))
        assert str(raised.value) == f"a.f:7: in TOP: {fault}"


def test_what_is_near_a_fault_passes():
    body = (
        Block(TAG, nested((Exit(TAG, AT),)), AT),
        Block(TAG, (), AT),
        assign(X),
        assign(X),
        assign(ONE, Ref(L)),
        assign(Op("MAX", (X, X, X), DOUBLE), Ref(replace(X.symbol, role=Role.VIEW))),
        assign(Ref(L, (Ref(L, (K,)),))),
    )
    assert verify(Routine("TOP", (), body, AT)) is None
