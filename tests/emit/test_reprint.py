"""A program that is read and printed again does just what its source does."""

import re
from pathlib import Path

import pytest
from harness import fixed_form
from internals import normalise
from normalise.harness import public

from emit.running import output
from odyssey.emit import emit_units
from odyssey.frontend import read

SAMPLES = sorted((Path(__file__).parents[2] / "fortran_samples").glob("*/*.f"))

DRIVER = """
      DOUBLE PRECISION X({n}), Y({m})
      DO K = 1, 2
        X = [(0.5D0 + MOD(0.37D0*I, 1D0), I = 1, {n})]
        Y = 0
        CALL {head}({n}, X, {m}, Y)
        PRINT *, X, Y
      END DO
      END
"""


def reprint(path):
    sources = read([path])
    assert not [found for found in sources.diagnostics if found.severity == "error"]
    units = [*sources.program.values(), *sources.block_data]
    saved = [symbol for routine in sources.program.values() for symbol in routine.saved]
    if len(set(saved)) < len(saved):  # ENTRY points share these only once they are in COMMON
        normalised = normalise(sources.program, units[0].name)
        units = [*map(public, [*normalised.program.values(), *normalised.block_data])]
    text = emit_units(units)
    assert max(map(len, text.split("\n"))) <= 72
    return text


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_sample(path, tmp_path):
    source = path.read_text("latin-1")
    n, m = re.search(r"(?m)^C +N=(\d+) +M=(\d+)", source).groups()
    head = re.search(r"(?im)^[ \t]+SUBROUTINE +(\w+)", source)[1]
    driver = DRIVER.format(n=n, m=m, head=head)
    expected = output(tmp_path, source + driver, "-std=legacy")
    assert output(tmp_path, reprint(path) + driver) == expected


def same_when_reprinted(source, folder, *flags):
    (folder / "source.f").write_text(source, "latin-1")
    text = reprint(folder / "source.f")
    assert output(folder, text, *flags) == output(folder, source, "-std=legacy")
    return text


@pytest.mark.parametrize("length", ["72", "132", "none"])
def test_long_strings_survive_any_line_length(length, tmp_path):
    words = "It''s  a \"long\" one,  (caf\xe9) ! & " * 6
    statements = [
        f"CHARACTER*200 {'A' * 60}, B, C",
        f"PARAMETER ({'A' * 60} = '{words}')",
        f"DATA B /'{words}'/",
        f"C = '{' ' * 90}x{'y' * 90}'",
        f"PRINT 10, {'A' * 60}, B, C, '{words}'",
    ]
    statements += [f"10 FORMAT (4(A/), '{words}', 5HAB'CD)", "END"]
    source = fixed_form("\n".join(statements))
    same_when_reprinted(source, tmp_path, f"-ffixed-line-length-{length}")


def test_a_long_hollerith_constant_survives(tmp_path):
    source = fixed_form(f"CALL SHOW(1, 160H{'a, (b  ' * 10}{' ' * 80}0123456789, 2)")
    source += """\
      END
      SUBROUTINE SHOW(I, TEXT, J)
      INTEGER TEXT(40)
      PRINT '(I2,40A4,I2)', I, TEXT, J
      END
"""
    same_when_reprinted(source, tmp_path)


def test_calls_with_other_types_compile_without_flags(tmp_path):
    source = """\
      DIMENSION W(4), L(3)
      CHARACTER*3 WORD
      PRINT *, WORD(W)
      CALL FILL(W(3), 2)
      CALL FILL(K, 1)
      CALL PAIR(L(3))
      PRINT *, K, ITEM(W(4)), ITEM(K), L(3)
      END
      SUBROUTINE PAIR(I)
      INTEGER I(2)
      I(1) = 5
      END
      SUBROUTINE FILL(I, N)
      INTEGER I(N)
      I(N) = 7*N
      END
      CHARACTER*3 FUNCTION WORD(I)
      WORD = 'ABC'
      END
      FUNCTION ITEM(I)
      ITEM = I
      END
"""
    same_when_reprinted(source, tmp_path)


def test_branches_of_io_and_namelists(tmp_path):
    source = """\
      CHARACTER*4 TEXT(3)
      NAMELIST /GROUP/ K, X
      DATA TEXT /'12', 'oops', ' '/, X /1.5/
      DO 30 I = 1, 3
        READ (TEXT(I), *, ERR=10, END=20) K
        WRITE (*, NML=GROUP)
        GO TO 30
   10   PRINT *, 'bad', (TEXT(J)(2:), J = 3, 1, -1)
   20   PRINT *, 'none'
   30 CONTINUE
      END
"""
    same_when_reprinted(source, tmp_path)


def test_only_what_is_used_is_declared(tmp_path):
    source = """\
      PARAMETER (N = 2, M = 2*N, IDLE1 = 9)
      COMMON /USED/ A(M), B /IDLE2/ C
      DIMENSION E(N), IDLE3(5)
      EQUIVALENCE (E(2), F), (IDLE4, IDLE5)
      SAVE IDLE3
      DATA E /1, 2/, IDLE3 /5*0/
      B = F
      PRINT *, B
      END
"""
    assert "IDLE" not in same_when_reprinted(source, tmp_path)


def test_data_for_common_is_left_to_the_users_file(tmp_path):
    source = """\
      SUBROUTINE OLD
      COMMON /C/ K(2)
      DATA (K(I), I = 1, 2), L /1, 2, 3/
      PRINT *, K, L
      END
"""
    (tmp_path / "old.f").write_text(source)
    text = reprint(tmp_path / "old.f").replace("OLD", "NEW") + "      CALL NEW\n      END\n"
    assert output(tmp_path, text, "old.f").split() == ["1", "2", "3"]
