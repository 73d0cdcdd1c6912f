"""One run names every fault that it can, and none that only follows from another."""

import pytest
from click.testing import CliRunner

from language.reading import write
from odyssey.cli import odyssey
from odyssey.diagnostics import SourceError, UsageError
from odyssey.frontend import read


def faults(paths, head="S"):
    with pytest.raises(SourceError) as caught:
        read(paths, heads=[head])
    return caught.value.diagnostics


# Each statement that is at fault is marked with `@`.
@pytest.mark.parametrize(
    "statements",
    [
        "REAL A(2); A = 0; @X = A; X = 1; @X = SUM(X); @IF (X > 0) X = A",
        "REAL A(2); A = 0; @NULLIFY (X); @ALLOCATE (X(2))",
        "REAL A(2); @X = A; CALL F; CONTAINS; SUBROUTINE F; @X = A; END SUBROUTINE",
        "REAL A(2); DO I = 1, 2; @X = A; IF (X > 0) EXIT; END DO; @CALL F(N=1)",
        "@IF (X > ) THEN; @X = (1; END IF",
        "@10 X = = 1; GO TO 10",
        "@X = 'a'; @GO TO 20; @X = SQRT(2)",
        "@DATA X /1/; @DATA Y /Z/",
    ],
)
def test_each_faulty_statement_is_named_once(statements, tmp_path):
    path = write(tmp_path, f"SUBROUTINE S(X); {statements.replace('@', '')}; END")
    marked = [n for n, text in enumerate(statements.split(";"), 2) if "@" in text]
    assert [d.position.line for d in faults([path]) if d.severity == "error"] == marked


def test_the_command_names_the_faults_of_all_that_a_faulty_routine_reaches(tmp_path):
    path = write(
        tmp_path,
        "SUBROUTINE S(X); REAL A(2); A(1) = SQRT(2); X = F(X); CALL T(X)"
        "; CALL LOST(X); CALL EXIT(1); END"
        "; SUBROUTINE T(X); INCLUDE 'a.h'; INCLUDE 'b.h'; A(1) = X; ACCEPT *, X; CALL GONE; END"
        "; FUNCTION F(X); F = X%Y; END"
        "; SUBROUTINE UNREACHED; NULLIFY (P); END",
    )
    expected = {3: "syntax", 6: "missing-source", 10: "missing-include"}
    expected |= {11: "missing-include", 13: "unsupported", 14: "missing-source", 17: "syntax"}
    assert sorted((d.position.line, d.code) for d in faults([path])) == [*expected.items()]
    result = CliRunner().invoke(odyssey, ["tangent", str(path), "--head", "s"])
    assert result.exit_code == 1
    assert all(f"source.f:{line}:" in result.output for line in expected)


def test_every_header_that_cpp_misses_is_named(tmp_path):
    (tmp_path / "both.h").write_text('#include "a.h"\n#include "b.h"\n')
    text = '#include "both.h"\n#ifndef A\n#error no A\n#endif\n      SUBROUTINE {}\n      END\n'
    for name in "ST":
        (tmp_path / f"{name}.F").write_text(text.format(name))
    for name in "ST":
        found = [(d.code, d.position.line) for d in faults([tmp_path], name)]
        assert found == [("missing-include", 1), ("missing-include", 2)]


def test_every_named_file_that_is_absent_or_unreadable_is_named(tmp_path):
    paths = [tmp_path / "a.f", tmp_path / "b.f"]
    with pytest.raises(UsageError, match=r"a\.f.*\n.*b\.f"):
        read(paths)
    for path in paths:
        path.write_bytes(b"\0")
    assert [d.position.file for d in faults(paths)] == [*map(str, paths)]


def test_text_that_is_not_fixed_form_does_not_flood_the_report(tmp_path):
    (tmp_path / "s.f").write_text("      SUBROUTINE S\n" + "x = 1\n" * 500 + "      END\n")
    assert len(faults([tmp_path])) == 10
