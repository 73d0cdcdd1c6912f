import numpy as np
import pytest
from harness import fixed_form

import odyssey

SEVERAL = """
    SUBROUTINE F(N,A,S,Z,B,U)
    DOUBLE PRECISION A(N,2),S,B(N)
    COMPLEX*16 Z,U
    DO 10 I = 1, N
    10 B(I) = SIN(A(I,1)*S)*A(I,2) + DIMAG(Z)**2
    U = Z*Z*S + DCONJG(Z)*A(1,2)
    S = S*B(1)
    END
"""
# It says each time that it is run, but not when a step is replayed.
STEPPER = """
    SUBROUTINE F(N,X,Y)
    REAL X(2),U(500)
    PRINT '(A)', 'run'
    IF (X(1).GT.9) STOP 'TOO LARGE'
    DO 10 I = 1, 500
    10 U(I) = X(1)
    DO 20 K = 1, N
    DO 20 I = 1, 500
    20 U(I) = U(I) + X(2)*SIN(U(501-I))/N
    Y = U(1)
    END
"""
COUNTING = "SUBROUTINE F(X,Y)\nCOMMON /C/ K\nK = K + 1\nY = K*X*X\nEND"


@pytest.fixture(scope="session")
def loaded(tmp_path_factory):
    def load(text, *names, **options):
        path = tmp_path_factory.mktemp("source") / "f.f"
        path.write_text(fixed_form(text, double=False))
        return odyssey.load(path, "f", *names, **options)

    return load


@pytest.fixture(scope="session")
def several(loaded):
    """A model of real and complex variables, one both input and output; and a point."""
    point = np.random.default_rng(0).random((3, 2)), np.array(0.7), np.array(0.3 + 0.8j)
    return loaded(SEVERAL, "a,s,z", "b,u,s"), point


@pytest.fixture(scope="session", params=[None, "100K"])
def stepper(request, loaded):
    """In single precision."""
    return loaded(STEPPER, "x", "y", memory=request.param)


@pytest.fixture(scope="session")
def counting(loaded):
    return loaded(COUNTING, "x", "y")


@pytest.fixture
def runs(capfd):
    """How often the stepper has been run since this was last asked."""
    return lambda: capfd.readouterr().out.count("run")
