"""Every sample's derivatives at flang -O2, against differences that gfortran takes."""

import subprocess
from pathlib import Path

import pytest
from derivatives.harness import DRIVERS, FURTHER_MODES, MODES, Case, Variant
from derivatives.test_samples import SAMPLES
from harness import gfortran, runtime

from odyssey.emit import RUNTIME_FILE, runtime_source
from odyssey.native.families import FLANG

FIRST_ORDER = [name for name, mode in FURTHER_MODES.items() if "order" not in mode.options]
STANDARD = ("-std=f2008", "-pedantic-errors", "-fsyntax-only")


def compiled(flang, folder, *arguments):
    command = [flang, *FLANG.flags, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="latin-1")
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="session")
def modules(flang, tmp_path_factory):
    """The arguments that link the run-time module and the drivers."""
    folder = tmp_path_factory.mktemp("modules")
    texts = {RUNTIME_FILE: runtime_source(), "drivers.f90": DRIVERS}
    for name, text in texts.items():
        (folder / name).write_text(text)
        compiled(flang, folder, "-c", name)
    return [f"-I{folder}", *((folder / name).with_suffix(".o") for name in texts)]


class FlangCase(Case):
    def __init__(self, path, folder, flang, modules):
        super().__init__(path, folder)
        self.flang, self.modules = flang, modules

    def _compile_original(self):
        compiled(self.flang, self.folder, "-c", self.path, "-o", "original.o")

    def _link(self, files, flags):
        compiled(self.flang, self.folder, "-O2", *files, "main.f90", *self.modules, "-o", "run")


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_sample(path, tmp_path, flang, modules):
    modes = [*MODES, FIRST_ORDER[SAMPLES.index(path) % len(FIRST_ORDER)]]
    modes = modes if path.parent.name in ("basics", "language", "hazards") else MODES
    truth = Case(path, tmp_path).truth()
    FlangCase(path, tmp_path, flang, modules).check([*map(Variant, modes)], ["-O3"], truth)
    if is_standard(path, tmp_path):
        traces_files = ["-fall-intrinsics"] * ("FTELL" in Path(tmp_path, "derived.f").read_text())
        gfortran(tmp_path, *STANDARD, *traces_files, runtime()[0], "derived.f")


def is_standard(path, folder):
    done = subprocess.run(["gfortran", *STANDARD, path], cwd=folder, capture_output=True)
    return done.returncode == 0
