C     A general system, with every element of the matrix an input.
C     N=1001000 M=1
C     LINK=-llapack -lblas
      SUBROUTINE GESV(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (L=1000)
      DIMENSION X(L,L+1),Y(M),B(L),IPIV(L)
      COMMON /MATRIX/ A(L,L)
      DO 20 J = 1, L
         DO 10 I = 1, L
   10       A(I,J) = X(I,J) - 1
         A(J,J) = A(J,J) + 40
   20    B(J) = X(J,L+1)
      CALL DGESV(L,1,A,L,IPIV,B,L,INFO)
      Y(1) = DDOT(L,B,1,B,1)
      END
