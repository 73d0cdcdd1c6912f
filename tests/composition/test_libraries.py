"""Libraries that are derived on their own, and the user's rules."""

import shutil
from pathlib import Path

import pytest
from derivatives.harness import Case, Variant
from harness import CHECKED, gfortran

from odyssey.frontend import read

HERE = Path(__file__).parent
SOLVE = HERE.parents[1] / "examples/solve"
ROUTINES = {
    "dot": "",
    "smooth": "--wrt u,h,g,sum --of u,work,sum",
    "corner": "",
    "sums": "--wrt a,s --of s",
}
CALLER = """\
      SUBROUTINE F(X,Y)
      DIMENSION X(2)
      {}
      END
"""
TWICE = """\
      SUBROUTINE TWICE(A,B,C)
      C = 2*A*B
      END
"""
RULE = """\
version = 1
[[routine]]
interface = "SUBROUTINE TWICE(A,B,C)"
reads = ["a", "b"]
writes = ["c"]
wrt = ["a"]
of = ["c"]
tangent = "dtwice"
"""


@pytest.mark.slow
def test_a_caller_of_libraries_has_the_derivatives_of_the_whole(odyssey, tmp_path):
    """The cotangent is the libraries' transposes in reverse; the truth is the same Jacobian."""
    for name, selection in ROUTINES.items():
        printed = odyssey(f"library {HERE}/library.f --head {name} {selection}").stdout.split()
        assert [Path(file).name for file in printed[1:]] == [f"{name}tl.f", f"{name}cl.f"]
    whole = tmp_path / "whole.f"
    whole.write_text((HERE / "caller.f").read_text() + (HERE / "library.f").read_text())
    case = Case(whole, tmp_path)
    case.libraries = sorted(tmp_path.glob("generated/*.f"))
    case.program = read([HERE / "caller.f", tmp_path / "generated"], heads=["TOP"]).program
    assert sum(routine.rule is not None for routine in case.program.values()) == len(ROUTINES)
    variants = [*map(Variant, ["tangent", "cotangent", "vector", "covector", "reuse", "split"])]
    case.check([*variants, Variant("cotangent", {"values": False})], CHECKED, case.truth())


def test_a_summary_has_what_goes_through_text(odyssey):
    odyssey(f"library {HERE.parent}/releases/605d3af/text/typed.f --head typed")
    assert 'depends."Y" = ["X"]' in Path("generated/typed.odyssey.toml").read_text()


def test_a_summary_gives_way_to_its_source(odyssey):
    Path("twice.f").write_text(TWICE)
    odyssey("library . --head twice")
    first = Path("generated/twicecl.f").read_text()
    odyssey("library . --head twice")
    assert Path("generated/twicecl.f").read_text() == first


@pytest.mark.parametrize("mode", ["tangent", "cotangent"])
def test_a_chain_of_squarings_gives_linear_code(odyssey, mode):
    def lines(count):
        Path("f.f").write_text(CALLER.format("Y = X(1)" + "\n      Y = Y*Y" * count))
        odyssey(f"{mode} f.f --head f --wrt x --of y")
        return Path(f"generated/f{mode[0]}l.f").read_text().count("\n")

    assert lines(100) < min(2.1 * lines(50), 500)


@pytest.mark.slow
def test_check_passes_the_rule_for_a_solve_and_fails_a_wrong_one(odyssey):
    if "/" not in gfortran(".", "-print-file-name=liblapack.so"):
        pytest.skip("LAPACK is not installed (Debian: liblapack-dev)")
    shutil.copytree(SOLVE, "solve")
    check = "check solve --head cost --wrt c --of j --set n=4 -l lapack -l blas"
    odyssey(check)
    rule = Path("solve/dgesv_rule.f")
    rule.write_text(rule.read_text().replace("DGETRS('T'", "DGETRS('N'"))
    odyssey(check, 1)


@pytest.mark.parametrize("source", ["", "twice.f"])
def test_a_skeleton_once_filled_in_passes_the_check(odyssey, source):
    Path("twice.f").write_text(TWICE)
    Path("f.f").write_text(CALLER.format("A = X(1)\n      B = X(2)\n      CALL TWICE(A,B,Y)"))
    assert "odyssey describe" in odyssey("tangent f.f --head f", 1).stderr
    describe = f"describe f.f {source} --head twice --wrt a,b --of {'c' if source else 'y'}"
    assert odyssey(describe).stdout.split() == ["twice.odyssey.toml", "twice_rule.f"]
    odyssey(describe, 2)
    tangent = "CALL TWICE(A,B,C)\n      CTTL = 2*(ATTL*B + A*BTTL)"
    backward = "ACCL = ACCL + 2*B*CCCL\n      BCCL = BCCL + 2*A*CCCL\n      CCCL = 0"
    text = Path("twice_rule.f").read_text()
    for name, body in ("TANGENT", tangent), ("BACKWARD", backward):
        own = body if source else body.replace(",C)", ",Y)").replace("CTTL", "YTTL")
        own = own if source else own.replace("CCCL", "YCCL")
        text = text.replace(f"STOP 'TWICE_{name} is not written yet'", own)
    Path("twice_rule.f").write_text(text)
    odyssey("check . --head f --wrt x --of y")
    odyssey(f"check . --head twice --wrt a,b --of {'c' if source else 'y'}")


