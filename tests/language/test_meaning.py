"""What is read means what it means to gfortran."""

from pathlib import Path

import pytest

from language.reading import assert_runs_alike, routines, write
from odyssey.ir import Apply, Call, Op
from odyssey.ir.directives import Checkpoint
from odyssey.ir.traverse import operands, subexpressions, walk

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.f"))
CASES = sorted((Path(__file__).parents[1] / "reader_cases").glob("*.[fF]"))

DRIVER = """\
      REAL A(10) /1, 2, 3, 4, 5, 6, 7, 8, 9, 10/
      COMMON /C/ C(3) // B /ARGS/ X, Y
      EXTERNAL G
      CLOSE (5)
      OPEN (5, STATUS='SCRATCH')
      C = 2.5
      B = 3.5
      X = 0.7
      Y = -0.2
      CALL S({arguments})
      PRINT *, X, Y, A
      END
"""
FUNCTION = """\
      FUNCTION {name}(X)
      {name} = X*{factor} + 1
      END
"""
# F is a subroutine in some cases, and what it is given differs.
SHOWS_TEXT = "      SUBROUTINE F(K)\n      PRINT '(A4)', K\n      END\n"
OWN_F = {
    "fail_hollerith_call": SHOWS_TEXT,
    "fail_hollerith_call_blank": SHOWS_TEXT,
    "fail_hollerith_quote": SHOWS_TEXT,
    "fail_percent_val": "      SUBROUTINE F(K)\n      VALUE K\n      PRINT *, K\n      END\n",
    "silent_col6_zero_silent": "      SUBROUTINE F\n      PRINT *, 'called'\n      END\n",
    "silent_double_paren_complex": """\
      COMPLEX FUNCTION F(Z)
      COMPLEX Z
      PRINT *, Z
      F = Z
      END
""",
}


@pytest.mark.parametrize("real8", [False, True], ids=["plain", "real8"])
@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_a_program(path, real8, tmp_path):
    assert_runs_alike(path, tmp_path, real8=real8)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_case_that_fparser_gets_wrong(path, tmp_path):
    program = routines(path)
    rest = "      FUNCTION H()\n      H = 4\n      END\n"
    for factor, name in enumerate(["G", "P", "SIN", "RANGE"], 2):
        rest += FUNCTION.format(name=name, factor=factor)
    if "F" in program:
        rest += "      REAL*8 F\n      PRINT *, F(0.3)\n      END\n"
    else:
        rest += OWN_F.get(path.stem, FUNCTION.format(name="F", factor=7))
    if "S" in program and not any(routine.is_main for routine in program.values()):
        rest += DRIVER.format(arguments="X, G" if "dummy" in path.stem else "X, Y, 2, A")
    assert_runs_alike(path, tmp_path, rest)


def depth(expr):
    return 1 + max(map(depth, operands(expr)), default=0)


# gfortran itself takes time exponential in the depth of parentheses.
LONG = {
    "sum": "+".join(f"X/{k}" for k in range(1, 600)),
    "horner": "(" * 60 + "X" + "*X+.1)" * 60,
    "calls": "F(SIN(" * 5 + "X" + "))" * 5,
    "statement functions": "G(" * 10 + "X" + ")" * 10,
    "wide": "+".join(["(" + "*".join(["X"] * 30) + ")"] * 30),
}


@pytest.mark.parametrize("kind", LONG)
def test_a_long_statement_is_cut_and_keeps_its_value(kind, tmp_path):
    path = write(tmp_path, f"FUNCTION Y(X); G(T) = T - T*T; Y = {LONG[kind]}; END")
    for statement in walk(routines(path)["Y"].body):
        assert depth(statement) <= 45
        assert len([*subexpressions(statement)]) <= 250
    rest = "      PRINT *, Y(0.9)\n      END\n" + FUNCTION.format(name="F", factor=2)
    assert_runs_alike(path, tmp_path, rest)


def test_a_function_sets_its_target_directly_only_where_that_is_safe(tmp_path):
    source = "SUBROUTINE S(X, Y, K); COMMON C; Y = F(X); X = F(X); C = F(X); K = F(X); END"
    body = routines(write(tmp_path, source))["S"].body
    assert [s.result.symbol.name for s in body if type(s) is Call] == ["Y", "F", "F", "F"]


def test_a_function_is_applied_only_inside_an_implied_do(tmp_path):
    source = "SUBROUTINE S(X); PRINT *, F(X), (G(I), I = 1, 2); END"
    call, output = routines(write(tmp_path, source))["S"].body
    assert call.callee.name == "F"
    assert [e.function.name for e in subexpressions(output) if type(e) is Apply] == ["G"]


def test_literals_keep_their_text_and_are_rounded_to_their_type(tmp_path):
    path = write(tmp_path, "SUBROUTINE S(X); X = -.10; END")
    for real8, value in (False, 0.10000000149011612), (True, 0.1):
        (statement,) = routines(path, real8)["S"].body
        assert type(statement.value) is Op
        (literal,) = statement.value.args
        assert (literal.value, literal.text, literal.type.spelling) == (value, ".10", "REAL")


def test_only_static_locals_are_saved(tmp_path):
    source = """SUBROUTINE S(X); COMMON /B/ C; SAVE A, /B/; REAL :: E = 1, W(2)
        ; EQUIVALENCE (A, P), (C, Q); DATA D, Q, (W(I), I = 1, 2) /4*1/; X = A + T; END"""
    saved = routines(write(tmp_path, source))["S"].saved
    assert sorted(symbol.name for symbol in saved) == ["A", "D", "E", "P", "W"]


def test_a_bare_save_leaves_out_dummies_and_automatic_arrays(tmp_path):
    source = "FUNCTION F(N); REAL W(N); COMMON C; SAVE; W(1) = A + C; F = W(1); END"
    assert [symbol.name for symbol in routines(write(tmp_path, source))["F"].saved] == ["A"]


def test_a_statement_of_255_lines_is_read(tmp_path):
    path = write(tmp_path, f"FUNCTION Y(X); G(T) = T*T; Y = {'G(' * 5500}X{')' * 5500}; END")
    assert len(routines(path)["Y"].body) == 5500


def test_comments_stay_above_their_statement(tmp_path):
    (tmp_path / "a.f").write_text("""\
C head
      SUBROUTINE S(X)
C call
      X = 1 + F(X)
C loop
      DO WHILE (X .GT. 0)
C inside
        X = X - 1
      END DO
      END
""")
    routine = routines(tmp_path / "a.f")["S"]
    assert routine.position.comments == (" head",)
    comments = {(s.position.line, text) for s in walk(routine.body) for text in s.position.comments}
    assert comments == {(4, " call"), (6, " loop"), (8, " inside")}


@pytest.mark.parametrize(
    ("comment", "directives"),
    [
        ("C$ODYSSEY CHECKPOINT", (Checkpoint(""),)),
        ("!$odyssey checkpoint N + 1 ! why", (Checkpoint("N + 1"),)),
        ("C$AD BINOMIAL-CKP N+1 10 1", (Checkpoint("10"),)),
        ("C$ODYSSEY CHECKPOINTS", ()),
        ("C $ODYSSEY CHECKPOINT", ()),
    ],
)
def test_a_directive_is_a_value_and_stays_a_comment(comment, directives, tmp_path):
    path = tmp_path / "s.f"
    path.write_text(f"      SUBROUTINE S\n{comment}\n   10 CONTINUE\n      CALL T\n      END\n")
    (call,) = routines(path)["S"].body
    assert (call.position.directives, call.position.comments) == (directives, (comment[1:],))
    assert not call.position.uncommented.directives
