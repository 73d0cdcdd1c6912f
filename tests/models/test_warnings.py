"""iterated-derivative, stale-derivative and skipped-branch: where they come, and where not."""

import pytest
from harness import program_of
from internals import Request

from odyssey.driver.linearization import linearize_head

CODES = ("iterated-derivative", "stale-derivative", "skipped-branch")
HEAD = "SUBROUTINE TOP(N,X,Y)\nDIMENSION X(N), W(9)\n"


@pytest.fixture
def warnings(tmp_path):
    def of(source, wrt=("x",), **options):
        """Semicolons part the statements."""
        program = program_of(HEAD + source.replace(";", "\n") + "\nEND", tmp_path)
        found = linearize_head(program, Request("top", wrt, ("y",), **options)).diagnostics
        return [diagnostic for diagnostic in found if diagnostic.code in CODES]

    return of


STEP = "D = (X(1)/Y - Y)/2; Y = Y + D"
NEWTON = f"Y = 1; DO 10 I = 1, 50; {STEP}; IF (ABS(D).LT.1D-9) GO TO 20; 10 CONTINUE; 20 CONTINUE"
ROOT = """END; SUBROUTINE ROOT(A,R); R = 1
    10 D = (A/R - R)/2; R = R + D; IF (ABS(D).GT.1D-9) GO TO 10"""
CG = """CALL CG(X,W); Y = W(1); END
    SUBROUTINE CG(B,U); DIMENSION B(9),U(9),R(9),P(9); RR = 0
    DO I = 1, 9; U(I) = 0; R(I) = B(I); P(I) = R(I); RR = RR + R(I)**2; END DO
    DO 10 K = 1, 99; PQ = 0; OLD = RR; RR = 0
    DO I = 1, 9; PQ = PQ + P(I)*I*P(I); END DO
    DO I = 1, 9; U(I) = U(I) + OLD/PQ*P(I); R(I) = R(I) - OLD/PQ*I*P(I); RR = RR + R(I)**2; END DO
    IF (RR.LT.1D-20) RETURN
    DO I = 1, 9; P(I) = R(I) + RR/OLD*P(I); END DO
    10 CONTINUE"""
ADAPTIVE = """T = 0; H = 0.1; Y = X(1)
    10 E = ABS(H*Y)*1D3; Y = Y - H*Y; T = T + H; H = H*0.9/SQRT(E); IF (T.LT.1) GO TO 10"""
ITERATIONS = {
    "do": (NEWTON, "--fixed-point top:10"),
    "while": (
        f"Y = 1; D = 1; DO WHILE (ABS(D).GT.1D-9); {STEP}; END DO",
        "--fixed-point top:line6",
    ),
    "cycle": (
        f"Y = 1; DO 10 I = 1, 9; {STEP}; IF (ABS(D).GT.1D-9) GO TO 10; RETURN; 10 CONTINUE",
        "--fixed-point top:10",
    ),
    "flag": (
        f"LOGICAL OK; Y = 1; 10 {STEP}; OK = ABS(D).LT.1D-9; IF (.NOT.OK) GO TO 10",
        "--fixed-point top:10",
    ),
    "callee's flag": (
        f"""Y = 1; 10 {STEP}; CALL TEST(D,K); IF (K.EQ.0) GO TO 10; END
        SUBROUTINE TEST(D,K); K = 0; IF (ABS(D).LT.1D-9) K = 1; PRINT *, K""",
        "--fixed-point top:10",
    ),
    "inlined twice": (
        f"DO I = 1, N; CALL ROOT(X(I),A); CALL ROOT(A,Y); END DO; {ROOT}",
        "--fixed-point root:10",
    ),
    "krylov": (CG, "--linear-solve cg:b:u"),
    "controller": (ADAPTIVE, "--passive top:e"),
}


@pytest.mark.parametrize("name", ITERATIONS)
def test_an_iteration_is_named_once_and_its_remedy_quietens_it(name, warnings):
    source, remedy = ITERATIONS[name]
    (found,) = warnings(source)
    assert (found.code, found.remedies[0]) == ("iterated-derivative", remedy)
    assert remedy in found.advice
    option, value = remedy.split()
    assert not warnings(source, **{option[2:].replace("-", "_"): (value,)})


def test_a_checkpointed_iteration_is_named(warnings):
    (found,) = warnings(NEWTON, mode="cotangent", checkpoints=("top:10=3",))
    assert found.remedies == ("--fixed-point top:10",)


MEMO = "IF (X(1).NE.XOLD) YOLD = EXP(X(1)); XOLD = X(1); Y = YOLD"
CACHES = {
    "common": f"COMMON /C/ XOLD, YOLD; {MEMO}",
    "saved": f"SAVE XOLD, YOLD; {MEMO}",
    "early return": """COMMON /C/ XOLD, YOLD
        IF (X(1).EQ.XOLD) THEN; T = YOLD; Y = T; RETURN; END IF
        Y = EXP(X(1)); XOLD = X(1); YOLD = Y""",
    "two tables": """COMMON /C/ A(9), B(9), K
        IF (K.EQ.0) THEN; DO I = 1, N; A(I) = X(I); B(I) = X(I)**2; END DO; END IF
        K = 1; Y = A(1)*B(2)""",
}


