"""Runs a normalised program, optimised, beside its original, unoptimised."""

from dataclasses import replace
from pathlib import Path

from harness import assert_close, build, fixed_form, launch, numbers, program_of
from internals import normalise

from odyssey.emit import emit_units
from odyssey.ir import Maker, Routine
from odyssey.ir.edit import edit_calls, redirected
from odyssey.ir.traverse import walk
from odyssey.ir.verify import verify

SAMPLES = Path(__file__).parents[2] / "fortran_samples"


def normalised_of(source, folder, head="TOP"):
    normalised = normalise(program_of(source, folder, head), head)
    for routine in normalised.program.values():
        verify(routine)
    statements = [s for routine in normalised.program.values() for s in walk(routine.body)]
    assert len(set(statements)) == len(statements)
    return normalised


def codes(normalised):
    return [found.code for found in normalised.findings.all()]


def public(unit):
    """The unit with names that Fortran allows, as it has none before linking."""

    def spelt(name):
        return str(name).replace(":", "_").upper()

    def renamed(call):
        is_ours = call.callee.origin is Maker.RUNTIME
        return call if is_ours else redirected(call, spelt(call.callee_name))

    commons = tuple(replace(c, name=spelt(c.name)) for c in unit.commons)
    if type(unit) is Routine:
        unit = edit_calls(unit, renamed)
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
    build(folder, "-std=legacy", *arguments, "driver.f")
    return launch(folder)


def run_normalised(normalised, folder, head="TOP", n=4, m=4):
    units = [*normalised.program.values(), *normalised.block_data]
    text = emit_units([public(unit) for unit in units])
    (folder / "normalised.f").write_text(text)
    return _run(folder, head, n, m, "-O3", "normalised.f")


def same_results(source, folder, head="TOP", n=4, m=4):
    normalised = normalised_of(source, folder, head)
    expected = _run(folder, head, n, m, "-O0", "original.f")
    found = run_normalised(normalised, folder, head, n, m)
    assert (expected.returncode, found.returncode) == (0, 0), expected.stderr + found.stderr
    assert len(numbers(expected.stdout)) >= 2 * (n + m)
    assert_close(numbers(found.stdout), numbers(expected.stdout))
    return normalised
