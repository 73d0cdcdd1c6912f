"""The examples of the manual run, and give what it says."""

import os
import re
import runpy
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import odyssey

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/predators"


def test_calibration_recovers_the_rates():
    pytest.importorskip("scipy")
    fit = runpy.run_path(str(EXAMPLE / "calibrate.py"))["fit"]
    assert_allclose(fit.x, [1.1, 0.9, 0.8, 1.2], atol=1e-5)


@pytest.mark.parametrize(
    ("tool", "commands"),
    [
        ("make", "make -s && ./gradient"),
        ("cmake", "cmake -B build && cmake --build build && build/gradient"),
    ],
)
def test_a_build_gives_the_gradient(tool, commands, monkeypatch):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    shutil.copytree(EXAMPLE, "copy")
    printed = subprocess.check_output(commands, shell=True, cwd="copy", text=True)
    cost = odyssey.load(EXAMPLE / "src", head="cost", wrt="p", of="j")
    up, down = ([cost(1 + h * e, obs=np.ones((2, 20))) for e in np.eye(4)] for h in (1e-6, -1e-6))
    assert_allclose(np.array(printed.split()[-4:], float), np.subtract(up, down) / 2e-6, rtol=1e-6)


@pytest.mark.parametrize("name", ["Makefile", "CMakeLists.txt"])
def test_the_manual_shows_the_example_as_it_is(name):
    assert (EXAMPLE / name).read_text() in (ROOT / "docs/building.md").read_text()


def test_the_tutorial_prints_what_it_shows(monkeypatch):
    """`...` stands for any lines."""
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    shutil.copytree(ROOT / "examples/kiln", "kiln")
    page = (ROOT / "docs/tutorial.md").read_text()
    assert Path("kiln/fit.py").read_text() in page
    sessions = re.findall(r"(?s)```console\n\$ (.*?)\n(.*?)```", page)
    assert len(sessions) == 5
    for command, shown in sessions:
        done = subprocess.run(command, shell=True, cwd="kiln", capture_output=True, text=True)
        assert re.match("(?s)" + ".*".join(map(re.escape, shown.split("...\n"))), done.stdout)
