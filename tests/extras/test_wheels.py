"""Wheels are built, and run in a new environment."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
from click.testing import CliRunner

import odyssey
from odyssey.cli import odyssey as command_line

ROOT = Path(__file__).parents[2]
SCRIPT = """
import importlib.util, shutil, numpy, prey_model
assert not importlib.util.find_spec("odyssey") and not shutil.which("gfortran")
point, obs = numpy.ones(4), numpy.ones((2, 9))
for f in prey_model.model, prey_model.load(isolated=True):
    print(*f.grad(point, obs=obs), *f.vjp(point, obs=obs)[1](1), *f.hessian(point, obs=obs).flat)
"""


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


def wheel_of(project, folder):
    pip("wheel", "--no-deps", "--wheel-dir", folder, project)
    [wheel] = folder.glob("*.whl")
    return wheel


def test_a_packaged_model_needs_neither_odyssey_nor_a_compiler(tmp_path):
    sources, project = ROOT / "examples/predators/src", tmp_path / "project"
    options = "--head cost --wrt p --of j --name prey-model --version 1.2"
    line = ["package", str(sources), *options.split(), "-o", str(project)]
    result = CliRunner().invoke(command_line, line)
    assert result.exit_code == 0, result.output
    (project / ".gitignore").write_text("*.so\n")
    wheel = wheel_of(project, tmp_path)
    assert wheel.name.startswith("prey_model-1.2-cp3")

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "new"], check=True)
    python = tmp_path / "new/bin/python"
    pip("--python", python, "install", "--no-compile", wheel)
    printed = subprocess.check_output([python, "-I", "-c", SCRIPT], env={"PATH": os.devnull})
    f, point, obs = odyssey.load(sources, "cost", "p", "j"), np.ones(4), np.ones((2, 9))
    expected = [*f.grad(point, obs=obs)] * 2 + [*f.hessian(point, obs=obs).flat]
    np.testing.assert_allclose(np.array(printed.split(), float), expected * 2, rtol=1e-13)


def test_odysseys_own_wheel_has_every_file(tmp_path):
    names = set(zipfile.ZipFile(wheel_of(ROOT, tmp_path)).namelist())
    files = (f for f in (ROOT / "odyssey").rglob("*.*") if "__pycache__" not in f.parts)
    assert {file.relative_to(ROOT).as_posix() for file in files} <= names
    assert any(name.endswith("/LICENSE") for name in names)
