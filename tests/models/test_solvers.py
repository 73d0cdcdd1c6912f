"""--linear-solve, and the [[solver]] tables of descriptions."""

import pytest
from derivatives.harness import ALL_MODES, MODES, Variant, case_of
from harness import CHECKED
from internals import generate, tape_costs

from odyssey.diagnostics import SourceError, UsageError
from odyssey.frontend import read

# The solver stops at once if its first guess will do, as it does in the first step at this point.
MODEL = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M),B(9),U(9),C(9)
    COMMON /SKEW/ S
    EXTERNAL MATVEC
    DO 1 I = 1, 3
    1 U(I) = 0
    DO 3 K = 1, 4
    S = {skew}
    DO 2 I = 1, 3
    C(I) = {diagonal}
    2 B(I) = X(I) - 1 + (K - 1)*(U(I)**2 + U(4-I)/2 + 1D-3*I)
    3 CALL SOLVE(3,MATVEC,C,B,U,1)
    Y(1) = U(1)*U(2) + U(3)
    END
    SUBROUTINE SOLVE(N,OP,C,B,U,WAY)
    INTEGER WAY
    DIMENSION C(*),B(*),U(*)
    COMMON /WORK/ R(9)
    SAVE CALLS
    DATA CALLS /0/
    CALLS = CALLS + 1
    PRINT *, NINT(CALLS)
    DO 2 IT = 1, 400
    CALL OP(N,C,U,R,WAY)
    E = 0
    DO 1 I = 1, N
    1 E = MAX(E, ABS(B(I) - R(I)))
    IF (E.LT.4*EPSILON(E)) RETURN
    DO 2 I = 1, N
    2 U(I) = U(I) + (B(I) - R(I))/C(I)
    END
    SUBROUTINE MATVEC(N,C,U,V,WAY)
    INTEGER WAY
    DIMENSION C(*),U(*),V(*)
    COMMON /SKEW/ S
    DO 1 I = 1, N
    V(I) = C(I)*U(I)
    IF (I.GT.1) V(I) = V(I) - (1 + WAY*S)*U(I-1)
    1 IF (I.LT.N) V(I) = V(I) - (1 - WAY*S)*U(I+1)
    END
    SUBROUTINE SOLVET(N,OP,C,B,U)
    DIMENSION C(*),B(*),U(*)
    EXTERNAL OP
    CALL SOLVE(N,OP,C,B,U,-1)
    END
    SUBROUTINE APPLY(N,C,U,V)
    DIMENSION C(*),U(*),V(*)
    CALL MATVEC(N,C,U,V,1)
    END
