"""What goes on the tape comes back, across chunks, and the run-time module keeps its promises."""

import pytest
from harness import build, launch

from emit.running import AT, main, output, show
from odyssey.emit import emit_units
from odyssey.ir import (
    DOUBLE,
    INTEGER,
    LOGICAL,
    LONG,
    REAL,
    TYPELESS,
    Assign,
    Base,
    Call,
    Const,
    Do,
    If,
    Maker,
    Op,
    Pop,
    Push,
    Range,
    Ref,
    Reserve,
    Retrieve,
    Role,
    Routine,
    Stop,
    Symbol,
    Type,
)
from odyssey.ir.build import ONE, add, compare, convert, function, mul, number, sub, temporary
from odyssey.ir.types import character, complex_of

K, J, N = (Ref(Symbol(name, INTEGER)) for name in "KJN")


THREADED = ("-fcheck=all", "-fopenmp")


def up(counter, last, *body):
    return Do(counter, ONE, last, ONE, body, AT)


def down(counter, last, *body):
    return Do(counter, last, ONE, number(-1), body, AT)


def expect(found, wanted):
    relation = ".NEQV." if found.type.base is Base.LOGICAL else ".NE."
    return If(compare(found, relation, wanted), (Stop(number(9), AT),), (), AT)


def view(type, rank=1):
    return Symbol("V", type, (Range(ONE, None),) * rank, Role.VIEW)


def modulo(expr, divisor):
    return function("MOD", expr, number(divisor))


def round_trip(types):
    """TRIP(N) tapes N rounds of scalars and of arrays, some empty, and stops if one is changed."""
    values = [convert(add(modulo(K, 999), number(k)), type) for k, type in enumerate(types * 2)]
    letter = Op("CHAR", (modulo(K, 99),), character(1))
    values += [compare(modulo(K, 3), ".EQ.", ONE), letter, Const("abc", character(3))]
    values.append(Op("REPEAT", (letter, modulo(K, 4)), character(None)))
    targets = [temporary("R8TOP", value.type) for value in values]
    grid, flags = view(DOUBLE, 2), view(LOGICAL)
    last = sub(modulo(K, 9), number(2))
    bounds = (Range(number(2), last), Range(ONE, last))
    cell, flag = Ref(grid, (last, J)), Ref(flags, (K,))
    third = Op("/", (convert(add(K, J), DOUBLE), number(3)), DOUBLE)
    has_cells = compare(last, ".GE.", number(2))
    forward = up(
        K,
        N,
        Push(tuple(values), AT),
        Reserve(grid, bounds, AT),
        If(has_cells, (up(J, last, Assign(cell, third, AT)),), (), AT),
        Assign(flag, has_cells, AT),
    )
    backward = down(
        K,
        N,
        Retrieve(grid, bounds, AT),
        If(has_cells, (up(J, last, expect(cell, third)),), (), AT),
        Pop(tuple(targets), AT),
        *map(expect, targets, values),
    )
    whole = (Range(ONE, N),)
    body = (Reserve(flags, whole, AT), forward, backward, Retrieve(flags, whole, AT))
    checks = up(K, N, expect(flag, has_cells))
    return emit_units([Routine("TRIP", (N.symbol,), (*body, checks), AT, recursive=True)])


TYPES = [REAL, DOUBLE, complex_of(REAL), complex_of(DOUBLE), INTEGER, LONG]
TYPES += [Type(Base.INTEGER, 2, "INTEGER*2"), Type(Base.REAL, 8, "REAL*8")]

TRIPS = """
!$OMP PARALLEL DO NUM_THREADS(2)
      DO I = 1, 2
        CALL TRIP(3)
        CALL TRIP(70000*I)
        CALL TRIP(0)
        CALL TRIP(150000)
        CALL ODYSSEY_RELEASE
        CALL TRIP(40000)
      END DO
      PRINT *, 'done'
      END
"""


