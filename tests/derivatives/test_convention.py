"""The calling convention, as a user's main program meets it."""

from itertools import combinations, product
from random import Random

import numpy as np
import pytest
from harness import CHECKED, UNSET, build, fixed_form, numbers, program_of, run
from internals import Request, generate

from odyssey.diagnostics import SourceError
from odyssey.emit import RUNTIME_FILE

BOTH = ("tangent", "cotangent")


def requests(wrt="x", of="y", head="top", **options):
    wrt, of = (tuple(filter(None, names.split(","))) for names in (wrt, of))
    return [Request(head, wrt, of, mode, **options) for mode in BOTH]


def printed(folder, source, wanted, main, flags=CHECKED):
    """The numbers on each line that the main program prints."""
    program, files = program_of(source, folder, None), {}
    for request in wanted:
        files |= generate(program, request).files
    del files[RUNTIME_FILE]
    files["main.f"] = fixed_form(f"IMPLICIT DOUBLE PRECISION (A-H,O-Z)\n{main}\nEND")
    for name, text in files.items():
        (folder / name).write_text(text)
    build(folder, *flags, "original.f", *files)
    return [numbers(line) for line in run(folder).splitlines()]


def rows(*expected):
    return [pytest.approx(row, abs=1e-12) for row in expected]


MIXER = """
    SUBROUTINE TOP(A,B)
    DIMENSION A(70)
    COMMON /SEEN/ C
    A(1) = A(1)*B + C
    CALL INNER(A(2),B)
    C = C*A(1) - B
    END
    SUBROUTINE INNER(P,Q)
    COMMON /HIDDEN/ UNUSED, D(70)
    Q = Q*P*D(1)
    D(1) = D(2)*D(1) + Q
    END
"""
PLACES = {"A": range(70), "B": [70], "C": [71], "D": range(72, 142)}


def mixed(point):
    result = point.copy()
    a1, a2, b, c, d1, d2 = point[[0, 1, 70, 71, 72, 73]]
    a1, b = a1 * b + c, b * a2 * d1
    result[[0, 70, 71, 72]] = a1, b, c * a1 - b, d2 * d1 + b
    return result


def promised(mode, jacobian, seed, wrt, of):
    inputs, outputs = ([i for name in names for i in PLACES[name]] for names in (wrt, of))
    part, result = jacobian[np.ix_(outputs, inputs)], seed.copy()
    if mode == "tangent":
        result[outputs] = part @ seed[inputs]
    else:
        result[outputs] = 0
        result[inputs] += part.T @ seed[outputs]
    return result


def test_each_variable_in_each_role(tmp_path):
    """Arguments and COMMON, overwritten in part, in --wrt, in --of, in both or in neither."""
    point, seed = 1 + np.arange(142) / 64, 3 - np.arange(142) / 64
    jacobian = np.array([mixed(point + 1e-30j * e).imag for e in np.eye(142)]).T * 1e30
    subsets = [names for size in range(1, 5) for names in combinations("ABCD", size)]
    wanted, expected = [], []
    main = "DIMENSION A(70),S(142)\nCOMMON /SEEN/ C /HIDDEN/ UNUSED,D(70)\n"
    for wrt, of in Random(1).sample([*product(subsets, repeat=2)], 20):
        for mode in BOTH:
            name = f"TOP{len(wanted)}"
            wanted.append(Request("top", wrt, of, mode, name))
            named = sorted({"A", "B"} & {*wrt, *of}) + [v for v in wrt + of if v in "CD"]
            derivatives = ",".join(f"S({PLACES[v][0] + 1})" for v in dict.fromkeys(named))
            once = f"CALL START(A,B,S)\nCALL {name}(A,B,{derivatives})\n"
            main += f"{once * 2}PRINT *, A,B,C,D,S\n"
            expected.append([*mixed(point), *promised(mode, jacobian, seed, wrt, of)])
    main += """END
        SUBROUTINE START(A,B,S)
        DIMENSION A(70),S(142)
        COMMON /SEEN/ C /HIDDEN/ UNUSED,D(70)
        S = [(1 + I/64D0, I = 0, 141)]
        A = S(:70); B = S(71); C = S(72); D = S(73:)
        S = 4 - S"""
    assert printed(tmp_path, MIXER, wanted, main) == rows(*expected)