@pytest.mark.parametrize("name", CACHES)
def test_a_cache_is_named_once(name, warnings):
    (found,) = warnings(CACHES[name])
    assert (found.code, found.remedies) == ("stale-derivative", ("--fresh",))


def test_a_cache_in_wrt_is_not_stale(warnings):
    assert not warnings(CACHES["common"], wrt=("x", "yold"))


def test_a_fixed_point_forgets_its_first_guess(warnings):
    source = """COMMON /C/ R
        10 D = (X(1)/R - R)/2; R = R + D; IF (ABS(D).GT.1D-9) GO TO 10; Y = R"""
    assert len(warnings(source)) == 2
    assert not warnings(source, fixed_point=("top:10",))


@pytest.mark.parametrize(
    "source",
    [
        "Y = 1; IF (X(1).NE.0) Y = (EXP(X(1)) - 1)/X(1)",
        "IF (X(1).EQ.1) THEN; Y = X(2); ELSE; Y = X(2)**X(1); END IF",
        "Y = 1; IF (X(1).EQ.0) RETURN; CALL ADD(X,Y); END; SUBROUTINE ADD(A,Y); Y = Y + A",
    ],
)
def test_a_skipped_branch_is_named(source, warnings):
    assert [found.code for found in warnings(source)] == ["skipped-branch"]


@pytest.mark.parametrize(
    "scan",
    [
        "K = N; DO WHILE (K.GT.1 .AND. X(K).EQ.0); K = K - 1; END DO",
        "DO K = N, 2, -1; IF (0.NE.X(K)) GO TO 10; END DO; 10 CONTINUE",
    ],
)
def test_a_scan_that_trims_zeros_is_named(scan, warnings):
    source = f"{scan}; Y = 0; DO I = 1, K; Y = Y + X(I); END DO"
    assert [found.code for found in warnings(source)] == ["skipped-branch"]


QUIET = {
    "scan for a zero": "Y = 0; DO I = 1, N; IF (X(I).EQ.0) RETURN; END DO; Y = 1/X(1)",
    "counted": f"Y = 1; DO I = 1, N; {STEP}; END DO",
    "counted by go to": f"Y = 1; I = 0; 10 {STEP}; I = I + 1; IF (I.LT.N) GO TO 10",
    "search": "DO I = 1, N; Y = X(I)**2; IF (Y.GT.2) RETURN; END DO",
    "passive iteration": f"CALL ROOT(2D0,R); Y = R*X(1); {ROOT}",
    "useless iteration": f"CALL ROOT(X,R); PRINT *, R; Y = X(1); {ROOT}",
    "blow-up": f"Y = 1; DO I = 1, N; {STEP}; IF (ABS(Y).GT.1D9) RETURN; END DO",
    "stop": f"Y = 1; DO I = 1, N; {STEP}; IF (Y.LT.0) STOP; END DO",
    "pivots": """W(1) = X(1); Y = 0
        DO I = 2, N; IF (W(I-1).LT.1D-9) RETURN; W(I) = X(I) - 1/W(I-1); END DO; Y = W(N)""",
    "constant set once": "SAVE C; DATA C /0D0/; IF (C.EQ.0) C = ATAN(1D0); Y = C*X(1)",
    "work array": "COMMON /C/ A(9); DO I = 1, N; A(I) = X(I); END DO; Y = A(1)*A(2)",
    "statistics": "COMMON /C/ TOTAL; Y = X(1); TOTAL = TOTAL + Y",
    "pole": "Y = 0; IF (X(1).NE.0) Y = X(2)/X(1)",
    "pivot": "Y = 1; IF (X(1).NE.0) CALL MUL(1/X(1),Y); END; SUBROUTINE MUL(A,Y); Y = A*Y",
    "root": "Y = 0; S = X(1)**2 + X(2)**2; IF (S.NE.0) Y = SQRT(S)",
    "refusal": "IF (X(1).EQ.0) STOP; Y = X(1)*X(2)",
    "passive test": "A = N; Y = 1; IF (A.NE.0) Y = X(1)",
    "passive work": "Y = X(2); IF (X(1).NE.0) PRINT *, N",
}


@pytest.mark.parametrize("name", QUIET)
def test_quiet(name, warnings):
    assert not warnings(QUIET[name])


def test_a_passive_variable_skips_nothing(warnings):
    source = "CALL ADD(X,X(2),Y); END; SUBROUTINE ADD(A,B,Y); IF (A.NE.0) Y = Y + A*B"
    assert not warnings(source, passive=("add:a",))
