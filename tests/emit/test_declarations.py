"""Fillers in COMMON, and PARAMETERs that are merged or left out."""

import random

import pytest
from harness import fixed_form, gfortran, program_of, run

from emit.running import main, output, show
from odyssey.emit import emit_units
from odyssey.ir import DOUBLE, INTEGER, Base, Const, Ref, Role, Symbol, Type
from odyssey.ir.build import ONE, add, number

NUMBERS = ["INTEGER", "INTEGER*1", "INTEGER*2", "INTEGER*4", "INTEGER*8", "REAL", "REAL*4"]
NUMBERS += ["REAL*8", "DOUBLE PRECISION", "COMPLEX", "COMPLEX*16"]
OTHERS = ["LOGICAL", "LOGICAL*4", "CHARACTER*3", "CHARACTER*5"]
LAYOUT_FLAGS = [
    "-O0",
    "-O3",
    "-O3 -flto",
    "-fdefault-real-8",
    "-fdefault-real-8 -fdefault-double-8",
    "-fdefault-integer-8",
    "-freal-4-real-8 -finteger-4-integer-8",
    "-freal-8-real-16",
    "-fno-align-commons",
]
UNUSED = ", ".join(f"U{k}(3)" for k in range(20))


def reprinted(source, folder):
    return emit_units([*program_of(source, folder, head=None).values()])


def random_block(rng):
    """Declarations of a block of mixed types, and some of its numeric elements."""
    lines, elements = ["PARAMETER (N = 3)"], []
    types = [type for type in rng.choices(NUMBERS + OTHERS, k=60) for _ in range(rng.randint(1, 5))]
    for k, type in enumerate(types):
        shape, subscript = rng.choice([("", ""), ("(N)", "(2)"), ("(0:N,-1:1)", "(1,0)")])
        lines += [f"{type} V{k}{shape}", f"COMMON /B/ V{k}"]
        if type in NUMBERS and rng.random() < 0.15:
            elements.append(f"V{k}{subscript}")
    return lines, elements


@pytest.mark.parametrize("flags", LAYOUT_FLAGS)
def test_fillers_keep_each_offset_and_the_size(flags, tmp_path):
    block, elements = random_block(random.Random(flags))
    sets = [f"{element} = {k}" for k, element in enumerate(elements, 1)]
    text = reprinted("\n".join(["SUBROUTINE SET", *block, *sets, "END"]), tmp_path)
    assert "UNUSED" in text
    (tmp_path / "ours.f").write_text(text)
    caller = ["SUBROUTINE TOP", *block, "CALL SET", *(f"PRINT *, {e}" for e in elements), "END"]
    (tmp_path / "main.f").write_text(fixed_form("\n".join([*caller, "CALL TOP", "END"])))

    def results(file):
        gfortran(tmp_path, *flags.split(), file, "main.f", "-o", "run")
        assembly = gfortran(tmp_path, *flags.split(), "-fno-lto", "-S", "-o", "-", file)
        return run(tmp_path), [line for line in assembly.splitlines() if ".comm" in line]

    assert results("ours.f") == results("original.f")


@pytest.mark.parametrize("flag", ["-O0", "-O3"])
def test_units_of_one_file_may_have_different_fillers(flag, tmp_path):
    block = f"COMMON /B/ A(4), {UNUSED}, Z(4)"
    source = f"""
        SUBROUTINE TOP(K)
        {block}
        U3(K) = 1
        Z(K) = 2
        CALL INNER(K)
        PRINT *, U3(K), Z(K)
        END
        SUBROUTINE INNER(K)
        {block}
        A(K) = 4
        U3(K) = U3(K) + A(K)
        U9(K) = Z(K)
        Z(K) = 3*U9(K)
        END
    """
    text = reprinted(source, tmp_path) + fixed_form("CALL TOP(2)\nEND")
    assert "U1(" not in text
    found = output(tmp_path, text, flag, "-Wall", "-Wextra", "-Werror")
    assert [*map(float, found.split())] == [5, 6]


