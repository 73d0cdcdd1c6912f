"""Derivatives of programs that use storage past its bounds, or as another type."""

import pytest
from derivatives.harness import Variant, case_of
from harness import FAST, build, numbers, program_of, run
from internals import Request, generate

from odyssey.diagnostics import SourceError
from odyssey.ir.storage_layout import layout

from .harness import normalised_of, run_normalised, same_results

TOP = "SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N),Y(M)\n"
MODEL = """
    SUBROUTINE MODEL(N,X,V,Y)
    DIMENSION X(N),V(N),Y(*)
    DO I = 1, N
    V(I) = X(I)**2
    END DO
    DO I = 2, N
    V(I) = SIN(V(I))*V(I-1)
    END DO
    Y(1) = Y(1) + V(N)
    Y(2) = V(1)*V(2)
    END"""
SUMS = "\nY(1) = A(1)*B(2)\nY(2) = B(1)**2\nEND"
POOL = f"""COMMON /POOL/ W(1)
    CALL MODEL(N,X,W(3),Y)
    DO I = 1, N
    W(I+2) = W(I+2)*X(I)
    Y(2) = Y(2) + W(I+2)**2
    END DO
    END{MODEL}"""

PROGRAMS = {
    "a dummy declared (2) and indexed through a list": """
        DIMENSION U(200),IX(2)
        DATA IX /100,7/
        Y(1) = X(3)
        CALL GATHER(U,IX,X,Y)
        CALL GATHER(U,IX,X,Y)
        END
        SUBROUTINE GATHER(U,IX,X,Y)
        DIMENSION U(2),IX(2),X(2),Y(2)
        DO I = 1, 2
        U(IX(I)+1) = X(I)*Y(1)
        Y(I) = SIN(U(IX(I)+1))
        END DO
        END""",
    "a scalar passed as an array whose size is known at run time": """
        COMMON /C/ A,B,C,D
        CALL SQUARE(N,X,A)
        Y(1) = B*D
        END
        SUBROUTINE SQUARE(N,X,V)
        DIMENSION X(N),V(N)
        DO I = 1, N
        V(I) = X(I)**2
        END DO
        END""",
    "a conditional subscript": f"""COMMON /C/ A(2),B(2)
        DO I = 1, N
        IF (X(I).GT.0) A(I) = X(I)**3
        END DO{SUMS}""",
    "a conditional subscript in a callee": f"""COMMON /C/ A(2),B(2)
        CALL SOME(N,X,A){SUMS}
        SUBROUTINE SOME(N,X,V)
        DIMENSION X(N),V(*)
        DO I = 1, N
        IF (X(I).GT.0) V(I) = X(I)**3
        END DO
        END""",
    "an indirect subscript in a callee": f"""COMMON /C/ A(2),B(2)
        CALL SPREAD(N,X,A){SUMS}
        SUBROUTINE SPREAD(N,X,V)
        DIMENSION X(N),V(1),LIST(4)
        DATA LIST /4,2,1,3/
        DO I = 1, N
        V(LIST(I)) = X(I)**3
        END DO
        END""",
    "a constant size from two calls above": f"""COMMON /C/ A(2),B(2),K
        CALL MIDDLE(X,2,Y){SUMS}
        SUBROUTINE MIDDLE(X,L,Y)
        DIMENSION X(*),Y(*)
        COMMON /C/ A(2),B(2),K
        CALL MODEL(2*L,X,A,Y)
        END{MODEL}""",
    "a callee that reads before the start": f"""COMMON /C/ A(2),B(2)
        L = 4
        DO I = 1, L
        A(I) = X(I)
        END DO
        CALL BACK(B){SUMS}
        SUBROUTINE BACK(V)
        DIMENSION V(*)
        V(1) = V(0)*V(-1)
        V(-1) = V(2)**2
        END""",
    "a pool that BLOCK DATA sizes": f"{POOL}\nBLOCK DATA\nCOMMON /POOL/ Z(400)\nEND",
    "a pool in a callee, sized by a routine that is not reached": """CALL INNER(N,X,Y)
        CALL INNER(N,X,Y)
        END
        SUBROUTINE INNER(N,X,Y)
        DIMENSION X(N),Y(2)
        COMMON W(2)
        DO I = 1, N
        W(I) = X(I)*(1 + Y(1))
        END DO
        Y(1) = W(N)*W(1)
        END
        SUBROUTINE OTHER
        COMMON W(300)
        END""",
    "integers passed as reals": f"""INTEGER IW(100)
        IW(1) = N
        CALL MODEL(IW(1),X,IW(5),Y)
        END{MODEL}""",
    "an integer pool that keeps reals between calls": """COMMON /P/ IW(100)
        CALL PUT(N,X,IW(5),IW(61))
        CALL PUT(N,IW(5),IW(25),IW(71))
        CALL GET(N,IW(25),IW(61),Y)
        END
        SUBROUTINE PUT(N,X,V,K)
        DIMENSION X(N),V(N),K(N)
        DO I = 1, N
        K(I) = N + 1 - I
        V(I) = X(I)*X(K(I))
        END DO
        END
        SUBROUTINE GET(N,V,K,Y)
        DIMENSION V(N),K(N),Y(2)
        DO I = 1, N
        Y(1) = Y(1)*V(I) + V(K(I))**2
        END DO
        END""",
    "reals handed down through an integer dummy": f"""DIMENSION W(20)
        CALL RELAY(N,X,W,Y)
        Y(2) = Y(2)*W(2)
        END
        SUBROUTINE RELAY(N,X,IW,Y)
        DIMENSION X(N),IW(*),Y(*)
        CALL MODEL(N,X,IW,Y)
        END{MODEL}""",
    "pieces of three types in one work array": """DIMENSION W(40)
        CALL PIECES(N,X,W,W(N+1),W(2*N+1),Y)
        CALL PIECES(N,X,W(N+1),W,W(2*N+1),Y)
        END
        SUBROUTINE PIECES(N,X,V,K,Z,Y)
        DIMENSION X(N),V(N),K(N),Y(2)
        COMPLEX*16 Z(N)
        DO I = 1, N
        K(I) = N + 1 - I
        V(I) = X(I)**2 + Y(1)
        Z(I) = CMPLX(V(I),X(I),KIND(X))**2
        END DO
        DO I = 1, N
        Y(1) = Y(1) + V(K(I))*AIMAG(Z(I))/9
        END DO
        END""",
    "complex values as pairs in a callee": """COMPLEX*16 Z(2)
        Z(1) = CMPLX(X(1),X(2),KIND(X))**2
        Z(2) = Z(1)*X(3)
        CALL PAIRS(Z,X)
        Y(1) = ABS(Z(1)*Z(2))
        Y(2) = AIMAG(Z(2))
        END
        SUBROUTINE PAIRS(P,X)
        DIMENSION P(2,2),X(4)
        P(2,2) = P(2,2)*P(1,1)*X(4)
        END""",
    "a complex scalar as a pair": """COMPLEX*16 Z
        Z = CMPLX(X(1),X(2),KIND(X))**2
        CALL FIRST(Z,X(3))
        Y(1) = ABS(Z)
        END
        SUBROUTINE FIRST(P,A)
        P = A*A
        END""",
    "pairs as complex values in COMMON": """COMMON /C/ P,Q,R(2)
        P = X(1)
        Q = X(2)*X(3)
        R(1) = X(4)
        R(2) = 2
        CALL TURN
        Y(1) = P*R(2)
        Y(2) = Q*R(1)
        END
        SUBROUTINE TURN
        COMPLEX*16 U,V
        COMMON /C/ U,V
        V = U*V
        U = CONJG(V)*U
        END""",
    "reals that are cleared through integers": """COMMON /C/ A(2),B(2)
        A(1) = X(1)
        B(2) = X(2)
        Y(1) = A(1)*B(2)
        CALL CLEAR(A,KIND(X))
        A(1) = A(1) + X(3)
        B(2) = B(2) + X(4)
        Y(2) = A(1)*B(2)
        END
        SUBROUTINE CLEAR(K,L)
        DIMENSION K(L)
        DO I = 1, L
        K(I) = 0
        END DO
        END""",
    "scratch that is reused by integers": f"""COMMON /S/ W(8)
        CALL MODEL(N,X,W,Y)
        CALL COUNT(K)
        Y(1) = Y(1)*K
        CALL MODEL(N,X,W,Y)
        END
        SUBROUTINE COUNT(K)
        COMMON /S/ IW(16)
        DO I = 1, 16
        IW(I) = I
        END DO
        K = IW(3)
        END{MODEL}""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_derivatives(name, tmp_path):
    case = case_of(TOP + PROGRAMS[name], tmp_path, 4, 2)
    case.check([Variant("tangent"), Variant("cotangent")], FAST, case.truth())


@pytest.mark.parametrize(
    ("passed", "declared"), [(",W", "REAL S(8)"), ("", "REAL S\nCOMMON /C/ S(8)")]
)
def test_scratch_reused_in_single_precision(passed, declared, tmp_path):
    source = f"""COMMON /C/ W(8)
        DO K = 1, 2
        CALL MODEL(N,X,W,Y)
        CALL ROUGH(N,X,Y{passed})
        END DO
        END
        SUBROUTINE ROUGH(N,X,Y{passed.replace("W", "S")})
        DIMENSION X(N),Y(2)
        {declared}
        DO I = 1, N
        S(I) = X(I)*Y(2)
        END DO
        Y(1) = Y(1)*S(1)*S(2) + S(N)**2
        END{MODEL}"""
    case = case_of(TOP + source, tmp_path, 4, 2, "C     TOL=1e-5\n")
    case.check([Variant("tangent"), Variant("cotangent")], FAST, case.truth())


def test_a_scalar_of_the_head_that_is_used_as_an_array_is_refused(tmp_path):
    callee = "SUBROUTINE F(X,Y)\nDIMENSION Y(2)\nY(2) = X\nEND"
    source = f"SUBROUTINE TOP(X,Y)\nCALL F(X,Y)\nEND\n{callee}"
    with pytest.raises(SourceError, match="Y is declared as a scalar, and passed on as an array"):
        generate(program_of(source, tmp_path), Request("top", ("x",), ("y",)))


def test_a_grid_of_one_tile_and_one_level_is_no_pool(tmp_path):
    source = """
        SUBROUTINE TOP(K,X,Y)
        PARAMETER (NZ=1, NTILES=1)
        COMMON /GRID/ DZ(NZ), U(4,NTILES)
        DZ(K) = X
        U(2,K) = X*DZ(K)
        Y = U(2,K)**2
        END"""
    assert not generate(program_of(source, tmp_path), Request("top", ("x",), ("y",))).diagnostics


def test_a_pool_of_unknown_size_needs_one(tmp_path):
    truth = case_of(TOP + PROGRAMS["a pool that BLOCK DATA sizes"], tmp_path, 4, 2).truth()
    case = case_of(TOP + POOL, tmp_path, 4, 2)
    with pytest.raises(SourceError, match="out of COMMON /POOL/") as error:
        generate(case.program, Request("TOP"))
    assert error.value.diagnostic.code == "unknown-size"
    sizes = {"sizes": ("w=6",)}
    case.check([Variant("tangent", sizes), Variant("cotangent", sizes)], FAST, truth)


@pytest.mark.parametrize(
    "loops",
    [
        "DO I = 1, N\nA(I,2) = X(I)\nEND DO",
        "DO J = 1, N-2\nDO I = 1, M-2\nA(I,J) = X(I)\nEND DO\nEND DO",
        "DO I = 2*N, 1, -2\nA(I,1) = X(1)\nEND DO",
        "DO I = 1, N-2\nA(1,N-1-I) = X(1)\nEND DO",
    ],
)
def test_own_subscripts_are_tested_before_the_nest(loops, tmp_path):
    source = f"{TOP}COMMON /C/ A(4,2),B(900)\n{loops}\nY(1) = A(1,1) + B(1)\nEND"
    done = run_normalised(same_results(source, tmp_path), tmp_path, n=5)
    assert done.returncode != 0
    assert "TOP runs past the end of A" in done.stdout + done.stderr


@pytest.mark.parametrize(
    "inside",
    [
        "IF (I.LE.2) A(I) = X(I)",
        "IF (I.GT.2) EXIT\nA(I) = X(I)",
        "DO J = 1, M-4\nA(I) = X(I)\nEND DO",
        "DO J = I, 2\nA(I) = X(I)\nEND DO",
        "K = 2 - I\nA(I+K) = X(I)",
    ],
)
def test_a_correct_program_is_not_stopped(inside, tmp_path):
    source = f"{TOP}COMMON /C/ A(2),B(900)\nDO I = 1, N\n{inside}\nEND DO\nY(1) = A(2)\nEND"
    assert not same_results(source, tmp_path).findings.all()


def test_one_test_serves_for_many_arrays_and_none_for_constants(tmp_path):
    loop = "DO I = 1, N\nA(I) = B(I+1)*C(I)\nB(I) = X(I)\nEND DO\n"
    source = f"{TOP}COMMON /C/ A(900),B(900)\nCOMMON /D/ C(3),D\n{loop}{loop}END"
    body = normalised_of(source, tmp_path).program["TOP"].body
    assert [type(statement).__name__ for statement in body] == ["If", "Do", "Do"]
    assert body[0].condition.args[1].value == 899


@pytest.mark.parametrize("shared", ["(A,B)", "(A,B,C)", "(A,J)", "(L,B)", "(A(2),B),(B,C)"])
def test_padding_is_as_in_gfortran(shared, tmp_path):
    source = f"""SUBROUTINE TOP
        COMMON /C/ K,A(3),I,L,D
        EQUIVALENCE {shared}
        PRINT *, LOC(A)-LOC(K), LOC(L)-LOC(K), LOC(D)-LOC(K)
        END
        CALL TOP
        END"""
    starts = {s.name: p.start for s, p in layout(program_of(source, tmp_path)["TOP"]).items()}
    build(tmp_path, "original.f")
    assert numbers(run(tmp_path)) == [starts[name] for name in "ALD"]