def test_a_function_becomes_a_subroutine(tmp_path):
    source = "FUNCTION TOP(X,N)\nTOP = X**N\nIF (N.GT.2) TOP = TOP*X\nEND"
    main = """
        X = 2; XD = 1; FD = 7
        CALL TOPTL(X,3,F,XD,FD)
        PRINT *, F,XD,FD
        FD = 2
        CALL TOPCL(X,3,F,XD,FD)
        PRINT *, F,XD,FD"""
    assert printed(tmp_path, source, requests(of="top"), main) == rows([16, 1, 32], [16, 65, 0])


def test_every_real_argument_is_selected_by_default(tmp_path):
    source = "SUBROUTINE TOP(X,N,Y)\nY = Y*X**N\nEND"
    main = """
        X = 2; Y = 3; XD = 1; YD = 1
        CALL TOPTL(X,2,Y,XD,YD)
        PRINT *, XD,YD
        Y = 3; XD = 1; YD = 1
        CALL TOPCL(X,2,Y,XD,YD)
        PRINT *, XD,YD"""
    assert printed(tmp_path, source, requests("", ""), main) == rows([1, 16], [13, 4])


def test_the_cotangent_of_a_complex_variable(tmp_path):
    source = "SUBROUTINE TOP(X,Y)\nCOMPLEX*16 X\nY = DIMAG(X*X) + DBLE(X)\nEND"
    main = """
        COMPLEX*16 XD
        XD = (0,1)
        CALL TOPTL((2D0,3D0),Y,XD,YD)
        PRINT *, YD
        XD = 0; YD = 1
        CALL TOPCL((2D0,3D0),Y,XD,YD)
        PRINT *, DBLE(XD),DIMAG(XD)"""
    assert printed(tmp_path, source, requests(), main) == rows([4], [7, 4])


WORK = """
    SUBROUTINE TOP(N,X,Y,W)
    DIMENSION X({0}),W({1})
    DO I = 1, N
    W({2}) = X(I)**2
    X(I) = 0
    END DO
    Y = W(N+1)*W(N+2)
    END
"""
WORK_MAIN = """
    DIMENSION X(3),XD(3),W(4)
    X = [2, 3, 9]; XD = [1, 1, 9]; W = 9
    CALL TOPTL(2,X,Y,W,XD,YD)
    PRINT *, X,W,Y,XD,YD
    X = [2, 3, 9]; YD = 1; W = 9
    CALL TOPCL(2,X,Y,W,XD,YD)
    PRINT *, X,W,Y,XD,YD
"""
WORK_VALUES = [0, 0, 9, 9, 9, 4, 9, 36]
WORK_ROWS = rows([*WORK_VALUES, 1, 1, 9, 60], [*WORK_VALUES, 37, 25, 9, 0])


@pytest.mark.parametrize("sizes", [("N", "2*N"), ("*", "*"), ("1", "1")], ids=lambda s: s[0])
def test_a_work_array_needs_no_derivative_from_the_caller(sizes, tmp_path):
    source, flags = WORK.format(*sizes, "N+I"), UNSET if "1" in sizes else CHECKED
    assert printed(tmp_path, source, requests(), WORK_MAIN, flags) == WORK_ROWS


def test_an_extent_that_cannot_be_inferred_must_be_given(tmp_path):
    source = WORK.format("*", "*", "N+NINT(X(I))-1")
    for request in requests():
        with pytest.raises(SourceError) as raised:
            generate(program_of(source, tmp_path), request)
        assert raised.value.diagnostic.code == "unknown-size"
        assert "--size W=" in raised.value.diagnostic.advice
    assert printed(tmp_path, source, requests(sizes=("w=2*n",)), WORK_MAIN) == WORK_ROWS


