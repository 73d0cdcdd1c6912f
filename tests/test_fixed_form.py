"""Files to statements, with gfortran as the judge of what a file says."""

import re
import subprocess
from pathlib import Path

import pytest

from odyssey.diagnostics import SourceError
from odyssey.frontend import Options
from odyssey.frontend.source.fixed_form import MOST_CONTINUATIONS
from odyssey.frontend.source.tree import FileReader

CASES = Path(__file__).parent / "reader_cases"


def units_of(path, **options):
    return FileReader(Options(**options)).units(path)


@pytest.fixture
def write(tmp_path):
    def write(text, name="a.f"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def texts(path, **options):
    units = units_of(path, **options)
    assert not [unit.errors for unit in units if unit.errors]
    return [line.text for unit in units for line in unit.lines]


def diagnostics(path, **options):
    return [found for unit in units_of(path, **options) for found in unit.diagnostics]


def reprint(path, copy, **options):
    def hollerith(match):
        value = match[1].replace("''", "'")
        return f"{len(value)}H{value}"

    lines = [line for unit in units_of(path, **options) for line in unit.lines]
    text = "".join(f"{line.label or '':<6}{line.text}\n" for line in lines)
    copy.write_text(re.sub(r"H_'((?:[^']|'')*)'", hollerith, text), "latin-1")
    return copy


def gfortran(*arguments, cwd):
    command = ["gfortran", "-w", "-std=legacy", *arguments]
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True).stdout


@pytest.mark.parametrize("case", sorted(CASES.glob("*.[fF]")), ids=lambda path: path.name)
def test_the_statements_mean_to_gfortran_what_the_file_does(case, tmp_path):
    dump = ("-fsyntax-only", "-fdump-fortran-original")
    copy = reprint(case, tmp_path / "copy.f")
    original = gfortran(*dump, case, cwd=tmp_path)
    assert gfortran(*dump, "-ffixed-line-length-none", copy, cwd=tmp_path) == original


def assert_prints_as_gfortran(path, *flags, **options):
    copy = reprint(path, path.parent / "copy.f", **options)
    outputs = []
    for arguments in ((path, *flags), (copy, "-ffixed-line-length-none")):
        gfortran(*arguments, "-o", "program", cwd=path.parent)
        outputs.append(subprocess.check_output(path.parent / "program"))
    assert outputs[0] and outputs[0] == outputs[1]


AWKWARD = f"""\
      REAL*8 HX, X1H
      CHARACTER*4 H1*2, H2
      INTEGER H, K(3)
      DATA K /2*4HA'!;, 4H  b /
      DO 10 H = 1, 2; X1H = H
   10 CONTINUE
      PRINT 20, K
   20 FORMAT (3A4, 2X3Ha b'c' 'd'/1H,1 1HHELLO WORLD,5H)))))
     &)
      PRINT 30
   30 FORMAT (63Hpadded
C     between

     !to here|)
      PRINT *, 'padded ! ;
   ! between
     ;to here', "it's", 'é' ! it's a remark
      PRINT *, {"'doubled across the end":-<56}'
     &'of a line'
\tPRINT *, 1,
\t1 2,
     #3
 4 0 0PRINT *, X 1 H
      END
"""


@pytest.mark.parametrize("length", [72, 132])
def test_strings_holleriths_and_continuations_print_as_with_gfortran(write, length):
    text = AWKWARD if length == 72 else AWKWARD.replace("63H", "122H").replace("&'of", "&,'of")
    flag = f"-ffixed-line-length-{length}"
    assert_prints_as_gfortran(write(text), flag, line_length=length)


CLEAN = "C A comment\n      SUBROUTINE S(X)\n      X = X +\n     &  1 ! one\n      END\n"


def numbered(text):
    return "".join(f"{line:72}SUB{n:05}\n" for n, line in enumerate(text.splitlines()))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        CLEAN + "\x1a",
        numbered(CLEAN),
        numbered(CLEAN).replace("\n", "\r\n"),
    ],
)
@pytest.mark.parametrize("name", ["my folder/a b.f", "A.FOR"])
def test_files_as_people_save_them_read_like_clean_ones(write, saved, name):
    (clean,), (unit,) = units_of(write(CLEAN, "clean.f")), units_of(write(saved, name))
    assert not unit.diagnostics
    assert unit.code == clean.code
    places = [(line.position.line, line.position.comments) for line in unit.lines]
    assert places == [(2, (" A comment",)), (3, (" one",)), (5, ())]


