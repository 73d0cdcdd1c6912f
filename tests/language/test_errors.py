"""What cannot be read is an error that says where and why."""

import random
from pathlib import Path

import pytest

from language.reading import routines, write
from odyssey.diagnostics import Position, SourceError, UsageError
from odyssey.frontend import read
from odyssey.frontend.lower.routines import read_expression, read_unit
from odyssey.frontend.options import GFORTRAN
from odyssey.frontend.source.lines import SourceLine
from odyssey.ir import BlockData
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import symbols
from odyssey.ir.verify import verify

# The statement that is at fault is marked with `@`.
INVALID = {
    "@X = (1": "not closed",
    "@X = 1 +": "ends too soon",
    "@X = 1 ? 2": "'?' is not expected",
    "@JUMP 10": "not a Fortran statement",
    "@X = 'a'": "CHARACTER value cannot be converted to REAL",
    "@X = 1 + .TRUE.": "+ does not apply",
    "@IF (X) X = 1": "condition is REAL",
    "@X = SQRT(2)": "argument 1 of the intrinsic SQRT",
    "@X = DIM(X)": "does not take 1 argument",
    "@X = 1E99": "too large",
    "IMPLICIT NONE; REAL X; @X = XX": "XX has no type",
    "REAL Y; @INTEGER Y": "has a type already",
    "@REAL*5 Y; Y = 1": "no kind 5",
    "REAL A(2); @X = A(1, 1)": "rank 1, not 2",
    "@REAL A(N); X = A(1)": "N, in the bounds of A",
    "@REAL A(*); X = A(1)": "not a dummy",
    "@PARAMETER (N = N); X = N": "in terms of itself",
    "@PARAMETER (P = X); X = P": "not a constant",
    "PARAMETER (N = 1); @N = 2": "N is not a variable",
    "@COMMON X": "both COMMON and DUMMY",
    "@DATA X /1/": "cannot be initialised",
    "X = 1; @REAL Y": "declaration follows",
    "X = 1; @A(1) = 2": "A is not an array",
    "Y = 1; @X = Y(1)": "not an array or a function",
    "CALL F; @X = F(1)": "not an array or a function",
    "F(T) = F(T); @X = F(X)": "in terms of itself",
    "@GO TO 10": "no statement has the label 10",
    "10 X = 1; @10 X = 2": "used twice",
    "@PRINT 10, X": "no FORMAT",
    "@WRITE (6, *, END=1) X": "no specifier END",
    "@IF (X > 0) THEN; X = 1": "no END IF",
    "@DO 10 I = 1, 2; X = 1": "no statement labelled 10",
    "DO I = 1, 2; @IF (X > 0) THEN; END DO; END IF": "no END IF before the END DO",
    "@IF (X > 0) IF (X > 1) X = 1": "cannot hold another IF",
    "@END IF": "belongs to no block",
    "@X = SIN(X \u2212 1)": "is not part of Fortran",
    "@EXIT": "outside any DO",
    "DO I = 1, 2; @I = 3; END DO": "changed inside",
    "@CALL F(N=1)": "takes no keywords",
}
UNSUPPORTED = {
    "@POINTER (P, Y); X = Y": "Cray",
    "@X = TRANSFER(1, X, 1)": "TRANSFER to an array",
}


@pytest.mark.parametrize("statements", INVALID | UNSUPPORTED)
def test_a_fault_is_reported_at_its_line(statements, tmp_path):
    path = write(tmp_path, f"SUBROUTINE S(X); {statements.replace('@', '')}; END")
    with pytest.raises(SourceError) as caught:
        read([path], heads=["S"])
    found = caught.value.diagnostic
    assert (INVALID | UNSUPPORTED)[statements] in found.message
    assert found.code == ("syntax" if statements in INVALID else "unsupported")
    assert found.position.line == 2 + statements.partition("@")[0].count(";")


def mutated(text, chance):
    start = chance.randrange(len(text))
    piece = chance.choice([*"(),=*/:'.1AX_%", "", "", "()", text[chance.randrange(len(text)) :]])
    return text[:start] + piece + text[start + chance.randrange(4) :] or "X"


def damaged_units(seed, count):
    """The main programs of the other tests, each time with one statement damaged."""
    chance = random.Random(seed)
    units = []
    for path in sorted((Path(__file__).parent / "programs").glob("*.f")):
        units.append([])
        for number, card in enumerate(path.read_text().splitlines(), 1):
            text = card[6:].replace(" ", "").replace("4HABCD", "H_'ABCD'").replace("3HX=", "")
            label = int(card[:5]) if card[:5].strip() else None
            if "KEEP/" not in text:
                units[-1].append(SourceLine(label, text, Position(path.name, number)))
            if text == "END":
                units.append([])
    for _ in range(count):
        lines = [*chance.choice([unit for unit in units if unit])]
        place = chance.randrange(len(lines))
        line = lines[place]
        lines[place] = SourceLine(line.label, mutated(line.text, chance), line.position)
        yield lines


def test_damaged_statements_give_valid_ir_or_an_error_with_a_position():
    for lines in damaged_units(1, 1500):
        try:
            result = read_unit(lines, GFORTRAN)
        except SourceError as error:
            assert error.diagnostic.position
        else:
            for routine in () if isinstance(result, BlockData) else result:
                verify(routine)


@pytest.fixture
def routine(tmp_path):
    source = """SUBROUTINE S(A, N, X); PARAMETER (K = 3, L = 2*K); COMMON M(2)
        ; REAL A(L, *); J = N; A(1, J) = X; END"""
    return routines(write(tmp_path, source))["S"]


def test_a_size_names_the_routines_own_symbols(routine):
    size = read_expression("max(n, 1) * m(2)", routine)
    assert [*symbols(size)] == [routine.dummies[1], routine.commons[0].members[0]]
    assert integer_value(read_expression("k + l", routine)) == 9


@pytest.mark.parametrize("text", ["", "n +", "j", "x", "a", "f(n)", "n(1)", "m", "'", "time()"])
def test_a_bad_size_is_a_usage_error(text, routine):
    with pytest.raises(UsageError):
        read_expression(text, routine)
