C     A product, with both factors inputs.
C     N=2000000 M=1
C     LINK=-llapack -lblas
      SUBROUTINE GEMM(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (L=1000)
      DIMENSION X(L,L,2),Y(M)
      COMMON /MATRIX/ C(L,L)
      CALL DGEMM('N','N',L,L,L,1D-3,X,L,X(1,1,2),L,0D0,C,L)
      Y(1) = DDOT(L*L,C,1,C,1)
      END