def test_link_time_inlining_sees_stores_through_other_members(tmp_path):
    block = f"COMMON /B/ {UNUSED}, Z(4)"
    top = f"SUBROUTINE TOP(K)\n{block}\nZ(K) = 2\nU3(K) = 1\nCALL USER(K)\n"
    top += "PRINT *, Z(K), U3(K)\nEND"
    user = f"SUBROUTINE USER(K)\n{block}\nZ(K) = 3*Z(K)\nU3(K) = U3(K) + Z(K)\nEND"
    ours = emit_units([program_of(f"{top}\n{user}", tmp_path)["TOP"]])
    (tmp_path / "user.f").write_text(fixed_form(f"{user}\nCALL TOP(2 + IARGC())\nEND"))
    assert [*map(float, output(tmp_path, ours, "-O3", "-flto", "user.f").split())] == [6, 7]


def test_a_member_in_an_equivalence_is_not_filled(tmp_path):
    source = f"""
        SUBROUTINE TOP
        COMMON /B/ {UNUSED}
        DIMENSION W(9)
        EQUIVALENCE (W, U7(2))
        W(3) = 5
        PRINT *, U8(1)
        END
    """
    text = reprinted(source, tmp_path)
    assert "COMMON /B/ UNUSED, U7, U8, UNUSED2\n" in text
    assert float(output(tmp_path, text + fixed_form("CALL TOP\nEND"))) == 5


def test_a_small_block_stays_as_written_and_what_is_unused_goes(tmp_path):
    source = "SUBROUTINE TOP\nPARAMETER (N = 2)\nCOMMON /B/ P, Q, R, S /C/ T(N)\nP = 1\nEND"
    text = reprinted(source, tmp_path)
    assert "COMMON /B/ P, Q, R, S\n" in text
    assert "/C/" not in text and "PARAMETER" not in text


def test_a_long_shape_is_stated_once(tmp_path):
    shape = "(1-N:M+N,1-N:M+N,0:N)"
    source = f"""
        SUBROUTINE TOP(M, N)
        DIMENSION A{shape}, B{shape}, C{shape}, D(N)
        A(0,0,0) = 1
        B(0,0,0) = 2
        C(0,0,0) = 3
        D(1) = 4
        PRINT *, A(0,0,0), B(0,0,0), C(0,0,0), D(1)
        END
    """
    text = reprinted(source, tmp_path)
    assert f"DOUBLE PRECISION, DIMENSION{shape} :: A, B, C\n" in text
    (tmp_path / "printed.f").write_text(text)
    for printed in (text, reprinted(tmp_path / "printed.f", tmp_path)):
        found = output(tmp_path, printed + fixed_form("CALL TOP(2, 1)\nEND"), "-fcheck=all")
        assert [*map(float, found.split())] == [1, 2, 3, 4]


def parameter(name, value, type=INTEGER):
    return Ref(Symbol(name, type, role=Role.CONSTANT, value=value))


def test_equal_parameters_are_declared_once(tmp_path):
    sums = [parameter("M", add(parameter("N", number(n)), ONE)) for n in (2, 2, 5)]
    text = emit_units([main(show(*sums))])
    assert "INTEGER, PARAMETER :: N=2, N2=5, M=N + 1, M2=N2 + 1\n" in text
    assert output(tmp_path, text).split() == ["3", "3", "6"]


def test_parameters_that_a_flag_can_tell_apart_stay_apart(tmp_path):
    tenth = Const(0.1, DOUBLE, "0.1D0")
    types = [DOUBLE, Type(Base.REAL, 8, "REAL*8"), DOUBLE]
    text = emit_units([main(*(show(parameter("P", tenth, type)) for type in types))])
    first, second, third = output(tmp_path, text, "-fdefault-real-8").split()
    assert first == third != second
    assert text.count("=0.1D0") == 2
