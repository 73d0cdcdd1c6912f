"""Writes fixed form, compiles it, runs it, and compares what comes out."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from odyssey.emit import RUNTIME_FILE, runtime_source
from odyssey.frontend import read

UNSET = ("-finit-real=nan", "-finit-integer=-99999")
CHECKED = (*UNSET, "-fcheck=all")
FAST = (*UNSET, "-O3", "-march=native", "-fopenmp-simd")
STRICT = ("-Wall", "-Wextra", "-std=f2008", "-pedantic", "-Werror")
_REAL = re.compile(r"(-?\d*\.\d+(?:E[-+]\d+)?)")


IS_SWEEP = bool(os.environ.get("ODYSSEY_SWEEP"))  # try all that is otherwise sampled


def every_second(modes, turn):
    """Programs take turns at the modes, to keep CI short."""
    return modes if IS_SWEEP else modes[turn % 2 :: 2]


def fixed_form(text, double=True):
    """Statements one a line, in any column and of any length, each perhaps with a label.

    With `double`, the routines are implicitly double precision.
    """
    lines = []
    for line in filter(None, map(str.strip, text.splitlines())):
        label, _, rest = line.partition(" ") if line[0].isdigit() else ("", "", line)
        lines.append(f"{label:<6}{rest[:66]}")
        lines += [f"     &{rest[start : start + 66]}" for start in range(66, len(rest), 66)]
        if double and rest.removeprefix("RECURSIVE ").startswith(("SUBROUTINE", "FUNCTION")):
            lines.append("      IMPLICIT DOUBLE PRECISION (A-H,O-Z)")
    return "\n".join(lines) + "\n"


def program_of(source, folder, head="TOP"):
    """Write original.f and read it. `source` is a file, or text for `fixed_form`."""
    text = source.read_text() if isinstance(source, Path) else fixed_form(source)
    (folder / "original.f").write_text(text)
    return read([folder / "original.f"], heads=[head] if head else []).program


def gfortran(folder, *arguments):
    command = ["gfortran", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="latin-1")
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(folder, *arguments):
    """Make the program `run` from flags and files, with the run-time module if they need it."""
    names = [*map(str, arguments)]
    files = [Path(folder, name) for name in names if not name.startswith("-")]
    is_needed = any(b"odyssey_" in file.read_bytes().lower() for file in files)
    is_given = any(file.name == RUNTIME_FILE for file in files)
    module = runtime(*names) if is_needed and not is_given else ()
    gfortran(folder, *names, *module, "-o", "run")


def runtime(*flags):
    """The arguments that link the run-time module. It has to compile without a warning."""
    return precompiled(RUNTIME_FILE, _runtime_source(), flags, STRICT)


_runtime_source = cache(runtime_source)


def precompiled(name, text, flags, more=()):
    """The arguments that link a module, which is compiled once for each set of `-f` flags."""
    shared = sorted({flag for flag in flags if flag.startswith("-f")})
    folder = _compiled(name, text, (*shared, *more)).name
    return f"-I{folder}", Path(folder, name).with_suffix(".o")


@cache
def _compiled(name, text, flags):
    folder = TemporaryDirectory()
    Path(folder.name, name).write_text(text)
    gfortran(folder.name, *flags, "-c", name)
    return folder


def launch(folder, given="", before=""):
    """Run what `build` made, however it ends. `before` is for the shell that starts it."""
    return subprocess.run(
        ["sh", "-c", f"{before}\nexec ./run"],
        cwd=folder,
        input=given,
        env=os.environ | {"TMPDIR": str(Path(folder).resolve())},
        capture_output=True,
        encoding="latin-1",
        timeout=120,
    )


def run(folder, given="", before=""):
    """What the program prints. It has to succeed."""
    done = launch(folder, given, before)
    assert done.returncode == 0, done.stderr
    return done.stdout


def numbers(text):
    return [*map(float, text.split())]


def margin(expected, tolerance, floor=None):
    """How far each entry may be off: `tolerance` of itself, plus a floor.

    The tests' data are near 1, so an entry that cancels to nothing keeps the rounding errors of
    such numbers. The floor is some hundreds of them in double precision, and about a hundred in
    single, which a tolerance above 1e-6 stands for.
    """
    if floor is None:
        floor = min(tolerance, 1e-5 if tolerance > 1e-6 else 1e-13)
    return tolerance * np.abs(np.nan_to_num(expected, posinf=0, neginf=0)) + floor


def assert_close(found, expected, tolerance=1e-11, floor=None, note=""):
    """Each entry is judged by its own size. A NaN is close to nothing."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape, note
    with np.errstate(invalid="ignore"):
        is_near = np.abs(found - expected) <= margin(expected, tolerance, floor)
    wrong = ~(is_near | (found == expected))
    assert not wrong.any(), (
        f"at {np.argwhere(wrong).tolist()}: {found[wrong].tolist()} "
        f"for {expected[wrong].tolist()}\n{note}"
    )


def assert_same_text(found, expected, tolerance=0, note=""):
    """Equal to the letter. With a tolerance, real numbers may differ by that much."""
    if not tolerance:
        assert found == expected, note
        return
    ours, theirs = _REAL.split(found), _REAL.split(expected)
    assert ours[::2] == theirs[::2], note
    assert_close([*map(float, ours[1::2])], [*map(float, theirs[1::2])], tolerance, note=note)
