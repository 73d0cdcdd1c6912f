from pathlib import Path

import pytest

GENERATED = Path(__file__).parents[2] / "generated"
PROJECT = """\
version = 1
sources = ["../src"]
modes = ["tangent", "cotangent"]
line-length = 80
real8 = false

[[derivative]]
head = "cost"
wrt = ["x"]
of = "y"

[[derivative]]
head = "square"
modes = "tangent"
output = "other"
"""


def write_project(text):
    Path("project").mkdir(exist_ok=True)
    Path("project/odyssey.toml").write_text(text)


def test_the_committed_output_is_fresh(odyssey):
    """If it is not, run `make generated`."""
    odyssey(["generate", str(GENERATED), "--check"])


def test_a_project_gives_what_its_commands_would(odyssey):
    write_project(PROJECT)
    files = [Path(line) for line in odyssey("generate project").stdout.splitlines()]
    expected = []
    for command in (
        "tangent src --head cost --wrt x --of y -o direct/generated",
        "cotangent src --head cost --wrt x --of y -o direct/generated",
        "tangent src --head square -o direct/other",
    ):
        expected += map(Path, odyssey(command).stdout.splitlines())
    assert {path.parts[1:]: path.read_bytes() for path in files} == {
        path.parts[1:]: path.read_bytes() for path in expected
    }
    assert len(files) == len(set(files))


def test_check_fails_when_output_is_missing_or_stale_and_writes_nothing(odyssey, monkeypatch):
    write_project(PROJECT)
    odyssey("generate project --check", 1)
    assert not Path("project/generated").exists()
    odyssey("generate project")
    monkeypatch.chdir("project")
    odyssey("generate --check")
    source = Path("../src/cost.f")
    source.write_text(source.read_text().replace("A*A", "A*A*A"))
    assert "stale" in odyssey("generate --check", 1).stderr


def test_included_and_excluded_paths_are_relative_to_the_file(odyssey):
    write_project('include = "inc"\nexclude = "../src/old.f"\n' + PROJECT)
    Path("project/inc").mkdir()
    Path("project/inc/n.h").write_text("      INTEGER N\n")
    source = Path("src/cost.f")
    Path("src/old.f").write_text(source.read_text().replace("A*A", "A"))
    source.write_text(source.read_text().replace("INTEGER N", "INCLUDE 'n.h'"))
    assert odyssey("generate project").stdout


def test_one_bad_head_stops_all_writing(odyssey):
    write_project(PROJECT.replace('"square"', '"squire"'))
    odyssey("generate project", 2)
    assert not Path("project/generated").exists()


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("version = 1", "version = 2", "version = 1"),
        ("version = 1", "version =", "line 1"),
        ("line-length", "line_length", "Did you mean line-length?"),
        ("80", '"wide"', "wide"),
        ("80", "[80, 90]", "one value"),
        ("false", '"no"', "true or false"),
        ('head = "cost"', "", "`head` is missing"),
        ('of = "y"', "of = true", "strings"),
        ('"cotangent"', '"reverse"', "not reverse"),
        ("[[derivative]]", "[[derivatives]]", "[[derivative]]"),
        ('"square"\nmodes = "tangent"\noutput = "other"', '"cost"', "two derivatives"),
    ],
)
def test_a_mistake_in_the_file_is_explained(odyssey, old, new, says):
    write_project(PROJECT.replace(old, new))
    assert says in odyssey("generate project", 2).stderr


def test_a_finding_is_shown_once_for_all_modes(odyssey):
    Path("noisy.f").write_text("      SUBROUTINE NOISY(X)\n      CALL BEEP\n      END\n")
    Path("odyssey.toml").write_text(
        'version = 1\nsources = "noisy.f"\nmodes = ["tangent", "cotangent"]\n'
        '[[derivative]]\nhead = "noisy"\n'
    )
    assert odyssey("generate").stderr.count("BEEP has no source") == 1
