"""Programs that leave their declared bounds or alias their variables, as old code does.

Each is the body of a routine (N,X,M,Y) with N = M = 3, and then the routines that only it calls.
"""

FILL = "DO I = 1, {0}\n{1}(I) = X(MOD(I,3)+1)*(1+I/64D0)\nEND DO\n"

DUMMIES = {
    "a literal bound that a loop covers": f"""DIMENSION W(6)
        {FILL.format(6, "W")} CALL D1(W,N+3,Y(1))\nY(2) = W(5)\nEND
        SUBROUTINE D1(A,N,T)\nDIMENSION A(2)
        A(N) = A(N)*A(1)\nDO I = 1, 2\nA(I) = 0\nEND DO
        DO I = 1, N\nT = T + A(I)**2\nEND DO\nEND""",
    "a variable bound that a loop covers": f"""DIMENSION W(6)
        {FILL.format(6, "W")} CALL D2(W,N,N+3,Y(1))\nEND
        SUBROUTINE D2(A,N,L,T)\nDIMENSION A(N)\nDO I = 1, N\nA(I) = 1\nEND DO
        DO I = 1, L\nIF (A(I).GT.0) T = T + A(I)**2\nEND DO\nEND""",
    "packed storage behind A(N)": f"""DIMENSION W(6)
        {FILL.format(6, "W")} CALL D3(W,3,Y(1))\nCALL D3(W,3,T)\nW(5) = T\nY(2) = W(5)\nEND
        SUBROUTINE D3(A,N,T)\nDIMENSION A(N)\nT = 0\nK = 0
        DO J = 1, N\nDO I = 1, J\nK = K+1\nT = T + A(K)**2\nEND DO\nEND DO\nEND""",
    "an index list that reaches the pieces on both sides": f"""DIMENSION W(9),L(3)\nDATA L/0,4,2/
        {FILL.format(9, "W")} CALL D4(W(1),W(4),W(7),L,N)
        Y(1) = W(3)*W(4)\nY(2) = W(7)*W(8)\nY(3) = W(1)*W(5)\nEND
        SUBROUTINE D4(A,B,C,L,N)\nDIMENSION A(N),B(N),C(N),L(N)
        DO I = 1, N\nB(L(I)) = SIN(A(4-I))*C(I)\nA(I) = A(I)*C(1)\nEND DO\nEND""",
    "a shift below the start into the other argument": f"""DIMENSION W(6)
        {FILL.format(6, "W")} CALL D5(W(N+1),W,N,N-1)\nY(1) = W(1)*W(2)\nY(2) = W(3)\nEND
        SUBROUTINE D5(A,B,N,K)\nDIMENSION A(N),B(N)
        DO I = 1, N\nB(I) = B(I)*A(I-K)**2\nEND DO\nEND""",
    "a short argument that is read twice, once below its start": f"""DIMENSION W(6)
        {FILL.format(6, "W")} CALL D6(W(2),W(2),Y(1))\nEND
        SUBROUTINE D6(A,B,T)\nDIMENSION A(2),B(2)\nT = A(0)*B(1)*A(1)*B(0)*B(2)\nEND""",
    "a copy of what a loop reads below the start and past the end": f"""DIMENSION W(9)
        {FILL.format(9, "W")} DO K = 1, 2\nCALL D7(W(3),N,N+2,Y(K))
        W(2) = W(2)*Y(K)/9\nW(7) = W(7)*W(2)\nEND DO\nEND
        SUBROUTINE D7(A,N,L,T)\nDIMENSION A(N)\nDO J = 1, 2\nDO I = 1, L
        IF (T.GE.0) T = T + A(I-1)*A(I)*A(J)\nEND DO\nEND DO\nIF (N.LT.0) PRINT *, N\nEND""",
    "the end of the column before": """DIMENSION A(3,3)
        DO J = 1, 3\nDO I = 1, 3\nA(I,J) = X(I)*X(J)\nEND DO\nEND DO\nCALL D8(A,N,N,Y)\nEND
        SUBROUTINE D8(A,LD,N,Y)\nDIMENSION A(LD,*),Y(2)
        CALL D9(A(1,2),N,Y(1))\nA(N,1) = A(N,1)*Y(1)\nY(2) = A(N,1)\nEND
        SUBROUTINE D9(V,N,T)\nDIMENSION V(N)\nDO I = 1, N\nT = T + V(I-1)**2\nEND DO\nEND""",
}

