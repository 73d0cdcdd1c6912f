"""The command, the Python function, and the samples."""

import json
import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from harness import fixed_form

import odyssey
from bounds.harness import DOMAINS, write
from odyssey.cli import odyssey as command_line

EXAMPLES = Path(__file__).parents[2] / "examples/bounds"
COOL = [EXAMPLES / "cooling.f", *["--head=cool", "--box=t0=880:920", "--box=h=20:25"]]


def run(*arguments, status=0):
    result = CliRunner().invoke(command_line, ["bounds", *map(str, arguments)])
    assert result.exit_code == status, result.output
    assert "internal error" not in result.output
    return result


def test_the_table_and_the_json_agree():
    options = [*COOL, "--set=e=0.75", "--domain=interval", "--order=2"]
    report = json.loads(run(*options, "--format=json").stdout)
    assert (report["inputs"], report["outputs"]) == (["T0", "H"], ["T"])
    row = next(line.split() for line in run(*options).stdout.splitlines() if "dT/dH" in line)
    low, high = (report["derivatives"][1][end][0][1] for end in ("low", "high"))
    assert low - 1e-4 < float(row[1]) <= low <= high <= float(row[2]) < high + 1e-4
    assert row[3] == report["monotone"][0][1] == "decreasing"


def test_a_jump_is_a_warning_and_is_plotted(tmp_path):
    path = write(tmp_path, "Y(1) = X(2)/X(1);IF (X(2).GT.1) Y(1) = 0")
    options = [path, "--head=f", "--box=x=0,0:1,2", "--set=m=1"]
    result = run(*options, "--plot", tmp_path / "bounds.svg")
    assert "f.f:5:7: warning" in result.stderr
    assert "No Lipschitz constant" in result.stdout
    assert "dY(1)/dX(2)" in (tmp_path / "bounds.svg").read_text()
    report = json.loads(run(*options, "--format=json", "--strict", status=1).stdout)
    assert (report["lipschitz"], report["derivatives"][0]["high"]) == (None, [None])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "reads E"),
        (["--box=e=1"], "is not like"),
        (["--box=e=2:1"], "box is empty"),
        (["--box=e=nan:1"], "box is empty"),
        (["--box=e=0,0:1,1"], "is a scalar"),
        (["--box=ee=0:1"], "Did you mean E?"),
        (["--set=e=1", "--order=-1"], "The order is"),
    ],
)
def test_wrong_calls(options, words):
    assert words in run(*COOL, *options, status=2).stderr


def test_a_constant_in_common_must_be_given(tmp_path):
    options = [write(tmp_path, "COMMON /C/ A;Y(1) = A*X(1)"), "--head=f", "--box=x=0:1"]
    options += ["--set=n=1", "--set=m=1"]
    assert "A is read before it is set" in run(*options, status=1).stderr
    assert "increasing" in run(*options, "--set=a=2").stdout


def test_shapes_setup_and_common(tmp_path):
    (tmp_path / "f.f").write_text(
        fixed_form("""
            SUBROUTINE F(N,A,S,Y,Z,MODE)
            DIMENSION A(N,3),Y(3,N)
            CHARACTER*(*) MODE
            COMMON /C/ K,W(2)
            DO 1 I = 1,N
            DO 1 J = 1,3
            1 Y(J,I) = W(K)*A(I,J)*S
            Z = S**2
            IF (MODE(1:1).EQ.'n') Z = -Z
            END
            SUBROUTINE INIT
            COMMON /C/ K,W(2)
            DATA W /5D0,7D0/
            K = 2
            END""")
    )
    f = odyssey.load(tmp_path / "f.f", "f", "a,s", "y,z", setup="init")
    a = np.arange(6.0).reshape(2, 3)
    b = odyssey.bounds(f, ((a, 2), (a, 2)), at={"mode": "neg"}, order=2)
    assert np.allclose(b.value[0][0], 14 * a.T)
    (y_a, y_s), (z_a, z_s) = b.jacobian[1]
    assert np.allclose(y_a, 14 * np.einsum("jl,ik->jikl", np.eye(3), np.eye(2)))
    assert np.allclose(y_s, 7 * a.T)
    assert (z_a.shape, z_s) == ((2, 3), pytest.approx(-4))
    assert b.hessian[0][0][1][0].shape == (3, 2, 2, 3)
    assert b.convex()[1][1]
    b = odyssey.bounds(f, ((0, 1), (1, 2)), at={"n": 1, "mode": "p", "k": 1})
    assert b.lipschitz() == pytest.approx(15)
    with pytest.raises(odyssey.UsageError, match="order 2"):
        b.convex()
    options = ["--head=f", "--box=a=0:1", "--set=n=1", "--set=s=2", "--set=mode=p", "--setup=init"]
    assert json.loads(run(tmp_path / "f.f", *options, "--format=json").stdout)[
        "lipschitz"
    ] == pytest.approx(14)


def test_a_trained_network():
    at = runpy.run_path(str(EXAMPLES / "train.py"))["polynomial"](steps=30)
    net, x = odyssey.load(EXAMPLES / "networks.f", "net", "x", "y"), np.full(5, 0.4)
    plain, tight = (
        odyssey.bounds(net, (x - 0.01, x + 0.01), at=at, order=2, domain=d) for d in DOMAINS
    )
    for point in x + np.random.default_rng(0).choice([-0.0099, 0, 0.0099], (20, 5)):
        gradient = net.grad(point, **at)
        hessian = [(net.grad(point + 1e-6 * v, **at) - gradient) / 1e-6 for v in np.eye(5)]
        for (low, high), exact in ((tight.jacobian, gradient), (tight.hessian, hessian)):
            assert ((low <= exact) & (exact <= high)).all()
    assert (np.ptp(plain.hessian, axis=0) > 2 * np.ptp(tight.hessian, axis=0)).all()
    assert np.abs(gradient).sum() <= tight.lipschitz() < math.inf
