"""Every file of fortran_samples/, in every mode."""

import re
from pathlib import Path

import pytest
from harness import CHECKED, FAST, UNSET
from internals import analyze, generate

from derivatives.harness import MODES, Case, Variant

SAMPLES = sorted((Path(__file__).parents[2] / "fortran_samples").rglob("*.[fF]"))
ALSO_OPTIMISED = {"basics", "hazards", "singular"}
OUT_OF_BOUNDS = {"index", "spill"}  # the originals run past their declared bounds


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_derivatives(path, tmp_path):
    case = Case(path, tmp_path)
    truth, variants = case.truth(), [Variant(mode) for mode in MODES]
    case.check(variants, UNSET if path.stem in OUT_OF_BOUNDS else CHECKED, truth)
    if path.parent.name in ALSO_OPTIMISED:
        case.check(variants, FAST, truth)


@pytest.mark.parametrize(
    "path",
    [p for p in SAMPLES if b"WARNS=" in p.read_bytes() or b"QUIET=" in p.read_bytes()],
    ids=lambda path: path.stem,
)
def test_warnings(path, tmp_path):
    case = Case(path, tmp_path)
    codes = {found.code for found in analyze(case.program, case.request()).diagnostics}
    assert codes >= set(case.settings.get("WARNS", ()))
    assert codes.isdisjoint(case.settings.get("QUIET", ()))


@pytest.mark.parametrize(
    "path", [p for p in SAMPLES if p.parent.name == "basics"], ids=lambda path: path.stem
)
def test_no_operation_is_idle(path, tmp_path):
    """No `*1`, `1*`, `*0`, `+0` or `0+`."""
    case = Case(path, tmp_path)
    zero, one = r"0(\.0*)?(D0)?", r"1(\.0*)?(D0)?"
    after = rf"(?<!\*)\*({zero}|{one})|(?<![\d.][DE])[-+]{zero}"
    idle = rf"({after})(?![\w./])|[=(+]({one}\*|{zero}[+*])"
    for mode in MODES.values():
        *_, text = generate(case.program, case.request(**mode.options)).files.values()
        code = re.sub(r"(?m)^C.*\n", "", text).replace("\n     &", "").replace(" ", "")
        assert not [line for line in code.splitlines() if re.search(idle, line)]
