"""One driver, written to Tapenade's convention, against Odyssey's code and against Tapenade's."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import build, numbers, run

SOURCE = Path(__file__).with_name("moved.f")
EXPECTED = [
    *(40, 90, 64, 174, 310, 56),
    *(40, 120, 0, 0, 254, 75),
    *(40, 0, 0, 60, 25, 25),
    *(14, 21, 7),
    *(19, 8, 4),
    *(14, 13, 4, 3, 2),
]


def printed(*files):
    Path("DIFFSIZES.inc").write_text("      INTEGER NBDIRSMAX\n      PARAMETER (NBDIRSMAX=3)\n")
    build(".", "-I.", "-fcheck=all", *files, SOURCE, SOURCE.with_name("moved_driver.f90"))
    return numbers(run("."))


def test_a_driver_for_tapenade_links_and_gets_its_derivatives(odyssey):
    files = {}
    for head in "foo --wrt x,z,u --of y,z", "g --wrt x --of g,y":
        for mode in "tangent", "tangent --vector", "cotangent":
            result = odyssey(f"{mode} {SOURCE} --head {head} --convention tapenade --strict")
            files |= dict.fromkeys(result.stdout.split())
    assert printed(*files) == EXPECTED


@pytest.mark.skipif("TAPENADE" not in os.environ, reason="TAPENADE does not name the command")
def test_tapenade_gives_the_same(odyssey):
    for flags in "-d", "-d -multi", "-b":
        heads = "-head", "foo(y,z)/(x,z,u) g(g,y)/(x)"
        command = [*shlex.split(os.environ["TAPENADE"]), *flags.split(), *heads, "-O", ".", SOURCE]
        subprocess.run(command, check=True, capture_output=True)
    assert printed("moved_d.f", "moved_dv.f", "moved_b.f") == EXPECTED


def test_a_signature_that_tapenade_would_not_give_is_a_warning(odyssey):
    said = odyssey(f"tangent {SOURCE} --head g --wrt x --of g --convention tapenade").stderr
    assert "G_D takes no derivative for Y" in said
