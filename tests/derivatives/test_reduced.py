"""Programs that once came out wrong, and hard ones of kinds that the random programs lack."""

import pytest
from harness import CHECKED, FAST, UNSET, program_of
from internals import OPTIMISATIONS, Request, generate

from derivatives.harness import MODES, Variant, case_of
from odyssey.diagnostics import SourceError

HEAD = "SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N),Y(M)\n"
PROGRAMS = {
    "an argument in COMMON that another routine of the file cuts plainly": """
        COMMON /BLOCK/ W(12)
        DO I = 1, 12
        W(I) = X(MOD(I,N)+1)
        END DO
        CALL FILL(N,W(N+3))
        CALL FILL(N,W(N+2))
        Y(1) = W(9) + W(10)*W(11)
        END
        SUBROUTINE FILL(N,U)
        DIMENSION U(*)
        COMMON /BLOCK/ A(5),B(5),S,T
        DO I = N-1, 2, -1
        U(I) = A(N-2)*S*0.4D0
        END DO
        END""",
    "variables that hold constants for which a function has no value": """
        S = 0.41D0
        V = 900*(2+SIN(S))
        T = 1 + 1/(1+EXP(V))
        Y(1) = T*X(1)
        Z = -S
        IF (X(1).GT.9) Y(1) = Y(1)*SQRT(Z) + X(2)*LOG(Z+S)
        T = X(2)
        V = X(3)
        Z = X(3)
        S = T*V*Z
        Y(1) = Y(1)*S
        END""",
    "an input that is overwritten and only partly used": """
        X(2) = X(2)*X(3)
        Y(1) = X(2)**2
        END""",
    "a callee that changes the leading dimension it was given": """
        DIMENSION G(3,4)
        DO J = 1,4
        DO I = 1,3
        G(I,J) = X(I)*X(J)
        END DO
        END DO
        K = 3
        CALL F(G,K,Y(1))
        Y(2) = G(1,2)*K
        END
        SUBROUTINE F(H,LD,S)
        DIMENSION H(LD,*),W(LD)
        LD = 2
        W(3) = H(1,2)*H(2,3)
        H(1,2) = W(3)**2
        S = W(3)*H(3,2)
        END""",
    "reads that replace only some of their list": """
        DIMENSION V(5),C(2)
        CHARACTER*40 T
        NAMELIST /P/ A,B,C
        DO I = 1,5
        V(I) = X(I)**2
        END DO
        A = V(1)*V(2)
        B = V(1)*V(3)
        C(1) = A*B
        C(2) = A*A
        T = '1.5 2.5'
        READ (T,*,END=1) (V(I),I=1,3)
        1 Y(1) = V(1)*V(3)*X(1)
        T = '&P B=2, C(2)=3 /'
        READ (T,NML=P)
        Y(2) = A*B+C(1)*C(2)
        T = '2 0.5 0.25 7,,'
        READ (T,*) K,(V(I+2),I=1,K),I,A
        Y(3) = V(3)*V(4)*V(5)*A*I
        END""",
    "a loop that is left and entered again": """
        S = 1
        DO 20 I = N,1,-2
        IF (I.EQ.3) GO TO 30
        10 Y(I) = S*X(I)
        20 S = S*Y(I)
        RETURN
        30 S = SIN(S)*X(4)
        GO TO 10
        END""",
    "an entry that is not given a procedure, and arguments in %REF": """
        INTRINSIC DSIN
        CALL PLAIN(%REF(X),%REF(Y(1)))
        CALL MAPPED(X(2),Y(2),DSIN)
        END
        SUBROUTINE PLAIN(A,B)
        K = 1
        GO TO 10
        ENTRY MAPPED(A,B,F)
        K = 2
        10 B = A*A
        IF (K.EQ.2) B = F(B)
        END""",
    "routines with the names of intrinsics that derivatives need": """
        EXTERNAL COS
        CALL MERGE(K)
        Y(1) = MAX(X(1),X(K))*SIN(X(3))*COS(2D0)
        END
        SUBROUTINE MERGE(K)
        K = 2
        END
        FUNCTION COS(A)
        COS = A
        END""",
    "integers assigned to logicals, and Hollerith constants to reals": """
        LOGICAL L
        DATA B/8HABCDEFGH/
        L = N
        K = L
        A = 8HABCDEFGH
        IF (L .AND. A.EQ.B) Y(1) = X(K)**2
        END""",
    "a function that is given a scalar for an array": """
        T = X(1)
        Y(1) = F(T,1)*F(X,N)
        END
        RECURSIVE FUNCTION F(A,N) RESULT(R)
        DIMENSION A(N)
        R = A(N)**2
        END""",
    "a real DO variable": """
        S = 0
        DO 10 T = X(1),X(1)+2.05D0,X(2)/4
        10 S = S+SIN(T*X(3))
        Y(1) = S*T
        END""",
    "integers kept in a real work array": """
        DIMENSION W(10)
        CALL F(N,X,W,W(6),Y)
        CALL F(N,Y,W(6),W,Y)
        END
        SUBROUTINE F(N,X,W,IW,Y)
        DIMENSION X(N),W(N),IW(N),Y(N)
        DO I = 1,N
        IW(I) = N+1-I
        W(I) = X(I)**2
        END DO
        DO I = 1,N
        Y(I) = W(IW(I))*W(I)/3
        END DO
        END""",
    "a complex array that a callee takes for reals": """
        COMPLEX*16 Z(2)
        Z(1) = DCMPLX(X(1),X(2))
        Z(2) = Z(1)**2*X(3)
        CALL F(Z,Y)
        Y(3) = DIMAG(Z(1)*Z(2))
        Y(4) = DCONJG(Z(2)*Z(1))
        END
        SUBROUTINE F(R,Y)
        DIMENSION R(4),Y(2)
        Y(1) = R(2)*R(3)
        R(2) = R(4)*R(1)
        END""",
    "conjugates in place": """
        COMPLEX*16 A(6),S
        DO I = 1,6
        A(I) = DCMPLX(X(MOD(I,N)+1),X(1)/I)
        END DO
        S = 0
        DO I = 2,5
        S = S+DCONJG(A(I-1))*A(I+1)/A(I)+A(1)*X(I)
        END DO
        DO I = 2,5
        A(I) = DCONJG(A(I))
        A(I-1) = DCONJG(A(I))
        END DO
        A(N-3) = DCONJG(A(2))
        Y(1) = DIMAG(S)
        Y(2) = DBLE(S*A(2)*A(3))
        T = S
        S = T
        Y(3) = ABS(S+A(1))
        END""",
    "a loop of no trips whose subscripts are out of range": """
        DIMENSION A(5)
        DO I = 1,N
        A(I) = X(I)
        END DO
        K = N+4000000
        DO J = 1,2
        DO I = K,N
        Y(I) = Y(I)+A(K)*A(I)*A(K+I)
        END DO
        DO I = 1,N
        A(I) = A(I)*A(1)
        Y(I) = Y(I)+A(I)
        END DO
        END DO
        END""",
    "counters of every size": """
        INTEGER*2 I,K
        INTEGER*8 J
        INTEGER*1 L
        LOGICAL*1 B
        S = X(1)
        DO I = 1,N,2
        DO J = N,I,-1
        DO L = 125,126
        K = I+1
        B = S.GT.0.8D0
        S = SIN(S*X(J))*K/3+X(I)**K*L/300
        IF (B) S = S*S
        END DO
        END DO
        END DO
        Y(1) = S
        END""",
    "loops that change their own bounds": """
        DIMENSION IP(3)
        K = N
        IP(1) = 2
        IP(2) = 1
        S = X(1)
        DO I = IP(2),K,IP(1)
        K = 1
        IP(1) = 7
        IP(2) = 3
        S = S*SIN(S*X(I))
        END DO
        DO I = I-3,INT(S+5)
        S = S*X(I)
        END DO
        DO I = 1,I-2
        S = S*X(I)
        END DO
        Y(1) = S
        END""",
    "a loop that ends long before its bound": """
        DIMENSION A(7)
        DO I = 1,N
        A(I) = X(I)
        END DO
        A(6) = -1
        A(7) = -1
        CALL F(A,Y(1),400000000)
        END
        SUBROUTINE F(A,S,NMAX)
        DIMENSION A(*)
        DO I = 1,NMAX
        S = S+A(I)*A(I+1)*A(I+2)
        IF (A(I+1).LT.0) GO TO 10
        END DO
        10 A(1) = S/9
        END""",
    "an inlined callee with COMMON and DATA": """
        COMMON /C/ P,K
        P = X(1)
        K = 1
        DO I = 1,3
        CALL F(X(K),Y(K),K+1)
        END DO
        Y(5) = P
        END
        SUBROUTINE F(A,B,J)
        COMMON /C/ Q,L /D/ R(2)
        DIMENSION T(2)
        DATA T/1D0,2D0/
        L = J
        R(1) = Q*A*T(2)
        Q = SIN(R(1))
        B = Q*A*J
        END""",
    "iterations that are nearly independent": """
        DIMENSION W(5)
        S = 0
        DO I = 1,N
        DO J = 1,I
        W(J) = X(I)*X(J)
        END DO
        S = S+W(I)*W(1)
        T = X(I)**2
        END DO
        Y(1) = S+T
        R = 0
        DO I = 1,N
        IF (I.NE.3) U = X(I)**3
        R = R+U*U
        END DO
        Y(2) = R
        END""",
    "branches on text that changes": """
        CHARACTER*4 S
        S = 'ABAB'
        DO I = 1,4
        CALL F(S(I:I),X(I),Y(I))
        IF (S(I:I).EQ.'A') Y(I) = Y(I)*X(5)*ICHAR(S(1:1))/60
        S(1:1) = 'C'
        END DO
        END
        SUBROUTINE F(C,A,B)
        CHARACTER*(*) C
        DIMENSION W(LEN(C)+1)
        W(2) = A*A
        B = W(2)
        IF (C.EQ.'B') B = W(2)*A*LEN(C)
        END""",
    "real parts of complex values that go straight into complex variables": """
        COMPLEX*16 Z,W
        W = DCMPLX(X(1),X(2))**2
        Z = DBLE(W)
        Y(1) = DIMAG(Z*W)
        Z = ABS(W)
        Y(2) = DIMAG(Z*W)
        Z = DIMAG(W)
        Y(3) = DIMAG(Z*W)
        END""",
    "a large array in COMMON that is cleared where it is first assigned": """
        COMMON /B/ W(100)
        W(1) = X(1)**2
        Y(1) = W(1)*X(2) + W(2)*X(3)
        END""",
    "a power of an integer part that is zero": """
        Y(1) = DBLE(INT(0.1D0+(X(1)/9)**2))**X(2) + X(1)
        END""",
    "text that picks the terms of a loop that could be reversed early": """
        CHARACTER*5 C
        C = 'ABABA'
        S = 0
        DO I = 1,N
        S = S + SIN(X(I))
        END DO
        DO I = 1,M
        IF (C(I:I).EQ.'A') Y(I) = Y(I) + S
        END DO
        END""",
    "text that is partly assigned in a loop that could be run again": """
        CHARACTER*4 C
        C = 'ABAB'
        T = X(1)
        DO I = 1,N
        C(1:1) = CHAR(65+MOD(I,2))
        DO J = 1,N
        IF (C(2:2).EQ.C(1:1)) T = SIN(T)*X(J)
        END DO
        T = T*T+X(I)
        END DO
        Y(1) = T*T
        END""",
    "a dummy that is overwritten up to its declared size and read beyond it": """
        DIMENSION W(6)
        DO I = 1,6
        W(I) = X(MOD(I,N)+1)**2
        END DO
        CALL F(3,W,Y)
        END
        SUBROUTINE F(K,W,Y)
        DIMENSION W(K),Y(*)
        DO I = 1,K
        W(I) = I
        END DO
        CALL G(2*K,W,Y)
        END
        SUBROUTINE G(K,W,Y)
        DIMENSION W(K),Y(*)
        DO I = 1,K
        Y(1) = Y(1) + W(I)**2
        END DO
        END""",
    "loops that callees disturb or resume, and constants that have no inverse or logarithm": """
        PARAMETER (EPS=0, B=-2)
        COMMON /I/ I
        DO I = 1,N
        CALL SKIP(X,Y(1))
        END DO
        DO J = N,1,-2
        CALL BACK(J,X,Y(2))
        END DO
        K = 0
        10 CALL RESUME(K,X,Y(3))
        IF (K.NE.0) GO TO 10
        IF (X(1).GT.9) Y(4) = X(1)/(2*EPS) + B**X(2) + 0D0**X(3)
        Y(5) = X(1)*I*J
        END
        SUBROUTINE SKIP(X,S)
        DIMENSION X(*)
        COMMON /I/ I
        S = S*X(I) + X(I)**2
        IF (I.EQ.2) I = 3
        END
        SUBROUTINE BACK(J,X,S)
        DIMENSION X(*)
        S = S*X(J) + X(J)**2
        IF (J.EQ.5) J = 6
        END
        SUBROUTINE RESUME(K,X,S)
        DIMENSION X(*)
        SAVE I
        IF (K.EQ.1) GO TO 10
        DO 20 I = 1,3
        K = 1
        RETURN
        10 S = S*X(I) + X(I+1)
        20 CONTINUE
        K = 0
        END""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, tmp_path):
    case = case_of(HEAD + PROGRAMS[name], tmp_path, 5, 5)
    truth, plain = case.truth(), {"without": frozenset(OPTIMISATIONS)}
    case.check(
        [Variant(mode, options) for mode in MODES for options in ({}, plain)], CHECKED, truth
    )
    case.check([Variant(mode) for mode in MODES], FAST, truth)


@pytest.mark.parametrize(
    "scale",
    ["DO I = 1, N\nA(I,1) = A(I,1)*X(I)", "K = 0\nDO I = 1, N\nK = K+I/I\nA(K,1) = A(K,1)*2"],
)
def test_a_matrix_that_is_run_through_as_one_column(scale, tmp_path):
    body = f"""DIMENSION A(2,3)\nDO I = 1, N\nA(I,1) = X(I)\nEND DO
        Y(1) = 0\nDO I = 1, 2\nY(1) = Y(1) + A(I,2)**2*A(I,3)\nEND DO
        {scale}\nEND DO\nY(1) = Y(1) + A(2,3)\nEND"""
    case = case_of(HEAD + body, tmp_path, 6, 1)
    case.check([Variant(mode) for mode in MODES], UNSET, case.truth())


def test_a_side_effect_in_an_implied_do_is_refused(tmp_path):
    body = "PRINT *, (F(X(I)), I = 1, N)\nY(1) = X(1)\nEND\nFUNCTION F(A)\n{}\nF = A\nEND"
    request = Request("top", ("x",), ("y",))
    assert generate(program_of(HEAD + body.format(""), tmp_path), request).routine == "TOPTL"
    with pytest.raises(SourceError, match=r"original\.f:4.*changes the active X"):
        generate(program_of(HEAD + body.format("A = A*A"), tmp_path), request)


def test_a_read_that_loses_its_subscripts_is_refused(tmp_path):
    body = "DIMENSION V(9)\n{}\nREAD *, (I, V(I), K = 1, N)\nY(1) = X(1)*V(1)\nEND"
    request = Request("top", ("x",), ("y",))
    assert generate(program_of(HEAD + body.format(""), tmp_path), request).routine == "TOPTL"
    with pytest.raises(SourceError, match="changes I, which picks from the active V"):
        generate(program_of(HEAD + body.format("V(1) = X(2)"), tmp_path), request)


def test_active_common_in_a_callback_of_a_routine_without_source_is_refused(tmp_path):
    body = """COMMON /C/ P,Q\nEXTERNAL F\nP = X(1)\nCALL QUAD(F,S)\nY(1) = S*X(2)\nEND
        FUNCTION F(T)\nCOMMON /C/ P,Q\nF = T*{}\nEND"""
    request = Request("top", ("x",), ("y",))
    assert generate(program_of(HEAD + body.format("Q"), tmp_path), request).routine == "TOPTL"
    with pytest.raises(SourceError, match="derivative of /C/P passes through it, by way of F"):
        generate(program_of(HEAD + body.format("P"), tmp_path), request)
