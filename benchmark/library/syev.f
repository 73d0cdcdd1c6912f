C     Eigenvalues and eigenvectors, all of which the result uses.
C     N=1000000 M=1
C     LINK=-llapack -lblas
      SUBROUTINE SYEV(N,X,M,Y)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (L=1000)
      DIMENSION X(L,L),Y(M),W(L)
      COMMON /MATRIX/ A(L,L),WORK(66*L)
      DO 20 J = 1, L
         DO 10 I = 1, L
   10       A(I,J) = X(I,J) - 1
   20    A(J,J) = A(J,J) + J
      CALL DSYEV('V','L',L,A,L,W,WORK,66*L,INFO)
      Y(1) = 0
      DO 30 J = 1, L
         DO 30 I = 1, L
   30       Y(1) = Y(1) + W(J)*A(I,J)**4/L
      END
