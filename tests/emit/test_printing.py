"""Names, expressions, comments and directives in code that passes have built."""

import random
from dataclasses import replace

import pytest

from emit.running import AT, main, output, show
from odyssey.diagnostics import Position
from odyssey.emit import emit_units
from odyssey.ir import (
    DOUBLE,
    INTEGER,
    LONG,
    REAL,
    Assign,
    Base,
    Block,
    Const,
    Do,
    Exit,
    If,
    Loop,
    Op,
    Range,
    Ref,
    Routine,
    Simd,
    Symbol,
    Tag,
    Type,
)
from odyssey.ir.build import ONE, add, compare, function, number, temporary
from odyssey.ir.types import complex_of

REAL8 = Type(Base.REAL, 8, "REAL*8")
X, R, K = Ref(Symbol("X", DOUBLE)), Ref(Symbol("R", REAL)), Ref(Symbol("K", INTEGER))
Z = Ref(Symbol("Z", complex_of(DOUBLE)))


def converted(expr, type):
    return Op("convert", (expr,), type)


def test_random_trees_are_evaluated_in_their_own_order(tmp_path):
    rng = random.Random(1)

    def tree(depth):
        """An expression and its value; Python's floats round as the compiled code does."""
        if depth == 0:
            value = rng.uniform(-3, 3)
            return (X, 0.7) if rng.random() < 0.5 else (Const(value, DOUBLE), value)
        name = rng.choice(["+", "-", "*", "/", "neg", "paren", "**"])
        (left, a), (right, b) = tree(depth - 1), tree(rng.randrange(depth))
        if name in ("neg", "paren"):
            return Op(name, (left,), DOUBLE), -a if name == "neg" else a
        if name == "**" or b == 0:
            return Op("**", (left, number(2)), DOUBLE), a * a
        return Op(name, (left, right), DOUBLE), {"+": a + b, "-": a - b, "*": a * b, "/": a / b}[
            name
        ]

    trees = [tree(rng.randint(1, 7)) for _ in range(200)]
    text = emit_units([main(Assign(X, Const(0.7, DOUBLE), AT), *(show(e) for e, _ in trees))])
    assert max(map(len, text.splitlines())) <= 72
    assert list(map(float, output(tmp_path, text).split())) == [value for _, value in trees]


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        (Op("*", (converted(K, DOUBLE), X), DOUBLE), "K*X"),
        (Op("/", (converted(K, DOUBLE), converted(K, DOUBLE)), DOUBLE), "K/DBLE(K)"),
        (Op("**", (X, converted(K, DOUBLE)), DOUBLE), "X**DBLE(K)"),
        (Op("*", (converted(X, REAL), R), REAL), "REAL(X)*R"),
        (Op("**", (Op("**", (X, K), DOUBLE), number(-2)), DOUBLE), "(X**K)**(-2)"),
        (Op("SIN", (Op("paren", (X,), DOUBLE),), DOUBLE), "SIN(X)"),
        (converted(Z, REAL), "REAL(Z,KIND(0.0))"),
        (Op("NINT", (X,), LONG), "NINT(X, KIND=8)"),
        (Const(0.10000000149011612, REAL), "0.1"),
        (Const(2.0, REAL8), "2.0_8"),
        (Const(1e-30 - 2j, Z.type), "(1D-30,-2D0)"),
    ],
)
def test_the_text_of_an_expression(expr, text):
    assert f"WRITE (*, *) {text}\n" in emit_units([main(show(expr))])


def test_promoting_flags_reach_conversions(tmp_path):
    kinds = [Op("KIND", (converted(K, type),), INTEGER) for type in (REAL8, complex_of(REAL8))]
    assert (
        output(tmp_path, emit_units([main(show(*kinds))]), "-freal-8-real-16").split() == ["16"] * 2
    )


