"""References with a path: components and substrings."""

import pickle

import pytest

from odyssey.diagnostics import Position
from odyssey.emit import fortran
from odyssey.ir import (
    DOUBLE,
    INTEGER,
    TYPELESS,
    Assign,
    Component,
    Range,
    Ref,
    Routine,
    Substring,
    Symbol,
)
from odyssey.ir.build import ONE, number
from odyssey.ir.traverse import operands, rewrite, substitute, symbols
from odyssey.ir.types import character
from odyssey.ir.verify import InvalidIR, verify

AT, ROW = Position("a.f", 1), (Range(ONE, number(9)),)
J, K, L, M = (Ref(Symbol(name, INTEGER)) for name in "JKLM")
GRID, CELL = Symbol("GRID", TYPELESS, ROW), Symbol("CELL", TYPELESS, ROW)
MASS, TITLE = Symbol("MASS", DOUBLE), Symbol("TITLE", character(8))
PART = Range(L, M)
NUMBER = Ref(GRID, (J,), (Component(CELL, (K,)), Component(MASS)))
TEXT = Ref(GRID, (J,), (Component(CELL, (K,)), Component(TITLE), Substring(PART)))
TAIL = Ref(TITLE, (), (Substring(Range(L, None)),))


@pytest.mark.parametrize(
    ("ref", "text", "type", "substring"),
    [
        (NUMBER, "GRID(J)%CELL(K)%MASS", DOUBLE, None),
        (TEXT, "GRID(J)%CELL(K)%TITLE(L:M)", TITLE.type, PART),
        (TAIL, "TITLE(L:)", TITLE.type, Range(L, None)),
        (J, "J", INTEGER, None),
    ],
)
def test_text_type_and_substring(ref, text, type, substring):
    assert (fortran(ref), ref.type, ref.substring) == (text, type, substring)
    assert fortran(pickle.loads(pickle.dumps(ref))) == text


def test_traversal_finds_the_variables_in_a_path_and_not_its_fields():
    assert operands(TEXT) == (J, K, PART)
    assert [symbol.name for symbol in symbols(TEXT)] == ["GRID", "J", "K", "L", "M"]
    assert [symbol.name for symbol in symbols(Assign(TAIL, TAIL, AT))] == ["TITLE", "L"] * 2


def test_rewriting_reaches_every_step():
    swapped = rewrite(TEXT, lambda expr: {J: K, K: J, L: M, M: L}.get(expr, expr))
    assert fortran(swapped) == "GRID(K)%CELL(J)%TITLE(M:L)"
    assert fortran(substitute(TEXT, {K.symbol: ONE, M.symbol: L})) == "GRID(J)%CELL(1)%TITLE(L:L)"


def test_rewriting_that_changes_nothing_gives_the_same_object():
    assert rewrite(TEXT, lambda expr: expr) is TEXT


def test_references_differ_by_their_paths():
    again = Ref(GRID, (J,), (Component(CELL, (K,)), Component(MASS)))
    other = Ref(GRID, (J,), (Component(CELL, (L,)), Component(MASS)))
    assert len({NUMBER, again}) == 1
    assert len({NUMBER, other, TEXT, Ref(GRID, (J,))}) == 4


def test_the_verifier_looks_inside_a_path():
    ref = Ref(GRID, (J,), (Component(CELL, (Ref(K.symbol, (J,)),)), Component(MASS)))
    with pytest.raises(InvalidIR, match="K has the wrong number of subscripts"):
        verify(Routine("TOP", (), (Assign(ref, NUMBER, AT),), AT))
