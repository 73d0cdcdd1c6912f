import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import build, numbers, run

from odyssey.cli.derive import CONVENTIONS

MAIN = """\
      DOUBLE PRECISION X(2),Y,XD(2),YD,XB(2),YB
      DATA X/3,5/, XD/1,0/, XB/0,0/, YB/1/
      CALL COSTTL(2,X,Y,XD,YD)
      CALL COSTCL(2,X,Y,XB,YB)
      PRINT *, Y, YD, XB
      END
"""


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("options", ["", "--without all"])
def test_the_printed_files_of_both_modes_link_into_one_program(odyssey, options):
    printed = "".join(
        odyssey(f"{mode} src --head Cost --wrt x --of y {options}").stdout
        for mode in ("tangent", "adjoint")
    )
    Path("main.f").write_text(MAIN)
    files = dict.fromkeys(printed.splitlines())
    build(".", *files, "src/cost.f", "main.f")
    assert numbers(run(".")) == [45, 30, 30, 9]


@pytest.mark.parametrize("folder", ["src", "src/generated"])
def test_a_second_run_ignores_and_leaves_alone_the_output_of_the_first(odyssey, folder):
    command = f"cotangent src --head cost -o {folder}"
    files = odyssey(command).stdout.splitlines()
    for file in files:
        os.utime(file, (1, 1))
    assert odyssey(command).stdout.splitlines() == files
    assert {Path(file).stat().st_mtime for file in files} == {1}


def test_a_file_of_the_users_is_never_overwritten(odyssey):
    *others, last = map(Path, odyssey("cotangent src --head cost").stdout.splitlines())
    for path in others:
        path.unlink()
    last.write_text("C     Mine.\n")
    before = snapshot()
    assert "not overwritten" in odyssey("cotangent src --head cost", 2).stderr
    assert snapshot() == before


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_strings_keep_their_bytes(odyssey, encoding):
    text = "      SUBROUTINE F(X,Y)\n      PRINT *, 'caf\xe9'\n      Y = X*X\n      END\n"
    Path("f.f").write_text(text, encoding=encoding)
    last = odyssey("tangent f.f --head f").stdout.splitlines()[-1]
    assert "'caf\xe9'".encode(encoding) in Path(last).read_bytes()


@pytest.mark.parametrize(
    ("command", "says"),
    [
        ("tangnet", "Did you mean tangent?"),
        ("tangent src", "--head"),
        ("tangent src --head ''", "--head"),
        ("tangent src/cots.f --head cost", "cost.f"),
        ("tangent src --head cast", "Did you mean COST?"),
        ("tangent src --head cost --wrt xx", "Did you mean X?"),
        ("tangent src --head cost --wrt n", "INTEGER"),
        ("tangent src --head cost --wrt x,", "empty"),
        ("tangent src --head cost --size x", "--size"),
        ("tangent src --head cost --name 'a b'", "--name"),
        ("tangent src --head cost --name ../up", "--name"),
        ("tangent src --head cost --without al", "Did you mean all?"),
        ("tangent src --head cost --silence used-sise", "Did you mean used-size?"),
        ("tangent src --head cost --line-length 3", "--line-length"),
        ("tangent src --head cost -o aliased.f", "cannot write"),
        ("tangent src --head cost -o aliased.f/below", "cannot write"),
        ("analyze src --wrt x", "--head"),
    ],
)
def test_a_wrong_call_is_explained_and_writes_nothing(odyssey, command, says):
    before = snapshot()
    result = odyssey(command, 2)
    assert says in result.stderr
    assert result.stdout == ""
    assert snapshot() == before


def test_an_error_shows_its_line(odyssey):
    Path("bad.f").write_text("      SUBROUTINE F(X)\n      X = (X +\n      END\n")
    first, second, *_ = odyssey("tangent bad.f --head f", 1).stderr.splitlines()
    assert first.startswith("bad.f:2:7: error: ")
    assert second == "     2 |       X = (X +"
    assert not Path("generated").exists()


def test_a_warning_fails_only_under_strict_and_can_be_silenced(odyssey):
    command = "tangent aliased.f --head top --wrt x --of y"
    odyssey(f"{command} --strict", 1)
    assert not Path("generated").exists()
    assert "[aliased-arguments]" in odyssey(command).stderr
    assert odyssey(f"{command} --strict --silence aliased-arguments").stderr == ""


def test_an_internal_fault_is_owned_up_to(odyssey, monkeypatch):
    monkeypatch.setitem(CONVENTIONS, "odyssey", lambda *_: 1 / 0)
    assert "fault of Odyssey's" in odyssey("tangent src --head cost", 1).stderr
    with pytest.raises(ZeroDivisionError):
        odyssey("--traceback tangent src --head cost")


def test_the_real_process_has_stack_for_deep_nesting_and_passes_its_status_on(odyssey):
    nest = "      IF (X.GT.0) THEN\n" * 150 + "      Y = X*X\n" + "      END IF\n" * 150
    Path("deep.f").write_text(f"      SUBROUTINE DEEP(X,Y)\n{nest}      END\n")
    command = [sys.executable, "-m", "odyssey", "tangent", "deep.f", "--head"]
    assert subprocess.run([*command, "deep"]).returncode == 0
    assert subprocess.run([*command, "other"]).returncode == 2