@pytest.mark.parametrize(
    ("saved", "words"),
    [(CLEAN.replace("\n", "\r"), "carriage"), (CLEAN.encode("utf-16"), "binary")],
)
def test_files_that_are_not_lines_of_text_are_refused(write, saved, words):
    with pytest.raises(SourceError, match=words):
        units_of(write(saved))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_strings_keep_their_bytes(write, encoding):
    path = write("C à\x85\n      PRINT *, 'àÿ\x85'\n      END\n".encode(encoding))
    assert texts(path)[0].encode("latin-1") == "PRINT*,'àÿ\x85'".encode(encoding)


@pytest.mark.parametrize(
    ("kept", "lost", "warns"),
    [
        ("Y = X", "+ 1.0", True),
        ("Y = X * AL".rjust(66), "PHA", True),
        ("Y = 1.5".rjust(66), "D0", True),
        ("Y = X", "00000010", False),
        ("Y = X".rjust(66), "MAIN  10", False),
        ("Y = X", "DGEFA", False),
        ("Y = X", "  ! remark", False),
        ("Y = X ! a remark".rjust(66), "able (long) one", False),
        ("Y = X", "&", False),
    ],
)
def test_code_past_the_last_column_gets_a_warning(write, kept, lost, warns):
    path = write(f"      {kept:66}{lost}\n      END\n")
    found = [(d.code, d.position.line, "--line-length" in d.advice) for d in diagnostics(path)]
    assert found == [("truncated-line", 1, True)] * warns
    assert not diagnostics(path, line_length=132)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("D     X = 1", "D in column 1"),
        ("x = 1", "not a label"),
        ("    0 X = 1", "not a label"),
        ("   10", "no statement"),
        ("   10& + 1", "must be blank"),
        ("      X = 'open", "not closed"),
        ("      CALL F(99HA)", "Hollerith"),
        ("      CALL F(0H)", "Hollerith"),
        ("      INCLUDE 'absent.inc'", "absent.inc"),
    ],
)
def test_a_bad_line_spoils_only_its_own_unit(write, line, words):
    units = units_of(
        write(f"      END\n      SUBROUTINE S\n      Y = 1\n{line}\n      END\n      END")
    )
    assert [bool(unit.errors) for unit in units] == [False, True, False]
    assert words in units[1].errors[0].message
    assert units[1].errors[0].position.line == 4


def test_a_statement_may_be_long_but_not_endless(write):
    def statement(continuations):
        return write("      Y = X\n" + "     & + X\n" * continuations + "      END\n")

    assert texts(statement(MOST_CONTINUATIONS))[0] == "Y=X" + "+X" * MOST_CONTINUATIONS
    assert [d.code for d in diagnostics(statement(MOST_CONTINUATIONS + 1))] == ["too-large"]


def test_a_missing_end_or_rubbish_after_one_hides_no_routine(write):
    path = write("      SUBROUTINE A\n      SUBROUTINE B\n      END\nrubbish\n")
    found = [(unit.names, bool(unit.errors)) for unit in units_of(path)]
    assert found == [(("A",), True), (("B",), False), ((), True)]


def test_units_end_where_their_own_end_is(write):
    source = """\
      MODULE M
      CONTAINS
      SUBROUTINE INNER
      END SUBROUTINE
      END MODULE
      REAL(KIND=8) FUNCTION F(X)
      INTERFACE
        SUBROUTINE DECLARED(X)
        END
      END INTERFACE
      ENDX = 1
      ENTRY G(X)
      END FUNCTION F
      REAL FUNCTIONS(10)
      END
      BLOCK DATA
      END
"""
    assert [(unit.kind.name, unit.names) for unit in units_of(write(source))] == [
        ("MODULE", ("M", "INNER")),
        ("ROUTINE", ("F", "G")),
        ("PROGRAM", ()),
        ("BLOCKDATA", ()),
    ]