def test_a_work_array_may_be_shorter_than_the_loop_that_fills_it(tmp_path):
    source = """
        SUBROUTINE TOP(N,X,Y,W)
        DIMENSION X(N),W(*)
        DO I = 1, N
        W(I) = X(I)**2
        IF (W(I).GT.1) GO TO 1
        END DO
        1 Y = W(1)**2
        END"""
    main = """
        DIMENSION X(3),XD(3),W(1)
        X = 2; XD = 1
        CALL TOPTL(3,X,Y,W,XD,YD)
        PRINT *, YD
        XD = 0; YD = 1
        CALL TOPCL(3,X,Y,W,XD,YD)
        PRINT *, XD
    """
    assert printed(tmp_path, source, requests(), main) == rows([32], [32, 0, 0])


def test_an_output_of_unknown_extent_is_set_where_it_is_touched(tmp_path):
    source = """
        SUBROUTINE TOP(N,X,Y)
        DIMENSION Y(*)
        Y(1) = 5
        DO I = 2, N
        Y(I) = Y(I)*X
        END DO
        END"""
    main = """
        DIMENSION Y(4),YD(4)
        Y = 2; YD = 7; XD = 1
        CALL TOPTL(3,3D0,Y,XD,YD)
        PRINT *, YD
        Y = 2; YD = 7; XD = 1
        CALL TOPCL(3,3D0,Y,XD,YD)
        PRINT *, XD,YD"""
    assert printed(tmp_path, source, requests(), main) == rows([0, 2, 2, 7], [29, 0, 0, 0, 7])


def test_a_head_may_change_the_extent_of_its_arrays(tmp_path):
    source = """
        SUBROUTINE TOP(N,X,Y,W)
        DIMENSION X(N),Y(N),W(N)
        DO WHILE (N.GT.1)
        W(N) = W(N)*X(N)
        X(N-1) = W(N)*X(N-1)
        Y(N) = Y(N) + X(N-1)
        N = N - 1
        END DO
        END"""
    start = "N = 3; X = 2; Y = 1; W = 3; XD = 1; YD = 1"
    main = f"""
        DIMENSION X(3),Y(3),W(3),XD(3),YD(3)
        {start}
        CALL TOPTL(N,X,Y,W,XD,YD)
        PRINT *, N,XD,YD
        {start}
        CALL TOPCL(N,X,Y,W,XD,YD)
        PRINT *, N,XD,YD"""
    expected = rows([1, 1, 1, 1, 0, 108, 12], [1, 37, 43, 43, 0, 0, 0])
    assert printed(tmp_path, source, requests(), main) == expected


def test_an_input_may_be_passed_twice(tmp_path):
    source = "SUBROUTINE TOP(A,B,Y)\nY = A*A*B\nEND"
    main = """
        X = 2; XD = 1
        CALL TOPTL(X,X,Y,XD,XD,YD)
        PRINT *, YD
        XD = 0; YD = 1
        CALL TOPCL(X,X,Y,XD,XD,YD)
        PRINT *, XD"""
    assert printed(tmp_path, source, requests("a,b"), main) == rows([12], [12])


def test_a_head_keeps_its_alternate_returns_and_procedures(tmp_path):
    source = """
        SUBROUTINE TOP(X,*,F,Y)
        EXTERNAL F
        Y = X*X*F(3D0)
        IF (Y.GT.1) RETURN 1
        Y = 0
        END"""
    main = """
        INTRINSIC DABS
        CALL TOPTL(2D0,*10,DABS,Y,1D0,YD)
        STOP
        10 PRINT *, YD
        XD = 0; YD = 1
        CALL TOPCL(2D0,*20,DABS,Y,XD,YD)
        STOP
        20 PRINT *, XD"""
    assert printed(tmp_path, source, requests(), main) == rows([12], [12])


def test_named_common_leaves_nothing_in_its_neighbours(tmp_path):
    """The callee sees as one array what the head sees as three variables."""
    source = """
        SUBROUTINE TOP(N)
        COMMON /ALL/ X,Y,Z(99)
        CALL INNER(N)
        END
        SUBROUTINE INNER(N)
        COMMON /ALL/ W(101)
        W(2) = W(2)*W(1) + W(N)
        W(N) = W(1)**2
        END"""
    once = "X = 2; Y = 3; Z = 5; XD = 1; YD = 1\nCALL TOP{}(7,XD,YD)\nPRINT *, Y,XD,YD\n"
    main = "COMMON /ALL/ X,Y,Z(99)\n" + once.format("TL") * 2 + once.format("CL") * 2
    expected = rows([11, 1, 3], [11, 1, 3], [11, 4, 0], [11, 4, 0])
    assert printed(tmp_path, source, requests(), main) == expected


