"""What worked with a release still works, and what was stored with it still opens.

Each folder holds one release's files; docs/testing.md says how to add one.
"""

import runpy
import shutil
from pathlib import Path

import pytest
from derivatives.harness import Case, Variant
from harness import CHECKED, build, fixed_form, numbers, run

from odyssey.frontend import read
from releases.surface import surface

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/commands.txt"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path, monkeypatch):
    """A copy of the release's folder, which is the working one."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_what_was_offered_is_still_there_and_a_program_can_call_it(release):
    """`run N` is line N of commands.txt. Those of `generate` read the stored project file."""
    recorded = (release / "surface.txt").read_text().splitlines()
    assert recorded
    assert sorted(set(recorded) - surface(release)) == []

    patterns = (release / "caller.f90").read_text().splitlines()[0].partition(":")[2].split()
    files = [file for pattern in patterns for file in sorted(release.glob(pattern))]
    build(release, *CHECKED, "-I.", *files, "caller.f90")
    assert run(release) == "done\n"


def test_a_script_still_runs(release):
    assert runpy.run_path("script.py")["area"](2.0, h=3.0) == 12


def test_stored_libraries_and_rules_still_give_right_derivatives(release):
    """The caller and the run-time module are today's; the truth comes from the whole source."""
    sources = [release / "app/top.f", *sorted(release.glob("lib/*.f"))]
    (release / "whole.f").write_text("".join(path.read_text() for path in sources))
    case = Case(release / "whole.f", release)
    case.program = read(
        [release / name for name in ("app", "derived", "rule")], heads=["TOP"]
    ).program
    case.libraries = sorted([*release.glob("derived/*.f"), *release.glob("rule/*.f")])
    described = [routine for routine in case.program.values() if routine.rule]
    assert len(described) == len([*release.glob("*/*.odyssey.toml")])
    modes = ["tangent", "cotangent", "vector", "covector", "reuse", "split"]
    case.check([*map(Variant, modes)], CHECKED, case.truth())


def test_a_stored_library_that_passes_reals_through_text(release):
    """Y = X**2 + 6*X."""
    caller = "DOUBLE PRECISION Y,D,G,ONE\nDATA G,ONE/0,1/\nCALL TYPEDTL(2D0,Y,ONE,D)\n"
    caller += "CALL TYPEDCL(2D0,Y,G,ONE)\nPRINT *,Y,D,G\nEND"
    (release / "main.f").write_text(fixed_form(caller))
    build(release, *CHECKED, "text/typedtl.f", "text/typedcl.f", "main.f")
    assert numbers(run(release)) == [16, 10, 10]
