"""`odyssey package`. Building the wheel is tested in tests/extras."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from odyssey.cli import odyssey as command_line

SOURCE = """
    SUBROUTINE F(X,Y)
    COMMON /C/ K
    K = K + 1
    IF (X.LT.0) STOP 'NEGATIVE'
    Y = K*X*X
    END
    SUBROUTINE INIT
    COMMON /C/ K
    K = 10
    END
"""
# It stands for a machine without libgfortran, and sees nothing that is installed but NumPy.
SCRIPT = """
import ctypes, pickle, sys
sys.path[:0] = "project", "numpy_alone"
genuine = ctypes.CDLL
ctypes.CDLL = lambda name: genuine(name and name.replace("libgfortran", "absent", "/" not in name))
import my_model
f = my_model.model
print(f, f(1), f.grad(1), pickle.loads(pickle.dumps(f)).grad(1), my_model.load()(1))
for call, error in (lambda: f(-1), my_model.FortranError), (lambda: f.jvp(1, 1), ValueError):
    try:
        call()
    except error as raised:
        print(raised)
print("my_model/_odyssey/needed/libgfortran" in open("/proc/self/maps").read())
"""


def package(source, *options):
    line = f"package {source} --head f --wrt x --of y --name my-model -o project"
    return CliRunner().invoke(command_line, [*line.split(), *options], catch_exceptions=False)


def test_the_project_runs_with_numpy_alone(fortran):
    source = fortran(SOURCE)
    for _ in range(2):  # the second writes over the first
        result = package(source, "--setup", "init", "--only", "grad")
        assert (result.exit_code, result.stdout) == (0, "project\n")
    Path(source).unlink()
    Path("numpy_alone").mkdir()
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        Path("numpy_alone", folder.name).symlink_to(folder)
    printed = subprocess.check_output([sys.executable, "-I", "-S", "-c", SCRIPT], env={}, text=True)
    assert printed.splitlines() == [
        "<odyssey.Model F: X float32 -> Y float32> 11.0 24.0 22.0 11.0",
        "STOP NEGATIVE",
        "This model was packaged without `jvp`. Add it to --only.",
        "True",
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--name", 'a"b'], "letters, digits"),
        (["--name", "json"], "already has a use"),
        (["--version", "new"], "such as 1.2.0"),
        (["--only", "grads"], "Did you mean grad"),
        (["--setup", "init", "--only", "grad"], "not overwritten"),
    ],
)
def test_wrong_calls_write_nothing(fortran, options, words):
    Path("project").mkdir()
    Path("project/README.md").write_text("mine")
    result = package(fortran(SOURCE), *options)
    assert result.exit_code == 2
    assert words in result.stderr
    assert [path.read_text() for path in Path("project").iterdir()] == ["mine"]