def test_clashing_names_are_made_unique(tmp_path):
    users = [Ref(Symbol(name, DOUBLE)) for name in ("T", "T2", "SIN", "TOP", "L" * 63, "L" * 63)]
    ours = [temporary(name, DOUBLE) for name in ("T", "T", "SIN", "L" * 70)]
    variables = ours + users
    sets = [Assign(variable, number(k), AT) for k, variable in enumerate(variables)]
    text = emit_units([main(*sets, show(*variables, function("SIN", ours[0])))])
    assert list(map(float, output(tmp_path, text).split())) == [*range(10), 0]
    assert " T = 4\n" in text
    assert " T2 = 5\n" in text


def test_comments_stay_comments(tmp_path):
    comments = ("$OMP BARRIER", "$    STOP 3", "DIR$ IVDEP", "f2py intent(out) x", "GCC$ unroll 2")
    comments += ("a\rb\n      STOP 4", "x" * 70 + " $ STOP 5 " * 20, "$" * 200, "-" * 90)
    at = Position("a.f", 2, comments=comments)
    text = emit_units([main(Assign(K, ONE, at), replace(show(K), position=at))], "$ one\n$ \u20ac")
    assert output(tmp_path, text, "-fopenmp", "-Werror").split() == ["1"]
    assert text.count("BARRIER") == 1
    assert all(len(line) <= 72 for line in text.splitlines())
    assert all(line[1] in " -" for line in text.splitlines() if line.startswith("C"))


def test_a_long_simd_directive(tmp_path):
    sums = [temporary("A_RATHER_LONG_NAME", INTEGER) for _ in range(9)]
    adds = tuple(Assign(total, add(total, K), AT) for total in sums)
    simd = Simd(tuple(total.symbol for total in sums), (X.symbol,))
    loop = Do(K, ONE, number(10), ONE, adds, AT, simd=simd)
    text = emit_units([main(*(Assign(total, ONE, AT) for total in sums), loop, show(*sums))])
    assert "!$OMP&" in text
    assert output(tmp_path, text, "-O2", "-fopenmp-simd").split() == ["56"] * 9


def test_an_independent_loop_compiles_with_and_without_openmp(tmp_path):
    array = temporary("A", INTEGER, (Range(ONE, number(3)),))
    loop = Do(K, ONE, number(3), ONE, (Assign(Ref(array.symbol, (K,)), K, AT),), AT, simd=Simd())
    for flag in ("-O3", "-fopenmp"):
        assert output(tmp_path, emit_units([main(loop, show(array))]), flag).split() == list("123")


def test_exits_take_their_plainest_form(tmp_path):
    done, out, onward, past = Tag(), Tag(), Tag(), Tag()
    i = temporary("I", INTEGER)

    def leave(variable, value, tag):
        return If(compare(variable, ".EQ.", number(value)), (Exit(tag, AT),), (), AT)

    turn = (leave(i, 1, onward), leave(K, 2, past), leave(K, 4, done), show(K, i))
    inner = Do(i, ONE, number(2), ONE, (Block(onward, turn, AT),), AT)
    step = Assign(K, add(K, ONE), AT)
    loop = Loop((leave(K, 9, out), step, Block(past, (inner, show(K)), AT), show(i)), AT)
    body = (Assign(K, number(0), AT), Block(out, (loop,), AT), show(K))
    routine = Routine("SUB", (), (Block(done, body, AT),), AT)
    text = emit_units([routine]) + "      CALL SUB\n      END\n"
    for form in ("DO WHILE (K .NE. 9)", ") CYCLE", ") GO TO 10", ") RETURN"):
        assert form in text
    assert "".join(output(tmp_path, text).split()) == "121323233"


def test_sections(tmp_path):
    array = temporary("A", INTEGER, (Range(number(0), number(3)),))
    part = Ref(array.symbol, (Range(ONE, number(2)),))
    text = emit_units([main(Assign(array, ONE, AT), Assign(part, number(5), AT), show(array))])
    assert output(tmp_path, text).split() == ["1", "5", "5", "1"]