def test_heads_that_share_a_callee_link_into_one_program(tmp_path):
    source = """
        SUBROUTINE ONE(X,Y)
        CALL CUBE(X,Y)
        END
        SUBROUTINE TWO(X,Y)
        CALL CUBE(2*X,Y)
        END
        SUBROUTINE CUBE(A,B)
        COMMON /KEEP/ C
        SAVE CALLS
        DATA CALLS /0/
        CALLS = CALLS + 1
        C = A*A
        B = CALLS*C*A
        END"""
    calls = (
        f"XD = 1; YD = 1\nCALL {name}(1D0,Y,XD,YD)\nPRINT *, Y,XD,YD"
        for name in ["ONETL", "ONECL", "TWOTL", "TWOCL", "ONECL"]
    )
    wanted = requests(head="one") + requests(head="two")
    expected = rows([1, 1, 3], [1, 4, 0], [8, 1, 24], [8, 25, 0], [2, 7, 0])
    assert printed(tmp_path, source, wanted, "\n".join(calls)) == expected


def test_a_name_that_is_taken_is_refused(tmp_path):
    source = "SUBROUTINE TOP(X,Y)\nCALL TOPTL(X,Y)\nEND\nSUBROUTINE TOPTL(X,Y)\nY = X*X\nEND"
    with pytest.raises(SourceError, match="TOPTL is taken"):
        generate(program_of(source, tmp_path), requests()[0])
    main = "CALL SLOPE(3D0,Y,1D0,YD)\nPRINT *, Y,YD"
    assert printed(tmp_path, source, requests(name="slope")[:1], main) == rows([9, 6])


STEPS = 10_000
# The body of TOP(N,X,Y), with X(N) and a local W(N), and the most bytes of tape for each of N.
TAPES = {
    "linear": ("W(1) = 0\nDO I = 2, N\nW(I) = W(I-1)/2 + X(I)\nEND DO\nY = W(N)", 0),
    "intact": ("DO I = 1, N\nW(I) = X(I)**2\nEND DO\nDO I = 2, N\nY = Y + W(I)*W(I-1)\nEND DO", 0),
    "independent": ("DO I = 1, N\nT = EXP(SIN(X(I)))\nY = Y + COS(T)\nEND DO", 0),
    "tested again": ("DO I = 1, N\nIF (X(I).GT.0) Y = Y/2 + X(I)\nEND DO", 0),
    "recurrence": ("DO I = 1, N\nY = Y*X(I) + 1\nEND DO", 8),
    "useless": ("T = 1\nDO I = 1, N\nT = SIN(T*X(I))\nY = Y + X(I)\nEND DO\nW(1) = T", 0),
    "read again": (
        "DO K = 1, 9\nDO I = 1, N\nY = Y/2 + X(I)**2\nEND DO\nEND DO\n"
        "DO I = 1, N\nX(I) = 0\nEND DO",
        8,
    ),
}


@pytest.mark.parametrize("kind", TAPES)
def test_the_tape_is_short_and_does_not_grow(kind, tmp_path):
    body, most = TAPES[kind]
    source = f"SUBROUTINE TOP(N,X,Y)\nDIMENSION X(N),W(N)\nY = 1\n{body}\nEND"
    main = f"""
        DIMENSION X({STEPS}),XD({STEPS})
        INTEGER*8 BYTES
        DO K = 1, 20
        X = 0.5; XD = 0; YD = 1
        CALL TOPCL({STEPS},X,Y,XD,YD)
        CALL ODYSSEY_PEAK(BYTES)
        PRINT *, BYTES,SUM(XD)
        IF (K.EQ.10) CALL ODYSSEY_RELEASE
        END DO"""
    first, *later = printed(tmp_path, source, requests()[1:], main)
    assert first[0] <= most * STEPS + 64
    assert first[1] != 0
    assert later == [first] * 19