def test_round_trips_across_chunks_in_two_threads(tmp_path):
    assert output(tmp_path, round_trip(TYPES) + TRIPS, *THREADED).split() == ["done"]


def test_round_trips_in_quadruple_precision(tmp_path):
    flags = "-freal-8-real-16", "-freal-4-real-16"
    assert output(tmp_path, round_trip(TYPES) + TRIPS, *flags).split() == ["done"]


def test_default_real_has_to_be_as_it_was_read(tmp_path):
    wide = Type(Base.REAL, 8, "REAL")

    def build_push(type, *flags):
        (tmp_path / "a.f").write_text(emit_units([main(Push((number(1, type),), AT))]))
        build(tmp_path, *flags, "a.f")

    build_push(wide, "-fdefault-real-8")
    for type, flags in (REAL, ["-fdefault-real-8"]), (wide, THREADED):
        with pytest.raises(AssertionError, match="real8_option"):
            build_push(type, *flags)


def taping(count):
    """TAPE(N) reserves N reals, `count` times, and gives them back."""
    array, bounds = view(DOUBLE), (Range(ONE, N),)
    fill = up(K, count, Reserve(array, bounds, AT), Assign(Ref(array), number(1), AT))
    body = (fill, down(K, count, Retrieve(array, bounds, AT)))
    return emit_units([Routine("TAPE", (N.symbol,), body, AT)])


def test_the_peak_is_kept_until_release(tmp_path):
    driver = """
      INTEGER*8 BYTES(3)
      CALL TAPE(10)
      CALL TAPE(100)
      CALL TAPE(1)
      CALL ODYSSEY_PEAK(BYTES(1))
      CALL ODYSSEY_RELEASE
      CALL ODYSSEY_PEAK(BYTES(2))
      CALL TAPE(1)
      CALL ODYSSEY_PEAK(BYTES(3))
      PRINT *, BYTES
      END
"""
    peaks = map(int, output(tmp_path, taping(number(5000)) + driver, *THREADED).split())
    assert list(peaks) == pytest.approx([4_000_000, 0, 40_000], rel=0.004)


def test_repeated_calls_use_the_same_memory(tmp_path):
    driver = """
      USE ODYSSEY_RUNTIME
      DO I = 1, 3
        CALL TAPE(50000)
        PRINT *, LOC(R8)
      END DO
      END
"""
    assert len(set(output(tmp_path, taping(number(9)) + driver, *THREADED).split())) == 1


def test_a_view_is_passed_without_a_copy(tmp_path):
    array, where = view(DOUBLE, 2), Symbol("WHERE", TYPELESS, role=Role.PROCEDURE)
    reserve = Reserve(array, (Range(number(2), number(4)),) * 2, AT)
    text = emit_units([main(reserve, Call(where, (Ref(array),), AT))])
    text += """
      SUBROUTINE WHERE(A)
      USE ODYSSEY_RUNTIME
      DOUBLE PRECISION A(9)
      PRINT *, LOC(A) - LOC(R8), R8TOP
      END
"""
    assert output(tmp_path, text, *THREADED).split() == ["0", "9"]


STOP = Symbol("ODYSSEY_STOP", TYPELESS, role=Role.INTRINSIC, origin=Maker.RUNTIME)
VAST = Range(ONE, mul(number(2**15), number(2**14)))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (Call(STOP, (Const("nothing kept", character(12)),), AT), "nothing kept"),
        (Reserve(view(DOUBLE, 2), (VAST, VAST), AT), f"needs {2**61} more bytes"),
        (Pop((K,), AT), "the tape is empty"),
    ],
)
def test_failures_stop_with_a_message(statement, message, tmp_path):
    (tmp_path / "a.f").write_text(emit_units([main(statement, show(ONE))]))
    build(tmp_path, *THREADED, "a.f")
    done = launch(tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_no_tape_no_module():
    assert "USE" not in emit_units([main(show(ONE))])
