"""OpenMP in modern Fortran, against differences of the serial program and under a race detector."""

from modern.running import check_modes

from openmp.threaded import DETECTED, HERE, ThreadedCase, annotated

MODES = ["tangent", "cotangent"]


def test_modules_allocatables_and_derived_types(tmp_path):
    import os

    check_modes(
        HERE / "modules.f90",
        os.environ.get("MODES", "cotangent").split(","),
        tmp_path,
        (*DETECTED, "-fopenmp", "-g"),
        ThreadedCase.options,
        annotated(),
    )
