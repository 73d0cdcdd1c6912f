"""--fixed-point: the derivative of a loop's limit, wherever the loop is left."""

import pytest
from derivatives.harness import ALL_MODES, MODES, Variant, case_of
from harness import CHECKED, FAST, build, fixed_form, launch, numbers, program_of, run
from internals import Request, analyze, generate

from odyssey.diagnostics import SourceError, UsageError

TOP = "SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N),Y(M),W(0:3)\nTOL = 8*EPSILON(X(1))\n"
POINT = "C     X=1.0,0.5\n"  # each loop below starts at its limit there, so no trip tells the slope
LOOPS = {
    "test at the bottom, and a by-product": """
        U = 1
        DO 10 IT = 1, 900
        V = X(2)*U + 0.5D0*X(1)**2
        F = U*V*X(2)
        D = ABS(V - U)
        U = V
        PRINT *, IT.GT.0
        IF (D.LT.TOL) GO TO 20
        10 CONTINUE
        20 Y(1) = U*F
    """,
    "no trips": """
        U = 1
        DO 10 WHILE (ABS(U**3 - X(1)*2*X(2)).GT.TOL)
        U = U - (U**3 - X(1)*2*X(2))/(3*U**2)
        10 CONTINUE
        Y(1) = U
    """,
    "a scratch variable that is used after a test in the middle": """
        U = 1
        DO 10 IT = 1, 900
        T = U*U*X(1)
        IF (ABS(T - 2*X(2)).LT.TOL) GO TO 20
        T = (T - 2*X(2))/3
        10 U = U - T
        20 Y(1) = U + T
    """,
    "work on the way out": """
        U = 1
        DO 10 IT = 1, 900
        D = U - SQRT(2*X(2)*U*X(1))
        IF (D.NE.D) RETURN
        IF (ABS(D).LT.TOL) THEN
        U = 3*U*X(2)
        GO TO 20
        END IF
        10 U = U - D
        U = 0
        20 Y(1) = U
    """,
    "a test in a skipped part, and boundary values": """
        W(0) = X(1)
        W(3) = 4*X(2)**2
        W(1) = 1
        W(2) = 1
        DO 10 IT = 1, 900
        D = 0
        DO 5 I = 1, 2
        V = (W(I-1) + W(I+1))/2
        D = MAX(D, ABS(V - W(I)))
        5 W(I) = V
        IF (MOD(IT,2).EQ.0) GO TO 10
        IF (D.LT.TOL) GO TO 20
        10 CONTINUE
        20 Y(1) = W(1)*W(2)
    """,
    "one inside another": """
        U = 1
        V = 1
        DO 10 IT = 1, 900
        DO 5 K = 1, 900
        D = V - (V + U*X(1)/V)/2
        V = V - D
        IF (ABS(D).LT.TOL) GO TO 6
        5 CONTINUE
        6 D = U - 2*X(2)*V
        U = U - D
        IF (ABS(D).LT.TOL) GO TO 20
        10 CONTINUE
        20 Y(1) = U + V
    """,
    "quantities of very different sizes in one array": """
        W(1) = 1D10*X(1)
        W(2) = 2*X(1)*X(2)
        DO 10 IT = 1, 9000
        W(1) = 0.1D0*W(1) + 9D9*X(1)
        10 W(2) = 0.99D0*W(2) + 0.02D0*X(1)*X(2)
        Y(1) = W(1)*1D-10 + W(2)
    """,
    "changes that alternate, and are damped": """
        W(1) = X(1)
        W(2) = 2*X(2)
        DO 10 IT = 1, 40000
        U = X(1)*1.999D0 - 0.999D0*W(2)
        W(2) = X(2)*3.996D0 - 0.998D0*W(1)
        10 W(1) = U
        Y(1) = W(1)*W(2)
    """,
    "a slow swing": """
        U = 1
        V = 0
        DO 10 IT = 1, 20000
        V = 0.99D0*V + 0.01D0*(2*X(1)*X(2) - U)
        10 U = U + 0.1D0*V
        Y(1) = U
    """,
}
STEPPED = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M),U(2)
    COMMON /RATE/ R
    U(1) = X(1)
    U(2) = 1
    DO 30 K = 1, 12
    R = X(2)*(1 + U(1)/K)
    30 CALL IMPLIC(2,U)
    Y(1) = U(1)*U(2)
    END
    SUBROUTINE IMPLIC(N,U)
    DIMENSION U(*),OLD(9)
    COMMON /RATE/ R
    DO 5 I = 1, N
    5 OLD(I) = U(I)
    10 D = 0
    DO 15 I = 1, N
    V = OLD(I) - 0.1D0*R*SIN(U(N+1-I))
    D = MAX(D, ABS(V - U(I)))
    15 U(I) = V
    IF (D.GT.4*EPSILON(D)) GO TO 10
    END