def test_include_looks_beside_the_source_and_then_in_the_folders_given(write, tmp_path):
    write("      A = 1\nC not about B\n", "a.inc")
    write("      A = 2\n", "inc/a.inc")
    write("      B = 1\n", "inc/b.inc")
    write("     & + 2\n", "inc/more.inc")
    path = write("      include 'a.inc'\n\tINCLUDE \"b.inc\" ! b\ninclude 'more.inc'\n      END\n")
    (unit,) = units_of(path, include_dirs=(tmp_path / "inc",))
    assert [line.text for line in unit.lines] == ["A=1", "B=1+2", "END"]
    assert str(unit.lines[1].position) == f"{tmp_path}/inc/b.inc:1"
    assert not unit.lines[1].position.comments


def test_an_include_cycle_is_refused(write):
    write("      INCLUDE 'b.inc'\n", "a.inc")
    write("      INCLUDE './a.inc'\n", "b.inc")
    with pytest.raises(SourceError, match=r"b\.inc:1: .*a\.inc includes b\.inc includes a\.inc"):
        units_of(write("      INCLUDE 'a.inc'\n      END\n"))


def test_includes_that_double_and_double_are_refused(write):
    for level in range(40):
        write(f"      INCLUDE '{level + 1}.inc'\n" * 2, f"{level}.inc")
    write("      X = 1\n", "40.inc")
    with pytest.raises(SourceError, match="more than 2,000,000 lines"):
        units_of(write("      INCLUDE '0.inc'\n      END\n"))


PREPROCESSED = """\
#include "types.h"
#define SQUARE(x) ((x)*(x))
#define SHOW(x) PRINT *, 'x = ', x
#define JOIN(a,b) a/**/b
#define BOTH(a,b) a // b
#define _d D
C Don't take // for a comment
      _RL XY
      XY = SQUARE(N + 1) + 1. _d 0 /* a comment
         in C */
      SHOW(XY)
      PRINT *, JOIN(X,Y), 'N' // "N", BOTH('a','b'), __LINE__
#if defined(GIVEN) && \\
    N > 2 /* why */
     # , GIVEN
#  ifdef ABSENT
#    error not here
#  elif !defined __GFORTRAN__
     # , 0
#  else
     # , 1.EQ.N
#  endif
#else
     # , 0
#endif
#undef N
      N = 7
      INCLUDE 'plain.inc'
      END
"""


def test_cpp_does_what_gfortran_does_and_keeps_positions(write, tmp_path):
    write('#ifndef _RL\n#define _RL REAL*8\n#include "types.h"\n#endif\n', "inc/types.h")
    write("      PRINT *, N, 'GIVEN'\n", "plain.inc")
    path = write(PREPROCESSED, "a.F")
    options = {"defines": ("N=3", "GIVEN"), "include_dirs": (tmp_path / "inc",)}
    assert_prints_as_gfortran(path, "-DN=3", "-DGIVEN", "-Iinc", **options)
    (unit,) = units_of(path, **options)
    assert [line.position.line for line in unit.lines] == [8, 9, 11, 12, 27, 1, 29]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("#error set N", "set N"),
        ("#if 1", "no #endif"),
        ("#endif", "no #if"),
        ("#if 1 +", "operand is missing"),
        ("#ifdef", "needs the name"),
        ("#define", "does not define"),
        ("#define G(a,) a", "does not define"),
        ("#defne X", "not a directive"),
        ('#include "absent.h"', "absent.h"),
        ('#include "a.F"', "nested"),
        ("      X = F(1, 2)", "takes 1 arguments"),
        ("      X = F(1", "have no end"),
        ("C /* open", "no end"),
    ],
)
def test_cpp_errors_point_at_their_line(write, line, words):
    with pytest.raises(SourceError, match=rf"a\.F:2: .*{words}"):
        units_of(write(f"#define F(x) x\n{line}\n      END\n", "a.F"))


def test_macros_that_double_and_double_are_refused(write):
    macros = "".join(f"#define M{n} M{n + 1}+M{n + 1}\n" for n in range(40))
    with pytest.raises(SourceError, match="expand too far"):
        units_of(write(macros + "      X = M0\n      END\n", "a.F"))


def test_a_directive_in_a_file_that_is_not_preprocessed_gets_a_warning(write):
    path = write('# 1 "a.F"\n#ifdef X\n      X = 1\n      END\n')
    assert [(d.code, d.position.line) for d in diagnostics(path)] == [("ignored-directive", 2)]