_MARCH = """DIMENSION A({shape})\nDO I = 1, 3\nA(I,1) = X(I)\nEND DO
    CALL {name}(A,N,6,{count})\nY(1) = A(1,6)\nY(2) = A(3,5)\nEND
    SUBROUTINE {name}(A,N,M,L)\nDIMENSION A(N,M)
    DO I = {loop}\n{step}\nEND DO\nEND"""
_DOWN = "A(I,2) = SIN(A(I,1)) + 0.1D0"

COLUMNS = {
    "up to a product": _MARCH.format(
        name="C1", shape="3,6", count=0, loop="1, N*(M-1)", step=_DOWN
    ),
    "up to a count from the caller": _MARCH.format(
        name="C2", shape="3,600", count="5*N", loop="1, L", step=_DOWN
    ),
    "up to a count that is not understood": _MARCH.format(
        name="C3", shape="3,6", count="INT(15.1+X(1)/9)", loop="1, L", step=_DOWN
    ),
    "backwards from the last column": _MARCH.format(
        name="C4", shape="3,600", count=0, loop="4-N*(M-1), N", step="A(I,M) = SIN(A(I,M-1))"
    ),
    "by a running index": """DIMENSION A(3,600)\nDO I = 1, 3\nA(I,1) = X(I)\nEND DO\nK = 0
        DO J = 1, N\nDO I = 1, J+1\nK = K+1\nA(K,2) = SIN(A(K,1))\nEND DO\nEND DO
        Y(1) = A(1,4)\nY(2) = A(3,3)\nEND""",
    "in a small matrix, by a size": """DIMENSION A(3,4)\nDO I = 1, 3\nA(I,1) = X(I)\nEND DO
        DO I = 1, 3*N\nA(I,2) = 0.9D0*A(I,1) + 0.1D0\nEND DO\nY(1) = A(2,4)\nY(2) = A(1,3)\nEND""",
    "in the second of three dimensions": """DIMENSION A(2,3,300)
        DO J = 1, 3\nA(1,J,1) = X(J)\nA(2,J,1) = X(J)**2\nEND DO\nCALL C5(A,2,N,4)
        Y(1) = A(1,2,4)\nY(2) = A(2,3,3)\nEND
        SUBROUTINE C5(A,L,N,M)\nDIMENSION A(L,N,M)\nDO J = 1, N*(M-1)\nDO I = 1, L
        A(I,J,2) = A(I,J,1)*0.9D0\nEND DO\nEND DO\nDO J = 1, N*(M-1)
        A(1,J,2) = A(1,J,2)*SIN(A(1,J,1))\nEND DO\nEND""",
    "one element under two names": """DIMENSION A(3,2)
        DO I = 1, 3\nA(I,1) = X(I)\nA(I,2) = X(I)**2\nEND DO
        K = N+1\nA(K,1) = A(1,2)**2*X(2)\nK = N-3\nA(K,2) = A(3,1)*A(K,2)
        Y(1) = A(1,2)\nY(2) = A(3,1)\nEND""",
}

_BLOCK = """COMMON /{name}/ A({n}),B({n}),C({n})\nDIMENSION L(2)\nDATA L/{n1},0/
    DO I = 1, {n}\nA(I) = X(2)/I\nB(I) = 1\nC(I) = X(MOD(I,3)+1)**2\nEND DO\n"""