"""


def loop_case(name, folder):
    return case_of(f"{TOP}{LOOPS[name]}\nEND", folder, 2, 1, POINT)


@pytest.mark.parametrize("name", LOOPS)
def test_the_limit_is_differentiated(name, tmp_path):
    case = loop_case(name, tmp_path)
    options = {"fixed_point": ("top:10", "top:5") if "another" in name else ("top:10",)}
    case.check([Variant(mode, options) for mode in MODES], CHECKED, case.truth())


def test_without_the_option_a_warm_start_is_wrong(tmp_path):
    case = loop_case("no trips", tmp_path)
    with pytest.raises(AssertionError, match="jacobian"):
        case.check([Variant("cotangent")], CHECKED, case.truth())


def test_every_mode_in_a_callee_of_a_time_loop(tmp_path):
    case, options = case_of(STEPPED, tmp_path, 2, 1), {"fixed_point": ("implic:10",)}
    second = ("order2", "order4", "hessian")
    variants = [Variant(mode, options) for mode in ALL_MODES if mode not in second]
    for more in {"checkpoints": ("top:30=2",)}, {"memory": 2000}, {"values": False}:
        variants.append(Variant("cotangent", options | more))
    case.check(variants, FAST, case.truth())


def test_second_derivatives(tmp_path):
    case = loop_case("no trips", tmp_path)
    variants = [Variant(mode, {"fixed_point": ("top:10",)}) for mode in ("order2", "hessian")]
    case.tolerance = 1e-9
    case.check(variants, CHECKED, case.truth("2"))


@pytest.mark.parametrize("comment", ["C$ODYSSEY FIXED-POINT", "C$AD FP-LOOP U"])
def test_a_comment_marks_the_loop(comment, tmp_path):
    case = loop_case("no trips", tmp_path)
    case.path.write_text(case.path.read_text().replace("      DO 10", f"{comment}\n      DO 10"))
    case = type(case)(case.path, tmp_path)
    case.check([Variant("cotangent")], CHECKED, case.truth())


def gradient(loop, folder, **options):
    source = f"SUBROUTINE TOP(X,Y)\nDIMENSION U(50000)\nDO 1 I = 1, 50000\n1 U(I) = 1\n{loop}\nEND"
    request = Request("top", ("x",), ("y",), "cotangent", fixed_point=("top:10",), **options)
    (folder / "derived.f").write_text(
        generate(program_of(source, folder), request).files["topcl.f"]
    )
    main = "DOUBLE PRECISION Y,G,ONE\nINTEGER*8 PEAK\nG = 0\nONE = 1\nCALL TOPCL(0.5D0,Y,G,ONE)\n"
    main += "CALL ODYSSEY_PEAK(PEAK)\nPRINT *, G, PEAK\nEND"
    (folder / "main.f").write_text(fixed_form(main))
    build(folder, "derived.f", "main.f")


@pytest.mark.parametrize("memory", [0, 200_000])
def test_the_tape_is_one_step_s_even_where_it_spills(memory, tmp_path):
    sweep = "DO 11 I = 1, 50000\n11 U(I) = SQRT(X*U(I))"
    loop = f"DO 10 IT = 1, 60\n{sweep}\n10 CONTINUE\nY = U(1) + U(50000)"
    gradient(loop, tmp_path, memory=memory)
    slope, peak = numbers(run(tmp_path))
    assert slope == pytest.approx(2, rel=1e-11)
    assert peak < 3 * 8 * 50000


@pytest.mark.parametrize(
    "loop",
    [
        "DO 10 IT = 1, 9\n10 U(1) = U(1) + 1D-4*(X - U(1))\nY = U(1)",
        "DO 10 IT = 1, 3000\nDO 11 I = 3000, 2, -1\n11 U(I) = U(I-1)\n10 U(1) = X\nY = U(3000)",
    ],
    ids=["slow contraction", "a front that crosses the grid"],
)
def test_a_derivative_may_take_long(loop, tmp_path):
    gradient(loop, tmp_path)
    assert numbers(run(tmp_path))[0] == pytest.approx(1, rel=1e-6)


def test_arrays_that_are_used_only_in_part(tmp_path):
    source = """
        SUBROUTINE TOP(N,X,M,Y)
        DIMENSION X(N),Y(M),U(9),V(9)
        DO 1 I = 1, N
        1 U(I) = 0
        DO 10 IT = 1, 90
        DO 2 I = 1, N
        2 V(I) = X(I) + 0.3D0*COS(U(I))
        10 CALL COPY(N,V,U)
        Y(1) = U(1)*U(2)
        END
        SUBROUTINE COPY(N,V,U)
        DIMENSION V(*),U(*)
        DO 1 I = 1, N
        1 U(I) = V(I)
        END
    """
    case = case_of(source, tmp_path, 2, 1)
    options = {"fixed_point": ("top:10",), "linear_solve": ("copy:v:u",)}
    case.check([Variant(mode, options) for mode in MODES], CHECKED, case.truth())


def test_a_derivative_that_does_not_converge_stops_the_run(tmp_path):
    for above in 0, 2:  # the second time from the cache
        gradient("Y = 0\n" + "CONTINUE\n" * above + "DO 10 IT = 1, 5\n10 Y = Y + X*X", tmp_path)
        done = launch(tmp_path)
        assert done.returncode == 1
        assert f"original.f:{7 + above}: the derivative of this fixed-point loop" in done.stderr


def request(**options):
    return Request("top", ("x",), ("y",), "cotangent", **{"fixed_point": ("top:10",)} | options)


def test_what_only_the_first_iteration_assigns_is_warned_of(tmp_path):
    loop = "Y = 1\nDO 10 IT = 1, 50\nIF (IT.EQ.1) B = X*X\n10 Y = (Y + B)/2"
    program = program_of(f"SUBROUTINE TOP(X,Y)\n{loop}\nEND", tmp_path)
    found = [d for d in analyze(program, request()).diagnostics if d.code == "lost-derivative"]
    assert [(d.position.line, d.message[:2]) for d in found] == [(5, "B ")]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("K = 3 - K\nU(K) = X + U(3-K)/2", ["another part of U"]),
        ("DO 5 I = 1 + MOD(IT,2), 4, 2\n5 U(I) = X + U(5-I)/2", ["another part of U"]),
        ("C = (A + B)/2\nIF (C*C.GT.X) THEN\nB = C\nELSE\nA = C\nEND IF", ["bisection"]),
        ("U(1) = X + U(1)/2\nHISTORY(IT) = U(1)", []),
        ("CALL HALF(MOD(IT,2),X,U)", ["another part of V"]),
        ("CALL HALF(0,X,U)\nCALL HALF(1,X,U)", []),
        ("CALL ONCE(IT,X,A)", ["C is assigned in only some"]),
    ],
)
def test_a_step_that_cannot_stand_for_all_is_warned_of(step, words, tmp_path):
    start = "DIMENSION U(4),HISTORY(50)\nK = 1\nA = 0\nB = 2\nDO 1 I = 1, 4\n1 U(I) = 0"
    loop = f"DO 10 IT = 1, 50\n{step}\n10 CONTINUE\nY = U(1) + A"
    callees = """
        SUBROUTINE HALF(K,X,V)
        DIMENSION V(4)
        DO 1 I = 1+K, 4, 2
        1 V(I) = X + V(5-I)/2
        END
        SUBROUTINE ONCE(IT,X,A)
        SAVE C
        IF (IT.EQ.1) C = X*X
        A = (A + C)/2
        END
    """
    program = program_of(f"SUBROUTINE TOP(X,Y)\n{start}\n{loop}\nEND{callees}", tmp_path)
    found = [d for d in analyze(program, request()).diagnostics if d.code == "lost-derivative"]
    assert all(word in d.message for word, d in zip(words, found, strict=True))


@pytest.mark.parametrize(
    ("statement", "options", "error", "words"),
    [
        ("CONTINUE", {"fixed_point": ("top:11",)}, UsageError, "Its loops: 10, 5"),
        ("CONTINUE", {"fixed_point": ("tip:10",)}, UsageError, "Did you mean TOP"),
        ("CONTINUE", {"checkpoints": ("top:5=2",)}, SourceError, "inside a fixed-point loop"),
        ("READ (7) K", {}, SourceError, "reads a file"),
        ("CALL CLOCK", {}, SourceError, "CLOCK.* has no source"),
    ],
)
def test_refusals(statement, options, error, words, tmp_path):
    loop = f"DO 10 IT = 1, 50\nDO 5 I = 1, 99\n5 Y = SIN(Y*X)\n{statement}\n10 CONTINUE"
    with pytest.raises(error, match=words):
        generate(program_of(f"SUBROUTINE TOP(X,Y)\n{loop}\nEND", tmp_path), request(**options))
