"""Runs a normalised program, optimised, beside its original, unoptimised."""

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from odyssey.emit import RUNTIME_FILE, emit_units, runtime_source
from odyssey.frontend import read
from odyssey.ir.traverse import walk
from odyssey.ir.verify import verify
from odyssey.normalise import normalise

SAMPLES = Path(__file__).parents[2] / "fortran_samples"


def fixed_form(text):
    """Statements one a line, in any column. Routines are double precision by default."""
    lines = []
    for line in filter(None, map(str.strip, text.splitlines())):
        label, _, rest = line.partition(" ") if line[0].isdigit() else ("", "", line)
        lines.append(f"{label:<6}{rest[:66]}")
        lines += [f"     &{rest[start : start + 66]}" for start in range(66, len(rest), 66)]
        if rest.removeprefix("RECURSIVE ").startswith(("SUBROUTINE", "FUNCTION")):
            lines.append("      IMPLICIT DOUBLE PRECISION (A-H,O-Z)")
    return "\n".join(lines) + "\n"


def program_of(source, folder, head="TOP"):
    """`source` is a file, or text for `fixed_form`."""
    text = source.read_text() if isinstance(source, Path) else fixed_form(source)
    (folder / "original.f").write_text(text)
    return read([folder / "original.f"], heads=[head] if head else []).program


def normalised_of(source, folder, head="TOP"):
    normalised = normalise(program_of(source, folder, head), head)
    for routine in normalised.program.values():
        verify(routine)
    statements = [s for routine in normalised.program.values() for s in walk(routine.body)]
    assert len(set(statements)) == len(statements)
    return normalised


def codes(normalised):
    return [found.code for found in normalised.diagnostics]


def public(unit):
    def spelt(name):
        return str(name).replace(":", "_").upper()

    commons = tuple(replace(c, name=spelt(c.name)) for c in unit.commons)
    return replace(unit, name=spelt(unit.name), commons=commons)


def _run(folder, head, n, m, *arguments):
    """Call HEAD(N,X,M,Y) twice, so that saved state shows."""
    driver = f"""
        DOUBLE PRECISION X({n}), Y({m})
        DO K = 1, 2
        X = [(0.3D0 + 0.11D0*I, I = 1, {n})]
        Y = 0
        CALL {head}({n}, X, {m}, Y)
        PRINT *, X, Y
        END DO
        END"""
    (folder / "driver.f").write_text(fixed_form(driver))
    command = ["gfortran", "-w", "-std=legacy", *arguments, "driver.f", "-o", "run"]
    subprocess.run(command, cwd=folder, check=True)
    return subprocess.run(["./run"], cwd=folder, capture_output=True, text=True, timeout=20)


def run_normalised(normalised, folder, head="TOP", n=4, m=4):
    units = [*normalised.program.values(), *normalised.block_data]
    text = emit_units([public(unit) for unit in units])
    (folder / "normalised.f").write_text(text)
    (folder / RUNTIME_FILE).write_text(runtime_source())
    runtime = [RUNTIME_FILE] if "ODYSSEY" in text else []
    return _run(folder, head, n, m, "-O3", *runtime, "normalised.f")


def same_results(source, folder, head="TOP", n=4, m=4):
    normalised = normalised_of(source, folder, head)
    expected, found = (
        [float(word) for word in run.stdout.split()]
        for run in (
            _run(folder, head, n, m, "-O0", "original.f"),
            run_normalised(normalised, folder, head, n, m),
        )
    )
    assert len(expected) >= 2 * (n + m)
    assert found == pytest.approx(expected, rel=1e-11)
    return normalised