"""
OPTION = {"linear_solve": ("solve:b:u",)}
TABLE = 'version = 1\n[[solver]]\nroutine = "solve"\nrhs = "b"\nsolution = "u"\n'


def model(folder, skew="0", diagonal="4 + K", description="", text=MODEL):
    case = case_of(text.format(skew=skew, diagonal=diagonal), folder, 3, 1, "C     X=1,1,1\n")
    if description:
        (folder / "solve.odyssey.toml").write_text(description)
        case.program = read([case.path, folder / "solve.odyssey.toml"], heads=["top"]).program
    return case


def test_every_first_order_mode_with_a_matrix_that_changes(tmp_path):
    case = model(tmp_path)
    modes = [mode for mode in ALL_MODES if mode not in ("order2", "order4", "hessian")]
    variants = [Variant(mode, OPTION) for mode in modes]
    variants.append(Variant("cotangent", OPTION | {"checkpoints": ("top:3=2",)}))
    case.check(variants, CHECKED, case.truth())


def test_second_tangents(tmp_path):
    case = model(tmp_path)
    case.tolerance = 1e-9
    case.check([Variant("order2", OPTION)], CHECKED, case.truth("2"))


def test_the_iterations_are_not_taped(tmp_path):
    case = model(tmp_path)
    costs = tape_costs(case.program, case.request(**OPTION))[0]
    assert {cost.routine for cost in costs if cost.kept} == {"TOP"}


def test_a_comment_marks_the_solver(tmp_path):
    case = model(tmp_path)
    marked = "C$ODYSSEY LINEAR-SOLVE B U\n      COMMON /WORK/"
    case.path.write_text(case.path.read_text().replace("      COMMON /WORK/", marked))
    case = type(case)(case.path, tmp_path)
    case.check([Variant("cotangent")], CHECKED, case.truth())


def test_an_unsymmetric_active_matrix(tmp_path):
    companions = 'transposed = "SOLVET(N,OP,C,B,U)"\napply = "APPLY(N,C,U,B)"\n'
    case = model(tmp_path, "0.3D0*X(1)", "4 + X(2)*I + U(I)", TABLE + companions)
    case.check([Variant(mode) for mode in (*MODES, "vector", "split")], CHECKED, case.truth())


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        ({"skew": "X(1)"}, r"reads /SKEW/S, which .*top.f:11 makes of X"),
        ({"diagonal": "4*X(I)"}, "reads C, which .*top.f:13 makes of X"),
    ],
)
def test_an_active_matrix_that_nothing_covers_is_refused_with_its_cause(matrix, words, tmp_path):
    case = model(tmp_path, **matrix)
    with pytest.raises(SourceError, match=words) as caught:
        generate(case.program, case.request(**OPTION))
    assert caught.value.diagnostic.position.line == 15


@pytest.mark.parametrize(
    ("option", "error", "words"),
    [
        ("solve:b", UsageError, "right-hand side and its solution"),
        ("salve:b:u", UsageError, "Did you mean SOLVE"),
        ("solve:b:n", UsageError, "no real argument or COMMON variable N"),
        ("solve:u:b", SourceError, "does not read U and write B"),
    ],
)
def test_a_wrong_option(option, error, words, tmp_path):
    case = model(tmp_path)
    with pytest.raises(error, match=words):
        generate(case.program, case.request(linear_solve=(option,)))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('apply = "APPLY(Q)"', "no argument or COMMON variable Q"),
        ("aply = 1", "Did you mean apply"),
    ],
)
def test_a_wrong_table(line, words, tmp_path):
    with pytest.raises(SourceError, match=words):
        model(tmp_path, description=TABLE + line)


def test_without_the_option_the_first_solve_is_missed(tmp_path):
    case = model(tmp_path)
    with pytest.raises(AssertionError, match="jacobian"):
        case.check([Variant("tangent")], CHECKED, case.truth())


@pytest.mark.parametrize(
    ("statement", "lost"),
    [("Y(1) = U(1)", []), ("Y(1) = U(1) + B(1)", ["B"]), ("Y(1) = TOTAL", ["TOTAL"])],
)
def test_another_output_that_is_used_is_warned_of(statement, lost, tmp_path):
    source = f"""
        SUBROUTINE TOP(N,X,M,Y)
        DIMENSION X(N),Y(M),B(9),U(9)
        DO 2 K = 1, 2
        DO 1 I = 1, N
        1 B(I) = X(I) + U(I)
        2 CALL SOLVE(N,B,U,TOTAL)
        {statement}
        END
        SUBROUTINE SOLVE(N,B,U,TOTAL)
        DIMENSION B(N),U(N)
        DO 1 I = 1, N
        B(I) = B(I)/2
        1 U(I) = B(I)
        TOTAL = U(1)
        END
    """
    case = case_of(source, tmp_path, 3, 1)
    found = generate(case.program, case.request(**OPTION)).diagnostics
    assert [d.message.split()[3][:-1] for d in found if d.code == "lost-derivative"] == lost


# Its tolerance is both read and written, and it overwrites the diagonal.
IN_PLACE = """
    SUBROUTINE TOP(N,X,M,Y)
    DIMENSION X(N),Y(M),B(9),U(9),D(9)
    U(8) = X(1)**2
    TOL = 1
    DO 1 I = 1, N
    1 U(I) = 1
    DO 3 K = 1, 2
    DO 2 I = 1, N
    D(I) = {diagonal}
    2 B(I) = X(I)*U(I)
    3 CALL SOLVE(N,D,B,U,TOL)
    Y(1) = U(1)*U(8)
    END
    SUBROUTINE SOLVE(N,D,B,U,TOL)
    DIMENSION D(9),B(9),U(9)
    DO 1 I = 1, N
    D(I) = 1/D(I)
    1 U(I) = B(I)*D(I)
    TOL = TOL/2
    END
"""


def test_the_rest_of_the_solution_s_array_keeps_its_derivative(tmp_path):
    case = model(tmp_path, text=IN_PLACE)
    case.check([Variant(mode, OPTION) for mode in (*MODES, "vector")], CHECKED, case.truth())
    assert not generate(case.program, case.request(**OPTION)).diagnostics


def test_an_active_matrix_that_the_solver_overwrites_is_refused(tmp_path):
    case = model(tmp_path, diagonal="4*X(I)", text=IN_PLACE)
    with pytest.raises(SourceError, match=r"reads D, which .* makes of X"):
        generate(case.program, case.request(**OPTION))


@pytest.mark.parametrize(
    ("guess", "update", "is_lost"),
    [
        ("X(I)", "U(I) = B(I)/2", False),
        ("X(I)", "U(I) = B(I) + U(I-1)/2", True),
        ("X(I)", "IF (MOD(I*I,3).EQ.1) U(I) = B(I)", True),
        ("1", "U(I) = B(I) + U(I-1)/2", False),
    ],
)
def test_boundary_values_in_the_solution_are_warned_of(guess, update, is_lost, tmp_path):
    source = f"""
        SUBROUTINE TOP(N,X,M,Y)
        DIMENSION X(N),Y(M),U(0:9)
        DO 1 I = 1, N
        1 U(I-1) = {guess}
        CALL SOLVE(N,X,U)
        Y(1) = U(2)
        END
        SUBROUTINE SOLVE(N,B,U)
        DIMENSION B(N),U(0:N)
        DO 1 I = 1, N
        1 {update}
        END
    """
    case = case_of(source, tmp_path, 3, 1)
    found = generate(case.program, case.request(**OPTION)).diagnostics
    assert [d.code for d in found if "first guess" in d.advice] == ["lost-derivative"] * is_lost
