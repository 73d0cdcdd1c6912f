import pytest
from composition.conftest import odyssey  # noqa: F401
from harness import gfortran


@pytest.fixture(scope="package", autouse=True)
def _lapack():
    if "/" not in gfortran(".", "-print-file-name=liblapack.so"):
        pytest.skip("LAPACK is not installed (Debian: liblapack-dev)")
