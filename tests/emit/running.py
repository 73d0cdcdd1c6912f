"""Builds small routines to print, and runs the text."""

from harness import build, run

from odyssey.diagnostics import Position
from odyssey.ir import Format, Io, Routine

AT = Position("a.f", 1)


def output(folder, text, *arguments):
    """What the fixed-form text prints, built with these flags and further files."""
    (folder / "text.f").write_text(text, "latin-1")
    build(folder, *arguments, "text.f")
    return run(folder)


def main(*body, **fields):
    return Routine("TOP", (), body, AT, is_main=True, **fields)


def show(*items):
    return Io("WRITE", (("UNIT", Format("*")), ("FMT", Format("*"))), items, AT)