def test_a_passive_routine_needs_no_rule(odyssey):
    Path("twice.f").write_text(TWICE.replace("2*A*B", "3"))
    Path("f.f").write_text(
        CALLER.format("Y = X(1)\n      CALL TWICE(X(1),X(2),Y)\n      Y = Y*X(2)")
    )
    Path("twice.odyssey.toml").write_text(RULE.partition("wrt")[0] + "depends.c = []")
    odyssey("check . --head f --wrt x --of y")


@pytest.mark.parametrize(
    ("mode", "call", "said"),
    [
        ("tangent", "X(1),X(2),Y", "no derivative of C with respect to B"),
        ("cotangent", "X(1),1.0,Y", "no `cotangent`"),
        ("tangent --order 2", "X(1),1.0,Y", "first derivatives only"),
        ("tangent", "Y,1.0,Y", "[aliased-arguments]"),
    ],
)
def test_a_call_that_the_rule_does_not_cover_is_an_error(odyssey, mode, call, said):
    Path("f.f").write_text(CALLER.format(f"CALL TWICE({call})"))
    Path("rule.toml").write_text(RULE)
    message = odyssey(f"{mode} f.f rule.toml --head f", 1).stderr
    assert "f.f:3:" in message and said in message


def test_bounds_are_not_taken_from_a_description(odyssey):
    Path("f.f").write_text(CALLER.format("CALL TWICE(X(1),1.0,Y)"))
    Path("rule.toml").write_text(RULE)
    assert "not a description" in odyssey("bounds f.f rule.toml --head f --box x=0:1", 1).stderr


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("version = 1", "version = 2", "is of version 2"),
        ("version = 1", "version", "line 1"),
        ("reads", "read", "Did you mean reads?"),
        ('["c"]', '"c"', "must be a list"),
        ('"b"', '"bb"', "has no BB"),
        ("SUBROUTINE ", "", "rule.toml:2:"),
        ("wrt", 'sections = ["a(1:2)"]\nwrt', "LOW:HIGH"),
        ("C)", "C)\\nREAL A(*)", "no size for A"),
    ],
)
def test_a_bad_description_is_an_error(odyssey, old, new, said):
    Path("f.f").write_text(CALLER.format("CALL TWICE(X,1.0,Y)"))
    Path("rule.toml").write_text(RULE.replace(old, new, 1))
    assert said in odyssey("tangent f.f rule.toml --head f", 1).stderr


@pytest.mark.parametrize("statement", ["READ *, B", "SAVE S\n      DATA S /1./\n      S = S*A"])
def test_a_library_that_cannot_run_twice_is_refused(odyssey, statement):
    Path("twice.f").write_text(TWICE.replace("C = ", f"{statement}\n      C = S + "))
    assert "a second time" in odyssey("library twice.f --head twice", 1).stderr


def test_a_last_bound_of_one_is_meant_only_with_a_section(odyssey):
    Path("lib.f").write_text("""\
      SUBROUTINE SQUARE(A)
      DIMENSION A(2,1)
      DO 1 I = 1, 2
    1 A(I,1) = A(I,1)**2
      END
      SUBROUTINE DSQUARE(A,D)
      DIMENSION A(2,1), D(2,1)
      DO 1 I = 1, 2
    1 D(I,1) = 2*A(I,1)*D(I,1)
      END
      SUBROUTINE TSQUARE(A,D)
      DIMENSION A(2,1), D(2,1)
      CALL DSQUARE(A,D)
      CALL SQUARE(A)
      END
""")
    Path("f.f").write_text(CALLER.format("CALL SQUARE(X)\n      Y = X(1)*X(2)"))
    rule = """\
version = 1
[[routine]]
interface = "SUBROUTINE SQUARE(A)\\nDIMENSION A(2,1)"
reads = ["a"]
writes = ["a"]
wrt = ["a"]
of = ["a"]
tangent = "tsquare"
cotangent = "dsquare"
"""
    Path("square.odyssey.toml").write_text(rule)
    assert "last bound of 1" in odyssey("cotangent . --head f --wrt x --of y", 1).stderr
    Path("square.odyssey.toml").write_text(rule + 'sections = ["A(1:2,1:1)"]')
    odyssey("check . --head f --wrt x --of y")
