"""Compiles and runs Fortran, and builds small routines to print."""

import subprocess

from odyssey.diagnostics import Position
from odyssey.emit import RUNTIME_FILE, runtime_source
from odyssey.ir import Format, Io, Routine

AT = Position("a.f", 1)


def compile_in(folder, *arguments):
    command = ["gfortran", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")


def execute(folder, text, *arguments):
    """Run the fixed-form text, built with these flags and further files."""
    (folder / "text.f").write_text(text, "latin-1")
    if any(b"ODYSSEY_HIDE" in path.read_bytes() for path in folder.glob("*.f")):
        (folder / RUNTIME_FILE).write_text(runtime_source())
        arguments = (RUNTIME_FILE, *arguments)
    built = compile_in(folder, *arguments, "text.f", "-o", "run")
    assert built.returncode == 0, built.stderr
    return subprocess.run(
        ["./run"], cwd=folder, capture_output=True, encoding="latin-1", timeout=60
    )


def output(folder, text, *arguments):
    done = execute(folder, text, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def main(*body, **fields):
    return Routine("TOP", (), body, AT, is_main=True, **fields)


def show(*items):
    return Io("WRITE", (("UNIT", Format("*")), ("FMT", Format("*"))), items, AT)
