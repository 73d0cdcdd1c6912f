"""OpenMP in modern Fortran, against differences of the serial program, under a race detector."""

import pytest
from modern.running import MODES, check_modes

from odyssey import frontend
from odyssey.diagnostics import SourceError
from openmp.threaded import DETECTED, HERE, ThreadedCase, annotated

OTHERS = [pytest.param(mode, marks=pytest.mark.slow) for mode in MODES if mode != "cotangent"]


@pytest.mark.parametrize("mode", ["cotangent", *OTHERS])
def test_modules_allocatables_and_derived_types(mode, tmp_path):
    is_watched = "vector" not in mode  # the detector leaves too few addresses for their planes
    flags, linked = (DETECTED, annotated()) if is_watched else ((), ())
    path, options = HERE / "modules.f90", ThreadedCase.options
    check_modes(path, [mode], tmp_path, (*flags, "-fopenmp"), options, linked)


# The last line is at fault, unless one is marked with `@`.
REFUSED = {
    "@real, allocatable, save :: a(:); !$omp threadprivate(a); a = x": "THREADPRIVATE for A",
    "real, pointer :: a(:); !$omp parallel default(private); a = x; !$omp end parallel": "for A",
    "!$omp task": "OpenMP's TASK",
    "!$omp parallel &": "ends with a `&`",
}


@pytest.mark.parametrize("text", REFUSED)
def test_refusals(text, tmp_path):
    lines = ["subroutine f(x)", "real :: x(2)", *text.split("; ")]
    (path := tmp_path / "f.f90").write_text("\n".join([*lines, "end"]).replace("@", ""))
    with pytest.raises(SourceError, match=REFUSED[text]) as raised:
        frontend.read([path], ThreadedCase.options, ["f"])
    assert raised.value.diagnostic.position.line == (3 if "@" in text else len(lines))