NEIGHBOURS = {
    "a subscript that is known at run time": _BLOCK.format(name="N1", n=3, n1=4)
    + "K = N+2\nY(1) = B(K)*X(1)\nK = N-4\nY(2) = B(K)*X(1)\nEND",
    "an index list into long neighbours": _BLOCK.format(name="N2", n=500, n1=501)
    + "DO I = 1, 2\nY(I) = B(L(I))**2\nB(L(I)) = X(3)\nEND DO\nY(3) = C(1)*A(500)\nEND",
    "a callee's index list": _BLOCK.format(name="N3", n=3, n1=4)
    + """CALL N3S(B,L,X(1))\nY(1) = C(1)**2\nY(2) = A(3)**2\nEND
    SUBROUTINE N3S(V,L,T)\nDIMENSION V(3),L(2)\nDO I = 1, 2\nV(L(I)) = V(L(I))*T\nEND DO\nEND""",
    "an element passed as a scalar": _BLOCK.format(name="N4", n=3, n1=4)
    + """CALL N4S(B(L(1)),X(1))\nY(1) = C(1)**2\nEND\nSUBROUTINE N4S(V,T)\nV = V*T\nEND""",
    "a loop past the end by a size": _BLOCK.format(name="N5", n=3, n1=4)
    + "DO I = 1, N+3\nY(1) = Y(1) + B(I)**2\nEND DO\nC(2) = 0\nEND",
    "a callee that goes below the start": """COMMON /N8/ S,T,A(3)\nS = X(1)\nT = X(2)\nA(1) = 0
        CALL N8S(A,N-2,Y(1))\nEND
        SUBROUTINE N8S(V,L,T)\nDIMENSION V(*)\nT = V(-L)*V(1-L)\nEND""",
    "EQUIVALENCE": """DIMENSION W(6),A(3),B(3)\nEQUIVALENCE (W,A),(W(4),B)
        DO I = 1, 3\nA(I) = 1\nB(I) = X(I)**2\nEND DO
        K = N+2\nA(K) = A(K)*B(2)*X(1)\nY(1) = B(2)\nEND""",
    "an integer that a neighbour overwrites": """COMMON /N6/ L(2),J\nJ = 1\nY(1) = X(J)**2
        K = N\nL(K) = 2\nY(2) = X(J)**3\nEND""",
    "a scalar beside an array, in a callee": """COMMON /N7/ A(2),S\nA(1) = 1\nA(2) = 2\nS = X(1)
        CALL N7S(N,X(2))\nY(1) = S**2\nEND
        SUBROUTINE N7S(K,T)\nCOMMON /N7/ A(2),S\nA(K) = A(K)*T\nEND""",
}

_POLY = "FUNCTION {0}(T,P)\n{1}\n{0} = P\n{0} = {0}*{2} + 1\n{0} = {0}*{2} + 2\nEND"

ALIASES = {
    "a result in its own argument": """T = X(1)\nCALL A1(T,T,X(2))\nY(1) = T\nEND
        SUBROUTINE A1(A,B,P)\nB = F1(A,P)\nEND\n"""
    + _POLY.format("F1", "", "T"),
    "a result in COMMON that the function reads": """COMMON /A2C/ S\nS = X(1)\nCALL A2(S,X(2))
        Y(1) = S\nEND\nSUBROUTINE A2(B,P)\nB = F2(1D0,P)\nEND\n"""
    + _POLY.format("F2", "COMMON /A2C/ S", "S"),
    "a result in an array argument": f"""DIMENSION W(3)\n{FILL.format(3, "W")}
        DO K = 1, 2\nCALL A3(W,W(K),X(2))\nEND DO\nY(1) = W(1)\nY(2) = W(2)\nEND
        SUBROUTINE A3(A,B,P)\nDIMENSION A(3)\nB = F3(A,P)/4\nB = F3(A,P)\nEND\n"""
    + _POLY.format("F3", "DIMENSION T(3)", "T(1)*T(2)/9"),
    "inquiries in a routine that is inlined": f"""DIMENSION W(10)\n{FILL.format(10, "W")}
        CALL A4(W,N,Y)\nEND\nSUBROUTINE A4(A,N,Y)\nDIMENSION A(0:N),Y(2)
        DO K = 1, 2\nY(K) = F4(A,UBOUND(A,1)+LBOUND(A,1))*SIZE(A)\nEND DO\nEND
        FUNCTION F4(A,N)\nDIMENSION A(N)\nF4 = 0\nDO I = 1, SIZE(A)\nF4 = F4 + A(I)**2\nEND DO
        IF (N.LT.0) PRINT *, N\nEND""",
    "inquiries about merged arguments": f"""DIMENSION W(10)\n{FILL.format(10, "W")}
        K = N\nCALL A5(W,W(2),K)\nY(1) = W(2)\nY(2) = W(4)\nEND
        SUBROUTINE A5(A,B,N)\nDIMENSION A(N),B(2,N:1),T(SIZE(A))\nN = 1
        DO I = 1, SIZE(A)\nT(I) = A(I)*(SIZE(T) + UBOUND(B,2) + LBOUND(B,2) + SIZE(B,MOD(I,2)+1))
        A(I+1) = B(1,3)*T(I)/9\nEND DO\nEND""",
    "the lengths of one string passed twice": """CHARACTER*8 S\nS = 'AB'
        DO K = 1, 2\nCALL A6(S,S(1:K+2),X(K),Y(K))\nEND DO\nEND
        SUBROUTINE A6(S,T,A,B)\nCHARACTER*(*) S,T\nT(1:1) = 'C'\nB = A**LEN(T)*LEN(S)\nEND""",
    "functions whose effects have one order": """K = 1\nT = X(1)\nT = F7(K,T)
        Y(1) = F7(K,F7(K,T))\nZ = 0*F7(K,T)\nDO I = 1, INT(F7(K,1D0))\nY(2) = Y(2) + T**2\nEND DO
        IF (F7(K,T).GT.0 .AND. N.GT.0) Y(3) = X(2)*K\nEND
        FUNCTION F7(K,T)\nK = K+1\nF7 = T*T*K/4\nEND""",
}

