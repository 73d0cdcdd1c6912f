"""Sparse, dense and small-block algebra, for which the optimiser has passes of its own."""

import re

import pytest
from harness import CHECKED, FAST
from internals import generate

from derivatives.harness import Variant, case_of

HEAD = "SUBROUTINE TOP(N,X,M,Y)\nDIMENSION X(N),Y(M)\n"

# RANK1 gets a column, a row and a block of one matrix. With K = 1 the block lies over the column.
BLOCKS = """
    DIMENSION A(20,20),NEXT(10)
    DATA NEXT /0,9*1/
    DO 10 J = 1, 20
    DO 10 I = 1, 20
    10 A(I,J) = X(MOD(I*J,N)+1)/(I+J)
    DO 20 K = 1, N+5
    KK = NEXT(K)
    20 CALL RANK1('-',N+6-K,A(K+1,K),1,A(K,K+1),20,A(K+1,K+KK),20)
    Y(1) = A(N+6,N+6) + A(3,1)*A(4,7)
    END
    SUBROUTINE RANK1(WAY,N,U,INCU,V,INCV,A,LDA)
    CHARACTER WAY
    DIMENSION U(*),V(*),A(LDA,*)
    JV = 1
    IF (INCV.LT.0) JV = 1 - (N-1)*INCV
    DO 20 J = 1, N
    T = V(JV)
    IF (WAY.EQ.'-') T = -T
    DO 10 I = 1, N
    10 A(I,J) = A(I,J) + T*U(1+(I-1)*INCU)
    20 JV = JV + INCV
    END"""
# How much of V and C is used depends on the data. With K = 1 they are one column.
REFLECTION = """
    DIMENSION A(20,20)
    DO 10 J = 1, 20
    DO 10 I = 1, 20
    10 A(I,J) = X(MOD(I*J,N)+1)/(I+J)
    DO 20 K = 1, N
    20 CALL REFLEC(A(K,K),A(K,K+MIN(K-1,1)),20,N+1-K)
    Y(1) = A(N,N+1) + A(3,1)*A(4,5)
    END
    SUBROUTINE REFLEC(V,C,LDC,N)
    DIMENSION V(*),C(LDC,*)
    LAST = N
    IF (V(1).GT.-9) LAST = INT(V(1)/100) + N
    CALL UPDATE(LAST,V,C,LDC)
    END
    SUBROUTINE UPDATE(N,V,C,LDC)
    DIMENSION V(*),C(LDC,*)
    DO 10 J = 1, N
    DO 10 I = 1, N
    10 C(I,J) = C(I,J) - V(I)*V(J)
    END"""
# The last row is empty, and so is the whole of the last product.
SPARSE = """
    DIMENSION U(9),V(9),A(12),KOL(12),KROW(6)
    DATA KOL /3,5,4,3,7,6,5,4,7,3,6,5/, KROW /1,4,6,10,13,13/
    DO 10 I = 1, 12
    10 A(I) = X(MOD(I,N)+1)/I
    DO 20 I = 1, 9
    V(I) = 0
    20 U(I) = X(1) + I
    DO 40 IT = 3, 0, -1
    CALL MATVEC(MIN(5,3*IT),KROW,KOL,A,U,V)
    DO 30 I = 1, 5
    30 U(I+2) = SIN(V(I))
    40 CONTINUE
    Y(1) = U(3)*U(4) + U(6)
    END
    SUBROUTINE MATVEC(N,KROW,KOL,A,U,V)
    DIMENSION KROW(*),KOL(*),A(*),U(*),V(*)
    DO 20 I = 1, N
    S = 0
    DO 10 K = KROW(I), KROW(I+1)-1
    10 S = S + A(K)*U(KOL(K))
    20 V(I) = S
    END"""
# The second subscript of the store may or may not be that of the element read before.
SMALL = """
    DIMENSION B(3,3,4)
    DO 10 L = 1, 4
    DO 10 J = 1, 3
    DO 10 I = 1, 3
    10 B(I,J,L) = X(MOD(I+J+L,N)+1)/(1+2*ABS(I-J))
    DO 20 L = 1, 4
    20 CALL PIVOT(3,B(1,1,L),MOD(L,3)+1)
    Y(1) = B(1,2,1)*B(3,3,2) + B(2,3,3)*B(3,1,4)
    END
    SUBROUTINE PIVOT(N,B,JJ)
    DIMENSION B(N,N)
    DO 20 K = 1, N
    B(K,JJ) = B(K,JJ)*B(K,K) + 2
    DO 20 I = 1, N
    IF (I.EQ.K) GO TO 20
    DO 10 J = K, N
    10 B(I,J) = B(I,J) - B(I,K)*B(K,J)/(4+B(K,K)**2)
    20 CONTINUE
    END"""
