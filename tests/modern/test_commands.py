"""Modern sources through the commands, Python and the documented builds."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import odyssey
from odyssey.cli import odyssey as command_line
from odyssey.diagnostics import SourceError
from odyssey.frontend import read

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/basin"
BUILDS = [
    ("make", "Makefile", "make -s && ./gradient"),
    pytest.param(
        "cmake",
        "CMakeLists.txt",
        "cmake -B build && cmake --build build && build/gradient",
        marks=pytest.mark.slow,
    ),
]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(arguments):
    result = CliRunner().invoke(command_line, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize(("tool", "file", "commands"), BUILDS)
def test_a_documented_build_gives_the_gradient(tool, file, commands, monkeypatch):
    text = (EXAMPLE / file).read_text().removeprefix("FC = gfortran\n\n")
    assert text in (ROOT / "docs/building.md").read_text()
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    shutil.copytree(EXAMPLE, "copy")
    printed = subprocess.check_output(commands, shell=True, cwd="copy", text=True)
    assert [*map(float, printed.split()[-5:])] == [14, 2, 4, 6, -28]


def test_python_takes_a_derived_type_as_a_mapping():
    cost = odyssey.load(EXAMPLE / "src", head="basin::cost", wrt="f", of="j")
    value, gradient = cost.value_and_grad({"h": np.array([1.0, 2, 3]), "rate": 0.0})
    assert (value, gradient["rate"]) == (14, -28)
    assert_allclose(gradient["h"], [2, 4, 6])
    pullbacks = [cost.vjp({"h": np.full(n, 2.0), "rate": 0.0})[1] for n in (1, 5)]
    assert [pullback(1.0)["rate"] for pullback in pullbacks] == [-8, -40]
    with pytest.raises(TypeError, match="rate"):
        cost({"h": np.ones(2)})


def test_bounds_hold_for_array_syntax_in_a_module():
    Path("m.f90").write_text(
        "module m\ncontains\nsubroutine f(x, y)\nreal(8) x(2), y\ny = sum(x**2)\nend\nend"
    )
    assert "4.00001" in run("bounds m.f90 --head f --wrt x --of y --box x=1:2")


def test_a_module_without_source_does_no_harm():
    Path("f.f90").write_text(
        "subroutine f(x, y)\nuse netcdf\nimplicit none\nreal x, y\ninteger id\n"
        "call nf_start('log', nf_clobber, id)\ny = x*x\nend"
    )
    run("cotangent f.f90 --head f --wrt x --of y")
    assert "USE NETCDF" in Path("generated/fcl.f90").read_text()


@pytest.mark.parametrize(
    "statements",
    [
        "@real, save :: a[*]; a = x",
        "@class(*), allocatable :: a; allocate (a, source=x)",
        "complex :: z; z = x; @call f(z%re)",
        "character(:), pointer :: p; character(4), target :: s; @p => s(1:2)",
        "real, pointer :: p; real, target :: c; common /b/ c; @p => c; x = p",
    ],
)
def test_a_refused_feature_is_named_at_its_line(statements):
    lines = f"subroutine s(x); {statements}; end".split(";")
    Path("s.f90").write_text("\n".join(lines).replace("@", ""))
    with pytest.raises(SourceError) as caught:
        read([Path("s.f90")], heads=["s"])
    found = caught.value.diagnostic
    assert (found.code, "@" in lines[found.position.line - 1]) == ("unsupported", True), found


def test_a_function_without_source_is_not_cut_short_to_an_integer():
    source = "subroutine f(x)\nuse ext\nreal x\nif (level() > 0) x = x*x\n{}\nend"
    Path("f.f90").write_text(source.format(""))
    run("tangent f.f90 --head f")
    assert "DOUBLE PRECISION LEVEL" in Path("generated/ftl.f90").read_text()
    Path("f.f90").write_text(source.format("x = min(x, level())"))
    with pytest.raises(SourceError, match="MIN of a function"):
        read([Path("f.f90")], heads=["f"])


def test_lapack_declared_in_a_module_has_its_rule_and_allocated_factors_need_no_derivative():
    Path("f.f90").write_text(
        """module m
        real(8), allocatable :: a(:, :)
        interface
        subroutine dgetrf(m, n, a, lda, ipiv, info)
        real(8) a(lda, *); integer ipiv(*)
        end
        end interface
        contains
        subroutine f(c, b)
        real(8) c(:, :), b(:); integer p(size(b))
        a = c; n = size(b)
        call dgetrf(n, n, a, n, p, info); call dgetrs('N', n, 1, a, n, p, b, n, info)
        end
        end"""
    )
    run("cotangent f.f90 --head f --wrt c --of b")
    assert "DTRM" not in Path("generated/fcl.f90").read_text()
    run("tangent f.f90 --head f --wrt c --of b --order 2")