# The loop to checkpoint is number 20 of the routine that has the entry's name.
CHECKPOINTED = {
    "K1": f"""DIMENSION W(400)\n{FILL.format(12, "W")} CALL K1(W(2),4)
        Y(1) = W(1)*W(3)\nY(2) = W(4)*W(5)\nEND
        SUBROUTINE K1(A,N)\nDIMENSION A(*)\nDO 20 K = 1, 6\nDO I = 1, N
        A(I) = SIN(A(I-1)*A(I+1)) + A(I)\nEND DO\n20 A(I-N-1) = A(N)\nEND""",
    "K2": f"""DIMENSION W(9)\n{FILL.format(9, "W")} CALL K2(W,N)\nY(1) = W(6)*W(1)\nEND
        SUBROUTINE K2(A,N)\nDIMENSION A(N)\nDO 20 L = 1, 5\nK = 0\nDO J = 1, N\nDO I = 1, J
        K = K+1\nA(K) = SIN(A(K)*A(I)) + SIZE(A)/4D0\nEND DO\nEND DO\n20 CONTINUE\nEND""",
    "K3": f"""DIMENSION W(9)\n{FILL.format(9, "W")} CALL K3(W,N,N+3)\nY(1) = W(6)*W(1)\nEND
        SUBROUTINE K3(A,N,L)\nDIMENSION A(N)\nDO 20 K = 1, 5\nDO I = 2, L
        IF (A(I).GT.0) A(I) = SIN(A(I)*A(I-1))/2 + 1\nEND DO\n20 CONTINUE\nEND""",
    "K4": """DIMENSION A(3,4)\nDO J = 1, 4\nDO I = 1, 3\nA(I,J) = X(I)/J\nEND DO\nEND DO
        CALL K4(A,N,4,3*N)\nY(1) = A(3,4)\nY(2) = A(1,3)\nEND
        SUBROUTINE K4(A,N,M,L)\nDIMENSION A(N,M)\nDO 20 K = 1, 5\nDO I = 1, L
        A(I,2) = SIN(A(I,2)*A(I,1)) + 1\nEND DO\n20 CONTINUE\nEND""",
    "K5": """DIMENSION A(3,4)\nDO J = 1, 4\nDO I = 1, 3\nA(I,J) = X(I)/J\nEND DO\nEND DO
        CALL K5(A(1,2),N)\nY(1) = A(3,1)\nY(2) = A(1,3)\nEND
        SUBROUTINE K5(A,N)\nDIMENSION A(N,2)\nDO 20 K = 1, 5\nDO J = 0, 2\nDO I = 1, N
        A(I,J) = SIN(A(I,J)*A(I,2)) + 1\nEND DO\nEND DO\n20 CONTINUE\nEND""",
    "K6": """COMMON /K6C/ A(3),B(3)\nDO I = 1, 3\nA(I) = X(I)\nB(I) = X(I)**2\nEND DO
        CALL K6(N+2)\nY(1) = B(2)\nY(2) = A(1)\nEND
        SUBROUTINE K6(L)\nCOMMON /K6C/ A(3),B(3)\nDO 20 K = 1, 5
        A(L) = SIN(A(L)*A(1)) + 1\n20 A(1) = A(1)*A(L)/2\nEND""",
    "K7": f"""DIMENSION W(12),L(4)\nDATA L/0,2,5,-1/\n{FILL.format(12, "W")} CALL K7P(W(2),L)
        Y(1) = W(1)*W(2)\nY(2) = W(7)*W(4)\nEND
        SUBROUTINE K7P(B,L)\nDIMENSION B(3),L(4)\nB(1) = B(1)**2\nCALL K7(B(2),L)\nEND
        SUBROUTINE K7(A,L)\nDIMENSION A(2),L(4)\nDO 20 K = 1, 5\nDO I = 1, 4
        A(L(I)) = SIN(A(L(I))*A(L(5-I))) + 1\nEND DO\n20 CONTINUE\nEND""",
}