PRODUCT = """
    DIMENSION A(20,20),B(20,20),C(20,20)
    DO 10 J = 1, 20
    DO 10 I = 1, 20
    A(I,J) = X(MOD(I*J,N)+1)/(I+J)
    B(I,J) = X(MOD(I+J,N)+1)/I
    10 C(I,J) = 0
    DO 20 L = N-6, N+5
    20 CALL PRODUCT(L,A,B,C)
    Y(1) = C(1,1)*C(3,9) + C(10,10) + C(2,5)
    END
    SUBROUTINE PRODUCT(N,A,B,C)
    DIMENSION A(20,*),B(20,*),C(20,*)
    DO 10 J = 1, N
    DO 10 L = 1, N
    T = B(L,J)
    DO 10 I = 1, N
    10 C(I,J) = C(I,J) + T*A(I,L)
    END"""
# gfortran 12 gets the transpose of STENCIL wrong at -O3, unless it is kept from vectorising it.
COMPONENTS = """
    DIMENSION F(5,400),R(5,400)
    DO 10 K = 1, 3*N
    DO 10 L = 1, 5
    10 F(L,K) = X(L)*X(MOD(K,N)+1)/K
    DO 20 IT = 1, 2
    CALL STENCIL(3*N,F,R,X(1))
    DO 20 K = 2, 3*N-1
    DO 20 L = 1, 5
    20 F(L,K) = SIN(R(L,K))
    Y(1) = F(1,4)*F(5,9) + F(3,12)
    END
    SUBROUTINE STENCIL(N,F,R,C)
    DIMENSION F(5,400),R(5,400)
    DO 10 K = 2, N-1
    R(1,K) = 3*(F(1,K+1) - F(1,K-1))
    R(2,K) = 3*(F(2,K+1) - F(2,K-1))
    R(3,K) = 3*(F(3,K+1) - F(3,K-1))
    R(4,K) = 3*(F(4,K+1) - F(4,K-1))
    10 R(5,K) = 3*(F(5,K+1) - F(5,K-1))
    END"""
PROGRAMS = {
    "cases": BLOCKS,
    "apart": BLOCKS,
    "gathers": SPARSE,
    "unroll": SMALL,
    "elements": SMALL,
    "accumulate": SMALL,
    "jam": PRODUCT,
}


@pytest.mark.parametrize("source", [BLOCKS, REFLECTION, SPARSE, SMALL, PRODUCT], ids=range(5))
def test_derivatives(source, tmp_path):
    case = case_of(HEAD + source, tmp_path, 5, 1)
    truth = case.truth()
    case.check([*map(Variant, ("tangent", "cotangent", "reuse", "covector"))], CHECKED, truth)
    case.check([Variant("cotangent")], FAST, truth)


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_program_exercises_its_pass(name, tmp_path):
    case = case_of(HEAD + PROGRAMS[name], tmp_path, 5, 1)
    requests = (case.request(mode="cotangent", without=frozenset(w)) for w in ([], [name]))
    with_it, without_it = (generate(case.program, request).files for request in requests)
    assert with_it != without_it


def test_pieces_whose_extents_depend_on_the_data_are_parted_where_those_are_known(tmp_path):
    case = case_of(HEAD + REFLECTION, tmp_path, 5, 1)
    request = case.request(mode="cotangent", without=frozenset(["inline"]))
    text = "".join(generate(case.program, request).files.values())
    assert len({*re.findall(r"CALL (\w+UPDATE\w*_FW)", text)}) == 2
    case.check([Variant("cotangent", {"without": request.without})], CHECKED, case.truth())


def test_a_stencil_over_components_is_right_when_optimised(tmp_path):
    case = case_of(HEAD + COMPONENTS, tmp_path, 5, 1)
    case.check([Variant("cotangent", {"without": frozenset(["inline"])})], FAST, case.truth())
