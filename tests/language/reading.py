"""Reads sources, and runs them beside what the emitter prints for them."""

from emit.running import output
from harness import fixed_form

from odyssey.emit import emit_units
from odyssey.frontend import read
from odyssey.frontend.fflags import options_from
from odyssey.ir.verify import verify


def write(folder, statements):
    """A file of statements that `;` separates, each perhaps with a label and of any length."""
    (folder / "source.f").write_text(fixed_form(statements.replace(";", "\n"), double=False))
    return folder / "source.f"


def routines(path, real8=False):
    return _read(path, real8).program


def _read(path, real8):
    sources = read([path], options_from(["-fdefault-real-8"] * real8))
    assert not [found for found in sources.diagnostics if found.severity == "error"]
    for routine in sources.program.values():
        verify(routine)
    return sources


def assert_runs_alike(path, folder, rest="", real8=False):
    """`rest` is the rest of the program. It has a file of its own, so that no call is checked."""
    sources = _read(path, real8)
    flags = ["-std=legacy", "-finit-local-zero", *["-fdefault-real-8"] * real8]
    (folder / "reprint.f").write_text(
        emit_units([*sources.program.values(), *sources.block_data]), "latin-1"
    )
    assert output(folder, rest, *flags, "reprint.f") == output(folder, rest, *flags, path)
